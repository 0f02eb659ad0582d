/* Matrix products and convolutions of f32 and f64. */
#include <string.h>

#include "product.h"
#include "walk.h"

static void add_row_f32(const k_row_step *step)
{
    K_ADD_ROW(float, float, ((const float *)step->factors->data)[step->factor], +);
}

static void add_row_f64(const k_row_step *step)
{
    K_ADD_ROW(double, double, ((const double *)step->factors->data)[step->factor], +);
}

int k_matmul(const k_call *call)
{
    k_multiply(call, call->output.type->dtype == K_F32 ? add_row_f32 : add_row_f64);
    return K_OK;
}

/* With enough filters it pays to copy what a few outputs read into a tile, and to keep their sums
 * in registers. Each sum still takes its terms in the order of the filter. */
enum { PIXELS = 16, DEPTH = 32, MIN_TILED_FILTERS = 4 };

typedef struct {
    k_slide slides[K_MAX_SPATIAL];
    int64_t channels, filters; /* of one group */
    int64_t taps, input_area, output_area;
    int32_t start[K_MAX_SPATIAL][PIXELS]; /* where each output's window begins */
    int pixels;
    float tile[DEPTH][PIXELS];
} tiler;

static void fill_row(const tiler *t, const float *plane, int64_t tap, float *row)
{
    const k_slide *s = t->slides;
    int32_t dz = (int32_t)(tap / (s[1].taps * s[2].taps) * s[0].dilation);
    int32_t dy = (int32_t)(tap / s[2].taps % s[1].taps * s[1].dilation);
    int32_t dx = (int32_t)(tap % s[2].taps * s[2].dilation);
    const uint32_t depth = (uint32_t)s[0].input;
    const uint32_t height = (uint32_t)s[1].input;
    const uint32_t width = (uint32_t)s[2].input;
    for (int p = 0; p < t->pixels; p++) {
        uint32_t z = (uint32_t)(t->start[0][p] + dz);
        uint32_t y = (uint32_t)(t->start[1][p] + dy);
        uint32_t x = (uint32_t)(t->start[2][p] + dx);
        row[p] = z < depth && y < height && x < width ? plane[(z * height + y) * width + x] : 0;
    }
}

static void add_tile(const tiler *t, int rows, const float *const *weights, float *const *outputs)
{
    float sums[2][PIXELS] = {{0}};
    for (int f = 0; f < 2; f++)
        memcpy(sums[f], outputs[f], (size_t)t->pixels * sizeof(float));
    for (int k = 0; k < rows; k++) {
#pragma GCC unroll 16
        for (int p = 0; p < PIXELS; p++) {
            sums[0][p] += weights[0][k] * t->tile[k][p];
            sums[1][p] += weights[1][k] * t->tile[k][p];
        }
    }
    for (int f = 0; f < 2; f++)
        memcpy(outputs[f], sums[f], (size_t)t->pixels * sizeof(float));
}

static void convolve_pixels(tiler *t, const float *image, const float *filters, float *output)
{
    int64_t depth = t->channels * t->taps;
    for (int64_t first = 0; first < depth; first += DEPTH) {
        int rows = (int)k_min(DEPTH, depth - first);
        for (int k = 0; k < rows; k++)
            fill_row(t, image + (first + k) / t->taps * t->input_area, (first + k) % t->taps,
                     t->tile[k]);
        for (int64_t f = 0; f < t->filters; f += 2) {
            int64_t g = k_min(f + 1, t->filters - 1); /* an odd filter pairs with itself */
            add_tile(t, rows,
                     (const float *[]){filters + f * depth + first, filters + g * depth + first},
                     (float *[]){output + f * t->output_area, output + g * t->output_area});
        }
    }
}

static int convolve_by_tiles(const k_call *call)
{
    const k_window_params *params = call->params;
    const k_type *filters = call->inputs[1].type;
    tiler t = {.channels = filters->dims[1],
               .filters = filters->dims[0] / params->groups,
               .taps = k_split_at(filters, 1).inner,
               .input_area = k_split_at(call->inputs[0].type, 1).inner,
               .output_area = k_split_at(call->output.type, 1).inner};
    if (filters->dtype != K_F32 || call->function == K_TRANSPOSED ||
        t.filters < MIN_TILED_FILTERS || t.input_area == 0 || t.input_area > 1 << 30)
        return 0;
    k_slides(t.slides, params, filters->dims + 2, call->inputs[0].type, call->output.type);
    k_fill_with_bias(call);
    for (int64_t part = 0; part < call->output.type->dims[0] * params->groups; part++) {
        for (int64_t first = 0; first < t.output_area; first += PIXELS) {
            t.pixels = (int)k_min(PIXELS, t.output_area - first);
            for (int p = 0; p < t.pixels; p++) {
                int64_t start[K_MAX_SPATIAL];
                k_range taps[K_MAX_SPATIAL];
                k_place_window(t.slides, first + p, start, taps);
                for (int i = 0; i < K_MAX_SPATIAL; i++)
                    t.start[i][p] = (int32_t)start[i];
            }
            convolve_pixels(&t,
                            (const float *)call->inputs[0].data + part * t.channels * t.input_area,
                            (const float *)call->inputs[1].data +
                                part % params->groups * t.filters * t.channels * t.taps,
                            (float *)call->output.data + part * t.filters * t.output_area + first);
        }
    }
    return 1;
}

int k_conv(const k_call *call)
{
    if (!convolve_by_tiles(call))
        k_convolve(call, call->output.type->dtype == K_F32 ? add_row_f32 : add_row_f64);
    return K_OK;
}
