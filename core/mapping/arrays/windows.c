/* An array takes small windows with one stride. Taps of zero make up for dilation, even sizes and
 * one-sided padding. For any other window the host gathers the input into phases, over which it is
 * a small one with a stride of 1. */
#include "mapping/arrays/arrays.h"

enum { MAX_PHASES = 256 };

bool reads_padding(const onncc_layer *l)
{
    return l->y.before > 0 || l->x.before > 0 || onncc_axis_after(l->y) > 0 ||
           onncc_axis_after(l->x) > 0;
}

static int32_t larger(int32_t left, int32_t right)
{
    return left > right ? left : right;
}

static int32_t spare_columns(const onncc_array *array, int32_t columns)
{
    return array->planar ? (int32_t)align_up((size_t)columns, (size_t)array->multiple) - columns
                         : 0;
}

/* Adds the taps of zero. False if the array cannot take the result. */
static bool widen_axis(const onncc_array *array, bool is_columns, onncc_axis *a, axis_fit *f)
{
    int32_t spare = is_columns ? spare_columns(array, a->input) : 0;
    bool is_even = is_columns && array->equal_sides;
    int32_t before = larger(a->before, is_even ? larger(onncc_axis_after(*a) - spare, 0) : 0);
    bool touches_input =
        a->before < onncc_axis_extent(*a) && onncc_axis_after(*a) < onncc_axis_extent(*a);
    f->lead = before - a->before;
    f->spacing = a->dilation;
    a->taps = (f->lead + onncc_axis_extent(*a)) | array->odd_taps;
    a->dilation = 1;
    a->before = before;
    return touches_input && a->taps <= array->max_taps && before <= array->max_padding &&
           (is_even || onncc_axis_after(*a) - spare <= array->max_padding);
}

static bool widen_window(const onncc_array *array, onncc_layer *l, fit *f)
{
    int32_t spare = spare_columns(array, l->x.input);
    l->cleared_columns = larger(onncc_axis_after(l->x) < spare ? onncc_axis_after(l->x) : spare, 0);
    if (l->y.output == 1)
        l->y.stride = l->x.output == 1 ? 1 : l->x.stride;
    if (l->x.output == 1)
        l->x.stride = l->y.stride;
    return l->y.stride == l->x.stride && l->y.stride <= array->max_stride &&
           widen_axis(array, false, &l->y, &f->y) && widen_axis(array, true, &l->x, &f->x);
}

static sampling padded(onncc_axis *a)
{
    sampling s = {1, 0, 1, a->before};
    a->input = (a->output - 1) * a->stride + onncc_axis_extent(*a);
    a->before = 0;
    return s;
}

/* A phase for each step of the stride if that leaves few enough taps, or else for each tap. */
static sampling in_phases(const onncc_array *array, onncc_axis *a)
{
    sampling s = {a->stride < a->taps ? a->stride : a->taps, 1, a->stride, a->before};
    onncc_axis rest = {0, a->output, (a->taps - 1) / (int32_t)s.phases + 1, 1, a->dilation, 0};
    if ((a->dilation > 1 && a->stride > 1) ||
        (onncc_axis_extent(rest) | array->odd_taps) > array->max_taps) {
        s.phases = a->taps;
        s.phase_step = a->dilation;
        rest.taps = rest.dilation = 1;
    }
    rest.input = a->output - 1 + onncc_axis_extent(rest);
    *a = rest;
    return s;
}

static const char *rewrite_window(const onncc_array *array, fit *f, onncc_layer *l)
{
    const onncc_layer given = *l;
    f->y.source = f->x.source = AS_IT_IS;
    if (!f->gathers && widen_window(array, l, f))
        return NULL;
    *l = given;
    f->gathers = true;
    f->y.source = padded(&l->y);
    f->x.source = padded(&l->x);
    if (widen_window(array, l, f))
        return NULL;
    *l = given;
    f->y.source = in_phases(array, &l->y);
    f->x.source = in_phases(array, &l->x);
    int64_t phases = f->y.source.phases * f->x.source.phases;
    if (phases > (l->kind == ONNCC_DEPTHWISE ? 1 : MAX_PHASES) ||
        phases * l->channels > INT32_MAX / 2 || !widen_window(array, l, f))
        return "it has no window or stride like this";
    l->channels *= (int32_t)phases;
    return NULL;
}

static void dims_of(const onncc_layer *l, bool of_result, int64_t *dims)
{
    dims[BATCH] = l->batch;
    dims[CHANNEL] = of_result ? l->filters : l->channels;
    dims[ROW] = of_result ? l->y.output : l->y.input;
    dims[COLUMN] = of_result ? l->x.output : l->x.input;
}

const char *fit_layer(const onncc_array *array, const found_layer *found, fit *f,
                      onncc_layer *fitted)
{
    int64_t dims[LAYOUT_AXES];
    *fitted = found->layer;
    dims_of(fitted, false, dims);
    f->dense_input = dense_layout(dims, found->channels_first);
    dims_of(fitted, true, dims);
    f->dense_result = dense_layout(dims, found->channels_first);
    f->pads = reads_padding(fitted);
    if (f->turned.transposed) {
        fitted->y = found->layer.x;
        fitted->x = found->layer.y;
    }
    if (f->turned.mirrored)
        fitted->x.before = onncc_axis_after(fitted->x);
    const char *wrong = rewrite_window(array, f, fitted);
    f->fills = f->gathers || fitted->cleared_columns;
    dims_of(fitted, false, dims);
    f->input = array_layout(array, dims);
    dims_of(fitted, true, dims);
    f->result = as_meant(array_layout(array, dims), f->turned);
    return wrong;
}

const int8_t *fitted_weights(onncc_job *job, const fit *f, const onncc_layer *layer,
                             const onncc_layer *fitted)
{
    bool is_depthwise = layer->kind == ONNCC_DEPTHWISE;
    int64_t channels = is_depthwise ? 1 : layer->channels;
    int64_t phases = f->y.source.phases * f->x.source.phases;
    int64_t depth = (int64_t)fitted->y.taps * fitted->x.taps * channels * phases;
    int8_t *weights = NEW_ARRAY(job, int8_t, (size_t)(depth * layer->filters));
    const int8_t *from = layer->weights;
    int32_t taps = layer->y.taps * layer->x.taps;
    int32_t width = f->turned.transposed ? layer->y.taps : layer->x.taps;
    for (int64_t i = 0; i < (int64_t)layer->filters * taps; i++) {
        int64_t given[] = {i % taps / layer->x.taps, i % layer->x.taps};
        int64_t column = given[!f->turned.transposed];
        int64_t y = f->y.lead + given[f->turned.transposed] * f->y.spacing;
        int64_t x = f->x.lead + (f->turned.mirrored ? width - 1 - column : column) * f->x.spacing;
        int64_t tap = y / f->y.source.phases * fitted->x.taps + x / f->x.source.phases;
        int64_t phase = y % f->y.source.phases * f->x.source.phases + x % f->x.source.phases;
        for (int64_t c = 0; c < channels; c++)
            weights[i / taps * depth + (tap * channels + c) * phases + phase] = *from++;
    }
    return weights;
}

conversion entering(const fit *f, const layout *source)
{
    return (conversion){*source, f->input, f->turned, f->y.source, f->x.source, f->fills};
}

conversion leaving(const fit *f)
{
    return (conversion){f->result, f->dense_result, .rows = AS_IT_IS, AS_IT_IS};
}

bool is_direct(const fit *maker, const fit *reader)
{
    layout seen = as_seen(maker->result, reader->turned);
    return !reader->gathers && same_layout(&maker->dense_result, &reader->dense_input) &&
           same_layout(&seen, &reader->input);
}
