/* Index arithmetic that the kernels share. */
#ifndef K_WALK_H
#define K_WALK_H

#include "kernels.h"

static inline int64_t k_product(const k_type *type, int first_axis, int end_axis)
{
    int64_t product = 1;
    for (int axis = first_axis; axis < end_axis; axis++)
        product *= type->dims[axis];
    return product;
}

static inline int64_t k_elements(const k_type *type)
{
    return k_product(type, 0, type->rank);
}

static inline int64_t k_min(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static inline int64_t k_max(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

/* The distance between neighbours along `axis` of a result of rank `rank`, in an operand that
 * broadcasts to it. */
static inline int64_t k_broadcast_stride(const k_type *type, int rank, int axis)
{
    int own = axis - (rank - type->rank);
    return own < 0 || type->dims[own] == 1 ? 0 : k_product(type, own + 1, type->rank);
}

/* A tensor seen as [outer, length, inner] around one axis. */
typedef struct {
    int64_t outer, length, inner;
} k_split;

static inline k_split k_split_at(const k_type *type, int64_t axis)
{
    return (k_split){k_product(type, 0, (int)axis), type->dims[axis],
                     k_product(type, (int)axis + 1, type->rank)};
}

/* Where the line with this number starts: there are outer * inner lines along the axis. */
static inline int64_t k_line_start(k_split split, int64_t line)
{
    return line / split.inner * split.length * split.inner + line % split.inner;
}

#define K_WALK_OPERANDS 6

typedef struct {
    int64_t length;
    int64_t strides[K_WALK_OPERANDS];
} k_loop;

/* Steps several strided operands through a loop nest together. The innermost loop is `row`, which
 * the kernel runs itself. Loops that every operand crosses evenly are merged. */
typedef struct {
    k_loop row;
    int64_t offsets[K_WALK_OPERANDS];
    int depth;
    k_loop outer[K_MAX_RANK];
    int64_t position[K_MAX_RANK];
} k_walk;

static inline void k_walk_start(k_walk *walk)
{
    *walk = (k_walk){.row = {.length = 1}};
}

/* Adds a loop inside those added so far. Its length must not be zero. */
static inline void k_walk_add(k_walk *walk, k_loop loop)
{
    if (loop.length == 1)
        return;
    int merges = 1;
    for (int i = 0; i < K_WALK_OPERANDS; i++)
        merges &= walk->row.strides[i] == loop.strides[i] * loop.length;
    if (merges)
        loop.length *= walk->row.length;
    else if (walk->row.length > 1)
        walk->outer[walk->depth++] = walk->row;
    walk->row = loop;
}

/* Starts a walk over a call's result, with its inputs broadcast to it. */
static inline void k_walk_broadcast(k_walk *walk, const k_call *call)
{
    const k_type *type = call->output.type;
    k_walk_start(walk);
    for (int axis = 0; axis < type->rank; axis++) {
        k_loop loop = {.length = type->dims[axis]};
        for (int i = 0; i < call->input_count; i++)
            loop.strides[i] = k_broadcast_stride(call->inputs[i].type, type->rank, axis);
        k_walk_add(walk, loop);
    }
}

/* Moves to the next row. After the last it returns 0, back at the first. */
static inline int k_walk_next(k_walk *walk)
{
    for (int level = walk->depth - 1; level >= 0; level--) {
        const k_loop *loop = &walk->outer[level];
        int wraps = ++walk->position[level] == loop->length;
        for (int i = 0; i < K_WALK_OPERANDS; i++)
            walk->offsets[i] += loop->strides[i] * (wraps ? 1 - loop->length : 1);
        if (!wraps)
            return 1;
        walk->position[level] = 0;
    }
    return 0;
}

/* One spatial axis of a convolution or a pool. Output `o` reads input
 * o * stride + tap * dilation - before. */
typedef struct {
    int64_t input, output, taps, stride, dilation, before;
} k_slide;

/* Fills all three slides: a tensor with fewer spatial axes gets leading ones of length 1. */
static inline void k_slides(k_slide *slides, const k_window_params *params, const int64_t *window,
                            const k_type *input, const k_type *output)
{
    for (int i = 0; i < K_MAX_SPATIAL; i++) {
        int own = i - (K_MAX_SPATIAL - (input->rank - 2));
        int axis = own + (params->channels_last ? 1 : 2);
        slides[i] =
            own < 0 ? (k_slide){1, 1, 1, 1, 1, 0}
                    : (k_slide){input->dims[axis],    output->dims[axis],     window[own],
                                params->strides[own], params->dilations[own], params->before[own]};
    }
}

typedef struct {
    int64_t first, end;
} k_range;

/* The `i` below `count` for which 0 <= start + i * step < limit. */
static inline k_range k_inside(int64_t start, int64_t step, int64_t count, int64_t limit)
{
    k_range range = {start < 0 ? (step - 1 - start) / step : 0,
                     start < limit ? k_min(count, (limit - start + step - 1) / step) : 0};
    range.first = k_min(range.first, range.end);
    return range;
}

/* Where the window of output pixel number `pixel` starts, and which of its taps are inside the
 * input. Returns the plane that the pixel lies in. */
static inline int64_t k_place_window(const k_slide *slides, int64_t pixel, int64_t *start,
                                     k_range *taps)
{
    for (int i = K_MAX_SPATIAL - 1; i >= 0; pixel /= slides[i].output, i--) {
        start[i] = pixel % slides[i].output * slides[i].stride - slides[i].before;
        taps[i] = k_inside(start[i], slides[i].dilation, slides[i].taps, slides[i].input);
    }
    return pixel;
}

/* Negative indices count from the end. Returns -1 for one that is out of range. */
static inline int64_t k_wrap_index(int64_t index, int64_t length)
{
    return index < -length || index >= length ? -1 : index < 0 ? index + length : index;
}

#endif
