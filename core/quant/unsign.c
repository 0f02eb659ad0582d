/* Makes u8 of the i8 tensors that products read, for hardware that multiplies only those. Adding
 * 128 is exact, and costs nothing where it can go into the rescaling that makes the tensor. An
 * input of whole numbers from -128 to 255 becomes two bytes. */
#include "passes/passes.h"
#include "passes/recipe.h"
#include "quant/layer.h"
#include "quant/passes.h"
#include "quant/rounding.h"
#include "support/text.h"

enum { MAX_DEPTH = 256, HALF = 128 };

/* Between i8 and u8, as a node of its own. */
static value *flipped(builder *b, value *x)
{
    bool up = x->type.dtype == ONNCC_I8;
    onncc_dtype to = up ? ONNCC_U8 : ONNCC_I8;
    value *none = scalar(b, ONNCC_U8, 0);
    return build_requantise(
        b, ONNCC_VALUES(x, scalar(b, ONNCC_I32, 1), cast(b, none, ONNCC_I64), none),
        (narrowing){to, {K_DOWN, up ? HALF : -HALF, dtype_min(to), dtype_max(to)}});
}

/* The u8 tensor that `node` does nothing but flip, or NULL. */
static value *unflipped(const onncc_node *node)
{
    return is_flip(node) && input_type(node, RQ_X)->dtype == ONNCC_U8 ? node->inputs[RQ_X].value
                                                                      : NULL;
}

/* A rescaling reads the u8 tensor just as well, with another offset. */
static void redirect_rescalings(value *x, value *unsigned_x)
{
    for (use *edge = x->first_use, *next; edge; edge = next) {
        next = edge->next;
        onncc_node *user = edge->user;
        size_t index = (size_t)(edge - user->inputs);
        if (!onncc_node_is(user, "requantise") || (index != RQ_X && index != RQ_Y) ||
            !user->inputs[index + 1].value->constant || !user->inputs[RQ_OFFSET].value->constant)
            continue;
        builder *b = onncc_builder_before(user);
        value *surplus =
            with_number(b, "mul", cast(b, user->inputs[index + 1].value, ONNCC_I64), HALF);
        node_set_input(user, RQ_OFFSET,
                       sub(b, cast(b, user->inputs[RQ_OFFSET].value, ONNCC_I64), surplus));
        node_set_input(user, index, unsigned_x);
    }
}

static value *as_unsigned(value *x, builder *fallback, int depth);

static narrowing unsigned_narrowing(narrowing how)
{
    k_requantise_params p = how.params;
    return (narrowing){ONNCC_U8, {p.rounding, p.zero + HALF, p.min + HALF, p.max + HALF}};
}

/* The producer again, giving u8; or NULL if it cannot. */
static value *remade(builder *b, const onncc_node *producer, int depth)
{
    value **inputs = (value **)node_inputs(producer).items;
    if (onncc_node_is(producer, "requantise"))
        return build_requantise(b, node_inputs(producer),
                                unsigned_narrowing(narrowing_of(producer)));
    float_entry entry;
    if (read_rounding(producer, &entry)) {
        entry.how = unsigned_narrowing(entry.how);
        return build_rounding(b, entry);
    }
    if (onncc_node_is(producer, "lookup"))
        return binary(b, "lookup", inputs[0], flipped(b, inputs[1]));
    if (!text_has_word("reshape transpose slice max_pool concat pad", producer->op->name) ||
        depth == MAX_DEPTH)
        return NULL;
    for (size_t i = 0; i < producer->input_count; i++)
        inputs[i] = as_unsigned(inputs[i], b, depth + 1);
    return rebuild(b, producer, (onncc_values){producer->input_count, inputs});
}

/* `fallback` stands before the node that wants it. */
static value *as_unsigned(value *x, builder *fallback, int depth)
{
    onncc_node *producer = x->producer;
    if (unflipped(producer))
        return unflipped(producer);
    builder *b = producer ? onncc_builder_before(producer) : fallback;
    value *made = producer ? remade(b, producer, depth) : NULL;
    if (!made)
        return flipped(fallback, x);
    onncc_value_tap(made, x, (onncc_ints){0});
    encoding meaning = x->encoding ? *x->encoding : (encoding){.scale = 1};
    meaning.zero += HALF;
    made->encoding = memory_copy(b->job, &meaning, sizeof meaning);
    x->name = NULL;
    redirect_rescalings(x, made);
    onncc_node_replace(producer, flipped(b, made));
    return made;
}

static void replace_operands(builder *b, onncc_node *product, value *x, value *weights,
                             int64_t zero)
{
    onncc_node recipe = recipe_without(product, "zero");
    recipe_add_int(b->job, &recipe, "zero", zero);
    value *inputs[] = {x, weights, onncc_node_input(product, 2)};
    onncc_node_replace(product, rebuild(b, &recipe, (onncc_values){product->input_count, inputs}));
}

/* x = max(x, 0) + (min(x, 0) + 128) - 128. So each channel becomes two with the same weights, and
 * both have the zero point 64. */
static bool split_in_bytes(builder *b, onncc_node *product)
{
    value *x = product->inputs[0].value;
    value *weights = product->inputs[1].value;
    float_entry whole;
    if (!read_rounding(value_storage(x)->producer, &whole) || whole.how.params.zero ||
        whole.how.params.min != -HALF || whole.how.params.max != UINT8_MAX ||
        onncc_node_int(product, "zero", 0) || onncc_node_int(product, "groups", 1) > 1 ||
        onncc_node_int(product, "weight_zero", 0) ||
        (onncc_node_is(product, "matmul") && weights->type.rank != 2))
        return false;
    value *above = build_rounding(
        b, (float_entry){whole.x, whole.scale, {ONNCC_U8, {K_HALF_EVEN, 0, 0, UINT8_MAX}}});
    value *below = build_rounding(
        b, (float_entry){whole.x, whole.scale, {ONNCC_U8, {K_HALF_EVEN, HALF, 0, HALF}}});
    bool slides = onncc_node_is(product, "conv");
    value *both =
        concat(b, ONNCC_VALUES(reshape_like(b, above, &x->type), reshape_like(b, below, &x->type)),
               slides ? 1 : x->type.rank - 1);
    replace_operands(b, product, both, concat(b, ONNCC_VALUES(weights, weights), slides), HALF / 2);
    return true;
}

static onncc_outcome unsign_inputs(onncc_job *job, onncc_node *node)
{
    (void)job;
    if (!is_conv_or_matmul(node) || !node->inputs[1].value->constant)
        return ONNCC_UNCHANGED;
    builder *b = onncc_builder_before(node);
    value *x = node->inputs[0].value;
    if (x->type.dtype != ONNCC_I8)
        return split_in_bytes(b, node) ? ONNCC_CHANGED : ONNCC_UNCHANGED;
    replace_operands(b, node, as_unsigned(x, b, 0), node->inputs[1].value,
                     onncc_node_int(node, "zero", 0) + HALF);
    return ONNCC_CHANGED;
}

const onncc_pass unsign_inputs_pass = PASS("unsign-inputs", .on_compute = unsign_inputs);
