pkginclude_HEADERS = \
    %D%/include/onncc/build.h \
    %D%/include/onncc/device.h \
    %D%/include/onncc/emit.h \
    %D%/include/onncc/generator.h \
    %D%/include/onncc/ir.h \
    %D%/include/onncc/job.h \
    %D%/include/onncc/nest.h \
    %D%/include/onncc/onncc.h \
    %D%/include/onncc/pass.h \
    %D%/include/onncc/platform.h \
    %D%/include/onncc/plugin.h \
    %D%/include/onncc/terse.h \
    %D%/include/onncc/view.h
noinst_HEADERS = %D%/include/onncc/host.h
bin_SCRIPTS = onncc-embed
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = %D%/onncc.pc
noinst_DATA = onncc-uninstalled.pc
STARTER_FILES = \
    %D%/template/Makefile \
    %D%/template/README.md \
    %D%/template/gitignore \
    %D%/template/plugin.c \
    %D%/template/runtime/chip.h \
    %D%/template/runtime/convolve.c \
    %D%/template/runtime/driver.c \
    %D%/template/runtime/driver.h \
    %D%/template/runtime/hardware.h \
    %D%/template/sim/sim.c
EXTRA_DIST += %D%/libonncc.map %D%/onncc-embed %D%/onncc.pc.in $(STARTER_FILES)
CLEANFILES += %D%/onncc.pc onncc-uninstalled.pc onncc-embed

onncc-embed: %D%/onncc-embed Makefile
	$(AM_V_GEN)sed 's/@version[@]/$(PACKAGE_VERSION)/' $< >$@.tmp && chmod +x $@.tmp && mv $@.tmp $@

# Its arguments are the file's own folder, and then prefix, bindir, libdir and includedir.
# Each is written as the way there from the first.
WRITE_PC = write_pc() { \
	    here=$$1 && text=$$(sed 's/@version[@]/$(PACKAGE_VERSION)/' $<) && \
	    for name in prefix bindir libdir includedir; do \
	        shift && way=$$(realpath $$links -m --relative-to="$$here" "$$1" | sed 's/[\\&|]/\\&/g; s/ /\\\\ /g') && \
	        text=$$(printf '%s\n' "$$text" | sed "s|@$$name@|$$way|") || return; \
	    done && printf '%s\n' "$$text" >$@; \
	}; write_pc

%D%/onncc.pc: %D%/onncc.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) %D% && links=--no-symlinks && $(WRITE_PC) \
	    '$(pkgconfigdir)' '$(prefix)' '$(bindir)' '$(libdir)' '$(includedir)'

onncc-uninstalled.pc: %D%/onncc.pc.in Makefile
	$(AM_V_GEN)links= && $(WRITE_PC) . . . .libs '$(top_srcdir)/%D%/include'
