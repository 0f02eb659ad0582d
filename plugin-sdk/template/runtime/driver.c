/* The driver: it lends a model the scratchpad, and moves its tiles. */
#include "driver.h"

int my_chip_open(my_chip_state *state)
{
    (void)state;
    return 0;
}

int my_chip_load(my_chip_state *state, const k_memory_needs *needs, char **levels)
{
    (void)levels;
    state->level = needs->near_level;
    state->bytes = needs->near_bytes;
    return needs->main_bytes > MY_CHIP_RAM_BYTES;
}

int my_chip_use_threads(my_chip_state *state, int threads)
{
    (void)state, (void)threads; /* the host has one core */
    return 0;
}

int my_chip_begin(my_chip_state *state, char **levels)
{
    levels[state->level] = (char *)my_chip_scratchpad();
    return my_chip_power_scratchpad(state->bytes);
}

void my_chip_end(my_chip_state *state)
{
    (void)state;
    my_chip_power_scratchpad(0);
}

void my_chip_close(my_chip_state *state)
{
    (void)state;
}

void my_chip_start_transfer(void *state, const k_transfer *transfer, int channel)
{
    (void)state;
    const my_chip_transfer command = {
        .ram = transfer->further,
        .scratchpad = my_chip_offset_of(transfer->nearer),
        .row_bytes = transfer->row_bytes,
        .rows = transfer->rows,
        .planes = transfer->planes,
        .row_stride = transfer->row_stride,
        .plane_stride = transfer->plane_stride,
        .is_load = transfer->is_inward,
    };
    my_chip_dma_start(channel, &command);
}

void my_chip_await_transfer(void *state, int channel)
{
    (void)state;
    my_chip_dma_wait(channel);
}
