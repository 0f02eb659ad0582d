pkginclude_HEADERS = \
    %D%/include/onncc/build.h \
    %D%/include/onncc/device.h \
    %D%/include/onncc/emit.h \
    %D%/include/onncc/generator.h \
    %D%/include/onncc/host.h \
    %D%/include/onncc/ir.h \
    %D%/include/onncc/job.h \
    %D%/include/onncc/nest.h \
    %D%/include/onncc/onncc.h \
    %D%/include/onncc/pass.h \
    %D%/include/onncc/platform.h \
    %D%/include/onncc/plugin.h \
    %D%/include/onncc/terse.h \
    %D%/include/onncc/view.h
dist_bin_SCRIPTS = %D%/onncc-embed
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = %D%/onncc.pc
templatedir = $(pkgdatadir)/template
dist_template_DATA = %D%/template/Makefile %D%/template/starter.c
EXTRA_DIST += %D%/libonncc.map
