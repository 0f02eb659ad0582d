AIE_CPPFLAGS = -iquote $(top_srcdir)/%D% -iquote $(top_srcdir)/%D%/isa -iquote $(top_srcdir)/%D%/runtime

AIE_MODEL = \
    %D%/isa/aie_allocate.c \
    %D%/isa/aie_constants.c \
    %D%/isa/aie_isa.h \
    %D%/isa/aie_kernel.c \
    %D%/isa/aie_pipeline.c \
    %D%/isa/aie_vliw.h
AIE_RUNTIME = \
    %D%/runtime/aie.h \
    %D%/runtime/aie_copy.c \
    %D%/runtime/aie_costs.h \
    %D%/runtime/aie_host.c \
    %D%/runtime/aie_jobs.c \
    %D%/runtime/aie_layer.h \
    %D%/sim/adf.h \
    %D%/sim/intrinsics.h \
    %D%/sim/sim.h \
    %D%/sim/sim_array.c \
    %D%/sim/sim_trace.c \
    %D%/sim/sim_values.c \
    %D%/sim/sim_vector.c
AIE_SDK = \
    %D%/sdk/core.h \
    %D%/sdk/graph.cpp.in \
    %D%/sdk/target.mk
EXTRA_DIST += $(AIE_RUNTIME) $(AIE_SDK) %D%/isa/symbols.h

plugin_LTLIBRARIES += %D%/aie.la
%C%_aie_la_CPPFLAGS = $(SDK_CPPFLAGS) $(AIE_CPPFLAGS)
%C%_aie_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_aie_la_LIBADD = libonncc.la $(LIBM)
%C%_aie_la_SOURCES = $(AIE_MODEL) \
    %D%/bundle.c \
    %D%/estimate.c \
    %D%/layer.h \
    %D%/op.c \
    %D%/pins.c \
    %D%/plugin.c \
    %D%/programs.c \
    %D%/read.c \
    %D%/rescale.c \
    %D%/schedule.c \
    %D%/schedule.h \
    %D%/select.c \
    %D%/split.c \
    %D%/table.c \
    %D%/target.h \
    %D%/tile.c \
    %D%/trial.c \
    %D%/tune.c \
    %D%/vectorise/calls.c \
    %D%/vectorise/finish.c \
    %D%/vectorise/group.c \
    %D%/vectorise/kernel.c \
    %D%/vectorise/layout.c \
    %D%/vectorise/pack.c \
    %D%/vectorise/registers.c \
    %D%/vectorise/solve.c \
    %D%/vectorise/statements.c \
    %D%/vectorise/statements.h \
    %D%/vectorise/vectorise.h
nodist_%C%_aie_la_SOURCES = %D%/runtime_sources.c %D%/sdk_sources.c
BUILT_SOURCES += $(nodist_%C%_aie_la_SOURCES)

%D%/runtime_sources.c: $(AIE_MODEL) $(AIE_RUNTIME)
%D%/sdk_sources.c: $(AIE_SDK)
