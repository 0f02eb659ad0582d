# The default goal runs on the simulator. These are for the chip.
gap gap-run:
	@test -n "$(RULES_DIR)" || { echo "source the GAP SDK's configuration first: RULES_DIR is not set" >&2; exit 1; }
	$(MAKE) -f gap.mk all $(if $(filter gap-run,$@),run)

.PHONY: gap gap-run
