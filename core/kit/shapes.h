/* Drawing the shapes of layers: the usual ones, and those at which kernels and tile loops break. */
#ifndef CORE_KIT_SHAPES_H
#define CORE_KIT_SHAPES_H

#include "mapping/platform.h"

typedef enum {
    USUAL, /* 3x3, with padding that keeps the map's size */
    POINTWISE,
    DENSE,
    STRIDED,
    SMALLEST, /* one channel, and one result */
    LOPSIDED, /* the axes differ in their windows, strides and padding */
    DILATED,
    BATCHED,
    ALIKE, /* channels in sixteens, all treated the same, as by an average or a change of sign */
    DEEP,  /* many channels, on few pixels */
    ONE_ROW,
    LARGE, /* its input and result have `large_bytes` together */
    STYLE_COUNT
} layer_style;

typedef struct {
    onncc_layer layer; /* without weights or rescalings */
    layer_style style;
    bool is_rectified;
    bool flips;      /* a rescaling that only moves its bytes between signed and unsigned */
    bool is_clipped; /* well inside its range, at both ends */
} layer_shape;

typedef struct {
    uint64_t random;
    offer wanted; /* its pattern may be NULL */
    size_t large_bytes;
} shape_source;

/* From 0 to `limit` - 1. */
int32_t draw_below(shape_source *source, int32_t limit);
/* One that the wanted pattern takes, in this style if it can, and otherwise in another. If it seems
 * to take none, any. */
layer_shape draw_shape(shape_source *source, onncc_layer_kind kind, layer_style style);

#endif
