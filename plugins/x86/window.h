/* x86.window: a convolution, a product with constant weights or a pool, in floats or bytes, or a
 * pipeline of them. The attributes mirror x86_window, with the suffixes _1 and _2 for later stages.
 *
 * Operands count only by their elements, so a product needs no reshape on either side. With a
 * WHOLE, the layer writes some channels of the result, and the others come from there. */
#ifndef X86_WINDOW_H
#define X86_WINDOW_H

#include "fields.h"

/* Stage i has its weights at WEIGHTS + 2 * i, and its tables after them. */
enum {
    IMAGE,
    SCALES,
    SHIFTS,
    RESIDUAL,
    WHOLE,
    WEIGHTS,
    TABLES,
    ROLE_COUNT = WEIGHTS + 2 * X86_MAX_STAGES
};

typedef struct {
    onncc_job *job;
    x86_window stages[X86_MAX_STAGES];
    ptrdiff_t stage_count;
    ptrdiff_t image_offset, residual_offset, output_offset;
    int64_t macs; /* of the source operators */
    value *operands[ROLE_COUNT];
    onncc_type result;
} layer;

/* False for any other node, or NULL. */
bool read_layer(const onncc_node *node, layer *l);
value *build_layer(onncc_builder *b, const layer *l);

static inline x86_window *last_stage(layer *l)
{
    return &l->stages[l->stage_count - 1];
}

static inline int input_cell(const layer *l)
{
    return cell_of(dtype_of(l->operands[IMAGE]));
}

static inline ptrdiff_t all_channels(const x86_window *stage)
{
    return stage->groups * stage->channels;
}

static inline ptrdiff_t all_filters(const x86_window *stage)
{
    return stage->groups * stage->filters;
}

static inline ptrdiff_t output_pixels(const x86_window *stage)
{
    return stage->batch * stage->y.output * stage->x.output;
}

static inline ptrdiff_t weight_words(const x86_window *stage, int cell)
{
    return x86_chunk_start(stage, cell, stage->groups, 0);
}

static inline bool is_pointwise(const x86_window *stage)
{
    return stage->method == X86_DIRECT && stage->y.taps * stage->x.taps == 1 &&
           stage->y.stride == 1 && stage->x.stride == 1 && !x86_has_padding(&stage->y) &&
           !x86_has_padding(&stage->x);
}

static inline bool can_average_rows(const layer *l)
{
    const x86_window *last = &l->stages[l->stage_count - 1];
    return last->method == X86_DEPTHWISE && input_cell(l) == X86_WORD && last->y.output > 1 &&
           !l->operands[RESIDUAL];
}

/* The word that holds this step of this filter, which counts through all the groups. */
ptrdiff_t weight_index(const x86_window *stage, int cell, ptrdiff_t filter, ptrdiff_t step);
/* Gives the first stage tables of `planes` planes that start as its old ones. NULL on failure. */
void *renew_tables(onncc_builder *b, layer *l, int planes);

/* pieces.c: sets the sizes of the pieces, and returns the scratch that they need. */
double plan_pieces(layer *l);
/* winograd.c: for a direct convolution, whichever method is fastest. */
x86_method best_method(const layer *l);
/* rescale.c: these take a requantise of the layer's result, which is its input `side`, if they can.
 */
bool absorb_rescaling(onncc_builder *b, layer *l, const onncc_node *requantise);
bool absorb_addition(layer *l, const onncc_node *requantise, size_t side);

#endif
