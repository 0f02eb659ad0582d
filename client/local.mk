bin_PROGRAMS += onncc
onncc_LDADD = librpc.la
onncc_SOURCES = \
    %D%/arguments.c \
    %D%/arguments.h \
    %D%/main.c \
    %D%/progress.c \
    %D%/progress.h \
    %D%/service.c \
    %D%/service.h \
    %D%/summary.c \
    %D%/summary.h
