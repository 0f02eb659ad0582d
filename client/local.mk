bin_PROGRAMS += onncc
onncc_LDADD = librpc.la
onncc_SOURCES = \
    %D%/arguments.c \
    %D%/arguments.h \
    %D%/commands.c \
    %D%/commands.h \
    %D%/compile.c \
    %D%/daemon.c \
    %D%/main.c \
    %D%/print.c \
    %D%/print.h \
    %D%/progress.c \
    %D%/progress.h \
    %D%/run.c \
    %D%/service.c \
    %D%/service.h \
    %D%/targets.c
