/* Matrix products and determinants. */
#include "import/onnx/rule.h"

static value *lower_matmul(lowering *l)
{
    if (!has_rank(l, l->in[0], 1, ONNCC_MAX_RANK) || !has_rank(l, l->in[1], 1, ONNCC_MAX_RANK))
        return NULL;
    if (rank_of(l->in[1]) == 2)
        carry_length_unless(l, 0, (int64_t)1 << (rank_of(l->in[0]) - 1));
    return cast_like(l->b, matrix_product(l->b, l->in[0], l->in[1]), l->in[0]);
}

static value *scaled(builder *b, value *x, double factor)
{
    if (!x || factor == 1)
        return x;
    value *real = dtype_is_real(x->type.dtype) ? x : cast(b, x, ONNCC_F64);
    return cast_like(b, with_number(b, "mul", real, factor), x);
}

static value *lower_gemm(lowering *l)
{
    builder *b = l->b;
    if (!has_rank(l, l->in[0], 2, 2) || !has_rank(l, l->in[1], 2, 2))
        return NULL;
    value *left = attr_int(l, "transA", 0) ? TRANSPOSE(b, l->in[0], 1, 0) : l->in[0];
    value *right = attr_int(l, "transB", 0) ? TRANSPOSE(b, l->in[1], 1, 0) : l->in[1];
    value *result = scaled(b, matrix_product(b, left, right), attr_real(l, "alpha", 1));
    onncc_type widened = result ? result->type : (onncc_type){0};
    if (result && l->in[2] && type_broadcast(&widened, &l->in[2]->type) &&
        !onncc_type_equal(&widened, &result->type))
        return REFUSE(l, "C is %s, larger than the product", type_text(l->job, &l->in[2]->type));
    if (l->in[2] && attr_real(l, "beta", 1) != 0)
        result = add(b, result, scaled(b, as_linear(b, l->in[2]), attr_real(l, "beta", 1)));
    if (!attr_int(l, "transA", 0))
        carry_length_unless(l, 0, 2);
    return cast_like(b, result, l->in[0]);
}

/* One step of Gaussian elimination on [batch, n, n]: returns the minor, and updates the product. */
static value *eliminate(builder *b, value *matrix, value **determinant)
{
    int64_t n = dim(matrix, 1);
    value *best = along(b, "arg_max", unary(b, "abs", slice_axis(b, matrix, 2, 0, 1, 1)), 1);
    value *is_best = binary(b, "equal", iota(b, n, 1), best);
    value *pivot_row =
        over(b, "reduce_add", choose(b, is_best, matrix, scalar_like(b, matrix, 0)), 2);
    value *pivot = slice_axis(b, pivot_row, 2, 0, 1, 1);
    value *swapped = choose(b, is_best, slice_axis(b, matrix, 1, 0, 1, 1), matrix);
    value *rest = slice_axis(b, swapped, 1, 1, n - 1, 1);
    *determinant = mul(b, *determinant,
                       choose(b, with_number(b, "equal", best, 0), pivot, unary(b, "neg", pivot)));
    value *divisor = choose(b, with_number(b, "equal", pivot, 0), scalar_like(b, pivot, 1), pivot);
    value *factors = divide(b, slice_axis(b, rest, 2, 0, 1, 1), divisor);
    return slice_axis(b, sub(b, rest, mul(b, factors, pivot_row)), 2, 1, n - 1, 1);
}

static value *lower_det(lowering *l)
{
    builder *b = l->b;
    onncc_type result = l->in[0]->type;
    if (!has_rank(l, l->in[0], 2, ONNCC_MAX_RANK))
        return NULL;
    int64_t n = result.dims[--result.rank];
    if (result.dims[--result.rank] != n || n > 1024)
        return UNSUPPORTED(l, "Det takes square matrices of up to 1024 rows");
    int64_t batch = onncc_type_elements(&result);
    value *matrix = RESHAPE(b, cast(b, l->in[0], ONNCC_F64), batch, n, n);
    value *determinant = filled(b, &(onncc_type){ONNCC_F64, 3, {batch, 1, 1}}, 1);
    for (int64_t step = 0; matrix && step < n; step++)
        matrix = eliminate(b, matrix, &determinant);
    return cast_like(b, reshape_like(b, determinant, &result), l->in[0]);
}

/* clang-format off */
const rule linear_rules[] = {
    {"MatMul", 2, 2, 1, lower_matmul, .attributes = ""},
    {"Gemm",   2, 3, 1, lower_gemm,   .attributes = "f:alpha f:beta i:transA i:transB"},
    {"Det",    1, 1, 1, lower_det,    .attributes = ""},
    {0},
};
/* clang-format on */
