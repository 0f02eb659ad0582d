#include "emit/layers.h"

#include <inttypes.h>
#include <math.h>

#include "mapping/device.h"
#include "mapping/work.h"
#include "onncc/emit.h"

struct onncc_writer {
    onncc_job *job;
    const memory_plan *plan;
    const char *runtime;
    layer_code code;
    table type_names;
    size_t inner_count;
    text *body; /* of the function being written */
    int depth;
};

void onncc_write_line(onncc_writer *w, const char *format, ...)
{
    text_add(w->body, "%*s", 4 * w->depth, "");
    va_list arguments;
    va_start(arguments, format);
    text_add_list(w->body, format, arguments);
    va_end(arguments);
    text_add(w->body, "\n");
}

static const char *const space_names[] = {
    [IN_ARENA] = "levels", [IN_INPUT] = "inputs", [IN_OUTPUT] = "outputs"};

static const char *address_at(onncc_writer *w, placement place)
{
    if (place.space == IN_WEIGHTS && place.number)
        place.space = IN_ARENA;
    if (place.space == IN_WEIGHTS)
        return onncc_format(w->job, "(void *)(f->weights + %zu)", place.offset);
    return onncc_format(w->job, "(void *)(%sf->%s[%zu] + %zu)",
                        place.space == IN_ARENA ? "" : "(const char *)", space_names[place.space],
                        place.number, place.offset);
}

const char *onncc_write_address(onncc_writer *w, const onncc_value *x)
{
    /* The caller may pass NULL for an empty tensor. */
    return onncc_type_bytes(&x->type) ? address_at(w, w->plan->places[x->id])
                                      : "(void *)f->levels[0]";
}

const char *onncc_write_scratch(onncc_writer *w, const onncc_node *node)
{
    return node_scratch_bytes(node) ? address_at(w, w->plan->scratch[node->id]) : "NULL";
}

const char *onncc_write_real(onncc_writer *w, double number)
{
    if (isfinite(number))
        return text_real(w->job, number, false);
    return isnan(number) ? "__builtin_nanf(\"\")"
           : number > 0  ? "__builtin_inff()"
                         : "-__builtin_inff()";
}

const char *onncc_write_state(onncc_writer *w)
{
    (void)w;
    return "f->state";
}

void onncc_write_needs(onncc_writer *w, const char *files)
{
    for (const char *file; (file = text_next_word(w->job, &files));)
        table_put(w->job, &w->code.kernel_files, file, w->job);
}

/* Portable kernels */

#define ENUMERATOR_ROW(id, number, name, bytes, bits, kind) [number] = "K_" #id,
static const char *const dtype_enumerators[] = {K_DTYPES(ENUMERATOR_ROW)};

static const char *initialiser(onncc_job *job, onncc_ints list)
{
    text out = {.job = job};
    for (size_t i = 0; i < list.count; i++)
        text_add(&out, "%s%" PRId64, i ? ", " : "", list.items[i]);
    return onncc_format(job, "{%s}", list.count ? out.chars : "0");
}

static const char *tensor_initialiser(onncc_writer *w, const onncc_value *x)
{
    const onncc_type *type = &x->type;
    const char *key = type_text(w->job, type);
    const char *name = table_get(&w->type_names, key);
    if (!name) {
        name = onncc_format(w->job, "type_%zu", w->type_names.count);
        table_put(w->job, &w->type_names, key, name);
        text_add(&w->code.types, "static const k_type %s = {%s, %d, %s};\n", name,
                 dtype_enumerators[type->dtype], type->rank, initialiser(w->job, type_shape(type)));
    }
    return onncc_format(w->job, "{%s, &%s}", onncc_write_address(w, x), name);
}

/* False if there is nothing to set. */
static bool write_params(onncc_writer *w, const onncc_node *node)
{
    const kernel *called = node_kernel(node);
    text fields = {.job = w->job};
    for (const kernel_field *field = called->fields; field->name; field++) {
        if (field != called->fields && !attribute_find(&node->attributes, field->name))
            continue;
        text_add(&fields, "%s.%s = ", fields.length ? ", " : "", field->name);
        if (field->capacity)
            text_add(&fields, "%s", initialiser(w->job, onncc_node_ints(node, field->name)));
        else
            text_add(&fields, "%s", text_integer(w->job, node_field(node, field)));
    }
    if (fields.length)
        onncc_write_line(w, "static const %s params = {%s};", called->params_type, fields.chars);
    return fields.length > 0;
}

static void write_kernel_call(onncc_writer *w, const onncc_node *node)
{
    const kernel *called = node_kernel(node);
    onncc_write_needs(w, called->files);
    bool has_params = write_params(w, node);
    onncc_write_line(w, "const k_tensor inputs[] = {");
    for (size_t i = 0; i < node->input_count; i++)
        onncc_write_line(w, "    %s,", tensor_initialiser(w, node->inputs[i].value));
    onncc_write_line(w, "};");
    onncc_write_line(w, "const k_call call = {%s, %s, %zu, inputs, %s, %s};",
                     node->op->function_name, has_params ? "&params" : "NULL", node->input_count,
                     tensor_initialiser(w, node->outputs[0]), onncc_write_scratch(w, node));
    onncc_write_line(w, "return %s(&call);", called->name);
}

/* Control flow, which follows eval/interpret.c step by step */

static void write_function(onncc_writer *w, const onncc_node *node, const char *name);

static void write_graph(onncc_writer *w, const onncc_graph *graph)
{
    ONNCC_EACH_NODE (node, graph) {
        if (!is_layer(node))
            continue;
        const char *name = onncc_format(w->job, "inner_%zu", w->inner_count++);
        write_function(w, node, name);
        onncc_write_line(w, "if ((status = %s(f)) != 0)", name);
        onncc_write_line(w, "    return status;");
    }
}

static void write_copy(onncc_writer *w, const onncc_value *to, const onncc_value *from)
{
    if (onncc_type_bytes(&to->type))
        onncc_write_line(w, "__builtin_memcpy(%s, %s, %zu);", onncc_write_address(w, to),
                         onncc_write_address(w, from), onncc_type_bytes(&to->type));
}

static void write_if(onncc_writer *w, const onncc_node *node)
{
    onncc_write_line(w, "if (*(uint8_t *)%s) {", onncc_write_address(w, node->inputs[0].value));
    for (int side = 0; side < 2; side++) {
        const onncc_graph *branch = node_graph(node, side ? "else" : "then");
        w->depth++;
        write_graph(w, branch);
        for (size_t i = 0; i < node->output_count; i++)
            write_copy(w, node->outputs[i], graph_result(branch, i));
        w->depth--;
        onncc_write_line(w, "%s", side ? "}" : "} else {");
    }
}

static void write_trip(onncc_writer *w, const onncc_node *node, const onncc_graph *body)
{
    size_t first_stack = body->inputs.count;
    if (first_stack < node->output_count) {
        onncc_write_line(w, "if (trip >= %" PRId64 ")", onncc_node_int(node, "rows", 0));
        onncc_write_line(w, "    return K_BAD_INDEX;");
    }
    onncc_write_line(w, "*(int64_t *)%s = trip;", onncc_write_address(w, body->inputs.items[0]));
    for (size_t i = 1; i < first_stack; i++)
        write_copy(w, body->inputs.items[i], node->outputs[i]);
    write_graph(w, body);
    for (size_t i = 1; i < node->output_count; i++) {
        const onncc_value *result = graph_result(body, i);
        size_t bytes = onncc_type_bytes(&result->type);
        if (i < first_stack)
            write_copy(w, node->outputs[i], result);
        else if (bytes)
            onncc_write_line(w, "__builtin_memcpy((char *)%s + trip * %zu, %s, %zu);",
                             onncc_write_address(w, node->outputs[i]), bytes,
                             onncc_write_address(w, result), bytes);
    }
    onncc_write_line(w, "go = *(uint8_t *)%s;", onncc_write_address(w, graph_result(body, 0)));
}

static void write_loop(onncc_writer *w, const onncc_node *node)
{
    const onncc_graph *body = node_graph(node, "body");
    onncc_write_line(w, "const int64_t trips = *(int64_t *)%s;",
                     onncc_write_address(w, node->inputs[0].value));
    onncc_write_line(w, "int go = *(uint8_t *)%s;", onncc_write_address(w, node->inputs[1].value));
    onncc_write_line(w, "int64_t trip = 0;");
    for (size_t i = 1; i < node->output_count; i++) {
        if (i < body->inputs.count)
            write_copy(w, node->outputs[i], node->inputs[i + 1].value);
        else if (onncc_type_bytes(&node->outputs[i]->type))
            onncc_write_line(w, "__builtin_memset(%s, 0, %zu);",
                             onncc_write_address(w, node->outputs[i]),
                             onncc_type_bytes(&node->outputs[i]->type));
    }
    onncc_write_line(w, "for (; go && trip < trips; trip++) {");
    w->depth++;
    write_trip(w, node, body);
    w->depth--;
    onncc_write_line(w, "}");
    onncc_write_line(w, "*(int64_t *)%s = trip;", onncc_write_address(w, node->outputs[0]));
}

static void write_body(onncc_writer *w, const onncc_node *node)
{
    const char *drain = platform_drain(w->job->platform);
    if (drain && !is_queued(node))
        onncc_write_line(w, "%s(%s);", drain, onncc_write_state(w));
    if (node->op == &tiled_op)
        onncc_write_needs(w, "tiles.c");
    else if (w->job->platform && node->op->class != OP_CONTROL && node->op != &step_op &&
             !node->op->cycles)
        onncc_write_line(w, "%s_host_work(%.0f);", w->runtime, host_cycles(node));
    if (node->op->emit) {
        node->op->emit(w, node);
        onncc_write_line(w, "return 0;");
    } else if (node->op->kernel) {
        write_kernel_call(w, node);
    } else if (node->op->class == OP_CONTROL) {
        onncc_write_line(w, "int status = 0;");
        (onncc_node_is(node, "if") ? write_if : write_loop)(w, node);
        onncc_write_line(w, "return status;");
    } else {
        onncc_report(w->job, PLUGIN_MISUSE, node, "%s appeared after selection, and has no emitter",
                     node->op->name);
    }
}

/* The functions of a node's subgraphs are finished first, so they stand before its own. */
static void write_function(onncc_writer *w, const onncc_node *node, const char *name)
{
    text body = {.job = w->job};
    text *outer_body = w->body;
    int outer_depth = w->depth;
    w->body = &body;
    w->depth = 1;
    write_body(w, node);
    w->body = outer_body;
    w->depth = outer_depth;
    text_add(&w->code.functions, "\n/* %s %s */\nstatic int %s(const frame *f)\n{\n%s}\n",
             node->op->name, text_quote(w->job, node_label(node)), name, text_string(&body));
}

bool is_observable(const onncc_node *node)
{
    return node->op != &tiled_op || node->assignment->places[K_RESULT] != ONNCC_FAR;
}

layer_code write_layers(onncc_job *job, const memory_plan *plan, const char *runtime)
{
    onncc_writer w = {.job = job, .plan = plan, .runtime = runtime};
    w.code.types.job = w.code.functions.job = w.code.table.job = job;
    ONNCC_EACH_NODE (node, job->module->graph) {
        if (!is_layer(node))
            continue;
        const char *name = onncc_format(job, "layer_%zu", w.code.count++);
        size_t bytes = is_observable(node) ? onncc_type_bytes(output_type(node)) : 0;
        placement place =
            bytes ? plan->places[node->outputs[0]->id] : (placement){.space = IN_ARENA};
        write_function(&w, node, name);
        text_add(&w.code.table, "    {%s, '%c', %zu, %zu, %zu},\n", name, *space_names[place.space],
                 place.number, place.offset, bytes);
    }
    return w.code;
}
