/* Short names for what passes say most. They have no prefix, so onncc.h leaves this header out. */
#ifndef ONNCC_TERSE_H
#define ONNCC_TERSE_H

#include <string.h>

#include "onncc/onncc.h"

typedef onncc_value value;
typedef onncc_outcome node_pass(onncc_job *job, onncc_node *node);
typedef onncc_outcome graph_pass(onncc_job *job, onncc_graph *graph);

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Whether a choice among the target's options has this setting. */
static inline bool option_is(const onncc_job *job, const char *name, const char *choice)
{
    return strcmp(onncc_option_text(job, name), choice) == 0;
}

/* Types */

static inline const onncc_type *input_type(const onncc_node *node, size_t index)
{
    return onncc_value_type(onncc_node_input(node, index));
}

static inline value *result_of(const onncc_node *node)
{
    return onncc_node_output(node, 0);
}

static inline const onncc_type *result_type(const onncc_node *node)
{
    return onncc_value_type(result_of(node));
}

static inline onncc_ints shape_of(const onncc_type *type)
{
    return (onncc_ints){(size_t)type->rank, type->dims};
}

static inline int64_t elements_between(const onncc_type *type, int first_axis, int end_axis)
{
    int64_t total = 1;
    for (int axis = first_axis; axis < end_axis; axis++)
        total *= type->dims[axis];
    return total;
}

static inline int64_t last_dim(const onncc_type *type)
{
    return type->rank ? type->dims[type->rank - 1] : 1;
}

/* 0 for an operand that is absent. */
static inline int64_t elements_of(const value *x)
{
    return x ? onncc_type_elements(onncc_value_type(x)) : 0;
}

static inline onncc_dtype dtype_of(const value *x)
{
    return onncc_value_type(x)->dtype;
}

static inline bool is_byte(onncc_dtype dtype)
{
    return dtype == ONNCC_U8 || dtype == ONNCC_I8;
}

static inline int cell_of(onncc_dtype dtype)
{
    return (int)onncc_type_bytes(&(onncc_type){.dtype = dtype});
}

/* With its second axis moved to the end. */
static inline onncc_type channels_last_type(const onncc_type *type)
{
    onncc_type turned = *type;
    for (int axis = 1; axis < type->rank; axis++)
        turned.dims[axis] = type->dims[axis % (type->rank - 1) + 1];
    return turned;
}

/* Nodes */

/* Whether its operator is one of these, which are separated by spaces. False for NULL. */
static inline bool is_one_of(const onncc_node *node, const char *ops)
{
    if (!node)
        return false;
    const char *op = onncc_node_op(node);
    const size_t length = strlen(op);
    for (const char *at = ops; (at = strstr(at, op)); at++)
        if ((at == ops || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static inline onncc_node *producer_of(const onncc_node *node, size_t input)
{
    return onncc_value_producer(onncc_node_input(node, input));
}

/* The node that makes `x`, if it is this operator and only one node reads `x`. */
static inline onncc_node *sole_producer(const value *x, const char *op)
{
    onncc_node *producer = onncc_value_producer(x);
    return onncc_node_is(producer, op) && onncc_value_only_user(x) ? producer : NULL;
}

/* Whether `x` is one constant float. */
static inline bool read_scalar(const value *x, double *number)
{
    const float *data =
        dtype_of(x) == ONNCC_F32 && elements_of(x) == 1 ? onncc_value_data(x) : NULL;
    if (data)
        *number = *data;
    return data != NULL;
}

static inline int64_t list_item(const onncc_node *node, const char *name, int index)
{
    onncc_ints list = onncc_node_ints(node, name);
    return (size_t)index < list.count ? list.items[index] : 0;
}

/* The graph's nodes that pass the test, for a pass that goes backwards. */
static inline onncc_node **list_nodes(onncc_job *job, const onncc_graph *graph,
                                      bool (*test)(const onncc_node *node), size_t *count)
{
    size_t room = 0;
    ONNCC_EACH_NODE (node, graph)
        room += test(node);
    onncc_node **nodes = onncc_alloc(job, room, sizeof(onncc_node *));
    *count = 0;
    ONNCC_EACH_NODE (node, graph)
        if (test(node))
            nodes[(*count)++] = node;
    return nodes;
}

/* The inputs of a requantise. The last two may be absent. */
enum { RQ_X, RQ_MULTIPLIER, RQ_OFFSET, RQ_SHIFT, RQ_Y, RQ_Y_MULTIPLIER };

static inline onncc_rounding rounding_of(const onncc_node *requantise)
{
    static const char *const names[] = {"down", "toward_zero", "half_up", "half_even", "half_away"};
    onncc_rounding found = ONNCC_ROUND_HALF_AWAY;
    while (found && strcmp(names[found], onncc_node_text(requantise, "rounding", "")) != 0)
        found--;
    return found;
}

/* Windows */

/* As an onncc_axis, of any size. An average also counts so much of its padding. */
typedef struct {
    int64_t input, output, taps, stride, dilation, before;
    int64_t counted_before, counted_after;
} window_axis;

/* A spatial axis, counted from 0, of a convolution or a pool that has its channels first. */
static inline window_axis window_axis_of(const onncc_node *node, int axis)
{
    return (window_axis){input_type(node, 0)->dims[2 + axis],
                         result_type(node)->dims[2 + axis],
                         onncc_node_input_count(node) > 1 ? input_type(node, 1)->dims[2 + axis]
                                                          : list_item(node, "window", axis),
                         list_item(node, "strides", axis),
                         list_item(node, "dilations", axis),
                         list_item(node, "before", axis),
                         list_item(node, "counted_before", axis),
                         list_item(node, "counted_after", axis)};
}

/* Each output reads its own input alone. */
static inline onncc_axis whole_axis(int32_t length)
{
    return (onncc_axis){length, length, 1, 1, 1, 0};
}

static inline int32_t window_taps(const onncc_layer *layer)
{
    return layer->y.taps * layer->x.taps;
}

/* Building */

static inline value *build_cast_to_f32(onncc_builder *b, value *x)
{
    return onncc_build(b, "cast", ONNCC_VALUES(x), ONNCC_ATTRS(ONNCC_TEXT_ATTR("to", "f32")));
}

static inline value *build_binary(onncc_builder *b, const char *op, value *left, value *right)
{
    return onncc_build(b, op, ONNCC_VALUES(left, right), ONNCC_NO_ATTRS);
}

static inline value *build_broadcast(onncc_builder *b, value *x, onncc_ints shape)
{
    return onncc_build(b, "broadcast", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape)));
}

static inline value *build_view(onncc_builder *b, const onncc_view *v)
{
    const size_t rank = (size_t)v->rank;
    return onncc_build(b, "view", ONNCC_VALUES(v->base),
                       ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", ((onncc_ints){rank, v->dims})),
                                   ONNCC_INT_ATTR("offset", v->offset),
                                   ONNCC_INTS_ATTR("strides", ((onncc_ints){rank, v->strides}))));
}

/* `count` places of one axis, from `start` on. */
static inline value *build_stretch(onncc_builder *b, value *x, int axis, int64_t start,
                                   int64_t count)
{
    if (!x)
        return NULL;
    onncc_type type = *onncc_value_type(x);
    int64_t starts[ONNCC_MAX_RANK] = {0};
    static const int64_t steps[ONNCC_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    type.dims[axis] = count;
    starts[axis] = start;
    return onncc_build(
        b, "slice", ONNCC_VALUES(x),
        ONNCC_ATTRS(ONNCC_INTS_ATTR("shape", shape_of(&type)),
                    ONNCC_INTS_ATTR("starts", ((onncc_ints){(size_t)type.rank, starts})),
                    ONNCC_INTS_ATTR("steps", ((onncc_ints){(size_t)type.rank, steps}))));
}

/* Moves the second axis to the end. */
static inline value *build_channels_last(onncc_builder *b, value *x)
{
    const int rank = x ? onncc_value_type(x)->rank : 0;
    int64_t order[ONNCC_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++)
        order[axis] = axis % (rank - 1) + 1;
    return onncc_build_transpose(b, x, (onncc_ints){(size_t)rank, order});
}

/* Moves it back. */
static inline value *build_channels_first(onncc_builder *b, value *x)
{
    const int rank = x ? onncc_value_type(x)->rank : 0;
    int64_t order[ONNCC_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++)
        order[axis % (rank - 1) + 1] = axis;
    return onncc_build_transpose(b, x, (onncc_ints){(size_t)rank, order});
}

/* A zeroed constant vector. `*data` stays NULL if it is too large. */
static inline value *build_vector(onncc_builder *b, onncc_dtype dtype, int64_t count, void *data)
{
    void *unused = NULL;
    return onncc_build_constant(b, &(onncc_type){dtype, 1, {count}}, data ? data : &unused);
}

/* The outcome of a pass that tries to replace `node`. */
static inline onncc_outcome replace(onncc_node *node, value *replacement)
{
    onncc_node_replace(node, replacement);
    return replacement ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

/* Registering. These passes are for the select phase. */

static inline void add_pass(onncc_target *target, const char *name, node_pass *visit)
{
    onncc_target_add_pass(
        target, ONNCC_SELECT,
        &(onncc_pass){.size = sizeof(onncc_pass), .name = name, .on_compute = visit});
}

static inline void add_graph_pass(onncc_target *target, const char *name, graph_pass *visit)
{
    onncc_target_add_pass(
        target, ONNCC_SELECT,
        &(onncc_pass){.size = sizeof(onncc_pass), .name = name, .on_graph = visit});
}

static inline void add_core_pass(onncc_target *target, const char *name)
{
    onncc_target_add_core_pass(target, ONNCC_SELECT, name);
}

/* For the emit phase. */
static inline void add_emit_pass(onncc_target *target, const char *name,
                                 onncc_outcome (*run)(onncc_job *job))
{
    onncc_target_add_pass(
        target, ONNCC_EMIT,
        &(onncc_pass){.size = sizeof(onncc_pass), .name = name, .on_module = run});
}

static inline void add_options(onncc_target *target, const onncc_option *options, size_t count)
{
    for (size_t i = 0; i < count; i++)
        onncc_target_add_option(target, &options[i]);
}

/* An option that is on unless the user says otherwise. */
static inline void add_switch(onncc_target *target, const char *name, const char *help)
{
    onncc_target_add_option(target, &(onncc_option){.size = sizeof(onncc_option),
                                                    .name = name,
                                                    .type = ONNCC_OPTION_BOOL,
                                                    .fallback = "true",
                                                    .help = help});
}

#endif
