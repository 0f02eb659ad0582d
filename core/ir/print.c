#include "ir/print.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_INLINE_ELEMENTS = 64 };

typedef struct {
    onncc_job *job;
    print_style style;
    text out;
    const char **names; /* by value */
    table taken;
    size_t next_number;
    size_t weights_offset;
    int depth;
} printer;

/* Bare if the lexer would read it back as one word. */
static const char *word(onncc_job *job, const char *name)
{
    return *name && !name[strspn(name, ALPHANUMERICS "_.")] ? name : text_quote(job, name);
}

static const char *define(printer *p, const onncc_value *value)
{
    const char *name = value->name_order.count ? NULL : value->name;
    while (!name || table_get(&p->taken, name))
        name = onncc_format(p->job, "%zu", p->next_number++);
    table_put(p->job, &p->taken, name, value);
    p->names[value->id] = onncc_format(p->job, "%%%s", word(p->job, name));
    return p->names[value->id];
}

static void start_line(printer *p)
{
    text_add(&p->out, "%*s", 2 * p->depth, "");
}

static void print_elements(printer *p, const onncc_value *constant)
{
    onncc_dtype dtype = constant->type.dtype;
    text_add(&p->out, "[");
    for (int64_t i = 0; i < onncc_type_elements(&constant->type); i++) {
        text_add(&p->out, "%s", i ? ", " : "");
        if (dtype_is_real(dtype))
            text_add(&p->out, "%s",
                     text_real(p->job, constant_real(constant, i), dtype != ONNCC_F64));
        else if (dtype == ONNCC_U64)
            text_add(&p->out, "%" PRIu64, (uint64_t)constant_int(constant, i));
        else
            text_add(&p->out, "%" PRId64, constant_int(constant, i));
    }
    text_add(&p->out, "]");
}

static void print_constant(printer *p, const onncc_value *constant)
{
    text_add(&p->out, "const %s ", type_text(p->job, &constant->type));
    bool large = onncc_type_elements(&constant->type) > MAX_INLINE_ELEMENTS;
    if (large && p->style.weights_file) {
        onncc_bytes data = {constant->constant->data, onncc_type_bytes(&constant->type)};
        text_add(&p->out, "file %s %zu", text_quote(p->job, p->style.weights_file),
                 p->weights_offset);
        onncc_file_append(p->job, p->style.weights_file, data);
        p->weights_offset += data.size;
    } else if (large && p->style.brief) {
        text_add(&p->out, "...");
    } else {
        print_elements(p, constant);
    }
}

static void print_graph(printer *p, const onncc_graph *graph);

static void print_attribute_value(printer *p, const attribute *attr)
{
    switch (attr->kind) {
    case ONNCC_ATTR_INT:
        text_add(&p->out, "%" PRId64, attr->integer);
        break;
    case ONNCC_ATTR_REAL:
        text_add(&p->out, "%s", text_real(p->job, attr->real, false));
        break;
    case ONNCC_ATTR_TEXT:
        text_add(&p->out, "%s", text_quote(p->job, attr->text));
        break;
    case ONNCC_ATTR_INTS:
        text_add(&p->out, "%s", ints_text(p->job, attr->ints));
        break;
    case ATTR_REALS:
    case ATTR_TEXTS:
        text_add(&p->out, "[");
        for (size_t i = 0; i < attr->reals.count; i++)
            text_add(&p->out, "%s%s", i ? ", " : "",
                     attr->kind == ATTR_REALS ? text_real(p->job, attr->reals.items[i], false)
                                              : text_quote(p->job, attr->texts.items[i]));
        text_add(&p->out, "]");
        break;
    case ATTR_TENSOR:
        print_constant(p, attr->tensor);
        break;
    case ATTR_GRAPH:
        text_add(&p->out, "graph");
        print_graph(p, attr->graph);
        break;
    default:
        text_add(&p->out, "@%s", word(p->job, attr->text));
    }
}

static void print_attributes(printer *p, const attribute_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        text_add(&p->out, "%s%s = ", i ? ", " : " {", word(p->job, list->items[i].name));
        print_attribute_value(p, &list->items[i]);
    }
    text_add(&p->out, "%s", list->count ? "}" : "");
}

/* A constant is printed before its first use, and may be used anywhere after that. */
static void print_new_constants(printer *p, const onncc_node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        const onncc_value *input = node->inputs[i].value;
        if (input && input->constant && !p->names[input->id]) {
            start_line(p);
            text_add(&p->out, "%s = ", define(p, input));
            print_constant(p, input);
            text_add(&p->out, "\n");
        }
    }
}

static void print_port(printer *p, const onncc_value *result, const output_port *port)
{
    if (!text_equal(p->names[result->id] + 1, port->name))
        text_add(&p->out, " as %s", text_quote(p->job, port->name));
    if (port->is_length)
        text_add(&p->out, " length %zu %d", port->of_output, port->of_axis);
}

static void print_origins(printer *p, const onncc_node *node)
{
    for (size_t i = 0; p->style.origins && i < node->origins.count; i++) {
        const onncc_origin *origin = node->origins.items[i];
        text_add(&p->out, "%s%s %s", i ? ", " : " from ", word(p->job, origin->op),
                 text_quote(p->job, origin->name));
    }
}

static void print_node(printer *p, const onncc_node *node)
{
    print_new_constants(p, node);
    start_line(p);
    for (size_t i = 0; i < node->output_count; i++) {
        const onncc_value *output = node->outputs[i];
        text_add(&p->out, "%s%s", i ? ", " : "", define(p, output));
        if (output->type.dtype)
            text_add(&p->out, ": %s", type_text(p->job, &output->type));
    }
    text_add(&p->out, "%s%s", node->output_count ? " = " : "", word(p->job, node->op->name));
    if (node->opset)
        text_add(&p->out, ":%" PRId64, node->opset);
    for (size_t i = 0; i < node->input_count; i++) {
        const onncc_value *input = node->inputs[i].value;
        const char *name = !input ? "_" : p->names[input->id] ? p->names[input->id] : "%?";
        text_add(&p->out, "%s %s", i ? "," : "", name);
        if (input && node == p->job->module->graph->end)
            print_port(p, input, &p->job->module->ports.items[i]);
    }
    print_attributes(p, &node->attributes);
    print_origins(p, node);
    text_add(&p->out, "\n");
}

static void print_input_type(printer *p, const onncc_value *input)
{
    if (!input->dim_names || input->type.rank == UNKNOWN_RANK) {
        text_add(&p->out, ": %s", type_text(p->job, &input->type));
        return;
    }
    text_add(&p->out, ": %s[", dtype_name(input->type.dtype));
    for (int axis = 0; axis < input->type.rank; axis++) {
        text_add(&p->out, "%s", axis ? "," : "");
        if (input->type.dims[axis] != UNKNOWN_DIM)
            text_add(&p->out, "%" PRId64, input->type.dims[axis]);
        else
            text_add(&p->out, "%s",
                     input->dim_names[axis] ? text_quote(p->job, input->dim_names[axis]) : "?");
    }
    text_add(&p->out, "]");
}

static void print_graph(printer *p, const onncc_graph *graph)
{
    const module *ir = p->job->module;
    text_add(&p->out, "(");
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const onncc_value *input = graph->inputs.items[i];
        text_add(&p->out, "%s%s", i ? ", " : "", define(p, input));
        if (input->type.dtype)
            print_input_type(p, input);
        if (graph == ir->graph && ir->input_numbers.items[i] != i)
            text_add(&p->out, " number %zu", ir->input_numbers.items[i]);
    }
    text_add(&p->out, ") {\n");
    p->depth++;
    for (const onncc_node *node = graph->first; node; node = node->next)
        print_node(p, node);
    p->depth--;
    start_line(p);
    text_add(&p->out, "}");
}

text module_print(onncc_job *job, print_style style)
{
    const module *ir = job->module;
    printer p = {.job = job, .style = style, .out = {.job = job}};
    p.names = NEW_ARRAY(job, const char *, ir->value_count);
    text_add(&p.out, "%s %d\ngraph", IR_TEXT_HEADER, IR_TEXT_VERSION);
    print_graph(&p, ir->graph);
    for (size_t i = 0; i < ir->functions.count; i++) {
        text_add(&p.out, "\nfunction %s", word(job, ir->functions.items[i]->name));
        print_attributes(&p, &ir->functions.items[i]->defaults);
        print_graph(&p, ir->functions.items[i]->body);
    }
    text_add(&p.out, "\n");
    return p.out;
}
