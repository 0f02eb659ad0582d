NVDLA_CPPFLAGS = -iquote $(top_srcdir)/%D%/format -iquote $(top_srcdir)/%D%/runtime

include %D%/sim/local.mk

NVDLA_RUNTIME = %D%/runtime/dla_device.h %D%/runtime/dla_pack.h %D%/runtime/dla_state.h
NVDLA_SDK = %D%/sdk/dla_runtime.cpp %D%/sdk/target.mk
EXTRA_DIST += $(NVDLA_RUNTIME) $(NVDLA_SDK) %D%/format/dla_chosen.h

plugin_LTLIBRARIES += %D%/nvdla.la
%C%_nvdla_la_CPPFLAGS = $(SDK_CPPFLAGS) $(NVDLA_CPPFLAGS) -iquote $(top_srcdir)/%D%
%C%_nvdla_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_nvdla_la_LIBADD = libonncc.la $(LIBM)
%C%_nvdla_la_SOURCES = \
    %D%/body.c \
    %D%/format/dla_cost.c \
    %D%/format/dla_write.c \
    %D%/ir.h \
    %D%/layer.c \
    %D%/layer.h \
    %D%/lower/account.c \
    %D%/lower/convolve.c \
    %D%/lower/engines.c \
    %D%/lower/header.c \
    %D%/lower/links.c \
    %D%/lower/loadable.c \
    %D%/lower/lower.c \
    %D%/lower/lower.h \
    %D%/lower/moves.c \
    %D%/lower/operands.c \
    %D%/lower/products.c \
    %D%/lower/tensors.c \
    %D%/lower/tiling.c \
    %D%/lower/weights.c \
    %D%/plugin.c \
    %D%/tables.c \
    %D%/tables.h \
    %D%/take/bytes.c \
    %D%/take/channels.c \
    %D%/take/dense.c \
    %D%/take/dequantised.c \
    %D%/take/functions.c \
    %D%/take/halves.c \
    %D%/take/lookups.c \
    %D%/take/moves.c \
    %D%/take/pools.c \
    %D%/take/products.c \
    %D%/take/rescale.c \
    %D%/take/take.c \
    %D%/take/take.h
nodist_%C%_nvdla_la_SOURCES = %D%/runtime_sources.c %D%/sdk_sources.c
BUILT_SOURCES += $(nodist_%C%_nvdla_la_SOURCES)

%D%/runtime_sources.c: $(NVDLA_RUNTIME) $(NVDLA_EMULATOR)
%D%/sdk_sources.c: $(NVDLA_SDK)
