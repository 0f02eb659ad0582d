#include "mapping/arrays/codings.h"

#include <math.h>

#include "mapping/work.h"

#define MAX_FACTOR 4
#define HEADROOM 1.25
/* A byte's own range is one step longer below 0 than above. */
#define NEARLY_EVEN 0.01
enum { COARSE_STEPS = 64 };

static narrowing narrowing_before(const value *x)
{
    const onncc_node *maker = value_storage(x)->producer;
    if (onncc_node_is(maker, "max_pool"))
        return narrowing_before(maker->inputs[0].value);
    const value *limit =
        onncc_node_is(maker, "min") || onncc_node_is(maker, "max") ? maker->inputs[1].value : NULL;
    if (limit && limit->constant && is_uniform(limit)) {
        narrowing how = narrowing_before(maker->inputs[0].value);
        double (*apply)(double, double) = onncc_node_is(maker, "min") ? fmin : fmax;
        how.params.min = (int64_t)apply((double)how.params.min, constant_real(limit, 0));
        how.params.max = (int64_t)apply((double)how.params.max, constant_real(limit, 0));
        return how;
    }
    onncc_dtype dtype = x->type.dtype;
    return onncc_node_is(maker, "requantise")
               ? narrowing_of(maker)
               : (narrowing){dtype,
                             {K_HALF_UP, x->encoding ? x->encoding->zero : 0, dtype_min(dtype),
                              dtype_max(dtype)}};
}

interval stored_range(const value *x)
{
    k_requantise_params p = narrowing_before(x).params;
    return (interval){(double)p.min, (double)p.max};
}

double stored_zero(const value *x)
{
    interval range = stored_range(x);
    return fmin(fmax((double)narrowing_before(x).params.zero, range.low), range.high);
}

static double span_of(interval range)
{
    return fmax(range.high - range.low, 1);
}

static const work *mark_on(const value *x)
{
    const onncc_node *maker = value_storage(x)->producer;
    return maker && maker->assignment ? maker->assignment : NULL;
}

bool is_bounded(const value *x)
{
    return mark_on(x) && mark_on(x)->is_bounded;
}

bool is_faint(const value *x)
{
    return mark_on(x) && mark_on(x)->is_faint;
}

bool is_coarse(const value *x)
{
    return span_of(stored_range(x)) < COARSE_STEPS && !(mark_on(x) && mark_on(x)->is_added);
}

bool can_align(const value *x, double zero)
{
    interval range = stored_range(x);
    return zero == range.low || is_bounded(x) ||
           fabs(range.low + range.high - 2 * zero) <= span_of(range) * NEARLY_EVEN;
}

interval signed_range(int bits)
{
    return (interval){-ldexp(1, bits - 1), ldexp(1, bits - 1) - 1};
}

/* The largest gain at which `old` fits the room, with the pivot at `zero`. */
static double gain_within(interval old, double pivot, double zero, interval room)
{
    return fmin(old.high > pivot ? (room.high - zero) / (old.high - pivot) : INFINITY,
                old.low < pivot ? (room.low - zero) / (old.low - pivot) : INFINITY);
}

static storage stretched(interval old, double pivot, bool aligned, interval room, double most)
{
    double gain = aligned ? gain_within(old, pivot, 0, room) : span_of(room) / span_of(old);
    gain = fmin(gain, most);
    return (storage){{pivot, gain, aligned ? 0 : llround(room.low + (pivot - old.low) * gain)},
                     room};
}

storage storage_of_result(const value *x, double pivot, bool aligned, const onncc_arithmetic *math)
{
    interval old = stored_range(x);
    interval rectified = {0, ldexp(1, math->rectified_bits) - 1};
    interval room = signed_range(math->result_bits);
    bool rectifies = aligned ? pivot == old.low
                             : math->rectified_bits >= math->result_bits ||
                                   (old.low == 0 && old.high == rectified.high);
    return stretched(old, pivot, aligned, rectifies && math->rectified_bits ? rectified : room,
                     is_coarse(x) ? 1 : UINT8_MAX);
}

storage storage_of_input(const value *x, double pivot, bool aligned, const onncc_arithmetic *math)
{
    interval old = stored_range(x);
    old = (interval){fmin(old.low, pivot), fmax(old.high, pivot)};
    interval room = signed_range(math->input_bits);
    if (!aligned && interval_within(old, room))
        return (storage){{pivot, 1, llround(pivot)}, room};
    return stretched(old, pivot, aligned, room, 1);
}

storage storage_of_term(const value *x, double gain, const onncc_arithmetic *math)
{
    interval room = signed_range(math->input_bits);
    double pivot = stored_zero(x);
    double end = gain < 0 ? room.high : room.low;
    return (storage){{pivot, gain, llround(end + (pivot - stored_range(x).low) * gain)}, room};
}

/* A larger channel has finer steps, and its readers coarser weights. The two errors balance at the
 * square root, which also leaves room for what the samples missed. A model that is defined in
 * integers is best served by its own steps. */
void spread_channels(onncc_job *job, const channel_survey *seen, storage *s)
{
    double *factors = NEW_ARRAY(job, double, seen->lows.count);
    for (size_t i = 0; i < seen->lows.count; i++) {
        double gain = gain_within((interval){seen->lows.items[i], seen->highs.items[i]},
                                  s->code.pivot, (double)s->code.zero, s->range);
        factors[i] = fmin(sqrt(fmax(gain / s->code.gain, 1)), MAX_FACTOR);
        if (is_defined_exactly(seen->tensor->producer))
            factors[i] = fmax(fmin(gain / HEADROOM, 1) / s->code.gain, 1);
    }
    s->code.factors = factors;
    s->code.axis = seen->axis;
}

bool is_as_it_was(const value *x, const storage *s)
{
    return x->type.dtype == ONNCC_I8 && s->code.gain == 1 && !s->code.factors &&
           s->code.pivot == (double)s->code.zero;
}

static value *rescaled(builder *b, value *x, value *scale, value *offset, narrowing how)
{
    how.params.rounding = K_HALF_UP;
    scaled_sum sum = {1,
                      {{x, dtype_range(x->type.dtype), scale}},
                      with_number(b, "sub", offset, (double)how.params.zero)};
    return build_rescale(b, &sum, how, &(bool){true});
}

value *encode(builder *b, value *x, const storage *s)
{
    const coding *c = &s->code;
    return rescaled(b, x, scalar(b, ONNCC_F64, c->gain),
                    scalar(b, ONNCC_F64, (double)c->zero - c->pivot * c->gain),
                    (narrowing){ONNCC_I8, {0, 0, (int64_t)s->range.low, (int64_t)s->range.high}});
}

value *decode(builder *b, value *bytes, const storage *s, const value *x)
{
    const coding *c = &s->code;
    value *scale = constant_zeros(
        b->job, &(onncc_type){ONNCC_F64, c->factors != NULL, {x->type.dims[c->axis]}});
    for (int64_t i = 0; i < onncc_type_elements(&scale->type); i++)
        constant_set_real(scale, i, 1 / gain_of(c, i));
    scale = c->factors ? on_axis(b, scale, c->axis, x->type.rank) : scale;
    value *offset = number_with(b, "sub", c->pivot, with_number(b, "mul", scale, (double)c->zero));
    return rescaled(b, bytes, scale, offset, narrowing_before(x));
}
