/* The data that a bundle runs on, and what becomes of its results. */
#ifndef CORE_VERIFY_SAMPLES_H
#define CORE_VERIFY_SAMPLES_H

#include "verify/subject.h"

/* SplitMix64, so that a seed means the same on every machine. */
uint64_t next_random(uint64_t *state);
/* Floats from -1 to 1, bytes over their whole range, and 0 or 1 for wider integers, which are
 * usually indices. `state` is the seed, and moves on. */
void fill_random(const onncc_type *type, void *data, uint64_t *state);

/* From the job's data folder, or random without one. False after reporting. */
bool load_inputs(onncc_job *job, tensor_set *inputs, uint64_t seed);

/* In the format that the inputs came in. False after reporting. */
bool save_outputs(const subject *s, const char *folder);

/* Each output's type, shape and a glimpse of its values. The caller owns the list. */
json_t *outputs_to_json(const subject *s);

#endif
