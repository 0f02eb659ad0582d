#include "mapping/arrays/layout.h"

/* `order` has the axes from the outermost. */
static layout in_order(const int64_t *dims, const int *order, int64_t multiple)
{
    layout made = {.bytes = 1};
    for (int position = LAYOUT_AXES - 1; position >= 0; position--, multiple = 1) {
        int axis = order[position];
        made.dims[axis] = dims[axis];
        made.steps[axis] = made.bytes;
        made.bytes *= (int64_t)align_up((size_t)dims[axis], (size_t)multiple);
    }
    return made;
}

static const int planar_order[] = {BATCH, CHANNEL, ROW, COLUMN};
static const int pixel_order[] = {BATCH, ROW, COLUMN, CHANNEL};

layout dense_layout(const int64_t *dims, bool channels_first)
{
    return in_order(dims, channels_first ? planar_order : pixel_order, 1);
}

layout array_layout(const onncc_array *array, const int64_t *dims)
{
    layout made = in_order(dims, array->planar ? planar_order : pixel_order, array->multiple);
    made.swapped = array->swapped;
    return made;
}

static layout transposed(layout l)
{
    return (layout){{l.dims[BATCH], l.dims[CHANNEL], l.dims[COLUMN], l.dims[ROW]},
                    {l.steps[BATCH], l.steps[CHANNEL], l.steps[COLUMN], l.steps[ROW]},
                    l.first,
                    l.bytes,
                    l.swapped};
}

static layout mirrored(layout l)
{
    l.first += (l.dims[COLUMN] - 1) * l.steps[COLUMN];
    l.steps[COLUMN] *= -1;
    return l;
}

layout as_seen(layout tensor, orientation by)
{
    tensor = by.transposed ? transposed(tensor) : tensor;
    return by.mirrored ? mirrored(tensor) : tensor;
}

layout as_meant(layout seen, orientation by)
{
    seen = by.mirrored ? mirrored(seen) : seen;
    return by.transposed ? transposed(seen) : seen;
}

bool same_layout(const layout *left, const layout *right)
{
    for (int axis = 0; axis < LAYOUT_AXES; axis++)
        if (left->dims[axis] != right->dims[axis] ||
            (left->dims[axis] > 1 && left->steps[axis] != right->steps[axis]))
            return false;
    return left->first == right->first && left->bytes == right->bytes &&
           left->swapped == right->swapped;
}
