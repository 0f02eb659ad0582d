/* An array only multiplies. So an average becomes a depthwise convolution, after halving the map
 * until its window is small enough, and a rescaling becomes one with a single tap. */
#include <math.h>

#include "eval/builder.h"
#include "mapping/arrays/arrays.h"
#include "mapping/arrays/codings.h"
#include "mapping/passes.h"
#include "passes/passes.h"

/* Of a depthwise layer that is made an ordinary convolution. */
enum { MAX_WIDENED_WEIGHTS = 48 * 1024 };

const onncc_array *array_for(const onncc_platform *platform, onncc_layer_kind kind)
{
    for (size_t i = 0; i < platform->offers.count; i++)
        if (platform->offers.items[i].pattern->kind == kind)
            return platform->offers.items[i].pattern->array;
    return NULL;
}

/* Of (x - zero), over windows along the rows and the columns. `x` has a rank from 2 to 4. */
static value *window_sums(builder *b, value *x, double zero, const onncc_axis *axes)
{
    onncc_type type = x->type;
    size_t count = type.rank == 4 ? 2 : 1;
    int64_t lists[4][2];
    for (size_t i = 0; i < count; i++) {
        onncc_axis a = axes[i];
        lists[0][i] = a.stride;
        lists[1][i] = a.dilation;
        lists[2][i] = a.before;
        lists[3][i] = (int64_t)fmax(onncc_axis_after(a), 0);
    }
    onncc_type filters = {ONNCC_I8, 2 + (int)count, {type.dims[1], 1, axes[0].taps, axes[1].taps}};
    return onncc_build(
        b, "conv",
        ONNCC_VALUES(type.rank == 2 ? insert_axis(b, x, 2) : x, filled(b, &filters, 1),
                     filled(b, &(onncc_type){ONNCC_I32, 1, {type.dims[1]}}, 0)),
        ONNCC_ATTRS(ONNCC_INT_ATTR("groups", type.dims[1]), ONNCC_INT_ATTR("zero", (int64_t)zero),
                    ONNCC_INTS_ATTR("strides", ((onncc_ints){count, lists[0]})),
                    ONNCC_INTS_ATTR("dilations", ((onncc_ints){count, lists[1]})),
                    ONNCC_INTS_ATTR("before", ((onncc_ints){count, lists[2]})),
                    ONNCC_INTS_ATTR("after", ((onncc_ints){count, lists[3]}))));
}

static value *scaled(builder *b, value *sums, k_rescale r, narrowing how)
{
    return build_requantise(b,
                            ONNCC_VALUES(sums, scalar(b, ONNCC_I32, r.multiplier),
                                         scalar_int(b, r.offset), scalar(b, ONNCC_U8, r.shift)),
                            how);
}

value *stored_like(builder *b, value *sums, k_rescale r, const value *x, bool is_bounded)
{
    interval range = stored_range(x);
    value *made = scaled(
        b, sums, r,
        (narrowing){x->type.dtype,
                    {K_HALF_UP, (int64_t)stored_zero(x), (int64_t)range.low, (int64_t)range.high}});
    const work mark = {.reason = "it ends a layer that was added for an array",
                       .is_added = true,
                       .is_bounded = is_bounded};
    if (made)
        made->producer->assignment = memory_copy(b->job, &mark, sizeof mark);
    return made;
}

value *widened(builder *b, value *x, double zero)
{
    static const onncc_axis single_taps[] = {{1, 1, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 0}};
    return window_sums(b, x, zero, single_taps);
}

/* Pools */

static bool is_whole_axis(onncc_axis a)
{
    return a.output == 1 && a.taps == a.input;
}

static bool is_halvable(onncc_axis a)
{
    return a.dilation == 1 && a.before == 0 && onncc_axis_after(a) <= 0 &&
           (is_whole_axis(a) || (a.taps % 2 == 0 && (a.output == 1 || a.stride % 2 == 0)));
}

static bool is_too_large(const onncc_array *array, onncc_axis a)
{
    return (a.taps | array->odd_taps) > array->max_taps ||
           (a.output > 1 && a.stride > array->max_stride);
}

/* Returns the window that sums pairs, and leaves what is then left to do. An odd length is padded
 * at its start, where no spare column needs clearing. */
static onncc_axis halve(onncc_axis *a)
{
    if (a->input == 1)
        return *a;
    int32_t before = is_whole_axis(*a) ? a->input % 2 : 0;
    onncc_axis pairs = {a->input, (a->input + before) / 2, 2, 2, 1, before};
    *a = (onncc_axis){pairs.output, a->output, (a->taps + 1) / 2, (a->stride + 1) / 2, 1, 0};
    return pairs;
}

/* The rescaling of the sums of (x - zero). A pool's padding adds a stored 0, for which its offsets
 * may make up pixel by pixel. False if the rescaling differs between pixels even so. */
static bool read_average(builder *b, const onncc_node *pool, const onncc_node *last, double zero,
                         k_rescale *r)
{
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        if (!last->inputs[i].value->constant ||
            (i != RQ_OFFSET && !is_uniform(last->inputs[i].value)))
            return false;
    *r = (k_rescale){0, (int32_t)constant_int(last->inputs[RQ_MULTIPLIER].value, 0),
                     rescale_shift(last)};
    onncc_type plane = type_of(ONNCC_U8, type_shape(input_type(pool, 0)));
    plane.dims[0] = plane.dims[1] = 1;
    value *taps = cast(b, rebuild(b, pool, ONNCC_VALUES(filled(b, &plane, 1))), ONNCC_F64);
    value *offsets = add(b, with_number(b, "mul", taps, zero * r->multiplier),
                         cast(b, last->inputs[RQ_OFFSET].value, ONNCC_F64));
    if (!offsets || !offsets->constant || input_type(last, RQ_MULTIPLIER)->dtype != ONNCC_I32)
        return false;
    interval range = constant_range(offsets);
    r->offset = llround(range.high);
    return ldexp(range.high - range.low, -r->shift) < 0x1p-8;
}

/* A half or a quarter of such sums are ties. So the stages take turns to round those down, and the
 * last rescaling takes back what is left on average. */
static value *halved(builder *b, value *x, onncc_axis *axes, int stage, k_rescale *r)
{
    onncc_axis pairs[] = {halve(&axes[0]), halve(&axes[1])};
    int shift = pairs[0].taps + pairs[1].taps - 2;
    r->shift -= shift;
    r->offset /= 1 << shift;
    r->offset +=
        (stage % 2 ? 1 : -1) * (int64_t)axes[0].taps * axes[1].taps * r->multiplier / (2 << shift);
    b->job->module->fidelity = QUANTISED;
    return stored_like(b, window_sums(b, x, stored_zero(x), pairs),
                       (k_rescale){-(stage % 2), 32 >> shift, 5}, x, true);
}

static void convolve_pool(onncc_node *pool, const onncc_array *array)
{
    found_layer found;
    onncc_node *last = onncc_value_only_user(pool->outputs[0]);
    if (find_layer(pool, &found) || !onncc_node_is(last, "requantise") || is_sum(last) ||
        !dtype_is_byte(output_type(last)->dtype) ||
        output_type(last)->rank != output_type(pool)->rank)
        return;
    builder *b = onncc_builder_before(last);
    onncc_builder_absorb(b, pool);
    value *x = found.inputs[0];
    double zero = stored_zero(x);
    k_rescale r;
    if (!read_average(b, pool, last, zero, &r)) {
        stay_on_host(pool, "its divisor differs between pixels, as when it leaves out its padding");
        return;
    }
    onncc_axis axes[] = {found.layer.y, found.layer.x};
    for (int stage = 0; x && (is_too_large(array, axes[0]) || is_too_large(array, axes[1])) &&
                        is_halvable(axes[0]) && is_halvable(axes[1]) && r.shift >= 2;
         stage++)
        x = halved(b, x, axes, stage, &r);
    onncc_node_replace(last,
                       x ? scaled(b, window_sums(b, x, zero, axes), r, narrowing_of(last)) : NULL);
    onncc_node_drop(pool);
}

/* The rest */

/* One that is alike for all channels costs the host nothing, if that converts the tensor anyway. */
static void convolve_rescaling(onncc_node *node)
{
    value *x = node->inputs[RQ_X].value;
    bool by_channel = x->type.rank == 3 || x->type.rank == 4;
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++)
        by_channel &=
            node->inputs[i].value->constant && varies_only_along(input_type(node, i), &x->type, 1);
    if (by_channel && dtype_is_byte(x->type.dtype) && dtype_is_byte(output_type(node)->dtype) &&
        (!has_one_rescaling(node) ||
         (comes_from_array(x) && !is_rows(x) && has_array_reader(node->outputs[0]))))
        node_set_input(node, RQ_X, widened(onncc_builder_before(node), x, 0));
}

/* Only an ordinary convolution can read a gathered window. */
static void widen_depthwise(onncc_node *conv, const onncc_array *array)
{
    found_layer found;
    onncc_layer fitted;
    if (find_array_layer(conv, &found) || found.layer.kind != ONNCC_DEPTHWISE ||
        !fit_layer(array, &found, &(fit){0}, &fitted) ||
        onncc_type_elements(input_type(conv, 1)) * found.layer.channels > MAX_WIDENED_WEIGHTS)
        return;
    builder *b = onncc_builder_before(found.last);
    onncc_builder_absorb(b, conv);
    onncc_node_replace(found.last, without_groups(b, &found.product));
    onncc_node_drop(conv);
}

static onncc_outcome as_convolutions(onncc_job *job)
{
    const onncc_array *array = array_for(job->platform, ONNCC_DEPTHWISE);
    ONNCC_EACH_NODE (node, job->module->graph) {
        if (is_sum(node))
            offer_sum(node);
        else if (array && onncc_node_is(node, "sum_pool") && !job->platform->chip.plain_mapping)
            convolve_pool(node, array);
        else if (array && onncc_node_is(node, "requantise"))
            convolve_rescaling(node);
    }
    ONNCC_EACH_NODE (node, job->module->graph)
        if (array && onncc_node_is(node, "conv"))
            widen_depthwise(node, array);
    return ONNCC_CHANGED;
}

const onncc_pass as_convolutions_pass = PASS("as-convolutions", .on_module = as_convolutions);
