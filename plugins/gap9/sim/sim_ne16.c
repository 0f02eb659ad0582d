/* NE16, from its registers alone. A job is timed when it is triggered, and computed when a read
 * shows that it is done. Modes that the runtime does not use are refused, not guessed. */
#include <stdlib.h>
#include <string.h>

#include "registers.h"
#include "sim_parts.h"

enum { BUFFER_SIDE = NE16_SIDE + 2 };

typedef struct {
    uint32_t words[NE16_JOB_WORDS];
    uint64_t done_at;
} queued_job;

uint32_t sim_hwpe_control;

static queued_job queue[NE16_QUEUE];
static int queued;
static queued_job acquired;
static uint32_t words_written; /* one bit each; above them, whether a job has been acquired */
static uint64_t free_at;

/* A job's words, decoded. */
typedef struct {
    const uint32_t *words;
    uint32_t flags;
    ne16_shape shape;
    int32_t side, filter_step; /* of its window; and of its steps */
    int32_t filters, channels; /* the second is those that one filter reads */
    int32_t steps[2], last[2]; /* of rows and of columns */
} job;

static int32_t half(const uint32_t *words, int index, int lower)
{
    return (int32_t)(lower ? words[index] & 0xffff : words[index] >> 16);
}

static int32_t counted(int32_t steps, int32_t step, int32_t last)
{
    sim_require(steps >= 1 && last >= 1 && last <= step,
                "an NE16 job has no steps, or a last one out of range");
    return (steps - 1) * step + last;
}

static job decode(const uint32_t *w)
{
    const uint32_t known = 7 | NE16_REQUANTISE | 3 << NE16_MODE_SHIFT | NE16_STRIDE_TWO |
                           3 << NE16_SCALE_SHIFT | NE16_USE_OFFSET | 31 << NE16_LAYER_SHIFT |
                           NE16_WIDE_OUTPUT | NE16_SIGNED_OUTPUT | NE16_CHANNEL_SHIFTS |
                           NE16_ADD_BIAS;
    uint32_t flags = w[NE16_CONFIGURATION];
    ne16_mode mode = (ne16_mode)(flags >> NE16_MODE_SHIFT & 3);
    int rescales = (flags & NE16_REQUANTISE) != 0;
    sim_require(!(flags & ~known) && mode <= NE16_1X1 && (flags & 7) > 0 &&
                    (flags & NE16_USE_OFFSET) && !w[NE16_FILTER_MASK] &&
                    rescales == !(flags & NE16_WIDE_OUTPUT) &&
                    (!rescales || (flags & NE16_ADD_BIAS)) && w[NE16_OUTPUT_GROUP] == 32,
                "an NE16 job asks for a mode that is not simulated");
    job j = {w,
             flags,
             {mode, half(w, NE16_CHANNEL_STEPS, 1), (int32_t)(flags & 7) + 1,
              rescales << (flags >> NE16_SCALE_SHIFT & 3), (flags & NE16_ADD_BIAS) != 0,
              (flags & NE16_CHANNEL_SHIFTS) != 0},
             mode == NE16_1X1 ? 1 : 3,
             .filter_step = mode == NE16_DEPTHWISE ? NE16_CHANNELS : NE16_FILTERS};
    j.filters =
        counted(half(w, NE16_CHANNEL_STEPS, 0), j.filter_step, half(w, NE16_LAST_CHANNELS, 0));
    j.channels = counted(j.shape.channel_steps, NE16_CHANNELS, half(w, NE16_LAST_CHANNELS, 1));
    sim_require(mode != NE16_DEPTHWISE || j.channels == j.filters,
                "a depthwise NE16 job has more channels in than out");
    for (int axis = 0; axis < 2; axis++)
        counted(j.steps[axis] = half(w, NE16_PIXEL_STEPS, axis), NE16_SIDE,
                j.last[axis] = half(w, NE16_LAST_OUTPUT, axis));
    return j;
}

static uint64_t cycles_of(const job *j)
{
    uint64_t each = 0;
    for (int32_t first = 0; first < j->filters; first += j->filter_step)
        each += (uint64_t)ne16_step_cycles(&j->shape, gap9_min(j->filter_step, j->filters - first));
    return each * (uint64_t)j->steps[0] * (uint64_t)j->steps[1];
}

/* Sixteen weights, of one filter, one step of channels and one tap, from their bit planes. */
static void unpack_group(const job *j, int32_t filter, int32_t step, int32_t tap, int16_t *weights)
{
    const uint32_t *w = j->words;
    uint32_t group_bytes = 2 * (uint32_t)(j->shape.bits * j->side * j->side);
    uint32_t start =
        w[NE16_WEIGHTS] +
        (uint32_t)(filter / NE16_FILTERS * NE16_FILTERS * j->shape.channel_steps + step) *
            group_bytes +
        (uint32_t)(filter % NE16_FILTERS) * w[NE16_WEIGHT_FILTER] + 2 * (uint32_t)tap;
    for (int c = 0; c < NE16_CHANNELS; c++)
        weights[c] = (int16_t)w[NE16_WEIGHT_OFFSET];
    for (int32_t bit = 0; bit < j->shape.bits; bit++) {
        const uint8_t *plane =
            sim_l1_at(start + (uint32_t)bit * (j->side == 1 ? 2 : w[NE16_WEIGHT_PLANE]), 2);
        unsigned lanes = plane[0] | (unsigned)plane[1] << 8;
        for (int c = 0; c < NE16_CHANNELS; c++)
            weights[c] = (int16_t)(weights[c] + (int)((lanes >> c & 1) << bit));
    }
}

/* Whether this line of a step's buffer is read (1), padding (0), or cut off (-1). */
static int line_kind(const job *j, int axis, int32_t step, int32_t line)
{
    uint32_t padding = j->words[NE16_PADDING];
    int32_t before = (int32_t)(padding >> (axis ? 16 : 28) & 15);
    int32_t after = (int32_t)(padding >> (axis ? 24 : 20) & 15);
    int is_last = step + 1 == j->steps[axis];
    if (is_last && line >= half(j->words, NE16_LAST_INPUT, axis))
        return -1;
    return !(step == 0 && line < before) && !(is_last && line >= BUFFER_SIDE - after);
}

/* [row][column][channel, padded to whole steps with zeros] */
static void load_buffer(const job *j, const int32_t *step, int16_t *buffer)
{
    int32_t pitch = j->shape.channel_steps * NE16_CHANNELS;
    for (int32_t y = 0; y < NE16_SIDE + j->side - 1; y++) {
        for (int32_t x = 0; x < NE16_SIDE + j->side - 1; x++) {
            int kind = gap9_min(line_kind(j, 0, step[0], y), line_kind(j, 1, step[1], x));
            uint32_t address = j->words[NE16_INPUT] +
                               (uint32_t)(NE16_SIDE * step[0] + y) * j->words[NE16_INPUT_ROW] +
                               (uint32_t)(NE16_SIDE * step[1] + x) * j->words[NE16_INPUT_PIXEL];
            const uint8_t *pixel = kind > 0 ? sim_l1_at(address, (size_t)j->channels) : NULL;
            for (int32_t c = 0; c < j->channels; c++)
                buffer[(y * BUFFER_SIDE + x) * pitch + c] =
                    (int16_t)(pixel  ? pixel[c]
                              : kind ? 0
                                     : j->words[NE16_PADDING] & 0xff);
        }
    }
}

static uint32_t little_endian(uint32_t address, int32_t bytes)
{
    uint32_t number = 0;
    memcpy(&number, sim_l1_at(address, (size_t)bytes), (size_t)bytes);
    return number;
}

static void store_result(const job *j, uint32_t pixel, int32_t filter, int32_t sum)
{
    const uint32_t *w = j->words;
    uint32_t f = (uint32_t)filter;
    if (!j->shape.scale_bytes) {
        memcpy(sim_l1_at(pixel + 4 * f, 4), &sum, 4);
        return;
    }
    int64_t scaled =
        (int64_t)sum * little_endian(w[NE16_SCALES] + f * (uint32_t)j->shape.scale_bytes,
                                     j->shape.scale_bytes) +
        (int32_t)little_endian(w[NE16_BIASES] + 4 * f, 4);
    uint32_t shift = j->shape.shifts_by_channel ? little_endian(w[NE16_SHIFTS] + f, 1)
                                                : j->flags >> NE16_LAYER_SHIFT & 31;
    sim_require(scaled == (int32_t)scaled && shift < 32,
                "an NE16 result wraps at 32 bits, or is shifted by more");
    int64_t lowest = j->flags & NE16_SIGNED_OUTPUT ? -128 : 0;
    int64_t result = scaled >> shift;
    *sim_l1_at(pixel + f, 1) = (uint8_t)(result < lowest         ? lowest
                                         : result > lowest + 255 ? lowest + 255
                                                                 : result);
}

/* `weights` is [filter][tap][channel], or for a depthwise job [tap][channel]. */
static int32_t sum_window(const job *j, const int16_t *corner, const int16_t *weights,
                          int32_t filter)
{
    int32_t pitch = j->shape.channel_steps * NE16_CHANNELS;
    int is_depthwise = j->shape.mode == NE16_DEPTHWISE;
    uint32_t sum = 0;
    weights += is_depthwise ? 0 : filter * j->side * j->side * pitch;
    for (int32_t tap = 0; tap < j->side * j->side; tap++, weights += pitch) {
        const int16_t *pixel = corner + (tap / j->side * BUFFER_SIDE + tap % j->side) * pitch;
        sum += is_depthwise ? (uint32_t)(pixel[filter] * weights[filter]) : 0;
        for (int32_t first = 0; !is_depthwise && first < pitch; first += NE16_CHANNELS)
            for (int c = 0; c < NE16_CHANNELS; c++)
                sum += (uint32_t)(pixel[first + c] * weights[first + c]);
    }
    return (int32_t)sum;
}

static void compute_step(const job *j, const int32_t *step, const int16_t *weights, int16_t *buffer)
{
    int32_t apart = j->flags & NE16_STRIDE_TWO ? 2 : 1;
    int32_t counts[2];
    for (int axis = 0; axis < 2; axis++)
        counts[axis] = step[axis] + 1 == j->steps[axis] ? j->last[axis] : NE16_SIDE;
    load_buffer(j, step, buffer);
    for (int32_t y = 0; y < counts[0]; y += apart) {
        for (int32_t x = 0; x < counts[1]; x += apart) {
            uint32_t pixel = j->words[NE16_OUTPUT] +
                             (uint32_t)(NE16_SIDE * step[0] + y) * j->words[NE16_OUTPUT_ROW] +
                             (uint32_t)(NE16_SIDE * step[1] + x) * j->words[NE16_OUTPUT_PIXEL];
            const int16_t *corner =
                buffer + (y * BUFFER_SIDE + x) * j->shape.channel_steps * NE16_CHANNELS;
            for (int32_t filter = 0; filter < j->filters; filter++)
                store_result(j, pixel, filter, sum_window(j, corner, weights, filter));
        }
    }
}

static void compute(const job *j)
{
    int32_t pitch = j->shape.channel_steps * NE16_CHANNELS;
    int32_t taps = j->side * j->side;
    int32_t filters = j->shape.mode == NE16_DEPTHWISE ? 1 : j->filters;
    int16_t *buffer = calloc((size_t)pitch * (size_t)(BUFFER_SIDE * BUFFER_SIDE + filters * taps),
                             sizeof *buffer);
    if (!buffer)
        abort();
    int16_t *weights = buffer + BUFFER_SIDE * BUFFER_SIDE * pitch;
    for (int32_t group = 0; group < filters * taps * j->shape.channel_steps; group++)
        unpack_group(j, group / j->shape.channel_steps / taps, group % j->shape.channel_steps,
                     group / j->shape.channel_steps % taps, weights + group * NE16_CHANNELS);
    for (int32_t number = 0; number < j->steps[0] * j->steps[1]; number++)
        compute_step(j, (int32_t[]){number / j->steps[1], number % j->steps[1]}, weights, buffer);
    free(buffer);
}

static void finish_oldest(void)
{
    job oldest = decode(queue[0].words);
    compute(&oldest);
    sim_now = sim_later(sim_now, queue[0].done_at);
    queue[0] = queue[1];
    queued--;
}

static void check_access(void)
{
    sim_require(sim_running != SIM_FABRIC_CONTROLLER &&
                    (sim_hwpe_control & NE16_ENABLE) == NE16_ENABLE,
                "NE16 is used from outside the cluster, or before it is enabled");
}

/* A read that would have to be repeated stands for the whole wait. */
uint32_t sim_ne16_read(uint32_t offset)
{
    check_access();
    sim_require(offset == NE16_STATUS || offset == NE16_ACQUIRE,
                "an NE16 register is read that is not simulated");
    if (queued > (offset == NE16_STATUS ? 0 : NE16_QUEUE - 1))
        finish_oldest();
    if (offset == NE16_ACQUIRE)
        words_written = 1U << NE16_JOB_WORDS;
    return offset == NE16_STATUS ? (uint32_t)queued : 0;
}

void sim_ne16_write(uint32_t offset, uint32_t word)
{
    check_access();
    if (offset == NE16_SOFT_CLEAR) {
        sim_require(queued == 0, "NE16 is cleared while it has a job");
    } else if (offset == NE16_TRIGGER) {
        sim_require(word == 0 && words_written == (2U << NE16_JOB_WORDS) - 1,
                    "an NE16 job is triggered that was not acquired, or not written whole");
        job triggered = decode(acquired.words);
        acquired.done_at = free_at = sim_later(free_at, sim_now) + cycles_of(&triggered);
        queue[queued++] = acquired;
        words_written = 0;
    } else {
        uint32_t index = (offset - NE16_JOB) / 4;
        sim_require(offset % 4 == 0 && index < NE16_JOB_WORDS && words_written,
                    "an NE16 register is written that is no acquired job's");
        acquired.words[index % NE16_JOB_WORDS] = word;
        words_written |= 1U << index % NE16_JOB_WORDS;
    }
}

int sim_ne16_is_busy(void)
{
    return queued > 0;
}
