check_PROGRAMS += %D%/tables
%C%_tables_CPPFLAGS = $(CORE_CPPFLAGS)
%C%_tables_LDADD = libcore.la
EXTRA_DIST += %D%/diagnostics.md.in %D%/fill.awk %D%/operators.md.in %D%/write

# The pages are committed, and tests/e2e/manual.sh fails when they are stale.
update-docs: %D%/tables$(EXEEXT)
	$(top_srcdir)/%D%/write ./%D%/tables$(EXEEXT) $(top_srcdir)/docs

.PHONY: update-docs
