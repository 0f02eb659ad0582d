#include "quant/rules.h"

#include <math.h>

#include "quant/delicate.h"
#include "quant/layer.h"
#include "quant/source.h"
#include "support/text.h"

enum { MAX_TAME_STEPS = 16 };

typedef const form *form_rule(builder *b, const onncc_node *node, const form *const *in);

/* A constant, or weights that have been kept as integers. */
static value *known_operand(builder *b, const onncc_node *node, const form *const *in, size_t side)
{
    value *x = node->inputs[side].value;
    if (!x->constant && in[side] && in[side]->sum.terms[0].integers->constant)
        x = form_realised(b, in[side], ONNCC_F64);
    return x && x->constant ? x : NULL;
}

static const form *negated(builder *b, const form *f)
{
    return form_scaled(b, f, "mul", scalar(b, ONNCC_F64, -1));
}

static const form *on_sum(builder *b, const onncc_node *node, const form *const *in)
{
    bool subtracts = onncc_node_is(node, "sub");
    const form *right = subtracts ? negated(b, in[1]) : in[1];
    value *amounts = known_operand(b, node, in, 1);
    if (amounts)
        return form_moved(b, in[0],
                          subtracts ? unary(b, "neg", cast(b, amounts, ONNCC_F64)) : amounts);
    amounts = known_operand(b, node, in, 0);
    if (amounts)
        return form_moved(b, right, amounts);
    /* As one sum of floats, a mask's offset would swallow the scores before it cancelled. */
    return ends_in_softmax(node->outputs[0]) ? NULL : form_sum(b, in[0], right);
}

/* The integers of a settled form less their zero point. */
static const form *centred(builder *b, const form *f)
{
    int64_t zero = 0;
    if (!f || dtype_bits(f->sum.terms[0].integers->type.dtype) > 8 || !form_zero(b, f, &zero))
        return NULL;
    const form *stored = form_of_integers(b, f->sum.terms[0].integers, f->sum.terms[0].range);
    return form_rounded(b, form_moved(b, stored, scalar_int(b, -zero)), (narrowing){0});
}

/* A multiplier need not be constant, so requantise multiplies two tensors too. */
static const form *product_of_tensors(builder *b, const form *left, const form *right)
{
    const form *sides[] = {centred(b, left), centred(b, right)};
    if (!sides[0] || !sides[1])
        return NULL;
    const term *x = &sides[0]->sum.terms[0];
    const term *y = &sides[1]->sum.terms[0];
    double worst = magnitude(x->range) * magnitude(y->range);
    value *none = scalar(b, ONNCC_U8, 0);
    value *product =
        build_requantise(b, ONNCC_VALUES(x->integers, y->integers, none, none), SUMS_AS_THEY_ARE);
    const form *result =
        worst <= INT32_MAX ? form_of_integers(b, product, (interval){-worst, worst}) : NULL;
    return form_scaled(b, result, "mul",
                       mul(b, left->sum.terms[0].scale, right->sum.terms[0].scale));
}

static const form *on_mul(builder *b, const onncc_node *node, const form *const *in)
{
    for (size_t side = 0; side < 2; side++) {
        value *amounts = known_operand(b, node, in, side);
        if (amounts)
            return form_scaled(b, in[!side], "mul", amounts);
    }
    return in[0] && in[1] ? product_of_tensors(b, form_settled(b, in[0]), form_settled(b, in[1]))
                          : NULL;
}

static const form *on_div(builder *b, const onncc_node *node, const form *const *in)
{
    value *divisors = known_operand(b, node, in, 1);
    return dtype_is_real(output_type(node)->dtype) ? form_scaled(b, in[0], "div", divisors)
                                                   : form_divided(b, in[0], divisors);
}

static const form *on_cast(builder *b, const onncc_node *node, const form *const *in)
{
    return dtype_is_real(output_type(node)->dtype) ? in[0]
                                                   : form_made_whole(b, in[0], K_TOWARD_ZERO);
}

static const form *on_rounding(builder *b, const onncc_node *node, const form *const *in)
{
    return form_made_whole(b, in[0], onncc_node_is(node, "floor") ? K_DOWN : K_HALF_EVEN);
}

static const form *bounded(builder *b, const form *f, interval bounds)
{
    const form *fitted = f ? form_of_clamped_quotient(b, f, bounds) : NULL;
    if (fitted)
        return fitted;
    f = form_clamped(b, f, bounds);
    /* This ends a layer of integers held in floats. Its result is what later layers share. */
    return f && f->binding && form_is_whole(f) && magnitude(form_range(b, f)) <= 0xffff
               ? form_settled(b, f)
               : f;
}

/* Whether `x` is scaled and moved from integers, or is an input that is read as such. */
static bool is_never_nan(const value *x)
{
    for (int steps = 0; x->producer && dtype_is_real(x->type.dtype); steps++) {
        const onncc_node *node = x->producer;
        size_t side = node->inputs[0].value->constant && !onncc_node_is(node, "div");
        const value *amounts = onncc_node_input(node, !side);
        bool is_tame =
            text_has_word("add sub mul div", node->op->name)
                ? amounts->constant && isfinite(magnitude(constant_range(amounts))) &&
                      (!onncc_node_is(node, "div") || constant_range(amounts).low > 0)
                : text_has_word("cast floor round clamp neg", node->op->name) || only_moves(node);
        if (!is_tame || side >= node->input_count || steps == MAX_TAME_STEPS)
            return false;
        x = node->inputs[side].value;
    }
    return !dtype_is_real(x->type.dtype) || x->encoding;
}

static const form *on_clamp(builder *b, const onncc_node *node, const form *const *in)
{
    interval bounds = {onncc_node_real(node, "min", -INFINITY),
                       onncc_node_real(node, "max", INFINITY)};
    const onncc_node *before = node->inputs[0].value->producer;
    if (in[0] || !before || !text_has_word("floor round", before->op->name))
        return bounded(b, in[0], bounds);
    /* Floats become integers here. That loses NaN, which only a quantised layer may. */
    if (!(bounds.low <= bounds.high) || magnitude(bounds) > 0xffff ||
        bounds.low != floor(bounds.low) || bounds.high != floor(bounds.high) ||
        !(is_never_nan(node->inputs[0].value) || feeds_whole_layers(node->outputs[0], HELD)))
        return NULL;
    value *kept = clamp(b, node->inputs[0].value, bounds.low, bounds.high);
    return form_of_integers(b, cast(b, kept, dtype_holding(bounds)), bounds);
}

static const form *on_extreme(builder *b, const onncc_node *node, const form *const *in)
{
    const value *limit = known_operand(b, node, in, 1);
    if (!limit || !is_uniform(limit))
        return NULL;
    double number = constant_real(limit, 0);
    return bounded(b, in[0],
                   onncc_node_is(node, "max") ? (interval){number, INFINITY}
                                              : (interval){-INFINITY, number});
}

static bool has_constant_encoding(const onncc_node *node)
{
    return node->inputs[1].value->constant && node->inputs[2].value->constant;
}

static const form *on_dequantise(builder *b, const onncc_node *node, const form *const *in)
{
    value *x = node->inputs[0].value;
    if (!has_constant_encoding(node))
        return NULL;
    /* The integers exist already, so nothing binds, and what is exact is judged afresh. */
    interval range =
        in[0] && form_is_plain(in[0]) ? in[0]->sum.terms[0].range : dtype_range(x->type.dtype);
    value *zero = cast(b, node->inputs[2].value, ONNCC_F64);
    const form *moved = form_moved(b, form_of_integers(b, x, range), unary(b, "neg", zero));
    return form_scaled(b, moved, "mul", node->inputs[1].value);
}

static const form *on_quantise(builder *b, const onncc_node *node, const form *const *in)
{
    if (!has_constant_encoding(node))
        return NULL;
    value *zero = compact(b, node->inputs[2].value);
    const form *steps = form_scaled(b, in[0], "div", node->inputs[1].value);
    return form_rounded(
        b, is_uniform(zero) ? steps : form_moved(b, steps, zero),
        (narrowing){zero->type.dtype,
                    {K_HALF_EVEN, .zero = is_uniform(zero) ? constant_int(zero, 0) : 0}});
}

static const form *on_product(builder *b, const onncc_node *node, const form *const *in)
{
    /* One of bytes is what this pass makes. */
    return dtype_bits(input_type(node, 0)->dtype) >= 32 &&
                   !attribute_find(&node->attributes, "zero") &&
                   !attribute_find(&node->attributes, "weight_zero")
               ? form_of_product(b, node, in)
               : NULL;
}

static const form *on_neg(builder *b, const onncc_node *node, const form *const *in)
{
    (void)node;
    return negated(b, in[0]);
}

/* clang-format off */
static const struct {
    const char *operators;
    form_rule *rule;
} rules[] = {
    {"add sub", on_sum}, {"mul", on_mul}, {"div", on_div}, {"neg", on_neg}, {"cast", on_cast},
    {"floor round", on_rounding}, {"clamp", on_clamp}, {"min max", on_extreme},
    {"dequantise", on_dequantise}, {"quantise", on_quantise},
    {"conv conv_transpose matmul", on_product},
    {"reshape transpose slice view broadcast gather max_pool", form_rearranged},
    {"avg_pool reduce_mean reduce_add reduce_max", form_pooled},
    {"pad", form_padded}, {"concat", form_joined}, {"softmax", form_of_softmax},
};
/* clang-format on */

/* Whether the node's result is of a shape and a type that the form can describe. */
static bool describes(const onncc_node *node, const form *f)
{
    onncc_type shape = {output_type(node)->dtype, 0, {0}};
    for (int k = 0; k < f->sum.count; k++)
        type_broadcast(&shape, &f->sum.terms[k].integers->type);
    if (!onncc_type_equal(&shape, output_type(node)) || shape.dtype == ONNCC_BOOL)
        return false;
    return dtype_is_real(shape.dtype) ? dtype_bits(shape.dtype) >= 32 : form_is_whole(f);
}

const form *form_of_node(builder *b, const onncc_node *node, const form *const *inputs)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (!text_has_word(rules[i].operators, node->op->name))
            continue;
        const form *result = rules[i].rule(b, node, inputs);
        return result && describes(node, result) ? form_beside_source(b, node, inputs, result)
                                                 : NULL;
    }
    return NULL;
}
