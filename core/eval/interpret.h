/* The reference interpreter. It gives every value its own memory, so it shares no fault with the
 * memory planner, and it runs primitives only. */
#ifndef CORE_EVAL_INTERPRET_H
#define CORE_EVAL_INTERPRET_H

#include "eval/tensor.h"

/* Called with each value of the main graph as soon as it is computed, and may change it for
 * the nodes that follow. May be NULL. */
typedef struct {
    void (*call)(void *context, const onncc_value *value, void *data);
    void *context;
} observer;

/* Fills `outputs`, one for each result of the main graph. False after reporting. */
bool interpret(onncc_job *job, const tensor *inputs, tensor *outputs, observer watch);

#endif
