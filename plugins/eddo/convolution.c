/* An integer layer as the problem that Timeloop's architectures are written for. */
#include <string.h>

#include "target.h"

/* Factors divide their loops, so a larger prime would keep most of an array idle. */
enum { LARGEST_PRIME = 13 };

static bool factors_well(int32_t length)
{
    for (int32_t prime = 2; prime <= LARGEST_PRIME; prime++)
        while (length % prime == 0)
            length /= prime;
    return length == 1;
}

/* The children that the constraints spread a loop over, however short it is. */
static int32_t fixed_lanes(const design *d, int loop)
{
    int32_t lanes = 1;
    for (const onncc_tier_limits *tier = d->limits; tier < d->limits + d->level_count; tier++) {
        int32_t factor = tier->space.least[loop];
        if (factor > 1 && factor == tier->space.most[loop] &&
            factor <= tier->mesh[0] * tier->mesh[1])
            lanes *= factor;
    }
    return lanes;
}

static int32_t padded_length(int32_t length, int32_t lanes)
{
    int32_t passes = (length - 1) / lanes + 1;
    while (!factors_well(passes))
        passes++;
    return passes * lanes;
}

static onncc_projection along(int loop)
{
    return (onncc_projection){1, {{loop, 1}}, 1};
}

static onncc_projection window(int outputs, int taps, onncc_axis a)
{
    return (onncc_projection){
        2, {{outputs, a.output > 1 ? a.stride : 1}, {taps, a.taps > 1 ? a.dilation : 1}}, 1};
}

workload convolution_of(const design *d, const onncc_layer *l)
{
    int32_t groups = l->kind == ONNCC_DEPTHWISE ? l->filters : 1;
    const int32_t lengths[LOOP_COUNT] = {[LOOP_C] = l->channels / groups,
                                         [LOOP_M] = l->filters / groups,
                                         [LOOP_R] = l->x.taps,
                                         [LOOP_S] = l->y.taps,
                                         [LOOP_N] = l->batch,
                                         [LOOP_P] = l->x.output,
                                         [LOOP_Q] = l->y.output,
                                         [LOOP_G] = groups};
    workload work = {{LOOP_COUNT, EDDO_TENSORS},
                     "CMRSNPQG",
                     {"Weights", "Inputs", "Outputs"},
                     1U << EDDO_OUTPUTS};
    for (int loop = 0; loop < LOOP_COUNT; loop++)
        work.nest.lengths[loop] = padded_length(lengths[loop], fixed_lanes(d, loop));
    work.nest.tensors[EDDO_WEIGHTS] = (onncc_nest_tensor){
        5, {along(LOOP_G), along(LOOP_M), along(LOOP_S), along(LOOP_R), along(LOOP_C)}, 1};
    work.nest.tensors[EDDO_INPUTS] =
        (onncc_nest_tensor){5,
                            {along(LOOP_N), along(LOOP_G), along(LOOP_C),
                             window(LOOP_Q, LOOP_S, l->y), window(LOOP_P, LOOP_R, l->x)},
                            1};
    work.nest.tensors[EDDO_OUTPUTS] = (onncc_nest_tensor){
        5, {along(LOOP_N), along(LOOP_G), along(LOOP_M), along(LOOP_Q), along(LOOP_P)}, 1};
    return work;
}

void pad_weights(const onncc_layer *l, const workload *work, int8_t *padded)
{
    const int32_t *lengths = work->nest.lengths;
    size_t depth = l->kind == ONNCC_DEPTHWISE ? 1 : (size_t)l->channels;
    /* A depthwise filter is the first of its group. */
    int64_t rows = (int64_t)lengths[LOOP_S] * (l->kind == ONNCC_DEPTHWISE ? lengths[LOOP_M] : 1);
    const int8_t *from = l->weights;
    for (int64_t filter = 0; filter < l->filters; filter++)
        for (int64_t y = 0; y < l->y.taps; y++)
            for (int64_t x = 0; x < l->x.taps; x++, from += depth)
                memcpy(padded + ((filter * rows + y) * lengths[LOOP_R] + x) * lengths[LOOP_C], from,
                       depth);
}
