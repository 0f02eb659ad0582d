/* Fourier transforms, windows and mel filters. A transform is a product with a constant matrix, in
 * double precision, which suits the frame lengths of audio models. */
#include <math.h>

#include "import/onnx/rule.h"

enum { MAX_TRANSFORM_LENGTH = 4096 };

typedef struct {
    int64_t length;
    bool inverse, one_sided;
} transform;

/* Exact at the quarter turns, so that results that should be zero are. */
static double cosine_of_turn(int64_t numerator, int64_t denominator)
{
    numerator %= denominator;
    if (4 * numerator % denominator == 0)
        return (double[]){1, 0, -1, 0}[4 * numerator / denominator];
    return cos(2 * M_PI * (double)numerator / (double)denominator);
}

/* Takes [inputs, parts] to [outputs, parts]. A complex number has two parts, and a real one. */
static value *fourier_matrix(builder *b, transform t, const onncc_type *shape)
{
    double *entries = NULL;
    value *matrix = onncc_build_constant(b, shape, (void **)&entries);
    for (int64_t i = 0; matrix && i < onncc_type_elements(shape); i++) {
        int64_t to_part = i % shape->dims[3];
        int64_t to = i / shape->dims[3] % shape->dims[2];
        int64_t from_part = i / type_product(shape, 2, 4) % shape->dims[1];
        int64_t from = i / type_product(shape, 1, 4);
        /* In quarters of 1/length turns; an imaginary part is a quarter turn away. */
        int64_t angle =
            4 * (from * to % t.length) * (t.inverse ? 1 : -1) + (from_part - to_part) * t.length;
        bool mirrored = t.inverse && t.one_sided && from > 0 && 2 * from < t.length;
        entries[i] = cosine_of_turn(angle + 8 * t.length, 4 * t.length) * (1 + mirrored) /
                     (t.inverse ? (double)t.length : 1);
    }
    return RESHAPE(b, matrix, type_product(shape, 0, 2), type_product(shape, 2, 4));
}

/* Along the last axis but one. */
static value *fourier(lowering *l, value *x, transform t)
{
    builder *b = l->b;
    if (!x || !in_range(l, "the last dimension", dim(x, rank_of(x) - 1), 1, 2))
        return NULL;
    if (t.length < 1 || t.length > MAX_TRANSFORM_LENGTH)
        return UNSUPPORTED(l, "the transform's length is %lld, outside 1 to %d",
                           (long long)t.length, MAX_TRANSFORM_LENGTH);
    onncc_type result = x->type;
    int axis = result.rank - 2;
    int64_t half = t.length / 2 + 1;
    int64_t read = t.inverse && t.one_sided ? half : t.length;
    read = dim(x, axis) < read ? dim(x, axis) : read;
    result.dims[axis] = t.one_sided && !t.inverse ? half : t.length;
    result.dims[axis + 1] = t.one_sided && t.inverse ? 1 : 2;
    onncc_type shape = {
        ONNCC_F64, 4, {read, dim(x, axis + 1), result.dims[axis], result.dims[axis + 1]}};
    value *rows = RESHAPE(b, cast(b, slice_axis(b, x, axis, 0, read, 1), ONNCC_F64),
                          type_product(&result, 0, axis), read * dim(x, axis + 1));
    return cast_like(
        b, reshape_like(b, matrix_product(b, rows, fourier_matrix(b, t, &shape)), &result), x);
}

static value *lower_dft(lowering *l)
{
    value *x = l->in[0];
    int64_t given = attr_int(l, "axis", l->opset < 20 ? 1 : -2);
    if (!has_rank(l, x, 2, ONNCC_MAX_RANK) ||
        (l->in[2] && !known_int(l, l->in[2], "the axis", &given)))
        return NULL;
    int axis = axis_in(l, given, rank_of(x));
    if (axis < 0 || !in_range(l, "the axis", axis, 0, rank_of(x) - 2))
        return NULL;
    transform t = {dim(x, axis), attr_int(l, "inverse", 0) != 0, attr_int(l, "onesided", 0) != 0};
    t.length = t.inverse && t.one_sided ? 2 * (t.length - 1) : t.length;
    if (l->in[1] && !known_int(l, l->in[1], "the length", &t.length))
        return NULL;
    return move_axis(l->b, fourier(l, move_axis(l->b, x, axis, rank_of(x) - 2), t), rank_of(x) - 2,
                     axis);
}

static value *lower_stft(lowering *l)
{
    builder *b = l->b;
    value *x = rank_of(l->in[0]) == 2 ? insert_axis(b, l->in[0], 2) : l->in[0];
    int64_t hop = 0;
    if (!has_rank(l, x, 3, 3) || !known_int(l, l->in[1], "the frame step", &hop))
        return NULL;
    int64_t length = l->in[2] ? onncc_type_elements(&l->in[2]->type) : dim(x, 1);
    if ((l->in[3] && !known_int(l, l->in[3], "the frame length", &length)) ||
        !in_range(l, "the frame step", hop, 1, MAX_TENSOR_ELEMENTS) ||
        !in_range(l, "the frame length", length, 1, dim(x, 1)))
        return NULL;
    value *starts = mul(b, iota(b, 1 + (dim(x, 1) - length) / hop, 1), scalar_int(b, hop));
    value *frames = gather(b, x, add(b, starts, iota(b, length, 0)), 1);
    if (l->in[2])
        frames = mul(b, frames, on_axis(b, l->in[2], 2, 4));
    return fourier(l, frames, (transform){length, false, attr_int(l, "onesided", 1) != 0});
}

static value *lower_window(lowering *l)
{
    static const double hann[] = {0.5, 0.5, 0};
    static const double hamming[] = {25.0 / 46, 21.0 / 46, 0};
    static const double blackman[] = {0.42, 0.5, 0.08};
    const double *a = is_operator(l, "HannWindow")      ? hann
                      : is_operator(l, "HammingWindow") ? hamming
                                                        : blackman;
    int64_t size = 0;
    onncc_dtype dtype = attr_dtype(l, "output_datatype", ONNCC_F32);
    if (!dtype || !known_int(l, l->in[0], "the size", &size))
        return NULL;
    double *weights = NULL;
    value *result =
        onncc_build_constant(l->b, &(onncc_type){ONNCC_F64, 1, {size}}, (void **)&weights);
    for (int64_t i = 0; result && i < size; i++) {
        int64_t period = attr_int(l, "periodic", 1) || size == 1 ? size : size - 1;
        weights[i] = a[0] - a[1] * cosine_of_turn(i, period) + a[2] * cosine_of_turn(2 * i, period);
    }
    return cast(l->b, result, dtype);
}

static double mel_of(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

static double triangle(double at, const double *edges)
{
    if (at == edges[1])
        return 1;
    double far = edges[at < edges[1] ? 0 : 2];
    return at > edges[0] && at < edges[2] ? (at - far) / (edges[1] - far) : 0;
}

static value *lower_mel_weights(lowering *l)
{
    enum { BANDS, LENGTH, RATE, LOWEST, HIGHEST };
    double given[HIGHEST + 1];
    int64_t whole[HIGHEST + 1];
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        value *number = known(l, as_scalar(l->b, l->in[i]), "each parameter");
        if (!number ||
            !in_range(l, "a parameter", whole[i] = constant_int(number, 0), 0, INT32_MAX))
            return NULL;
        given[i] = constant_real(number, 0);
    }
    onncc_dtype dtype = attr_dtype(l, "output_datatype", ONNCC_F32);
    onncc_type type = {ONNCC_F64, 2, {whole[LENGTH] / 2 + 1, whole[BANDS]}};
    double *weights = NULL;
    value *result = dtype ? onncc_build_constant(l->b, &type, (void **)&weights) : NULL;
    double step = (mel_of(given[HIGHEST]) - mel_of(given[LOWEST])) / (given[BANDS] + 2);
    for (int64_t band = 0; result && band < type.dims[1]; band++) {
        double edges[3];
        for (int i = 0; i < 3; i++) {
            double hertz =
                700 * (pow(10, (mel_of(given[LOWEST]) + (double)(band + i) * step) / 2595) - 1);
            edges[i] = floor((given[LENGTH] + 1) * hertz / given[RATE]);
        }
        for (int64_t bin = 0; bin < type.dims[0]; bin++)
            weights[bin * type.dims[1] + band] = triangle((double)bin, edges);
    }
    return cast(l->b, result, dtype);
}

/* clang-format off */
const rule signal_rules[] = {
    {"DFT",             1, 3, 1, lower_dft,         .attributes = "i:axis i:inverse i:onesided"},
    {"STFT",            2, 4, 1, lower_stft,        .attributes = "i:onesided"},
    {"HannWindow",      1, 1, 1, lower_window,      .attributes = "i:output_datatype i:periodic"},
    {"HammingWindow",   1, 1, 1, lower_window,      .attributes = "i:output_datatype i:periodic"},
    {"BlackmanWindow",  1, 1, 1, lower_window,      .attributes = "i:output_datatype i:periodic"},
    {"MelWeightMatrix", 5, 5, 1, lower_mel_weights, .attributes = "i:output_datatype"},
    {0},
};
/* clang-format on */
