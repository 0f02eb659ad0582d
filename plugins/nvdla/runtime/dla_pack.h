/* Between dense tensors and the DLA's buffers, whose surfaces each hold one atom of channels for
 * every pixel. An image is one such surface, with pixels of one or four channels. */
#ifndef NVDLA_DLA_PACK_H
#define NVDLA_DLA_PACK_H

#include <stddef.h>

#include "dla_half.h"

/* The tensor's elements, and the buffer's. */
typedef enum {
    DLA_I8_AS_INT8,
    DLA_U8_AS_INT8, /* less 128 */
    DLA_F32_AS_INT8,
    DLA_F16_AS_FP16,
    DLA_F32_AS_FP16,
} dla_elements;

typedef struct {
    dla_elements elements;
    size_t batch, channels, height, width;
    size_t pixel_bytes, line_stride, surface_stride, item_bytes;
    float scale; /* a byte stands for (byte - zero) * scale */
    int zero;
} dla_layout;

/* Where a row of the dense tensor begins in the buffer. */
static inline size_t dla_row_offset(dla_layout l, size_t row)
{
    size_t within = row / l.height % l.channels * (l.elements >= DLA_F16_AS_FP16 ? 2 : 1);
    return row / l.height / l.channels * l.item_bytes + within / l.pixel_bytes * l.surface_stride +
           row % l.height * l.line_stride + within % l.pixel_bytes;
}

/* With ties to even. NaN gives 0. */
static inline int8_t dla_quantise(float real, float scale, int zero)
{
    float steps = real / scale;
    steps = steps > 512 ? 512 : steps < -512 ? -512 : steps == steps ? steps : (float)-zero;
    /* This sum has no bits left for a fraction. */
    int32_t whole = (int32_t)(dla_float_bits(steps + 12582912.0F) - 0x4b400000) + zero;
    return (int8_t)(whole > INT8_MAX ? INT8_MAX : whole < INT8_MIN ? INT8_MIN : whole);
}

/* The DLA has no infinity. */
static inline uint16_t dla_saturated_half(uint16_t bits)
{
    return (uint16_t)(bits - ((bits & 0x7fff) == DLA_HALF_INFINITY));
}

/* Spare lanes become zero, since a convolution reads them too. */
static inline void dla_pack(dla_layout l, const void *tensor, void *buffer)
{
    memset(buffer, 0, l.batch * l.item_bytes);
    for (size_t row = 0, i = 0; row < l.batch * l.channels * l.height; row++) {
        uint8_t *to = (uint8_t *)buffer + dla_row_offset(l, row);
        for (size_t end = i + l.width; i < end; i++, to += l.pixel_bytes) {
            if (l.elements == DLA_F32_AS_INT8) {
                *to = (uint8_t)dla_quantise(((const float *)tensor)[i], l.scale, l.zero);
            } else if (l.elements < DLA_F16_AS_FP16) {
                *to = ((const uint8_t *)tensor)[i] ^ (l.elements == DLA_U8_AS_INT8 ? 128 : 0);
            } else {
                uint16_t half =
                    dla_saturated_half(l.elements == DLA_F16_AS_FP16
                                           ? ((const uint16_t *)tensor)[i]
                                           : dla_half_from_float(((const float *)tensor)[i]));
                memcpy(to, &half, sizeof half);
            }
        }
    }
}

static inline void dla_unpack(dla_layout l, const void *buffer, void *tensor)
{
    for (size_t row = 0, i = 0; row < l.batch * l.channels * l.height; row++) {
        const uint8_t *from = (const uint8_t *)buffer + dla_row_offset(l, row);
        for (size_t end = i + l.width; i < end; i++, from += l.pixel_bytes) {
            if (l.elements == DLA_F32_AS_INT8)
                ((float *)tensor)[i] = (float)((int8_t)*from - l.zero) * l.scale;
            else if (l.elements < DLA_F16_AS_FP16)
                ((uint8_t *)tensor)[i] = *from ^ (l.elements == DLA_U8_AS_INT8 ? 128 : 0);
            else if (l.elements == DLA_F16_AS_FP16)
                memcpy((uint16_t *)tensor + i, from, sizeof(uint16_t));
            else
                ((float *)tensor)[i] = dla_half_to_float((uint16_t)(from[0] | from[1] << 8));
        }
    }
}

#endif
