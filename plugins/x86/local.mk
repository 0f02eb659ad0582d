X86_RUNTIME = \
    %D%/runtime/avx2.c \
    %D%/runtime/chain.h \
    %D%/runtime/conv.h \
    %D%/runtime/functions.h \
    %D%/runtime/kernel_set.h \
    %D%/runtime/layers.c \
    %D%/runtime/portable.c \
    %D%/runtime/state.h \
    %D%/runtime/threads.c \
    %D%/runtime/vector.h \
    %D%/runtime/window.h \
    %D%/runtime/winograd.h \
    %D%/runtime/x86.h
EXTRA_DIST += $(X86_RUNTIME)

plugin_LTLIBRARIES += %D%/x86.la
%C%_x86_la_CPPFLAGS = $(SDK_CPPFLAGS)
%C%_x86_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_x86_la_LIBADD = libonncc.la $(LIBM)
%C%_x86_la_SOURCES = \
    %D%/chain.c \
    %D%/plugin.c \
    %D%/rows.c \
    %D%/select.c \
    %D%/target.h \
    %D%/window.c \
    %D%/window.h \
    %D%/winograd.c
nodist_%C%_x86_la_SOURCES = %D%/runtime_sources.c
BUILT_SOURCES += %D%/runtime_sources.c

%D%/runtime_sources.c: $(X86_RUNTIME)
	$(AM_V_GEN)$(MKDIR_P) %D% && $(EMBED) runtime_sources $^ >$@.tmp && mv $@.tmp $@
