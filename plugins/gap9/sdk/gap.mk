# For the GAP SDK or pulp-sdk, whose environment must be set up: `make gap`, or `make gap-run`.
# It builds main/gap9_main.c, which runs the model once and prints its outputs and cycles.
include main/model.mk

APP = $(MODEL)
APP_SRCS = $(filter-out runtime/sim_%,$(SOURCES)) main/describe.c main/once.c main/gap9_main.c
APP_CFLAGS += -O2 -I. -DONNCC_FAR_WEIGHTS_IN_FLASH
APP_LDFLAGS += -lm
READFS_FILES += $(MODEL).weights
USE_PMSIS_BSP = 1
CONFIG_HYPERRAM = 1
CONFIG_HYPERFLASH = 1

include $(RULES_DIR)/pmsis_rules.mk
