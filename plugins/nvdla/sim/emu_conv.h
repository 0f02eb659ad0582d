/* Image input. A kernel's columns are folded into its channels, so its descriptor is one wide. */
#ifndef NVDLA_EMU_CONV_H
#define NVDLA_EMU_CONV_H

#include "emu_parts.h"

typedef struct {
    uint8_t code, precision;
    uint8_t order[4]; /* where in a pixel each channel is */
} emu_pixel_format;

/* NULL for a format that is not emulated. */
static inline const emu_pixel_format *emu_find_pixel_format(int code)
{
    static const emu_pixel_format formats[] = {
        {DLA_R8, DLA_INT8, {0}},
        {DLA_R16_F, DLA_FP16, {0}},
        {DLA_A16B16G16R16_F, DLA_FP16, {0, 1, 2, 3}},
        {DLA_A8B8G8R8, DLA_INT8, {0, 1, 2, 3}},
        {DLA_A8B8G8R8 + 1, DLA_INT8, {2, 1, 0, 3}}, /* A8R8G8B8 */
        {DLA_A8B8G8R8 + 2, DLA_INT8, {1, 2, 3, 0}}, /* B8G8R8A8 */
        {DLA_A8B8G8R8 + 3, DLA_INT8, {3, 2, 1, 0}}, /* R8G8B8A8 */
    };
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (formats[i].code == code)
            return &formats[i];
    return NULL;
}

static inline int32_t emu_kernel_columns(const dla_conv_op *conv)
{
    return conv->data_format == DLA_FEATURE
               ? conv->kernel_width
               : conv->kernel_channels / dla_pixel_channels(conv->data_format);
}

#endif
