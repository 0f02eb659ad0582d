plugin_LTLIBRARIES += %D%/c.la
%C%_c_la_CPPFLAGS = $(SDK_CPPFLAGS)
%C%_c_la_LDFLAGS = $(PLUGIN_LDFLAGS)
%C%_c_la_LIBADD = libonncc.la
%C%_c_la_SOURCES = %D%/plugin.c
