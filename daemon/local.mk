bin_PROGRAMS += onnccd onncc-opt
HOST_FILES = $(PROGRAM_FILES) %D%/library.c %D%/library.h %D%/plugins.c

onncc_opt_LDADD = libcli.la librpc.la libonncc.la
onncc_opt_SOURCES = $(HOST_FILES) %D%/opt.c

onnccd_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_builddir) $(NETTLE_CFLAGS) $(PROTOBUF_C_CFLAGS) $(CURL_CFLAGS)
onnccd_LDADD = librpc.la libonncc.la $(UV_LIBS) $(NETTLE_LIBS) $(PROTOBUF_C_LIBS) $(LIBM)
onnccd_SOURCES = $(HOST_FILES) \
    %D%/budget.c \
    %D%/budget.h \
    %D%/cache/cache.c \
    %D%/cache/cache.h \
    %D%/cache/entry.c \
    %D%/cache/entry.h \
    %D%/cache/explain.c \
    %D%/cache/explain.h \
    %D%/cache/http.c \
    %D%/cache/http.h \
    %D%/cache/shared.c \
    %D%/cache/shared.h \
    %D%/cache/store.c \
    %D%/cache/store.h \
    %D%/config.c \
    %D%/config.h \
    %D%/connection.c \
    %D%/descriptor.c \
    %D%/descriptor.h \
    %D%/job.h \
    %D%/kit/claims.c \
    %D%/kit/evidence.c \
    %D%/kit/exam.c \
    %D%/kit/exam.h \
    %D%/kit/kit.c \
    %D%/kit/kit.h \
    %D%/kit/step.c \
    %D%/kit/step.h \
    %D%/launch/command.c \
    %D%/launch/command.h \
    %D%/launch/launcher.c \
    %D%/launch/launcher.h \
    %D%/launch/node.c \
    %D%/launch/node.h \
    %D%/launch/wire.c \
    %D%/launch/wire.h \
    %D%/listener.c \
    %D%/listener.h \
    %D%/log.c \
    %D%/log.h \
    %D%/main.c \
    %D%/methods.c \
    %D%/params.c \
    %D%/params.h \
    %D%/process.c \
    %D%/queue.c \
    %D%/record.c \
    %D%/spawn.c \
    %D%/spawn.h \
    %D%/state.h \
    %D%/stream.c \
    %D%/stream.h \
    %D%/supervisor.c \
    %D%/supervisor.h \
    %D%/translate.c \
    %D%/translate.h \
    %D%/worker.c \
    %D%/worker.h
nodist_onnccd_SOURCES = schemas/action.pb-c.c schemas/action.pb-c.h
BUILT_SOURCES += $(nodist_onnccd_SOURCES)
EXTRA_DIST += schemas/action.proto %D%/onnccd.service.in

systemduserunitdir = $(prefix)/share/systemd/user
systemduserunit_DATA = %D%/onnccd.service
CLEANFILES += %D%/onnccd.service

%D%/onnccd.service: %D%/onnccd.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) %D% && sed 's|@bindir[@]|$(bindir)|' $< >$@.tmp && mv $@.tmp $@
