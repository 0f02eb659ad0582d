NVDLA_EMULATOR = \
    plugins/nvdla/format/dla_config.h \
    plugins/nvdla/format/dla_cost.c \
    plugins/nvdla/format/dla_cost.h \
    plugins/nvdla/format/dla_descriptors.h \
    plugins/nvdla/format/dla_half.h \
    plugins/nvdla/format/dla_loadable.h \
    %D%/emu.h \
    %D%/emu_cdp.c \
    %D%/emu_conv.c \
    %D%/emu_conv.h \
    %D%/emu_conv_check.c \
    %D%/emu_copy.c \
    %D%/emu_cpu.c \
    %D%/emu_cube.c \
    %D%/emu_device.c \
    %D%/emu_file.c \
    %D%/emu_firmware.c \
    %D%/emu_lut.c \
    %D%/emu_machine.c \
    %D%/emu_memory.c \
    %D%/emu_numbers.h \
    %D%/emu_parts.h \
    %D%/emu_pdp.c \
    %D%/emu_races.c \
    %D%/emu_sdp.c \
    %D%/emu_sdp_check.c \
    %D%/emu_support.c \
    %D%/emu_task.c

# The command and the unit tests share one build of what ships in bundles.
noinst_LTLIBRARIES += %D%/libemulator.la
%C%_libemulator_la_CPPFLAGS = $(NVDLA_CPPFLAGS)
%C%_libemulator_la_LDFLAGS = -static
%C%_libemulator_la_LIBADD = $(LIBM)
%C%_libemulator_la_SOURCES = $(NVDLA_EMULATOR) plugins/nvdla/format/symbols.h

bin_PROGRAMS += onncc-nvdla-emu
onncc_nvdla_emu_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(NVDLA_CPPFLAGS)
onncc_nvdla_emu_LDADD = %D%/libemulator.la
onncc_nvdla_emu_SOURCES = %D%/main.c %D%/report.c %D%/report.h
