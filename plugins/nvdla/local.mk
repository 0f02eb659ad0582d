NVDLA_CPPFLAGS = -iquote $(top_srcdir)/%D%/format -iquote $(top_srcdir)/%D%/runtime

include %D%/sim/local.mk
