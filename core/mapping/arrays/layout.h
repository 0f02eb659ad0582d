/* Where a tensor's bytes lie. */
#ifndef CORE_MAPPING_ARRAYS_LAYOUT_H
#define CORE_MAPPING_ARRAYS_LAYOUT_H

#include "ir/shorthand.h"
#include "onncc/platform.h"

enum { BATCH, CHANNEL, ROW, COLUMN, LAYOUT_AXES };

typedef struct {
    int64_t dims[LAYOUT_AXES], steps[LAYOUT_AXES];
    int64_t first, bytes;
    bool swapped;
} layout;

/* An array may see each map transposed, and then with its columns in reverse. */
typedef struct {
    bool transposed, mirrored;
} orientation;

layout dense_layout(const int64_t *dims, bool channels_first);
layout array_layout(const onncc_array *array, const int64_t *dims);
/* The same bytes, with their axes as the array sees them; and back. */
layout as_seen(layout tensor, orientation by);
layout as_meant(layout seen, orientation by);
bool same_layout(const layout *left, const layout *right);

#endif
