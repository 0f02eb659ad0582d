/* Every diagnostic that the library can give. The caller supplies the cause.
 *
 * An id is an area and then what is at fault, and never changes once it is released. One that
 * starts with "usage." blames the request and not the model. `make update-docs` writes
 * docs/diagnostics.md from this table. */
#ifndef CORE_SUPPORT_DIAGNOSTICS_H
#define CORE_SUPPORT_DIAGNOSTICS_H

#include <jansson.h>
#include <stdarg.h>

#include "onncc/ir.h"

/* X(constant, id, level, meaning, remedy) */
#define DIAGNOSTICS(X)                                                                             \
    X(USAGE_REQUEST, "usage.request", ERROR,                                                       \
      "A parameter is missing, has a wrong value, or does not go with another.",                   \
      "see `onncc --help`")                                                                        \
    X(USAGE_TARGET, "usage.target", ERROR, "No plugin has a target of that name.",                 \
      "`onncc targets` lists the targets")                                                         \
    X(USAGE_OPTION, "usage.option", ERROR,                                                         \
      "The target has no such option, or it cannot have that value.",                              \
      "`onncc targets` lists each target's options")                                               \
    X(USAGE_BINDING, "usage.binding", ERROR,                                                       \
      "--dim, --shape or --const does not match the model.",                                       \
      "`onncc inspect MODEL` lists the model's inputs")                                            \
    X(USAGE_PASS, "usage.pass", ERROR, "There is no such pass, or it cannot run at that point.",   \
      "`onncc-opt --list` names the passes")                                                       \
    X(USAGE_OUTPUT, "usage.output", ERROR, "The output cannot be written there.",                  \
      "choose a folder that you can write to")                                                     \
    X(USAGE_OVERWRITE, "usage.overwrite", ERROR,                                                   \
      "A file that onncc did not write, or that was changed since, is in the way.",                \
      "move that file away, or choose another folder")                                             \
    X(USAGE_BUNDLE, "usage.bundle", ERROR,                                                         \
      "The folder is no bundle, is for another target, or is from a later onncc.",                 \
      "give a folder that `onncc submit` wrote")                                                   \
    X(FILE_UNREADABLE, "file.unreadable", ERROR, "A file is missing, or cannot be read.",          \
      "check the path and its permissions")                                                        \
    X(FILE_UNWRITABLE, "file.unwritable", FATAL, "The disk of the output is full, or has failed.", \
      "make room on that disk, or use another")                                                    \
    X(FILE_TOO_LARGE, "file.too-large", ERROR, "A file that is read whole is past 2 GiB.",         \
      "save the weights as ONNX external data, or unpack an NNEF archive")                         \
    X(FILE_LFS_POINTER, "file.lfs-pointer", ERROR, "The file is only a Git LFS pointer.",          \
      "run `git lfs pull` to fetch the real file")                                                 \
    X(FILE_NOT_A_MODEL, "file.not-a-model", ERROR,                                                 \
      "The file is in none of the formats of models.", "export the model as ONNX")                 \
    X(FILE_DAMAGED, "file.damaged", ERROR,                                                         \
      "The file is truncated, or breaks the rules of its format.",                                 \
      "copy, download or export the file again")                                                   \
    X(FILE_EXTERNAL, "file.external-data", ERROR,                                                  \
      "The model names a file outside its own folder.",                                            \
      "keep the data in a plain file in the model's folder, or below it")                          \
    X(IR_SYNTAX, "ir.syntax", ERROR, "There is a mistake in IR text.",                             \
      "docs/ir.md describes the text form")                                                        \
    X(NNEF_SYNTAX, "nnef.syntax", ERROR, "The text breaks NNEF's grammar.",                        \
      "correct the text there; docs/nnef.md says what is accepted")                                \
    X(NNEF_INVALID, "nnef.invalid", ERROR,                                                         \
      "The model breaks NNEF's rules on names, types or shapes.",                                  \
      "correct the model there, or export it again")                                               \
    X(NNEF_VERSION, "nnef.unsupported-version", ERROR, "The model is in another version of NNEF.", \
      "export the model as NNEF 1.0, or as ONNX")                                                  \
    X(NNEF_LIMIT, "nnef.limit", ERROR, "The text, its expansion or its archive is past a limit.",  \
      "check that each recursion ends; docs/limits.md has the limits")                             \
    X(NNEF_ARCHIVE, "nnef.archive", ERROR,                                                         \
      "The archive cannot be read, or does not hold one model in plain files.",                    \
      "pack the model's folder again with tar, or give the folder")                                \
    X(NNEF_EXTENSION, "nnef.unknown-extension", WARNING,                                           \
      "An extension is unknown, and is ignored.", NULL)                                            \
    X(NNEF_SIGN, "nnef.ambiguous-sign", WARNING,                                                   \
      "Khronos's parser would apply this sign to more of the expression.", "add parentheses")      \
    X(NNEF_STATE, "nnef.state", WARNING, "An updated variable has become an input and an output.", \
      NULL)                                                                                        \
    X(NNEF_UNUSED_ENTRY, "nnef.unused-entry", WARNING,                                             \
      "graph.quant names a tensor that the graph lacks.",                                          \
      "check that graph.quant is this graph's")                                                    \
    X(MODEL_INVALID, "model.invalid", ERROR, "The model breaks ONNX's rules.",                     \
      "export the model again, and run onnx.checker on it")                                        \
    X(MODEL_LIMIT, "model.limit", ERROR, "The model is past a limit.",                             \
      "split or shrink the model; docs/limits.md has the limits")                                  \
    X(MODEL_OPSET, "model.unsupported-opset", ERROR,                                               \
      "The opset is older or newer than those that onncc reads.",                                  \
      "convert the model with onnx.version_converter")                                             \
    X(MODEL_OPERATOR, "model.unsupported-operator", ERROR, "onncc does not have that operator.",   \
      "export without it; `onncc targets TARGET` lists the operators")                             \
    X(MODEL_FEATURE, "model.unsupported-feature", ERROR,                                           \
      "onncc does not have that type, attribute or use of an operator.",                           \
      "export without it; docs/models.md says what is supported")                                  \
    X(MODEL_UNBOUND, "model.unbound-shape", ERROR, "An input has a dimension without a size.",     \
      "add --shape INPUT=1x2x3")                                                                   \
    X(MODEL_DYNAMIC, "model.dynamic-shape", ERROR,                                                 \
      "A value that decides a shape is known only at run time.",                                   \
      "make that value a constant when exporting")                                                 \
    X(MODEL_BATCH, "model.batch-assumed", WARNING, "An open batch size is taken as 1.", NULL)      \
    X(MODEL_ATTRIBUTE, "model.unknown-attribute", WARNING,                                         \
      "The operator has no such attribute, so it is ignored.",                                     \
      "remove it, if it was meant to matter")                                                      \
    X(MODEL_TYPES, "model.illegal-types", WARNING,                                                 \
      "The model goes beyond ONNX as MATCH's do, and is read as MATCH means it.", NULL)            \
    X(QUANT_SCALE, "quant.scale", ERROR, "A scale is zero, infinite or NaN.",                      \
      "quantise the model again, with data on which that tensor is not always zero")               \
    X(QUANT_ZERO_SCALE, "quant.zero-scale", WARNING, "Weights have the scale zero.",               \
      "check that those filters are meant to be dead")                                             \
    X(QUANT_WHOLE_INPUT, "quant.whole-input", WARNING, "A float input is read as whole numbers.",  \
      NULL)                                                                                        \
    X(QUANT_WIDENED, "quant.widened", WARNING,                                                     \
      "A layer's sums might pass 32 bits, so they take 64.", NULL)                                 \
    X(QUANT_NEEDED, "quant.needed", ERROR,                                                         \
      "The model has float layers, and the target has no floats.",                                 \
      "add --quantize int8 --calibration DIR, with sample inputs in DIR")                          \
    X(QUANT_SAMPLES, "quant.samples", ERROR,                                                       \
      "The samples are missing, or do not suit the model's inputs.",                               \
      "give .npy, .pb or .dat files of the model's inputs, one sample each or stacked")            \
    X(QUANT_TABLE, "quant.table", ERROR,                                                           \
      "The calibration table is malformed, for another job, or from a later onncc.",               \
      "correct the table, or calibrate this model again; docs/quantisation.md has the format")     \
    X(QUANT_RANGE, "quant.range", ERROR,                                                           \
      "Weights or activations are NaN, or too large for the precision.",                           \
      "check the model's weights, and how its inputs are scaled")                                  \
    X(QUANT_CONSTANT, "quant.constant-tensor", WARNING, "A tensor is zero on every sample.",       \
      "calibrate on real, varied inputs")                                                          \
    X(QUANT_FLOAT_PORT, "quant.float-port", WARNING,                                               \
      "An input or output stays float in spite of --integer-io.", NULL)                            \
    X(QUANT_NOTHING, "quant.nothing-to-do", WARNING,                                               \
      "The option finds nothing in the model to work on.", NULL)                                   \
    X(QUANT_RECODED, "quant.recoded", WARNING,                                                     \
      "Quantised layers are rounded again, for the target's arithmetic.", NULL)                    \
    X(QUANT_IMPLIED, "quant.implied", NOTE, "The target computes floats in f16.", NULL)            \
    X(TARGET_FALLBACK, "target.fallback", ERROR,                                                   \
      "A layer would run on the host, which an option forbids.", "allow the host to run it")       \
    X(MEMORY_BUDGET, "memory.over-budget", ERROR, "The model does not fit a memory level.",        \
      "raise the budget")                                                                          \
    X(MEMORY_UNSPLIT, "memory.not-split", WARNING,                                                 \
      "Layers that the target runs itself are not split to save memory.",                          \
      "use --target c, which splits them")                                                         \
    X(MEMORY_BOARD, "memory.over-board", ERROR, "The model does not fit the emulated board.",      \
      "try --quantize int8 or --optimize memory, or use -X cpu=native")                            \
    X(MEMORY_OVERLAP, "memory.overlap", FATAL, "The checker found the memory plan unsound.",       \
      "report it to onncc's authors")                                                              \
    X(BUDGET_EXCEEDED, "budget.exceeded", ERROR,                                                   \
      "Cycles, host layers, weights or memory are over their --budget.", "raise the budget")       \
    X(DATA_MISSING, "data.missing", ERROR, "There is no file for an input.",                       \
      "add input_N.pb, NAME.npy or NAME.dat to the --data folder")                                 \
    X(DATA_MISMATCH, "data.mismatch", ERROR, "A file does not have its tensor's type or shape.",   \
      "save the tensor with the model's type and shape")                                           \
    X(DATA_LABELS, "data.labels", ERROR,                                                           \
      "The labels do not match the samples, or the model's classes.",                              \
      "give one class number for each sample, in their order")                                     \
    X(DATA_INDEX, "data.index", ERROR, "The data leads to an index that is out of range.",         \
      "check the indices in the input data")                                                       \
    X(VERIFY_DIFFERS, "verify.differs", ERROR, "The bundle's results are not the expected ones.",  \
      "check the expected outputs, or set --atol and --rtol")                                      \
    X(VERIFY_NOISY, "verify.noisy", ERROR,                                                         \
      "The quantised bundle is computed rightly, but is too far from its source.",                 \
      "calibrate on inputs like these, give the worst layers more precision (in the calibration "  \
      "table, or by the target's options), or set --min-snr")                                      \
    X(BUNDLE_BUILD, "bundle.build", FATAL, "The bundle does not build.",                           \
      "check CC, CFLAGS and make, or compile a damaged bundle again")                              \
    X(BUNDLE_RUN, "bundle.run", FATAL, "The bundle's harness or simulator failed.",                \
      "report it to the authors of the target")                                                    \
    X(BUNDLE_STRAYS, "bundle.strays", ERROR, "A layer touches memory that is not its own.",        \
      "check the sizes that the target states for its results, scratch and reserves")              \
    X(BUNDLE_DEVICE, "bundle.device", ERROR, "The bundle's device is missing, or failed.",         \
      "check the device and its driver")                                                           \
    X(PLUGIN_LOAD, "plugin.load", FATAL, "A plugin does not load.",                                \
      "rebuild the plugin against this version's SDK")                                             \
    X(PLUGIN_MISUSE, "plugin.misuse", FATAL, "A plugin broke a rule of the SDK.",                  \
      "report it to the authors of the target")                                                    \
    X(PASS_BROKE_IR, "pass.broke-ir", FATAL, "A pass left IR that the verifier refuses.",          \
      "report it to the authors of that pass")                                                     \
    X(PASS_FAILED, "pass.failed", FATAL, "A pass failed without a diagnostic.",                    \
      "report it to the authors of that pass")                                                     \
    X(PASS_RETRIES, "pass.retries", ERROR,                                                         \
      "Scheduling and allocation found no plan in their rounds.",                                  \
      "shrink the model, or give the target more memory")                                          \
    X(INFO_SUMMARY, "info.summary", NOTE, "Operator counts and sizes.", NULL)                      \
    X(INFO_ALLOCATION, "info.allocation", DEBUG, "The place of each buffer.", NULL)                \
    X(INFO_PASS, "info.pass", DEBUG, "The time that a pass took.", NULL)

#define DIAGNOSTIC_DECLARATION(constant, id, level, meaning, remedy) \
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
