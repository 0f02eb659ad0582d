noinst_LTLIBRARIES += libcli.la
libcli_la_SOURCES = \
    %D%/exact.h \
    %D%/options.c \
    %D%/options.h \
    %D%/values.c \
    %D%/values.h
