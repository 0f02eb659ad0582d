/* Copying between a tensor and a tile. The host is little-endian, as the cores are. */
#include <string.h>

#include "aie.h"

typedef struct {
    const aie_view *view;
    bool gathers;
    int32_t at[AIE_DIMS];
} walk;

/* Some runs of elements. */
typedef struct {
    char *at;
    ptrdiff_t run_step, step;
} end;

typedef struct {
    end from, to;
    int32_t runs, length;
} plane;

#define INLINED __attribute__((always_inline)) static inline

/* `sign` is the top bit of a signed element that is narrower than 32 bits, and otherwise 0. */
INLINED void convert(const char *from, size_t from_bytes, char *to, size_t to_bytes, uint32_t sign,
                     uint32_t less)
{
    uint32_t element = 0;
    memcpy(&element, from, from_bytes);
    element = (element ^ sign) - (sign + less);
    memcpy(to, &element, to_bytes);
}

INLINED void convert_plane(plane p, size_t from_bytes, size_t to_bytes, uint32_t sign,
                           uint32_t less)
{
    for (int32_t run = 0; run < p.runs; run++) {
        const char *from = p.from.at + run * p.from.run_step;
        char *to = p.to.at + run * p.to.run_step;
#pragma GCC unroll 4
        for (int32_t i = 0; i < p.length; i++)
            convert(from + i * p.from.step, from_bytes, to + i * p.to.step, to_bytes, sign, less);
    }
}

static uint32_t sign_of(int32_t bytes, bool is_unsigned)
{
    return is_unsigned || bytes == 4 ? 0 : 1U << (8 * bytes - 1);
}

#define BY_SIZE(bytes, CALL) ((bytes) == 1 ? CALL(1) : (bytes) == 2 ? CALL(2) : CALL(4))

INLINED void convert_from(plane p, size_t from_bytes, int32_t to_bytes, uint32_t sign,
                          uint32_t less)
{
#define TO(bytes) convert_plane(p, from_bytes, bytes, sign, less)
    BY_SIZE(to_bytes, TO);
}

/* Each pair of sizes has a loop of its own. */
static void copy_plane(const walk *w, plane p)
{
    const aie_view *v = w->view;
    int32_t from_bytes = w->gathers ? v->tensor_bytes : v->tile_bytes;
    int32_t to_bytes = w->gathers ? v->tile_bytes : v->tensor_bytes;
#define MOVE(bytes) convert_plane(p, bytes, bytes, 0, 0)
#define FROM(bytes) \
    convert_from(p, bytes, to_bytes, sign_of(bytes, v->is_unsigned), (uint32_t)v->lowered_by)
    if (aie_is_contiguous(v))
        for (int32_t run = 0; run < p.runs; run++)
            memcpy(p.to.at + run * p.to.run_step, p.from.at + run * p.from.run_step,
                   (size_t)p.length * (size_t)to_bytes);
    else if (!aie_converts(v))
        BY_SIZE(to_bytes, MOVE);
    else
        BY_SIZE(from_bytes, FROM);
}

typedef struct {
    int32_t first, count;
} stretch;

/* The part of an axis that lies inside the tensor. */
static stretch inside(const walk *w, const aie_axis *axis)
{
    int32_t origin = w->at[axis->dim];
    int32_t room = w->view->sizes[axis->dim] - origin;
    int32_t first = origin < 0 ? (axis->step - 1 - origin) / axis->step : 0;
    int32_t stop = room > 0 ? (room - 1) / axis->step + 1 : 0;
    return (stretch){first, (stop < axis->count ? stop : axis->count) - first};
}

/* Of the last axis, so many times along the one before. */
static void copy_runs(const walk *w, int32_t runs, char *tensor, ptrdiff_t offset, char *tile)
{
    const aie_view *v = w->view;
    const aie_axis *inner = &v->axes[AIE_TILE_AXES - 1];
    const aie_axis *outer = inner - 1;
    stretch s = inside(w, inner);
    ptrdiff_t step = v->strides[inner->dim] * inner->step;
    if (s.count <= 0 || runs <= 0)
        return;
    end in_tensor = {tensor + (offset + s.first * step), v->strides[outer->dim] * outer->step,
                     step};
    end in_tile = {tile + s.first * inner->stride, outer->stride, inner->stride};
    copy_plane(w, w->gathers ? (plane){in_tensor, in_tile, runs, s.count}
                             : (plane){in_tile, in_tensor, runs, s.count});
}

/* `offset` is the tensor's at `w->at`. Two axes of one dimension may end unevenly. */
static void copy_axis(walk *w, int level, char *tensor, ptrdiff_t offset, char *tile)
{
    const aie_axis *axis = &w->view->axes[level];
    bool is_last_but_one = level + 2 == AIE_TILE_AXES;
    int32_t origin = w->at[axis->dim];
    stretch s = inside(w, axis);
    int32_t at_once = is_last_but_one && axis[1].dim != axis->dim ? s.count : 1;
    for (int32_t i = s.first; i < s.first + s.count; i += at_once) {
        ptrdiff_t here = offset + w->view->strides[axis->dim] * axis->step * i;
        w->at[axis->dim] = origin + i * axis->step;
        if (is_last_but_one)
            copy_runs(w, at_once, tensor, here, tile + axis->stride * i);
        else
            copy_axis(w, level + 1, tensor, here, tile + axis->stride * i);
    }
    w->at[axis->dim] = origin;
}

static void copy(const aie_view *view, bool gathers, char *tensor, const int32_t *first, char *tile)
{
    walk w = {view, gathers, {0}};
    ptrdiff_t offset = view->offset;
    for (int dim = 0; dim < AIE_DIMS; dim++) {
        w.at[dim] = first[dim];
        offset += view->strides[dim] * first[dim];
    }
    copy_axis(&w, 0, tensor, offset, tile + view->tile_offset);
}

void aie_gather(const aie_view *view, const char *tensor, const int32_t *first, char *tile)
{
    copy(view, true, (char *)tensor, first, tile);
}

void aie_scatter(const aie_view *view, char *tensor, const int32_t *first, const char *tile)
{
    copy(view, false, tensor, first, (char *)tile);
}

INLINED void fill_slots(const aie_matrix *m, const aie_slot *slots, const char *tensor,
                        int32_t filters, char *block, size_t from_bytes, size_t to_bytes)
{
    const aie_view v = m->view;
    uint32_t sign = sign_of(v.tensor_bytes, v.is_unsigned);
    for (const aie_slot *s = slots, *stop = slots + m->slot_count; s < stop; s++)
        if (s->filter < filters)
            convert(tensor + s->channel * v.strides[AIE_COLUMN] + s->filter * v.strides[AIE_FILTER],
                    from_bytes, block + s->offset, to_bytes, sign, (uint32_t)v.lowered_by);
}

void aie_gather_matrix(const aie_layer *layer, const aie_slot *slots, const char *tensor,
                       int32_t first_filter, char *block)
{
    const aie_matrix *m = &layer->matrix;
    int32_t stop = first_filter + layer->tile[AIE_FILTER];
    for (int32_t filter = first_filter; filter < stop && filter < layer->sizes[AIE_FILTER];
         filter += m->filters, block += m->step_bytes) {
        const char *from = tensor + m->view.offset + filter * m->view.strides[AIE_FILTER];
        int32_t left = layer->sizes[AIE_FILTER] - filter;
#define ALIKE(bytes) fill_slots(m, slots, from, left, block, bytes, bytes)
        if (m->view.tensor_bytes == m->view.tile_bytes)
            BY_SIZE(m->view.tile_bytes, ALIKE);
        else
            fill_slots(m, slots, from, left, block, (size_t)m->view.tensor_bytes,
                       (size_t)m->view.tile_bytes);
    }
}

/* A tile is whole registers. */
void aie_fill(char *tile, int32_t bytes, int32_t element, int32_t element_bytes)
{
    char pattern[AIE_REGISTER_BYTES];
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)((uint32_t)element >> 8 * (i % (size_t)element_bytes));
    for (int32_t at = 0; at < bytes; at += AIE_REGISTER_BYTES)
        memcpy(tile + at, pattern, sizeof pattern);
}
