/* Convolutions, transposed convolutions and matrix products, each as one CONVOLUTION layer with
 * moves around it. */
#include <math.h>

#include "take.h"

/* Beyond this, an attribute cannot belong to a window that fits. */
enum { FAR = 1 << 15 };

static int32_t limited(int64_t number)
{
    return (int32_t)most(least(number, FAR), -FAR);
}

onncc_axis axis_of(const onncc_node *node, int which)
{
    int index = input_type(node, 0)->rank == 3 ? which - 1 : which;
    if (index < 0)
        return whole_axis(1);
    const window_axis a = window_axis_of(node, index);
    onncc_axis axis = {(int32_t)a.input,  (int32_t)a.output,   limited(a.taps),
                       limited(a.stride), limited(a.dilation), limited(a.before)};
    axis.dilation = axis.taps == 1 ? 1 : axis.dilation;
    axis.stride = axis.output == 1 && !onncc_node_is(node, "conv_transpose") ? 1 : axis.stride;
    return axis;
}

/* The shape of the convolution */

/* The rest of a stride that is too long is a crop, which PDP does in steps of its own. */
static onncc_axis shorten_stride(onncc_axis *axis)
{
    int32_t stride = largest_divisor(axis->stride, DLA_MAX_STRIDE);
    int32_t step = axis->stride / stride;
    onncc_axis crop = {(axis->output - 1) * step + 1, axis->output, 1, step, 1, 0};
    axis->stride = stride;
    axis->output = crop.input;
    return crop;
}

/* Result q * stride + phase of the uncropped deconvolution is result q of that phase's kernel. */
static onncc_axis split_in_phases(onncc_axis *axis)
{
    int32_t stride = axis->stride;
    int32_t taps = (int32_t)dla_ceil(onncc_axis_extent(*axis), stride);
    int32_t first = (int32_t)floor((double)axis->before / stride);
    int32_t count = (int32_t)floor((double)(axis->before + axis->output - 1) / stride) - first + 1;
    onncc_axis crop = {count * stride, axis->output, 1, 1, 1, first * stride - axis->before};
    *axis = (onncc_axis){axis->input, count, taps, 1, 1, taps - 1 - first};
    return crop;
}

static void shape_windows(const onncc_node *node, product *p)
{
    layer *l = &p->d.l;
    l->y = p->block_y = axis_of(node, 0);
    l->x = p->block_x = axis_of(node, 1);
    l->groups = (int32_t)onncc_node_int(node, "groups", 1);
    bool spreads = onncc_node_is(node, "conv_transpose");
    l->phases = spreads ? l->y.stride * l->x.stride : 1;
    p->crop_y = (spreads ? split_in_phases : shorten_stride)(&l->y);
    p->crop_x = (spreads ? split_in_phases : shorten_stride)(&l->x);
}

/* Returns the extent that the convolution reads. It builds nothing. */
static extent shape_product(const onncc_node *node, product *p)
{
    const onncc_type *result = result_type(node);
    bool is_dense = onncc_node_is(node, "matmul");
    *p = (product){{layer_like(CONVOLUTION, onncc_node_input(node, 0))},
                   (int32_t)(is_dense ? last_dim(result) : result->dims[1])};
    layer *l = &p->d.l;
    extent in = is_dense ? shape_dense(node, p) : l->result;
    if (is_dense) {
        p->crop_y = whole_axis(l->y.output);
        p->crop_x = whole_axis(l->x.output);
    } else {
        shape_windows(node, p);
    }
    l->result = (extent){in.batch, (int32_t)least((int64_t)p->channels * l->phases, INT32_MAX),
                         l->y.output, l->x.output};
    l->pad_value =
        (int32_t)onncc_node_int(node, "zero", 0) - storage_offset(input_type(node, 0)->dtype);
    const onncc_type *weights = input_type(node, 1);
    l->macs = onncc_node_is(node, "conv_transpose")
                  ? onncc_type_elements(input_type(node, 0)) *
                        (onncc_type_elements(weights) / weights->dims[0])
                  : onncc_type_elements(result) * (onncc_type_elements(weights) / p->channels);
    return in;
}

/* What is refused */

const char *refuses_window(onncc_axis y, onncc_axis x)
{
    if (most(y.taps, x.taps) > DLA_MAX_KERNEL)
        return "its kernel is larger than 32";
    if (most(y.dilation, x.dilation) > DLA_MAX_DILATION)
        return "its dilation is more than 32";
    if (most(y.stride, x.stride) > DLA_MAX_STRIDE)
        return "its stride is more than 8";
    stretch rows = whole_reach(y);
    stretch columns = whole_reach(x);
    if (rows.count < 1 || columns.count < 1 ||
        most(y.input + rows.before + rows.after, x.input + columns.before + columns.after) >
            2 * DLA_MAX_SIDE)
        return "its windows lie mostly in the padding";
    return NULL;
}

static const char *refuses_weights(const onncc_node *node)
{
    const value *weights = onncc_node_input(node, 1);
    const value *bias = onncc_node_input(node, 2);
    if (!onncc_value_data(weights) || (bias && !onncc_value_data(bias)) ||
        (onncc_node_is(node, "matmul") && input_type(node, 1)->rank != 2))
        return "the DLA multiplies only by one set of constant weights";
    if (dtype_of(result_of(node)) == ONNCC_I32)
        return dtype_of(weights) == ONNCC_I8 && !onncc_node_int(node, "weight_zero", 0)
                   ? NULL
                   : "its weights do not fit i8; quantise them to that, with no zero point";
    if (dtype_of(weights) != ONNCC_F32)
        return "the DLA sums bytes in 32 bits, or halves";
    for (size_t i = 1; i < onncc_node_input_count(node); i++) {
        const float *numbers = onncc_value_data(onncc_node_input(node, i));
        for (int64_t k = 0, count = onncc_type_elements(input_type(node, i)); k < count; k++)
            if (!(fabsf(numbers[k]) <= DLA_HALF_MAX))
                return "its weights are beyond the range of f16";
    }
    return NULL;
}

/* A group's channels may lie across one more atom at each end. */
static const char *refuses_size(const offer *o, const layer *l, extent in)
{
    int precision = precision_of(l->dtype);
    int64_t lanes = in.channels / l->groups;
    if (l->groups > 1)
        lanes = least(in.channels, 2 * lanes + 2 * atom_lanes(o->config, precision));
    int64_t pixel = lanes * dla_precision_bytes(precision);
    int64_t kernel = pixel * l->y.taps * l->x.taps;
    int64_t entries =
        dla_feature_entries(o->config, least(onncc_axis_extent(l->x), in.width), pixel);
    int64_t banks =
        dla_ceil(entries * least(onncc_axis_extent(l->y), in.height), o->config->bank_entries);
    if (kernel > DLA_MAX_KERNEL_BYTES || entries > o->config->max_slice_entries ||
        banks + dla_weight_banks(o->config, kernel) > o->config->banks)
        return "one kernel and one window do not fit the convolution buffer";
    return NULL;
}

static onncc_type type_with(onncc_dtype dtype, extent e)
{
    return (onncc_type){dtype, 4, {e.batch, e.channels, e.height, e.width}};
}

const char *refuses_product(const offer *o, const onncc_node *node)
{
    const char *wrong = refuses_weights(node);
    if (wrong || (!onncc_node_is(node, "matmul") && input_type(node, 0)->rank > 4))
        return wrong ? wrong : "the DLA has two spatial axes";
    onncc_dtype dtype = input_type(node, 0)->dtype;
    if (is_byte(dtype) != (input_type(node, 1)->dtype == ONNCC_I8))
        return "the DLA multiplies bytes or halves";
    product p;
    const layer *l = &p.d.l;
    extent in = shape_product(node, &p);
    onncc_type source = type_with(dtype, in);
    onncc_type result = type_with(dtype, l->result);
    onncc_type spread =
        type_with(dtype, (extent){in.batch, p.channels, p.crop_y.input, p.crop_x.input});
    if ((wrong = refuses_tensor(o, &source)) || (wrong = refuses_tensor(o, &result)) ||
        (wrong = refuses_tensor(o, &spread)) || (wrong = refuses_window(l->y, l->x)))
        return wrong;
    if (l->pad_value < INT8_MIN || l->pad_value > INT8_MAX)
        return "its zero point is not a byte";
    if (p.crop_x.stride > DLA_MAX_POOL)
        return "its stride is no product of two numbers up to 8";
    return refuses_size(o, l, in);
}

/* Building */

/* The tap of the deconvolution that is this tap of a phase's kernel, or -1. */
static int32_t source_tap(onncc_axis source, int32_t taps, int32_t tap, int32_t phase)
{
    int32_t place = (taps - 1 - tap) * source.stride + phase;
    return place % source.dilation || place >= onncc_axis_extent(source) ? -1
                                                                         : place / source.dilation;
}

static value *phase_kernels(const offer *o, const value *weights, const product *p, int64_t depth)
{
    const layer *l = &p->d.l;
    size_t bytes = (size_t)cell_of(dtype_of(weights));
    int32_t filters = p->channels / l->groups;
    onncc_type type = {dtype_of(weights), 4, {l->result.channels, depth, l->y.taps, l->x.taps}};
    char *to = NULL;
    value *made = onncc_build_constant(o->b, &type, (void **)&to);
    const char *from = onncc_value_data(weights);
    for (int64_t i = 0; made && i < type.dims[0] * depth; i++) {
        int32_t phase = (int32_t)(i / depth % l->phases);
        int64_t filter = i / depth / l->phases;
        int64_t plane = (filter / filters * depth + i % depth) * filters + filter % filters;
        for (int32_t tap = 0; tap < l->y.taps * l->x.taps; tap++, to += bytes) {
            int32_t y =
                source_tap(p->block_y, l->y.taps, tap / l->x.taps, phase / p->block_x.stride);
            int32_t x =
                source_tap(p->block_x, l->x.taps, tap % l->x.taps, phase % p->block_x.stride);
            if (y >= 0 && x >= 0)
                memcpy(to,
                       from + (size_t)((plane * p->block_y.taps + y) * p->block_x.taps + x) * bytes,
                       bytes);
        }
    }
    return made;
}

/* Padding that the registers cannot hold, or that fills a window, is put in memory. */
static value *pad_beyond_reach(const offer *o, value *x, layer *l, int which)
{
    onncc_axis *axis = which ? &l->x : &l->y;
    stretch reach = whole_reach(*axis);
    int32_t before =
        (int32_t)most(reach.before - least(onncc_axis_extent(*axis) - 1, DLA_MAX_PAD_BEFORE), 0);
    int32_t after =
        (int32_t)most(reach.after - least(onncc_axis_extent(*axis) - 1, DLA_MAX_PAD_AFTER), 0);
    axis->input += before + after;
    axis->before -= before;
    return padded(o, x, 2 + which, before, after, l->pad_value);
}

static void set_input(const offer *o, draft *d, value *x, value *weights)
{
    d->inputs[0] = pad_beyond_reach(o, pad_beyond_reach(o, x, &d->l, 0), &d->l, 1);
    d->inputs[1] = weights;
    d->input_count = 2;
}

product read_product(const offer *o, const onncc_node *node)
{
    product p;
    extent in = shape_product(node, &p);
    const layer *l = &p.d.l;
    value *x = onncc_node_input(node, 0);
    value *weights = onncc_node_input(node, 1);
    extent kernels = {l->result.channels, in.channels / l->groups, l->y.taps, l->x.taps};
    onncc_builder_absorb(o->b, node);
    if (onncc_node_is(node, "matmul"))
        read_dense(o, &p, &x, &weights);
    else if (onncc_node_is(node, "conv_transpose"))
        weights = phase_kernels(o, weights, &p, kernels.channels);
    set_input(o, &p.d, as_extent(o, x, in), reshape_to(o->b, weights, kernels));
    return p;
}

draft window_sum_draft(const offer *o, value *x, onncc_axis y, onncc_axis columns,
                       int32_t pad_value)
{
    draft d = {layer_like(CONVOLUTION, x)};
    d.l.y = y, d.l.x = columns, d.l.pad_value = pad_value;
    d.l.result.height = y.output, d.l.result.width = columns.output;
    d.l.groups = d.l.result.channels;
    value *one = number(o->b, is_byte(d.l.dtype) ? ONNCC_I8 : ONNCC_F32, 1);
    set_input(o, &d, x, spread_to(o->b, one, (extent){d.l.groups, 1, y.taps, columns.taps}));
    return d;
}

bool is_plain_product(const product *p)
{
    return p->rows == AS_A_BATCH && p->d.l.phases == 1 && p->crop_y.input == p->crop_y.output &&
           p->crop_x.input == p->crop_x.output;
}

value *finish_product(const offer *o, const product *p, value *convolved)
{
    if (convolved && p->rows != AS_A_BATCH)
        return rows_of(o, p, convolved);
    if (convolved && p->d.l.phases > 1)
        convolved = interleaved(o, INTERLEAVE, convolved, p->block_y.stride, p->block_x.stride);
    return convolved ? cropped(o, convolved, p->crop_y, p->crop_x) : NULL;
}
