AM_TESTS_ENVIRONMENT = export TOP_BUILDDIR='$(abs_top_builddir)' PROTOC='$(PROTOC)' \
    SANITIZER_FLAGS='$(SANITIZER_FLAGS)';
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh --comments
SH_LOG_DRIVER = $(LOG_DRIVER)
TEST_EXTENSIONS = .sh

E2E_TESTS = \
    %D%/e2e/models.sh \
    %D%/e2e/opencl.sh \
    %D%/e2e/bundle.sh \
    %D%/e2e/quantise.sh \
    %D%/e2e/opencl_runtime.sh \
    %D%/e2e/gap9.sh \
    %D%/e2e/nvdla.sh \
    %D%/e2e/aie.sh %D%/e2e/aie_core.sh %D%/e2e/aie_models.sh \
    %D%/e2e/gap9_models.sh \
    %D%/e2e/diana.sh \
    %D%/e2e/diana_models.sh \
    %D%/e2e/eddo.sh %D%/e2e/eddo_files.sh \
    %D%/e2e/nvdla_emulator.sh \
    %D%/e2e/calibration.sh \
    %D%/e2e/dialects.sh \
    %D%/e2e/nnef.sh %D%/e2e/nnef_files.sh %D%/e2e/nnef_models.sh \
    %D%/e2e/x86.sh \
    %D%/e2e/boards.sh \
    %D%/e2e/memory.sh \
    %D%/e2e/ci.sh %D%/e2e/editor.sh %D%/e2e/page.sh \
    %D%/e2e/bad_input.sh \
    %D%/e2e/command_line.sh %D%/e2e/completion.sh %D%/e2e/distribution.sh \
    %D%/e2e/daemon.sh %D%/e2e/faults.sh \
    %D%/e2e/cache.sh %D%/e2e/shared_cache.sh %D%/e2e/farm.sh %D%/e2e/cluster.sh \
    %D%/e2e/abi.sh %D%/e2e/compat.sh \
    %D%/e2e/manual.sh \
    %D%/e2e/passes.sh \
    %D%/e2e/plugins.sh %D%/e2e/starter.sh %D%/e2e/kit.sh %D%/e2e/kit_bundled.sh
TESTS = $(E2E_TESTS)
EXTRA_DIST += $(E2E_TESTS) %D%/e2e/lib.sh %D%/e2e/two_models.c %D%/e2e/gap9_scenes.c \
    %D%/e2e/diana_scenes.c %D%/e2e/platforms.sh %D%/e2e/kit_lib.sh %D%/e2e/nnef_lib.sh %D%/nnef \
    %D%/e2e/service_lib.sh %D%/faults %D%/coverage \
    %D%/e2e/random_layers.awk %D%/eddo %D%/tally %D%/with-python \
    %D%/aie %D%/bench %D%/cases %D%/clients %D%/compat \
    %D%/models %D%/networks %D%/nvdla %D%/opencl %D%/oracle %D%/passes %D%/x86

# -rpath makes libtool build a shared object although it is never installed.
check_LTLIBRARIES = %D%/plugins/chip.la %D%/plugins/faulty.la
%C%_plugins_chip_la_CPPFLAGS = $(SDK_CPPFLAGS)
%C%_plugins_chip_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
%C%_plugins_chip_la_LIBADD = libonncc.la
%C%_plugins_chip_la_SOURCES = %D%/plugins/chip.c
nodist_%C%_plugins_chip_la_SOURCES = %D%/plugins/chip_sources.c
%C%_plugins_faulty_la_CPPFLAGS = $(SDK_CPPFLAGS)
%C%_plugins_faulty_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
%C%_plugins_faulty_la_LIBADD = libonncc.la

CHIP_RUNTIME = %D%/plugins/chip_runtime.c %D%/plugins/chip_runtime.h
EXTRA_DIST += $(CHIP_RUNTIME)
CLEANFILES += %D%/plugins/chip_sources.c

%D%/plugins/chip_sources.c: $(CHIP_RUNTIME)
	$(AM_V_GEN)$(MKDIR_P) %D%/plugins && $(EMBED) chip_sources $^ >$@.tmp && mv $@.tmp $@

if HAVE_CHECK
TESTS += %D%/unit/unit
check_PROGRAMS += %D%/unit/unit
%C%_unit_unit_CPPFLAGS = $(CORE_CPPFLAGS) -I$(top_srcdir) $(CHECK_CFLAGS) \
    $(NVDLA_CPPFLAGS) -iquote $(top_srcdir)/plugins/nvdla/sim \
    -DTOP_SRCDIR='"$(abs_top_srcdir)"' -DTOP_BUILDDIR='"$(abs_top_builddir)"'
%C%_unit_unit_LDADD = libcore.la librpc.la plugins/nvdla/sim/libemulator.la $(CHECK_LIBS)
%C%_unit_unit_SOURCES = \
    plugins/nvdla/format/dla_write.c \
    %D%/unit/compare.c \
    %D%/unit/kernels.c \
    %D%/unit/main.c \
    %D%/unit/manager.c \
    %D%/unit/mapper.c \
    %D%/unit/mutation.c \
    %D%/unit/nest.c \
    %D%/unit/nvdla_engines.c \
    %D%/unit/nvdla_scene.c \
    %D%/unit/nvdla_scene.h \
    %D%/unit/nvdla_violations.c \
    %D%/unit/pack.c \
    %D%/unit/plan.c \
    %D%/unit/quant.c \
    %D%/unit/rpc.c \
    %D%/unit/supervisor.c \
    %D%/unit/text.c \
    %D%/unit/unit.h
else
check-local:
	@echo "the unit tests need the Check library: install it, and run configure again" >&2; false
endif

clean-local:
	rm -rf %D%/cache .libs/onncc

# These need Python, and install their pinned packages on first use. With the flags of the other
# tests, they find the kernels built. Those that use one core come first, since CI lints beside them.
ORACLE = ONNCC=$(abs_top_builddir)/onncc ONNCC_CACHE_DIR=$(abs_top_builddir)/%D%/cache \
    CFLAGS='-O2 -Wall -Wextra -Werror' \
    $(top_srcdir)/%D%/with-python $(top_srcdir)/%D%/oracle/requirements.txt -m

check-oracles: all
	$(ORACLE) oracle.quantised --seeds 8
	$(ORACLE) oracle.integer_chains
	$(ORACLE) oracle.corners
	$(ORACLE) oracle.node_suite
	$(ORACLE) oracle.random_graphs
	$(ORACLE) oracle.nvdla_graphs
	$(ORACLE) oracle.diana_graphs
	$(ORACLE) oracle.aie_layers

.PHONY: check-oracles
