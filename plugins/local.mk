include %D%/aie/local.mk
include %D%/c/local.mk
include %D%/diana/local.mk
include %D%/eddo/local.mk
include %D%/gap9/local.mk
include %D%/nvdla/local.mk
include %D%/opencl/local.mk
include %D%/x86/local.mk

# WHAT_sources.c defines the list WHAT_sources, of the files that a plugin names as its prerequisites.
%D%/%_sources.c:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(EMBED) $(*F)_sources $^ >$@.tmp && mv $@.tmp $@
