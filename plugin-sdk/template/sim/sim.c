/* The simulator. It sees only what the driver would tell the chip, and counts cycles as it does the
 * work. It stops at whatever the chip would get wrong in silence. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hardware.h"

typedef struct {
    my_chip_transfer transfer;
    uint64_t done_at;
    int is_busy;
} dma_channel;

static struct {
    uint64_t now, dma_free_at;
    dma_channel channels[MY_CHIP_DMA_CHANNELS];
    size_t powered_bytes;
    uint64_t scratchpad[MY_CHIP_SCRATCHPAD_BYTES / sizeof(uint64_t)];
} chip;

static void require(int condition, const char *fault)
{
    if (condition)
        return;
    fprintf(stderr, "my-chip simulator: %s\n", fault);
    exit(EXIT_FAILURE);
}

uint64_t my_chip_cycles(void)
{
    return chip.now;
}

void my_chip_host_work(uint64_t cycles)
{
    chip.now += cycles;
}

/* The scratchpad */

uint8_t *my_chip_scratchpad(void)
{
    return (uint8_t *)chip.scratchpad;
}

/* It wakes up full of rubbish, so that no layer is right by luck. */
int my_chip_power_scratchpad(size_t bytes)
{
    if (bytes > sizeof chip.scratchpad)
        return 1;
    chip.powered_bytes = bytes;
    memset(chip.scratchpad, 0xa5, bytes);
    return 0;
}

static uint8_t *scratchpad_at(size_t offset, size_t bytes)
{
    require(offset <= chip.powered_bytes && bytes <= chip.powered_bytes - offset,
            "an access is outside the scratchpad's powered bytes");
    return my_chip_scratchpad() + offset;
}

/* The DMA */

static dma_channel *channel_at(int number)
{
    require(number >= 0 && number < MY_CHIP_DMA_CHANNELS, "there is no such DMA channel");
    return &chip.channels[number];
}

void my_chip_dma_start(int number, const my_chip_transfer *transfer)
{
    dma_channel *channel = channel_at(number);
    require(!channel->is_busy, "a DMA channel is started while it is busy");
    size_t beats = (transfer->row_bytes + MY_CHIP_BUS_BYTES - 1) / MY_CHIP_BUS_BYTES;
    chip.now += MY_CHIP_DMA_START_CYCLES;
    if (chip.dma_free_at < chip.now)
        chip.dma_free_at = chip.now;
    chip.dma_free_at += MY_CHIP_DMA_LATENCY + beats * transfer->rows * transfer->planes;
    *channel = (dma_channel){*transfer, chip.dma_free_at, .is_busy = 1};
}

/* The bytes move as late as they may. A driver that does not wait then gets wrong results. */
void my_chip_dma_wait(int number)
{
    dma_channel *channel = channel_at(number);
    const my_chip_transfer *t = &channel->transfer;
    require(channel->is_busy, "an idle DMA channel is waited for");
    uint8_t *near = scratchpad_at(t->scratchpad, t->row_bytes * t->rows * t->planes);
    for (ptrdiff_t plane = 0; plane < (ptrdiff_t)t->planes; plane++) {
        for (ptrdiff_t row = 0; row < (ptrdiff_t)t->rows; row++, near += t->row_bytes) {
            uint8_t *ram = t->ram + plane * t->plane_stride + row * t->row_stride;
            memcpy(t->is_load ? near : ram, t->is_load ? ram : near, t->row_bytes);
        }
    }
    if (chip.now < channel->done_at)
        chip.now = channel->done_at;
    channel->is_busy = 0;
}

/* The engine */

/* NULL for padding. */
static const uint8_t *pixel_at(const my_chip_job *job, int32_t y, int32_t x)
{
    if (y < 0 || y >= job->y.inputs || x < 0 || x >= job->x.inputs)
        return NULL;
    size_t channels = (size_t)job->channels;
    return scratchpad_at(job->input + (size_t)(y * job->x.inputs + x) * channels, channels);
}

static const my_chip_filter *filter_at(const my_chip_job *job, int32_t number)
{
    size_t bytes = my_chip_filter_bytes((size_t)job->y.taps * job->x.taps * job->channels);
    require(job->filters % sizeof(int64_t) == 0, "the filters are not aligned");
    return (const void *)scratchpad_at(job->filters + (size_t)number * bytes, bytes);
}

static uint8_t rescale(const my_chip_job *job, const my_chip_filter *filter, int64_t sum)
{
    require(filter->multiplier >> 16 == 0, "a multiplier does not fit 16 bits");
    require(filter->shift >= 0 && filter->shift < 48, "a shift is not from 0 to 47");
    int64_t result = ((sum * filter->multiplier + filter->offset) >> filter->shift) + job->zero;
    return (uint8_t)(result < job->min ? job->min : result > job->max ? job->max : result);
}

/* One pixel's results for so many filters, each in a lane of its own. */
static void run_lanes(const my_chip_job *job, int32_t y, int32_t x, int32_t first, int32_t lanes)
{
    const my_chip_filter *filters[MY_CHIP_LANES];
    int64_t sums[MY_CHIP_LANES] = {0};
    for (int32_t lane = 0; lane < lanes; lane++)
        filters[lane] = filter_at(job, first + lane);
    for (int32_t tap = 0; tap < job->y.taps * job->x.taps; tap++) {
        const uint8_t *pixel = pixel_at(job, job->y.origin + y * job->y.stride + tap / job->x.taps,
                                        job->x.origin + x * job->x.stride + tap % job->x.taps);
        for (int32_t channel = 0; channel < job->channels; channel++) {
            int64_t input = pixel ? pixel[channel] ^ job->flip : job->padding;
            for (int32_t lane = 0; lane < lanes; lane++)
                sums[lane] += input * filters[lane]->weights[tap * job->channels + channel];
            chip.now += channel % MY_CHIP_WORD_BYTES == 0;
        }
    }
    int32_t place = y * job->y.result_step + x * job->x.result_step + first;
    uint8_t *results = scratchpad_at(job->result + (size_t)place, (size_t)lanes);
    for (int32_t lane = 0; lane < lanes; lane++)
        results[lane] = rescale(job, filters[lane], sums[lane]);
    chip.now += MY_CHIP_RESCALE_CYCLES;
}

void my_chip_engine_run(const my_chip_job *job)
{
    chip.now += MY_CHIP_JOB_CYCLES;
    for (int32_t first = 0; first < job->filter_count; first += MY_CHIP_LANES) {
        int32_t left = job->filter_count - first;
        for (int32_t y = 0; y < job->y.results; y++)
            for (int32_t x = 0; x < job->x.results; x++)
                run_lanes(job, y, x, first, left < MY_CHIP_LANES ? left : MY_CHIP_LANES);
    }
}
