/* Where weights and scratch lie, which the compiler and the runtime must agree on.
 *
 * A step of a product's depth is one word: a float, or four bytes. Filters are cut into chunks of
 * up to 64, and a chunk's weights are [step][filter], with the filters padded to whole panels. So
 * one layout suits vectors of any width, and is read from start to end.
 *
 * A piece of work is some chunks for a rectangle of pixels: whole rows, or a part of one.
 * Winograd's methods have a single row of tiles in place of the pixels. */
#ifndef X86_LAYOUT_H
#define X86_LAYOUT_H

#include "x86.h"

#define X86_WORD 4
#define X86_LINE 64
#define X86_PANEL 16
#define X86_MAX_CHUNK 64

static inline ptrdiff_t x86_min(ptrdiff_t a, ptrdiff_t b)
{
    return a < b ? a : b;
}

static inline ptrdiff_t x86_max(ptrdiff_t a, ptrdiff_t b)
{
    return a > b ? a : b;
}

static inline ptrdiff_t x86_divide_up(ptrdiff_t a, ptrdiff_t b)
{
    return (a + b - 1) / b;
}

static inline ptrdiff_t x86_round_up(ptrdiff_t a, ptrdiff_t b)
{
    return x86_divide_up(a, b) * b;
}

/* As few chunks as will do, as alike as can be. */
static inline ptrdiff_t x86_chunk_for(ptrdiff_t filters)
{
    return x86_round_up(x86_divide_up(filters, x86_divide_up(filters, X86_MAX_CHUNK)), X86_PANEL);
}

/* Weights */

/* The side of a tile of outputs, or 0 for the other methods. */
static inline ptrdiff_t x86_tile_size(const x86_window *layer)
{
    return layer->method == X86_WINOGRAD_4 ? 4 : layer->method == X86_WINOGRAD_2 ? 2 : 0;
}

static inline ptrdiff_t x86_tile_positions(const x86_window *layer)
{
    return (x86_tile_size(layer) + 2) * (x86_tile_size(layer) + 2);
}

static inline ptrdiff_t x86_tiles_along(const x86_window *layer, const x86_axis *axis)
{
    return x86_divide_up(axis->output, x86_max(1, x86_tile_size(layer)));
}

/* Of one row of a direct convolution's window, whose input has `cell` bytes an element. */
static inline ptrdiff_t x86_row_steps(const x86_window *layer, ptrdiff_t cell)
{
    return x86_divide_up(layer->x.taps * layer->channels * cell, X86_WORD);
}

static inline ptrdiff_t x86_steps(const x86_window *layer, ptrdiff_t cell)
{
    return layer->method == X86_DIRECT      ? layer->y.taps * x86_row_steps(layer, cell)
           : layer->method == X86_DEPTHWISE ? layer->y.taps * layer->x.taps
           : x86_tile_size(layer)           ? x86_tile_positions(layer) * layer->channels
                                            : 0;
}

/* The words before the chunk that starts with this filter. Depthwise weights are one chunk. */
static inline ptrdiff_t x86_chunk_start(const x86_window *layer, ptrdiff_t cell, ptrdiff_t group,
                                        ptrdiff_t filter)
{
    return (group * x86_round_up(layer->filters, X86_PANEL) + filter) * x86_steps(layer, cell);
}

/* Tables have a word for each filter in each plane. Floats have the first plane alone. */
enum { X86_BIASES, X86_MULTIPLIERS, X86_SHIFTS, X86_LOW_OFFSETS, X86_HIGH_OFFSETS, X86_PLANES };

static inline ptrdiff_t x86_table_plane(const x86_window *layer)
{
    return x86_round_up(layer->groups * layer->filters, X86_PANEL) + X86_PANEL;
}

/* Scratch */

static inline ptrdiff_t x86_reach(const x86_axis *axis, ptrdiff_t outputs)
{
    return (outputs - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static inline int x86_has_padding(const x86_axis *axis)
{
    return axis->before > 0 || x86_reach(axis, axis->output) > axis->input;
}

/* Whether a direct convolution copies its input to scratch first. It may do so anyway for bytes. */
static inline int x86_needs_staging(const x86_window *layer, ptrdiff_t cell)
{
    return x86_has_padding(&layer->y) || x86_has_padding(&layer->x) || !layer->input_pitch ||
           layer->prologue.is_scaled || layer->prologue.flip || layer->channels * cell % X86_WORD;
}

/* The copy has the stretch that the windows cover, or each window in turn if that is shorter, or if
 * its taps could not be read as whole words. */
static inline int x86_stages_windows(const x86_window *layer, const x86_axis *axis,
                                     ptrdiff_t outputs)
{
    return outputs * axis->taps < x86_reach(axis, outputs) ||
           (axis == &layer->x && axis->dilation > 1 && layer->channels % X86_WORD);
}

static inline ptrdiff_t x86_staged_length(const x86_window *layer, const x86_axis *axis,
                                          ptrdiff_t outputs)
{
    return x86_stages_windows(layer, axis, outputs) ? outputs * axis->taps
                                                    : x86_reach(axis, outputs);
}

/* The words from one position of Winograd's transform to the next: an odd number of cache lines, so
 * that the positions fall in different sets. */
static inline ptrdiff_t x86_tile_plane(ptrdiff_t tiles, ptrdiff_t channels)
{
    return tiles * x86_round_up(channels, X86_PANEL) | X86_PANEL;
}

/* For one piece. Bytes may be widened to 16 bits. */
static inline ptrdiff_t x86_piece_scratch(const x86_window *layer, ptrdiff_t cell)
{
    if (x86_tile_size(layer))
        return x86_tile_positions(layer) * X86_WORD *
               (x86_tile_plane(layer->columns, layer->channels) +
                x86_tile_plane(layer->columns, layer->chunk));
    if (layer->method != X86_DIRECT || (cell == X86_WORD && !x86_needs_staging(layer, cell)))
        return 0;
    return X86_LINE + x86_round_up(x86_staged_length(layer, &layer->y, layer->rows) *
                                       x86_staged_length(layer, &layer->x, layer->columns) *
                                       layer->channels * x86_max(cell, 2),
                                   X86_LINE);
}

static inline ptrdiff_t x86_ring_bytes(const x86_window *layer)
{
    return x86_round_up(layer->ring * layer->x.output * layer->output_pitch * layer->finish.cell,
                        X86_LINE);
}

/* A product of two tensors packs this many steps of a chunk at a time. Attention packs whole
 * matrices, and has the scores of this many rows. */
#define X86_DEPTH_BLOCK 512
#define X86_SCORE_ROWS 36

static inline ptrdiff_t x86_packed_words(ptrdiff_t rows, ptrdiff_t columns)
{
    return rows * x86_round_up(columns, X86_PANEL);
}

static inline ptrdiff_t x86_products_scratch(const x86_products *layer)
{
    if (!layer->value_columns)
        return X86_WORD * x86_min(layer->depth, X86_DEPTH_BLOCK) * X86_MAX_CHUNK;
    return X86_WORD * (x86_packed_words(layer->depth + X86_SCORE_ROWS, layer->columns) +
                       x86_packed_words(layer->columns, layer->value_columns));
}

#endif
