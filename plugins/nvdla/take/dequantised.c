/* Operators that have no integer form in the core, between a dequantisation and a quantisation. */
#include <math.h>

#include "take.h"

static bool read_meaning(const onncc_node *conversion, meaning *m)
{
    const value *scale = onncc_node_input(conversion, 1);
    const value *zero = onncc_node_input(conversion, 2);
    if (!onncc_value_data(scale) || !onncc_value_data(zero) || !is_byte(dtype_of(zero)) ||
        elements_of(scale) * elements_of(zero) > 1)
        return false;
    *m = (meaning){onncc_value_element(scale, 0),
                   (int32_t)onncc_value_element(zero, 0) - storage_offset(dtype_of(zero))};
    return m->scale > 0;
}

static const char *take_prelu(offer *o, const value *slopes, value *x, meaning in, meaning out)
{
    enum { FINER = 1 << 8 };
    extent own = extent_within(slopes, o->type);
    if (!onncc_value_data(slopes) || own.batch * area_of(own) > 1 ||
        !same_extent(extent_of(x), extent_of_type(o->type)))
        return "SDP takes one constant slope for each channel";
    double largest = 1;
    for (int32_t c = 0; c < own.channels; c++)
        largest = fmax(largest, fabs(onncc_value_element(slopes, c)));
    if (!(largest < 1 << 14))
        return BEYOND_SDP;
    draft d = pointwise_draft(o, x);
    int truncate = 13 - ilogb(largest);
    int16_t *factors = NEW_ARRAY(o->job, int16_t, d.l.result.channels);
    for (int32_t c = 0; c < d.l.result.channels; c++)
        factors[c] = (int16_t)lround(ldexp(element_at(slopes, own, c, 0, 0), truncate));
    d.l.stages[DLA_X1].fields = (dla_sdp_stage){1,
                                                DLA_ALU_SUM,
                                                DLA_USES_ALU | DLA_USES_MUL,
                                                .operand_precision = DLA_INT16,
                                                .alu_operand = -in.zero,
                                                .mul_operand = FINER};
    d.l.stages[DLA_X2] =
        (stage){{1, 0, DLA_USES_MUL, DLA_PER_CHANNEL, DLA_PRELU, 0, (uint8_t)truncate, DLA_INT16},
                .mul = factors};
    d.l.out = convertor_for(in.scale / out.scale / FINER, out.zero);
    return conclude(o, add_draft(o, &d));
}

const char *take_quantise(offer *o)
{
    const onncc_node *middle = onncc_value_producer(input_of(o, 0));
    bool is_lrn = onncc_node_is(middle, "lrn");
    const onncc_node *first =
        is_lrn || onncc_node_is(middle, "prelu") ? producer_of(middle, 0) : NULL;
    meaning in;
    meaning out;
    if (!onncc_node_is(first, "dequantise") || !read_meaning(first, &in) ||
        !read_meaning(o->node, &out))
        return "it rounds floats that the host has";
    const char *wrong = refuses_tensor(o, o->type);
    if (wrong)
        return wrong;
    onncc_builder_absorb(o->b, middle);
    value *x = onncc_node_input(first, 0);
    return is_lrn ? take_byte_lrn(o, middle, x, in, out)
                  : take_prelu(o, onncc_node_input(middle, 1), x, in, out);
}
