#include "ir/type.h"

#include <inttypes.h>
#include <string.h>

#include "support/text.h"

#define SAME_NUMBER(id, number, name, bytes, bits, kind) \
    _Static_assert(ONNCC_##id == (number), "the SDK and the kernels disagree on " name);
K_DTYPES(SAME_NUMBER)
_Static_assert(ONNCC_MAX_RANK == K_MAX_RANK, "the SDK and the kernels disagree on the rank");

#define NAME_ROW(id, number, name, bytes, bits, kind) [number] = (name),
static const char *const dtype_names[K_DTYPE_LIMIT] = {K_DTYPES(NAME_ROW)};

const char *dtype_name(onncc_dtype dtype)
{
    return (unsigned)dtype < K_DTYPE_LIMIT ? dtype_names[dtype] : NULL;
}

onncc_dtype dtype_from_name(const char *name)
{
    for (int dtype = 0; dtype < K_DTYPE_LIMIT; dtype++)
        if (text_equal(dtype_names[dtype], name))
            return (onncc_dtype)dtype;
    return ONNCC_UNTYPED;
}

size_t dtype_bytes(onncc_dtype dtype)
{
    return k_dtype_bytes((k_dtype)dtype);
}

int dtype_bits(onncc_dtype dtype)
{
    return k_dtype_bits((k_dtype)dtype);
}

bool dtype_is_real(onncc_dtype dtype)
{
    return k_dtype_kind((k_dtype)dtype) == K_REAL;
}

bool dtype_is_integer(onncc_dtype dtype)
{
    return !dtype_is_real(dtype) && dtype != ONNCC_BOOL;
}

bool dtype_is_byte(onncc_dtype dtype)
{
    return dtype == ONNCC_I8 || dtype == ONNCC_U8;
}

int64_t dtype_min(onncc_dtype dtype)
{
    return k_dtype_kind((k_dtype)dtype) == K_SIGNED ? -dtype_max(dtype) - 1 : 0;
}

int64_t dtype_max(onncc_dtype dtype)
{
    int bits = dtype_bits(dtype) - (k_dtype_kind((k_dtype)dtype) == K_SIGNED);
    return bits >= 63 ? INT64_MAX : ((int64_t)1 << bits) - 1;
}

onncc_type type_of(onncc_dtype dtype, onncc_ints shape)
{
    onncc_type type = {.dtype = dtype, .rank = (int)shape.count};
    for (size_t i = 0; i < shape.count; i++)
        type.dims[i] = shape.items[i];
    return type;
}

onncc_ints type_shape(const onncc_type *type)
{
    return (onncc_ints){type->rank < 0 ? 0 : (size_t)type->rank, type->dims};
}

int64_t type_product(const onncc_type *type, int first_axis, int end_axis)
{
    int64_t product = 1;
    for (int axis = first_axis; axis < end_axis; axis++)
        product *= type->dims[axis];
    return product;
}

int64_t onncc_type_elements(const onncc_type *type)
{
    return type_product(type, 0, type->rank);
}

size_t onncc_type_bytes(const onncc_type *type)
{
    return (size_t)onncc_type_elements(type) * dtype_bytes(type->dtype);
}

bool onncc_type_equal(const onncc_type *left, const onncc_type *right)
{
    return left->dtype == right->dtype && left->rank == right->rank &&
           memcmp(left->dims, right->dims, type_shape(left).count * sizeof(int64_t)) == 0;
}

bool type_is_valid(const onncc_type *type)
{
    if (!dtype_name(type->dtype) || type->rank < 0 || type->rank > ONNCC_MAX_RANK)
        return false;
    int64_t product = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        int64_t dim = type->dims[axis];
        if (dim < 0 || __builtin_mul_overflow(product, dim ? dim : 1, &product) ||
            product > MAX_TENSOR_ELEMENTS)
            return false;
    }
    return true;
}

bool type_broadcast(onncc_type *result, const onncc_type *other)
{
    onncc_type merged = *result;
    merged.rank = result->rank > other->rank ? result->rank : other->rank;
    for (int back = 1; back <= merged.rank; back++) {
        int64_t a = back <= result->rank ? result->dims[result->rank - back] : 1;
        int64_t b = back <= other->rank ? other->dims[other->rank - back] : 1;
        if (a != b && a != 1 && b != 1)
            return false;
        merged.dims[merged.rank - back] = a == 1 ? b : a;
    }
    *result = merged;
    return true;
}

k_type type_for_kernel(const onncc_type *type)
{
    k_type converted = {.dtype = (k_dtype)type->dtype, .rank = type->rank};
    memcpy(converted.dims, type->dims, sizeof converted.dims);
    return converted;
}

const char *type_text(onncc_job *job, const onncc_type *type)
{
    text out = {.job = job};
    const char *name = dtype_name(type->dtype);
    text_add(&out, "%s[%s", name ? name : "untyped", type->rank < 0 ? "..." : "");
    for (int axis = 0; axis < type->rank && axis < ONNCC_MAX_RANK; axis++) {
        text_add(&out, "%s", axis ? "," : "");
        if (type->dims[axis] == UNKNOWN_DIM)
            text_add(&out, "?");
        else
            text_add(&out, "%" PRId64, type->dims[axis]);
    }
    text_add(&out, "]");
    return out.chars;
}

const char *ints_text(onncc_job *job, onncc_ints list)
{
    text out = {.job = job};
    text_add(&out, "[");
    for (size_t i = 0; i < list.count; i++)
        text_add(&out, "%s%" PRId64, i ? ", " : "", list.items[i]);
    text_add(&out, "]");
    return out.chars;
}
