/* The largest of each window of integers, or their sum. Channels may come first or last. */
#include "integer.h"
#include "walk.h"

typedef struct {
    k_slide slides[K_MAX_SPATIAL];
    int64_t start[K_MAX_SPATIAL];
    k_range taps[K_MAX_SPATIAL];
    int64_t lanes; /* the distance between pixels */
} placed_window;

static int64_t pool_lane(const k_call *call, const placed_window *w, int64_t first, int64_t total)
{
    const k_slide *s = w->slides;
    for (int64_t z = w->taps[0].first; z < w->taps[0].end; z++) {
        for (int64_t y = w->taps[1].first; y < w->taps[1].end; y++) {
            int64_t line =
                (w->start[0] + z * s[0].dilation) * s[1].input + w->start[1] + y * s[1].dilation;
            int64_t pixel = line * s[2].input + w->start[2] + w->taps[2].first * s[2].dilation;
            int64_t at = first + pixel * w->lanes;
            for (int64_t x = w->taps[2].first; x < w->taps[2].end; x++) {
                int64_t number = k_get_integer(&call->inputs[0], at);
                total = call->function == K_MAX ? k_max(total, number)
                                                : (int64_t)((uint64_t)total + (uint64_t)number);
                at += s[2].dilation * w->lanes;
            }
        }
    }
    return total;
}

static int64_t lowest(k_dtype dtype)
{
#define LOWEST(id, number, name, bytes, bits, kind) [K_##id] = (kind) == K_SIGNED ? (bits) : 0,
    static const unsigned char signed_bits[K_DTYPE_LIMIT] = {K_DTYPES(LOWEST)};
    return signed_bits[dtype] ? INT64_MIN >> (64 - signed_bits[dtype]) : 0;
}

int k_integer_pool(const k_call *call)
{
    const k_window_params *params = call->params;
    const k_type *type = call->output.type;
    placed_window w = {.lanes = params->channels_last ? type->dims[type->rank - 1] : 1};
    k_slides(w.slides, params, params->window, call->inputs[0].type, type);
    int64_t plane_size = w.slides[0].input * w.slides[1].input * w.slides[2].input * w.lanes;
    int64_t empty = call->function == K_MAX ? lowest(type->dtype) : 0;
    for (int64_t written = 0, count = k_elements(type); written < count;) {
        int64_t plane = k_place_window(w.slides, written / w.lanes, w.start, w.taps);
        for (int64_t lane = 0; lane < w.lanes; lane++)
            k_set_integer(&call->output, written++,
                          pool_lane(call, &w, plane * plane_size + lane, empty));
    }
    return K_OK;
}
