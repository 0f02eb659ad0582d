# For pulp-sdk-diana, whose environment must be set up: `make diana DORY_HAL=...`, or diana-run.
# It builds main/diana_main.c, which runs the model once and prints its outputs and cycles.
include main/model.mk

PULP_APP = $(MODEL)
PULP_APP_SRCS = $(filter-out runtime/sim_%,$(SOURCES)) $(wildcard $(DORY_HAL)/src/*.c) \
    main/describe.c main/once.c main/diana_main.c
PULP_CFLAGS += -O2 -I. -I$(DORY_HAL)/include -DSDK
PULP_LDFLAGS += -lm

include $(PULP_SDK_HOME)/install/rules/pulp.mk
