/* Winograd's 3x3 convolution, as three layers: x86.tiles transforms the image, one matrix product
 * for each position of a tile does the work, and x86.tiles transforms back and finishes the result.
 *
 * x86.tiles(image) or x86.tiles(products, bias, [residual]); "sizes" mirrors x86_tiles. */
#include <math.h>

#include "window.h"

enum { SIZE, IMAGES, HEIGHT, WIDTH, DEPTH, ROWS, COLUMNS, TOP, LEFT, TILE_SIZE_COUNT };

static int64_t positions(int64_t size)
{
    return (size + 2) * (size + 2);
}

static const char *infer(const onncc_node *node, onncc_type *result)
{
    int64_t s[TILE_SIZE_COUNT];
    if (!has_plain_inputs(node) || !read_list(node, "sizes", TILE_SIZE_COUNT, TOP, s) ||
        (s[SIZE] != 2 && s[SIZE] != 4) ||
        (double)s[IMAGES] * (double)s[DEPTH] *
                ((double)s[ROWS] * (double)s[COLUMNS] + (double)s[HEIGHT] * (double)s[WIDTH]) >
            0x1p40)
        return MISFIT;
    onncc_type image = {ONNCC_F32, 4, {s[IMAGES], s[HEIGHT], s[WIDTH], s[DEPTH]}};
    onncc_type planes = {
        ONNCC_F32, 3, {positions(s[SIZE]), s[IMAGES] * s[ROWS] * s[COLUMNS], s[DEPTH]}};
    size_t count = onncc_node_input_count(node);
    *result = count == 1 ? planes : image;
    bool fits =
        onncc_type_elements(input_type(node, 0)) ==
            onncc_type_elements(count == 1 ? &image : &planes) &&
        (count < 2 || onncc_type_elements(input_type(node, 1)) >= s[DEPTH]) &&
        (count < 3 || onncc_type_elements(input_type(node, 2)) == onncc_type_elements(&image));
    return fits ? NULL : MISFIT;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_write_line(w, "const x86_tiles layer = {");
    onncc_write_line(w, "    %s,", list_text(onncc_node_job(node), onncc_node_ints(node, "sizes")));
    onncc_write_line(w, "    %s, %s,",
                     onncc_write_real(w, (float)onncc_node_real(node, "min", -INFINITY)),
                     onncc_write_real(w, (float)onncc_node_real(node, "max", INFINITY)));
    for (size_t i = 0; i < 3; i++)
        onncc_write_line(w, "    %s,", input_address(w, node, i));
    onncc_write_line(w, "    %s};", result_address(w, node));
    onncc_write_line(w, "x86_run_tiles(%s, &layer);", onncc_write_state(w));
}

const onncc_op_def tiles_op = {sizeof(onncc_op_def), "x86.tiles", 1, 3, infer, .emit = emit};

static int64_t tiles_along(const layer *conv, int axis, int64_t size)
{
    return (conv->axes[axis][OUTPUT] + size - 1) / size;
}

static int64_t tile_count(const layer *conv, int64_t size)
{
    return conv->sizes[BATCH] * tiles_along(conv, 0, size) * tiles_along(conv, 1, size);
}

/* In cycles of an AVX2 core, for tiles of this size; size 1 is the direct convolution. The
 * constants are multiply-accumulates, weights fetched from memory, and elements transformed, in one
 * cycle. */
static double cost(const layer *conv, int64_t size)
{
    double channels = (double)conv->sizes[CHANNELS];
    double filters = (double)padded_to_panels(conv->sizes[FILTERS]);
    double weights = (double)positions(size) * channels * filters;
    double transformed =
        size > 1 ? (double)(positions(size) * tile_count(conv, size)) * (channels + filters) : 0;
    return weights * (double)tile_count(conv, size) / 15 + weights / 2.5 + transformed / 1.2;
}

static bool is_plain_3x3(const layer *l)
{
    for (int axis = 0; axis < 2; axis++)
        if (l->axes[axis][TAPS] != 3 || l->axes[axis][STRIDE] != 1 || l->axes[axis][DILATION] != 1)
            return false;
    const float *weights = l->kind == X86_CONV ? onncc_value_data(l->operands[WEIGHTS]) : NULL;
    for (int64_t i = 0, count = weights ? (int64_t)expected_elements(l, WEIGHTS) : 0; i < count;
         i++)
        if (!isfinite(weights[i]))
            return false;
    return weights && l->sizes[GROUPS] == 1 && l->sizes[WEIGHT_SETS] == 1 && l->result.rank == 4;
}

/* Each row evaluates a filter at one of the points of runtime/winograd.h, scaled to suit the rest.
 */
static const double evaluate_2[4][3] = {{-1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
static const double evaluate_4[6][3] = {
    {1, 0, 0},
    {-2.0 / 3, -M_SQRT2 / 3, -1.0 / 3},
    {-2.0 / 3, M_SQRT2 / 3, -1.0 / 3},
    {1.0 / 6, M_SQRT2 / 6, 1.0 / 3},
    {1.0 / 6, -M_SQRT2 / 6, 1.0 / 3},
    {0, 0, 1},
};

/* One channel of one panel. The taps lie `tap_stride` apart, and the positions go `plane` apart. */
static void transform_filters(const float *from, int64_t tap_stride, float *to, int64_t plane,
                              int64_t size)
{
    const double(*evaluate)[3] = size == 2 ? evaluate_2 : evaluate_4;
    for (int64_t y = 0; y < size + 2; y++) {
        double row[3][X86_PANEL];
        for (int x = 0; x < 3; x++)
            for (int i = 0; i < X86_PANEL; i++)
                row[x][i] = evaluate[y][0] * from[x * tap_stride + i] +
                            evaluate[y][1] * from[(3 + x) * tap_stride + i] +
                            evaluate[y][2] * from[(6 + x) * tap_stride + i];
        for (int64_t x = 0; x < size + 2; x++, to += plane)
            for (int i = 0; i < X86_PANEL; i++)
                to[i] = (float)(evaluate[x][0] * row[0][i] + evaluate[x][1] * row[1][i] +
                                evaluate[x][2] * row[2][i]);
    }
}

static value *multiply_tiles(onncc_builder *b, const layer *conv, int64_t size, value *tiles)
{
    layer l = unit_layer(X86_CONV);
    l.sizes[BATCH] = l.sizes[WEIGHT_SETS] = positions(size);
    l.sizes[CHANNELS] = conv->sizes[CHANNELS];
    l.sizes[FILTERS] = conv->sizes[FILTERS];
    l.axes[1][INPUT] = l.axes[1][OUTPUT] = tile_count(conv, size);
    l.result =
        (onncc_type){ONNCC_F32, 3, {positions(size), tile_count(conv, size), l.sizes[FILTERS]}};
    l.macs = conv->macs;
    l.operands[IMAGE] = tiles;
    make_operand(b, &l, BIAS);
    make_operand(b, &l, ZEROS);
    const float *from = onncc_value_data(conv->operands[WEIGHTS]);
    float *to = make_operand(b, &l, WEIGHTS);
    int64_t panel = l.sizes[CHANNELS] * X86_PANEL;
    int64_t plane = l.sizes[CHANNELS] * padded_to_panels(l.sizes[FILTERS]);
    for (int64_t at = 0; to && at < plane; at += X86_PANEL)
        transform_filters(from + at / panel * 9 * panel + at % panel, panel, to + at, plane, size);
    return build_layer(b, &l);
}

/* `side` is INPUT or OUTPUT. */
static value *transform(onncc_builder *b, const layer *conv, int64_t size, int side,
                        onncc_values operands)
{
    onncc_ints sizes =
        ONNCC_INTS(size, conv->sizes[BATCH], conv->axes[0][side], conv->axes[1][side],
                   conv->sizes[side == INPUT ? CHANNELS : FILTERS], tiles_along(conv, 0, size),
                   tiles_along(conv, 1, size), conv->axes[0][BEFORE], conv->axes[1][BEFORE]);
    return onncc_build(b, "x86.tiles", operands,
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("sizes", sizes),
                                   ONNCC_REAL_ATTR("min", conv->min),
                                   ONNCC_REAL_ATTR("max", conv->max)));
}

onncc_outcome use_winograd(onncc_job *job, onncc_node *node)
{
    layer conv;
    if (!onncc_option_bool(job, "winograd") || !onncc_node_is(node, "x86.window") ||
        !read_layer(node, &conv) || !is_plain_3x3(&conv))
        return ONNCC_UNCHANGED;
    int64_t size = cost(&conv, 4) < cost(&conv, 2) ? 4 : 2;
    /* A small gain is not worth larger weights and larger rounding errors. */
    if (cost(&conv, size) > 0.85 * cost(&conv, 1))
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    value *tiles = transform(b, &conv, size, INPUT, ONNCC_VALUES(conv.operands[IMAGE]));
    value *operands[] = {multiply_tiles(b, &conv, size, tiles), conv.operands[BIAS],
                         conv.operands[RESIDUAL]};
    onncc_stat_add(job, size == 4 ? "winograd_4x4" : "winograd_2x2", 1);
    return replace(
        node, transform(b, &conv, size, OUTPUT, (onncc_values){operands[2] ? 3 : 2, operands}));
}
