/* onnccd: its arguments, and taking hold of the socket.
 *
 * Whoever holds the lock file beside the socket is the daemon, and only the holder removes or binds
 * the socket. So any number may start at once, and one that was killed leaves nothing in the way.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/launch/node.h"
#include "daemon/supervisor.h"
#include "daemon/worker.h"
#include "rpc/request.h"
#include "rpc/show.h"
#include "rpc/socket.h"

static const char usage[] =
    "usage: onnccd [OPTION...]\n"
    "Serves onncc's compile jobs. onncc starts it when needed.\n\n"
    "  --socket PATH   listen here (default: $ONNCC_SOCKET, or a private one)\n"
    "  --config FILE   (default: $ONNCC_CONFIG, or onncc/config.json in ~/.config or /etc)\n"
    "  --log FILE      write a line of JSON for each event; - is standard error\n"
    "  --jobs N        run this many jobs at once (default: one for each core)\n"
    "  --idle SECONDS  leave after this long without work; 0 is never\n"
    "                  (default: $ONNCC_IDLE_SECONDS, or 600)\n"
    "  --check         only look for mistakes in the configuration\n"
    "  --background    return once the socket is ready\n"
    "  --private       serve only the socket that is standard input\n"
    "  --remote-worker do one job for a launcher, on standard input and output\n";

static unsigned whole_number(const char *what, const char *text, unsigned least)
{
    char *end = NULL;
    unsigned long number = strtoul(text, &end, 10);
    if (end == text || *end || number < least || number > 1000000000)
        errx(EXIT_MISUSED, "%s must be a whole number from %u up, not \"%s\"", what, least, text);
    return (unsigned)number;
}

static void take_socket(const struct sockaddr_un *address, supervisor_settings *settings,
                        bool quietly)
{
    const char *path = address->sun_path;
    char lock_path[sizeof address->sun_path + 8];
    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
        errx(EXIT_FAILED, "%s exists and is not a socket", path);
    umask(077);
    settings->lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (settings->lock < 0)
        err(EXIT_FAILED, "cannot open %s", lock_path);
    if (flock(settings->lock, LOCK_EX | LOCK_NB) != 0) {
        if (!quietly || errno != EWOULDBLOCK)
            warn("another daemon seems to serve %s", path);
        exit(DAEMON_ALREADY_RUNNING);
    }
    unlink(path);
    settings->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (settings->listener < 0 ||
        bind(settings->listener, (const struct sockaddr *)address, sizeof *address) != 0 ||
        listen(settings->listener, SOMAXCONN) != 0)
        err(EXIT_FAILED, "cannot listen on %s", path);
    settings->socket_path = path;
}

/* An inherited pipe would keep its reader, such as a CI runner, waiting until the daemon leaves. */
static void keep_only_standard_streams(void)
{
    closefrom(STDERR_FILENO + 1);
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
            exit(EXIT_FAILED);
}

/* The first client's variables and limits must not stick to everyone's jobs. What stays is what the
 * loader and the sanitizers need to start a worker. */
static void shed_surroundings(void)
{
    char **kept = environ;
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "LD_LIBRARY_PATH=", 16) == 0 || strstr(*variable, "SAN_OPTIONS="))
            *kept++ = *variable;
    *kept = NULL;
    static const int resources[] = {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE,
                                    RLIMIT_NOFILE};
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++) {
        struct rlimit limit;
        getrlimit(resources[i], &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resources[i], &limit);
    }
}

typedef struct {
    int mode;
    const char *socket, *config, *log, *jobs, *idle;
} arguments;

static arguments parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"socket", 1, NULL, 's'},
        {"config", 1, NULL, 'c'},
        {"log", 1, NULL, 'l'},
        {"jobs", 1, NULL, 'j'},
        {"idle", 1, NULL, 'i'},
        {"background", 0, NULL, 'b'},
        {"private", 0, NULL, 'p'},
        {"worker", 0, NULL, 'w'},
        {"help", 0, NULL, 'h'},
        {"remote-worker", 0, NULL, 'r'},
        {"version", 0, NULL, 'V'},
        {"check", 0, NULL, 'k'},
        {0},
    };
    arguments given = {.idle = getenv("ONNCC_IDLE_SECONDS")};
    for (int flag; (flag = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (flag == '?')
            errx(EXIT_MISUSED, "see `onnccd --help`");
        if (flag == 's')
            given.socket = optarg;
        else if (flag == 'c')
            given.config = optarg;
        else if (flag == 'l')
            given.log = optarg;
        else if (flag == 'j')
            given.jobs = optarg;
        else if (flag == 'i')
            given.idle = optarg;
        else
            given.mode = flag;
    }
    if (optind < argc)
        errx(EXIT_MISUSED, "see `onnccd --help`");
    return given;
}

/* Absolute, because the daemon leaves the folder in which it starts. */
static json_t *default_cache_folder(void)
{
    json_t *folder = request_always_recompiles() ? NULL : request_cache_folder();
    if (!folder || *json_string_value(folder) == '/')
        return folder;
    char *here = getcwd(NULL, 0);
    json_t *absolute = here ? json_sprintf("%s/%s", here, json_string_value(folder)) : NULL;
    free(here);
    json_decref(folder);
    return absolute;
}

/* Flags and variables come before the file. */
static void configure(supervisor_settings *settings, const arguments *given)
{
    settings->config_path = given->config ? strdup(given->config) : config_find();
    settings->config = config_load(settings->config_path);
    settings->cache_folder = default_cache_folder();
    if (given->jobs)
        settings->config.jobs = whole_number("--jobs", given->jobs, 1);
    if (given->idle && *given->idle && given->mode != 'p')
        settings->config.idle_s = whole_number("the idle time", given->idle, 0);
    const char *log = given->log ? given->log : settings->config.log;
    if (log && !log_open(&settings->log, log))
        err(EXIT_MISUSED, "cannot open the log %s", log);
}

int main(int argc, char **argv)
{
    arguments given = parse_arguments(argc, argv);
    if (given.mode == 'h' || given.mode == 'V')
        return fputs(given.mode == 'h' ? usage : "onnccd " PACKAGE_VERSION "\n", stdout) < 0;
    if (given.mode == 'w')
        return work();
    if (given.mode == 'r')
        return work_remotely();
    keep_only_standard_streams();
    static supervisor_settings settings; /* what it holds lasts as long as the process */
    configure(&settings, &given);
    if (given.mode == 'k')
        return EXIT_DONE;
    if (given.mode == 'p')
        return supervise(settings);
    static struct sockaddr_un address;
    const char *wrong = socket_address(given.socket, &address);
    if (wrong)
        errx(EXIT_FAILED, "%s", wrong);
    take_socket(&address, &settings, given.mode == 'b');
    if (given.mode == 'b' && daemon(0, 0) != 0)
        err(EXIT_FAILED, "cannot go into the background");
    shed_surroundings();
    return supervise(settings);
}
