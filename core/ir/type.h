/* Element types and shapes. */
#ifndef CORE_IR_TYPE_H
#define CORE_IR_TYPE_H

#include "kernels/element.h"
#include "onncc/ir.h"

/* Keeps every product of a size and a stride far from overflow. */
#define MAX_TENSOR_ELEMENTS ((int64_t)1 << 34)

/* Only the inputs of graph IR have these, until they are bound. */
enum { UNKNOWN_RANK = -1, UNKNOWN_DIM = -1 };

/* NULL for a number that is not one of our types. */
const char *dtype_name(onncc_dtype dtype);
onncc_dtype dtype_from_name(const char *name);
size_t dtype_bytes(onncc_dtype dtype);
int dtype_bits(onncc_dtype dtype);
bool dtype_is_real(onncc_dtype dtype);
/* Signed or unsigned, but not bool. */
bool dtype_is_integer(onncc_dtype dtype);
/* i8 or u8. */
bool dtype_is_byte(onncc_dtype dtype);
/* Of an integer type; u64 stops where i64 does. */
int64_t dtype_min(onncc_dtype dtype);
int64_t dtype_max(onncc_dtype dtype);

/* `shape` must have at most ONNCC_MAX_RANK items. */
onncc_type type_of(onncc_dtype dtype, onncc_ints shape);
onncc_ints type_shape(const onncc_type *type);
int64_t type_product(const onncc_type *type, int first_axis, int end_axis);
/* No unknown or negative dimension, and no more than MAX_TENSOR_ELEMENTS with zeros left out. */
bool type_is_valid(const onncc_type *type);
/* Broadcasts the shape of `result` with that of `other`, as NumPy does. */
bool type_broadcast(onncc_type *result, const onncc_type *other);
k_type type_for_kernel(const onncc_type *type);

/* "f32[1,3]" */
const char *type_text(onncc_job *job, const onncc_type *type);
/* "[1, 3]" */
const char *ints_text(onncc_job *job, onncc_ints list);

#endif
