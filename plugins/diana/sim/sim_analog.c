/* The analog core, idealised: its sums are exact, and any noise is added where they are rounded. */
#include <math.h>

#include "sim_parts.h"

typedef struct {
    int32_t channels, filters, width, height, fx, fy, columns, rows, unrolling, stride;
    int32_t bottom, top, right, left;
    const uint8_t *input;
} job;

static int8_t cells[DIANA_ANALOG_ROWS][DIANA_ANALOG_COLUMNS];

static int32_t pixel_bytes(int32_t channels)
{
    return diana_round_up(channels, DIANA_ANALOG_CHANNELS);
}

static job decode(const uint16_t *h)
{
    int32_t padding = h[HALF_PADDING];
    job j = {h[HALF_CHANNELS],
             h[HALF_FILTERS],
             h[HALF_WIDTH],
             h[HALF_HEIGHT],
             h[HALF_FILTER] & 15,
             h[HALF_FILTER] >> 4,
             h[HALF_OUTPUT_STEPS] * diana_min(h[HALF_UNROLLING], 8),
             h[HALF_OUTPUT_HEIGHT],
             h[HALF_UNROLLING],
             h[HALF_STRIDE],
             padding & 3,
             padding >> 2 & 3,
             padding >> 4 & 3,
             padding >> 6,
             NULL};
    sim_require(j.channels && j.filters && j.fx && j.fy && j.fy < 16 && j.left < 4 && j.rows &&
                    j.columns && (j.stride == 1 || j.stride == 2) && j.unrolling <= 8 &&
                    h[HALF_PRECISION] == DIANA_ANALOG_INPUT_BITS &&
                    (h[HALF_SKIPS] | DIANA_SKIP_QUANTISE | DIANA_SKIP_ACTIVATION |
                     DIANA_SKIP_BATCH_NORM) == DIANA_SKIP_ALL,
                "a field of the analog instruction is out of range");
    sim_require(diana_analog_fits(j.channels, j.filters, j.fy, j.fx, j.unrolling),
                "the weights do not fit the analog array");
    sim_require(h[HALF_ROW_BLOCKS] == diana_divide_up(j.channels, 64) &&
                    h[HALF_COLUMN_MASK] ==
                        (uint16_t)(0xffff0000U >> diana_divide_up(j.filters, 32)) &&
                    h[HALF_WEIGHT_ROWS] == diana_round_up(2 * j.channels * j.fx * j.fy, 32),
                "the analog instruction's blocks do not match its sizes");
    sim_require((j.rows - 1) * j.stride + j.fy <= j.top + j.height + j.bottom &&
                    (j.columns - 1) * j.stride + j.fx <= j.left + j.width + j.right,
                "the windows pass the input and its padding");
    return j;
}

static void load_cells(const job *j, const uint32_t *words)
{
    int32_t rows = j->channels * j->fy * j->fx;
    ptrdiff_t row_words = diana_round_up(j->filters, DIANA_ANALOG_COLUMN_MULTIPLE) / 32;
    for (int32_t row = 0; row < rows; row++) {
        int32_t stored = diana_round_up(rows, DIANA_ANALOG_ROW_MULTIPLE) - 1 - row;
        const uint32_t *plus = words + 2 * row_words * stored;
        for (int32_t k = 0; k < j->filters; k++) {
            int weight = (int)(plus[k / 32] >> (31 - k % 32) & 1) -
                         (int)(plus[row_words + k / 32] >> (31 - k % 32) & 1);
            cells[row][k] = (int8_t)(diana_analog_negates(stored, k) ? -weight : weight);
        }
    }
}

static void sum_window(const job *j, int32_t y, int32_t x, int32_t *sums)
{
    int32_t taps = j->fy * j->fx;
    for (int32_t tap = 0; tap < taps; tap++) {
        int64_t row = y + tap / j->fx;
        int64_t column = x + tap % j->fx;
        if (row < 0 || row >= j->height || column < 0 || column >= j->width)
            continue;
        const uint8_t *pixel = j->input + (row * j->width + column) * pixel_bytes(j->channels);
        for (int32_t c = 0; c < j->channels; c++) {
            int8_t level = (int8_t)pixel[c];
            sim_require(level >= -64 && level < 64, "an input of the analog core passes 7 bits");
            for (int32_t k = 0; k < j->filters; k++)
                sums[k] += level * cells[c * taps + tap][k];
        }
    }
}

static uint8_t convert(int64_t sum, const diana_norm *norm, unsigned skips)
{
    int shift = skips & DIANA_SKIP_QUANTISE ? 0 : norm->shift;
    if (!(skips & DIANA_SKIP_BATCH_NORM))
        sum = sum * norm->multiplier + norm->offset;
    sim_require(sum == (int32_t)sum && shift < 32, "the batch norm passes 32 bits");
    sum += llround(ldexp(sim_noise(), shift));
    int64_t min = skips & DIANA_SKIP_ACTIVATION ? -(1 << (DIANA_ANALOG_RESULT_BITS - 1)) : 0;
    return (uint8_t)sim_clamp(sum >> shift, min, min + (1 << DIANA_ANALOG_RESULT_BITS) - 1);
}

uint64_t sim_run_analog(void)
{
    const uint16_t *h = SIM_POINTER(ANALOG, hwme_ana_im_addr_set);
    const uint32_t *configuration = SIM_POINTER(ANALOG, hwme_ana_conf_addr_set);
    sim_require(sim_analog_is_booted, "the analog core is used before boot_diana");
    sim_require(SIM_READ(ANALOG, hwme_ana_im_n_set) == 32 && !(h[HALF_STOP] & 1) &&
                    h[32 + HALF_STOP] & 1 && !SIM_READ(ANALOG, hwme_ana_memcpy_op) &&
                    configuration[0] == DIANA_ANALOG_SETTING_0 &&
                    configuration[1] == DIANA_ANALOG_SETTING_1,
                "an analog job is not one instruction and a stop, with that core's configuration");
    job j = decode(h);
    int64_t pitch = pixel_bytes(j.filters);
    sim_range read = {(uint64_t)h[HALF_INPUT] * DIANA_LANES,
                      (uint64_t)j.width * (uint64_t)j.height * (uint64_t)pixel_bytes(j.channels)};
    sim_range written = {(uint64_t)h[HALF_OUTPUT] * DIANA_LANES,
                         (uint64_t)(pitch * j.columns * j.rows)};
    j.input = sim_l1_at(read);
    uint8_t *output = sim_l1_at(written);
    sim_require_apart(read, written);
    load_cells(&j, SIM_POINTER(ANALOG, hwme_ana_wt_addr_set));
    const diana_norm *norms = SIM_POINTER(ANALOG, hwme_ana_simd_addr_set);
    for (int32_t i = 0; i < j.rows * j.columns; i++) {
        int32_t sums[DIANA_ANALOG_COLUMNS] = {0};
        sum_window(&j, i / j.columns * j.stride - j.top, i % j.columns * j.stride - j.left, sums);
        for (int32_t k = 0; k < pitch; k++)
            output[i * pitch + k] =
                k < j.filters ? convert(sums[k], &norms[k], h[HALF_SKIPS]) : 0x5a;
    }
    return (uint64_t)diana_copy_cycles(j.filters * (int32_t)sizeof *norms) +
           (uint64_t)diana_analog_cycles(j.channels, j.fx * j.fy, j.rows * j.columns / j.unrolling);
}
