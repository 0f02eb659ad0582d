#include "client/arguments.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "client/commands.h"
#include "client/print.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

static const char options_help[] =
    "\n"
    "MODEL is an ONNX file, an NNEF folder or its .tar or .tgz, or IR text.\n"
    "\n"
    "Compiling:\n"
    "  -t, --target T        a name that `onncc targets` lists\n"
    "  --targets A,B         submit and compare: several; -o is then the folder of their bundles\n"
    "  -X [T:]KEY=VALUE      set one of the target's options; with T, only for that target\n"
    "  -o, --output DIR      where the bundle goes (default: MODEL-T)\n"
    "  --name PREFIX         of the bundle's files and C names (default: model)\n"
    "  --dim NAME=N          the size of a symbolic dimension\n"
    "  --shape INPUT=1x3x8   the shape of an input\n"
    "  --const INPUT=FILE    make an input a constant, from .npy, .pb or .dat\n"
    "  --optimize GOAL       speed (default), energy, edp, or memory: the smallest arena\n"
    "  --budget arena=256K   split only as much as fits this, or another memory's size\n"
    "  --budget [T:]KEY=N    refuse more cycles, host-layers, or bytes of weights or memory\n"
    "  --quantize int8|fp16  convert a float model; int8 needs --calibration\n"
    "  --calibration PATH    sample inputs as .npy, .pb or .dat, or a bundle's calibration.json\n"
    "  --ranges METHOD       mse (default), minmax, percentile or entropy\n"
    "  --integer-io          take and give the quantised integers, not floats\n"
    "  --input-range R       of bytes held in float inputs: auto, unsigned, signed or float\n"
    "  --dump-after PASS     print the IR after this pass, or after `all`\n"
    "  --timeout SECONDS     stop a job after this long; 0 is never (default: 120)\n"
    "  --memory-limit MB     stop a job that needs more (default: 3/4 of the machine)\n"
    "Running:\n"
    "  --data DIR            inputs as input_N.pb, NAME.npy or NAME.dat (default: random)\n"
    "  --out DIR             write the outputs there, in the same format\n"
    "  --threads N, --repeat N, --seed N\n"
    "  --atol X, --rtol X    verify: allow an error of atol + rtol * |expected|\n"
    "  --min-snr DB          verify: the least a quantised output may have (default: 10)\n"
    "  --reproducer FILE     verify: write the wrong layer, with random weights\n"
    "In CI:\n"
    "  --junit FILE          submit, inspect, run and verify: write each job as a test case\n"
    "  --measure             compare: run each bundle here, or on its simulator\n"
    "  --tolerance PERCENT   diff: pass unless a total has grown by more\n"
    "Everywhere:\n"
    "  --json                print one JSON object\n"
    "  -v                    say more; twice gives times and the allocation log\n"
    "  --no-daemon           use a private worker\n"
    "  --no-cache            compile afresh, and build the bundle's runtime afresh\n"
    "\n"
    "Exit status: 0 done, 1 refused or different, 2 wrong usage, 3 the service or a plugin "
    "failed.\n";

static _Noreturn void exit_with_usage(FILE *stream, int status)
{
    fputs("usage: onncc COMMAND [OPTION...]\n\n", stream);
    list_commands(stream);
    exit(fputs(options_help, stream) < 0 ? EXIT_FAILED : status);
}

/* The options that become one parameter each. */
static const struct {
    const char *name, *key;
    unsigned groups;
    enum { TEXT, WHOLE, REAL, SWITCH, BUDGET, TARGETS } type;
    json_int_t min, max;
} settings[] = {
    {"output", "output", WRITING, TEXT, 0, 0},
    {"name", "name", COMPILING, TEXT, 0, 0},
    {"timeout", "timeout_s", COMPILING | LISTING, REAL, 0, 0},
    {"memory-limit", "memory_mb", COMPILING, WHOLE, 16, 1 << 30},
    {"data", "data", COMPILING, TEXT, 0, 0},
    {"optimize", "optimize", COMPILING, TEXT, 0, 0},
    {"budget", "budgets", COMPILING, BUDGET, 0, 0},
    {"quantize", "quantize", COMPILING, TEXT, 0, 0},
    {"calibration", "calibration", COMPILING, TEXT, 0, 0},
    {"ranges", "ranges", COMPILING, TEXT, 0, 0},
    {"integer-io", "integer_io", COMPILING, SWITCH, 0, 0},
    {"input-range", "input_range", COMPILING, TEXT, 0, 0},
    {"out", "out", RUNNING, TEXT, 0, 0},
    {"threads", "threads", RUNNING | COMPARING, WHOLE, 1, 256},
    {"repeat", "repeat", RUNNING | COMPARING, WHOLE, 1, 10000000},
    {"seed", "seed", RUNNING | COMPARING, WHOLE, 0, UINT32_MAX},
    {"atol", "atol", VERIFYING, REAL, 0, 0},
    {"rtol", "rtol", VERIFYING, REAL, 0, 0},
    {"min-snr", "min_snr", VERIFYING, REAL, 0, 0},
    {"reproducer", "reproducer", VERIFYING, TEXT, 0, 0},
    {"targets", "targets", MANY_TARGETS, TARGETS, 0, 0},
    {"junit", "junit", TESTING, TEXT, 0, 0},
    {"measure", "measure", COMPARING, SWITCH, 0, 0},
    {"tolerance", "tolerance", DIFFING, REAL, 0, 0},
};

enum { SETTING_COUNT = sizeof settings / sizeof *settings };
enum { JSON = FIRST_OWN_OPTION, NO_DAEMON, NO_CACHE, VERSION_FLAG, FIRST_SETTING };

static json_t *real_argument(const char *flag, const char *text)
{
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text || *end || !isfinite(number) || number < 0)
        errx(EXIT_MISUSED, "%s takes a number from 0 up, not \"%s\"", flag, printable(text));
    return json_real(number);
}

/* The budgets that are not a memory's size. */
static const struct {
    const char *name, *key;
    bool in_bytes;
} ceilings[] = {
    {"cycles", "cycles", false},  {"host-layers", "host_layers", false},
    {"weights", "weights", true}, {"memory", "memory", true},
    {NULL, NULL, true},
};

/* K, M and G are powers of 1000; for bytes they are of 1024, and may be followed by B or iB.
 * Negative if that is not the text's form. */
static double parse_amount(const char *text, bool in_bytes)
{
    static const char prefixes[] = "KMG";
    char *unit = NULL;
    if (!isdigit((unsigned char)*text))
        return -1;
    double amount = strtod(text, &unit);
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    for (const char *each = prefixes; prefix && each <= prefix; each++)
        amount *= in_bytes ? 1024 : 1000;
    unit += prefix ? 1 + (in_bytes && unit[1] == 'i') : 0;
    bool is_whole = !*unit || (in_bytes && strcasecmp(unit, "B") == 0);
    /* 4.1M comes out a little under 4100000. */
    return is_whole && amount <= 0x1p50 ? amount + 1e-3 : -1;
}

/* [TARGET:]KEY=AMOUNT */
static void add_budget(json_t *params, const char *text)
{
    int length = (int)strcspn(text, "=");
    int scope = memchr(text, ':', (size_t)length) ? (int)strcspn(text, ":") + 1 : 0;
    json_t *name = rpc_text("%.*s", length - scope, text + scope);
    size_t row = 0;
    while (ceilings[row].name && !rpc_text_is(name, ceilings[row].name) &&
           !rpc_text_is(name, ceilings[row].key))
        row++;
    double amount = text[length] ? parse_amount(text + length + 1, ceilings[row].in_bytes) : -1;
    const char *list = ceilings[row].key ? "ceilings" : "budgets";
    json_t *key = rpc_text("%.*s%s", scope, text,
                           ceilings[row].key ? ceilings[row].key : json_string_value(name));
    if (!json_object_get(params, list))
        json_object_set_new(params, list, json_object());
    json_object_set_new(json_object_get(params, list), json_string_value(key),
                        json_integer((json_int_t)amount));
    json_decref(key);
    json_decref(name);
    if (amount < 0)
        errx(EXIT_MISUSED,
             "--budget takes a name and an amount, such as arena=256K, cycles=2M or host-layers=0, "
             "not \"%s\"",
             printable(text));
}

static void add_targets(json_t *names, const char *list)
{
    for (const char *at = list;; at++) {
        at += strspn(at, " ");
        json_t *name = rpc_text("%.*s", (int)strcspn(at, ","), at);
        add_distinct(names, name);
        json_decref(name);
        at += strcspn(at, ",");
        if (!*at)
            return;
    }
}

static json_t *home_of(const arguments *given, int row)
{
    return settings[row].groups & (COMPILING | WRITING)   ? given->params
           : settings[row].groups & (RUNNING | VERIFYING) ? given->execution
                                                          : given->own;
}

static void take_setting(arguments *given, int row, const char *text)
{
    json_t *params = home_of(given, row);
    char flag[32];
    snprintf(flag, sizeof flag, "--%s", settings[row].name);
    if (settings[row].type == TARGETS)
        add_targets(given->targets, text);
    if (settings[row].type == SWITCH)
        json_object_set_new(params, settings[row].key, json_true());
    else if (!*text)
        errx(EXIT_MISUSED, "%s is empty", flag);
    else if (settings[row].type == TEXT || settings[row].type == TARGETS)
        request_set_text(params, settings[row].key, text);
    else if (settings[row].type == BUDGET)
        add_budget(params, text);
    else if (settings[row].type == REAL)
        json_object_set_new(params, settings[row].key, real_argument(flag, text));
    else
        json_object_set_new(
            params, settings[row].key,
            json_integer(whole_argument(flag, text, settings[row].min, settings[row].max)));
}

static void take_options(int argc, char **argv, arguments *given)
{
    struct option options[SETTING_COUNT + 16] = {
        [SETTING_COUNT] = MODEL_OPTIONS,    {"json", 0, NULL, JSON},
        {"no-daemon", 0, NULL, NO_DAEMON},  {"no-cache", 0, NULL, NO_CACHE},
        {"version", 0, NULL, VERSION_FLAG}, {"help", 0, NULL, 'h'},
    };
    for (int row = 0; row < SETTING_COUNT; row++)
        options[row] = (struct option){settings[row].name, settings[row].type != SWITCH, NULL,
                                       FIRST_SETTING + row};
    argv[0] = "onncc"; /* for getopt's messages */
    for (int flag;
         (flag = getopt_long(argc, argv, MODEL_SHORT_OPTIONS "o:h", options, NULL)) != -1;) {
        if (flag == 'h')
            exit_with_usage(stdout, EXIT_DONE);
        if (flag == VERSION_FLAG)
            exit(puts("onncc " PACKAGE_VERSION) < 0);
        given->json |= flag == JSON;
        given->no_daemon |= flag == NO_DAEMON;
        given->no_cache |= flag == NO_CACHE;
        if (flag == NO_CACHE)
            json_object_set_new(given->params, "recompile", json_true());
        if (flag == 't')
            add_targets(given->targets, optarg);
        if (flag == 'o' || flag >= FIRST_SETTING)
            take_setting(given, flag == 'o' ? 0 : flag - FIRST_SETTING, optarg);
        else if (flag < JSON && !request_take_option(given->params, flag, optarg))
            errx(EXIT_MISUSED, "see `onncc --help`");
    }
}

static void check_against_command(const arguments *given)
{
    const command *chosen = given->command;
    if (given->operand_count > chosen->max_operands)
        errx(EXIT_MISUSED, "%s does not take \"%s\"; see `onncc --help`", chosen->name,
             printable(given->operands[chosen->max_operands]));
    if (given->operand_count < chosen->min_operands)
        errx(EXIT_MISUSED, "%s needs %s: onncc %s %s", chosen->name,
             chosen->options & COMPILING ? "a model" : "more arguments", chosen->name,
             chosen->synopsis);
    for (int row = 0; row < SETTING_COUNT; row++)
        if (!(settings[row].groups & chosen->options) &&
            (json_object_get(home_of(given, row), settings[row].key) ||
             (settings[row].type == BUDGET && json_object_get(given->params, "ceilings"))))
            errx(EXIT_MISUSED, "%s does not take --%s; see `onncc --help`", chosen->name,
                 settings[row].name);
}

arguments parse_arguments(int argc, char **argv)
{
    arguments given = {.params = request_new(),
                       .execution = json_object(),
                       .own = json_object(),
                       .targets = json_array()};
    take_options(argc, argv, &given);
    if (optind == argc)
        exit_with_usage(stderr, EXIT_MISUSED);
    const char *name = argv[optind++];
    if (strcmp(name, "help") == 0)
        exit_with_usage(stdout, EXIT_DONE);
    given.command = find_command(name);
    if (!given.command)
        errx(EXIT_MISUSED, "there is no command \"%s\"; see `onncc --help`", printable(name));
    given.operands = argv + optind;
    given.operand_count = (size_t)(argc - optind);
    check_against_command(&given);
    return given;
}
