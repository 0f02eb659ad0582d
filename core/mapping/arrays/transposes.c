/* The host's own layers have their channels last. A conversion next to a transposition does both in
 * one pass. */
#include "eval/builder.h"
#include "mapping/arrays/arrays.h"
#include "mapping/passes.h"
#include "passes/passes.h"

/* Whether the layout is that of a dense tensor of this type, axis for axis. */
static bool lies_as(const layout *l, const onncc_type *type)
{
    int64_t dims[LAYOUT_AXES];
    for (int axis = 0; axis < LAYOUT_AXES; axis++)
        dims[axis] = axis < type->rank ? type->dims[axis] : 1;
    layout dense = dense_layout(dims, true);
    return type->rank <= LAYOUT_AXES && same_layout(l, &dense);
}

static value *with_conversion(onncc_node *before, const onncc_node *like, value *x,
                              const conversion *c)
{
    return build_arrange(onncc_builder_before(before), x, c, onncc_node_input(like, 1),
                         output_type(before));
}

static bool absorb_after(onncc_node *transpose)
{
    const onncc_node *maker = transpose->inputs[0].value->producer;
    if (!maker || maker->op != &arrange_op ||
        !lies_as(&maker->assignment->converts->to, output_type(maker)))
        return false;
    conversion c = *maker->assignment->converts;
    const onncc_type *type = output_type(transpose);
    for (int axis = 0; axis < type->rank; axis++)
        c.to.steps[onncc_node_ints(transpose, "order").items[axis]] =
            type_product(type, axis + 1, type->rank);
    onncc_node_replace(transpose, with_conversion(transpose, maker, maker->inputs[0].value, &c));
    return true;
}

static bool absorb_before(onncc_node *node)
{
    const onncc_node *transpose = node->inputs[0].value->producer;
    conversion c = *node->assignment->converts;
    if (!onncc_node_is(transpose, "transpose") || !lies_as(&c.from, output_type(transpose)))
        return false;
    const onncc_type *type = input_type(transpose, 0);
    for (int axis = 0; axis < type->rank; axis++)
        c.from.steps[axis] = type_product(
            type, (int)onncc_node_ints(transpose, "order").items[axis] + 1, type->rank);
    onncc_node_replace(node, with_conversion(node, node, transpose->inputs[0].value, &c));
    return true;
}

static onncc_outcome absorb_transposes(onncc_job *job, onncc_node *node)
{
    (void)job;
    bool changed = node->op == &arrange_op ? absorb_before(node)
                                           : onncc_node_is(node, "transpose") && absorb_after(node);
    return changed ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

const onncc_pass absorb_transposes_pass =
    PASS("absorb-transposes", .on_compute = absorb_transposes);
