#include "quant/dialect.h"

#include <math.h>

#include "quant/layer.h"
#include "support/text.h"

enum { MAX_VISITS = 256 }; /* in one search */

/* What has been seen on a path. */
typedef struct {
    bool fractional; /* something that is no integer arithmetic */
    bool divided, rounded;
    interval bounds;
} path;

static const value *constant_operand(const onncc_node *node)
{
    const value *other = node->inputs[!node->inputs[0].value->constant].value;
    return other->constant ? other : NULL;
}

static void follow_arithmetic(const onncc_node *node, path *p)
{
    const value *amounts = constant_operand(node);
    bool divides = text_has_word("div shr", node->op->name);
    p->bounds = (interval){-INFINITY, INFINITY};
    if (!amounts) {
        p->fractional |= !text_has_word("add sub", node->op->name);
        return;
    }
    p->fractional |= !is_whole_or_binary(amounts) || (divides && node->inputs[0].value->constant);
    if (divides || (onncc_node_is(node, "mul") && !is_whole(amounts))) {
        p->divided = true;
        p->rounded = dtype_is_integer(output_type(node)->dtype);
    }
}

/* False if no quantised layer has such a node. */
static bool follow(const onncc_node *node, path *p)
{
    const char *name = node->op->name;
    if (text_has_word("add sub mul div shr", name)) {
        follow_arithmetic(node, p);
    } else if (text_has_word("floor round cast", name)) {
        p->rounded |= !text_equal(name, "cast") || dtype_is_integer(output_type(node)->dtype);
    } else if (text_equal(name, "clamp")) {
        p->bounds.low = fmax(p->bounds.low, onncc_node_real(node, "min", -INFINITY));
        p->bounds.high = fmin(p->bounds.high, onncc_node_real(node, "max", INFINITY));
    } else if (text_has_word("min max", name) && constant_operand(node)) {
        interval limits = constant_range(constant_operand(node));
        p->bounds.low = text_equal(name, "max") ? limits.low : p->bounds.low;
        p->bounds.high = text_equal(name, "min") ? limits.high : p->bounds.high;
    } else if (!only_moves(node)) {
        p->fractional = true;
        return text_has_word("conv conv_transpose matmul avg_pool reduce_mean reduce_add softmax "
                             "concat neg",
                             name);
    }
    return true;
}

static dialect search(const value *x, path so_far, int *visits)
{
    if (!so_far.fractional && so_far.divided && so_far.rounded &&
        (interval_within(so_far.bounds, dtype_range(ONNCC_U8)) ||
         interval_within(so_far.bounds, dtype_range(ONNCC_I8))))
        return HELD;
    dialect least = x->first_use ? LINEAR : UNQUANTISED;
    for (const use *edge = x->first_use; edge && least != UNQUANTISED; edge = edge->next) {
        path p = so_far;
        if (onncc_node_is(edge->user, "quantise"))
            continue;
        dialect own = ++*visits <= MAX_VISITS && follow(edge->user, &p)
                          ? search(edge->user->outputs[0], p, visits)
                          : UNQUANTISED;
        least = own < least ? own : least;
    }
    return least;
}

dialect dialect_after(const value *x)
{
    return search(x, (path){.bounds = {-INFINITY, INFINITY}}, &(int){0});
}

static bool is_whole_layer(const onncc_node *node, dialect wanted)
{
    const value *weights = is_conv_or_matmul(node) ? constant_operand(node) : NULL;
    return weights && is_whole(weights) &&
           interval_within(constant_range(weights), dtype_range(ONNCC_I8)) &&
           (wanted == UNQUANTISED || dialect_after(node->outputs[0]) == wanted);
}

static bool reaches_whole_layers(const value *x, dialect wanted, int *visits)
{
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        const onncc_node *user = edge->user;
        if (text_has_word("reshape transpose pad", user->op->name)
                ? ++*visits > MAX_VISITS || !reaches_whole_layers(user->outputs[0], wanted, visits)
                : !is_whole_layer(user, wanted))
            return false;
    }
    return x->first_use != NULL;
}

bool feeds_whole_layers(const value *x, dialect wanted)
{
    return reaches_whole_layers(x, wanted, &(int){0});
}
