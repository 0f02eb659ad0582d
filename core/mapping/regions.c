/* The partitioner for a device, which takes regions and not single layers. */
#include "mapping/device.h"
#include "mapping/passes.h"
#include "mapping/work.h"
#include "memory/timeline.h"
#include "passes/passes.h"
#include "support/text.h"

/* What the host would spend on each result of a layer without weights. */
enum { HOST_INSTRUCTIONS_PER_RESULT = 100 };

bool is_device_layer(const onncc_node *node)
{
    return node && !node->assignment && onncc_node_is(node, onncc_node_job(node)->device->op);
}

/* Once the host has taken over after the last product, it keeps the rest, in f32. That is where
 * boxes are decoded. A reshape that changes the channels is the host's. */
static bool is_hosts_tail(const onncc_node *node, const bool *feeds_product)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const onncc_type *type = input_type(node, i);
        const value *storage = value_storage(node->inputs[i].value);
        if (is_device_layer(storage->producer) && type->rank > 1 &&
            type->dims[1] == storage->type.dims[1])
            return false;
    }
    return !feeds_product[node->id] && dtype_is_real(output_type(node)->dtype);
}

/* `feeds_product` is NULL if the host keeps no tail. */
static void offer_node(onncc_job *job, onncc_node *node, const bool *feeds_product)
{
    const onncc_type *result = node->output_count == 1 ? output_type(node) : NULL;
    if (node->removed || !result || node->op->class == OP_CONTROL || node->op->traits & ALIAS ||
        (!job->module->in_halves && (dtype_is_real(result->dtype) || result->dtype == ONNCC_BOOL)))
        return;
    const char *refusal = feeds_product && is_hosts_tail(node, feeds_product)
                              ? "it follows the host's layers, and no product follows it"
                              : job->device->take(node);
    if (refusal)
        stay_on_host(node, refusal);
    else
        job->module->fidelity = QUANTISED;
}

static void keep_if_nested(onncc_node *node, void *context)
{
    (void)context;
    if (node->graph->parent)
        stay_on_host(node, "it is inside a loop or a branch");
}

static onncc_outcome offer_to_device(onncc_job *job)
{
    onncc_graph *graph = job->module->graph;
    bool *feeds_product = NEW_ARRAY(job, bool, job->module->node_count);
    bool has_weights = false;
    VECTOR(onncc_node *) backwards = {0};
    for (onncc_node *node = graph->end->previous; node; node = node->previous) {
        has_weights |= feeds_product[node->id] |= onncc_node_macs(node) > 0;
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i].value->producer)
                feeds_product[node->inputs[i].value->producer->id] |= feeds_product[node->id];
        PUSH(job, &backwards, node);
    }
    graph_walk(graph, keep_if_nested, NULL);
    for (size_t i = backwards.count; i-- > 0;)
        offer_node(job, backwards.items[i],
                   has_weights && !job->device->without_fallback ? feeds_product : NULL);
    return ONNCC_CHANGED;
}

const onncc_pass offer_to_device_pass = PASS("offer-to-device", .on_module = offer_to_device);

/* Islands: layers that are connected without a host's node between them */

typedef struct island {
    struct island *joined;
    bool multiplies, computes;
    double on_host, handing_over;
} island;

static island *whole_of(island *part)
{
    while (part->joined) {
        part->joined = part->joined->joined ? part->joined->joined : part->joined;
        part = part->joined;
    }
    return part;
}

static bool is_read_by_host(const value *x)
{
    for (const use *edge = x->first_use; edge; edge = edge->next)
        if (!is_device_layer(edge->user))
            return true;
    return false;
}

static void weigh_layer(onncc_job *job, const onncc_node *layer, island *whole)
{
    bool computes = !job->device->only_moves(layer);
    whole->multiplies |= onncc_node_macs(layer) > 0;
    whole->computes |= computes;
    whole->on_host +=
        host_instruction_cycles(job, computes * HOST_INSTRUCTIONS_PER_RESULT *
                                         (double)onncc_type_elements(output_type(layer)));
    if (is_read_by_host(layer->outputs[0]))
        whole->handing_over += handover_cycles(job, output_type(layer), false);
    for (size_t i = 0; i < layer->input_count; i++) {
        const value *x = layer->inputs[i].value;
        if (!x->constant && !is_device_layer(x->producer))
            whole->handing_over += handover_cycles(job, &x->type, false);
    }
}

/* A model without weights goes to the device all the same, since that is what was asked for. */
static void give_back_islands(onncc_job *job)
{
    onncc_graph *graph = job->module->graph;
    island *islands = NEW_ARRAY(job, island, job->module->node_count);
    bool has_weights = false;
    ONNCC_EACH_NODE (node, graph) {
        has_weights |= onncc_node_macs(node) > 0;
        for (size_t i = 0; is_device_layer(node) && i < node->input_count; i++) {
            const onncc_node *source = node->inputs[i].value->producer;
            if (is_device_layer(source) && whole_of(&islands[source->id]) != &islands[node->id])
                whole_of(&islands[source->id])->joined = &islands[node->id];
        }
    }
    ONNCC_EACH_NODE (node, graph)
        if (is_device_layer(node))
            weigh_layer(job, node, whole_of(&islands[node->id]));
    double submitting = host_instruction_cycles(job, SUBMIT_INSTRUCTIONS);
    ONNCC_EACH_NODE (node, graph) {
        const island *whole = whole_of(&islands[node->id]);
        if (!is_device_layer(node) || whole->multiplies)
            continue;
        if (!whole->computes)
            stay_on_host(node, "it only moves what the host has");
        else if (has_weights && whole->on_host < whole->handing_over + submitting)
            stay_on_host(node, NOT_WORTH_HANDING_OVER);
    }
}

/* Turns alternate: the host has the even ones, and the device the odd ones. Each node runs in the
 * first turn that it can. What a subgraph reads is not among its node's inputs. */
void gather_regions(onncc_job *job)
{
    onncc_graph *graph = job->module->graph;
    if (!job->device->without_fallback)
        give_back_islands(job);
    size_t *turn_of = NEW_ARRAY(job, size_t, job->module->node_count);
    typedef VECTOR(onncc_node *) turn;
    VECTOR(turn) turns = {0};
    ONNCC_EACH_NODE (node, graph) {
        size_t own = node->op->class == OP_CONTROL && turns.count ? turns.count - 1 : 0;
        for (size_t i = 0; i < node->input_count; i++)
            if (node->inputs[i].value->producer)
                own = max_size(own, turn_of[node->inputs[i].value->producer->id]);
        turn_of[node->id] = own += own % 2 != is_device_layer(node);
        while (turns.count <= own)
            PUSH(job, &turns, (turn){0});
        PUSH(job, &turns.items[own], node);
    }
    for (size_t t = 0; t < turns.count; t++)
        for (size_t i = 0; i < turns.items[t].count; i++)
            node_move_before(turns.items[t].items[i], graph->end);
}

static onncc_outcome refuse_fallback(onncc_job *job)
{
    const char *remedy = job->device->without_fallback;
    ONNCC_EACH_NODE (node, job->module->graph)
        if (remedy && node->op->class != OP_TARGET && !(node->op->traits & ALIAS))
            onncc_report(job, with_remedy(job, TARGET_FALLBACK, remedy), node,
                         "%s would run on the host: %s", node->op->name, host_reason(node));
    return ONNCC_UNCHANGED;
}

const onncc_pass refuse_fallback_pass = PASS("refuse-fallback", .on_module = refuse_fallback);
