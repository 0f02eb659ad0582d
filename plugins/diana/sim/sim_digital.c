/* The digital core: it decodes one instruction, loads the weights, and computes all sixteen lanes
 * of every pass. Every operand has the bytes of each word reversed. */
#include <string.h>

#include "sim_parts.h"

static uint8_t weight_memory[DIANA_WEIGHT_BYTES];

static int8_t byte_at(const uint8_t *data, int64_t index)
{
    return (int8_t)data[index ^ 3];
}

static void store(const uint32_t *words, uint8_t *output, int64_t index, int64_t sum)
{
    sim_require(sum == (int32_t)sum, "a sum passes 32 bits");
    output[index ^ 3] =
        (uint8_t)sim_clamp(sum >> words[WORD_SHIFT], words[WORD_RELU] ? 0 : INT8_MIN, INT8_MAX);
}

static int32_t bias_at(const uint8_t *data, int64_t first, int64_t step)
{
    uint32_t bias = 0;
    for (int i = 0; i < 4; i++)
        bias |= (uint32_t)(uint8_t)byte_at(data, first + i * step) << 8 * i;
    return (int32_t)bias;
}

/* Adds the load's cycles. */
static const uint8_t *load_weights(const uint32_t *words, const void *l2, uint64_t word_count,
                                   uint64_t needed, uint64_t *cycles)
{
    sim_require(words[WORD_WEIGHTS] + 4 * word_count <= DIANA_WEIGHT_BYTES,
                "a job's weights do not fit the weight memory");
    sim_require(4 * word_count == needed && needed > 0,
                "a job loads more or fewer weights than it reads");
    *cycles += (uint64_t)diana_copy_cycles((int32_t)needed);
    return memcpy(weight_memory + words[WORD_WEIGHTS], l2, needed);
}

/* Convolutions */

typedef struct {
    const uint32_t *words;
    const uint8_t *input;
    int32_t channels, width, height, fx, fy, stride, top, sides;
} window;

/* Past the padding there is whatever the core happens to fetch. */
static int8_t pixel_at(const window *w, int64_t row_start, int32_t x)
{
    if (x >= w->width + w->sides)
        return (int8_t)(row_start * 7 + x * 53 + 101);
    return (int8_t)(x < 0 || x >= w->width ? 0 : byte_at(w->input, row_start + x));
}

/* For sixteen filters, in the order in which their lanes are stored. */
static void sum_window(const window *w, const uint8_t *weights, int32_t y, int32_t x, int32_t *sums)
{
    for (int32_t c = 0; c < w->channels; c++) {
        for (int32_t row = y; row < y + w->fy; row++, weights += (ptrdiff_t)w->fx * DIANA_LANES) {
            int64_t start = (int64_t)c * w->words[WORD_PLANE] + (int64_t)row * w->words[WORD_PITCH];
            for (int32_t tap = 0; row >= 0 && row < w->height && tap < w->fx; tap++) {
                int8_t pixel = pixel_at(w, start, x + tap);
                for (int lane = 0; lane < DIANA_LANES; lane++)
                    sums[lane] += pixel * (int8_t)weights[tap * DIANA_LANES + lane];
            }
        }
    }
}

static window decode_window(const uint32_t *words)
{
    uint32_t padding = words[WORD_PADDING];
    window w = {words,
                NULL,
                (int32_t)words[WORD_CHANNELS],
                (int32_t)words[WORD_WIDTH],
                (int32_t)words[WORD_HEIGHT],
                (int32_t)words[WORD_FILTER_WIDTH],
                (int32_t)words[WORD_FILTER_HEIGHT],
                1 + (int32_t)words[WORD_STRIDED],
                (int32_t)(padding >> 8 & 15),
                (int32_t)(padding & 15)};
    sim_require(w.fx % 2 && w.fy % 2 && w.fx <= 7 && w.fy <= 7 && w.stride <= 2 &&
                    words[WORD_DILATION] == 1 && !(padding & ~0xff0fU),
                "the core has no such filter, stride, dilation or padding");
    sim_require(w.width % DIANA_LANES == 0 && words[WORD_PITCH] == words[WORD_WIDTH] &&
                    words[WORD_PLANE] == (uint64_t)words[WORD_WIDTH] * words[WORD_HEIGHT] &&
                    words[WORD_OUTPUT_PLANE] == (uint64_t)words[WORD_OUTPUT_RUNS] * DIANA_LANES *
                                                    words[WORD_OUTPUT_HEIGHT] &&
                    words[WORD_OUTPUT_PLANE] && words[WORD_PLANE],
                "a map's width is not a multiple of 16, or its planes do not lie together");
    sim_require(((int32_t)words[WORD_OUTPUT_HEIGHT] - 1) * w.stride + w.fy <=
                    w.top + w.height + (int32_t)(padding >> 12),
                "the windows pass the input's last row and its padding");
    return w;
}

static uint64_t convolve(const uint32_t *words)
{
    window w = decode_window(words);
    int64_t plane = words[WORD_OUTPUT_PLANE];
    int32_t columns = (int32_t)words[WORD_OUTPUT_RUNS] * DIANA_LANES;
    sim_range read = {words[WORD_INPUT], (uint64_t)words[WORD_CHANNELS] * words[WORD_PLANE]};
    sim_range written = {words[WORD_OUTPUT], (uint64_t)plane * words[WORD_GROUPS] * DIANA_LANES};
    w.input = sim_l1_at(read);
    uint8_t *output = sim_l1_at(written);
    sim_require_apart(read, written);
    int64_t group_bytes = diana_conv_group_bytes(w.channels, w.fx * w.fy);
    uint64_t cycles = 0;
    const uint8_t *weights = load_weights(words, SIM_POINTER(DIGITAL, hwme_wt_conv_addr_set),
                                          SIM_READ(DIGITAL, hwme_wt_conv_n_set),
                                          (uint64_t)group_bytes * words[WORD_GROUPS], &cycles);
    for (int64_t group = 0; group < words[WORD_GROUPS]; group++, weights += group_bytes) {
        for (int32_t i = 0; i < plane; i++) {
            int32_t y = i / columns * w.stride - w.top;
            int32_t sums[DIANA_LANES] = {0};
            sum_window(&w, weights, y, i % columns * w.stride - w.sides, sums);
            for (int lane = 0; lane < DIANA_LANES; lane++)
                store(words, output, (group * DIANA_LANES + lane) * plane + i,
                      (int64_t)sums[lane ^ 3] + bias_at(weights,
                                                        group_bytes - DIANA_CONV_BIAS_BYTES + lane,
                                                        DIANA_LANES));
            int64_t rows = sim_clamp(y + w.fy, 0, w.height) - sim_clamp(y, 0, w.height);
            if (i % DIANA_LANES == 0)
                cycles += (uint64_t)diana_pass_cycles(w.channels, (int32_t)rows, w.fx);
        }
    }
    return cycles;
}

/* The other modes */

static uint64_t multiply_vector(const uint32_t *words)
{
    sim_range read = {words[WORD_INPUT], (uint64_t)words[WORD_CHANNELS] * DIANA_LANES};
    sim_range written = {words[WORD_OUTPUT], (uint64_t)words[WORD_GROUPS] * DIANA_LANES};
    const uint8_t *input = sim_l1_at(read);
    uint8_t *output = sim_l1_at(written);
    sim_require_apart(read, written);
    int32_t channels = (int32_t)read.bytes;
    int64_t group_bytes = diana_dense_group_bytes(channels);
    uint64_t cycles = (uint64_t)diana_dense_cycles(channels) * words[WORD_GROUPS];
    const uint8_t *weights = load_weights(words, SIM_POINTER(DIGITAL, hwme_wt_fc_addr_set),
                                          SIM_READ(DIGITAL, hwme_wt_fc_n_set),
                                          (uint64_t)group_bytes * words[WORD_GROUPS], &cycles);
    for (int64_t k = 0; k < (int64_t)written.bytes; k++) {
        const uint8_t *group = weights + k / DIANA_LANES * group_bytes;
        int64_t lane = k % DIANA_LANES;
        int64_t sum = bias_at(group, group_bytes - DIANA_DENSE_BIAS_BYTES + 16 * lane, 1);
        for (int64_t c = 0; c < channels; c++)
            sum += (int64_t)byte_at(input, c) * byte_at(group, c / 16 * 256 + lane * 16 + c % 16);
        store(words, output, k, sum);
    }
    return cycles;
}

static uint64_t add(const uint32_t *words)
{
    uint64_t bytes = (uint64_t)words[WORD_CHANNELS] * DIANA_LANES;
    sim_range written = {words[WORD_OUTPUT], bytes};
    sim_range terms[] = {{words[WORD_INPUT], bytes}, {words[WORD_WEIGHTS], bytes}};
    const uint8_t *first = sim_l1_at(terms[0]);
    const uint8_t *second = sim_l1_at(terms[1]);
    uint8_t *output = sim_l1_at(written);
    sim_require_apart(terms[0], written);
    sim_require_apart(terms[1], written);
    sim_require(!words[WORD_RELU], "a sum has no activation");
    for (int64_t i = 0; i < (int64_t)bytes; i++)
        store(words, output, i, byte_at(first, i) + byte_at(second, i));
    return (uint64_t)diana_add_cycles((int32_t)bytes);
}

uint64_t sim_run_digital(void)
{
    const uint32_t *words = SIM_POINTER(DIGITAL, hwme_im_addr_set);
    sim_require(SIM_READ(DIGITAL, hwme_im_n_set) == (uintptr_t)2 * WORD_COUNT &&
                    SIM_READ(DIGITAL, hwme_conf_n_set) == 16 && !words[WORD_STOP] &&
                    words[WORD_COUNT + WORD_STOP] == 1,
                "a job is not one instruction and a stop, with 16 words of configuration");
    uint32_t mode = words[WORD_MODE];
    const uint32_t *settings = SIM_POINTER(DIGITAL, hwme_conf_addr_set);
    sim_require(settings[0] == (mode == MODE_DENSE ? 0 : DIANA_DIGITAL_SETTING_0) &&
                    settings[1] == (mode == MODE_DENSE ? 0 : DIANA_DIGITAL_SETTING_1),
                "a job has the configuration of another kind");
    uint32_t unused = 0;
    for (int i = 0; i < WORD_COUNT; i++)
        unused |= i > WORD_PADDING && i != WORD_STRIDED ? words[i] : words[i] >> 19;
    sim_require(!unused && words[WORD_SHIFT] < 32 && words[WORD_RELU] <= 1 &&
                    (mode == MODE_ADD ||
                     (mode <= MODE_CONVOLUTION && words[WORD_LAYOUT] == LAYOUT_DIGITAL)),
                "a field of the instruction is out of range");
    return mode == MODE_ADD     ? add(words)
           : mode == MODE_DENSE ? multiply_vector(words)
                                : convolve(words);
}
