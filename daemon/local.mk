bin_PROGRAMS += onnccd onncc-opt
HOST_FILES = %D%/library.c %D%/library.h %D%/plugins.c

onncc_opt_LDADD = librpc.la libonncc.la
onncc_opt_SOURCES = $(HOST_FILES) %D%/opt.c

onnccd_LDADD = librpc.la libonncc.la $(UV_LIBS)
onnccd_SOURCES = $(HOST_FILES) \
    %D%/config.c \
    %D%/config.h \
    %D%/connection.c \
    %D%/job.h \
    %D%/log.c \
    %D%/log.h \
    %D%/main.c \
    %D%/methods.c \
    %D%/process.c \
    %D%/queue.c \
    %D%/state.h \
    %D%/supervisor.c \
    %D%/supervisor.h \
    %D%/worker.c \
    %D%/worker.h
