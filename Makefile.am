ACLOCAL_AMFLAGS = -I m4

SDK_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/plugin-sdk/include
AM_CPPFLAGS = $(SDK_CPPFLAGS) -I$(top_srcdir) $(JANSSON_CFLAGS) $(UV_CFLAGS)
# Without contraction, constants fold to the same bits on every machine.
AM_CFLAGS = -std=c11 -ffp-contract=off $(WARNING_FLAGS) $(SANITIZER_FLAGS) $(PATH_FLAGS)
# What is installed does not say where it was built, so the library's build id, which is in the
# cache's keys, is the same from any folder.
PATH_FLAGS = -fdebug-prefix-map='$(abs_top_builddir)'=. \
    $(if $(filter /%,$(top_srcdir)),-ffile-prefix-map=$(top_srcdir)=..)
PLUGIN_LDFLAGS = -module -avoid-version -shared -export-symbols-regex '^onncc_plugin_register$$'
EMBED = $(SHELL) $(top_srcdir)/plugin-sdk/onncc-embed

bin_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
# As "data", plugins are installed after the library that they are relinked against.
plugindir = $(pkglibdir)
plugin_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = .ci .clang-format .clang-tidy .gitignore bootstrap build-aux/install-missing debian \
    docs examples pyproject.toml tests/release

# The manual keeps its layout, and so its links.
dist_doc_DATA = LICENSE README.md
nobase_doc_DATA = $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/, \
    docs/*.* docs/*/*.* examples/*/*.* examples/*/*/*.npy)))

include plugin-sdk/local.mk
include core/local.mk
include rpc/local.mk
include cli/local.mk
include daemon/local.mk
include client/local.mk
include completion/local.mk
include man/local.mk
include schemas/local.mk
include plugins/local.mk
include build-aux/manual/local.mk
include tests/local.mk
include tests/fuzz/local.mk

# The library looks for plugins in onncc/ beside itself, in the build tree as when installed. These
# are copies, since `make install` relinks the originals in place while jobs may be loading them.
all-local: $(plugin_LTLIBRARIES)
	@$(MKDIR_P) .libs/onncc
	@for plugin in $(plugin_LTLIBRARIES:.la=); do \
	    built=$${plugin%/*}/.libs/$${plugin##*/}.so copy=.libs/onncc/$${plugin##*/}.so; \
	    cmp -s "$$built" "$$copy" || { cp "$$built" "$$copy.new" && mv "$$copy.new" "$$copy"; } || exit; \
	done

# These have the version in them.
$(onncc_OBJECTS) $(onnccd_OBJECTS) $(onncc_opt_OBJECTS) $(onncc_eddo_OBJECTS) \
    $(onncc_nvdla_emu_OBJECTS) $(librpc_la_OBJECTS): configure.ac

# libtool leaves out the run path for a folder such as /usr/local/lib, which the loader knows only
# through its cache.
install-exec-hook:
	@test -n '$(DESTDIR)' || '$(bindir)/onnccd' --version >/dev/null 2>&1 || \
	    PATH="$$PATH:/sbin" ldconfig || echo "Run ldconfig as root, so that onnccd finds $(libdir)." >&2

installcheck-local:
	$(top_srcdir)/tests/release/try-installed '$(prefix)'

# Others' plugins stay, and their folder with them.
uninstall-hook:
	@for folder in '$(docdir)' '$(pkgdatadir)' '$(pkgincludedir)' '$(plugindir)'; do \
	    test ! -d '$(DESTDIR)'"$$folder" || find '$(DESTDIR)'"$$folder" -type d -empty -delete; \
	done

dist-hook:
	chmod -R u+w '$(distdir)' && find '$(distdir)' -name __pycache__ -prune -exec rm -r {} +

# For TESTS=, where `make check` has to be short.
QUICK_TESTS = $(addprefix tests/e2e/,command_line.sh completion.sh passes.sh)

# Debian's packages, in deb/, from what a tarball holds.
deb: distdir
	rm -rf deb && mkdir deb && mv $(distdir) deb
	cd deb/$(distdir) && env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	rm -r deb/$(distdir)

distclean-local:
	rm -rf deb

.PHONY: deb
