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

/* The same for bytes in a window of two axes whose sum fits a word. */
static int32_t pool_byte_lane(const k_call *call, const placed_window *w, const uint8_t *corner)
{
    const k_slide *s = w->slides;
    const int32_t flip = call->inputs[0].type->dtype == K_I8 ? 128 : 0;
    const int32_t rows = (int32_t)(w->taps[1].end - w->taps[1].first);
    const int32_t columns = (int32_t)(w->taps[2].end - w->taps[2].first);
    const size_t step = (size_t)s[2].dilation * (size_t)w->lanes;
    const size_t row_step = (size_t)s[1].dilation * (size_t)s[2].input * (size_t)w->lanes;
    int32_t total = 0;
    for (size_t row = 0; row < (size_t)rows * row_step; row += row_step) {
        const size_t end = row + (size_t)columns * step;
        if (call->function == K_MAX)
            for (size_t at = row; at != end; at += step)
                total = (corner[at] ^ flip) > total ? corner[at] ^ flip : total;
        else
            for (size_t at = row; at != end; at += step)
                total += corner[at] ^ flip;
    }
    return total - flip * (call->function == K_MAX ? 1 : rows * columns);
}

/* Where the window's first tap inside the input lies, or -1 if pool_byte_lane cannot take it. */
static int64_t byte_corner(const k_tensor *input, const placed_window *w, int64_t first)
{
    const k_slide *s = w->slides;
    if ((input->type->dtype != K_I8 && input->type->dtype != K_U8) || s[0].input > 1 ||
        s[1].taps * s[2].taps > INT32_MAX / 256)
        return -1;
    for (int i = 0; i < K_MAX_SPATIAL; i++)
        if (w->taps[i].first == w->taps[i].end)
            return -1;
    int64_t y = w->start[1] + w->taps[1].first * s[1].dilation;
    int64_t x = w->start[2] + w->taps[2].first * s[2].dilation;
    return first + (y * s[2].input + x) * w->lanes;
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
    const uint8_t *bytes = call->inputs[0].data;
    for (int64_t written = 0, count = k_elements(type); written < count;) {
        int64_t plane = k_place_window(w.slides, written / w.lanes, w.start, w.taps);
        int64_t corner = byte_corner(&call->inputs[0], &w, plane * plane_size);
        for (int64_t lane = 0; lane < w.lanes; lane++)
            k_set_integer(&call->output, written++,
                          corner >= 0 ? pool_byte_lane(call, &w, bytes + corner + lane)
                                      : pool_lane(call, &w, plane * plane_size + lane, empty));
    }
    return K_OK;
}
