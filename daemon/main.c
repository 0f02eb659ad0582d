/* onnccd: its arguments and its surroundings. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/exact.h"
#include "daemon/launch/node.h"
#include "daemon/listener.h"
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
    "  --remote-worker\n"
    "                  do one job for a launcher, on standard input and output\n"
    "  --help, --version\n";

static unsigned whole_number(const char *what, const char *text, unsigned least)
{
    char *end = NULL;
    unsigned long number = strtoul(text, &end, 10);
    if (end == text || *end || number < least || number > 1000000000)
        errx(EXIT_MISUSED, "%s must be a whole number from %u up, not \"%s\"", what, least, text);
    return (unsigned)number;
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
    for (int flag; (flag = getopt_exact(argc, argv, "h", options)) != -1;) {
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
    if (!log || log_open(&settings->log, log))
        return;
    bool is_disks_fault = errno == ENOSPC || errno == EDQUOT || errno == EIO;
    warn("cannot open the log %s", log);
    if (!is_disks_fault)
        exit(EXIT_MISUSED);
}

int main(int argc, char **argv)
{
    arguments given = parse_arguments(argc, argv);
    if (given.mode == 'h' || given.mode == 'V')
        return fputs(given.mode == 'h' ? usage : "onnccd " PACKAGE_VERSION "\n", stdout) < 0;
    if (given.mode == 'w')
        return worker_main();
    if (given.mode == 'r')
        return node_main();
    keep_only_standard_streams();
    static supervisor_settings settings; /* what it holds lasts as long as the process */
    configure(&settings, &given);
    if (given.mode == 'k')
        return EXIT_DONE;
    if (given.mode == 'p')
        return supervisor_main(settings);
    static struct sockaddr_un address;
    const char *wrong = socket_address(given.socket, &address);
    if (wrong)
        errx(EXIT_FAILED, "%s", wrong);
    listener_open(&address, &settings, given.mode == 'b');
    if (given.mode == 'b' && daemon(0, 0) != 0)
        err(EXIT_FAILED, "cannot go into the background");
    shed_surroundings();
    return supervisor_main(settings);
}
