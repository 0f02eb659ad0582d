/* Integer models are in the QDQ dialect, and so need no calibration. Each layer's weights are
 * scaled so that its results spread over their range, since constant or saturated ones prove
 * nothing. */
#include "kit/specimen.h"

#include <math.h>

#include "support/text.h"
#include "verify/samples.h"

/* Of a quantised tensor's range, in units of the root mean square of its numbers. */
#define HEADROOM 3.0

typedef struct {
    onncc_job *job;
    shape_source source;
    bool in_bytes;
    int names;
    text inputs, body, results;
} specimen;

typedef struct {
    const char *real;
    const char *stored, *coding; /* in an integer model: its bytes; their scale and zero point */
    double scale, spread;        /* the second is a root mean square */
    int zero;
} activation;

ONNCC_PRINTF(2, 3) static const char *define(specimen *s, const char *format, ...)
{
    const char *name = onncc_format(s->job, "%%t%d", s->names++);
    va_list arguments;
    va_start(arguments, format);
    text_add(&s->body, "  %s = ", name);
    text_add_list(&s->body, format, arguments);
    text_add(&s->body, "\n");
    va_end(arguments);
    return name;
}

static double draw_around_one(specimen *s)
{
    return 0.75 + draw_below(&s->source, 1000) / 2000.0;
}

/* Activations */

static activation coded(specimen *s, onncc_dtype type, double scale, int zero)
{
    const char *scale_name = define(s, "const f32[] [%.6g]", scale);
    const char *zero_name = define(s, "const %s[] [%d]", dtype_name(type), zero);
    return (activation){.coding = onncc_format(s->job, "%s, %s", scale_name, zero_name),
                        .scale = scale,
                        .zero = zero};
}

/* A rectified tensor mostly has the least byte for its zero, and so needs no clamp of its own. */
static activation draw_coding(specimen *s, onncc_dtype type, double spread, bool is_rectified)
{
    bool is_one_sided = is_rectified && draw_below(&s->source, 4);
    int zero = (is_one_sided ? 0 : 118 + draw_below(&s->source, 21)) - (type == ONNCC_I8 ? 128 : 0);
    double reach = HEADROOM * spread * draw_around_one(s);
    activation x = coded(s, type, reach / (is_one_sided ? 256 : 128), zero);
    x.spread = reach / sqrt(3); /* if its bytes are drawn evenly */
    return x;
}

static activation add_input(specimen *s, const layer_shape *shape)
{
    const onncc_layer *l = &shape->layer;
    bool is_flat = shape->style == DENSE && l->kind == ONNCC_CONVOLUTION;
    const char *name = onncc_format(s->job, "%%x%d", s->names++);
    text_add(&s->inputs, "%s%s: %s[%d,%d", s->inputs.length ? ",\n      " : "", name,
             dtype_name(s->in_bytes ? l->input_types[0] : ONNCC_F32), l->batch, l->channels);
    text_add(&s->inputs, is_flat ? "]" : ",%d,%d]", l->y.input, l->x.input);
    if (!s->in_bytes)
        return (activation){name, .spread = 1 / sqrt(3)};
    activation x = draw_coding(s, l->input_types[0], 1, draw_below(&s->source, 2));
    x.real = define(s, "onnx.DequantizeLinear:17 %s, %s", name, x.coding);
    return x;
}

static activation stored_like(specimen *s, const char *real, activation like)
{
    like.stored =
        s->in_bytes ? define(s, "onnx.QuantizeLinear:17 %s, %s", real, like.coding) : real;
    like.real =
        s->in_bytes ? define(s, "onnx.DequantizeLinear:17 %s, %s", like.stored, like.coding) : real;
    return like;
}

static activation finish(specimen *s, const layer_shape *shape, const char *real, double spread)
{
    activation y = {0};
    if (shape->is_rectified)
        real = define(s, "onnx.Relu:17 %s", real);
    if (shape->is_clipped) {
        const char *least = define(s, "const f32[] [%.6g]", -spread);
        const char *most = define(s, "const f32[] [%.6g]", spread);
        real = define(s, "onnx.Clip:17 %s, %s, %s", real, least, most);
    }
    if (s->in_bytes)
        y = draw_coding(s, shape->layer.result_type, spread, shape->is_rectified);
    y.spread = shape->is_rectified ? spread / sqrt(2) : spread;
    return stored_like(s, real, y);
}

static void add_output(specimen *s, activation y)
{
    text_add(&s->results, "%s%s", s->results.length ? ", " : "", y.stored);
}

/* Products */

static int largest_weight(const specimen *s)
{
    const onncc_pattern *pattern = s->source.wanted.pattern;
    const onncc_arithmetic *math = pattern ? pattern->arithmetic : NULL;
    return !math ? INT8_MAX : math->ternary ? 1 : (1 << (math->weight_bits - 1)) - 1;
}

/* Each filter's weights have this root mean square, give or take a quarter. */
static const char *add_weights(specimen *s, const layer_shape *shape, const char *dims,
                               int32_t depth, double spread)
{
    int largest = largest_weight(s);
    bool is_alike = shape->style == ALIKE && shape->layer.kind == ONNCC_DEPTHWISE;
    text scales = {.job = s->job};
    text weights = {.job = s->job};
    uint64_t first_draw = s->source.random;
    for (int32_t filter = 0; filter < shape->layer.filters; filter++) {
        s->source.random = is_alike ? first_draw : s->source.random;
        double scale = spread * draw_around_one(s) / sqrt(largest * (largest + 1) / 3.0);
        text_add(&scales, "%s%.6g", filter ? ", " : "", scale);
        for (int32_t i = 0; i < depth; i++) {
            int weight = i ? draw_below(&s->source, 2 * largest + 1) - largest : largest;
            text_add(&weights, "%s%.6g", weights.length ? ", " : "",
                     s->in_bytes ? weight : weight * scale);
        }
    }
    const char *stored =
        define(s, "const %s[%s] [%s]", s->in_bytes ? "i8" : "f32", dims, weights.chars);
    if (!s->in_bytes)
        return stored;
    const char *each = define(s, "const f32[%d] [%s]", shape->layer.filters, scales.chars);
    return define(s, "onnx.DequantizeLinear:17 %s, %s {axis = 0}", stored, each);
}

static const char *add_biases(specimen *s, const layer_shape *shape)
{
    text biases = {.job = s->job};
    for (int32_t filter = 0; filter < shape->layer.filters; filter++)
        text_add(&biases, "%s%.6g", filter ? ", " : "",
                 shape->style == ALIKE ? 0 : draw_around_one(s) - 1);
    return define(s, "const f32[%d] [%s]", shape->layer.filters, biases.chars);
}

static const char *window_attributes(const specimen *s, const onncc_layer *l)
{
    return onncc_format(s->job,
                        "kernel_shape = [%d, %d], strides = [%d, %d], pads = [%d, %d, %d, %d]",
                        l->y.taps, l->x.taps, l->y.stride, l->x.stride, l->y.before, l->x.before,
                        (int)fmax(onncc_axis_after(l->y), 0), (int)fmax(onncc_axis_after(l->x), 0));
}

static activation add_product(specimen *s, const layer_shape *shape, activation x)
{
    const onncc_layer *l = &shape->layer;
    bool is_flat = shape->style == DENSE && l->kind == ONNCC_CONVOLUTION;
    int32_t groups = l->kind == ONNCC_DEPTHWISE ? l->channels : 1;
    int32_t depth = l->channels / groups * l->y.taps * l->x.taps;
    const char *dims = onncc_format(s->job, is_flat ? "%d,%d" : "%d,%d,%d,%d", l->filters,
                                    l->channels / groups, l->y.taps, l->x.taps);
    const char *weights = add_weights(s, shape, dims, depth, 1 / (x.spread * sqrt(depth)));
    const char *biases = add_biases(s, shape);
    const char *sums =
        is_flat ? define(s, "onnx.Gemm:17 %s, %s, %s {transB = 1}", x.real, weights, biases)
                : define(s, "onnx.Conv:17 %s, %s, %s {%s, dilations = [%d, %d], group = %d}",
                         x.real, weights, biases, window_attributes(s, l), l->y.dilation,
                         l->x.dilation, groups);
    return finish(s, shape, sums, 1);
}

/* Layers */

static activation add_sum(specimen *s, const layer_shape *shape, activation x, activation y)
{
    return finish(s, shape, define(s, "onnx.Add:17 %s, %s", x.real, y.real),
                  hypot(x.spread, y.spread));
}

/* Half of the sums are residual ones, which are the only ones that an array gains by. */
static activation add_rescaling(specimen *s, const layer_shape *shape, activation x)
{
    onncc_dtype type = shape->layer.result_type;
    if (shape->flips && s->in_bytes)
        return stored_like(s, x.real,
                           coded(s, type, x.scale, x.zero + (type == ONNCC_U8 ? 128 : -128)));
    if (shape->layer.input_count == 1)
        return finish(s, shape, x.real, x.spread);
    layer_shape branch = {shape->layer, POINTWISE};
    branch.layer.kind = branch.layer.channels > 1 ? ONNCC_DEPTHWISE : ONNCC_CONVOLUTION;
    if (shape->style % 2)
        return add_sum(s, shape, x, add_input(s, shape));
    activation other = add_product(s, &branch, add_input(s, shape));
    return add_sum(s, shape, x, other);
}

static activation add_layer(specimen *s, const layer_shape *shape, activation x)
{
    const char *window = window_attributes(s, &shape->layer);
    const layer_shape unrectified = {shape->layer};
    switch (shape->layer.kind) {
    case ONNCC_MAX_POOL:
        return stored_like(s, define(s, "onnx.MaxPool:17 %s {%s}", x.real, window), x);
    case ONNCC_SUM_POOL:
        return finish(
            s, &unrectified,
            define(s, "onnx.AveragePool:17 %s {%s, count_include_pad = 1}", x.real, window),
            x.spread / 2);
    case ONNCC_RESCALE:
        return add_rescaling(s, shape, x);
    case ONNCC_LOOKUP:
        return finish(s, &unrectified, define(s, "onnx.Tanh:17 %s", x.real), 0.5);
    case ONNCC_TRANSPOSE:
        return stored_like(s, define(s, "onnx.Transpose:17 %s {perm = [0, 2, 3, 1]}", x.real), x);
    default:
        return add_product(s, shape, x);
    }
}

static void add_lone_layer(specimen *s, onncc_layer_kind kind, layer_style style)
{
    layer_shape shape = draw_shape(&s->source, kind, style);
    /* Whatever the seed, one layer needs both of a kernel's clamps. */
    shape.is_clipped = style == STRIDED;
    shape.is_rectified &= !shape.is_clipped;
    add_output(s, add_layer(s, &shape, add_input(s, &shape)));
}

/* Between its layers, tensors stay on the chip, weights are fetched early, and layers are fused. */
static void add_network(specimen *s)
{
    const onncc_axis same = {12, 12, .taps = 3, .stride = 1, .dilation = 1, .before = 1};
    const onncc_axis halving = {12, 6, .taps = 2, .stride = 2, .dilation = 1};
    const onncc_axis point = {1, 1, .taps = 1, .stride = 1, .dilation = 1};
    layer_shape next = {{.kind = ONNCC_CONVOLUTION,
                         .batch = 1,
                         .channels = 3,
                         .filters = 16,
                         .y = same,
                         .x = same,
                         .input_types = {ONNCC_I8},
                         .result_type = ONNCC_I8},
                        USUAL,
                        .is_rectified = true};
    onncc_layer *l = &next.layer;
    activation trunk = add_layer(s, &next, add_input(s, &next));
    l->kind = ONNCC_DEPTHWISE, l->channels = l->filters;
    activation branch = add_layer(s, &next, trunk);
    l->kind = ONNCC_CONVOLUTION, next.is_rectified = false;
    branch = add_layer(s, &next, branch);
    next.is_rectified = true;
    trunk = add_sum(s, &next, trunk, branch);
    l->kind = ONNCC_MAX_POOL, l->y = l->x = halving;
    trunk = add_layer(s, &next, trunk);
    trunk = stored_like(s, define(s, "onnx.Flatten:17 %s", trunk.real), trunk);
    l->kind = ONNCC_CONVOLUTION, l->y = l->x = point;
    l->channels *= halving.output * halving.output;
    next.style = DENSE, next.is_rectified = false;
    add_output(s, add_layer(s, &next, trunk));
}

/* Parts */

static const struct {
    onncc_layer_kind kind;
    layer_style style;
} general_layers[] = {
    {ONNCC_CONVOLUTION, USUAL},   {ONNCC_CONVOLUTION, POINTWISE}, {ONNCC_CONVOLUTION, DENSE},
    {ONNCC_CONVOLUTION, STRIDED}, {ONNCC_CONVOLUTION, SMALLEST},  {ONNCC_CONVOLUTION, LOPSIDED},
    {ONNCC_CONVOLUTION, DILATED}, {ONNCC_CONVOLUTION, BATCHED},   {ONNCC_DEPTHWISE, USUAL},
    {ONNCC_DEPTHWISE, STRIDED},   {ONNCC_MAX_POOL, USUAL},        {ONNCC_MAX_POOL, STRIDED},
    {ONNCC_SUM_POOL, USUAL},      {ONNCC_SUM_POOL, STRIDED},      {ONNCC_RESCALE, POINTWISE},
    {ONNCC_LOOKUP, USUAL},        {ONNCC_TRANSPOSE, USUAL},
};

size_t specimen_part_count(const shape_source *source)
{
    return source->wanted.pattern ? STYLE_COUNT : COUNT_OF(general_layers) + 1;
}

static void add_part(specimen *s, size_t number)
{
    if (s->source.wanted.pattern)
        add_lone_layer(s, s->source.wanted.pattern->kind, (layer_style)number);
    else if (number < COUNT_OF(general_layers))
        add_lone_layer(s, general_layers[number].kind, general_layers[number].style);
    else
        add_network(s);
}

const char *specimen_text(onncc_job *job, shape_source source, bool in_bytes, size_t first,
                          size_t count)
{
    specimen s = {job, source, in_bytes, .inputs = {job}, .body = {job}, .results = {job}};
    for (size_t number = 0; number < first + count; number++) {
        s.source.random = next_random(&source.random);
        if (number >= first)
            add_part(&s, number);
    }
    return onncc_format(job, "onncc-ir 1\ngraph(%s) {\n%s  return %s\n}\n", s.inputs.chars,
                        s.body.chars, s.results.chars);
}
