/* Which taker each operator goes to, and the steps that they share. */
#include "take.h"

/* Offsets are 32 bits. This leaves room for padding, and for several tensors in one memory. */
enum { MAX_ELEMENTS = 1 << 27 };

static const char *take_sums(offer *o)
{
    const char *wrong = onncc_node_is(o->node, "sum_pool") ? NULL : refuses_product(o, o->node);
    return wrong ? wrong : "the DLA gives bytes, and these sums are not rounded to bytes on it";
}

/* clang-format off */
static const struct {
    const char *op;
    taker *for_halves, *for_bytes, *for_words;
} takers[] = {
    {"conv",           take_float_product, NULL, take_sums},
    {"conv_transpose", take_float_product, NULL, take_sums},
    {"matmul",         take_float_product, NULL, take_sums},
    {"sum_pool",       NULL, NULL, take_sums},
    {"requantise",     NULL, take_requantise},
    {"quantise",       NULL, take_quantise},
    {"lookup",         NULL, take_lookup},
    {"max_pool",       take_max_pool, take_max_pool},
    {"reduce_max",     take_max_pool, take_max_pool},
    {"avg_pool",       take_float_average},
    {"reduce_mean",    take_float_average},
    {"reduce_add",     take_float_average},
    {"lrn",            take_float_lrn},
    {"softmax",        take_float_softmax},
    {"cast",           take_cast},
    {"slice",          take_slice, take_slice},
    {"gather",         take_gather, take_gather},
    {"transpose",      take_transpose, take_transpose},
    {"concat",         take_concat, take_concat},
    {"pad",            take_pad, take_pad},
};
/* clang-format on */

static bool is_half(onncc_dtype dtype)
{
    return dtype == ONNCC_F32 || dtype == ONNCC_F16;
}

static taker *taker_for(const offer *o)
{
    onncc_dtype dtype = o->type->dtype;
    taker *take = is_half(dtype) || dtype == ONNCC_BOOL ? take_function : NULL;
    for (size_t i = 0; i < COUNT_OF(takers); i++)
        if (onncc_node_is(o->node, takers[i].op))
            take = is_half(dtype)   ? takers[i].for_halves
                   : is_byte(dtype) ? takers[i].for_bytes
                                    : takers[i].for_words;
    return take;
}

static bool is_square(const onncc_node *node)
{
    return onncc_node_is(node, "pow") ||
           (onncc_node_is(node, "mul") && onncc_node_input(node, 0) == onncc_node_input(node, 1));
}

/* A sum of squares has twice the exponent of its terms, until its root is taken. */
static bool holds_squares(value *x, int depth)
{
    const onncc_node *source = onncc_value_producer(underlying(x));
    if (!source || is_square(source) || !depth ||
        !is_one_of(source, "add sub mul div max clamp reduce_add reduce_mean avg_pool"))
        return is_square(source);
    bool found = false;
    for (size_t i = 0; i < onncc_node_input_count(source); i++)
        found = found || holds_squares(onncc_node_input(source, i), depth - 1);
    return found;
}

static bool sums_squares(const offer *o)
{
    enum { DEPTH = 4 };
    const onncc_node *user = onncc_value_only_user(result_of(o->node));
    bool found = is_square(o->node) && user && is_one_of(user, "reduce_add reduce_mean avg_pool");
    for (size_t i = 0; i < onncc_node_input_count(o->node); i++)
        found = found || holds_squares(input_of(o, i), DEPTH);
    return found && is_half(o->type->dtype) && take_float_product != taker_for(o);
}

static const char *refuses_input(value *x)
{
    const onncc_node *source = onncc_value_producer(underlying(x));
    if (elements_of(x) == 0)
        return "it has an empty operand";
    bool was_wide = onncc_node_is(source, "cast") &&
                    !is_byte(dtype_of(onncc_node_input(source, 0))) &&
                    dtype_of(onncc_node_input(source, 0)) != ONNCC_BOOL &&
                    dtype_of(onncc_node_input(source, 0)) != ONNCC_F64;
    return is_half(dtype_of(x)) && was_wide ? "it reads integers that f16 may not hold" : NULL;
}

const char *take_node(onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    offer o = {job, config_of(job), node, onncc_builder_before(node), result_type(node)};
    taker *take = taker_for(&o);
    if (sums_squares(&o))
        return "a sum of squares may be beyond the range of f16";
    for (size_t i = 0; i < onncc_node_input_count(node); i++)
        if (refuses_input(input_of(&o, i)))
            return refuses_input(input_of(&o, i));
    if (onncc_type_elements(o.type) == 0)
        return "it is empty";
    return take ? take(&o) : "the DLA has no such operation on this type";
}

/* Tensors */

static bool keeps_storage(const onncc_node *node)
{
    return onncc_node_is(node, "reshape") ||
           (onncc_node_is(node, "cast") && is_half(dtype_of(onncc_node_input(node, 0))) &&
            is_half(dtype_of(result_of(node))));
}

value *underlying(value *x)
{
    while (keeps_storage(onncc_value_producer(x)))
        x = onncc_node_input(onncc_value_producer(x), 0);
    return x;
}

const char *refuses_tensor(const offer *o, const onncc_type *type)
{
    extent e = extent_of_type(type);
    if (!is_half(type->dtype) && !is_byte(type->dtype))
        return "the DLA takes bytes and halves";
    if (e.batch > MAX_BATCH)
        return onncc_format(o->job, "its batch of %d is too large", e.batch);
    if (most(e.channels, most(e.height, e.width)) > DLA_MAX_SIDE)
        return "a side of one of its tensors is longer than 8,192";
    if (e.batch * area_of(e) * dla_round_up(e.channels, 32) > MAX_ELEMENTS)
        return "one of its tensors is too large for the DLA's addresses";
    return NULL;
}

layer layer_like(layer_kind kind, const value *x)
{
    extent e = extent_of(x);
    return (layer){kind,
                   dtype_of(x),
                   e,
                   .y = whole_axis(e.height),
                   .x = whole_axis(e.width),
                   .groups = 1,
                   .phases = 1,
                   .out = {.scale = 1, .enable = 1}};
}

value *add_layer(const offer *o, const layer *made, onncc_values inputs)
{
    return build_layer(o->b, o->job, made, inputs);
}

value *as_extent(const offer *o, value *x, extent e)
{
    value *source = underlying(x);
    extent own = extent_of(source);
    if (!layer_of(onncc_value_producer(source)) || same_extent(own, e) || own.batch != e.batch ||
        own.channels != e.channels)
        return reshape_to(o->b, source, e);
    layer view = layer_like(VIEW, source);
    view.result = e;
    return add_layer(o, &view, ONNCC_VALUES(source));
}

value *as_cube(const offer *o, value *x)
{
    return as_extent(o, x, extent_of(x));
}

static void drop_unused(onncc_job *job, value *x)
{
    ONNCC_VECTOR(value *) pending = {0};
    ONNCC_PUSH(job, &pending, x);
    while (pending.count) {
        x = pending.items[--pending.count];
        onncc_node *node = x && !onncc_value_use_count(x) ? onncc_value_producer(x) : NULL;
        for (size_t i = 0; node && i < onncc_node_input_count(node); i++)
            ONNCC_PUSH(job, &pending, onncc_node_input(node, i));
        onncc_node_drop(node);
    }
}

const char *conclude(const offer *o, value *result)
{
    if (result && dtype_of(result) != o->type->dtype) {
        layer view = layer_like(VIEW, result);
        view.dtype = o->type->dtype;
        result = add_layer(o, &view, ONNCC_VALUES(result));
    }
    size_t count = onncc_node_input_count(o->node);
    value **inputs = NEW_ARRAY(o->job, value *, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = input_of(o, i);
    if (result)
        onncc_value_tap(result, result_of(o->node), (onncc_ints){0});
    onncc_node_replace(o->node, reshape_like(o->b, result, o->type));
    for (size_t i = 0; i < count; i++)
        drop_unused(o->job, inputs[i]);
    return NULL;
}

/* Drafts */

bool reopen(const offer *o, value *x, size_t uses, draft *d)
{
    extent e = extent_of(x);
    for (; onncc_value_use_count(x) == uses && keeps_storage(onncc_value_producer(x)); uses = 1)
        x = onncc_node_input(onncc_value_producer(x), 0);
    const onncc_node *node = onncc_value_producer(x);
    const layer *l = layer_of(node);
    if (!l || (l->kind != CONVOLUTION && l->kind != POINTWISE) || !same_extent(l->result, e) ||
        onncc_value_use_count(x) != uses || !onncc_option_bool(o->job, "fuse"))
        return false;
    *d = (draft){*l, .input_count = onncc_node_input_count(node), .grown = node};
    for (size_t i = 0; i < d->input_count; i++)
        d->inputs[i] = onncc_node_input(node, i);
    return true;
}

draft pointwise_draft(const offer *o, value *x)
{
    value *cube = as_cube(o, x);
    return (draft){layer_like(POINTWISE, cube), {cube}, 1};
}

value *add_draft(const offer *o, const draft *d)
{
    if (d->grown)
        onncc_builder_absorb(o->b, d->grown);
    layer made = d->l;
    made.dtype = o->type->dtype;
    return add_layer(o, &made, (onncc_values){d->input_count, d->inputs});
}

/* Operands */

extent extent_within(const value *x, const onncc_type *whole)
{
    const onncc_type *own = onncc_value_type(x);
    onncc_type aligned = *whole;
    for (int axis = 0, skipped = whole->rank - own->rank; axis < whole->rank; axis++)
        aligned.dims[axis] = axis < skipped ? 1 : own->dims[axis - skipped];
    return extent_of_type(&aligned);
}

double element_at(const value *constant, extent own, int32_t channel, int32_t y, int32_t x)
{
    int64_t row = (int64_t)(channel % own.channels) * own.height + y % own.height;
    return onncc_value_element(constant, row * own.width + x % own.width);
}

const char *refuses_operand(const offer *o, const value *x)
{
    extent own = extent_within(x, o->type);
    extent whole = extent_of_type(o->type);
    if (precision_of(dtype_of(x)) != precision_of(o->type->dtype) ||
        refuses_tensor(o, onncc_value_type(x)))
        return "its operands are not alike in type";
    return area_of(own) == 1 || area_of(own) == area_of(whole)
               ? NULL
               : "SDP broadcasts a tensor only over channels or over whole planes";
}

void set_tensor_operand(const offer *o, draft *d, stage *s, value *x)
{
    extent own = extent_within(x, o->type);
    x = as_extent(o, x, own);
    if (own.channels != d->l.result.channels)
        x = picked(o, x, NEW_ARRAY(o->job, int32_t, d->l.result.channels), d->l.result.channels);
    s->fields.mode = area_of(own) == area_of(d->l.result) ? DLA_PER_ELEMENT : DLA_PER_CHANNEL;
    s->fields.operand_precision = (uint8_t)precision_of(o->type->dtype);
    s->input = d->input_count;
    d->inputs[d->input_count++] = x;
}
