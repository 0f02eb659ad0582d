#include "onncc/view.h"

#include <math.h>

#include "onncc/terse.h"

/* Keeps a long run of views from taking quadratic time. */
enum { MAX_DEPTH = 12 };

onncc_view onncc_view_of_type(const onncc_type *type)
{
    onncc_view v = {.rank = type->rank, .scale = 1};
    for (int axis = 0; axis < type->rank; axis++) {
        v.dims[axis] = type->dims[axis];
        v.strides[axis] = elements_between(type, axis + 1, type->rank);
    }
    return v;
}

onncc_view onncc_view_dense(value *x)
{
    onncc_view v = onncc_view_of_type(onncc_value_type(x));
    v.base = x;
    return v;
}

int onncc_views_collapse(onncc_view *views, size_t count, int axes)
{
    int kept = 0;
    int dropped = 0;
    const int rank = views->rank;
    for (int axis = 0; axis < rank; axis++) {
        int64_t length = views->dims[axis];
        bool merges = axis < axes && kept > 0;
        for (size_t i = 0; merges && i < count; i++)
            merges = views[i].strides[kept - 1] == views[i].strides[axis] * length;
        bool vanishes = axis < axes && length == 1;
        for (size_t i = 0; !vanishes && i < count; i++) {
            views[i].dims[kept - merges] = merges ? views[i].dims[kept - 1] * length : length;
            views[i].strides[kept - merges] = views[i].strides[axis];
        }
        *(merges || vanishes ? &dropped : &kept) += 1;
    }
    for (size_t i = 0; i < count; i++)
        views[i].rank = kept;
    return axes - dropped;
}

bool onncc_view_reshape(onncc_view *v, onncc_ints shape)
{
    onncc_view runs = *v;
    onncc_view made = *v;
    onncc_views_collapse(&runs, 1, runs.rank);
    made.rank = (int)shape.count;
    for (int axis = made.rank - 1, run = runs.rank - 1; axis >= 0; axis--) {
        int64_t length = made.dims[axis] = shape.items[axis];
        made.strides[axis] = run < 0 ? 1 : runs.strides[run];
        if (length == 1)
            continue;
        if (run < 0 || runs.dims[run] % length)
            return false;
        runs.strides[run] *= length;
        run -= (runs.dims[run] /= length) == 1;
    }
    *v = made;
    return true;
}

void onncc_view_broadcast(onncc_view *v, onncc_ints shape)
{
    onncc_view old = *v;
    v->rank = (int)shape.count;
    for (int axis = 0, own = old.rank - v->rank; axis < v->rank; axis++, own++) {
        v->dims[axis] = shape.items[axis];
        v->strides[axis] = own >= 0 && old.dims[own] == shape.items[axis] ? old.strides[own] : 0;
    }
}

static void transpose_view(onncc_view *v, onncc_ints order)
{
    onncc_view old = *v;
    for (size_t axis = 0; axis < order.count; axis++) {
        v->dims[axis] = old.dims[order.items[axis]];
        v->strides[axis] = old.strides[order.items[axis]];
    }
}

static void slice_view(onncc_view *v, const onncc_node *slice)
{
    for (int axis = 0; axis < v->rank; axis++) {
        v->offset += list_item(slice, "starts", axis) * v->strides[axis];
        v->dims[axis] = result_type(slice)->dims[axis];
        v->strides[axis] *= v->dims[axis] > 1 ? list_item(slice, "steps", axis) : 1;
    }
}

/* The position that a gather of one constant index picks, or -1. */
static int64_t picked_by(const onncc_node *node)
{
    const value *indices = onncc_node_is(node, "gather") ? onncc_node_input(node, 1) : NULL;
    const int64_t *index = elements_of(indices) == 1 && dtype_of(indices) == ONNCC_I64
                               ? onncc_value_data(indices)
                               : NULL;
    int64_t length = index ? input_type(node, 0)->dims[onncc_node_int(node, "axis", 0)] : 0;
    return !index || *index >= length || *index < -length ? -1
           : *index < 0                                   ? *index + length
                                                          : *index;
}

bool onncc_node_is_view(const onncc_node *node)
{
    return (onncc_node_is(node, "transpose") || onncc_node_is(node, "slice") ||
            onncc_node_is(node, "broadcast") || onncc_node_is(node, "view") ||
            picked_by(node) >= 0) &&
           elements_of(result_of(node)) > 0;
}

static onncc_view own_view(const onncc_node *node)
{
    onncc_view v = onncc_view_of_type(result_type(node));
    v.base = onncc_node_input(node, 0);
    v.offset = onncc_node_int(node, "offset", 0);
    v.is_shared = true;
    for (int axis = 0; axis < v.rank; axis++)
        v.strides[axis] = v.dims[axis] > 1 ? list_item(node, "strides", axis) : 1;
    return v;
}

value *onncc_node_scaled_operand(const onncc_node *node, double *scale)
{
    bool divides = onncc_node_is(node, "div");
    for (size_t side = 0; side < (divides ? 1 : onncc_node_is(node, "mul") ? 2 : 0); side++) {
        double number = 0;
        if (read_scalar(onncc_node_input(node, 1 - side), &number) && fabs(number) > 0x1p-20 &&
            fabs(number) < 0x1p20) {
            *scale = divides ? 1 / number : number;
            return onncc_node_input(node, side);
        }
    }
    return NULL;
}

static onncc_view trace(value *x, const onncc_tracer *how, int depth)
{
    if (x == how->original)
        return *how->substitute;
    const onncc_node *node = depth < MAX_DEPTH ? onncc_value_producer(x) : NULL;
    onncc_ints shape = shape_of(onncc_value_type(x));
    double scale = 1;
    value *scaled = how->takes_scales ? onncc_node_scaled_operand(node, &scale) : NULL;
    onncc_view v = onncc_view_dense(x);
    if (onncc_node_is(node, "view"))
        return own_view(node);
    if (scaled || onncc_node_is_view(node) || onncc_node_is(node, "reshape")) {
        v = trace(scaled ? scaled : onncc_node_input(node, 0), how, depth + 1);
        v.scale *= scale;
        if (picked_by(node) >= 0) {
            v.offset += picked_by(node) * v.strides[onncc_node_int(node, "axis", 0)];
            v.dims[onncc_node_int(node, "axis", 0)] = 1;
        }
        if (onncc_node_is(node, "transpose"))
            transpose_view(&v, onncc_node_ints(node, "order"));
        else if (onncc_node_is(node, "slice"))
            slice_view(&v, node);
        else if (scaled || onncc_node_is(node, "broadcast"))
            onncc_view_broadcast(&v, shape);
        else if (!onncc_view_reshape(&v, shape))
            v = onncc_view_dense(x);
    }
    v.is_shared |= !onncc_value_only_user(x);
    return v;
}

onncc_view onncc_view_trace(value *x, onncc_tracer how)
{
    return trace(x, &how, 0);
}
