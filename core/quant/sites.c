/* Chooses the tensors that are stored as bytes. Products always read bytes. Any other operator does
 * if it lies between two products, and has an integer form; the rest stay in floating point. */
#include "quant/sites.h"

#include "onncc/device.h"
#include "quant/delicate.h"
#include "quant/layer.h"
#include "quant/passes.h"
#include "support/text.h"

typedef struct {
    /* The tensor that this one is a function of, element by element and alike for all. */
    value *root;
    bool curved;  /* that function takes a table */
    bool integer; /* it can be computed from products without floating point */
    bool wanted;  /* a product can be computed from it without floating point */
    bool near;    /* it follows a product by steps that lose little in bytes */
    bool stored;
} role;

static bool is_data(const value *x)
{
    return !x->constant && x->type.dtype == ONNCC_F32;
}

/* A scale, a shift or a clamp, which a rescaling takes in for nothing. */
static bool is_affine(const onncc_node *node)
{
    if (text_has_word("clamp neg", node->op->name))
        return true;
    if (!text_has_word("add sub mul div", node->op->name))
        return false;
    size_t side = node->inputs[1].value->constant != NULL;
    const value *amounts = node->inputs[side].value;
    return amounts->constant && (side == 1 || !onncc_node_is(node, "div")) &&
           onncc_type_equal(input_type(node, !side), output_type(node)) &&
           magnitude(constant_range(amounts)) < 1e4; /* more would swamp any range */
}

static bool combines(const onncc_node *node)
{
    return text_has_word("avg_pool reduce_mean reduce_add softmax concat lrn", node->op->name) ||
           (onncc_node_is(node, "prelu") && node->inputs[1].value->constant) ||
           (text_has_word("add sub mul", node->op->name) && is_data(node->inputs[0].value) &&
            is_data(node->inputs[1].value));
}

static value *common_root(const onncc_node *node, const role *roles)
{
    value *root = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const value *x = node->inputs[i].value;
        if (!(node->op->traits & ELEMENTWISE) ||
            (x->constant ? !is_uniform(x) : root && root != roles[x->id].root))
            return NULL;
        root = x->constant ? root : roles[x->id].root;
    }
    return root && is_data(root) && root->type.rank == output_type(node)->rank ? root : NULL;
}

static void look_forward(const onncc_node *node, role *roles)
{
    for (size_t i = 0; i < node->output_count; i++)
        roles[node->outputs[i]->id].root = node->outputs[i];
    role *own = &roles[node->outputs[0]->id];
    value *root = common_root(node, roles);
    own->integer = root || is_affine(node) || only_moves(node) || combines(node);
    own->integer &= !is_steep(node) && !applies_deep_mask(node);
    for (size_t i = 0; i < (only_moves(node) ? 1 : node->input_count); i++) {
        const value *x = node->inputs[i].value;
        own->integer &= x->constant ? !only_moves(node) : roles[x->id].integer;
        own->curved |= root && (roles[x->id].curved || !is_affine(node));
    }
    own->root = root ? root : own->root;
    own->integer |= is_float_product(node);
}

static void store(role *roles, const value *x)
{
    if (is_data(x) && onncc_type_elements(&x->type) > 0)
        roles[x->id].stored = roles[x->id].wanted = true;
}

/* One rescaling cannot scale each channel after it has clamped. A device's cannot after it has
 * combined tensors either, and after a product it has nothing finer than channels. */
static bool ends_rescaling(const value *x, const onncc_node *affine)
{
    const onncc_node *source = x->producer;
    const value *amounts = onncc_node_input(affine, affine->inputs[0].value == x);
    if (!source || !amounts || !amounts->constant || is_uniform(amounts))
        return false;
    int channels = onncc_node_is(source, "matmul") ? x->type.rank - 1 : 1;
    return onncc_node_is(source, "clamp") ||
           (onncc_node_job(source)->gives_only_bytes &&
            (combines(source) || !varies_only_along(&amounts->type, &x->type, channels)));
}

static void look_back(const onncc_node *node, role *roles)
{
    const value *result = node->outputs[0];
    const role *own = &roles[result->id];
    if (!is_float_product(node) && !(own->wanted && own->integer))
        return;
    if (own->curved) {
        store(roles, own->root);
        return;
    }
    bool joins = onncc_node_is(node, "concat");
    if (joins || text_has_word("lrn prelu", node->op->name))
        store(roles, result);
    for (size_t i = 0; i < (only_moves(node) ? 1 : node->input_count); i++) {
        const value *x = node->inputs[i].value;
        roles[x->id].wanted = true;
        /* Sums are wide, so they are rescaled at once unless one rescaling can do it all. */
        if (!(joins || is_affine(node)) || x->use_count > 1 || roles[x->id].curved ||
            (!joins && ends_rescaling(x, node)))
            store(roles, x);
    }
}

/* Where products give only bytes, the tail after the last one is stored too. It ends before a
 * softmax and the decoding of boxes, whose ranges 256 steps would ruin. */
static bool is_near_product(const onncc_node *node, const role *roles)
{
    const onncc_type *type = output_type(node);
    if (is_float_product(node))
        return node->inputs[1].value->constant;
    if (!roles[node->outputs[0]->id].integer || type->dtype != ONNCC_F32 || type->rank > 4 ||
        text_has_word("softmax transpose", node->op->name) ||
        (onncc_node_is(node, "concat") && onncc_node_int(node, "axis", 0) != 1))
        return false;
    for (size_t i = 0; i < (only_moves(node) ? 1 : node->input_count); i++) {
        const value *x = node->inputs[i].value;
        if (x->constant ? !varies_only_along(&x->type, type, 1) &&
                              !varies_only_along(&x->type, type, type->rank - 1)
                        : !roles[x->id].near && x->producer)
            return false;
    }
    return true;
}

static void store_tail(const onncc_node *node, role *roles)
{
    const role *own = node->output_count ? &roles[node->outputs[0]->id] : NULL;
    for (size_t i = 0; i < node->input_count; i++)
        if (roles[node->inputs[i].value->id].near &&
            !(own && (own->near || (own->wanted && own->integer))))
            store(roles, node->inputs[i].value);
}

static bool is_lone_convolution(const value *x)
{
    return onncc_node_is(x->producer, "conv") && x->use_count == 1;
}

/* Of two convolutions that are added, the one that runs last. */
static bool is_addend(const value *x, const role *roles)
{
    const onncc_node *sum = is_lone_convolution(x) ? onncc_value_only_user(x) : NULL;
    if (!sum || !text_has_word("add sub", sum->op->name) || !combines(sum) ||
        !roles[sum->outputs[0]->id].wanted || !roles[sum->outputs[0]->id].integer)
        return false;
    const value *other = sum->inputs[sum->inputs[0].value == x].value;
    const onncc_node *earlier = is_lone_convolution(other) ? sum : x->producer;
    while (earlier != x->producer && earlier != other->producer)
        earlier = earlier->previous;
    return earlier == x->producer && onncc_type_equal(&x->type, &other->type);
}

static int mean_axis(const value *x)
{
    for (const use *edge = x->first_use; edge; edge = edge->next) {
        const onncc_node *user = edge->user;
        if (user->graph == x->graph && is_float_product(user) && user->inputs[1].value->constant)
            return onncc_node_is(user, "matmul") ? x->type.rank - 1 : 1;
    }
    return -1;
}

static void add_site(onncc_job *job, calibration *c, value *x, const role *roles)
{
    const role *own = &roles[x->id];
    /* What only moves bytes is bytes already. */
    bool moved =
        only_moves(x->producer) && own->integer && own->wanted && !leads_to_steep(x->producer);
    site found = {x, x->name, own->stored && !moved, own->integer, .mean_axis = mean_axis(x)};
    if (!is_data(x) || (!found.is_stored && found.mean_axis < 0))
        return;
    if (!x->name || x->name_order.count)
        found.name = onncc_format(job, "%s#%zu", node_label(x->producer), c->sites.count);
    /* An array has one scale for all its filters, and raises quiet channels more gently itself. */
    found.can_equalise = found.is_stored && !job->has_arrays && is_equalisable(x);
    found.stays_wide = job->device && job->device->adds_to_sums && is_addend(x, roles);
    PUSH(job, &c->sites, found);
}

calibration choose_sites(onncc_job *job, bool integer_io)
{
    const onncc_graph *graph = job->module->graph;
    const onncc_device *device = job->device;
    bool from_end_to_end =
        integer_io || (device && (device->without_fallback || !first_float_product(graph)));
    role *roles = NEW_ARRAY(job, role, job->module->value_count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        value *x = graph->inputs.items[i];
        bool is_bytes = from_end_to_end && !ends_in_softmax(x); /* such an input is a mask */
        roles[x->id] = (role){x, .integer = is_data(x) && (is_bytes || mean_axis(x) >= 0)};
        if (is_bytes)
            store(roles, x);
    }
    ONNCC_EACH_NODE (node, graph) {
        look_forward(node, roles);
        roles[node->outputs[0]->id].near = job->gives_only_bytes && is_near_product(node, roles);
    }
    for (size_t i = 0; from_end_to_end && i < graph_result_count(graph); i++)
        store(roles, graph_result(graph, i));
    for (const onncc_node *node = graph->end; node; node = node->previous) {
        store_tail(node, roles);
        if (node != graph->end)
            look_back(node, roles);
    }
    calibration c = {.integer_io = integer_io};
    for (size_t i = 0; i < graph->inputs.count; i++)
        add_site(job, &c, graph->inputs.items[i], roles);
    ONNCC_EACH_NODE (node, graph)
        for (size_t i = 0; i < node->output_count; i++)
            add_site(job, &c, node->outputs[i], roles);
    return c;
}
