X86_RUNTIME = \
    %D%/runtime/avx2.h \
    %D%/runtime/avx2_bytes.c \
    %D%/runtime/avx2_floats.c \
    %D%/runtime/avx2_integers.h \
    %D%/runtime/avx2_small_bytes.c \
    %D%/runtime/avx512.h \
    %D%/runtime/avx512_floats.c \
    %D%/runtime/avx512_integers.h \
    %D%/runtime/avx512_small_bytes.c \
    %D%/runtime/byte_sums.h \
    %D%/runtime/bytes.h \
    %D%/runtime/chain.h \
    %D%/runtime/copies.c \
    %D%/runtime/float_sums.h \
    %D%/runtime/floats.h \
    %D%/runtime/functions.h \
    %D%/runtime/kernel_sets.h \
    %D%/runtime/layers.c \
    %D%/runtime/layout.h \
    %D%/runtime/levels.h \
    %D%/runtime/multiply.h \
    %D%/runtime/narrow.h \
    %D%/runtime/pieces.c \
    %D%/runtime/portable.h \
    %D%/runtime/portable_bytes.c \
    %D%/runtime/portable_floats.c \
    %D%/runtime/products.c \
    %D%/runtime/rows.h \
    %D%/runtime/slide.h \
    %D%/runtime/small_bytes.h \
    %D%/runtime/stage.h \
    %D%/runtime/state.h \
    %D%/runtime/threads.c \
    %D%/runtime/vector.h \
    %D%/runtime/vnni_bytes.c \
    %D%/runtime/windows.c \
    %D%/runtime/winograd.h \
    %D%/runtime/x86.h
EXTRA_DIST += $(X86_RUNTIME)

plugin_LTLIBRARIES += %D%/x86.la
%C%_x86_la_CPPFLAGS = $(SDK_CPPFLAGS)
%C%_x86_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_x86_la_LIBADD = libonncc.la $(LIBM)
%C%_x86_la_SOURCES = \
    %D%/activation.c \
    %D%/chain.c \
    %D%/chain.h \
    %D%/copy.c \
    %D%/fields.c \
    %D%/fields.h \
    %D%/fuse.c \
    %D%/pieces.c \
    %D%/place.c \
    %D%/plugin.c \
    %D%/product.c \
    %D%/resample.c \
    %D%/rescale.c \
    %D%/rewrite.c \
    %D%/rows.c \
    %D%/select.c \
    %D%/target.h \
    %D%/window.c \
    %D%/window.h \
    %D%/winograd.c
nodist_%C%_x86_la_SOURCES = %D%/runtime_sources.c
BUILT_SOURCES += %D%/runtime_sources.c

%D%/runtime_sources.c: $(X86_RUNTIME)
