/* Kernels that combine neighbouring elements: pooling, and resampling along one axis. */
#include <math.h>

#include "element.h"
#include "walk.h"

static double pool_window(const k_call *call, const k_slide *s, int64_t plane, const int64_t *start,
                          const k_range *taps)
{
    double total = call->function == K_MAX ? -INFINITY : 0;
    for (int64_t z = taps[0].first; z < taps[0].end; z++) {
        int64_t slice = plane * s[0].input + start[0] + z * s[0].dilation;
        for (int64_t y = taps[1].first; y < taps[1].end; y++) {
            int64_t row = (slice * s[1].input + start[1] + y * s[1].dilation) * s[2].input;
            for (int64_t x = taps[2].first; x < taps[2].end; x++) {
                double real = k_get_real(&call->inputs[0], row + start[2] + x * s[2].dilation);
                if (call->function == K_ADD)
                    total += real;
                else if (real > total || isnan(real))
                    total = real;
            }
        }
    }
    return total;
}

static double counted_taps(const k_call *call, const k_slide *slides, const int64_t *start)
{
    const k_window_params *params = call->params;
    int spatial = call->output.type->rank - 2;
    double count = 1;
    for (int own = 0; own < spatial; own++) {
        int i = own + K_MAX_SPATIAL - spatial;
        int64_t before = params->counted_before[own];
        k_range taps = k_inside(start[i] + before, slides[i].dilation, slides[i].taps,
                                before + slides[i].input + params->counted_after[own]);
        count *= (double)(taps.end - taps.first);
    }
    return count > 0 ? count : 1;
}

int k_pool(const k_call *call)
{
    const k_window_params *params = call->params;
    k_slide slides[K_MAX_SPATIAL];
    k_slides(slides, params, params->window, call->inputs[0].type, call->output.type);
    int64_t count = k_elements(call->output.type);
    for (int64_t offset = 0; offset < count; offset++) {
        int64_t start[K_MAX_SPATIAL];
        k_range taps[K_MAX_SPATIAL];
        int64_t plane = k_place_window(slides, offset, start, taps);
        double total = pool_window(call, slides, plane, start, taps);
        if (call->function == K_ADD)
            total /= counted_taps(call, slides, start);
        k_set_real(&call->output, offset, total);
    }
    return K_OK;
}

int k_channel_squares(const k_call *call)
{
    const k_reach_params *params = call->params;
    k_split split = k_split_at(call->output.type, 1);
    for (int64_t plane = 0; plane < split.outer * split.length; plane++) {
        int64_t channel = plane % split.length;
        int64_t first = plane - k_min(params->before, channel);
        int64_t last = plane + k_min(params->after, split.length - 1 - channel);
        for (int64_t i = 0; i < split.inner; i++) {
            double total = 0;
            for (int64_t near = first; near <= last; near++) {
                double real = k_get_real(&call->inputs[0], near * split.inner + i);
                total += real * real;
            }
            k_set_real(&call->output, plane * split.inner + i, total);
        }
    }
    return K_OK;
}

int k_resample(const k_call *call)
{
    int64_t axis = ((const k_axis_params *)call->params)->axis;
    const int64_t *sources = call->inputs[1].data;
    const double *weights = call->inputs[2].data;
    int64_t taps = call->inputs[1].type->dims[1];
    k_split from = k_split_at(call->inputs[0].type, axis);
    k_split to = k_split_at(call->output.type, axis);
    for (int64_t i = 0; i < to.length * taps; i++)
        if (sources[i] < 0 || sources[i] >= from.length)
            return K_BAD_INDEX;
    for (int64_t row = 0; row < to.outer * to.length; row++) {
        int64_t first_tap = row % to.length * taps;
        int64_t base = row / to.length * from.length;
        for (int64_t i = 0; i < to.inner; i++) {
            double total = 0;
            for (int64_t tap = first_tap; tap < first_tap + taps; tap++)
                if (weights[tap] != 0) /* so that an infinite neighbour does not give NaN */
                    total += weights[tap] *
                             k_get_real(&call->inputs[0], (base + sources[tap]) * from.inner + i);
            k_set_real(&call->output, row * to.inner + i, total);
        }
    }
    return K_OK;
}
