/* Operators that read an image at positions known only at run time. Each axis gives a few taps, an
 * index and a weight each, and every combination of taps is one gather. */
#include <math.h>

#include "import/onnx/rule.h"

enum { LINEAR, NEAREST, CUBIC };
enum { ZEROS, BORDER, REFLECTION };
enum { MAX_TAPS = 4 };

typedef struct {
    builder *b;
    value *image; /* [batch, channels, spatial...] */
    int mode, padding;
    bool align_corners;
    int taps;
    value *indices[K_MAX_SPATIAL][MAX_TAPS]; /* each [batch, 1, points] */
    value *weights[K_MAX_SPATIAL][MAX_TAPS];
} sampler;

/* Mirrors at the centres of the edge pixels, or at their outer borders. */
static value *reflect(const sampler *s, value *position, int64_t length)
{
    builder *b = s->b;
    double low = s->align_corners ? 0 : -0.5;
    double span = (double)length - s->align_corners;
    if (span == 0)
        return with_number(b, "mul", position, 0);
    value *phase = with_number(b, "mod", with_number(b, "sub", position, low), 2 * span);
    return number_with(b, "sub", low + span, unary(b, "abs", with_number(b, "sub", phase, span)));
}

static value *polynomial(builder *b, value *x, const double *coefficients)
{
    value *sum = scalar_like(b, x, coefficients[0]);
    for (int i = 1; i < 4; i++)
        sum = with_number(b, "add", mul(b, sum, x), coefficients[i]);
    return sum;
}

static value *tap_weight(const sampler *s, value *distance, int tap)
{
    static const double near[] = {1.25, -2.25, 0, 1}; /* Keys' cubic, with a = -0.75 */
    static const double far[] = {-0.75, 3.75, -6, 3};
    if (s->mode == CUBIC)
        return polynomial(s->b, distance, tap == 1 || tap == 2 ? near : far);
    return s->mode == LINEAR ? number_with(s->b, "sub", 1, distance)
                             : scalar_like(s->b, distance, 1);
}

static void add_axis(sampler *s, int axis, value *position)
{
    builder *b = s->b;
    int64_t length = dim(s->image, 2 + axis);
    s->taps = s->mode == CUBIC ? 4 : s->mode == LINEAR ? 2 : 1;
    if (s->padding == REFLECTION && s->mode == NEAREST)
        position = reflect(s, position, length);
    value *base = unary(b, s->mode == NEAREST ? "round" : "floor", position);
    for (int tap = 0; tap < s->taps; tap++) {
        value *at = with_number(b, "add", base, tap - (s->mode == CUBIC));
        value *weight = tap_weight(s, unary(b, "abs", sub(b, at, position)), tap);
        value *inside =
            clamp(b, s->padding == REFLECTION ? reflect(s, at, length) : at, 0, (double)length - 1);
        if (s->padding == ZEROS)
            weight = choose(b, binary(b, "equal", at, inside), weight, scalar_like(b, at, 0));
        s->indices[axis][tap] = cast(b, inside, ONNCC_I64);
        s->weights[axis][tap] = weight;
    }
}

/* [batch, channels, points] */
static value *sample(const sampler *s)
{
    builder *b = s->b;
    const onncc_type *type = &s->image->type;
    value *planes =
        RESHAPE(b, iota(b, type->dims[0] * type->dims[1], 0), type->dims[0], type->dims[1], 1);
    int combinations = 1;
    for (int axis = 2; axis < type->rank; axis++)
        combinations *= s->taps;
    value *total = NULL;
    for (int combination = 0; combination < combinations; combination++) {
        value *position = planes;
        value *weight = NULL;
        for (int axis = 0, rest = combination; axis < type->rank - 2; axis++, rest /= s->taps) {
            position = add(b, mul(b, position, scalar_int(b, type->dims[2 + axis])),
                           s->indices[axis][rest % s->taps]);
            weight = axis ? mul(b, weight, s->weights[axis][rest % s->taps])
                          : s->weights[axis][rest % s->taps];
        }
        value *term = mul(b, gather(b, flatten(b, s->image), position, 0), weight);
        total = combination ? add(b, total, term) : term;
    }
    return total;
}

static value *lower_grid_sample(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    int rank = rank_of(x);
    int mode = attr_choice(l, "mode", "linear nearest cubic bilinear nearest bicubic");
    sampler s = {.b = b,
                 .image = dtype_is_real(x->type.dtype) ? widen(b, x) : cast(b, x, ONNCC_F64),
                 .mode = mode % 3,
                 .padding = attr_choice(l, "padding_mode", "zeros border reflection"),
                 .align_corners = attr_int(l, "align_corners", 0) != 0};
    if (mode < 0 || s.padding < 0 || !has_rank(l, x, 3, 2 + K_MAX_SPATIAL) ||
        !has_rank(l, l->in[1], rank, rank))
        return NULL;
    value *grid = cast_like(b, l->in[1], s.image);
    onncc_type result = x->type;
    for (int axis = 0; axis < rank - 2; axis++) {
        double length = (double)dim(x, 2 + axis);
        result.dims[2 + axis] = dim(grid, 1 + axis);
        value *unit = RESHAPE(b, slice_axis(b, grid, rank - 1, rank - 3 - axis, 1, 1), dim(grid, 0),
                              1, type_product(&grid->type, 1, rank - 1));
        value *position =
            with_number(b, "mul", with_number(b, "add", unit, 1), (length - s.align_corners) / 2);
        add_axis(&s, axis, s.align_corners ? position : with_number(b, "sub", position, 0.5));
    }
    return cast_like(b, reshape_like(b, sample(&s), &result), x);
}

static value *lower_affine_grid(lowering *l)
{
    builder *b = l->b;
    onncc_ints size;
    if (!known_ints(l, l->in[1], "the size", &size) || !has_rank(l, l->in[0], 3, 3) ||
        !in_range(l, "the length of the size", (int64_t)size.count, 4, 5))
        return NULL;
    int axes = (int)size.count - 2;
    onncc_type grid = type_of(ONNCC_F64, (onncc_ints){(size_t)axes, size.items + 2});
    bool aligned = attr_int(l, "align_corners", 0);
    value *columns[K_MAX_SPATIAL + 1];
    columns[axes] = flatten(b, filled(b, &grid, 1));
    for (int axis = 0; columns[axes] && axis < axes; axis++) {
        double span = (double)grid.dims[axis] - aligned;
        value *steps = cast(b, iota(b, grid.dims[axis], axes - axis - 1), ONNCC_F64);
        value *unit = with_number(b, "mul", with_number(b, "add", steps, aligned ? 0 : 0.5),
                                  span > 0 ? 2 / span : 0);
        columns[axes - 1 - axis] =
            flatten(b, broadcast(b, with_number(b, "sub", unit, 1), type_shape(&grid)));
    }
    if (!columns[axes])
        return NULL;
    value *points = stack(l, (onncc_values){(size_t)axes + 1, columns}, 1);
    value *moved = matrix_product(b, points, cast(b, TRANSPOSE(b, l->in[0], 0, 2, 1), ONNCC_F64));
    onncc_type result = {.rank = axes + 2, .dims = {size.items[0]}};
    for (int axis = 0; axis <= axes; axis++)
        result.dims[1 + axis] = axis < axes ? grid.dims[axis] : axes;
    return cast_like(b, reshape_like(b, moved, &result), l->in[0]);
}

/* Where tap (y, x) of each output would read without its offset, along one axis. */
static value *regular_positions(builder *b, const window *w, const value *offsets, int axis)
{
    value *taps = mul(b, iota(b, w->size[axis], 3 - axis), scalar_int(b, w->dilations[axis]));
    value *outputs =
        mul(b, iota(b, dim(offsets, 2 + axis), 1 - axis), scalar_int(b, w->strides[axis]));
    return cast_like(b, sub(b, add(b, taps, outputs), scalar_int(b, w->before[axis])), offsets);
}

static value *lower_deform_conv(lowering *l)
{
    builder *b = l->b;
    value *x = widen(b, l->in[0]);
    value *filters = l->in[1];
    value *offsets = widen(b, l->in[2]);
    int64_t groups = attr_int(l, "group", 1);
    int64_t sets = attr_int(l, "offset_group", 1);
    window w;
    if (rank_of(x) != 4)
        return UNSUPPORTED(l, "DeformConv takes two spatial axes");
    if (!has_rank(l, filters, 4, 4) || !has_rank(l, offsets, 4, 4) ||
        !in_range(l, "group", groups, 1, dim(x, 1)) ||
        !in_range(l, "offset_group", sets, 1, dim(x, 1)) ||
        !read_window(l, &x->type, (onncc_ints){2, filters->type.dims + 2}, &w))
        return NULL;
    int64_t batch = dim(x, 0) * sets;
    int64_t area = dim(offsets, 2) * dim(offsets, 3);
    value *pairs =
        RESHAPE(b, offsets, batch, w.size[0], w.size[1], 2, dim(offsets, 2), dim(offsets, 3));
    sampler s = {.b = b, .image = RESHAPE(b, x, batch, dim(x, 1) / sets, dim(x, 2), dim(x, 3))};
    if (!pairs || !s.image)
        return NULL;
    int64_t points = w.size[0] * w.size[1] * area;
    for (int axis = 0; axis < 2; axis++) {
        value *shift = gather(b, pairs, scalar_int(b, axis), 3);
        add_axis(
            &s, axis,
            RESHAPE(b, add(b, shift, regular_positions(b, &w, offsets, axis)), batch, 1, points));
    }
    value *patches = l->in[4] ? mul(b, sample(&s), RESHAPE(b, widen(b, l->in[4]), batch, 1, points))
                              : sample(&s);
    int64_t depth = type_product(&filters->type, 1, 4);
    value *sums = matrix_product(b, RESHAPE(b, filters, groups, dim(filters, 0) / groups, depth),
                                 RESHAPE(b, patches, dim(x, 0), groups, depth, area));
    sums = RESHAPE(b, sums, dim(x, 0), dim(filters, 0), dim(offsets, 2), dim(offsets, 3));
    return cast_like(b, l->in[3] ? add(b, sums, on_axis(b, widen(b, l->in[3]), 1, 4)) : sums,
                     l->in[0]);
}

static value *lower_roi_align(lowering *l)
{
    builder *b = l->b;
    int maximum = attr_choice(l, "mode", "avg max");
    int whole_pixel =
        attr_choice(l, "coordinate_transformation_mode", "half_pixel output_half_pixel");
    if (maximum < 0 || whole_pixel < 0)
        return NULL;
    value *corners = with_number(b, "mul", widen(b, l->in[1]), attr_real(l, "spatial_scale", 1));
    value *first = slice_axis(b, corners, 1, 0, 2, 1);
    value *extent = sub(b, slice_axis(b, corners, 1, 2, 2, 1), first);
    if (whole_pixel || l->opset < 16)
        extent = with_number(b, "max", extent, 1);
    else
        first = with_number(b, "sub", first, 0.5);
    onncc_ints bins = ONNCC_INTS(attr_int(l, "output_height", 1), attr_int(l, "output_width", 1));
    carry_length_unless(l, 1, 2);
    carry_length(l, 2, 0);
    return onncc_build(b, maximum ? "roi_max" : "roi_avg",
                       ONNCC_VALUES(l->in[0], concat(b, ONNCC_VALUES(first, extent), 1),
                                    cast(b, l->in[2], ONNCC_I64)),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("bins", bins),
                                   ONNCC_INT_ATTR("samples", attr_int(l, "sampling_ratio", 0))));
}

/* Whether each row, or each column, lies in each bin of each region: [regions, bins, length]. */
static value *in_bins(builder *b, value *corners, int coordinate, int64_t bins, int64_t length)
{
    value *first = insert_axis(b, slice_axis(b, corners, 1, coordinate, 1, 1), 2);
    value *last = insert_axis(b, slice_axis(b, corners, 1, coordinate + 2, 1, 1), 2);
    value *extent = with_number(b, "max", with_number(b, "add", sub(b, last, first), 1), 1);
    value *size = with_number(b, "div", extent, (double)bins);
    value *numbers = cast_like(b, iota(b, bins, 1), size);
    value *at = sub(b, cast_like(b, iota(b, length, 0), size), first);
    value *start = unary(b, "floor", mul(b, numbers, size));
    value *end = unary(b, "ceil", mul(b, with_number(b, "add", numbers, 1), size));
    return binary(b, "and", binary(b, "less_equal", start, at), binary(b, "less", at, end));
}

/* One region at a time, to keep the tensors small; first along the columns, and then the rows. */
static value *lower_max_roi_pool(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    onncc_ints bins = attr_ints(l, "pooled_shape");
    if (!has_rank(l, x, 4, 4) || !has_rank(l, l->in[1], 2, 2) ||
        !in_range(l, "the length of pooled_shape", (int64_t)bins.count, 2, 2))
        return NULL;
    value *scaled = with_number(b, "mul", widen(b, slice_axis(b, l->in[1], 1, 1, 4, 1)),
                                attr_real(l, "spatial_scale", 1));
    value *corners = mul(b, unary(b, "sign", scaled),
                         unary(b, "floor", with_number(b, "add", unary(b, "abs", scaled), 0.5)));
    value *rows = in_bins(b, corners, 1, bins.items[0], dim(x, 2));
    value *columns = in_bins(b, corners, 0, bins.items[1], dim(x, 3));
    value *images = cast(b, flatten(b, slice_axis(b, l->in[1], 1, 0, 1, 1)), ONNCC_I64);
    builder body = subgraph_builder(b);
    value *region = graph_add_input(body.graph, &(onncc_type){.dtype = ONNCC_I64}, NULL);
    value *lowest = scalar_like(b, x, -INFINITY);
    value *pooled = gather(&body, x, gather(&body, images, region, 0), 0);
    for (int turn = 0; turn < 2; turn++) {
        value *inside = gather(&body, turn ? rows : columns, region, 0);
        value *largest = over(&body, "reduce_max",
                              choose(&body, inside, insert_axis(&body, pooled, 2), lowest), 8);
        pooled = TRANSPOSE(&body, drop_axes(&body, largest, 8), 0, 2, 1);
    }
    pooled = choose(&body, binary(&body, "equal", pooled, lowest), scalar_like(b, x, 0), pooled);
    const onncc_node *loop =
        counted_loop(b, &body, dim(l->in[1], 0), (onncc_values){0}, ONNCC_VALUES(pooled));
    return loop ? loop->outputs[1] : NULL;
}

/* clang-format off */
const rule sample_rules[] = {
    {"GridSample", 2, 2, 1, lower_grid_sample, .attributes = "i:align_corners s:mode s:padding_mode"},
    {"AffineGrid", 2, 2, 1, lower_affine_grid, .attributes = "i:align_corners"},
    {"DeformConv", 3, 5, 1, lower_deform_conv, .attributes = WINDOW_ATTRIBUTES " i:group i:offset_group"},
    {"MaxRoiPool", 2, 2, 1, lower_max_roi_pool, .attributes = "I:pooled_shape f:spatial_scale"},
    {"RoiAlign",   3, 3, 1, lower_roi_align,   .attributes = "s:coordinate_transformation_mode s:mode "
     "i:output_height i:output_width i:sampling_ratio f:spatial_scale"},
    {0},
};
/* clang-format on */
