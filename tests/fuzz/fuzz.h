/* What the fuzz targets share. docs/fuzzing.md is the manual. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "onncc/job.h"

#define FUZZ_FOLDER TOP_SRCDIR "/tests/fuzz/"
#define ACCEPTED "accepted"

/* Returns the new size, which is at most `room`. */
typedef size_t mutator(uint8_t *data, size_t size, size_t room, uint64_t *seed);

typedef struct {
    const char *name;
    /* Returns ACCEPTED, or the id of the first error. It lasts until the next call. */
    const char *(*run)(onncc_bytes input);
    mutator *mutate; /* beside libFuzzer's own; may be NULL */
} fuzz_target;

extern const fuzz_target onnx_target, ir_target, nnef_target, tensor_target, table_target,
    rpc_target, nvdla_target, eddo_target;

/* fuzz.c */

/* NULL if this build has no such target. */
const fuzz_target *fuzz_target_named(const char *name);
_Noreturn void abort_for(const char *promise);
size_t random_below(uint64_t *seed, size_t limit);
/* A number near a limit of some type, of a tensor or of a window, or else a small one. */
int64_t awkward_number(uint64_t *seed);
/* Puts `with`, which may lie in the data, in place of `count` bytes, if there is room. */
size_t replace_bytes(uint8_t *data, size_t size, size_t room, size_t at, size_t count,
                     onncc_bytes with);

/* A promise that no input may break. */
static inline void require(bool holds, const char *promise)
{
    if (!holds)
        abort_for(promise);
}

/* job.c */

/* A job that can open only FUZZ_FOLDER's files and those of `input`. The first is called `name`,
 * and a line "=== NAME" begins each of the others. */
onncc_job *fuzz_job_start(const char *name, onncc_bytes input);
/* Frees the job, and returns what a target does. */
const char *fuzz_job_finish(onncc_job *job, bool succeeded);

/* model.c */

/* Imports and legalises a model. One that is small is also run, printed and read back. */
const char *fuzz_model(const char *name, onncc_bytes input);

/* mutate_text.c and mutate_protobuf.c */

mutator mutate_text, mutate_protobuf;

#endif
