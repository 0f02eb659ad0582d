#include "kit/shapes.h"

#include <math.h>

#include "verify/samples.h"

/* A simulator takes about a second for some tens of millions. */
enum { MOST_MACS = 300000 };
enum { DRAWS_IN_STYLE = 200, MOST_DRAWS = 20000 };

#define ONE_OF(source, ...)           \
    ((int32_t)ONNCC_INTS(__VA_ARGS__) \
         .items[draw_below(source, (int32_t)ONNCC_INTS(__VA_ARGS__).count)])

int32_t draw_below(shape_source *source, int32_t limit)
{
    return (int32_t)(next_random(&source->random) % (uint64_t)limit);
}

static int32_t draw_between(shape_source *source, int32_t least, int32_t most)
{
    return least + draw_below(source, most - least + 1);
}

static bool has_window(onncc_layer_kind kind)
{
    return kind <= ONNCC_SUM_POOL;
}

static int32_t draw_channels(shape_source *source, layer_style style)
{
    switch (style) {
    case SMALLEST:
        return 1;
    case ALIKE:
        return ONE_OF(source, 32, 48, 64);
    case DEEP:
    case DENSE:
        return ONE_OF(source, 64, 65, 100, 127, 128, 129, 256, 257);
    case LARGE:
        return ONE_OF(source, 6, 7, 8, 16);
    default:
        return ONE_OF(source, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 40);
    }
}

/* Without its input and output. */
static onncc_axis draw_window(shape_source *source, layer_style style)
{
    onncc_axis axis = {.taps = 3, .stride = 1, .dilation = style == DILATED ? 2 : 1};
    if (style == POINTWISE || style == DENSE)
        axis.taps = 1;
    else if (style != USUAL && style != DILATED)
        axis.taps =
            style == LOPSIDED ? draw_between(source, 1, 7) : ONE_OF(source, 1, 2, 3, 3, 3, 5);
    if (style == STRIDED || style == LOPSIDED)
        axis.stride = style == STRIDED ? 2 : draw_between(source, 1, 3);
    bool is_centred = style != STRIDED && style != LOPSIDED && style != SMALLEST;
    axis.before = is_centred ? onncc_axis_extent(axis) / 2 : draw_below(source, axis.taps);
    return axis;
}

static onncc_axis lay_window(shape_source *source, layer_style style, onncc_axis axis,
                             int32_t input)
{
    int32_t after = style == LOPSIDED || style == STRIDED ? draw_below(source, axis.taps)
                    : style == SMALLEST                   ? 0
                                                          : axis.before;
    int32_t least = onncc_axis_extent(axis) - axis.before - after;
    axis.input = input > least ? input : least;
    axis.output = (axis.input - least) / axis.stride + 1;
    return axis;
}

static void draw_map(shape_source *source, layer_style style, onncc_layer *layer)
{
    /* Pools have no dilation, and the other kinds no window. */
    layer_style window = !has_window(layer->kind)                            ? POINTWISE
                         : style == DILATED && layer->kind > ONNCC_DEPTHWISE ? USUAL
                                                                             : style;
    onncc_axis y = draw_window(source, style == ONE_ROW ? POINTWISE : window);
    onncc_axis x = style == LOPSIDED || style == ONE_ROW ? draw_window(source, window) : y;
    int32_t longest = style == DENSE || style == SMALLEST ? 1 : style == DEEP ? 3 : 18;
    int32_t rows = style == ONE_ROW ? 1 : draw_between(source, (longest + 3) / 4, longest);
    int32_t columns = style == ONE_ROW ? draw_between(source, 30, 140)
                                       : draw_between(source, (longest + 3) / 4, longest);
    if (style == LARGE) {
        double pixels = (double)source->large_bytes / (layer->channels + layer->filters);
        columns += (int32_t)sqrt(pixels);
        rows = (int32_t)ceil(pixels / columns);
    }
    layer->y = lay_window(source, window, y, rows);
    layer->x = lay_window(source, window, x, columns);
}

static layer_shape draw_any(shape_source *source, onncc_layer_kind kind, layer_style style)
{
    const onncc_pattern *pattern = source->wanted.pattern;
    bool is_unsigned = draw_below(source, 3) == 0;
    onncc_dtype type = is_unsigned ? ONNCC_U8 : ONNCC_I8;
    onncc_layer layer = {.kind = kind, .input_types = {type, type}, .result_type = type};
    layer.variant = pattern ? pattern->variant : 0;
    layer.is_ternary = pattern && pattern->arithmetic && pattern->arithmetic->ternary;
    layer.input_count = kind == ONNCC_RESCALE && draw_below(source, 4) ? 2 : 1;
    layer.batch = style == BATCHED ? draw_between(source, 2, 3) : 1;
    /* With one channel, a depthwise layer would be an ordinary one. */
    layer.channels = draw_channels(source, style) + (style == SMALLEST && kind == ONNCC_DEPTHWISE);
    layer.filters = kind == ONNCC_CONVOLUTION ? draw_channels(source, style) : layer.channels;
    bool flips = kind == ONNCC_RESCALE && style == ALIKE;
    if (flips) {
        layer.input_count = 1;
        layer.result_type = is_unsigned ? ONNCC_I8 : ONNCC_U8;
    }
    layer.zero = layer.min = layer.result_type == ONNCC_U8 ? 0 : INT8_MIN;
    layer.max = layer.min + UINT8_MAX;
    draw_map(source, style, &layer);
    /* A lone result is as likely as not to be 0 once it is rectified. */
    return (layer_shape){layer, style, draw_below(source, 2) && style != SMALLEST, flips};
}

static bool is_quick(const layer_shape *shape)
{
    const onncc_layer *l = &shape->layer;
    double taps = l->y.taps * l->x.taps * (l->kind == ONNCC_CONVOLUTION ? l->channels : 1);
    double results = (double)l->batch * l->y.output * l->x.output * l->filters;
    return shape->style == LARGE ? taps < 80 : taps * results <= MOST_MACS;
}

/* As from the partitioner, a pattern hears the numbers of every layer but a product. */
static bool is_wanted(const shape_source *source, const layer_shape *shape)
{
    static const int8_t entries[256];
    static const onncc_rescale unchanged = {.multiplier = 1};
    static const onncc_rescale halved = {.multiplier = 1 << 30, .shift = 31};
    const offer *by = &source->wanted;
    onncc_layer layer = shape->layer;
    if (layer.kind > ONNCC_DEPTHWISE)
        layer.rescales = shape->flips ? &unchanged : &halved;
    if (layer.kind == ONNCC_LOOKUP)
        layer.weights = entries;
    if (!by->pattern || !by->pattern->refuses)
        return true;
    if (by->module->unsigned_inputs && layer.kind <= ONNCC_DEPTHWISE)
        layer.input_types[0] = ONNCC_U8;
    return !by->pattern->refuses(&layer);
}

layer_shape draw_shape(shape_source *source, onncc_layer_kind kind, layer_style style)
{
    for (int draw = 0; draw < MOST_DRAWS; draw++) {
        layer_style tried = draw < DRAWS_IN_STYLE ? style : (layer_style)draw_below(source, LARGE);
        layer_shape shape = draw_any(source, kind, tried);
        if (is_quick(&shape) && is_wanted(source, &shape))
            return shape;
    }
    /* It may go by the weights, which it has not been shown. */
    for (;;) {
        layer_shape shape = draw_any(source, kind, style % 2 ? style : ALIKE);
        if (is_quick(&shape))
            return shape;
    }
}
