GAP9_RUNTIME = \
    %D%/runtime/chip.h \
    %D%/runtime/cluster.c \
    %D%/runtime/gap9.h \
    %D%/runtime/ne16.c \
    %D%/runtime/registers.h \
    %D%/runtime/simd.h \
    %D%/runtime/system.c \
    %D%/sim/sim.h \
    %D%/sim/sim_cluster.c \
    %D%/sim/sim_dma.c \
    %D%/sim/sim_external.c \
    %D%/sim/sim_ne16.c \
    %D%/sim/sim_parts.h
GAP9_SDK = %D%/sdk/gap.mk %D%/sdk/gap9_main.c %D%/sdk/target.mk
EXTRA_DIST += $(GAP9_RUNTIME) $(GAP9_SDK)

plugin_LTLIBRARIES += %D%/gap9.la
%C%_gap9_la_CPPFLAGS = $(SDK_CPPFLAGS)
%C%_gap9_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_gap9_la_LIBADD = libonncc.la $(LIBM)
%C%_gap9_la_SOURCES = %D%/cluster.c %D%/ne16.c %D%/plugin.c %D%/target.h
nodist_%C%_gap9_la_SOURCES = %D%/runtime_sources.c %D%/sdk_sources.c
BUILT_SOURCES += $(nodist_%C%_gap9_la_SOURCES)

%D%/runtime_sources.c: $(GAP9_RUNTIME)
%D%/sdk_sources.c: $(GAP9_SDK)
