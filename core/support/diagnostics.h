/* Every diagnostic that the library can give. The caller supplies the cause.
 * An id that starts with "usage." blames the command line and not the model. */
#ifndef CORE_SUPPORT_DIAGNOSTICS_H
#define CORE_SUPPORT_DIAGNOSTICS_H

#include <jansson.h>
#include <stdarg.h>

#include "onncc/ir.h"

/* X(constant, id, level, remedy) */
#define DIAGNOSTICS(X)                                                                             \
    X(USAGE_REQUEST, "usage.request", ERROR, "see `onncc --help`")                                 \
    X(USAGE_TARGET, "usage.target", ERROR, "`onncc targets` lists the targets")                    \
    X(USAGE_OPTION, "usage.option", ERROR, "`onncc targets` lists each target's options")          \
    X(USAGE_BINDING, "usage.binding", ERROR, "`onncc inspect MODEL` lists the model's inputs")     \
    X(USAGE_PASS, "usage.pass", ERROR, "`onncc-opt --list` names the passes")                      \
    X(USAGE_OUTPUT, "usage.output", ERROR, "choose a folder that you can write to")                \
    X(USAGE_OVERWRITE, "usage.overwrite", ERROR, "move that file away, or choose another folder")  \
    X(USAGE_BUNDLE, "usage.bundle", ERROR, "give a folder that `onncc submit` wrote")              \
    X(FILE_UNREADABLE, "file.unreadable", ERROR, "check the path and its permissions")             \
    X(FILE_TOO_LARGE, "file.too-large", ERROR,                                                     \
      "save the weights as ONNX external data, or unpack an NNEF archive")                         \
    X(FILE_LFS_POINTER, "file.lfs-pointer", ERROR, "run `git lfs pull` to fetch the real file")    \
    X(FILE_NOT_A_MODEL, "file.not-a-model", ERROR, "export the model as ONNX")                     \
    X(FILE_DAMAGED, "file.damaged", ERROR, "copy, download or export the file again")              \
    X(FILE_EXTERNAL, "file.external-data", ERROR,                                                  \
      "keep the data in a plain file in the model's folder, or below it")                          \
    X(IR_SYNTAX, "ir.syntax", ERROR, "docs/ir.md describes the text form")                         \
    X(NNEF_SYNTAX, "nnef.syntax", ERROR,                                                           \
      "correct the text there; docs/nnef.md says what is accepted")                                \
    X(NNEF_INVALID, "nnef.invalid", ERROR, "correct the model there, or export it again")          \
    X(NNEF_VERSION, "nnef.version", ERROR, "export the model as NNEF 1.0, or as ONNX")             \
    X(NNEF_LIMIT, "nnef.limit", ERROR,                                                             \
      "check that each recursion ends; docs/nnef.md has the limits")                               \
    X(NNEF_ARCHIVE, "nnef.archive", ERROR,                                                         \
      "pack the model's folder again with tar, or give the folder")                                \
    X(NNEF_EXTENSION, "nnef.unknown-extension", WARNING, NULL)                                     \
    X(NNEF_SIGN, "nnef.ambiguous-sign", WARNING, "add parentheses")                                \
    X(NNEF_STATE, "nnef.state", WARNING, NULL)                                                     \
    X(NNEF_UNUSED_ENTRY, "nnef.unused-entry", WARNING, "check that graph.quant is this graph's")   \
    X(MODEL_INVALID, "model.invalid", ERROR, "export the model again, and run onnx.checker on it") \
    X(MODEL_LIMIT, "model.limit", ERROR,                                                           \
      "split or shrink the model; docs/models.md has the limits")                                  \
    X(MODEL_OPSET, "model.opset", ERROR, "convert the model with onnx.version_converter")          \
    X(MODEL_OPERATOR, "model.unsupported-operator", ERROR,                                         \
      "export without it; `onncc targets TARGET` lists the operators")                             \
    X(MODEL_FEATURE, "model.unsupported-feature", ERROR,                                           \
      "export without it; docs/models.md says what is supported")                                  \
    X(MODEL_UNBOUND, "model.unbound-shape", ERROR, "add --shape INPUT=1x2x3")                      \
    X(MODEL_DYNAMIC, "model.dynamic-shape", ERROR, "make that value a constant when exporting")    \
    X(MODEL_BATCH, "model.batch-assumed", WARNING, NULL)                                           \
    X(MODEL_ATTRIBUTE, "model.unknown-attribute", WARNING, "remove it, if it was meant to matter") \
    X(MODEL_TYPES, "model.illegal-types", WARNING, NULL)                                           \
    X(QUANT_SCALE, "quant.bad-scale", ERROR,                                                       \
      "quantise the model again, with data on which that tensor is not always zero")               \
    X(QUANT_ZERO_SCALE, "quant.zero-scale", WARNING,                                               \
      "check that those filters are meant to be dead")                                             \
    X(QUANT_WHOLE_INPUT, "quant.whole-input", WARNING, NULL)                                       \
    X(QUANT_WIDENED, "quant.widened", WARNING, NULL)                                               \
    X(QUANT_NEEDED, "quant.needed", ERROR,                                                         \
      "add --quantize int8 --calibration DIR, with sample inputs in DIR")                          \
    X(QUANT_SAMPLES, "quant.samples", ERROR,                                                       \
      "give .npy, .pb or .dat files of the model's inputs, one sample each or stacked")            \
    X(QUANT_TABLE, "quant.table", ERROR,                                                           \
      "correct the table, or calibrate this model again; docs/quantisation.md has the format")     \
    X(QUANT_RANGE, "quant.range", ERROR,                                                           \
      "check the model's weights, and how its inputs are scaled")                                  \
    X(QUANT_CONSTANT, "quant.constant-tensor", WARNING, "calibrate on real, varied inputs")        \
    X(QUANT_FLOAT_PORT, "quant.float-port", WARNING, NULL)                                         \
    X(QUANT_NOTHING, "quant.nothing-to-do", WARNING, NULL)                                         \
    X(QUANT_RECODED, "quant.recoded", WARNING, NULL)                                               \
    X(QUANT_IMPLIED, "quant.implied", NOTE, NULL)                                                  \
    X(TARGET_FALLBACK, "target.fallback", ERROR, "allow the host to run it")                       \
    X(MEMORY_BUDGET, "memory.over-budget", ERROR, "raise the budget")                              \
    X(MEMORY_UNSPLIT, "memory.not-split", WARNING, "use --target c, which splits them")            \
    X(MEMORY_BOARD, "memory.over-board", ERROR,                                                    \
      "try --quantize int8 or --optimize memory, or use -X cpu=native")                            \
    X(MEMORY_OVERLAP, "memory.overlap", FATAL, "report it to onncc's authors")                     \
    X(BUDGET_EXCEEDED, "budget.exceeded", ERROR, "raise the budget")                               \
    X(DATA_MISSING, "data.missing", ERROR,                                                         \
      "add input_N.pb, NAME.npy or NAME.dat to the --data folder")                                 \
    X(DATA_MISMATCH, "data.mismatch", ERROR, "save the tensor with the model's type and shape")    \
    X(DATA_LABELS, "data.labels", ERROR, "give one class number for each sample, in their order")  \
    X(DATA_INDEX, "data.bad-index", ERROR, "check the indices in the input data")                  \
    X(VERIFY_DIFFERS, "verify.differs", ERROR,                                                     \
      "check the expected outputs, or set --atol and --rtol")                                      \
    X(VERIFY_NOISY, "verify.noisy", ERROR,                                                         \
      "calibrate on inputs like these, give the worst layers more precision (in the calibration "  \
      "table, or by the target's options), or set --min-snr")                                      \
    X(BUNDLE_BUILD, "bundle.build", FATAL,                                                         \
      "check CC, CFLAGS and make, or compile a damaged bundle again")                              \
    X(BUNDLE_RUN, "bundle.run", FATAL, "report it to the authors of the target")                   \
    X(BUNDLE_DEVICE, "bundle.device", ERROR, "check the device and its driver")                    \
    X(PLUGIN_LOAD, "plugin.load", FATAL, "rebuild the plugin against this version's SDK")          \
    X(PLUGIN_MISUSE, "plugin.misuse", FATAL, "report it to the authors of the target")             \
    X(PASS_BROKE_IR, "pass.broke-ir", FATAL, "report it to the authors of that pass")              \
    X(PASS_FAILED, "pass.failed", FATAL, "report it to the authors of that pass")                  \
    X(PASS_RETRIES, "pass.retries", ERROR, "shrink the model, or give the target more memory")     \
    X(INFO_SUMMARY, "info.summary", NOTE, NULL)                                                    \
    X(INFO_ALLOCATION, "info.allocation", DEBUG, NULL)                                             \
    X(INFO_PASS, "info.pass", DEBUG, NULL)

#define DIAGNOSTIC_DECLARATION(constant, id, level, remedy) \
    extern const onncc_diagnostic constant[1];
DIAGNOSTICS(DIAGNOSTIC_DECLARATION)

/* The text of an NNEF model. It ends in a zero byte, and lasts as long as the job. */
typedef struct {
    const char *path, *chars;
} source_text;

typedef struct {
    const source_text *file; /* NULL for no place */
    uint32_t offset, line;
} source_place;

/* What every origin of a node really is. */
typedef struct {
    onncc_origin origin;
    source_place place;
} placed_origin;

typedef struct {
    onncc_diagnostic kind;
    const char *cause;
    const char *node, *op; /* as the source model names them; NULL without a node */
    int64_t opset;
    source_place place;
} diagnostic;

/* onncc_report for a place in a text, and not for a node. */
void report_at(onncc_job *job, const onncc_diagnostic *kind, source_place place, const char *cause,
               ...) ONNCC_PRINTF(4, 5);

/* The same kind with a remedy made for this case. */
const onncc_diagnostic *with_remedy(onncc_job *job, const onncc_diagnostic *kind,
                                    const char *remedy);

/* onncc_report as a false value, for `return FAIL(...)`. */
#define FAIL(...) (onncc_report(__VA_ARGS__), false)
#define FAIL_NULL(...) (onncc_report(__VA_ARGS__), no_result())

/* Unlike a bare NULL, a call may stand unused. */
static inline void *no_result(void)
{
    return NULL;
}

/* For trying one way and falling back on another. */
typedef struct {
    size_t diagnostics, reported[ONNCC_DEBUG + 1];
} checkpoint;

checkpoint checkpoint_take(const onncc_job *job);
bool checkpoint_has_since(const onncc_job *job, const checkpoint *mark,
                          const onncc_diagnostic *kind);
void checkpoint_forget_errors(onncc_job *job, const checkpoint *mark);
void checkpoint_forget_all(onncc_job *job, const checkpoint *mark);

/* Adds "status" and "diagnostics" to a job's result. */
void diagnostics_to_json(onncc_job *job, json_t *result);

#endif
