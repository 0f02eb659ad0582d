#include "client/options.h"

#include <stdint.h>

#include "cli/values.h"
#include "client/budget.h"

/* clang-format off */
const option_row client_options[] = {
    {"Compiling"},
    {"--target", "T", "a name that `onncc targets` lists",
     take_text, "target", COMPILING | RUNNING | CHECKING, 't'},
    {"--targets", "A,B", "several targets; -o is then the folder of their bundles",
     take_text, "targets", MANY_TARGETS},
    {"-X", "[T:]KEY=VALUE", "set one of the target's options; with T, only for that target",
     take_named_text, "options", COMPILING | CHECKING},
    {"--output", "DIR", "where the bundle or the new backend goes (default: MODEL-T for submit, "
     "NAME for plugin new, else none is kept)",
     take_text, "output", WRITING | STARTING, 'o'},
    {"--name", "PREFIX", "of the bundle's files and C names (default: model)",
     take_text, "name", COMPILING},
    SHAPE_OPTIONS(COMPILING),
    {"--optimize", "speed|memory|energy|edp", "what to make smallest (default: speed)",
     take_text, "optimize", COMPILING},
    {"--budget", "[T:]KEY=N", "fit a memory's size, as in arena=256K; or refuse more cycles, "
     "host-layers, or bytes of weights or memory",
     take_budget, "budgets", COMPILING},
    {"--pattern", "MODULE/NAME", "withdraw the chip's other patterns of its kind, to try this one",
     take_text, "pattern", COMPILING},
    DUMP_OPTION(COMPILING),

    {"Quantising"},
    {"--quantize", "int8|fp16", "convert a float model; int8 needs --calibration",
     take_text, "quantize", COMPILING},
    {"--calibration", "PATH", "sample inputs as .npy, .pb or .dat, or a bundle's calibration.json",
     take_text, "calibration", COMPILING},
    {"--ranges", "mse|minmax|percentile|entropy", "how samples give ranges (default: mse)",
     take_text, "ranges", COMPILING},
    {"--integer-io", NULL, "take and give the quantised integers, not floats",
     take_switch, "integer_io", COMPILING},
    {"--input-range", "auto|unsigned|signed|float", "of bytes held in float inputs (default: auto)",
     take_text, "input_range", COMPILING},

    {"Data"},
    {"--data", "DIR", "inputs as input_N.pb, NAME.npy or NAME.dat, which also fix open shapes "
     "(default: random)",
     take_text, "data", COMPILING | RUNNING},
    {"--out", "DIR", "write the outputs there, in the same format", take_text, "out", RUNNING},
    {"--seed", "N", "of the random inputs, and of plugin check's layers",
     take_whole, "seed", RUNNING | COMPARING | CHECKING, .max = UINT32_MAX},

    {"Running"},
    {"--measure", NULL, "run each bundle that is compared, here or on its simulator",
     take_switch, "measure", COMPARING},
    {"--threads", "N", "how many the bundle may use",
     take_whole, "threads", RUNNING | COMPARING, .min = 1, .max = 256},
    {"--repeat", "N", "how many runs are timed",
     take_whole, "repeat", RUNNING | COMPARING, .min = 1, .max = 10000000},

    {"Verifying"},
    {"--atol", "X", "allow an error of atol + rtol * |expected|", take_real, "atol", VERIFYING},
    {"--rtol", "X", "see --atol", take_real, "rtol", VERIFYING},
    {"--min-snr", "DB", "the least that a quantised output may have (default: 10)",
     take_real, "min_snr", VERIFYING},
    {"--reproducer", "FILE", "write the wrong layer, with random weights",
     take_text, "reproducer", VERIFYING},

    {"In CI"},
    {"--junit", "FILE", "write each job as a test case", take_text, "junit", TESTING},
    {"--tolerance", "PERCENT", "let diff pass unless a total has grown by more",
     take_real, "tolerance", DIFFING},

    {"The service"},
    {"--timeout", "SECONDS", "stop a job after this long; 0 is never (default: 120 for compiling, 300 in plugin check)",
     take_real, "timeout_s", COMPILING | RUNNING | LISTING | CHECKING},
    {"--memory-limit", "MB", "stop a job that needs more (default: 3/4 of the machine for compiling)",
     take_whole, "memory_mb", COMPILING | RUNNING, .min = 16, .max = 1 << 30},
    {"--no-cache", NULL, "compile afresh, and build the bundle's runtime afresh",
     take_switch, "recompile", COMPILING | RUNNING | CHECKING},
    {"--no-daemon", NULL, "use a private worker", take_switch, "no_daemon", CALLING},

    {"General"},
    {"--json", NULL, "print one JSON object", take_switch, "json", EVERYWHERE},
    {"--verbose", NULL, "say more; twice gives times and the allocation log",
     take_count, "verbosity", EVERYWHERE, 'v'},
    HELP_OPTIONS(EVERYWHERE),
    {NULL},
};
/* clang-format on */

_Static_assert(sizeof client_options / sizeof *client_options <= MAX_OPTIONS, "raise the limit");
