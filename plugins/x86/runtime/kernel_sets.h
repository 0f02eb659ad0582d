/* The seam between the code that cuts layers into pieces, which is the same for every processor,
 * and the kernels, which are templates with an instance for each. Here, pitches count bytes. */
#ifndef X86_KERNEL_SETS_H
#define X86_KERNEL_SETS_H

#include "layout.h"

/* Does the items from `first` up to `end` of a layer's work. */
typedef void x86_task(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch);

/* An item of element-wise work has about this many elements, to stay in the first-level cache. */
#define X86_BLOCK 2048

/* Where a rectangle of sums goes. Each pointer is at its first row and column. */
typedef struct {
    const x86_finish *finish;
    const int32_t *tables;
    ptrdiff_t plane;      /* the size of each table */
    const char *residual; /* may be NULL */
    char *output;
    ptrdiff_t residual_pitch, output_pitch;
} x86_sink;

/* Rows by at most X86_MAX_CHUNK columns. Each row of `left` is read in runs, as a window is. */
typedef struct {
    ptrdiff_t rows, columns;
    const char *left;
    ptrdiff_t pitch, line, skip; /* after each `line` rows, it moves on by `skip` as well */
    ptrdiff_t y_runs, y_pitch, x_runs, x_pitch, steps;
    const char *right;
    ptrdiff_t right_pitch;
    int fetches_ahead; /* what follows `right` is needed next, and is far away */
    x86_sink sink;
} x86_product;

/* Floats are summed apart for each of `y_runs`, if those have this many steps. */
#define X86_SHORTEST_SUM 16

/* Row r of all the images is row r % ring here. */
typedef struct {
    char *data;
    ptrdiff_t pitch, row_pitch, ring;
} x86_image;

/* A layer with its operands. */
typedef struct {
    const x86_window_kernels *kernels;
    const x86_window *layer;
    x86_image input, residual, output;
    const char *weights;
    const int32_t *tables;
    const float *scales, *shifts;
} x86_stage;

typedef struct {
    ptrdiff_t image, top, bottom, left, right, first_chunk, end_chunk;
} x86_piece;

/* Pixels on their way to scratch, where they lie side by side. */
typedef struct {
    char *to;
    const char *from; /* NULL for padding */
    ptrdiff_t pixels, pitch, channel_pitch;
    const float *scales, *shifts;
} x86_pixels;

/* Tiles of Winograd's transform, as [position][tile][channel]. */
typedef struct {
    float *data;
    ptrdiff_t first, end; /* which of the layer's tiles */
    ptrdiff_t channel, channels;
} x86_tiles;

/* Kernels for the direct method that give the same results, and are faster on input like these
 * bytes of it. Or NULL. */
typedef const x86_window_kernels *x86_shortcut(const x86_prologue *how, const char *sample,
                                               ptrdiff_t count);

struct x86_window_kernels {
    ptrdiff_t cell, staged_cell; /* the bytes of an input element, as it comes and in scratch */
    void (*multiply)(const x86_product *product);
    void (*stage)(const x86_window *layer, const x86_pixels *pixels);
    /* Depthwise convolutions and pools. */
    void (*slide)(const x86_stage *stage, const x86_piece *piece);
    void (*to_tiles)(const x86_stage *stage, const x86_tiles *tiles);
    void (*from_tiles)(const x86_stage *stage, const x86_tiles *tiles);
    x86_shortcut *shortcut; /* may be NULL */
};

/* Rows of scores, `pitch` floats apart, to become softmax(score * scale + masks). */
typedef struct {
    const float *input;
    float *output;
    ptrdiff_t rows, columns, pitch;
    float scale;
    const float *masks[X86_MAX_MASKS];
    ptrdiff_t mask_pitches[X86_MAX_MASKS];
} x86_scores;

typedef struct {
    x86_window_kernels windows;
    void (*softmax)(const x86_scores *scores);
    x86_task *chain, *rows, *resample;
} x86_float_kernels;

typedef struct {
    x86_window_kernels windows;
    x86_task *narrow;
} x86_byte_kernels;

RUNTIME_API const x86_float_kernels *x86_avx512_floats(void);
RUNTIME_API const x86_float_kernels *x86_avx2_floats(void);
RUNTIME_API const x86_float_kernels *x86_portable_floats(void);
RUNTIME_API const x86_byte_kernels *x86_vnni_bytes(void);
RUNTIME_API const x86_byte_kernels *x86_avx512_bytes(void);
RUNTIME_API const x86_byte_kernels *x86_avx2_bytes(void);
RUNTIME_API const x86_byte_kernels *x86_portable_bytes(void);
RUNTIME_API x86_shortcut x86_avx512_small_bytes, x86_avx2_small_bytes;

/* One piece of a layer, of any method. */
RUNTIME_API void x86_run_piece(const x86_stage *stage, const x86_piece *piece, char *scratch);

typedef struct {
    ptrdiff_t count, from, to; /* the strides count cells */
} x86_run;

RUNTIME_API void x86_copy_plane(char *to, const char *from, x86_run outer, x86_run inner, int cell);

/* A sink for floats that adds nothing and changes nothing. */
static inline x86_sink x86_plain_sink(void *output, ptrdiff_t pitch)
{
    static const int32_t zeros[X86_MAX_CHUNK];
    static const x86_finish nothing = {.cell = X86_WORD};
    return (x86_sink){&nothing, zeros, .output = output, .output_pitch = pitch};
}

/* A dense left operand, which is one run. */
static inline x86_product x86_plain_product(ptrdiff_t rows, ptrdiff_t steps, ptrdiff_t columns,
                                            const void *left, ptrdiff_t pitch, const void *right)
{
    return (x86_product){
        rows,           columns,
        left,           pitch,
        rows,           .y_runs = 1,
        .x_runs = 1,    .steps = steps,
        .right = right, .right_pitch = x86_round_up(columns, X86_PANEL) * X86_WORD};
}

static inline char *x86_row_of(const x86_image *image, ptrdiff_t row)
{
    return image->data + (row < image->ring ? row : row % image->ring) * image->row_pitch;
}

/* At pixel x of a row that counts through all the images. */
static inline x86_sink x86_sink_at(const x86_stage *stage, ptrdiff_t row, ptrdiff_t x,
                                   ptrdiff_t filter)
{
    const x86_image *added = &stage->residual;
    ptrdiff_t column = filter * stage->layer->finish.cell;
    return (x86_sink){&stage->layer->finish,
                      stage->tables + filter,
                      x86_table_plane(stage->layer),
                      added->data ? x86_row_of(added, row) + x * added->pitch + column : NULL,
                      x86_row_of(&stage->output, row) + x * stage->output.pitch + column,
                      added->pitch,
                      stage->output.pitch};
}

static inline x86_sink x86_sink_moved(x86_sink sink, ptrdiff_t rows, ptrdiff_t columns)
{
    sink.tables += columns;
    sink.output += rows * sink.output_pitch + columns * sink.finish->cell;
    if (sink.residual)
        sink.residual += rows * sink.residual_pitch + columns * sink.finish->cell;
    return sink;
}

/* A chain's items are runs of whole rows, or pieces of one long row. */
static inline ptrdiff_t x86_chain_rows(const x86_chain *layer)
{
    return x86_max(1, X86_BLOCK / layer->columns);
}

static inline ptrdiff_t x86_chain_pieces(const x86_chain *layer)
{
    return x86_divide_up(layer->columns, X86_BLOCK);
}

/* An item of a reduction down the columns is this many of them. */
#define X86_COLUMN_BLOCK 256

#endif
