MAN_PAGES = %D%/onncc.1 %D%/onncc-embed.1 %D%/onncc-nvdla-emu.1 %D%/onncc-opt.1 \
    %D%/onnccd.1 %D%/onncc-config.5
man_MANS = $(MAN_PAGES)
if HAVE_EDDO
man_MANS += %D%/onncc-eddo.1
endif
EXTRA_DIST += $(MAN_PAGES:=.in) %D%/onncc-eddo.1.in %D%/fill.awk
CLEANFILES += $(man_MANS)

$(man_MANS): %: %.in %D%/fill.awk docs/commands.md docs/farm.md Makefile $(bin_PROGRAMS) $(bin_SCRIPTS)
	$(AM_V_GEN)$(MKDIR_P) %D% && $(AWK) -f $(top_srcdir)/%D%/fill.awk -v top='$(top_srcdir)' \
	    -v version='$(VERSION)' -v docdir='$(docdir)' -v plugindir='$(plugindir)' $< >$@.tmp && mv $@.tmp $@
