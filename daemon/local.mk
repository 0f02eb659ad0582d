bin_PROGRAMS += onnccd onncc-opt
HOST_FILES = %D%/library.c %D%/library.h %D%/plugins.c

onncc_opt_LDADD = librpc.la libonncc.la
onncc_opt_SOURCES = $(HOST_FILES) %D%/opt.c

onnccd_LDADD = librpc.la libonncc.la $(UV_LIBS)
onnccd_SOURCES = $(HOST_FILES) \
    %D%/connection.c \
    %D%/main.c \
    %D%/queue.c \
    %D%/supervisor.c \
    %D%/supervisor.h \
    %D%/worker.c \
    %D%/worker.h
