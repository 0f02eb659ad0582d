ACLOCAL_AMFLAGS = -I m4

SDK_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/plugin-sdk/include
AM_CPPFLAGS = $(SDK_CPPFLAGS) -I$(top_srcdir) $(JANSSON_CFLAGS) $(UV_CFLAGS)
# Without contraction, constants fold to the same bits on every machine.
AM_CFLAGS = -std=c11 -ffp-contract=off $(WARNING_FLAGS) $(SANITIZER_FLAGS)
PLUGIN_LDFLAGS = -module -avoid-version -shared -export-symbols-regex '^onncc_plugin_register$$'
EMBED = $(SHELL) $(top_srcdir)/plugin-sdk/onncc-embed

bin_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
# As "data", plugins are installed after the library that they are relinked against.
plugindir = $(pkglibdir)
plugin_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = README.md bootstrap build-aux/install-missing docs examples

include plugin-sdk/local.mk
include core/local.mk
include rpc/local.mk
include daemon/local.mk
include client/local.mk
include schemas/local.mk
include plugins/aie/local.mk
include plugins/c/local.mk
include plugins/diana/local.mk
include plugins/eddo/local.mk
include plugins/gap9/local.mk
include plugins/nvdla/local.mk
include plugins/opencl/local.mk
include plugins/x86/local.mk
include tests/local.mk

# The library looks for plugins in onncc/ beside itself, in the build tree as when installed. These
# are copies, since `make install` relinks the originals in place while jobs may be loading them.
all-local: $(plugin_LTLIBRARIES)
	@$(MKDIR_P) .libs/onncc
	@for plugin in $(plugin_LTLIBRARIES:.la=); do \
	    built=$${plugin%/*}/.libs/$${plugin##*/}.so copy=.libs/onncc/$${plugin##*/}.so; \
	    cmp -s "$$built" "$$copy" || { cp "$$built" "$$copy.new" && mv "$$copy.new" "$$copy"; } || exit; \
	done
