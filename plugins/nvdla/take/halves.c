/* Arithmetic in f16, as steps of SDP. X1 and X2 each have an ALU, a multiplier and a ReLU, in that
 * order. A step goes after the last one that is in use, or else begins a layer of its own. */
#include <math.h>

#include "take.h"

typedef struct {
    int uses, alu, activation;
    value *operand;
    double sign; /* of a constant; 0 stands for its reciprocal */
} step;

static double constant_at(const step *s, extent own, int32_t channel, int32_t y, int32_t x)
{
    double given = element_at(s->operand, own, channel, y, x);
    return s->sign != 0 ? given * s->sign : 1 / given;
}

static int mode_of(extent own)
{
    return area_of(own) > 1 ? DLA_PER_ELEMENT : own.channels > 1 ? DLA_PER_CHANNEL : DLA_PER_LAYER;
}

static const char *refuses_step(const offer *o, const step *s)
{
    if (!s->operand || !onncc_value_data(s->operand))
        return s->operand ? refuses_operand(o, s->operand) : NULL;
    extent own = extent_within(s->operand, o->type);
    if (own.batch > 1 || (own.height > 1 && own.height != extent_of_type(o->type).height))
        return "its constant varies along an axis that SDP does not have";
    double largest = 0;
    for (int64_t i = 0; i < own.channels * area_of(own); i++) {
        double size = fabs(constant_at(s, (extent){1, 1, 1, INT32_MAX}, 0, 0, (int32_t)i));
        largest = size <= DLA_HALF_MAX ? fmax(largest, size) : INFINITY;
    }
    bool too_small = s->uses == DLA_USES_MUL && largest > 0 && largest < 0x1p-17;
    return largest > DLA_HALF_MAX || too_small ? "its constant is beyond the range of f16" : NULL;
}

static void set_constant(const offer *o, const draft *d, stage *to, const step *s, extent own)
{
    extent e = d->l.result;
    to->fields.mode = (uint8_t)most(to->fields.mode, mode_of(own));
    int64_t area = to->fields.mode == DLA_PER_ELEMENT ? area_of(e) : 1;
    int16_t *halves = NEW_ARRAY(o->job, int16_t, e.channels * area);
    for (int64_t i = 0; i < e.channels * area; i++)
        halves[i] = (int16_t)dla_half_from_float((float)constant_at(s, own, (int32_t)(i / area),
                                                                    (int32_t)(i % area / e.width),
                                                                    (int32_t)(i % area % e.width)));
    if (s->uses == DLA_USES_ALU)
        to->alu = halves, to->fields.alu_operand = (uint16_t)*halves;
    else
        to->mul = halves, to->fields.mul_operand = (uint16_t)*halves;
    to->fields.operand_precision = DLA_FP16;
}

/* One mode serves both operands of a stage, and PReLU needs its stage alone. */
static bool fits_after(const stage *used, const step *s, extent own)
{
    const dla_sdp_stage *f = &used->fields;
    if (!f->enable || f->activation)
        return !f->enable;
    return !s->uses || (s->uses == DLA_USES_MUL && !s->activation && f->uses == DLA_USES_ALU &&
                        !used->input && onncc_value_data(s->operand) &&
                        f->mode != DLA_PER_ELEMENT && mode_of(own) != DLA_PER_ELEMENT);
}

/* `whole` is what the operand broadcasts to. */
static bool add_step(const offer *o, draft *d, const step *s, const onncc_type *whole)
{
    extent own = s->operand ? extent_within(s->operand, whole) : (extent){1, 1, 1, 1};
    stage *to = &d->l.stages[d->l.stages[DLA_X2].fields.enable ? DLA_X2 : DLA_X1];
    to += !fits_after(to, s, own);
    if (to == &d->l.stages[DLA_Y] || d->l.stages[DLA_Y].fields.enable)
        return false;
    to->fields.enable = 1;
    to->fields.uses |= (uint8_t)s->uses;
    to->fields.alu = s->uses == DLA_USES_ALU ? (uint8_t)s->alu : to->fields.alu;
    to->fields.activation = (uint8_t)s->activation;
    if (s->operand && onncc_value_data(s->operand))
        set_constant(o, d, to, s, own);
    else if (s->operand)
        set_tensor_operand(o, d, to, s->operand);
    return true;
}

static value *add_steps(const offer *o, draft d, const step *steps, size_t count,
                        const onncc_type *whole)
{
    for (const step *s = steps; s < steps + count; s++) {
        if (add_step(o, &d, s, whole))
            continue;
        d = pointwise_draft(o, d.grown && s == steps ? result_of(d.grown) : add_draft(o, &d));
        add_step(o, &d, s, whole);
    }
    return add_draft(o, &d);
}

static step adding(value *operand, double sign)
{
    return (step){DLA_USES_ALU, DLA_ALU_SUM, .operand = operand, sign};
}

static step times(value *operand, double sign)
{
    return (step){DLA_USES_MUL, .operand = operand, sign};
}

/* A half just above 1, with which the quotient is nearly a half too. The product of those two has
 * about 18 bits of the number. */
static float cofactor_of(double wanted)
{
    float best = 1;
    double lowest = INFINITY;
    for (int i = 0; i < 128 && lowest > 0; i++) {
        float tried = 1 + (float)i * 0x1p-10F;
        double error =
            fabs((double)dla_half_to_float(dla_half_from_float((float)(wanted / tried))) * tried -
                 wanted);
        best = error < lowest ? tried : best;
        lowest = fmin(error, lowest);
    }
    return best;
}

/* One factor for a whole convolution takes both multipliers, which together miss it by far less. */
value *add_scaling(const offer *o, draft d, value *factors)
{
    extent e = d.l.result;
    step steps[] = {times(factors, 1), {0}};
    bool is_split = d.l.kind != POINTWISE && onncc_value_type(factors)->rank == 0;
    if (is_split) {
        float first = cofactor_of(onncc_value_element(factors, 0));
        steps[0].sign = 1.0 / first;
        steps[1] = times(number(o->b, ONNCC_F32, first), 1);
    }
    return add_steps(o, d, steps, 1 + (size_t)is_split,
                     &(onncc_type){ONNCC_F32, 4, {e.batch, e.channels, e.height, e.width}});
}

/* Products */

/* Gemm's bias is a node after the product. It must join it before any transposition does. */
static value *bias_after(offer *o)
{
    onncc_node *sum = onncc_value_only_user(result_of(o->node));
    value *bias = onncc_node_is(sum, "add") ? onncc_node_input(sum, 1) : NULL;
    bias = bias && !onncc_value_data(bias) ? onncc_node_input(sum, 0) : bias;
    const onncc_type *type = bias && onncc_value_data(bias) ? onncc_value_type(bias) : NULL;
    int64_t channels = last_dim(o->type);
    step s = adding(bias, 1);
    if (!type || !type->rank || type->rank > o->type->rank || last_dim(type) != channels ||
        onncc_type_elements(type) != channels || refuses_step(o, &s))
        return NULL;
    o->node = sum;
    o->b = onncc_builder_before(sum);
    return bias;
}

/* A power of two that lifts a kernel of tiny weights clear of the subnormal halves, as far as its
 * bias allows. */
static float smallness_of(const float *weights, int64_t count, double bias)
{
    float largest = (float)ldexp(fabs(bias), -22);
    for (int64_t i = 0; i < count; i++)
        largest = fabsf(weights[i]) > largest ? fabsf(weights[i]) : largest;
    return largest > 0 ? ldexpf(1, (int)most(least(ilogbf(largest) + 8, 0), -14)) : 1;
}

/* A bias's rounding error is the same in every pixel, and is most of what a deep network loses in
 * f16. So X1 multiplies by each bias's cofactor, which the bias and its kernel are divided by. */
static value *add_biased(const offer *o, draft d, const value *bias)
{
    int32_t kernels = d.l.result.channels;
    float *biases = NEW_ARRAY(o->job, float, kernels);
    float *cofactors = NEW_ARRAY(o->job, float, kernels);
    const onncc_type *shape = onncc_value_type(d.inputs[1]);
    const float *given = onncc_value_data(d.inputs[1]);
    float *divided = NULL;
    bool is_plain = true;
    if (!(d.inputs[1] = onncc_build_constant(o->b, shape, (void **)&divided)))
        return NULL;
    for (int64_t k = 0, size = onncc_type_elements(shape) / kernels; k < kernels; k++) {
        double wanted = bias ? onncc_value_element(bias, k / d.l.phases) : 0;
        float smallness = smallness_of(given + k * size, size, wanted);
        cofactors[k] = cofactor_of(wanted / smallness) * smallness;
        biases[k] = (float)(wanted / cofactors[k]);
        is_plain &= wanted == 0 && cofactors[k] == 1;
        for (int64_t i = k * size; i < (k + 1) * size; i++)
            divided[i] = given[i] / cofactors[k];
    }
    onncc_type type = {ONNCC_F32, 2, {1, kernels}};
    step steps[] = {adding(constant_from(o->b, type, biases), 1),
                    times(constant_from(o->b, type, cofactors), 1)};
    return add_steps(o, d, steps, is_plain ? 0 : 2, &type);
}

const char *take_float_product(offer *o)
{
    const onncc_node *node = o->node;
    const char *wrong = refuses_product(o, node);
    if (wrong)
        return wrong;
    value *bias = onncc_node_is(node, "matmul") ? bias_after(o) : onncc_node_input(node, 2);
    product p = read_product(o, node);
    return conclude(o, finish_product(o, &p, add_biased(o, p.d, bias)));
}

/* Element-wise operators */

typedef struct {
    value *x;
    step steps[4];
    size_t count;
} recipe;

static value *real(const offer *o, double number_given)
{
    return number(o->b, ONNCC_F32, number_given);
}

static void add_bound(const offer *o, recipe *r, int alu, double bound)
{
    if (alu == DLA_ALU_MAX && bound == 0)
        r->steps[r->count++] = (step){.activation = DLA_RELU};
    else if (alu == DLA_ALU_MAX ? bound > -DLA_HALF_MAX : bound < DLA_HALF_MAX)
        r->steps[r->count++] = (step){DLA_USES_ALU, alu, .operand = real(o, bound), 1};
}

static bool read_unary(const offer *o, recipe *r)
{
    const onncc_node *node = o->node;
    bool is_gate = onncc_node_is(node, "hard_sigmoid");
    double slope = onncc_node_is(node, "abs") ? -1 : onncc_node_real(node, "slope", 0);
    *r = (recipe){input_of(o, 0)};
    if (is_gate) {
        r->steps[r->count++] = times(real(o, slope), 1);
        r->steps[r->count++] = adding(real(o, onncc_node_real(node, "offset", 0)), 1);
    }
    if (is_gate || onncc_node_is(node, "clamp")) {
        add_bound(o, r, DLA_ALU_MAX, is_gate ? 0 : onncc_node_real(node, "min", -INFINITY));
        add_bound(o, r, DLA_ALU_MIN, is_gate ? 1 : onncc_node_real(node, "max", INFINITY));
    } else if (onncc_node_is(node, "neg")) {
        r->steps[r->count++] = times(real(o, -1), 1);
    } else if (is_one_of(node, "leaky_relu abs prelu")) {
        value *slopes = input_of(o, 1) ? input_of(o, 1) : real(o, slope);
        r->steps[r->count++] = (step){DLA_USES_MUL, 0, DLA_PRELU, slopes, 1};
    } else {
        return false;
    }
    return true;
}

/* With the operand on this side as the one that passes through SDP. */
static bool read_binary(const offer *o, size_t side, recipe *r)
{
    value *other = input_of(o, !side);
    bool is_constant = other && onncc_value_data(other);
    *r = (recipe){input_of(o, side), .count = 1};
    if (onncc_node_is(o->node, "add") || (onncc_node_is(o->node, "sub") && !side && is_constant))
        r->steps[0] = adding(other, onncc_node_is(o->node, "add") ? 1 : -1);
    else if (onncc_node_is(o->node, "sub") && side)
        *r = (recipe){r->x, {times(real(o, -1), 1), adding(other, 1)}, 2};
    else if (onncc_node_is(o->node, "sub"))
        *r = (recipe){r->x, {times(real(o, -1), 1), adding(other, 1), times(real(o, -1), 1)}, 3};
    else if (onncc_node_is(o->node, "mul") ||
             (onncc_node_is(o->node, "div") && !side && is_constant))
        r->steps[0] = times(other, onncc_node_is(o->node, "mul"));
    else if (onncc_node_is(o->node, "max") || onncc_node_is(o->node, "min"))
        r->steps[0] =
            (step){DLA_USES_ALU, onncc_node_is(o->node, "max") ? DLA_ALU_MAX : DLA_ALU_MIN,
                   .operand = other, 1};
    else
        return false;
    return true;
}

static const char *refuses_recipe(const offer *o, const recipe *r)
{
    const char *wrong = refuses_tensor(o, o->type);
    for (size_t i = 0; i < r->count && !wrong; i++)
        wrong = refuses_step(o, &r->steps[i]);
    bool is_whole =
        same_extent(extent_of(r->x), extent_of_type(o->type)) && !onncc_value_data(r->x);
    return wrong ? wrong : is_whole ? NULL : "SDP broadcasts only one of two tensors";
}

/* The best side is the one whose layer has room, and then the one with the fewest steps. */
const char *take_arithmetic(offer *o)
{
    const char *wrong =
        onncc_format(o->job, "no engine of the DLA computes %s", onncc_node_op(o->node));
    recipe best = {0};
    size_t lowest = SIZE_MAX;
    for (size_t side = 0; side < onncc_node_input_count(o->node); side++) {
        recipe r;
        draft d;
        if (!(read_binary(o, side, &r) || (!side && read_unary(o, &r))))
            continue;
        const char *refusal = refuses_recipe(o, &r);
        wrong = refusal && (!side || !onncc_value_data(r.x)) ? refusal : wrong;
        bool joins = reopen(o, r.x, 1, &d) && !d.l.stages[DLA_X2].fields.enable &&
                     !d.l.stages[DLA_Y].fields.enable;
        size_t cost = 2 * r.count + !joins;
        if (!refusal && cost <= lowest)
            best = r, lowest = cost;
    }
    if (!best.x)
        return wrong;
    draft d;
    if (!reopen(o, best.x, 1, &d))
        d = pointwise_draft(o, best.x);
    return conclude(o, add_steps(o, d, best.steps, best.count, o->type));
}
