/* Chooses the tensors that are stored as bytes. Products always read bytes. Any other operator does
 * if it lies between two products, and has an integer form; the rest stay in floating point. */
#include "quant/sites.h"

#include "quant/delicate.h"
#include "support/text.h"

typedef struct {
    /* The tensor that this one is a function of, element by element and alike for all. */
    value *root;
    bool curved;  /* that function takes a table */
    bool integer; /* it can be computed from products without floating point */
    bool wanted;  /* a product can be computed from it without floating point */
    bool stored;
} role;

bool is_float_product(const onncc_node *node)
{
    return text_has_word("conv conv_transpose matmul", node->op->name) &&
           output_type(node)->dtype == ONNCC_F32 && node_macs(node) > 0 &&
           (node->input_count < 3 || node->inputs[2].value->constant);
}

bool only_moves(const onncc_node *node)
{
    if (onncc_node_is(node, "pad"))
        return node->inputs[1].value->constant && constant_real(node->inputs[1].value, 0) == 0;
    return node &&
           text_has_word("reshape transpose slice view broadcast gather max_pool reduce_max",
                         node->op->name);
}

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
    return text_has_word("avg_pool reduce_mean reduce_add softmax concat", node->op->name) ||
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
    if (joins)
        store(roles, result);
    for (size_t i = 0; i < (only_moves(node) ? 1 : node->input_count); i++) {
        const value *x = node->inputs[i].value;
        roles[x->id].wanted = true;
        /* Sums are wide, so they are rescaled at once unless one rescaling can do it all. */
        if (!(joins || is_affine(node)) || x->use_count > 1 || roles[x->id].curved)
            store(roles, x);
    }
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
    found.can_equalise = found.is_stored && is_equalisable(x);
    PUSH(job, &c->sites, found);
}

calibration choose_sites(onncc_job *job, bool integer_io)
{
    const onncc_graph *graph = job->module->graph;
    role *roles = NEW_ARRAY(job, role, job->module->value_count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        value *x = graph->inputs.items[i];
        bool is_bytes = integer_io && !ends_in_softmax(x); /* such an input is a mask */
        roles[x->id] = (role){x, .integer = is_data(x) && (is_bytes || mean_axis(x) >= 0)};
        if (is_bytes)
            store(roles, x);
    }
    ONNCC_EACH_NODE (node, graph)
        look_forward(node, roles);
    for (size_t i = 0; integer_io && i < graph_result_count(graph); i++)
        store(roles, graph_result(graph, i));
    for (const onncc_node *node = graph->end->previous; node; node = node->previous)
        look_back(node, roles);
    calibration c = {.integer_io = integer_io};
    for (size_t i = 0; i < graph->inputs.count; i++)
        add_site(job, &c, graph->inputs.items[i], roles);
    ONNCC_EACH_NODE (node, graph)
        for (size_t i = 0; i < node->output_count; i++)
            add_site(job, &c, node->outputs[i], roles);
    return c;
}
