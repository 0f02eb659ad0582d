/* Between dense tensors and the DLA's buffers, whose surfaces each hold one atom of channels for
 * every pixel. An image is one such surface, with pixels of one or four channels. */
#ifndef NVDLA_DLA_PACK_H
#define NVDLA_DLA_PACK_H

#include <stddef.h>

#include "dla_half.h"

/* Each caller has one constant layout, which decides most of the work. */
#define DLA_INLINE __attribute__((always_inline)) static inline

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

/* The conversions have no branches, so that compilers vectorise them over a run of this length. */
enum { DLA_RUN = 16 };

/* With ties to even. NaN gives 0. */
static inline int32_t dla_quantise(float real, float scale, int zero)
{
    int32_t bits = (int32_t)dla_float_bits(real / scale);
    int32_t size = bits & INT32_MAX;
    int32_t limited =
        dla_choose(size > 0x44000000, (bits & INT32_MIN) | 0x44000000, bits); /* 512 */
    /* This sum has no bits left for a fraction. */
    int32_t whole = (int32_t)dla_float_bits(dla_float_of_bits((uint32_t)limited) + (3 << 22)) -
                    0x4b400000 + zero;
    whole = dla_choose(whole > INT8_MAX, INT8_MAX, dla_choose(whole < INT8_MIN, INT8_MIN, whole));
    return dla_choose(size > 0x7f800000, 0, whole);
}

/* Elements from `first` on, as the buffer holds them. */
DLA_INLINE void dla_convert_some(dla_layout l, const void *tensor, size_t first, size_t count,
                                 int32_t *run)
{
    float reals[DLA_RUN];
    if (l.elements == DLA_I8_AS_INT8 || l.elements == DLA_U8_AS_INT8) {
        for (size_t i = 0; i < count; i++)
            run[i] =
                ((const uint8_t *)tensor)[first + i] ^ (l.elements == DLA_U8_AS_INT8 ? 128 : 0);
        return;
    }
    if (count < DLA_RUN)
        memset(reals, 0, sizeof reals);
    for (size_t i = 0; l.elements == DLA_F16_AS_FP16 && i < count; i++)
        reals[i] = dla_half_to_float(((const uint16_t *)tensor)[first + i]);
    if (l.elements != DLA_F16_AS_FP16)
        memcpy(reals, (const float *)tensor + first, count * sizeof(float));
    for (size_t i = 0; l.elements == DLA_F32_AS_INT8 && i < DLA_RUN; i++)
        run[i] = dla_quantise(reals[i], l.scale, l.zero);
    for (size_t i = 0; l.elements != DLA_F32_AS_INT8 && i < DLA_RUN; i++)
        run[i] = dla_half_within(reals[i], DLA_HALF_INFINITY - 1); /* the DLA has no infinity */
}

DLA_INLINE void dla_pack_some(dla_layout l, const void *tensor, size_t first, size_t count,
                              uint8_t *to)
{
    int32_t run[DLA_RUN];
    dla_convert_some(l, tensor, first, count, run);
#pragma GCC unroll 16
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * l.pixel_bytes, &run[i], l.elements >= DLA_F16_AS_FP16 ? 2 : 1);
}

/* Spare lanes become zero, since a convolution reads them too. */
DLA_INLINE void dla_pack(dla_layout l, const void *tensor, void *buffer)
{
    memset(buffer, 0, l.batch * l.item_bytes);
    for (size_t row = 0; row < l.batch * l.channels * l.height; row++) {
        uint8_t *to = (uint8_t *)buffer + dla_row_offset(l, row);
        size_t x = 0;
        for (; x + DLA_RUN <= l.width; x += DLA_RUN)
            dla_pack_some(l, tensor, row * l.width + x, DLA_RUN, to + x * l.pixel_bytes);
        if (x < l.width)
            dla_pack_some(l, tensor, row * l.width + x, l.width - x, to + x * l.pixel_bytes);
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
