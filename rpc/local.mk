# Every program has these, and nothing else may.
PROGRAM_FILES = %D%/exhaustion.c %D%/exhaustion.h

noinst_LTLIBRARIES += librpc.la
librpc_la_LIBADD = $(JANSSON_LIBS)
librpc_la_SOURCES = \
    %D%/frame.c \
    %D%/frame.h \
    %D%/message.c \
    %D%/message.h \
    %D%/request.c \
    %D%/request.h \
    %D%/show.c \
    %D%/show.h \
    %D%/socket.c \
    %D%/socket.h
