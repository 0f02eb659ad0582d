/* What the rules share: reading a node, and building blocks that several families need. */
#include "import/onnx/rule.h"

#include <math.h>

/* Of sizes, axes and the like, which may be folded from a far smaller constant. */
enum { MAX_LIST_ITEMS = WORK_LIMIT(1 << 20) };

/* Attributes */

int64_t attr_int(const lowering *l, const char *name, int64_t fallback)
{
    return onncc_node_int(l->node, name, fallback);
}

double attr_real(const lowering *l, const char *name, double fallback)
{
    return onncc_node_real(l->node, name, (float)fallback);
}

onncc_ints attr_ints(const lowering *l, const char *name)
{
    return onncc_node_ints(l->node, name);
}

real_list attr_reals(const lowering *l, const char *name)
{
    const attribute *attr = attribute_find(&l->node->attributes, name);
    return attr && attr->kind == ATTR_REALS ? attr->reals : (real_list){0};
}

bool has_attr(const lowering *l, const char *name)
{
    return attribute_find(&l->node->attributes, name) != NULL;
}

int attr_choice(lowering *l, const char *name, const char *choices)
{
    const char *given = onncc_node_text(l->node, name, "");
    const char *rest = choices;
    for (int position = 0; *rest; position++)
        if (text_equal(text_next_word(l->job, &rest), given) || !*given)
            return position;
    REFUSE(l, "%s is \"%s\", which is not one of: %s", name, given, choices);
    return -1;
}

onncc_dtype attr_dtype(lowering *l, const char *name, onncc_dtype fallback)
{
    int64_t number = attr_int(l, name, 0);
    number = number ? number : fallback;
    if (number > 0 && number < K_DTYPE_LIMIT && dtype_name((onncc_dtype)number))
        return (onncc_dtype)number;
    UNSUPPORTED(l, "%s is the element type %lld, which is not a real number, integer or bool", name,
                (long long)number);
    return ONNCC_UNTYPED;
}

bool is_operator(const lowering *l, const char *name)
{
    return text_equal(l->row->name, name);
}

bool wants_output(const lowering *l, size_t index)
{
    return index < l->node->output_count && l->node->outputs[index]->use_count > 0;
}

/* Arguments */

bool is_short_list(lowering *l, const value *x, const char *what)
{
    return x &&
           (onncc_type_elements(&x->type) <= MAX_LIST_ITEMS ||
            FAIL(l->job, MODEL_LIMIT, l->node, "%s has more than %d items", what, MAX_LIST_ITEMS));
}

bool known_ints(lowering *l, value *x, const char *what, onncc_ints *list)
{
    if (!is_short_list(l, x = known(l, x, what), what))
        return false;
    size_t count = (size_t)onncc_type_elements(&x->type);
    int64_t *items = NEW_ARRAY(l->job, int64_t, count);
    for (size_t i = 0; i < count; i++)
        items[i] = constant_int(x, (int64_t)i);
    *list = (onncc_ints){count, items};
    return true;
}

bool known_int(lowering *l, value *x, const char *what, int64_t *number)
{
    if (!(x = known(l, x, what)))
        return false;
    if (onncc_type_elements(&x->type) != 1)
        return REFUSE_FALSE(l, "%s is not a single number", what);
    *number = constant_int(x, 0);
    return true;
}

bool list_argument(lowering *l, size_t input, const char *name, onncc_ints *list)
{
    *list = attr_ints(l, name);
    return !l->in[input] || known_ints(l, l->in[input], onncc_format(l->job, "\"%s\"", name), list);
}

bool has_rank(lowering *l, const value *x, int min, int max)
{
    if (x && (rank_of(x) < min || rank_of(x) > max))
        return REFUSE_FALSE(l, "%s has too %s dimensions: it needs %s %d",
                            type_text(l->job, &x->type), rank_of(x) < min ? "few" : "many",
                            rank_of(x) < min ? "at least" : "at most",
                            rank_of(x) < min ? min : max);
    return x != NULL;
}

bool in_range(lowering *l, const char *what, int64_t number, int64_t min, int64_t max)
{
    if (number < min || number > max)
        REFUSE(l, "%s is %lld, outside %lld to %lld", what, (long long)number, (long long)min,
               (long long)max);
    return number >= min && number <= max;
}

int axis_in(lowering *l, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    REFUSE(l, "there is no axis %lld among %d", (long long)axis, rank);
    return -1;
}

int64_t mask_of(lowering *l, onncc_ints axes, int rank)
{
    int64_t mask = 0;
    for (size_t i = 0; i < axes.count; i++) {
        int axis = axis_in(l, axes.items[i], rank);
        if (axis < 0)
            return -1;
        mask |= (int64_t)1 << axis;
    }
    return mask;
}

/* Building blocks */

value *as_scalar(builder *b, value *x)
{
    return onncc_build_reshape(b, x, (onncc_ints){0});
}

value *wrap_indices(builder *b, value *indices, int64_t length)
{
    value *wide = cast(b, indices, ONNCC_I64);
    return choose(b, with_number(b, "less", wide, 0), add(b, wide, scalar_int(b, length)), wide);
}

value *element_positions(builder *b, const onncc_type *data, value *indices, int axis)
{
    /* Gathering from 0..n-1 both wraps negative indices and checks their range. */
    value *positions = gather(b, iota(b, data->dims[axis], 0), indices, 0);
    if (!positions)
        return NULL;
    positions = mul(b, positions, scalar_int(b, type_product(data, axis + 1, data->rank)));
    value *others = scalar_int(b, 0);
    for (int i = 0; i < data->rank; i++)
        if (i != axis)
            others = add(b, others,
                         mul(b, iota(b, dim(indices, i), data->rank - i - 1),
                             scalar_int(b, type_product(data, i + 1, data->rank))));
    return add(b, positions, others);
}

value *gather_elements(builder *b, value *data, value *indices, int axis)
{
    return data ? gather(b, flatten(b, data), element_positions(b, &data->type, indices, axis), 0)
                : NULL;
}

value *scatter(builder *b, const char *name, value *data, value *indices, value *updates)
{
    return onncc_build(b, name, ONNCC_VALUES(data, indices, updates), ONNCC_NO_ATTRS);
}

value *as_linear(builder *b, value *x)
{
    if (!x || dtype_is_real(x->type.dtype))
        return widen(b, x);
    return cast(b, x, dtype_bits(x->type.dtype) == 64 ? ONNCC_I64 : ONNCC_I32);
}

value *matrix_product(builder *b, value *left, value *right)
{
    if (!left || !right)
        return NULL;
    bool row = rank_of(left) == 1;
    bool column = rank_of(right) == 1;
    value *product = binary(b, "matmul", as_linear(b, row ? insert_axis(b, left, 0) : left),
                            as_linear(b, column ? insert_axis(b, right, 1) : right));
    return product ? drop_axes(b, product, (int64_t)(row + 2 * column) << (rank_of(product) - 2))
                   : NULL;
}

static double largest_float(onncc_dtype dtype)
{
    switch (dtype) {
    case ONNCC_F8E4M3FN:
        return 448;
    case ONNCC_F8E4M3FNUZ:
        return 240;
    case ONNCC_F8E5M2:
    case ONNCC_F8E5M2FNUZ:
        return 57344;
    default:
        return INFINITY;
    }
}

value *saturate(builder *b, value *x, onncc_dtype to)
{
    if (dtype_is_real(to))
        return cast(b, clamp(b, widen(b, x), -largest_float(to), largest_float(to)), to);
    bool is_signed = k_dtype_kind((k_dtype)to) == K_SIGNED;
    double span = ldexp(1, dtype_bits(to) - is_signed);
    value *wide = dtype_bits(to) > 16 ? cast(b, x, ONNCC_F64) : widen(b, x);
    return cast(b, clamp(b, unary(b, "round", wide), is_signed ? -span : 0, span - 1), to);
}

value *elu(builder *b, value *x, double alpha)
{
    value *negative = with_number(b, "mul", unary(b, "expm1", x), alpha);
    return choose(b, with_number(b, "less", x, 0), negative, x);
}

value *softsign(builder *b, value *x)
{
    return divide(b, x, with_number(b, "add", unary(b, "abs", x), 1));
}

value *thresholded_relu(builder *b, value *x, double alpha)
{
    return choose(b, number_with(b, "less", alpha, x), x, scalar_like(b, x, 0));
}

value *stack(lowering *l, onncc_values parts, int64_t axis)
{
    if (parts.count == 0)
        return UNSUPPORTED(l, "there is nothing to stack, so the result's shape is unknown");
    int at = parts.items[0] ? axis_in(l, axis, rank_of(parts.items[0]) + 1) : -1;
    value **rows = NEW_ARRAY(l->job, value *, parts.count);
    for (size_t i = 0; at >= 0 && i < parts.count; i++)
        rows[i] = insert_axis(l->b, parts.items[i], at);
    return concat(l->b, (onncc_values){parts.count, rows}, at);
}
