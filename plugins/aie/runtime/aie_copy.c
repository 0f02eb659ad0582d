/* Copying between a tensor and a tile. The host is little-endian, as the cores are. */
#include <string.h>

#include "aie.h"

typedef struct {
    const aie_view *view;
    bool gathers;
    int32_t at[AIE_DIMS];
} walk;

static int32_t element_at(const char *from, int32_t bytes, bool is_unsigned)
{
    int16_t half = 0;
    int32_t word = 0;
    if (bytes == 1)
        return is_unsigned ? *(const uint8_t *)from : *(const int8_t *)from;
    if (bytes == 2) {
        memcpy(&half, from, sizeof half);
        return is_unsigned ? (uint16_t)half : half;
    }
    memcpy(&word, from, sizeof word);
    return word;
}

static void set_element(char *to, int32_t bytes, int32_t element)
{
    if (bytes == 1)
        memcpy(to, &element, 1);
    else if (bytes == 2)
        memcpy(to, &element, 2);
    else
        memcpy(to, &element, 4);
}

static void copy_run(const walk *w, char *tensor, char *tile, int32_t count)
{
    const aie_view *v = w->view;
    const aie_axis *axis = &v->axes[AIE_TILE_AXES - 1];
    if (aie_is_contiguous(v)) {
        memcpy(w->gathers ? tile : tensor, w->gathers ? tensor : tile,
               (size_t)count * (size_t)v->tile_bytes);
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        char *in_tensor = tensor + v->strides[axis->dim] * axis->step * i;
        char *in_tile = tile + axis->stride * i;
        if (w->gathers)
            set_element(in_tile, v->tile_bytes,
                        element_at(in_tensor, v->tensor_bytes, v->is_unsigned) - v->lowered_by);
        else
            set_element(in_tensor, v->tensor_bytes, element_at(in_tile, v->tile_bytes, false));
    }
}

/* `offset` is the tensor's at `w->at`. Only what lies inside the tensor is visited. */
static void copy_axis(walk *w, int level, char *tensor, ptrdiff_t offset, char *tile)
{
    const aie_view *v = w->view;
    const aie_axis *axis = &v->axes[level];
    int32_t origin = w->at[axis->dim];
    int32_t room = v->sizes[axis->dim] - origin;
    int32_t first = origin < 0 ? (axis->step - 1 - origin) / axis->step : 0;
    int32_t end = room > 0 ? (room - 1) / axis->step + 1 : 0;
    end = end < axis->count ? end : axis->count;
    for (int32_t i = first; i < end; i++) {
        ptrdiff_t here = offset + v->strides[axis->dim] * axis->step * i;
        if (level + 1 == AIE_TILE_AXES) {
            copy_run(w, tensor + here, tile + axis->stride * i, end - first);
            break;
        }
        w->at[axis->dim] = origin + i * axis->step;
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

void aie_gather_matrix(const aie_layer *layer, const aie_slot *slots, const char *tensor,
                       int32_t first_filter, char *block)
{
    const aie_matrix *m = &layer->matrix;
    const aie_view *v = &m->view;
    for (int32_t done = 0; done < layer->tile[AIE_FILTER];
         done += m->filters, block += m->step_bytes) {
        for (const aie_slot *s = slots; s < slots + m->slot_count; s++) {
            int32_t filter = first_filter + done + s->filter;
            ptrdiff_t at =
                v->offset + s->channel * v->strides[AIE_COLUMN] + filter * v->strides[AIE_FILTER];
            if (filter < layer->sizes[AIE_FILTER])
                set_element(block + s->offset, v->tile_bytes,
                            element_at(tensor + at, v->tensor_bytes, v->is_unsigned) -
                                v->lowered_by);
        }
    }
}

void aie_fill(char *tile, int32_t bytes, int32_t element, int32_t element_bytes)
{
    if (element == 0 || element_bytes == 1)
        memset(tile, element & 0xff, (size_t)bytes);
    else
        for (int32_t at = 0; at < bytes; at += element_bytes)
            set_element(tile + at, element_bytes, element);
}
