bin_PROGRAMS += onncc
onncc_LDADD = librpc.la
onncc_SOURCES = \
    %D%/arguments.c \
    %D%/arguments.h \
    %D%/bridge.c \
    %D%/cache.c \
    %D%/calls.c \
    %D%/calls.h \
    %D%/commands.c \
    %D%/commands.h \
    %D%/compile.c \
    %D%/daemon.c \
    %D%/diff.c \
    %D%/folders.c \
    %D%/folders.h \
    %D%/jobs.c \
    %D%/junit.c \
    %D%/junit.h \
    %D%/main.c \
    %D%/matrix.c \
    %D%/print.c \
    %D%/print.h \
    %D%/progress.c \
    %D%/progress.h \
    %D%/run.c \
    %D%/scope.c \
    %D%/scope.h \
    %D%/service.c \
    %D%/service.h \
    %D%/targets.c
