/* Starting the chip, and copying between L2 and L1. A copy is a job of the digital core, so it is
 * waited for at once. */
#include "chosen.h"
#include "driver.h"

int diana_open(diana_state *state)
{
    (void)state;
    return 0;
}

int diana_load(diana_state *state, const k_memory_needs *needs, char **levels)
{
    (void)levels;
    state->near_level = needs->near_level;
    state->near_bytes = needs->near_bytes;
#ifdef DIANA_SIMULATOR
    sim_attach(needs->main_bytes, DIANA_NOISE_PERCENT, DIANA_NOISE_SEED);
#endif
    if (DIANA_USES_ANALOG) {
        plp_hwme_enable();
        boot_diana();
        plp_hwme_disable();
    }
    return 0;
}

int diana_begin(diana_state *state, char **levels)
{
    DIANA_PLAN(state->near_bytes);
    levels[state->near_level] = (char *)DIANA_L1;
    plp_hwme_enable();
    return 0;
}

void diana_end(diana_state *state)
{
    (void)state;
    plp_hwme_disable();
}

int diana_use_threads(diana_state *state, int threads)
{
    (void)state, (void)threads;
    return 0;
}

void diana_close(diana_state *state)
{
    (void)state;
}

void diana_host_work(uint64_t cycles)
{
    DIANA_SPEND(cycles);
}

uint64_t diana_cycles(void)
{
    return rt_perf_read(RT_PERF_CYCLES);
}

void diana_start_layer(const k_tile *tile)
{
    (void)tile;
    DIANA_SPEND(DIANA_LAYER_CYCLES);
}

/* Copies */

static void copy_rounded(unsigned direction, const void *l2, const uint8_t *l1, size_t bytes)
{
    hwme_memcpy_op(direction);
    hwme_memcpy_addr_set((uintptr_t)l2);
    hwme_l1addr_set(l1_offset(l1) / DIANA_LANES);
    hwme_memcpy_n_set((uintptr_t)diana_round_up((int32_t)bytes, DIANA_COPY_BYTES) / 4);
    hwme_trigger_job();
    global_sync_digital();
}

/* Lengths are multiples of 16, and the engine moves multiples of 32. So an odd end is copied with
 * the 16 bytes before it, or else through the host's buffer with those after it. */
static void copy_exactly(diana_state *state, int is_inward, uint8_t *l2, uint8_t *l1, size_t bytes)
{
    unsigned direction = is_inward ? DIANA_COPY_IN : DIANA_COPY_OUT;
    if (bytes >= DIANA_COPY_BYTES) {
        size_t last = bytes - DIANA_COPY_BYTES;
        copy_rounded(direction, l2, l1, bytes - bytes % DIANA_COPY_BYTES);
        if (bytes % DIANA_COPY_BYTES)
            copy_rounded(direction, l2 + last, l1 + last, DIANA_COPY_BYTES);
        return;
    }
    copy_rounded(DIANA_COPY_OUT, state->bounce, l1, bytes);
    DIANA_SPEND(DIANA_COPY_CYCLES);
    __builtin_memcpy(is_inward ? (void *)state->bounce : l2, is_inward ? l2 : (void *)state->bounce,
                     DIANA_LANES);
    if (is_inward)
        copy_rounded(DIANA_COPY_IN, state->bounce, l1, bytes);
}

void diana_copy(void *state, const k_transfer *t, int channel)
{
    (void)channel;
    DIANA_SPEND(DIANA_MOVE_CYCLES);
    uint8_t *l1 = t->nearer;
    for (ptrdiff_t plane = 0; plane < (ptrdiff_t)t->planes; plane++)
        for (ptrdiff_t row = 0; row < (ptrdiff_t)t->rows; row++, l1 += t->row_bytes)
            copy_exactly(state, t->is_inward,
                         t->further + plane * t->plane_stride + row * t->row_stride, l1,
                         t->row_bytes);
}

void diana_copied(void *state, int channel)
{
    (void)state, (void)channel;
}

/* The core writes whole runs of sixteen columns, and has no mask. The spare ones are among a row's
 * last sixteen bytes. */
void diana_clear_columns(const k_tile *tile, const uint8_t *planes, int32_t count)
{
    diana_state *state = tile->state;
    const k_block *input = &tile->blocks[K_INPUT];
    ptrdiff_t pitch = input->strides[1];
    int32_t first = tile->nest->x.input % DIANA_LANES;
    const uint8_t *l1 = planes + pitch - DIANA_LANES;
    for (int32_t left = count * input->box.count[1], rows; left > 0; left -= rows) {
        rows = diana_min(left, diana_cleared_rows((int32_t)pitch));
        size_t bytes = (size_t)((rows - 1) * pitch + DIANA_LANES);
        copy_rounded(DIANA_COPY_OUT, state->bounce, l1, bytes);
        for (int32_t column = first; column < first + tile->nest->cleared_columns; column++) {
            uint8_t *spare = (uint8_t *)state->bounce + (column ^ 3);
#pragma GCC unroll 8
            for (int32_t row = 0; row < rows; row++)
                spare[row * pitch] = 0;
        }
        DIANA_SPEND((uint64_t)rows * tile->nest->cleared_columns * DIANA_CLEAR_CYCLES);
        copy_rounded(DIANA_COPY_IN, state->bounce, l1, bytes);
        l1 += rows * pitch;
    }
}
