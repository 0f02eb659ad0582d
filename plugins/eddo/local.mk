EDDO_RUNTIME = \
    %D%/runtime/eddo.h \
    %D%/runtime/layer.c \
    %D%/runtime/machine.h \
    %D%/runtime/program.h \
    %D%/sim/sim.h \
    %D%/sim/sim_actions.c \
    %D%/sim/sim_machine.c \
    %D%/sim/sim_report.c
EDDO_PRESETS = %D%/presets/eyeriss.yaml %D%/presets/grid.yaml %D%/presets/simba.yaml
EXTRA_DIST += $(EDDO_RUNTIME) $(EDDO_PRESETS) %D%/runtime/symbols.h

if HAVE_EDDO
EDDO_CPPFLAGS = $(JANSSON_CFLAGS) $(EDDO_CFLAGS) \
    -iquote $(top_srcdir)/%D% -iquote $(top_srcdir)/%D%/model -iquote $(top_srcdir)/%D%/read \
    -iquote $(top_srcdir)/%D%/runtime

# What the plugin and onncc-eddo share.
noinst_LTLIBRARIES += %D%/libdesign.la
%C%_libdesign_la_CPPFLAGS = $(SDK_CPPFLAGS) $(EDDO_CPPFLAGS)
%C%_libdesign_la_LIBADD = $(JANSSON_LIBS) $(EDDO_LIBS) $(LIBM)
%C%_libdesign_la_SOURCES = \
    %D%/model/buffets.c \
    %D%/model/buffets.h \
    %D%/model/describe.c \
    %D%/model/describe.h \
    %D%/model/design.h \
    %D%/model/executed.c \
    %D%/model/explore.c \
    %D%/model/explore.h \
    %D%/model/obstacles.c \
    %D%/model/schedule.c \
    %D%/model/schedule.h \
    %D%/model/tally.c \
    %D%/model/tally.h \
    %D%/model/timeloop.c \
    %D%/model/timing.c \
    %D%/read/architecture.c \
    %D%/read/design.c \
    %D%/read/directives.c \
    %D%/read/energy.c \
    %D%/read/expression.c \
    %D%/read/problem.c \
    %D%/read/reader.h \
    %D%/read/values.c \
    %D%/read/yaml.c

bin_PROGRAMS += onncc-eddo
onncc_eddo_CPPFLAGS = $(SDK_CPPFLAGS) -I$(top_srcdir) $(EDDO_CPPFLAGS)
onncc_eddo_LDADD = %D%/libdesign.la libonncc.la
onncc_eddo_SOURCES = %D%/tool.c

plugin_LTLIBRARIES += %D%/eddo.la
%C%_eddo_la_CPPFLAGS = $(SDK_CPPFLAGS) $(EDDO_CPPFLAGS)
%C%_eddo_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_eddo_la_LIBADD = %D%/libdesign.la libonncc.la
%C%_eddo_la_SOURCES = \
    %D%/convolution.c \
    %D%/generate/generate.h \
    %D%/generate/plans.c \
    %D%/generate/programs.c \
    %D%/generate/relations.c \
    %D%/generate/scan.c \
    %D%/op.c \
    %D%/plan.c \
    %D%/plugin.c \
    %D%/select.c \
    %D%/target.h
nodist_%C%_eddo_la_SOURCES = %D%/runtime_sources.c %D%/preset_sources.c
BUILT_SOURCES += $(nodist_%C%_eddo_la_SOURCES)

presetdir = $(pkgdatadir)/eddo
preset_DATA = $(EDDO_PRESETS)

%D%/runtime_sources.c: $(EDDO_RUNTIME)
%D%/preset_sources.c: $(EDDO_PRESETS)
endif
