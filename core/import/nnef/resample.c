/* Enlarging, and regions of interest. An enlargement is a table of sources for each axis. A region
 * is known only at run time, so its positions are computed there. */
#include <math.h>

#include "import/nnef/rules.h"

enum { SYMMETRIC, ASYMMETRIC, ALIGNED };
enum { MAX_TABLE_ENTRIES = WORK_LIMIT(1 << 24) };

/* Each position of the result is a weighted sum of `taps` positions of the input. */
typedef struct {
    int64_t length, taps;
    int border;
    value *tables[2];
    int64_t *sources;
    double *weights;
} mixture;

static bool start_mixture(lowering *l, mixture *m, int64_t outputs)
{
    if (outputs > MAX_TABLE_ENTRIES / m->taps)
        return FAIL(l->job, MODEL_LIMIT, l->node,
                    "an axis of %lld, with %lld cells for each, is too long to resample",
                    (long long)outputs, (long long)m->taps);
    m->tables[0] = onncc_build_constant(l->b, &(onncc_type){ONNCC_I64, 2, {outputs, m->taps}},
                                        (void **)&m->sources);
    m->tables[1] = onncc_build_constant(l->b, &(onncc_type){ONNCC_F64, 2, {outputs, m->taps}},
                                        (void **)&m->weights);
    return m->tables[0] && m->tables[1];
}

static void set_tap(const mixture *m, int64_t output, int64_t tap, int64_t source, double weight)
{
    bool is_zero = m->border == PAD_CONSTANT || m->border == BORDER_IGNORE;
    m->sources[output * m->taps + tap] =
        padded_source(is_zero ? PAD_EDGE : m->border, source, m->length);
    m->weights[output * m->taps + tap] =
        is_zero && (source < 0 || source >= m->length) ? 0 : weight;
}

static void normalise_row(const mixture *m, int64_t output)
{
    double *row = m->weights + output * m->taps;
    double total = 0;
    for (int64_t tap = 0; tap < m->taps; tap++)
        total += row[tap];
    for (int64_t tap = 0; total != 0 && tap < m->taps; tap++)
        row[tap] /= total;
}

static value *mixed(builder *b, value *x, const mixture *m, int axis)
{
    return onncc_build(b, "resample", ONNCC_VALUES(x, m->tables[0], m->tables[1]),
                       ONNCC_ATTRS(ONNCC_INT_ATTR("axis", axis)));
}

static int read_method(lowering *l)
{
    return attr_choice(l, "method", "symmetric asymmetric aligned");
}

/* Output i of `count` lies at (i + lead) * (width - slack) / (count - slack) - lead. */
static double lead_of(int method)
{
    return method == SYMMETRIC ? 0.5 : 0;
}

static double slack_of(int method, int64_t count)
{
    return method == ALIGNED && count > 1;
}

static value *interpolated(lowering *l, value *x, int axis, int64_t count, int method, int border)
{
    mixture m = {dim(x, axis), 2, border};
    if (!start_mixture(l, &m, count))
        return NULL;
    double lead = lead_of(method);
    double slack = slack_of(method, count);
    for (int64_t i = 0; i < count; i++) {
        double at =
            ((double)i + lead) * ((double)m.length - slack) / ((double)count - slack) - lead;
        set_tap(&m, i, 0, (int64_t)floor(at), 1 - (at - floor(at)));
        set_tap(&m, i, 1, (int64_t)floor(at) + 1, at - floor(at));
        if (border == BORDER_IGNORE)
            normalise_row(&m, i);
    }
    return mixed(l->b, x, &m, axis);
}

static value *lower_upsample(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    onncc_type factors = {.rank = rank_of(x)};
    int method = read_method(l);
    int border = nnef_border(l);
    if (method < 0 || border < 0 || !nnef_steps(l, "factor", attr_ints(l, "factor"), 2, &factors))
        return NULL;
    for (int axis = factors.rank - 1; x && axis >= 2; axis--) {
        int64_t count = dim(x, axis) * factors.dims[axis];
        if (count == dim(x, axis))
            continue;
        x = is_operator(l, "nnef.nearest_upsample")
                ? gather(b, x, divide(b, iota(b, count, 0), scalar_int(b, factors.dims[axis])),
                         axis)
                : interpolated(l, x, axis, count, method, border);
    }
    return x;
}

/* Each position sums the inputs whose windows hold it. */
static value *spread_along(lowering *l, value *x, const sliding *w, int axis, int64_t count)
{
    int64_t size = w->size.dims[axis];
    int64_t stride = w->strides.dims[axis];
    int64_t dilation = w->dilations.dims[axis];
    bool averages = attr_int(l, "normalize", 0);
    /* The taps that meet one position are this far apart. */
    int64_t period = stride / (int64_t)common_divisor((size_t)stride, (size_t)dilation);
    mixture m = {dim(x, axis), (size + period - 1) / period, w->border};
    if (size == 1 && stride == 1 && !w->before.dims[axis] && count == m.length)
        return x;
    if (!start_mixture(l, &m, count))
        return NULL;
    for (int64_t tap = 0; tap < size; tap++) {
        int64_t shift = w->before.dims[axis] - tap * dilation;
        for (int64_t i = (-shift % stride + stride) % stride; i < count; i += stride)
            set_tap(&m, i, tap / period, (i + shift) / stride, averages ? 1 / (double)size : 1);
    }
    return mixed(l->b, x, &m, axis);
}

static value *lower_debox(lowering *l)
{
    value *x = l->in[0];
    sliding w;
    onncc_type output;
    if (!nnef_sliding_back(l, &x->type, 0, attr_ints(l, "size"), &w, &output))
        return NULL;
    if (onncc_type_elements(&x->type) == 0)
        return REFUSE(l, "the input is empty");
    for (int axis = w.rank - 1; x && axis >= 0; axis--)
        x = spread_along(l, x, &w, axis, output.dims[axis]);
    return x;
}

/* Regions */

/* `cells` becomes the shape of the result. */
static bool read_regions(lowering *l, onncc_type *cells)
{
    const value *x = l->in[0];
    const value *boxes = l->in[1];
    *cells = x->type;
    if (!has_rank(l, x, 3, 2 + K_MAX_SPATIAL) || !has_rank(l, boxes, 2, 2) ||
        !in_range(l, "the length of output_size", (int64_t)attr_ints(l, "output_size").count,
                  rank_of(x) - 2, rank_of(x) - 2) ||
        !nnef_steps(l, "output_size", attr_ints(l, "output_size"), 2, cells))
        return false;
    cells->dims[0] = dim(boxes, 0);
    cells->dims[1] = dim(x, 1);
    return (dim(boxes, 1) == 2 * (rank_of(x) - 2) &&
            onncc_type_elements(&l->in[2]->type) == dim(boxes, 0)) ||
           REFUSE_FALSE(l, "%s and %s are not two corners and a batch index for each region of %s",
                        type_text(l->job, &boxes->type), type_text(l->job, &l->in[2]->type),
                        type_text(l->job, &x->type));
}

/* As [regions, count]: the start of each box along `axis`, plus (i + lead) steps. */
static value *box_positions(lowering *l, int axis, int64_t count, double lead, double slack)
{
    builder *b = l->b;
    value *start = slice_axis(b, l->in[1], 1, axis - 2, 1, 1);
    value *end = slice_axis(b, l->in[1], 1, dim(l->in[1], 1) / 2 + axis - 2, 1, 1);
    value *steps = with_number(b, "add", cast_like(b, iota(b, count, 0), start), lead);
    value *span = mul(b, steps, with_number(b, "sub", sub(b, end, start), slack));
    return add(b, start, with_number(b, "div", span, (double)count - slack));
}

typedef struct {
    value *rows; /* the input as [batch and positions, channels] */
    value *lower[ONNCC_MAX_RANK], *upper[ONNCC_MAX_RANK], *share[ONNCC_MAX_RANK];
    const onncc_type *input;
} corners;

/* Interpolates along `axis` and those after it, from the flat position so far. */
static value *blend(builder *b, const corners *c, int axis, value *position)
{
    if (axis == c->input->rank)
        return gather(b, c->rows, drop_axes(b, position, axis_mask(axis - 1, axis)), 0);
    position = mul(b, position, scalar_int(b, c->input->dims[axis]));
    value *low = blend(b, c, axis + 1, add(b, position, c->lower[axis]));
    value *high = blend(b, c, axis + 1, add(b, position, c->upper[axis]));
    return add(b, low, mul(b, sub(b, high, low), c->share[axis]));
}

static value *lower_roi_resample(lowering *l)
{
    builder *b = l->b;
    value *x = l->in[0];
    int rank = rank_of(x);
    int method = read_method(l);
    onncc_type cells;
    if (method < 0 || !read_regions(l, &cells))
        return NULL;
    corners c = {RESHAPE(b, move_axis(b, x, 1, rank - 1),
                         dim(x, 0) * type_product(&x->type, 2, rank), dim(x, 1)),
                 .input = &x->type};
    for (int axis = 2; axis < rank; axis++) {
        int64_t count = cells.dims[axis];
        double last = (double)dim(x, axis) - 1;
        onncc_type shape = {.rank = rank, .dims = {cells.dims[0], 1, 1, 1, 1}};
        shape.dims[axis - 1] = count;
        value *at = box_positions(l, axis, count, lead_of(method), slack_of(method, count));
        at = reshape_like(b, clamp(b, with_number(b, "sub", at, lead_of(method)), 0, last), &shape);
        value *whole = unary(b, "floor", at);
        c.lower[axis] = cast(b, whole, ONNCC_I64);
        c.upper[axis] = cast(b, unary(b, "ceil", at), ONNCC_I64);
        c.share[axis] = sub(b, at, whole);
    }
    /* Gathering checks the range of the batch indices. */
    value *images = on_axis(b, gather(b, iota(b, dim(x, 0), 0), l->in[2], 0), 0, rank);
    return move_axis(b, blend(b, &c, 2, images), rank - 1, 1);
}

static value *rounded_corner(lowering *l, int64_t column)
{
    return unary(l->b, "floor",
                 with_number(l->b, "add", slice_axis(l->b, l->in[1], 1, column, 1, 1), 0.5));
}

/* As [regions, count, length]: which positions along `axis` each cell has. A cell's share of the
 * box is rounded down for its stride, and up for its size. */
static value *cell_members(lowering *l, int axis, int64_t count)
{
    builder *b = l->b;
    value *start = rounded_corner(l, axis - 2);
    value *stop = rounded_corner(l, dim(l->in[1], 1) / 2 + axis - 2);
    value *share = with_number(b, "div", sub(b, stop, start), (double)count);
    value *offsets = mul(b, cast_like(b, iota(b, count, 0), start), unary(b, "floor", share));
    value *first = insert_axis(b, add(b, start, offsets), 2);
    value *end = add(b, first, insert_axis(b, unary(b, "ceil", share), 2));
    value *at = cast_like(b, iota(b, dim(l->in[0], axis), 0), first);
    return binary(b, "and", binary(b, "less_equal", first, at), binary(b, "less", at, end));
}

/* Pools the last axis of `x`, and puts its cells after the channels. An empty cell gives 0. */
static value *pool_cells(builder *b, value *x, value *members, bool largest)
{
    if (!x || !members)
        return NULL;
    int last = rank_of(x);
    int64_t mask = axis_mask(last, last + 1);
    value *zero = scalar_like(b, x, 0);
    value *counts = flatten(b, over(b, "reduce_add", cast_like(b, members, x), axis_mask(1, 2)));
    value *kept = choose(b, members, insert_axis(b, x, last - 1),
                         largest ? scalar_like(b, x, -INFINITY) : zero);
    value *total = drop_axes(b, over(b, largest ? "reduce_max" : "reduce_add", kept, mask), mask);
    total = choose(b, with_number(b, "equal", counts, 0), zero,
                   largest ? total : divide(b, total, counts));
    return move_axis(b, total, last - 1, 1);
}

/* One region at a time, which keeps the memory to that of one. */
static value *lower_roi_pool(lowering *l)
{
    builder *b = l->b;
    onncc_type cells;
    if (!read_regions(l, &cells))
        return NULL;
    value *images = flatten(b, l->in[2]);
    builder body = subgraph_builder(b);
    value *region = graph_add_input(body.graph, &(onncc_type){.dtype = ONNCC_I64}, NULL);
    value *x = gather(&body, l->in[0], gather(&body, images, region, 0), 0);
    for (int axis = cells.rank - 1; axis >= 2; axis--)
        x = pool_cells(&body, x, gather(&body, cell_members(l, axis, cells.dims[axis]), region, 0),
                       is_operator(l, "nnef.max_roi_pool"));
    const onncc_node *loop =
        counted_loop(b, &body, cells.dims[0], (onncc_values){0}, ONNCC_VALUES(x));
    return loop ? loop->outputs[1] : NULL;
}

/* clang-format off */
const rule nnef_resample_rules[] = {
    NNEF_RULE("nearest_upsample",     1, upsample,     NULL),
    NNEF_RULE("multilinear_upsample", 1, upsample,     NULL),
    NNEF_RULE("debox",                1, debox,        NULL),
    NNEF_RULE("roi_resample",         3, roi_resample, NULL),
    NNEF_RULE("avg_roi_pool",         3, roi_pool,     NULL),
    NNEF_RULE("max_roi_pool",         3, roi_pool,     NULL),
    {0},
};
/* clang-format on */
