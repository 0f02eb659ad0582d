/* The host's share of a layer. */
#include <string.h>

#include "eddo.h"
#include "integer.h"

int eddo_open(eddo_state *state)
{
    (void)state;
    return 0;
}

int eddo_use_threads(eddo_state *state, int threads)
{
    (void)state, (void)threads;
    return 0;
}

void eddo_close(eddo_state *state)
{
    (void)state;
}

static size_t elements_from(const eddo_axis *axes, int first)
{
    size_t elements = 1;
    for (int axis = first; axis < EDDO_AXES; axis++)
        elements *= (size_t)axes[axis].length;
    return elements;
}

static void place_input(const eddo_layer *layer, int axis, const uint8_t *from, uint8_t *to)
{
    const eddo_axis a = layer->input[axis];
    size_t step = elements_from(layer->input, axis + 1);
    to += (size_t)a.first * step;
    for (int32_t i = 0; i < a.count; i++, to += step) {
        if (axis == EDDO_COLUMN)
            *to = from[i * a.stride] ^ layer->flip;
        else
            place_input(layer, axis + 1, from + i * a.stride, to);
    }
}

static void store_result(const eddo_layer *layer, int32_t sum, k_rescale r, char *to)
{
    const k_requantise_params narrowing = {layer->rounding, layer->zero, layer->min, layer->max};
    uint64_t scaled = (uint64_t)((int64_t)sum * r.multiplier) + (uint64_t)r.offset;
    int64_t result = k_finish(scaled, r.shift, &narrowing);
    if (layer->result_bytes == 1)
        *(uint8_t *)to = (uint8_t)result;
    else if (layer->result_bytes == 2)
        *(uint16_t *)to = (uint16_t)result;
    else if (layer->result_bytes == 4)
        *(uint32_t *)to = (uint32_t)result;
    else
        *(int64_t *)to = result;
}

static void rescale(const eddo_layer *layer, int axis, const int32_t *sums,
                    const k_rescale *rescales, char *to)
{
    const eddo_axis a = layer->result[axis];
    size_t step = elements_from(layer->result, axis + 1);
    int32_t filters = axis == EDDO_GROUP ? layer->result[EDDO_CHANNEL].count : axis == EDDO_CHANNEL;
    for (int32_t i = 0; i < a.count; i++, sums += step) {
        char *own = to + (ptrdiff_t)i * a.stride * layer->result_bytes;
        if (axis == EDDO_COLUMN)
            store_result(layer, *sums, *rescales, own);
        else
            rescale(layer, axis + 1, sums, rescales + i * filters, own);
    }
}

int eddo_run_layer(const eddo_layer *layer, const void *input, const void *weights,
                   const void *rescales, void *scratch, void *result)
{
    int32_t *sums = scratch;
    uint8_t *padded = (uint8_t *)(sums + elements_from(layer->result, 0));
    memset(padded, layer->padding, elements_from(layer->input, 0));
    place_input(layer, 0, input, padded);
    if (eddo_execute(layer->plan, weights, padded, sums) != 0)
        return EDDO_STOPPED;
    rescale(layer, 0, sums, rescales, result);
    eddo_host_work(layer->host_cycles);
    return K_OK;
}
