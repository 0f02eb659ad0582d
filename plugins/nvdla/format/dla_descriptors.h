/* The firmware's descriptors, in their current layout. They are packed and little-endian.
 * Sizes and counts are true values, except a pool's width and height. */
#ifndef NVDLA_DLA_DESCRIPTORS_H
#define NVDLA_DLA_DESCRIPTORS_H

#include <stdint.h>

typedef enum { DLA_BDMA, DLA_CONV, DLA_SDP, DLA_PDP, DLA_CDP, DLA_RUBIK, DLA_ENGINES } dla_engine;
enum { DLA_INT8, DLA_INT16, DLA_FP16 };
enum { DLA_IN_DRAM, DLA_IN_SRAM, DLA_ON_THE_FLY };
enum { DLA_COMPLETED = 1, DLA_PROGRAMMED, DLA_ENABLED, DLA_WEIGHTS_FETCHED, DLA_DATA_FETCHED };
enum { DLA_NONE = -1 }; /* as an op, an address or a table */

/* Pixel formats. A CONV op says DLA_FEATURE on every configuration. */
enum {
    DLA_R8 = 0,
    DLA_R16_F = 5,
    DLA_A16B16G16R16_F = 8,
    DLA_A8B8G8R8 = 12,
    DLA_FEATURE = 36,
    DLA_FEATURE_X8 = 37,
};

static inline int32_t dla_precision_bytes(int precision)
{
    return precision == DLA_INT8 ? 1 : 2;
}

/* The channels that one pixel of a single-plane image stores. */
static inline int32_t dla_pixel_channels(int format)
{
    return format <= DLA_R16_F ? 1 : 4;
}

#pragma pack(push, 1)

/* Addresses, here and below, are positions in the task's own list. */
typedef struct {
    int16_t op_list, surface_list, dependency_graph, lut_list;
    int16_t roi_array, roi_surface, statistics_list, reserved0;
    int16_t op_head[DLA_ENGINES];
    uint16_t roi_count, op_count, lut_count, address_count;
    int16_t input_layer;
    uint8_t dynamic_roi, reserved1;
} dla_network;

typedef struct {
    int16_t op;
    uint8_t event, reserved;
} dla_link;

typedef struct {
    int16_t index;
    int8_t roi_index;
    uint8_t engine, dependency_count, reserved[3];
    dla_link consumers[DLA_ENGINES], fused_parent;
} dla_dependencies;

/* (x - offset) * scale / 2^truncate, with ties away from zero. */
typedef struct {
    int16_t scale;
    uint8_t truncate, enable;
    int32_t offset;
} dla_convertor;

typedef struct {
    uint16_t place;
    int16_t address;
    uint32_t offset, size;
    uint16_t width, height, channels, reserved;
    uint32_t line_stride, surface_stride, plane_stride;
} dla_cube;

/* CONV */

typedef struct {
    uint8_t mode, data_reuse, weight_reuse, skip_data_release, skip_weight_release, reserved0;
    uint16_t entries_per_slice;
    uint8_t data_format, pixel_mapping;
    uint16_t fetch_grain;
    uint8_t reserved1[8];
    uint8_t batch, weight_format, data_banks, weight_banks;
    uint32_t batch_stride;
    uint8_t post_extension, signed_pixels;
    uint16_t release;
    uint16_t input_width, input_height, input_channels;
    uint16_t kernel_width, kernel_height, kernel_channels;
    uint16_t output_width, output_height;
    uint32_t bytes_per_kernel;
    int16_t means[4];
    uint8_t mean_format, stride_x, stride_y;
    uint8_t pad_left, pad_right, pad_top, pad_bottom;
    uint8_t dilation_x, dilation_y, reserved2[2];
    uint8_t winograd_truncate, in_precision, out_precision;
    int16_t pad_value;
    dla_convertor in, out;
} dla_conv_op;

typedef struct {
    dla_cube weights, weight_mask, group_sizes, source, result;
    int64_t offset_u;
    uint32_t uv_line_stride;
} dla_conv_surface;

/* SDP */

enum { DLA_ALU_MAX, DLA_ALU_MIN, DLA_ALU_SUM, DLA_ALU_EQUAL };
enum { DLA_USES_MUL = 1, DLA_USES_ALU = 2 };
enum { DLA_PER_LAYER, DLA_PER_CHANNEL, DLA_PER_ELEMENT };
enum { DLA_NO_ACTIVATION, DLA_RELU, DLA_LUT, DLA_PRELU };
enum { DLA_X1, DLA_X2, DLA_Y, DLA_STAGES };

typedef struct {
    uint8_t enable, alu, uses, mode, activation, alu_shift, truncate, operand_precision;
    int32_t alu_operand, mul_operand;
    dla_convertor alu_in, mul_in;
} dla_sdp_stage;

typedef struct {
    uint8_t in_precision, out_precision;
    int16_t lut;
    dla_convertor out;
    uint8_t conv_mode, batch;
    uint16_t reserved;
    uint32_t batch_stride;
    dla_sdp_stage stages[DLA_STAGES];
} dla_sdp_op;

typedef struct {
    dla_cube source, operands[DLA_STAGES], result;
} dla_sdp_surface;

/* PDP, CDP and RUBIK */

enum { DLA_POOL_AVERAGE, DLA_POOL_MAX, DLA_POOL_MIN };
enum { DLA_FIRST_BAND, DLA_MIDDLE_BAND, DLA_LAST_BAND };

typedef struct {
    uint16_t band_inputs[3], band_outputs[3];
    uint8_t bands, mode, width_less_one, height_less_one, stride_x, stride_y;
    uint8_t pad_left, pad_right, pad_top, pad_bottom, precision, reserved;
    int32_t pad_values[7];
} dla_pdp_op;

typedef struct {
    uint8_t in_precision, out_precision;
    int16_t lut;
    dla_convertor in, out;
    uint8_t local_size, bypass_squares, bypass_product, reserved;
} dla_cdp_op;

enum { DLA_CONTRACT, DLA_SPLIT, DLA_MERGE };

typedef struct {
    uint8_t mode, precision, stride_x, stride_y;
} dla_rubik_op;

typedef struct {
    dla_cube source, result;
} dla_plain_surface;

/* BDMA */

enum { DLA_MAX_TRANSFERS = 20 };

typedef struct {
    int16_t source, result;
    uint32_t line_bytes, lines, source_line_stride, result_line_stride;
    uint32_t surfaces, source_surface_stride, result_surface_stride;
} dla_transfer;

typedef struct {
    uint16_t transfer_count, reserved;
} dla_bdma_op;

typedef struct {
    uint8_t source_place, result_place;
    uint16_t transfer_count;
    dla_transfer transfers[DLA_MAX_TRANSFERS];
} dla_bdma_surface;

/* The elements of the op list and of the surface list */

typedef union {
    dla_bdma_op bdma;
    dla_conv_op conv;
    dla_sdp_op sdp;
    dla_pdp_op pdp;
    dla_cdp_op cdp;
    dla_rubik_op rubik;
} dla_op;

typedef union {
    dla_bdma_surface bdma;
    dla_conv_surface conv;
    dla_sdp_surface sdp;
    dla_plain_surface plain;
} dla_surface;

/* Tables */

enum { DLA_LE_STEPS = 64, DLA_LO_STEPS = 256 };
enum { DLA_LE_EXPONENTIAL, DLA_LE_LINEAR };
enum { DLA_PREFER_LE, DLA_PREFER_LO };

typedef union {
    struct {
        int16_t scale;
        int8_t shift;
    };
    uint16_t half;
    uint32_t padded;
} dla_slope;

typedef struct {
    int16_t le[DLA_LE_STEPS + 1], lo[DLA_LO_STEPS + 1];
    int8_t le_shift, reserved0; /* an exponential table's offset */
    int8_t lo_shift, reserved1;
    uint64_t le_start, le_end, lo_start, lo_end;
    dla_slope le_under, le_over, lo_under, lo_over;
    uint8_t hybrid_priority, under_priority, over_priority, le_method;
} dla_lut;

/* Tasks for the CPU */

enum { DLA_CPU_POWER, DLA_CPU_SOFTMAX };
enum { DLA_CPU_INT8, DLA_CPU_INT8_X8, DLA_CPU_INT16, DLA_CPU_FP16 };

typedef struct {
    int16_t op_list, buffer_list;
    uint16_t op_count;
    uint8_t reserved[250];
} dla_cpu_network;

typedef struct {
    uint8_t type, reserved[3];
    float input_scale, output_scale;
    union {
        struct {
            float power, scale, shift;
        };
        uint8_t axis;
    };
} dla_cpu_op;

typedef struct {
    int16_t address;
    uint32_t offset, size;
    uint16_t format, width, height, channels;
    uint32_t line_stride, surface_stride;
    uint8_t reserved[230];
} dla_cpu_buffer;

typedef struct {
    dla_cpu_buffer source, result;
} dla_cpu_buffers;

#pragma pack(pop)

/* What a stage reads from memory for each channel or element: zero when it reads nothing. */
static inline int32_t dla_operand_bytes(const dla_sdp_stage *stage)
{
    if (!stage->enable || stage->mode == DLA_PER_LAYER)
        return 0;
    int32_t operands = !!(stage->uses & DLA_USES_MUL) + !!(stage->uses & DLA_USES_ALU);
    return operands * dla_precision_bytes(stage->operand_precision);
}

_Static_assert(sizeof(dla_network) == 40 && sizeof(dla_dependencies) == 36, "not the firmware's");
_Static_assert(sizeof(dla_conv_op) == 92 && sizeof(dla_op) == 116, "not the firmware's");
_Static_assert(sizeof(dla_surface) == 644 && sizeof(dla_lut) == 700, "not the firmware's");
_Static_assert(sizeof(dla_cpu_op) == 24 && sizeof(dla_cpu_buffers) == 512, "not the runtime's");

#endif
