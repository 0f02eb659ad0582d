/* A tensor outside the IR: input data, or a result. */
#ifndef CORE_EVAL_TENSOR_H
#define CORE_EVAL_TENSOR_H

#include "ir/ir.h"

typedef struct {
    onncc_type type;
    blob *data;
} tensor;

double tensor_real(const tensor *x, int64_t index);
void tensor_set_real(const tensor *x, int64_t index, double real);
/* Rows lie along the last axis that is longer than 1. */
int64_t tensor_row_length(const tensor *x);
/* Which of the `count` elements from `start` on is the largest, counting from 0. */
int64_t tensor_largest(const tensor *x, int64_t start, int64_t count);
/* A dense copy of the elements at these strides from `data`. */
tensor tensor_view(onncc_job *job, const void *data, const onncc_type *type,
                   const int64_t *strides);

/* From f32 to the integers that stand for it, or back, as quantise and dequantise do it. */
tensor tensor_converted(onncc_job *job, const tensor *x, const encoding *meaning, onncc_dtype to);

#endif
