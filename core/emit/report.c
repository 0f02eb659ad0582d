#include "emit/report.h"

#include <stdlib.h>
#include <string.h>

#include "emit/ceilings.h"
#include "emit/layers.h"
#include "emit/template.h"
#include "mapping/device.h"
#include "mapping/work.h"

static json_t *ints_to_json(onncc_ints list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, json_integer(list.items[i]));
    return array;
}

json_t *report_tensor(onncc_job *job, const char *name, const onncc_type *type)
{
    return json_pack("{so ss so sI}", "name", text_json(job, name), "type", dtype_name(type->dtype),
                     "shape", ints_to_json(type_shape(type)), "bytes",
                     (json_int_t)onncc_type_bytes(type));
}

static void add_encoding(json_t *entry, const encoding *meaning, bool stands_for_f32)
{
    if (meaning) {
        json_object_set_new(entry, "scale", json_real(meaning->scale));
        json_object_set_new(entry, "zero_point", json_integer(meaning->zero));
    }
    if (stands_for_f32)
        json_object_set_new(entry, "source_type", json_string("f32"));
}

static json_t *report_inputs(onncc_job *job)
{
    const module *ir = job->module;
    json_t *list = json_array();
    for (size_t i = 0; i < ir->graph->inputs.count; i++) {
        const onncc_value *input = ir->graph->inputs.items[i];
        json_t *entry = report_tensor(job, input->name, &input->type);
        json_object_set_new(entry, "number", json_integer((json_int_t)ir->input_numbers.items[i]));
        add_encoding(entry, input->encoding, input->stands_for_f32);
        json_array_append_new(list, entry);
    }
    return list;
}

json_t *report_outputs(onncc_job *job)
{
    const module *ir = job->module;
    json_t *list = json_array();
    for (size_t i = 0; i < ir->ports.count; i++) {
        const output_port *port = &ir->ports.items[i];
        json_t *entry = report_tensor(job, port->name, &graph_result(ir->graph, i)->type);
        add_encoding(entry, port->encoding, port->stands_for_f32);
        if (port->is_length)
            json_object_set_new(
                entry, "length_of",
                json_pack("{sI si}", "output", (json_int_t)port->of_output, "axis", port->of_axis));
        json_array_append_new(list, entry);
    }
    return list;
}

static int64_t saturating_add(int64_t total, int64_t amount, int64_t times)
{
    return __builtin_mul_overflow(amount, times, &amount) ||
                   __builtin_add_overflow(total, amount, &total)
               ? INT64_MAX
               : total;
}

/* Both branches of an if count, and a loop's body counts once unless its trips are known. */
static int64_t layer_macs(const onncc_node *node)
{
    const onncc_value *limit = onncc_node_is(node, "loop") ? node->inputs[0].value : NULL;
    int64_t trips = limit && limit->constant ? constant_int(limit, 0) : 1;
    int64_t total = onncc_node_macs(node);
    for (size_t i = 0; i < node->attributes.count; i++)
        if (attribute_graph(&node->attributes.items[i]))
            total = saturating_add(total, report_macs(node->attributes.items[i].graph),
                                   trips < 0 || trips == INT64_MAX ? 1 : trips);
    return total;
}

int64_t report_macs(const onncc_graph *graph)
{
    int64_t total = 0;
    ONNCC_EACH_NODE (node, graph)
        total = saturating_add(total, layer_macs(node), 1);
    return total;
}

/* Loops within loops can pass any integer. */
static json_int_t whole_cycles(double cycles)
{
    return cycles < 0x1p63 ? (json_int_t)cycles : INT64_MAX;
}

static const char *module_of(const onncc_job *job, const onncc_node *node)
{
    if (job->device && node->op->class == OP_TARGET)
        return node->op == &step_op ? job->device->name : "handover";
    return node->op == &tiled_op          ? node->assignment->taken.module->name
           : node->op->traits & HANDOVER  ? "handover"
           : node->op->class == OP_TARGET ? job->target_name
                                          : "host";
}

static const char *reason_for(const onncc_job *job, const onncc_node *node)
{
    if (node->op->class == OP_TARGET)
        return node->assignment ? node->assignment->reason : "the target has a kernel for it";
    return job->platform ? host_reason(node) : "the target did not claim it";
}

static const char *kind_of(const onncc_node *node)
{
    return node->op == &tiled_op  ? node->assignment->taken.pattern->name
           : node->op == &step_op ? onncc_node_text(node, "kind", "")
                                  : node->op->name;
}

static json_t *mapping_of(const onncc_node *node)
{
    return node->op == &tiled_op ? describe_mapping(node)
           : node->op->mapping   ? json_loads(node->op->mapping(node), 0, NULL)
                                 : NULL;
}

static json_t *describe_layer(onncc_job *job, const onncc_node *node)
{
    json_t *sources = json_array();
    for (size_t i = 0; i < node->origins.count; i++)
        json_array_append_new(sources, text_json(job, node->origins.items[i]->name));
    const onncc_value *result = node->outputs[0];
    json_t *tap = result->name && is_observable(node)
                      ? report_tensor(job, result->name, &result->type)
                      : NULL;
    if (tap && result->name_order.count)
        json_object_set_new(tap, "order", ints_to_json(result->name_order));
    json_t *cycles =
        job->platform ? json_integer(whole_cycles(node_cost(node).cycles)) : json_null();
    return json_pack("{so ss so ss so sI so so* so*}", "name", text_json(job, node_label(node)),
                     "op", kind_of(node), "nodes", sources, "module", module_of(job, node),
                     "reason", text_json(job, reason_for(job, node)), "macs",
                     (json_int_t)layer_macs(node), "cycles", cycles, "tap", tap, "mapping",
                     mapping_of(node));
}

static json_t *report_estimate(const onncc_job *job)
{
    if (!job->platform)
        return json_pack("{sn}", "cycles");
    onncc_cost total = {0};
    ONNCC_EACH_NODE (node, job->module->graph)
        total = cost_plus(total, node_cost(node), 1);
    double megahertz = job->platform->chip.megahertz;
    return json_pack("{sI sf sf so}", "cycles", whole_cycles(total.cycles), "megahertz", megahertz,
                     "ms", total.cycles / megahertz / 1e3, "microjoules",
                     total.picojoules > 0 ? json_real(total.picojoules / 1e6) : json_null());
}

static void add_level(json_t *levels, const char *name, size_t used, size_t capacity)
{
    json_t *limit = capacity == UNLIMITED ? json_null() : json_integer((json_int_t)capacity);
    json_array_append_new(
        levels, json_pack("{ss sI so}", "name", name, "used", (json_int_t)used, "capacity", limit));
}

static json_t *report_levels(const onncc_job *job, const memory_plan *plan)
{
    const onncc_platform *platform = job->platform;
    json_t *levels = json_array();
    for (size_t i = 0; i < job->memories->levels.count; i++) {
        const memory_level *level = &job->memories->levels.items[i];
        if (i == 0 || level->capacity)
            add_level(levels, level->name, i ? plan->level_bytes[i] : plan_main_bytes(job, plan),
                      level->capacity);
    }
    if (job->device)
        add_level(levels, job->device->name, platform->device_bytes, platform->device_budget);
    for (size_t i = 0; i < job->memories->own.count; i++) {
        own_memory own = job->memories->own.items[i];
        add_level(levels, own.name, own.used, own.capacity);
    }
    return levels;
}

/* How many layers have ended before each time, and how many have begun by it. */
typedef struct {
    size_t ended, begun;
} layer_clock;

static layer_clock *count_layers_over_time(onncc_job *job)
{
    const span *order = analysis_result(job, "order");
    size_t end = last_time(job);
    layer_clock *clock = NEW_ARRAY(job, layer_clock, end + 1);
    ONNCC_EACH_NODE (node, job->module->graph) {
        clock[order[node->id].start].begun += is_layer(node);
        clock[order[node->id].end + 1].ended += is_layer(node);
    }
    for (size_t time = 1; time <= end; time++) {
        clock[time].begun += clock[time - 1].begun;
        clock[time].ended += clock[time - 1].ended;
    }
    return clock;
}

static json_t *describe_buffer(onncc_job *job, const char *name, const char *kind, placement place,
                               size_t bytes, span layers)
{
    return json_pack("{so ss ss sI sI sI sI}", "name", text_json(job, name), "kind", kind, "level",
                     job->memories->levels.items[place.number].name, "offset",
                     (json_int_t)place.offset, "bytes", (json_int_t)bytes, "first",
                     (json_int_t)layers.start, "last", (json_int_t)layers.end);
}

/* Room for tiles, and for weights that are fetched early, is the result of a node without code. */
static bool is_scratch(const allocation *a)
{
    return !a->owner || (a->owner->producer && a->owner->producer->op->traits & NO_CODE);
}

/* The plan's times count every node, and the report's only the layers. */
static json_t *report_buffers(onncc_job *job, const memory_plan *plan, size_t layer_count)
{
    const layer_clock *clock = count_layers_over_time(job);
    json_t *list = json_array();
    if (plan->far_weight_bytes && layer_count)
        json_array_append_new(list,
                              describe_buffer(job, "weights", "weights",
                                              (placement){.number = plan->far_weight_level},
                                              plan->far_weight_bytes, (span){0, layer_count - 1}));
    for (size_t i = 0; i < plan->allocations.count; i++) {
        const allocation *a = &plan->allocations.items[i];
        size_t first = clock[a->life.start].ended;
        size_t after = clock[a->life.end].begun;
        if (a->size && first < after)
            json_array_append_new(
                list, describe_buffer(job, allocation_name(a), is_scratch(a) ? "scratch" : "tensor",
                                      a->place, a->size, (span){first, after - 1}));
    }
    return list;
}

static const char *dump(onncc_job *job, const json_t *report, size_t flags)
{
    char *dumped = json_dumps(report, flags);
    if (!dumped)
        memory_exhausted(job);
    const char *copy = onncc_format(job, "%s\n", dumped);
    free(dumped);
    return copy;
}

/* In JSON a '<' can stand only inside a string, and without one no name can end a script. */
static const char *for_script_element(onncc_job *job, const char *json)
{
    text safe = {.job = job};
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        text_add_bytes(&safe, json, (size_t)(bracket - json));
        text_add(&safe, "\\u003c");
    }
    text_add_bytes(&safe, json, strlen(json));
    return text_string(&safe);
}

static void write_page(onncc_job *job, const json_t *report)
{
    table keys = template_keys(job);
    table_put(job, &keys, "style", onncc_source_text(bundle_sources, "report.css"));
    table_put(job, &keys, "charts", onncc_source_text(bundle_sources, "charts.js"));
    table_put(job, &keys, "script", onncc_source_text(bundle_sources, "report.js"));
    table_put(job, &keys, "report", for_script_element(job, dump(job, report, JSON_COMPACT)));
    template_write(job, "report.html.in", &keys, "report.html");
}

json_t *write_report(onncc_job *job)
{
    const memory_plan *plan = analysis_result(job, "arena");
    json_t *layers = json_array();
    ONNCC_EACH_NODE (node, job->module->graph)
        if (is_layer(node))
            json_array_append_new(layers, describe_layer(job, node));
    size_t weight_bytes = plan->weight_bytes + plan->far_weight_bytes;
    json_t *memory =
        json_pack("{sI sI so}", "weight_bytes", (json_int_t)weight_bytes, "arena_bytes",
                  (json_int_t)plan->arena_bytes, "levels", report_levels(job, plan));
    if (job->memories->code_bytes)
        json_object_set_new(memory, "code_bytes",
                            json_integer((json_int_t)job->memories->code_bytes));
    json_t *report = json_pack("{si ss ss so so sI so so so sO}", "schema", REPORT_SCHEMA, "target",
                               job->target_name, "name", job->bundle_name, "inputs",
                               report_inputs(job), "outputs", report_outputs(job), "macs",
                               (json_int_t)job->module->macs, "memory", memory, "estimate",
                               report_estimate(job), "layers", layers, "target_stats", job->stats);
    json_object_set_new(report, "fidelity",
                        json_string(text_word_at(job, FIDELITIES, (int)job->module->fidelity)));
    if (!check_ceilings(job, report)) {
        json_decref(report);
        return NULL;
    }
    json_object_set_new(report, "buffers", report_buffers(job, plan, json_array_size(layers)));
    write_text(job, "report.json", dump(job, report, JSON_INDENT(1)));
    write_page(job, report);
    json_object_del(report, "buffers");
    return report;
}
