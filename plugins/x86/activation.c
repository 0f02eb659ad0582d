/* Activations that exporters spell out in several operators, as one step of a chain. Most are x
 * times a gate of a polynomial in x, whatever the order of the factors and constants. */
#include <math.h>

#include "chain.h"

enum { MAX_DEPTH = 6, DEGREE = 3 };

typedef struct {
    double of[DEGREE + 1];
} polynomial;

static bool multiply(polynomial *p, const polynomial *q)
{
    polynomial made = {{0}};
    for (int i = 0; i <= DEGREE; i++) {
        for (int j = 0; j <= DEGREE; j++) {
            if (i + j <= DEGREE)
                made.of[i + j] += p->of[i] * q->of[j];
            else if (p->of[i] != 0 && q->of[j] != 0)
                return false;
        }
    }
    *p = made;
    return true;
}

static bool read_polynomial(const value *y, const value *x, int depth, polynomial *p)
{
    *p = (polynomial){{0, y == x}};
    if (y == x || read_scalar(y, &p->of[0]))
        return true;
    const onncc_node *node = depth < MAX_DEPTH ? onncc_value_producer(y) : NULL;
    const bool adds = onncc_node_is(node, "add");
    const bool multiplies = onncc_node_is(node, "mul");
    polynomial q;
    if (!(adds || multiplies || onncc_node_is(node, "div") || onncc_node_is(node, "pow")) ||
        !read_polynomial(onncc_node_input(node, 0), x, depth + 1, p) ||
        !read_polynomial(onncc_node_input(node, 1), x, depth + 1, &q))
        return false;
    for (int i = 0; adds && i <= DEGREE; i++)
        p->of[i] += q.of[i];
    if (adds || multiplies)
        return adds || multiply(p, &q);
    const polynomial base = *p;
    if (!onncc_value_data(onncc_node_input(node, 1)))
        return false;
    return onncc_node_is(node, "div") ? multiply(p, &(polynomial){{1 / q.of[0]}})
                                      : q.of[0] == 3 && multiply(p, &base) && multiply(p, &base);
}

typedef struct {
    double constant;
    int count;
    value *items[2];
} factors;

/* A factor that is itself a product is split only while there is room for its parts. */
static bool collect_factors(value *y, int depth, const value *whole, factors *found)
{
    double number = 0;
    const onncc_node *node = onncc_value_producer(y);
    const bool splits = depth < 3 && (y == whole || onncc_value_only_user(y));
    if (read_scalar(y, &number)) {
        found->constant *= number;
        return true;
    }
    if (splits && onncc_node_is(node, "div") && read_scalar(onncc_node_input(node, 1), &number)) {
        found->constant /= number;
        return collect_factors(onncc_node_input(node, 0), depth + 1, whole, found);
    }
    if (splits && onncc_node_is(node, "mul"))
        return collect_factors(onncc_node_input(node, 0), depth + 1, whole, found) &&
               collect_factors(onncc_node_input(node, 1), depth + 1, whole, found);
    if (found->count == 2)
        return false;
    found->items[found->count++] = y;
    return true;
}

/* As near as a constant that was written with seven digits. */
static bool is_near(double number, double wanted)
{
    return fabs(number - wanted) <= 3e-7 * fabs(wanted);
}

/* The node of a gate that is `y`, or `y` less 1. */
static const onncc_node *gate_of(const value *y, bool *is_lifted)
{
    const onncc_node *node = onncc_value_producer(y);
    for (size_t side = 0; onncc_node_is(node, "add") && side < 2; side++) {
        double number = 0;
        if ((*is_lifted = read_scalar(onncc_node_input(node, side), &number) && number == 1))
            return producer_of(node, 1 - side);
    }
    return node;
}

/* Whether constant * x * y is an activation of x. */
static bool read_gated(double constant, const value *x, const value *y, x86_formula *f)
{
    bool is_lifted = false;
    const onncc_node *gate = gate_of(y, &is_lifted);
    polynomial p;
    if (!gate || !read_unary(gate, f) || !read_polynomial(onncc_node_input(gate, 0), x, 0, &p) ||
        p.of[2] != 0 || !isfinite(p.of[0] + p.of[1] + p.of[3]) || p.of[1] <= 0 || p.of[3] < 0)
        return false;
    const x86_formula g = *f;
    const bool is_linear = p.of[3] == 0;
    if (is_lifted) {
        *f = g.function == X86_ERF
                 ? (x86_formula){X86_GELU}
                 : (x86_formula){X86_SWISH, (float)(2 * p.of[1]), (float)(2 * p.of[3])};
        return constant == 0.5 && p.of[0] == 0 &&
               (g.function == X86_TANH ||
                (g.function == X86_ERF && is_linear && is_near(p.of[1], M_SQRT1_2)));
    }
    if (g.function == X86_SIGMOID) {
        *f = (x86_formula){X86_SWISH, (float)p.of[1], (float)p.of[3]};
        return constant == 1 && p.of[0] == 0;
    }
    if (g.function == X86_HARD_SIGMOID) {
        *f = (x86_formula){X86_HARD_SWISH, (float)(p.of[1] * g.first),
                           (float)(p.of[0] * g.first + g.second)};
        return constant == 1 && is_linear;
    }
    *f = (x86_formula){X86_HARD_SWISH, (float)(p.of[1] / g.second), (float)(p.of[0] / g.second)};
    return g.function == X86_CLAMP && g.first == 0 && g.second > 0 && is_linear &&
           is_near(constant * g.second, 1);
}

static value *name_product(onncc_node *node)
{
    factors found = {1};
    x86_formula f;
    if (!collect_factors(result_of(node), 0, result_of(node), &found) || found.count < 2)
        return NULL;
    for (int side = 0; side < 2; side++) {
        value *x = found.items[side];
        if (!onncc_type_equal(onncc_value_type(x), result_type(node)) ||
            !read_gated(found.constant, x, found.items[1 - side], &f))
            continue;
        onncc_builder *b = onncc_builder_before(node);
        onncc_builder_absorb(b, onncc_value_producer(found.items[1 - side]));
        return build_step(b, x, f, NULL);
    }
    return NULL;
}

/* select(x < 0, x * slope, x) and select(x < 0, expm1(x) * alpha, x). */
static value *name_rectifier(onncc_node *select)
{
    const onncc_node *test = producer_of(select, 0);
    const onncc_node *below = producer_of(select, 1);
    value *x = onncc_node_input(select, 2);
    double number = 0;
    if (!onncc_node_is(test, "less") || onncc_node_input(test, 0) != x ||
        !read_scalar(onncc_node_input(test, 1), &number) || number != 0 ||
        !onncc_node_is(below, "mul") || !onncc_type_equal(onncc_value_type(x), result_type(select)))
        return NULL;
    onncc_builder *b = onncc_builder_before(select);
    if (onncc_node_input(below, 0) == x)
        return build_step(b, x, (x86_formula){X86_PRELU}, onncc_node_input(below, 1));
    const onncc_node *power = producer_of(below, 0);
    return onncc_node_is(power, "expm1") && onncc_node_input(power, 0) == x &&
                   read_scalar(onncc_node_input(below, 1), &number)
               ? build_step(b, x, (x86_formula){X86_ELU, (float)number}, NULL)
               : NULL;
}

/* A choice between a tensor and one number, by a condition that is smaller: an attention mask. */
static value *name_masking(onncc_node *select)
{
    for (size_t side = 1; side <= 2; side++) {
        value *x = onncc_node_input(select, side);
        double number = 0;
        if (!read_scalar(onncc_node_input(select, 3 - side), &number) ||
            !onncc_type_equal(onncc_value_type(x), result_type(select)) ||
            elements_of(onncc_node_input(select, 0)) == elements_of(x))
            continue;
        onncc_builder *b = onncc_builder_before(select);
        value *mask = build_cast_to_f32(b, onncc_node_input(select, 0));
        return mask ? build_step(
                          b, x,
                          (x86_formula){side == 1 ? X86_KEEP_IF : X86_KEEP_UNLESS, (float)number},
                          mask)
                    : NULL;
    }
    return NULL;
}

onncc_outcome name_activations(onncc_job *job, onncc_node *node)
{
    (void)job;
    if ((onncc_node_is(node, "mul") || onncc_node_is(node, "div")) && is_claimable(node))
        return replace(node, name_product(node));
    if (result_type(node)->dtype != ONNCC_F32 || !elements_of(result_of(node)))
        return ONNCC_UNCHANGED;
    value *x = onncc_node_input(node, 0);
    if (onncc_node_is(node, "prelu") && onncc_type_equal(onncc_value_type(x), result_type(node)))
        return replace(node, build_step(onncc_builder_before(node), x, (x86_formula){X86_PRELU},
                                        onncc_node_input(node, 1)));
    if (!onncc_node_is(node, "select"))
        return ONNCC_UNCHANGED;
    value *rectifier = name_rectifier(node);
    return replace(node, rectifier ? rectifier : name_masking(node));
}
