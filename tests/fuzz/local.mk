FUZZ_CPPFLAGS = $(CORE_CPPFLAGS) -I$(top_srcdir) -DTOP_SRCDIR='"$(abs_top_srcdir)"' \
    -iquote $(top_srcdir)/%D% $(NVDLA_CPPFLAGS) -iquote $(top_srcdir)/plugins/nvdla/sim
FUZZ_ARCHIVES = %D%/libtargets.la plugins/nvdla/sim/libemulator.la librpc.la
# For redzones.c and targets/nnef.c.
FUZZ_WRAPS = -Wl,--wrap=onncc_alloc,--wrap=memory_copy,--wrap=text_copy \
    -Wl,--wrap=onncc_vector_grow,--wrap=blob_new,--wrap=nnef_parse_library

check_LTLIBRARIES += %D%/libtargets.la
%C%_libtargets_la_CPPFLAGS = $(FUZZ_CPPFLAGS)
%C%_libtargets_la_SOURCES = \
    %D%/fuzz.c \
    %D%/fuzz.h \
    %D%/job.c \
    %D%/libfuzzer.c \
    %D%/model.c \
    %D%/mutate_protobuf.c \
    %D%/mutate_text.c \
    %D%/redzones.c \
    %D%/targets/ir.c \
    %D%/targets/nnef.c \
    %D%/targets/nvdla.c \
    %D%/targets/onnx.c \
    %D%/targets/rpc.c \
    %D%/targets/table.c \
    %D%/targets/tensor.c
if HAVE_EDDO
FUZZ_CPPFLAGS += -DHAVE_EDDO $(EDDO_CPPFLAGS)
FUZZ_ARCHIVES += plugins/eddo/libdesign.la
%C%_libtargets_la_SOURCES += %D%/targets/eddo.c
endif

TESTS += %D%/replay
check_PROGRAMS += %D%/replay
%C%_replay_CPPFLAGS = $(FUZZ_CPPFLAGS)
%C%_replay_LDFLAGS = $(FUZZ_WRAPS)
%C%_replay_LDADD = $(FUZZ_ARCHIVES) libcore.la

# Only `run` builds this, with clang.
EXTRA_PROGRAMS = %D%/fuzzer
%C%_fuzzer_SOURCES =
%C%_fuzzer_LDFLAGS = $(FUZZ_WRAPS) -fsanitize=fuzzer
%C%_fuzzer_LDADD = $(FUZZ_ARCHIVES) libcore.la

EXTRA_DIST += %D%/findings %D%/node_seeds.py %D%/run %D%/seeds %D%/targets/table.ir
