/* A layer as the host sees it: tiles of one size, which it gathers from tensors into the layout of
 * a kernel, sends to cores, and scatters when they come back. */
#ifndef AIE_LAYER_H
#define AIE_LAYER_H

#include "aie_costs.h"
#include "aie_isa.h"

/* A tile has one plane. For an input, the last is its channel. */
enum { AIE_PLANE, AIE_ROW, AIE_COLUMN, AIE_FILTER, AIE_DIMS };
enum { AIE_TILE_AXES = 5, AIE_MAX_VIEWS = 2 };

/* Index `i` of the axis lies `i * step` further along `dim`, and `i * stride` bytes into the tile.
 */
typedef struct {
    int32_t dim, count, step, stride;
} aie_axis;

/* How a tile's elements lie in one tensor. Strides and offsets are in bytes. */
typedef struct {
    int32_t sizes[AIE_DIMS];
    ptrdiff_t strides[AIE_DIMS], group_stride, image_stride, offset;
    aie_axis axes[AIE_TILE_AXES]; /* from the outermost */
    int32_t tile_offset;
    int32_t tensor_bytes, tile_bytes; /* of an element */
    bool is_unsigned;
    int32_t lowered_by; /* on its way into a tile */
} aie_view;

/* Where one element of a matrix goes among the weights for a kernel's first filters. */
typedef struct {
    int32_t offset;
    uint16_t channel, filter;
} aie_slot;

/* Weights that are computed. The host puts them into a copy of a tile's block. The view has only a
 * column for each channel, and filters. */
typedef struct {
    aie_view view;
    int32_t slot_count;          /* 0 if the weights are constant; the slots follow the blocks */
    int32_t filters, step_bytes; /* that the slots serve at a time, and how far on the next lie */
} aie_matrix;

typedef struct {
    int32_t kernel, shift;
    int32_t first_core, cores;
    int32_t groups, images;
    /* Of the result, and of a tile. Result `i` reads from input i * stride - before on. */
    int32_t sizes[AIE_DIMS], tile[AIE_DIMS], strides[AIE_DIMS], before[AIE_DIMS];
    int32_t order[AIE_DIMS]; /* of the loops over tiles, from the outermost */
    int32_t padding;         /* as a tile holds it */
    /* A sum has two inputs, and a result of 64 bits comes in two halves. */
    int32_t input_count, result_count;
    aie_view inputs[AIE_MAX_VIEWS], results[AIE_MAX_VIEWS];
    aie_matrix matrix;
    /* Of a tile. Its weights are dealt evenly to one buffer or two. */
    int32_t input_bytes, weight_bytes, weight_buffers, result_bytes;
} aie_layer;

/* It precedes each job on a core's stream. The core keeps what it is not sent again. */
typedef struct {
    int32_t kernel, shift;
    int32_t input_bytes, weight_bytes[2], result_bytes;
    int32_t unused[2];
} aie_command;

static inline int32_t aie_tiles_along(const aie_layer *l, int dim)
{
    return (l->sizes[dim] + l->tile[dim] - 1) / l->tile[dim];
}

static inline int64_t aie_job_count(const aie_layer *l)
{
    int64_t count = (int64_t)l->groups * l->images;
    for (int dim = 0; dim < AIE_DIMS; dim++)
        count *= aie_tiles_along(l, dim);
    return count;
}

/* Each core has two of these in the host's memory, so that one is filled while the other is used.
 */
static inline size_t aie_stage_bytes(const aie_layer *l)
{
    return sizeof(aie_command) + (size_t)l->input_bytes + (size_t)l->result_bytes +
           (l->matrix.slot_count ? (size_t)l->weight_bytes : 0);
}

static inline bool aie_converts(const aie_view *v)
{
    return v->tensor_bytes != v->tile_bytes || v->lowered_by;
}

static inline bool aie_is_contiguous(const aie_view *v)
{
    const aie_axis *last = &v->axes[AIE_TILE_AXES - 1];
    return !aie_converts(v) && last->stride == v->tile_bytes &&
           v->strides[last->dim] * last->step == v->tensor_bytes;
}

/* The host's cycles for copying one whole tile. */
static inline int64_t aie_copy_cycles(const aie_view *views, int count)
{
    int64_t total = 0;
    for (const aie_view *v = views; v < views + count; v++) {
        const aie_axis *last = &v->axes[AIE_TILE_AXES - 1];
        int64_t planes = (int64_t)v->axes[0].count * v->axes[1].count * v->axes[2].count;
        int64_t runs = planes * last[-1].count;
        int64_t each = aie_is_contiguous(v) ? last->count * v->tile_bytes / AIE_COPY_BYTES
                                            : last->count * (aie_converts(v) ? AIE_CONVERSION_CYCLES
                                                                             : AIE_ELEMENT_CYCLES);
        total += (last->dim == last[-1].dim ? runs : planes) * AIE_PLANE_CYCLES +
                 runs * (AIE_RUN_CYCLES + each);
    }
    return total;
}

/* With the filling of its padding. */
static inline int64_t aie_gather_cycles(const aie_layer *l)
{
    return l->input_bytes / (2 * AIE_COPY_BYTES) + aie_copy_cycles(l->inputs, l->input_count);
}

static inline int64_t aie_matrix_cycles(const aie_layer *l)
{
    const aie_matrix *m = &l->matrix;
    return m->slot_count
               ? l->weight_bytes / AIE_COPY_BYTES +
                     (int64_t)m->slot_count * (l->tile[AIE_FILTER] / m->filters) * AIE_SLOT_CYCLES
               : 0;
}

#endif
