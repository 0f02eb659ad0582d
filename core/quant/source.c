/* A form is exact arithmetic, and the model's own operators may not be: floats round and integers
 * wrap. This follows how the two differ, and ends a form where its dialect does not allow that. */
#include "quant/source.h"

#include <float.h>
#include <math.h>

#include "quant/layer.h"
#include "support/text.h"

#define MAX_DENOMINATOR 0x1p62

/* Denominators. Each function takes and gives 0 for one that is unknown. */

static double common_multiple(double left, double right)
{
    double divisor = left;
    for (double rest = right; rest > 0;) {
        double next = fmod(divisor, rest);
        divisor = rest;
        rest = next;
    }
    double multiple = left > 0 && right > 0 ? left / divisor * right : 0;
    return multiple <= MAX_DENOMINATOR ? multiple : 0;
}

static double with_room_for(double denominator, double number)
{
    double own = 1;
    while (own <= MAX_DENOMINATOR && number * own != floor(number * own))
        own *= 2;
    return own == 1 ? denominator : common_multiple(denominator, own);
}

static double of_operand(const onncc_node *node, const form *const *in, size_t side)
{
    const value *x = onncc_node_input(node, side);
    if (x && in[side])
        return in[side]->source.denominator;
    if (!x || !x->constant || !dtype_is_real(x->type.dtype))
        return 1;
    double found = 1;
    for (int64_t i = 0; found > 0 && i < onncc_type_elements(&x->type); i++)
        found = with_room_for(found, constant_real(x, i));
    return found;
}

static double of_reciprocals(const value *divisors)
{
    double found = divisors->constant && is_whole_or_binary(divisors);
    for (int64_t i = 0; found > 0 && i < onncc_type_elements(&divisors->type); i++) {
        double divisor = fabs(constant_real(divisors, i));
        found = isfinite(divisor) ? common_multiple(found, fmax(divisor, 1)) : 0;
    }
    return found;
}

/* Padding may leave any part of a window. */
static double of_window_means(const onncc_node *pool)
{
    onncc_ints window = onncc_node_ints(pool, "window");
    double found = 1;
    for (size_t axis = 0; axis < window.count; axis++) {
        bool padded = onncc_node_ints(pool, "before").items[axis] ||
                      onncc_node_ints(pool, "after").items[axis];
        double own = (double)window.items[axis];
        for (int64_t taps = 2; padded && own > 0 && taps < window.items[axis]; taps++)
            own = common_multiple(own, (double)taps);
        found *= own;
    }
    return found;
}

static bool is_rounding(const onncc_node *node)
{
    return text_has_word("floor round", node->op->name) ||
           dtype_is_integer(output_type(node)->dtype);
}

static double denominator_of(const onncc_node *node, const form *const *in)
{
    if (is_rounding(node))
        return 1;
    double found = onncc_node_is(node, "softmax") ? 0 : of_operand(node, in, 0);
    if (is_product(node) || text_has_word("mul dequantise", node->op->name))
        return common_multiple(found * of_operand(node, in, 1), of_operand(node, in, 2));
    if (onncc_node_is(node, "div"))
        return found * of_reciprocals(node->inputs[1].value);
    if (onncc_node_is(node, "avg_pool"))
        return found * of_window_means(node);
    if (onncc_node_is(node, "reduce_mean"))
        return found *
               (double)masked_elements(input_type(node, 0), onncc_node_int(node, "mask", 0));
    for (size_t i = 1; i < node->input_count; i++)
        found = common_multiple(found, of_operand(node, in, i));
    return with_room_for(with_room_for(found, onncc_node_real(node, "min", 0)),
                         onncc_node_real(node, "max", 0));
}

/* Rounding */

/* What the node's own type does to numbers that are multiples of 1 / `denominator`. */
static float_error error_of(builder *b, const onncc_node *node, const form *f, double denominator)
{
    double reach = magnitude(form_range(b, f));
    /* A partial sum may lack the bias. */
    reach += is_product(node) ? magnitude(constant_range(f->sum.offset)) : 0;
    double limit = ldexp(1, output_type(node)->dtype == ONNCC_F32 ? FLT_MANT_DIG : DBL_MANT_DIG);
    if (denominator == 0 || !(reach * denominator < limit))
        return ANY_ERROR;
    if (is_power_of_two(denominator))
        return NO_ERROR;
    return 2 * reach * denominator < limit ? LAST_BIT : ANY_ERROR;
}

static bool has_only_binary_fractions(const onncc_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].value->constant && !is_whole_or_binary(node->inputs[i].value))
            return false;
    return true;
}

static source_traits traits_of(builder *b, const onncc_node *node, const form *const *in,
                               const form *f)
{
    bool starts = onncc_node_is(node, "dequantise");
    source_traits found = {starts ? LINEAR : UNQUANTISED, NO_ERROR, denominator_of(node, in)};
    for (size_t i = 0; !starts && i < node->input_count; i++) {
        const source_traits *own = in[i] ? &in[i]->source : &found;
        found.dialect = own->dialect > found.dialect ? own->dialect : found.dialect;
        found.error = own->error > found.error ? own->error : found.error;
    }
    /* One division is rounded correctly, and choosing among its results adds nothing to that. */
    bool chooses = text_has_word("clamp min max neg reshape transpose slice view broadcast gather "
                                 "max_pool reduce_max",
                                 node->op->name);
    if (found.error == LAST_BIT)
        found.error = is_rounding(node) ? NO_ERROR : chooses ? LAST_BIT : ANY_ERROR;
    float_error own = error_of(b, node, f, found.denominator);
    found.error = own > found.error ? own : found.error;
    /* With a scale such as 0.7, it is the floats' rounding that makes 10 into 7. */
    if (found.error == ANY_ERROR && !is_rounding(node) && !has_only_binary_fractions(node))
        found.denominator = 0;
    return found;
}

static bool is_allowed(const form *f, bool wraps)
{
    if (f->source.dialect == UNQUANTISED)
        return f->source.error != ANY_ERROR && !wraps;
    return f->source.dialect == LINEAR ||
           (f->source.denominator > 0 && magnitude(constant_range(f->sum.offset)) < MAX_WHOLE);
}

const form *form_beside_source(builder *b, const onncc_node *node, const form *const *in,
                               const form *f)
{
    onncc_dtype dtype = output_type(node)->dtype;
    interval range = form_range(b, f);
    bool wraps = !dtype_is_real(dtype) && !interval_within(range, dtype_range(dtype));
    /* Narrow integers may wrap on purpose. A quantised layer's own arithmetic is never meant to. */
    if (wraps && !(f->binding && dtype == ONNCC_I32))
        return NULL;
    form *result = memory_copy(b->job, f, sizeof *f);
    result->source = traits_of(b, node, in, f);
    if (result->source.dialect != LINEAR && (is_product(node) || !is_allowed(result, wraps))) {
        dialect ahead = dialect_after(node->outputs[0]);
        result->source.dialect = ahead > result->source.dialect ? ahead : result->source.dialect;
    }
    if (!is_allowed(result, wraps))
        return NULL;
    if (is_product(node) && !interval_within(f->sum.terms[0].range, dtype_range(ONNCC_I32)))
        onncc_report(b->job, QUANT_WIDENED, node, "its sums could reach %.3g, so they take 64 bits",
                     magnitude(f->sum.terms[0].range));
    else if (wraps && node->op->traits & ELEMENTWISE)
        onncc_report(b->job, QUANT_WIDENED, node,
                     "its result could reach %.3g, so it is computed in 64 bits", magnitude(range));
    return result;
}

bool form_replaces(const form *f)
{
    /* Realising a quotient multiplies by the reciprocal, which is not what the model does. */
    return f->binding && (f->source.dialect == LINEAR || f->source.error != LAST_BIT);
}
