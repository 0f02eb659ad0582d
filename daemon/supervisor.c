#include "daemon/supervisor.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rpc/show.h"

enum { TICK_MS = 500 };

static ino_t inode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool has_jobs(const supervisor *daemon)
{
    return daemon->waiting_count + daemon->running_count > 0;
}

void supervisor_stop(supervisor *daemon)
{
    const char *path = daemon->settings.socket_path;
    if (!daemon->stopping && path) {
        if (inode_of(path) == daemon->socket_inode)
            unlink(path);
        uv_close((uv_handle_t *)&daemon->listener, NULL);
        close(daemon->settings.lock); /* a new daemon may start while this one finishes */
    }
    daemon->stopping = true;
    supervisor_note_activity(daemon);
}

void supervisor_note_activity(supervisor *daemon)
{
    daemon->last_active_ms = uv_now(&daemon->loop);
    if (daemon->stopping && !has_jobs(daemon))
        connection_close_all(daemon);
}

/* A daemon whose socket has been deleted can never be reached again. */
static void on_tick(uv_timer_t *timer)
{
    supervisor *daemon = timer->loop->data;
    uint64_t idle_ms = (uint64_t)daemon->settings.config.idle_s * 1000;
    bool idle = idle_ms && !has_jobs(daemon) && LIST_EMPTY(&daemon->connections) &&
                uv_now(&daemon->loop) - daemon->last_active_ms >= idle_ms;
    if (idle || inode_of(daemon->settings.socket_path) != daemon->socket_inode)
        supervisor_stop(daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    queue_cancel(handle->loop->data, (job_filter){0});
    supervisor_stop(handle->loop->data);
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status == 0)
        connection_open(listener->loop->data, -1);
}

static bool listen_on_socket(supervisor *daemon)
{
    daemon->socket_inode = inode_of(daemon->settings.socket_path);
    uv_pipe_init(&daemon->loop, &daemon->listener, 0);
    uv_timer_init(&daemon->loop, &daemon->tick);
    uv_timer_start(&daemon->tick, on_tick, TICK_MS, TICK_MS);
    uv_unref((uv_handle_t *)&daemon->tick);
    return uv_pipe_open(&daemon->listener, daemon->settings.listener) == 0 &&
           uv_listen((uv_stream_t *)&daemon->listener, SOMAXCONN, on_connection) == 0;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

int supervisor_main(supervisor_settings settings)
{
    static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};
    supervisor daemon = {.settings = settings, .counters = record_new_counters()};
    TAILQ_INIT(&daemon.waiting);
    TAILQ_INIT(&daemon.running);
    signal(SIGPIPE, SIG_IGN);
    if (uv_loop_init(&daemon.loop) != 0)
        return EXIT_FAILED;
    daemon.loop.data = &daemon;
    daemon.started_ms = daemon.last_active_ms = uv_now(&daemon.loop);
    for (size_t i = 0; i < sizeof stop_signals / sizeof *stop_signals; i++) {
        uv_signal_init(&daemon.loop, &daemon.signals[i]);
        uv_signal_start(&daemon.signals[i], on_signal, stop_signals[i]);
        uv_unref((uv_handle_t *)&daemon.signals[i]);
    }
    log_event(&daemon.settings.log, "daemon.started",
              json_pack("{ss sb}", "version", PACKAGE_VERSION, "private", !settings.socket_path));
    bool serving = !settings.socket_path || listen_on_socket(&daemon);
    if (!settings.socket_path)
        connection_open(&daemon, STDIN_FILENO);
    if (serving)
        uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_walk(&daemon.loop, close_handle, NULL);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon.loop);
    log_event(&daemon.settings.log, "daemon.stopped",
              json_pack("{so}", "counters", daemon.counters));
    log_close(&daemon.settings.log);
    return serving ? EXIT_DONE : EXIT_FAILED;
}
