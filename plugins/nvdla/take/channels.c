/* Operators across channels: LRN on CDP, and softmax as a task for the CPU. */
#include <math.h>

#include "tables.h"
#include "take.h"

static const char *read_lrn(const offer *o, const onncc_node *lrn, value *x, layer *l)
{
    int64_t reach = onncc_node_int(lrn, "before", 0);
    *l = layer_like(CHANNEL_TABLE, x);
    l->dtype = o->type->dtype;
    l->lrn = (lrn_terms){onncc_node_real(lrn, "factor", 0), onncc_node_real(lrn, "bias", 1),
                         onncc_node_real(lrn, "power", 1)};
    l->cdp = (dla_cdp_op){.in = l->out, .out = l->out, .local_size = (uint8_t)(2 * reach + 1)};
    if (reach != onncc_node_int(lrn, "after", 0) || reach < 1 || reach > 4)
        return "CDP sums 3, 5, 7 or 9 channels";
    if (!(l->lrn.factor > 0 && l->lrn.bias > 0 && l->lrn.power > 0 && l->lrn.power <= 2 &&
          fabs(log2(l->lrn.bias) * l->lrn.power) < 12))
        return "its constants are beyond CDP's table";
    return refuses_tensor(o, o->type);
}

const char *take_float_lrn(offer *o)
{
    layer l;
    const char *wrong = read_lrn(o, o->node, input_of(o, 0), &l);
    if (wrong)
        return wrong;
    l.lut = table_of_half_gains(o->job, l.lrn);
    return conclude(o, add_layer(o, &l, ONNCC_VALUES(as_cube(o, input_of(o, 0)))));
}

const char *take_byte_lrn(offer *o, const onncc_node *lrn, value *x, meaning in, meaning out)
{
    layer l;
    const char *wrong = read_lrn(o, lrn, x, &l);
    if (wrong)
        return wrong;
    double unit = 0;
    l.lrn.factor *= in.scale * in.scale;
    l.lut = table_of_byte_gains(o->job, l.lrn, l.cdp.local_size, &unit);
    l.cdp.in.offset = in.zero;
    l.cdp.out = convertor_for(unit * in.scale / out.scale, out.zero);
    return conclude(o, add_layer(o, &l, ONNCC_VALUES(as_cube(o, x))));
}

#define ONLY_VECTORS "the runtime's softmax takes only vectors of channels"

const char *take_float_softmax(offer *o)
{
    extent e = extent_of_type(o->type);
    int64_t mask = onncc_node_int(o->node, "mask", 0);
    const char *wrong = refuses_tensor(o, o->type);
    if (wrong || area_of(e) > 1 || !(mask >> (o->type->rank > 1) & 1) ||
        (o->type->rank > 1 && mask & 1 && e.batch > 1))
        return wrong ? wrong : ONLY_VECTORS;
    layer l = layer_like(SOFTMAX, input_of(o, 0));
    l.cpu = (dla_cpu_op){DLA_CPU_SOFTMAX, .input_scale = 1, .output_scale = 1};
    return conclude(o, add_layer(o, &l, ONNCC_VALUES(as_cube(o, input_of(o, 0)))));
}

/* The task's results run from 0 to 127 and are rounded down, so SDP stretches them afterwards. */
const char *take_byte_softmax(offer *o, const onncc_node *shares)
{
    enum { WHOLE_BITS = 30 };
    value *x = onncc_node_input(shares, 0);
    extent e = extent_of(x);
    if (area_of(e) > 1 || !same_extent(e, extent_of_type(o->type)))
        return ONLY_VECTORS;
    if (onncc_option_bool(o->job, "fallback"))
        return "the runtime's softmax truncates to 7 bits; -X fallback=false takes it all the same";
    /* The powers fall by the input's scale; the last large one shows it best. */
    int below = 1;
    while (below < 255 && onncc_value_element(onncc_node_input(shares, 1), below + 1) > 1 << 20)
        below++;
    double power = fmax(onncc_value_element(onncc_node_input(shares, 1), below), 1e-9);
    rescaling r = bounds_of_requantise(o, 1);
    read_requantise_at(o, 0, 0, 0, r.scales, r.offsets);
    double steps = ldexp(*r.scales, WHOLE_BITS);
    double reach = fmin(r.max - *r.offsets, steps);
    if (!(steps > 0 && reach > 0))
        return BEYOND_SDP;
    onncc_builder_absorb(o->b, shares);
    layer l = layer_like(SOFTMAX, x);
    l.cpu = (dla_cpu_op){DLA_CPU_SOFTMAX,
                         .input_scale = (float)(-log(ldexp(power, -WHOLE_BITS)) / below),
                         .output_scale = (float)(reach / steps / INT8_MAX)};
    value *coarse = add_layer(o, &l, ONNCC_VALUES(as_cube(o, x)));
    *r.scales = reach / INT8_MAX;
    /* Half a step back up, but for less than would lift the many zeros. */
    *r.offsets += fmin(*r.scales / 2, 0.45);
    value *result = add_rescaled(o, pointwise_draft(o, coarse), r);
    return result ? conclude(o, result) : BEYOND_SDP;
}
