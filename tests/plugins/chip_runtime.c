#include "chip_runtime.h"

#include <stdlib.h>
#include <string.h>

#include "integer.h"

static uint64_t now;
static char *scratchpad;

int chip_open(chip_state *state)
{
    return !state;
}

int chip_load(chip_state *state, const k_memory_needs *needs, char **levels)
{
    (void)levels;
    state->needs = *needs;
    return 0;
}

int chip_begin(chip_state *state, char **levels)
{
    levels[state->needs.near_level] = scratchpad = malloc(state->needs.near_bytes + 1);
    return !scratchpad;
}

void chip_end(chip_state *state)
{
    (void)state;
    free(scratchpad);
}

int chip_use_threads(chip_state *state, int threads)
{
    return !state || threads != 1;
}

void chip_close(chip_state *state)
{
    (void)state;
}

void chip_host_work(uint64_t cycles)
{
    now += cycles;
}

uint64_t chip_cycles(void)
{
    return now;
}

void chip_copy(void *state, const k_transfer *t, int channel)
{
    (void)state, (void)channel;
    for (size_t row = 0; row < t->planes * t->rows; row++) {
        uint8_t *further = t->further + (ptrdiff_t)(row / t->rows) * t->plane_stride +
                           (ptrdiff_t)(row % t->rows) * t->row_stride;
        uint8_t *nearer = t->nearer + row * t->row_bytes;
        memcpy(t->is_inward ? nearer : further, t->is_inward ? further : nearer, t->row_bytes);
    }
}

void chip_wait(void *state, int channel)
{
    (void)state, (void)channel;
}

/* The variant is 1 for a depthwise layer. */
static int64_t window_sum(const k_tile *tile, int32_t y, int32_t x, int32_t filter,
                          const int8_t *weights)
{
    const k_nest *n = tile->nest;
    int64_t sum = 0;
    for (int32_t tap = 0; tap < n->y.taps * n->x.taps; tap++) {
        int32_t row = y * n->y.stride - n->y.before + tap / n->x.taps * n->y.dilation;
        int32_t column = x * n->x.stride - n->x.before + tap % n->x.taps * n->x.dilation;
        int is_inside = row >= 0 && row < n->y.input && column >= 0 && column < n->x.input;
        for (int32_t c = n->variant ? filter : 0; c < (n->variant ? filter + 1 : n->channels);
             c++, now++)
            sum += (int64_t)*weights++ *
                   (is_inside ? *k_block_at(&tile->blocks[K_INPUT], row, column, c) ^ n->flips[0]
                              : n->padding);
    }
    return sum;
}

/* A block is the rescalings, and then the filters. */
void chip_multiply(const k_tile *tile)
{
    const k_nest *n = tile->nest;
    const k_box *box = &tile->box;
    const k_rescale *rescales = (const void *)k_tile_weights(tile);
    const int8_t *filters = (const void *)(rescales + box->count[K_FILTER]);
    ptrdiff_t depth = (ptrdiff_t)n->y.taps * n->x.taps * (n->variant ? 1 : n->channels);
    for (int32_t i = 0; i < box->count[K_Y] * box->count[K_X] * box->count[K_FILTER]; i++) {
        int32_t f = i % box->count[K_FILTER];
        int32_t x = box->first[K_X] + i / box->count[K_FILTER] % box->count[K_X];
        int32_t y = box->first[K_Y] + i / box->count[K_FILTER] / box->count[K_X];
        int64_t sum = window_sum(tile, y, x, box->first[K_FILTER] + f, filters + f * depth);
        int64_t result = k_finish((uint64_t)(sum * rescales[f].multiplier + rescales[f].offset),
                                  rescales[f].shift, &n->narrowing);
        memcpy(k_block_at(&tile->blocks[K_RESULT], y, x, box->first[K_FILTER] + f), &result,
               (size_t)n->operands[K_RESULT].bytes);
    }
}
