/* Winograd's method for 3x3 convolutions: choosing the size of the tiles, and transforming the
 * weights. */
#include <math.h>

#include "window.h"

/* In cycles of a core that does 16 multiply-accumulates in one, for the method that `s` has.
 * Weights come from memory while the products run, and the transforms do not overlap either. */
static double cost(const x86_window *s)
{
    enum { CYCLES_PER_FETCHED_LINE = 10, CYCLES_PER_TRANSFORMED_LINE = 5 };
    const double lines = (double)weight_words(s, X86_WORD) / X86_PANEL;
    if (s->method == X86_DIRECT)
        return lines * fmax((double)output_pixels(s), CYCLES_PER_FETCHED_LINE);
    const double tiles = (double)(s->batch * x86_tiles_along(s, &s->y) * x86_tiles_along(s, &s->x));
    const ptrdiff_t panels =
        s->groups * (x86_divide_up(s->channels, X86_PANEL) + x86_divide_up(s->filters, X86_PANEL));
    return lines * (fmax(tiles, CYCLES_PER_FETCHED_LINE) + 2) +
           tiles * (double)(x86_tile_positions(s) * panels * CYCLES_PER_TRANSFORMED_LINE);
}

/* With a few channels, the transforms would mostly work on padding. */
static bool is_plain_3x3(const layer *l)
{
    const x86_window *s = l->stages;
    if (l->stage_count > 1 || s->method != X86_DIRECT || s->channels < X86_PANEL / 2 ||
        input_cell(l) != X86_WORD || s->prologue.is_scaled || !s->input_pitch)
        return false;
    for (const x86_axis *const *axis = (const x86_axis *[]){&s->y, &s->x, NULL}; *axis; axis++)
        if ((*axis)->taps != 3 || (*axis)->stride != 1 || (*axis)->dilation != 1)
            return false;
    const float *weights = onncc_value_data(l->operands[WEIGHTS]);
    for (ptrdiff_t i = 0, count = weight_words(s, X86_WORD); i < count; i++)
        if (!isfinite(weights[i]))
            return false;
    return true;
}

x86_method best_method(const layer *l)
{
    if (!onncc_option_bool(l->job, "winograd") || !is_plain_3x3(l))
        return l->stages->method;
    layer tried = *l;
    x86_method best = X86_DIRECT;
    /* A small gain is not worth larger weights and larger rounding errors. */
    double least = 0.85 * cost(l->stages);
    for (x86_method method = X86_WINOGRAD_2; method <= X86_WINOGRAD_4; method++) {
        tried.stages->method = method;
        if (cost(tried.stages) < least && plan_pieces(&tried) <= X86_MAX_SCRATCH)
            least = cost(tried.stages), best = method;
    }
    return best;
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

onncc_outcome use_winograd(onncc_job *job, onncc_node *node)
{
    layer l;
    if (!read_layer(node, &l))
        return ONNCC_UNCHANGED;
    const x86_window direct = l.stages[0];
    x86_window *s = l.stages;
    s->method = best_method(&l);
    if (s->method == direct.method)
        return ONNCC_UNCHANGED;
    onncc_builder *b = onncc_builder_before(node);
    const float *from = onncc_value_data(l.operands[WEIGHTS]);
    float *to = NULL;
    l.operands[WEIGHTS] = build_vector(b, ONNCC_F32, weight_words(s, X86_WORD), &to);
    for (ptrdiff_t first = 0; to && first < all_filters(s);
         first += x86_min(X86_PANEL, s->filters - first % s->filters)) {
        const ptrdiff_t pitch =
            weight_index(s, X86_WORD, first, 1) - weight_index(s, X86_WORD, first, 0);
        for (ptrdiff_t channel = 0; channel < s->channels; channel++)
            transform_filters(from + weight_index(&direct, X86_WORD, first, channel),
                              s->channels * pitch, to + weight_index(s, X86_WORD, first, channel),
                              s->channels * pitch, x86_tile_size(s));
    }
    onncc_stat_add(job, s->method == X86_WINOGRAD_4 ? "winograd_4x4_layers" : "winograd_2x2_layers",
                   1);
    return replace(node, build_layer(b, &l));
}
