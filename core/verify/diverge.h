/* Finding the first layer of a bundle that leaves the interpreter, and cutting it out. For both,
 * the job's module is the source model: legalised, but not optimised. */
#ifndef CORE_VERIFY_DIVERGE_H
#define CORE_VERIFY_DIVERGE_H

#include "verify/compare.h"
#include "verify/fidelity.h"
#include "verify/subject.h"

typedef struct {
    const json_t *layer; /* in the report; NULL if every tapped layer agrees */
    size_t index;
    comparison difference;
    table agreeing; /* the names of the tapped tensors that agree */
} divergence;

/* The bundle must have run with taps. `outputs` gets the interpreter's.
 *
 * With `layers`, the module is the quantised one that the bundle was made from. Each of its layers
 * is then given the bundle's own input, and is recorded. */
divergence find_divergence(const subject *s, tolerance allowed, recording *layers, tensor *outputs);

/* Reduces the module to the nodes between the tensors that agree and the one that does not, and
 * returns it as IR text, with random weights and none of the model's names. NULL after reporting.
 */
const char *make_reproducer(onncc_job *job, const divergence *found);

/* A device that computes in f16 sums in an order of its own, so it is judged by its noise. */
enum { HALF_SNR_DB = 30 };
/* How far a bundle may be from the interpreter on the IR that it was compiled from. */
tolerance own_ir_tolerance(const onncc_job *job);

#endif
