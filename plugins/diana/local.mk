DIANA_RUNTIME = \
    %D%/runtime/analog.c \
    %D%/runtime/chip.h \
    %D%/runtime/diana.h \
    %D%/runtime/digital.c \
    %D%/runtime/driver.h \
    %D%/runtime/system.c \
    %D%/sim/sim.h \
    %D%/sim/sim_analog.c \
    %D%/sim/sim_digital.c \
    %D%/sim/sim_drivers.c \
    %D%/sim/sim_parts.h \
    %D%/sim/sim_system.c
DIANA_SDK = %D%/sdk/diana.mk %D%/sdk/diana_main.c %D%/sdk/target.mk
EXTRA_DIST += $(DIANA_RUNTIME) $(DIANA_SDK) %D%/runtime/chosen.h

plugin_LTLIBRARIES += %D%/diana.la
%C%_diana_la_CPPFLAGS = $(SDK_CPPFLAGS)
%C%_diana_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_diana_la_LIBADD = libonncc.la $(LIBM)
%C%_diana_la_SOURCES = %D%/analog.c %D%/digital.c %D%/plugin.c %D%/target.h
nodist_%C%_diana_la_SOURCES = %D%/runtime_sources.c %D%/sdk_sources.c
BUILT_SOURCES += $(nodist_%C%_diana_la_SOURCES)

%D%/runtime_sources.c: $(DIANA_RUNTIME)
%D%/sdk_sources.c: $(DIANA_SDK)
