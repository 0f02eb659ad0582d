/* The analog core's one pattern: a convolution with ternary weights, all in the array at once. */
#include <string.h>

#include "target.h"

static const char *refuses(const onncc_layer *l)
{
    if (l->x.input > UINT16_MAX || l->y.input > UINT16_MAX)
        return "its map is too long";
    return diana_analog_fits(l->channels, l->filters, l->y.taps, l->x.taps, 1)
               ? NULL
               : "the array has 1,152 rows for a window, and 512 columns for filters";
}

bool suits_analog(const onncc_layer *l)
{
    return l->kind == ONNCC_CONVOLUTION && l->is_ternary && !refuses(l);
}

static onncc_cost cost(const onncc_layer *l, onncc_tile tile)
{
    int32_t unrolling =
        diana_analog_unrolling(l->channels, l->filters, l->y.taps, l->x.taps, tile.columns);
    double cycles =
        DIANA_JOB_CYCLES + diana_copy_cycles(l->filters * (int32_t)sizeof(diana_norm)) +
        diana_analog_cycles(l->channels, window_taps(l), tile.rows * tile.columns / unrolling);
    return (onncc_cost){cycles, cycles * ANALOG_PICOJOULES};
}

static size_t matrix_bytes(const onncc_layer *l)
{
    return (size_t)diana_analog_matrix_bytes(l->channels * window_taps(l), l->filters);
}

static size_t block_bytes(const onncc_layer *l, int32_t filters)
{
    (void)filters;
    return matrix_bytes(l) + (size_t)l->filters * sizeof(diana_norm);
}

/* Rows are [channel][tap], from the last. Each is a row of bits for +1, and then one for -1. */
static void pack(const onncc_layer *l, int32_t first, int32_t filters, void *block)
{
    (void)first;
    uint32_t *words = block;
    int32_t rows = l->channels * window_taps(l);
    ptrdiff_t row_words = diana_round_up(filters, DIANA_ANALOG_COLUMN_MULTIPLE) / 32;
    for (int32_t k = 0; k < filters; k++) {
        for (int32_t i = 0; i < rows; i++) {
            int32_t row = diana_round_up(rows, DIANA_ANALOG_ROW_MULTIPLE) - 1 -
                          (i % l->channels * window_taps(l) + i / l->channels);
            int weight = l->weights[k * rows + i] * (diana_analog_negates(row, k) ? -1 : 1);
            words[(2 * row + (weight < 0)) * row_words + k / 32] |= (uint32_t)(weight != 0)
                                                                    << (31 - k % 32);
        }
        onncc_rescale r = l->rescales[k];
        diana_norm norm = {(int32_t)r.offset, (int16_t)r.multiplier, (uint16_t)r.shift};
        memcpy((char *)block + matrix_bytes(l) + (size_t)k * sizeof norm, &norm, sizeof norm);
    }
}

void describe_analog(onncc_platform *platform)
{
    static const onncc_arithmetic normalises = {sizeof(onncc_arithmetic),
                                                .weight_bits = 2,
                                                .multiplier_bits = 15,
                                                .product_bits = 32,
                                                .max_shift = 31,
                                                .per_channel_multiplier = true,
                                                .per_channel_shift = true,
                                                .adds_after_scaling = true,
                                                .ternary = true,
                                                .input_bits = DIANA_ANALOG_INPUT_BITS,
                                                .result_bits = DIANA_ANALOG_RESULT_BITS,
                                                .rectified_bits = DIANA_ANALOG_RESULT_BITS};
    static const onncc_array pixels = {sizeof(onncc_array), .multiple = DIANA_ANALOG_CHANNELS,
                                       .max_taps = 15, .max_stride = 2, .max_padding = 3};
    onncc_platform_add_module(platform, &(onncc_module){sizeof(onncc_module), "analog",
                                                        ONNCC_INPUTS | ONNCC_RESULT,
                                                        .setup = "diana_start_layer"});
    onncc_platform_add_pattern(
        platform,
        &(onncc_pattern){sizeof(onncc_pattern), "ternary convolution", ONNCC_CONVOLUTION, 0,
                         &normalises, (onncc_tile){1, 1, DIANA_ANALOG_COLUMNS}, refuses, cost, NULL,
                         block_bytes, pack, "diana_analog", &pixels});
}
