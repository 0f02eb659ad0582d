/* Resize and Upsample. Every mode is separable and its geometry is known when compiling, so each
 * axis becomes a table of sources, and of weights unless the mode is nearest. */
#include <math.h>

#include "import/onnx/rule.h"

enum { NEAREST, LINEAR, CUBIC, BILINEAR };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL, TF_CROP };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };
enum { STRETCH, NOT_LARGER, NOT_SMALLER };

typedef struct {
    int64_t from, to;
    double scale;
    double start, end; /* of the region of interest */
} stretch;

typedef struct {
    lowering *l;
    int mode, transform, rounding;
    stretch axes[ONNCC_MAX_RANK];
} resize;

/* Where an output position lies in the input. */
static double source_position(const resize *r, const stretch *axis, int64_t output)
{
    double at = (double)output;
    double last = (double)axis->from - 1;
    double width = axis->scale * (double)axis->from;
    double half_pixel = (at + 0.5) / axis->scale - 0.5;
    switch (r->transform) {
    case SYMMETRIC:
        return (double)axis->from / 2 * (1 - (double)axis->to / width) + half_pixel;
    case PYTORCH:
        return axis->to > 1 ? half_pixel : 0;
    case ALIGN_CORNERS:
        return axis->to > 1 ? at * last / ((double)axis->to - 1) : 0;
    case ASYMMETRIC:
        return at / axis->scale;
    case TF_HALF_PIXEL:
        return half_pixel + 0.5;
    case TF_CROP:
        return last * (axis->start + (axis->end - axis->start) *
                                         (axis->to > 1 ? at / ((double)axis->to - 1) : 0.5));
    default:
        return half_pixel;
    }
}

static int64_t clamp_index(double position, const stretch *axis)
{
    return !(position > 0) ? 0 : position < (double)axis->from ? (int64_t)position : axis->from - 1;
}

static value *nearest(const resize *r, value *x, int index)
{
    const stretch *axis = &r->axes[index];
    int64_t *sources = NULL;
    value *lookup =
        onncc_build_constant(r->l->b, &(onncc_type){ONNCC_I64, 1, {axis->to}}, (void **)&sources);
    /* Before opset 11, shrinking rounds up. */
    int rounding = r->l->opset < 11 && axis->scale < 1 ? CEIL : r->rounding;
    for (int64_t i = 0; lookup && i < axis->to; i++) {
        /* Scales are floats, so a position that is a tie in float precision is a tie. */
        double at = (float)source_position(r, axis, i);
        const double rounded[] = {ceil(at - 0.5), floor(at + 0.5), floor(at), ceil(at)};
        sources[i] = clamp_index(rounded[rounding], axis);
    }
    return gather(r->l->b, x, lookup, index);
}

static double filter_weight(const resize *r, double distance)
{
    double a = attr_real(r->l, "cubic_coeff_a", -0.75);
    double d = fabs(distance);
    if (r->mode != CUBIC)
        return d < 1 ? 1 - d : 0;
    return d <= 1  ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? (((d - 5) * d + 8) * d - 4) * a
                   : 0;
}

static value *interpolate(const resize *r, value *x, int index)
{
    builder *b = r->l->b;
    const stretch *axis = &r->axes[index];
    double squeeze = attr_int(r->l, "antialias", 0) && axis->scale < 1 ? axis->scale : 1;
    int64_t reach = (int64_t)fmin(ceil((r->mode == CUBIC ? 2 : 1) / squeeze), 0x1p40);
    int64_t *sources = NULL;
    double *weights = NULL;
    value *source_table = onncc_build_constant(
        b, &(onncc_type){ONNCC_I64, 2, {axis->to, 2 * reach}}, (void **)&sources);
    value *weight_table =
        source_table ? onncc_build_constant(b, &(onncc_type){ONNCC_F64, 2, {axis->to, 2 * reach}},
                                            (void **)&weights)
                     : NULL;
    bool exclude = attr_int(r->l, "exclude_outside", 0);
    for (int64_t i = 0; weight_table && i < axis->to;
         i++, sources += 2 * reach, weights += 2 * reach) {
        double centre = source_position(r, axis, i);
        double total = 0;
        for (int64_t tap = 0; tap < 2 * reach; tap++) {
            double at = floor(centre) + (double)(tap - reach + 1);
            sources[tap] = clamp_index(at, axis);
            weights[tap] = exclude && (double)sources[tap] != at
                               ? 0
                               : filter_weight(r, (at - centre) * squeeze);
            total += weights[tap];
        }
        for (int64_t tap = 0; total != 0 && tap < 2 * reach; tap++)
            weights[tap] /= total;
    }
    return onncc_build(b, "resample", ONNCC_VALUES(x, source_table, weight_table),
                       ONNCC_ATTRS(ONNCC_INT_ATTR("axis", index)));
}

static value *extrapolate(const resize *r, value *x, int index)
{
    builder *b = r->l->b;
    const stretch *axis = &r->axes[index];
    uint8_t *inside = NULL;
    value *marks =
        onncc_build_constant(b, &(onncc_type){ONNCC_BOOL, 1, {axis->to}}, (void **)&inside);
    for (int64_t i = 0; marks && i < axis->to; i++) {
        double at = (float)source_position(r, axis, i);
        inside[i] = at >= 0 && at <= (double)axis->from - 1;
    }
    return choose(b, on_axis(b, marks, index, rank_of(r->l->in[0])), x,
                  scalar_like(b, x, attr_real(r->l, "extrapolation_value", 0)));
}

static bool known_reals(lowering *l, value *x, const char *what, real_list *list)
{
    *list = (real_list){0};
    if (!x || onncc_type_elements(&x->type) == 0)
        return true;
    x = known(l, x, what);
    value *wide = is_short_list(l, x, what) ? cast(l->b, x, ONNCC_F64) : NULL;
    if (wide)
        *list = (real_list){(size_t)onncc_type_elements(&x->type), wide->constant->data};
    return wide != NULL;
}

static void keep_aspect_ratio(resize *r, int policy, int64_t mask)
{
    double scale = policy == NOT_LARGER ? INFINITY : 0;
    for (int i = 0; i < ONNCC_MAX_RANK; i++)
        if (mask >> i & 1)
            scale = policy == NOT_LARGER ? fmin(scale, r->axes[i].scale)
                                         : fmax(scale, r->axes[i].scale);
    for (int i = 0; i < ONNCC_MAX_RANK; i++) {
        if (mask >> i & 1) {
            r->axes[i].scale = scale;
            r->axes[i].to = (int64_t)fmin(scale * (double)r->axes[i].from + 0.5, 0x1p40);
        }
    }
}

static bool read_geometry(resize *r)
{
    lowering *l = r->l;
    int rank = rank_of(l->in[0]);
    onncc_ints axes = attr_ints(l, "axes");
    size_t count = axes.count ? axes.count : (size_t)rank;
    real_list roi, scales, sizes; /* NOLINT(readability-isolate-declaration) */
    int policy = attr_choice(l, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    int64_t mask = axes.count ? mask_of(l, axes, rank) : axis_mask(0, rank);
    if (policy < 0 || mask < 0 ||
        !known_reals(l, r->transform == TF_CROP ? l->in[1] : NULL, "the region", &roi) ||
        !known_reals(l, l->in[l->opset < 11 ? 1 : 2], "the scales", &scales) ||
        !known_reals(l, l->in[3], "the sizes", &sizes))
        return false;
    scales = has_attr(l, "scales") ? attr_reals(l, "scales") : scales;
    if ((sizes.count ? sizes.count : scales.count) != count ||
        (roi.count && roi.count != 2 * count))
        return REFUSE_FALSE(l, "it needs one scale or size for each of %zu axes", count);
    for (size_t i = 0; i < count; i++) {
        stretch *axis = &r->axes[axes.count ? axis_in(l, axes.items[i], rank) : (int)i];
        double to =
            sizes.count ? sizes.items[i] : floorf((float)scales.items[i] * (float)axis->from);
        axis->scale = sizes.count ? (axis->from ? to / (double)axis->from : 1) : scales.items[i];
        if (!(to >= 0 && to <= (double)MAX_TENSOR_ELEMENTS && axis->scale > 0) ||
            (to && !axis->from))
            return REFUSE_FALSE(l, "an axis of %lld cannot be resized to %g", (long long)axis->from,
                                to);
        axis->to = (int64_t)to;
        axis->start = roi.count ? roi.items[i] : 0;
        axis->end = roi.count ? roi.items[count + i] : 1;
    }
    if (sizes.count && policy != STRETCH)
        keep_aspect_ratio(r, policy, mask);
    return true;
}

static bool changes(const stretch *axis)
{
    return axis->to != axis->from || axis->scale != 1 || axis->start != 0 || axis->end != 1;
}

static value *lower_resize(lowering *l)
{
    value *x = l->in[0];
    onncc_dtype dtype = x->type.dtype;
    int rank = rank_of(x);
    resize r = {
        l, attr_choice(l, "mode", "nearest linear cubic bilinear"), ASYMMETRIC, FLOOR, {{0}}};
    if (l->opset >= 11) {
        r.transform =
            attr_choice(l, "coordinate_transformation_mode",
                        "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                        "asymmetric tf_half_pixel_for_nn tf_crop_and_resize");
        r.rounding =
            attr_choice(l, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil");
    }
    for (int i = 0; i < rank; i++)
        r.axes[i] = (stretch){dim(x, i), dim(x, i), 1, 0, 1};
    if (r.mode < 0 || r.transform < 0 || r.rounding < 0 || !read_geometry(&r))
        return NULL;
    if (r.mode != NEAREST)
        x = dtype_is_real(dtype) ? widen(l->b, x) : cast(l->b, x, ONNCC_F64);
    for (int i = rank - 1; i >= 0; i--)
        if (changes(&r.axes[i]))
            x = r.mode == NEAREST ? nearest(&r, x, i) : interpolate(&r, x, i);
    for (int i = 0; r.transform == TF_CROP && i < rank; i++)
        x = changes(&r.axes[i]) ? extrapolate(&r, x, i) : x;
    return r.mode == NEAREST || dtype_is_real(dtype) ? cast(l->b, x, dtype)
                                                     : saturate(l->b, x, dtype);
}

const rule resize_rules[] = {
    {"Resize", 1, 4, 1, lower_resize,
     .attributes =
         "s:mode s:coordinate_transformation_mode s:nearest_mode f:cubic_coeff_a I:axes "
         "i:exclude_outside f:extrapolation_value i:antialias s:keep_aspect_ratio_policy"},
    {"Upsample", 1, 2, 1, lower_resize, .attributes = "s:mode F:scales"},
    {0},
};
