OPENCL_KERNELS = \
    %D%/kernels/lanes.cl \
    %D%/kernels/map.cl \
    %D%/kernels/prelude.cl \
    %D%/kernels/product.cl \
    %D%/kernels/reduce.cl \
    %D%/kernels/resample.cl \
    %D%/kernels/rows.cl \
    %D%/kernels/tiles.cl \
    %D%/kernels/window.cl
OPENCL_RUNTIME = \
    %D%/runtime/build.c \
    %D%/runtime/cache.c \
    %D%/runtime/device.c \
    %D%/runtime/driver.h \
    %D%/runtime/opencl.h \
    %D%/runtime/parts.h \
    %D%/runtime/program.h \
    %D%/runtime/run.c \
    %D%/runtime/support.c \
    %D%/runtime/tiling.c \
    %D%/runtime/tune.c
OPENCL_SDK = %D%/sdk/devices.c %D%/sdk/target.mk
OPENCL_TEMPLATES = %D%/sdk/init.c.in %D%/sdk/init.h.in
EXTRA_DIST += $(OPENCL_KERNELS) $(OPENCL_RUNTIME) $(OPENCL_SDK) $(OPENCL_TEMPLATES)

plugin_LTLIBRARIES += %D%/opencl.la
%C%_opencl_la_CPPFLAGS = $(SDK_CPPFLAGS)
%C%_opencl_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_opencl_la_LIBADD = libonncc.la $(LIBM)
%C%_opencl_la_SOURCES = \
    %D%/address.c \
    %D%/formula.c \
    %D%/fuse.c \
    %D%/handover.c \
    %D%/kernel.c \
    %D%/moves.c \
    %D%/plugin.c \
    %D%/products.c \
    %D%/program.c \
    %D%/reductions.c \
    %D%/target.h \
    %D%/windows.c
nodist_%C%_opencl_la_SOURCES = \
    %D%/kernel_sources.c %D%/runtime_sources.c %D%/sdk_sources.c %D%/template_sources.c
BUILT_SOURCES += $(nodist_%C%_opencl_la_SOURCES)

%D%/kernel_sources.c: $(OPENCL_KERNELS)
%D%/runtime_sources.c: $(OPENCL_RUNTIME)
%D%/sdk_sources.c: $(OPENCL_SDK)
%D%/template_sources.c: $(OPENCL_TEMPLATES)
