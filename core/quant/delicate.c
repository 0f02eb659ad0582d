#include "quant/delicate.h"

#include <math.h>

#include "quant/layer.h"
#include "support/text.h"

/* In one search. One mask may serve every layer of a model. */
enum { MAX_VISITS = 32, MAX_MASK_VISITS = 1024 };

/* Steep functions. Every range holds zero, and the first step from it spans most of their results.
 */

#define CLEAR_OF_ZERO 0.5

/* A lower bound, enough to clear x / (1 + |x|) and log(1 + exp(x)). */
static double least_of(const value *x, int *visits)
{
    const onncc_node *node = x->producer;
    if (x->constant)
        return constant_range(x).low;
    if (!node || ++*visits > MAX_VISITS)
        return -INFINITY;
    const char *name = node->op->name;
    const value *left = onncc_node_input(node, 0);
    const value *right = onncc_node_input(node, 1);
    if (text_equal(name, "add"))
        return least_of(left, visits) + least_of(right, visits);
    if (text_equal(name, "clamp"))
        return onncc_node_real(node, "min", -INFINITY);
    if (text_equal(name, "sqrt"))
        return sqrt(fmax(least_of(left, visits), 0));
    bool squares = (text_equal(name, "mul") && left == right) ||
                   (text_equal(name, "pow") && right->constant &&
                    interval_within(constant_range(right), (interval){2, 2}));
    return squares || text_has_word("abs exp sigmoid softplus", name) ? 0 : -INFINITY;
}

bool is_steep(const onncc_node *node)
{
    bool divides = onncc_node_is(node, "div");
    bool takes_root = onncc_node_is(node, "pow") && node->inputs[1].value->constant &&
                      constant_range(node->inputs[1].value).low < 1;
    if (!divides && !takes_root && !text_has_word("log sqrt", node->op->name))
        return false;
    const value *x = node->inputs[divides].value;
    return !x->constant && !(least_of(x, &(int){0}) >= CLEAR_OF_ZERO);
}

static bool reads_one_tensor(const onncc_node *node)
{
    const value *read = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const value *x = node->inputs[i].value;
        if (!x->constant && read && x != read)
            return false;
        read = x->constant ? read : x;
    }
    return true;
}

static bool reaches_steep(const onncc_node *node, int *visits)
{
    if (!(node->op->traits & ELEMENTWISE || only_moves(node)) || !reads_one_tensor(node) ||
        ++*visits > MAX_VISITS)
        return false;
    if (is_steep(node))
        return true;
    for (const use *edge = node->outputs[0]->first_use; edge; edge = edge->next)
        if (reaches_steep(edge->user, visits))
            return true;
    return false;
}

bool leads_to_steep(const onncc_node *node)
{
    return reaches_steep(node, &(int){0});
}

/* Masks. Attention hides a score by adding -100, -1e4, -1e9 or the lowest float to it. */

#define DEEP_MASK (-1e3)
/* A score this far below the largest of its line is taken to be hidden. */
#define HIDDEN_GAP 32
/* All the hidden scores of a line together may have this share of it, which is half a step. */
#define HIDDEN_SHARE (0.5 / 255)

static bool reaches_only_softmax(const value *x, int *visits)
{
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        const onncc_node *user = edge->user;
        if (onncc_node_is(user, "softmax"))
            continue;
        bool passes =
            only_moves(user) || text_has_word("add sub mul div select max clamp", user->op->name);
        if (!passes || ++*visits > MAX_MASK_VISITS ||
            !reaches_only_softmax(user->outputs[0], visits))
            return false;
    }
    return x->first_use != NULL;
}

bool ends_in_softmax(const value *x)
{
    return reaches_only_softmax(x, &(int){0});
}

const onncc_node *softmax_of(const value *x)
{
    while (x->use_count == 1 && text_has_word("reshape transpose", x->first_use->user->op->name))
        x = x->first_use->user->outputs[0];
    const onncc_node *user = x->use_count == 1 ? x->first_use->user : NULL;
    return user && onncc_node_is(user, "softmax") && user->graph == x->graph ? user : NULL;
}

bool is_deep_mask(double number)
{
    return number <= DEEP_MASK;
}

bool applies_deep_mask(const onncc_node *node)
{
    if (!text_has_word("add sub mul select", node->op->name))
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        const value *x = node->inputs[i].value;
        if (x->constant && is_deep_mask(-magnitude(constant_range(x))))
            return ends_in_softmax(node->outputs[0]);
    }
    return false;
}

void lift_masked(const onncc_node *softmax, float *scores)
{
    const onncc_type *type = input_type(softmax, 0);
    int64_t mask = onncc_node_int(softmax, "mask", 0);
    int64_t length = masked_elements(type, mask);
    int64_t inner = type_product(type, mask ? 64 - __builtin_clzll((uint64_t)mask) : 0, type->rank);
    float just_hidden = (float)log((double)length / HIDDEN_SHARE);
    for (int64_t line = 0; line < onncc_type_elements(type) / length; line++) {
        float *first = scores + line / inner * inner * length + line % inner;
        float largest = -INFINITY;
        for (int64_t i = 0; i < length; i++)
            largest = fmaxf(largest, first[i * inner]);
        for (int64_t i = 0; i < length; i++)
            if (first[i * inner] < largest - HIDDEN_GAP)
                first[i * inner] = largest - just_hidden;
    }
}
