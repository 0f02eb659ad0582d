/* One piece of a convolution, as calls of the kernels. The direct method is a matrix product that
 * reads windows in place, from the image or from a padded copy. Winograd's is one product for each
 * position of a tile, between two transforms. */
#include "state.h"

typedef struct {
    ptrdiff_t group, filter, filters; /* the first counts through all the groups */
    const char *weights;
} chunk;

static chunk chunk_at(const x86_stage *stage, ptrdiff_t number)
{
    const x86_window *layer = stage->layer;
    ptrdiff_t each = x86_divide_up(layer->filters, layer->chunk);
    ptrdiff_t group = number / each;
    ptrdiff_t first = number % each * layer->chunk;
    return (chunk){
        group, group * layer->filters + first, x86_min(layer->chunk, layer->filters - first),
        stage->weights + X86_WORD * x86_chunk_start(layer, stage->kernels->cell, group, first)};
}

/* Staging */

/* One axis of what a piece reads: `length` positions, in the input or in scratch. */
typedef struct {
    const x86_axis *axis;
    ptrdiff_t start, length;
    int by_window;
} span;

static span span_of(const x86_window *layer, const x86_axis *axis, ptrdiff_t first, ptrdiff_t end)
{
    return (span){axis, first * axis->stride - axis->before,
                  x86_staged_length(layer, axis, end - first),
                  x86_stages_windows(layer, axis, end - first)};
}

static ptrdiff_t source_of(const span *s, ptrdiff_t position)
{
    return s->start + (s->by_window ? position / s->axis->taps * s->axis->stride +
                                          position % s->axis->taps * s->axis->dilation
                                    : position);
}

/* Stages `count` pixels, `step` apart from x on. `row` has those of an input row, or of none. */
static void stage_run(const x86_stage *stage, x86_pixels row, ptrdiff_t x, ptrdiff_t step,
                      ptrdiff_t count)
{
    const x86_window *layer = stage->layer;
    ptrdiff_t first = x86_min(count, x < 0 ? x86_divide_up(-x, step) : 0);
    ptrdiff_t end = row.from ? x86_divide_up(x86_max(layer->x.input - x, 0), step) : 0;
    const ptrdiff_t bounds[] = {0, first, x86_max(first, x86_min(end, count)), count};
    for (int i = 0; i < 3; i++) {
        x86_pixels part = row;
        part.to += bounds[i] * layer->channels * stage->kernels->staged_cell;
        part.pixels = bounds[i + 1] - bounds[i];
        part.pitch *= step;
        if (part.pixels) {
            part.from = i == 1 ? row.from + (x + first * step) * row.pitch : NULL;
            stage->kernels->stage(layer, &part);
        }
    }
}

static void stage_piece(const x86_stage *stage, ptrdiff_t image, ptrdiff_t group, const span *ys,
                        const span *xs, char *scratch)
{
    const x86_window *layer = stage->layer;
    const ptrdiff_t cell = stage->kernels->cell;
    const ptrdiff_t all_channels = layer->groups * layer->channels;
    const ptrdiff_t channel = group * layer->channels;
    const ptrdiff_t planes = layer->input_pitch ? 1 : all_channels;
    x86_pixels row = {scratch, .pitch = stage->input.pitch,
                      .channel_pitch =
                          layer->input_pitch ? cell : layer->y.input * stage->input.row_pitch};
    if (layer->prologue.is_scaled) {
        row.scales = stage->scales + channel +
                     (layer->prologue.has_scales_per_image ? image * all_channels : 0);
        row.shifts = stage->shifts + channel;
    }
    /* One run will do, unless each of several windows has several taps. */
    const int by_tap = xs->by_window && layer->x.taps > 1;
    const ptrdiff_t run = by_tap ? layer->x.taps : xs->length;
    const ptrdiff_t step = by_tap ? layer->x.dilation : xs->by_window ? layer->x.stride : 1;
    for (ptrdiff_t i = 0; i < ys->length; i++) {
        ptrdiff_t y = source_of(ys, i);
        row.from = y < 0 || y >= layer->y.input
                       ? NULL
                       : x86_row_of(&stage->input, image * planes * layer->y.input + y) +
                             channel * row.channel_pitch;
        for (ptrdiff_t x = 0; x < xs->length; x += run) {
            stage_run(stage, row, source_of(xs, x), step, run);
            row.to += run * layer->channels * stage->kernels->staged_cell;
        }
    }
}

/* The left operand for one group. */
static x86_product find_windows(const x86_stage *stage, const x86_piece *piece, ptrdiff_t group,
                                char *scratch)
{
    const x86_window *layer = stage->layer;
    const x86_window_kernels *kernels = stage->kernels;
    span ys = span_of(layer, &layer->y, piece->top, piece->bottom);
    span xs = span_of(layer, &layer->x, piece->left, piece->right);
    const ptrdiff_t dense = layer->channels * kernels->staged_cell;
    x86_image from = {scratch, dense, dense * xs.length, 0};
    if (kernels->staged_cell != kernels->cell || x86_needs_staging(layer, kernels->cell)) {
        stage_piece(stage, piece->image, group, &ys, &xs, scratch);
    } else {
        ys.by_window = xs.by_window = 0;
        from = stage->input;
        from.data = x86_row_of(&from, piece->image * layer->y.input + ys.start) +
                    xs.start * from.pitch + group * dense;
    }
    x86_product p = {.left = from.data, .line = piece->right - piece->left, .fetches_ahead = 1};
    p.rows = p.line * (piece->bottom - piece->top);
    p.pitch = from.pitch * (xs.by_window ? layer->x.taps : layer->x.stride);
    p.skip = from.row_pitch * (ys.by_window ? layer->y.taps : layer->y.stride) - p.line * p.pitch;
    p.y_runs = layer->y.taps;
    p.y_pitch = from.row_pitch * (ys.by_window ? 1 : layer->y.dilation);
    p.x_pitch = from.pitch * (xs.by_window ? 1 : layer->x.dilation);
    p.x_runs = p.x_pitch == dense ? 1 : layer->x.taps;
    p.steps = x86_row_steps(layer, kernels->cell) / p.x_runs;
    return p;
}

/* The direct method */

/* As few blocks as have at most `limit` each, as alike as can be. */
static ptrdiff_t block_size(ptrdiff_t count, ptrdiff_t limit)
{
    return x86_divide_up(count, x86_divide_up(count, x86_max(limit, 1)));
}

/* Deep floats are summed in blocks whose weights stay in the second-level cache. Each adds to the
 * output of the one before. The blocks depend on the layer alone, and so does the rounding. */
static void multiply_in_blocks(const x86_stage *stage, const x86_product *whole)
{
    const ptrdiff_t taps = stage->layer->x.taps;
    const ptrdiff_t channels = stage->layer->channels;
    const ptrdiff_t tap_pitch = whole->x_runs == 1 ? channels * X86_WORD : whole->x_pitch;
    const ptrdiff_t ys = block_size(whole->y_runs, X86_DEPTH_BLOCK / (taps * channels));
    const ptrdiff_t xs = block_size(taps, X86_DEPTH_BLOCK / channels);
    const ptrdiff_t ks = block_size(channels, X86_DEPTH_BLOCK);
    const x86_sink *last = &whole->sink;
    x86_product p = *whole;
    p.sink.finish = x86_plain_sink(NULL, 0).finish;
    for (ptrdiff_t y = 0; y < whole->y_runs; y += ys) {
        for (ptrdiff_t x = 0; x < taps; x += xs) {
            for (ptrdiff_t k = 0; k < channels; k += ks) {
                p.left = whole->left + y * whole->y_pitch + x * tap_pitch + k * X86_WORD;
                p.y_runs = x86_min(ys, whole->y_runs - y);
                p.x_runs = whole->x_runs == 1 ? 1 : x86_min(xs, taps - x);
                p.steps = x86_min(ks, channels - k) * x86_min(xs, taps - x) / p.x_runs;
                if (y + ys >= whole->y_runs && x + xs >= taps && k + ks >= channels)
                    p.sink.finish = last->finish;
                stage->kernels->multiply(&p);
                p.right += p.y_runs * p.x_runs * p.steps * p.right_pitch;
                p.sink = x86_plain_sink(last->output, last->output_pitch);
                p.sink.residual = last->output;
                p.sink.residual_pitch = last->output_pitch;
            }
        }
    }
}

/* The sample is the piece's middle row. */
static x86_stage with_best_kernels(x86_stage stage, const x86_piece *piece)
{
    const x86_window *layer = stage.layer;
    if (!stage.kernels->shortcut || !layer->input_pitch)
        return stage;
    const ptrdiff_t y =
        x86_min((piece->top + piece->bottom) / 2 * layer->y.stride, layer->y.input - 1);
    const ptrdiff_t left = x86_min(piece->left * layer->x.stride, layer->x.input - 1);
    const ptrdiff_t right = x86_min(piece->right * layer->x.stride, layer->x.input);
    const x86_window_kernels *faster = stage.kernels->shortcut(
        &layer->prologue,
        x86_row_of(&stage.input, piece->image * layer->y.input + y) + left * stage.input.pitch,
        (right - left - 1) * stage.input.pitch + layer->groups * layer->channels);
    stage.kernels = faster ? faster : stage.kernels;
    return stage;
}

static void convolve_directly(const x86_stage *given, const x86_piece *piece, char *scratch)
{
    const x86_stage chosen = with_best_kernels(*given, piece);
    const x86_stage *stage = &chosen;
    const x86_window *layer = stage->layer;
    x86_product p = {0};
    for (ptrdiff_t number = piece->first_chunk, group = -1; number < piece->end_chunk; number++) {
        chunk c = chunk_at(stage, number);
        if (c.group != group)
            p = find_windows(stage, piece, group = c.group, scratch);
        p.columns = c.filters;
        p.right = c.weights;
        p.right_pitch = x86_round_up(c.filters, X86_PANEL) * X86_WORD;
        p.sink =
            x86_sink_at(stage, piece->image * layer->y.output + piece->top, piece->left, c.filter);
        if (stage->kernels->cell == X86_WORD && p.y_runs * p.x_runs * p.steps > X86_DEPTH_BLOCK)
            multiply_in_blocks(stage, &p);
        else
            stage->kernels->multiply(&p);
    }
}

/* Winograd's method */

/* The output transform magnifies the products' rounding errors. So the channels are summed in equal
 * runs of about three times their square root: shorter ones would cost more time than they are
 * worth. */
static ptrdiff_t channels_in_a_run(ptrdiff_t channels)
{
    ptrdiff_t run = x86_min(channels, X86_SHORTEST_SUM);
    while (channels % run || (run < channels && run * run < 8 * channels))
        run++;
    return run;
}

static void convolve_tiles(const x86_stage *stage, const x86_piece *piece, float *scratch)
{
    const x86_window *layer = stage->layer;
    const ptrdiff_t tiles = piece->right - piece->left;
    const ptrdiff_t positions = x86_tile_positions(layer);
    const ptrdiff_t input_plane = x86_tile_plane(tiles, layer->channels);
    const ptrdiff_t run = channels_in_a_run(layer->channels);
    float *sums = scratch + positions * input_plane;
    for (ptrdiff_t number = piece->first_chunk, group = -1; number < piece->end_chunk; number++) {
        chunk c = chunk_at(stage, number);
        if (c.group != group)
            stage->kernels->to_tiles(stage,
                                     &(x86_tiles){scratch, piece->left, piece->right,
                                                  c.group * layer->channels, layer->channels});
        group = c.group;
        x86_product p =
            x86_plain_product(tiles, run, x86_round_up(c.filters, X86_PANEL), scratch,
                              x86_round_up(layer->channels, X86_PANEL) * X86_WORD, c.weights);
        p.y_runs = layer->channels / run;
        p.y_pitch = run * X86_WORD;
        p.fetches_ahead = 1;
        for (ptrdiff_t i = 0; i < positions; i++, p.right += layer->channels * p.right_pitch) {
            p.left = (const char *)(scratch + i * input_plane);
            p.sink = x86_plain_sink(sums + i * x86_tile_plane(tiles, c.filters), p.right_pitch);
            stage->kernels->multiply(&p);
        }
        stage->kernels->from_tiles(
            stage, &(x86_tiles){sums, piece->left, piece->right, c.filter, c.filters});
    }
}

void x86_run_piece(const x86_stage *stage, const x86_piece *piece, char *scratch)
{
    if (stage->layer->method == X86_DIRECT)
        convolve_directly(stage, piece, scratch);
    else if (x86_tile_size(stage->layer))
        convolve_tiles(stage, piece, (void *)scratch);
    else
        stage->kernels->slide(stage, piece);
}
