/* onncc-nvdla-emu: runs a loadable on raw buffers. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/exact.h"
#include "report.h"

enum { REFUSED = 1, MISUSED = 2, MAX_ORDERS = 10000 };

static const char help[] =
    "usage: onncc-nvdla-emu [OPTION...] LOADABLE IN.bin... OUT.bin...\n"
    "       onncc-nvdla-emu [OPTION...] --dry-run LOADABLE\n"
    "\n"
    "Runs an NVDLA loadable, with one raw buffer for each input and then each output. Reports\n"
    "hangs, races, bank and field violations, and each hardware layer's traffic and cycles.\n"
    "\n"
    "  --config NAME  the hardware: nv_full (the default), nv_large or nv_small\n"
    "  --seed N       picks the legal order in which the engines finish (default 0)\n"
    "  --orders N     runs N orders, and fails unless their outputs agree (default 1)\n"
    "  --dry-run      checks and costs only: no arithmetic, and no buffers\n"
    "  --json         prints the report as JSON, with the layout of each buffer\n"
    "  --quiet        prints no report\n"
    "  --help         prints this\n"
    "  --version      prints the version\n"
    "\n"
    "Exit status: 0 success, 1 a refusal or a violation, 2 wrong usage.\n";

typedef struct {
    uint8_t *bytes;
    size_t size;
} buffer;

typedef struct {
    const dla_config *config;
    uint64_t seed, orders;
    bool is_dry, wants_json, is_quiet;
    const char *path;
    char **inputs, **outputs;
    size_t file_count;
    buffer loadable;
    emu_machine first, other;
} command;

__attribute__((format(printf, 2, 3))) static void complain(const char *remedy, const char *format,
                                                           ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("onncc-nvdla-emu: ", stderr);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n  remedy: %s\n", remedy);
    va_end(arguments);
}

#define FAIL(status, ...) (complain(__VA_ARGS__), status)

/* Options */

static int parse_count(const char *option, uint64_t least, uint64_t most, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoull(optarg, &end, 10);
    if (*optarg >= '0' && *optarg <= '9' && !*end && !errno && *count >= least && *count <= most)
        return 0;
    return FAIL(MISUSED, "see --help",
                "%s takes a number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", option, least,
                most, optarg);
}

static int parse_option(command *c, int option, const char *word)
{
    switch (option) {
    case 'c':
        c->config = dla_config_named(optarg);
        return c->config ? 0
                         : FAIL(MISUSED, "name one of " DLA_CONFIG_NAMES,
                                "unknown configuration \"%s\"", optarg);
    case 's':
        return parse_count("--seed", 0, UINT64_MAX, &c->seed);
    case 'o':
        return parse_count("--orders", 1, MAX_ORDERS, &c->orders);
    case 'd':
        c->is_dry = true;
        return 0;
    case 'j':
        c->wants_json = true;
        return 0;
    case 'q':
        c->is_quiet = true;
        return 0;
    case 'h':
        exit(fputs(help, stdout) < 0);
    case 'V':
        exit(puts("onncc-nvdla-emu " PACKAGE_VERSION) < 0);
    default:
        return FAIL(MISUSED, "see --help", option == ':' ? "%s needs a value" : "unknown option %s",
                    word);
    }
}

static int parse(command *c, int argc, char **argv)
{
    static const struct option options[] = {{"config", required_argument, NULL, 'c'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"orders", required_argument, NULL, 'o'},
                                            {"dry-run", no_argument, NULL, 'd'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"quiet", no_argument, NULL, 'q'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'V'},
                                            {0}};
    for (int option; (option = getopt_exact(argc, argv, ":h", options)) != -1;) {
        const char letter[] = {'-', (char)optopt, 0}, *word = argv[optind - 1];
        if (parse_option(c, option, optopt && strncmp(word, "--", 2) != 0 ? letter : word))
            return MISUSED;
    }
    if (optind == argc)
        return FAIL(MISUSED, "give LOADABLE IN.bin OUT.bin, or see --help", "no loadable is named");
    c->path = argv[optind];
    c->inputs = argv + optind + 1;
    c->file_count = (size_t)(argc - optind - 1);
    if (c->is_dry && c->file_count > 0)
        return FAIL(MISUSED, "name only the loadable", "--dry-run reads and writes no buffers");
    return 0;
}

/* Files */

/* Stops soon after `limit` bytes. The file may be a pipe. */
static int read_file(const char *path, size_t limit, buffer *contents)
{
    FILE *file = fopen(path, "rb");
    bool ok = file != NULL;
    for (size_t room = 0; ok && !feof(file) && contents->size <= limit;) {
        room = room > limit / 2 ? limit + 1 : 2 * room + 4096;
        uint8_t *grown = realloc(contents->bytes, room);
        if ((ok = grown != NULL)) {
            contents->bytes = grown;
            contents->size += fread(grown + contents->size, 1, room - contents->size, file);
            ok = !ferror(file);
        }
    }
    int error = errno;
    if (file)
        fclose(file);
    return ok ? 0 : FAIL(REFUSED, "check the path", "cannot read %s: %s", path, strerror(error));
}

static int read_loadable(command *c)
{
    struct stat status;
    bool is_huge = stat(c->path, &status) == 0 && status.st_size > INT32_MAX;
    if (!is_huge && read_file(c->path, INT32_MAX, &c->loadable))
        return REFUSED;
    if (is_huge || c->loadable.size > INT32_MAX)
        return FAIL(REFUSED, "check the path", "%s is larger than any loadable, 2 GiB", c->path);
    return 0;
}

static int read_input(const char *path, size_t index, const emu_port *port, buffer *contents)
{
    const dla_tensor *t = port->tensor;
    if (read_file(path, t->size, contents))
        return REFUSED;
    if (contents->size == t->size)
        return 0;
    return FAIL(REFUSED, "give the raw buffer, with the padding of its atoms and strides",
                "%s has %s %zu bytes, and input %zu takes %" PRIu64
                ": %dx%dx%d, line stride %" PRIu32 ", surface stride %" PRIu32,
                path, contents->size < t->size ? "only" : "more than",
                contents->size < t->size ? contents->size : (size_t)t->size, index, t->size,
                t->channels, t->height, t->width, t->line_stride, t->surface_stride);
}

/* An output is written beside its place and then renamed, unless it is a link, pipe or device. */
static bool name_draft(const char *path, size_t index, char draft[PATH_MAX])
{
    struct stat status;
    bool is_direct = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    int length = is_direct
                     ? snprintf(draft, PATH_MAX, "%s", path)
                     : snprintf(draft, PATH_MAX, "%s.%d.%zu.part", path, (int)getpid(), index);
    if (length >= PATH_MAX)
        *draft = 0;
    return !is_direct;
}

static bool write_file(const char *path, const emu_port *port)
{
    FILE *file = fopen(path, "wb");
    bool ok = file && fwrite(port->memory->bytes, port->tensor->size, 1, file) == 1;
    return file && fclose(file) == 0 && ok;
}

static int write_outputs(const command *c)
{
    char draft[PATH_MAX];
    const char *failed = NULL;
    for (size_t i = 0; !failed && i < c->first.output_count; i++) {
        name_draft(c->outputs[i], i, draft);
        if (!write_file(draft, &c->first.outputs[i]))
            failed = c->outputs[i];
    }
    int error = errno;
    for (size_t i = 0; i < c->first.output_count; i++) {
        if (!name_draft(c->outputs[i], i, draft))
            continue;
        if (!failed && rename(draft, c->outputs[i]) != 0) {
            failed = c->outputs[i];
            error = errno;
        }
        if (failed)
            remove(draft);
    }
    return failed ? FAIL(REFUSED, "check the path, and that its disk has room",
                         "cannot write %s: %s", failed, strerror(error))
                  : 0;
}

/* Running */

/* The configuration on which the loadable passes every check, or NULL. */
static const char *suitable_config(const command *c)
{
    static const char *const names[] = {"nv_full", "nv_large", "nv_small"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        emu_machine trial;
        bool passes = emu_load(&trial, c->loadable.bytes, c->loadable.size,
                               dla_config_named(names[i]), true) &&
                      emu_execute(&trial, c->seed);
        emu_unload(&trial);
        if (passes)
            return names[i];
    }
    return NULL;
}

static int load(command *c, emu_machine *m)
{
    if (emu_load(m, c->loadable.bytes, c->loadable.size, c->config, c->is_dry))
        return 0;
    const char *better = m->error.fault == EMU_TOO_LARGE ? NULL : suitable_config(c);
    char hint[100];
    snprintf(hint, sizeof hint, "run it with --config %s, on which it passes every check",
             better ? better : "");
    return FAIL(REFUSED, better ? hint : m->error.remedy, "%s: %s", c->path, m->error.cause);
}

static int run(const command *c, emu_machine *m, const buffer *inputs, uint64_t seed)
{
    for (size_t i = 0; i < m->input_count && inputs[i].bytes; i++)
        memcpy(m->inputs[i].memory->bytes, inputs[i].bytes, inputs[i].size);
    return emu_execute(m, seed) ? 0
                                : FAIL(REFUSED, m->error.remedy, "%s: %s", c->path, m->error.cause);
}

/* A loadable without inputs may still be given one, which is not read. */
static int assign_files(command *c)
{
    const emu_machine *m = &c->first;
    size_t spare = m->input_count == 0 && c->file_count == m->output_count + 1;
    if (c->file_count != spare + m->input_count + m->output_count)
        return FAIL(MISUSED, "name a file for each input and then each output, or add --dry-run",
                    "%s has %zu input(s) and %zu output(s), and %zu file(s) follow it", c->path,
                    m->input_count, m->output_count, c->file_count);
    c->outputs = c->inputs + spare + m->input_count;
    return 0;
}

/* Each order gets a fresh machine, since not every loadable can run twice. */
static int run_again(command *c, const buffer *inputs, uint64_t seed)
{
    emu_unload(&c->other);
    if (load(c, &c->other) || run(c, &c->other, inputs, seed))
        return REFUSED;
    for (size_t i = 0; !c->is_dry && i < c->first.output_count; i++)
        if (memcmp(c->first.outputs[i].memory->bytes, c->other.outputs[i].memory->bytes,
                   c->first.outputs[i].tensor->size) != 0)
            return FAIL(REFUSED, "add links between the ops that share a buffer",
                        "%s: race: seeds %" PRIu64 " and %" PRIu64 " give different outputs",
                        c->path, c->seed, seed);
    return 0;
}

static int run_orders(command *c)
{
    size_t count = c->is_dry ? 0 : c->first.input_count;
    buffer *inputs = calloc(count + 1, sizeof *inputs);
    int status = inputs ? 0 : FAIL(REFUSED, "free some", "out of memory");
    for (size_t i = 0; !status && i < count; i++)
        status = read_input(c->inputs[i], i, &c->first.inputs[i], &inputs[i]);
    status = status || run(c, &c->first, inputs, c->seed);
    for (uint64_t i = 1; !status && i < c->orders; i++)
        status = run_again(c, inputs, c->seed + i);
    for (size_t i = 0; inputs && i < count; i++)
        free(inputs[i].bytes);
    free(inputs);
    return status;
}

static int execute(command *c)
{
    if (read_loadable(c) || load(c, &c->first))
        return REFUSED;
    if (!c->is_dry && assign_files(c))
        return MISUSED;
    if (run_orders(c) || (!c->is_dry && write_outputs(c)))
        return REFUSED;
    if (!c->is_quiet)
        (c->wants_json ? report_json : report_table)(&c->first);
    return fflush(stdout) == 0 ? 0
                               : FAIL(REFUSED, "check where it goes", "cannot print the report: %s",
                                      strerror(errno));
}

int main(int argc, char **argv)
{
    command c = {.config = dla_config_named("nv_full"), .orders = 1};
    int status = parse(&c, argc, argv);
    if (status == 0)
        status = execute(&c);
    emu_unload(&c.first);
    emu_unload(&c.other);
    free(c.loadable.bytes);
    return status;
}
