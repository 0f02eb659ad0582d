# The default goal runs on the simulator. These are for the chip; the SDK's rules are not parallel.
diana diana-run:
	@test -n "$(PULP_SDK_HOME)" || { echo "source the configuration of pulp-sdk-diana first: PULP_SDK_HOME is not set" >&2; exit 1; }
	@test -n "$(DORY_HAL)" || { echo "set DORY_HAL to the folder of dory-hal" >&2; exit 1; }
	MAKEFLAGS= $(MAKE) -f diana.mk all $(if $(filter diana-run,$@),run)

.PHONY: diana diana-run
