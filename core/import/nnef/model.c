/* An NNEF model as graph IR: its inputs, its statements in order, and its outputs. */
#include <string.h>

#include "eval/limits.h"
#include "import/import.h"
#include "import/nnef/expand.h"
#include "onncc/emit.h"

/* Beyond what the length of the text itself accounts for. */
enum { MAX_EXPANSION_STEPS = WORK_LIMIT(1 << 23), STEPS_PER_BYTE = 4 };

/* Made at build time from standard.nnef. */
extern const onncc_source nnef_sources[];

static bool calls_standard(const expander *x, const statement *line, const char *names)
{
    return line->targets->kind == E_NAME && line->value->kind == E_CALL &&
           text_has_word(names, line->value->name) &&
           nnef_find(x, NULL, line->value->name)->is_standard;
}

/* All come first, in the order of the graph's heading, so that they can be bound at any time. */
static bool declare_externals(expander *x, const frame *top)
{
    const fragment *graph = top->owner;
    table declarations = {0};
    x->declares_inputs = true;
    for (size_t i = 0; i < graph->body.count; i++)
        if (calls_standard(x, &graph->body.items[i], "external tract_core_external"))
            table_put(x->job, &declarations, graph->body.items[i].targets->name,
                      &graph->body.items[i]);
    for (size_t i = 0; i < graph->parameters.count; i++) {
        const parameter *input = &graph->parameters.items[i];
        const statement *line = table_get(&declarations, input->name);
        x->place = input->place;
        x->statement = input->name;
        if (!line)
            return MISTAKE(x, "the input '%s' does not come from external", input->name);
        if (!nnef_run(x, top, line))
            return false;
        PUSH(x->job, &x->job->module->input_numbers, i);
    }
    x->declares_inputs = false;
    return true;
}

/* Names the tensors that a statement has made, and rounds those that graph.quant lists. */
static bool settle_targets(expander *x, const frame *top, const expression *targets,
                           bool is_decoded)
{
    for (size_t i = 0; i < targets->count; i++)
        if (!settle_targets(x, top, targets->parts[i], false))
            return false;
    if (targets->kind != E_NAME || top->slots[targets->slot]->kind != TENSOR)
        return true;
    const datum **held = &top->slots[targets->slot];
    const expression *entry = table_get(&x->entries, targets->name);
    if (!(*held)->tensor->name)
        (*held)->tensor->name = targets->name;
    if (!entry)
        return true;
    table_put(x->job, &x->entries, targets->name, NULL);
    x->statement = targets->name;
    /* Converters list indices too, which are on every grid already. */
    bool is_real = (*held)->item == SCALAR || (*held)->item == ANY;
    return is_decoded || !is_real || (*held = nnef_rounded(x, *held, entry));
}

static bool run_statement(expander *x, const frame *top, const statement *line)
{
    const expression *first = line->targets;
    while (first->count)
        first = first->parts[0];
    x->statement = first->name;
    x->entry = calls_standard(x, line, "variable") ? table_get(&x->entries, first->name) : NULL;
    const expression *entry = x->entry;
    bool is_input = line->targets->kind == E_NAME && top->slots[first->slot];
    return (is_input || nnef_run(x, top, line)) &&
           settle_targets(x, top, line->targets, entry != x->entry);
}

static void warn_of_unused_entries(const expander *x, const expression *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        if (table_get(&x->entries, entries->parts[i]->name))
            report_at(x->job, NNEF_UNUSED_ENTRY, entries->parts[i]->place,
                      "the graph has no tensor '%s', so this entry is ignored",
                      entries->parts[i]->name);
}

/* A bundle keeps nothing between runs, so its caller carries the variable from one to the next. */
static void carry_state(expander *x, const state_variable *state, value_list *results, table *ports)
{
    onncc_job *job = x->job;
    module *ir = job->module;
    const char *output = NULL;
    for (size_t i = 0; !output && i < results->count; i++)
        output = results->items[i] == state->next ? ir->ports.items[i].name : NULL;
    if (!output) {
        output = state->next_name;
        for (size_t number = ir->ports.count; table_get(ports, output); number++)
            output = onncc_format(job, "%s_%zu", state->next_name, number);
        table_put(job, ports, output, output);
        PUSH(job, results, state->next);
        PUSH(job, &ir->ports, (output_port){.name = output});
    }
    size_t number = ir->graph->inputs.count;
    report_at(job, NNEF_STATE, state->place,
              "the variable '%s' becomes an input: give it %s in the first run, and then the "
              "output '%s' of the run before",
              state->name, state->file, output);
    onncc_value *input = graph_add_input(ir->graph, &state->type, state->name);
    PUSH(job, &ir->input_numbers, number);
    value_replace_uses(state->variable, input);
    state->variable->name = NULL;
    for (size_t i = 0; i < results->count; i++)
        results->items[i] = results->items[i] == state->variable ? input : results->items[i];
}

static bool return_outputs(expander *x, const frame *top)
{
    value_list results = {0};
    table ports = {0};
    for (size_t i = 0; i < top->owner->results.count; i++) {
        const parameter *output = &top->owner->results.items[i];
        x->place = output->place;
        const datum *given =
            nnef_conform(x, top->slots[output->slot], &(declared_type){TENSOR}, ANY, output->name);
        if (!given)
            return false;
        PUSH(x->job, &results, given->tensor);
        PUSH(x->job, &x->job->module->ports, (output_port){.name = output->name});
        table_put(x->job, &ports, output->name, output);
    }
    for (size_t i = 0; i < x->updated.count; i++)
        carry_state(x, x->updated.items[i], &results, &ports);
    graph_return(x->job->module->graph, (onncc_values){results.count, results.items});
    return true;
}

static bool expand(expander *x)
{
    onncc_job *job = x->job;
    const source_text library = {nnef_sources[0].name, nnef_sources[0].text};
    const source_text *file = nnef_read_text(x, container_graph_name(x->model));
    x->library = nnef_parse_library(job, memory_copy(job, &library, sizeof library));
    x->source = file && x->library ? nnef_parse_graph(job, file) : NULL;
    const expression *entries = x->source ? nnef_read_entries(x) : NULL;
    if (!entries)
        return false;
    const fragment *graph = &x->source->graph;
    size_t bytes = strlen(file->chars) + (entries->count ? strlen(entries->place.file->chars) : 0);
    x->steps_left = MAX_EXPANSION_STEPS + STEPS_PER_BYTE * bytes;
    x->nodes_left = MAX_EXPANDED_NODES + graph->slot_count + 3 * entries->count;
    x->nodes_left = x->nodes_left < MAX_NODES ? x->nodes_left : MAX_NODES;
    job->module->graph = graph_new(job);
    const frame top = {graph, NEW_ARRAY(job, const datum *, graph->slot_count), ANY};
    bool expanded = declare_externals(x, &top);
    for (size_t i = 0; expanded && i < graph->body.count; i++)
        expanded = run_statement(x, &top, &graph->body.items[i]);
    preview_finish(x->preview);
    if (!expanded || job_error_count(job))
        return false;
    warn_of_unused_entries(x, entries);
    return return_outputs(x, &top);
}

bool import_nnef(onncc_job *job, const char *path, blob *file)
{
    expander x = {.job = job, .model = container_open(job, path, file)};
    if (!x.model)
        return false;
    bool imported = expand(&x);
    container_close(x.model);
    return imported;
}
