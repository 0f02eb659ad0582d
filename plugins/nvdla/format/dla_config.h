/* The three builds of NVDLA that NVIDIA's software knows, and what follows from their sizes. */
#ifndef NVDLA_DLA_CONFIG_H
#define NVDLA_DLA_CONFIG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *name;
    int32_t atom;               /* bytes of one pixel in one surface */
    int32_t atomic_c, atomic_k; /* the MAC array, for int8; 16-bit data halves atomic_k */
    int32_t banks, bank_entries, entry_bytes, max_slice_entries;
    int32_t bus_bytes;                  /* a cycle */
    int32_t sdp_rate, y_rate, pdp_rate; /* a cycle; y_rate is 0 without the Y stage and its table */
    bool is_full;                       /* 16-bit data, RUBIK and BDMA */
} dla_config;

#define DLA_CONFIG_NAMES "nv_full nv_large nv_small"

/* NULL for an unknown name. */
static inline const dla_config *dla_config_named(const char *name)
{
    static const dla_config configs[] = {
        {"nv_full", 32, 64, 32, 16, 256, 128, 4096, 64, 16, 4, 8, true},
        {"nv_large", 32, 64, 32, 16, 512, 64, 4096, 32, 16, 4, 8, false},
        {"nv_small", 8, 8, 8, 32, 512, 8, 16384, 8, 1, 0, 1, false},
    };
    for (size_t i = 0; i < sizeof configs / sizeof *configs; i++)
        if (strcmp(configs[i].name, name) == 0)
            return &configs[i];
    return NULL;
}

/* What the registers hold. */
enum {
    DLA_MAX_SIDE = 8192, /* width, height, channels and kernels */
    DLA_MAX_OPS = 32767,
    DLA_MAX_ADDRESSES = 6144,
    DLA_MAX_KERNEL = 32,
    DLA_MAX_STRIDE = 8,
    DLA_MAX_DILATION = 32,
    DLA_MAX_PAD_BEFORE = 31,
    DLA_MAX_PAD_AFTER = 63,
    DLA_MAX_CONV_PIXELS = 1 << 21,
    DLA_MAX_KERNEL_BYTES = 1 << 18,
    DLA_MAX_RELEASE = 4096,
    DLA_MAX_CONV_STRIDE_BYTES = (1 << 24) - 1,
    DLA_MAX_POOL = 8,
    DLA_MAX_POOL_BANDS = 64,
    DLA_MAX_BAND_WIDTH = 1024,
    DLA_MAX_RUBIK_STRIDE = 32,
    DLA_WEIGHT_ALIGNMENT = 256,
    DLA_IMAGE_ALIGNMENT = 32,
};

static inline int64_t dla_ceil(int64_t count, int64_t unit)
{
    return (count + unit - 1) / unit;
}

static inline int64_t dla_round_up(int64_t count, int64_t unit)
{
    return dla_ceil(count, unit) * unit;
}

/* The kernels that the MAC array takes at once. */
static inline int32_t dla_kernel_group(const dla_config *config, int32_t element_bytes)
{
    return config->atomic_k / element_bytes;
}

/* The entries of the convolution buffer that one row of features takes. */
static inline int64_t dla_feature_entries(const dla_config *config, int64_t width,
                                          int64_t pixel_bytes)
{
    int64_t atoms = dla_ceil(pixel_bytes, config->atom);
    int64_t in_entry = config->entry_bytes / config->atom;
    int64_t rest = atoms % in_entry;
    return atoms / in_entry * width + (rest == 3 ? width : dla_ceil(rest * width, in_entry));
}

/* The same for a row of an image, whose padding is stored too. */
static inline int64_t dla_image_entries(const dla_config *config, int64_t padded_width,
                                        int64_t pixel_bytes)
{
    return dla_ceil(padded_width * pixel_bytes, config->entry_bytes);
}

static inline int64_t dla_weight_banks(const dla_config *config, int64_t bytes)
{
    return dla_ceil(bytes, (int64_t)config->entry_bytes * config->bank_entries);
}

/* The widest result that PDP's line buffer holds. */
static inline int32_t dla_pool_band_width(int32_t kernel_height, int32_t stride_y)
{
    int32_t width = 128;
    for (int32_t lines = 1; lines * stride_y < kernel_height; lines *= 2)
        width /= 2;
    return width;
}

#endif
