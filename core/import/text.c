/* Parses IR text, one function for each rule of the grammar in docs/ir.md. After an error the lexer
 * gives only TOKEN_END, so every loop stops and no function needs to check the one before. */
#include <stdlib.h>
#include <string.h>

#include "eval/limits.h"
#include "import/import.h"
#include "import/lexer.h"
#include "ir/print.h"
#include "ir/shapes.h"

typedef struct {
    onncc_job *job;
    lexer *lex;
    table values;
    int depth;
} parser;

/* Whether a comma-separated list has another item before `closer`. */
static bool more(parser *p, int closer, size_t seen)
{
    if (lexer_accept(p->lex, closer))
        return false;
    if (seen)
        lexer_expect(p->lex, ',');
    return !p->lex->failed;
}

static void define(parser *p, const char *name, onncc_value *value)
{
    if (table_get(&p->values, name))
        lexer_fail(p->lex, "%%%s is defined twice", name);
    value->name = name;
    table_put(p->job, &p->values, name, value);
}

/* `dim_names` is NULL where every dimension must be a number. */
static onncc_type parse_type(parser *p, const char **dim_names)
{
    onncc_type type = {.dtype = dtype_from_name(p->lex->text)};
    if (!type.dtype)
        lexer_fail(p->lex, "expected an element type such as f32");
    lexer_next(p->lex);
    lexer_expect(p->lex, '[');
    if (dim_names && lexer_accept_word(p->lex, "...")) {
        lexer_expect(p->lex, ']');
        return (onncc_type){type.dtype, UNKNOWN_RANK, {0}};
    }
    for (; more(p, ']', (size_t)type.rank); type.rank++) {
        if (type.rank == ONNCC_MAX_RANK) {
            lexer_fail(p->lex, "a tensor has at most %d dimensions", ONNCC_MAX_RANK);
            break;
        }
        type.dims[type.rank] = UNKNOWN_DIM;
        if (dim_names && p->lex->token == TOKEN_STRING)
            dim_names[type.rank] = lexer_name(p->lex);
        else if (!dim_names || !lexer_accept(p->lex, '?'))
            type.dims[type.rank] = lexer_int(p->lex);
    }
    if (!dim_names && !type_is_valid(&type))
        lexer_fail(p->lex, "the shape is negative or past 2^34 elements");
    return p->lex->failed ? (onncc_type){.dtype = ONNCC_F32} : type;
}

static void parse_element(parser *p, onncc_value *constant, int64_t index)
{
    if (dtype_is_real(constant->type.dtype)) {
        constant_set_real(constant, index, lexer_real(p->lex));
    } else if (constant->type.dtype == ONNCC_U64) {
        constant_set_int(constant, index, (int64_t)strtoull(p->lex->text, NULL, 10));
        lexer_real(p->lex);
    } else {
        constant_set_int(constant, index, lexer_int(p->lex));
    }
}

static onncc_value *parse_constant(parser *p)
{
    onncc_type type = parse_type(p, NULL);
    int64_t count = onncc_type_elements(&type);
    if (lexer_accept_word(p->lex, "file")) {
        const char *path = file_beside(p->job, p->lex->path, lexer_name(p->lex));
        int64_t offset = lexer_int(p->lex);
        blob *data = path ? file_read_range(p->job, path, offset, onncc_type_bytes(&type)) : NULL;
        if (data)
            return constant_new(p->job, &type, data);
        lexer_fail(p->lex, "the constant's data cannot be read");
    }
    if (count > p->lex->end - p->lex->at)
        lexer_fail(p->lex, "expected %lld elements", (long long)count);
    onncc_value *constant = constant_zeros(p->job, p->lex->failed ? &(onncc_type){0} : &type);
    lexer_expect(p->lex, '[');
    int64_t given = 0;
    while (more(p, ']', (size_t)given) && given++ < count)
        parse_element(p, constant, given - 1);
    if (given != count)
        lexer_fail(p->lex, "expected %lld elements", (long long)count);
    return constant;
}

static bool at_integer(const parser *p)
{
    int64_t ignored = 0;
    return text_to_int(p->lex->text, &ignored);
}

/* The first item decides the list's kind. */
static void parse_list(parser *p, attribute *attr)
{
    VECTOR(int64_t) ints = {0};
    VECTOR(double) reals = {0};
    VECTOR(const char *) texts = {0};
    attr->kind = p->lex->token == TOKEN_STRING           ? ATTR_TEXTS
                 : p->lex->token == ']' || at_integer(p) ? ONNCC_ATTR_INTS
                                                         : ATTR_REALS;
    for (size_t seen = 0; more(p, ']', seen); seen++) {
        if (attr->kind == ATTR_TEXTS)
            PUSH(p->job, &texts, lexer_name(p->lex));
        else if (attr->kind == ATTR_REALS)
            PUSH(p->job, &reals, lexer_real(p->lex));
        else
            PUSH(p->job, &ints, lexer_int(p->lex));
    }
    if (attr->kind == ATTR_TEXTS)
        attr->texts = (text_list){texts.count, texts.items};
    else if (attr->kind == ATTR_REALS)
        attr->reals = (real_list){reals.count, reals.items};
    else
        attr->ints = (onncc_ints){ints.count, ints.items};
}

static onncc_graph *parse_graph(parser *p, bool is_main);

static attribute parse_attribute(parser *p)
{
    const char *name = lexer_name(p->lex);
    lexer_expect(p->lex, '=');
    if (lexer_accept(p->lex, '@'))
        return (attribute){name, ATTR_REFERENCE, .text = lexer_name(p->lex)};
    if (lexer_accept_word(p->lex, "const"))
        return (attribute){name, ATTR_TENSOR, .tensor = parse_constant(p)};
    if (lexer_accept_word(p->lex, "graph"))
        return (attribute){name, ATTR_GRAPH, .graph = parse_graph(p, false)};
    if (p->lex->token == TOKEN_STRING)
        return (attribute){name, ONNCC_ATTR_TEXT, .text = lexer_name(p->lex)};
    if (at_integer(p))
        return (attribute){name, ONNCC_ATTR_INT, .integer = lexer_int(p->lex)};
    if (!lexer_accept(p->lex, '['))
        return (attribute){name, ONNCC_ATTR_REAL, .real = lexer_real(p->lex)};
    attribute list = {.name = name};
    parse_list(p, &list);
    return list;
}

static attribute_list parse_attributes(parser *p)
{
    attribute_list list = {0};
    if (lexer_accept(p->lex, '{'))
        while (more(p, '}', list.count) && list.count <= MAX_ATTRIBUTES)
            PUSH(p->job, &list, parse_attribute(p));
    if (list.count > MAX_ATTRIBUTES)
        lexer_fail(p->lex, "there are more than %d attributes", MAX_ATTRIBUTES);
    return list;
}

static output_port parse_port(parser *p, const onncc_value *result)
{
    output_port port = {.name = result ? result->name : ""};
    if (lexer_accept_word(p->lex, "as"))
        port.name = lexer_name(p->lex);
    port.is_length = lexer_accept_word(p->lex, "length");
    if (port.is_length) {
        port.of_output = (size_t)lexer_int(p->lex);
        port.of_axis = (int)(lexer_int(p->lex) & 0xff);
    }
    return port;
}

/* Operands stand on their operator's line, which tells them from the next node's results. */
static value_list parse_operands(parser *p, size_t line, bool are_ports)
{
    value_list operands = {0};
    if (p->lex->token_line != line || (p->lex->token != '%' && !text_equal(p->lex->text, "_")))
        return operands;
    do {
        onncc_value *operand = NULL;
        if (!lexer_accept_word(p->lex, "_")) {
            lexer_expect(p->lex, '%');
            if (!(operand = table_get(&p->values, p->lex->text)))
                lexer_fail(p->lex, "%%%s is not defined", p->lex->text);
            lexer_name(p->lex);
        }
        PUSH(p->job, &operands, operand);
        if (are_ports)
            PUSH(p->job, &p->job->module->ports, parse_port(p, operand));
    } while (lexer_accept(p->lex, ','));
    return operands;
}

static origin_list parse_origins(parser *p, const onncc_node *node, const char *result)
{
    onncc_origin own = {result, op_short_name(node->op->name), node->opset};
    if (!lexer_accept_word(p->lex, "from"))
        return origins_of(p->job, own);
    origin_list list = {0};
    do {
        own.op = lexer_name(p->lex);
        own.name = lexer_name(p->lex);
        list = origins_merge(p->job, list, origins_of(p->job, own));
    } while (lexer_accept(p->lex, ','));
    return list;
}

typedef struct {
    const char *name;
    onncc_type type;
} result_declaration;

/* A result's type may be left out. It is inferred here, if its operands have theirs. */
static void infer_omitted_type(onncc_node *node)
{
    onncc_type type;
    if (node->op->infer && !node->outputs[0]->type.dtype && !node_infer(node, &type))
        node->outputs[0]->type = type;
}

static void parse_operation(parser *p, onncc_graph *graph, const result_declaration *results,
                            size_t count)
{
    size_t line = p->lex->token_line;
    const char *name = p->lex->text;
    if (text_equal(name, "return") || (!op_find(p->job, name) && !strchr(name, '.')))
        lexer_fail(p->lex, "expected an operator, and \"%s\" is none", name);
    lexer_name(p->lex);
    int64_t opset = lexer_accept(p->lex, ':') ? lexer_int(p->lex) : 0;
    value_list operands = parse_operands(p, line, false);
    attribute_list attributes = parse_attributes(p);
    if (p->lex->failed)
        return;
    onncc_node *node = node_new(graph, NULL, op_source(p->job, name),
                                (onncc_values){operands.count, operands.items}, count);
    node->opset = opset;
    node->origins = parse_origins(p, node, results[0].name);
    for (size_t i = 0; i < attributes.count; i++)
        node_add_attribute(node, attributes.items[i]);
    for (size_t i = 0; i < count; i++) {
        node->outputs[i]->type = results[i].type;
        define(p, results[i].name, node->outputs[i]);
    }
    infer_omitted_type(node);
}

static void parse_statement(parser *p, onncc_graph *graph)
{
    VECTOR(result_declaration) results = {0};
    do {
        if (!lexer_accept(p->lex, '%'))
            lexer_fail(p->lex, "expected a result such as %%y, or return");
        result_declaration result = {.name = lexer_name(p->lex)};
        if (lexer_accept(p->lex, ':'))
            result.type = parse_type(p, NULL);
        PUSH(p->job, &results, result);
    } while (lexer_accept(p->lex, ','));
    lexer_expect(p->lex, '=');
    if (results.count == 1 && lexer_accept_word(p->lex, "const"))
        define(p, results.items[0].name, parse_constant(p));
    else
        parse_operation(p, graph, results.items, results.count);
}

static void parse_input(parser *p, onncc_graph *graph, bool is_main)
{
    lexer_expect(p->lex, '%');
    size_t number = graph->inputs.count;
    onncc_value *input = graph_add_input(graph, &(onncc_type){.rank = UNKNOWN_RANK}, NULL);
    define(p, lexer_name(p->lex), input);
    if (lexer_accept(p->lex, ':')) {
        input->dim_names = NEW_ARRAY(p->job, const char *, ONNCC_MAX_RANK);
        input->type = parse_type(p, input->dim_names);
    }
    if (is_main && lexer_accept_word(p->lex, "number"))
        number = (size_t)lexer_int(p->lex);
    if (is_main)
        PUSH(p->job, &p->job->module->input_numbers, number);
}

static onncc_graph *parse_graph(parser *p, bool is_main)
{
    onncc_graph *graph = graph_new(p->job);
    if (++p->depth > MAX_NESTING)
        lexer_fail(p->lex, "subgraphs nest more than %d deep", MAX_NESTING);
    lexer_expect(p->lex, '(');
    while (more(p, ')', graph->inputs.count))
        parse_input(p, graph, is_main);
    lexer_expect(p->lex, '{');
    size_t line = p->lex->token_line;
    for (; !p->lex->failed && !lexer_accept_word(p->lex, "return"); line = p->lex->token_line)
        parse_statement(p, graph);
    value_list results = parse_operands(p, line, is_main);
    if (is_main && results.count == 0)
        lexer_fail(p->lex, "expected the model's outputs on the line of return");
    graph_return(graph, (onncc_values){results.count, results.items});
    lexer_expect(p->lex, '}');
    p->depth--;
    return graph;
}

static void check_lengths(parser *p)
{
    const module *ir = p->job->module;
    for (size_t i = 0; !p->lex->failed && i < ir->ports.count; i++) {
        const output_port *port = &ir->ports.items[i];
        const onncc_value *length = graph_result(ir->graph, i);
        const onncc_value *bounded = graph_result(ir->graph, port->of_output);
        if (port->is_length &&
            (!length || !bounded || port->of_axis >= bounded->type.rank ||
             !onncc_type_equal(&length->type, &(onncc_type){.dtype = ONNCC_I64})))
            lexer_fail(p->lex, "output %zu is not an i64[] length of another output's axis", i);
    }
}

const char *first_word(const blob *file)
{
    const char *at = file->data;
    at += text_starts_with(at, "\xef\xbb\xbf") ? 3 : 0;
    for (at += strspn(at, " \t\r\n"); *at == '#'; at += strspn(at, " \t\r\n"))
        at += strcspn(at, "\r\n");
    return at;
}

bool is_ir_text(const blob *file)
{
    return text_starts_with(first_word(file), IR_TEXT_HEADER);
}

bool import_text(onncc_job *job, const char *path, blob *file)
{
    lexer lex;
    lexer_start(&lex, job, path, (onncc_bytes){file->data, file->size});
    parser p = {.job = job, .lex = &lex};
    if (!lexer_accept_word(&lex, IR_TEXT_HEADER) || lexer_int(&lex) != IR_TEXT_VERSION)
        lexer_fail(&lex, "expected the header \"%s %d\"", IR_TEXT_HEADER, IR_TEXT_VERSION);
    if (!lexer_accept_word(&lex, "graph"))
        lexer_fail(&lex, "expected \"graph\"");
    job->module->graph = parse_graph(&p, true);
    check_lengths(&p);
    while (lexer_accept_word(&lex, "function")) {
        function *made = NEW(job, function);
        p.values = (table){0};
        made->name = lexer_name(&lex);
        made->defaults = parse_attributes(&p);
        made->body = parse_graph(&p, false);
        module_add_function(job, made);
    }
    if (lex.token != TOKEN_END)
        lexer_fail(&lex, "expected \"function\" or the end of the file");
    blob_release(job, file);
    return !lex.failed;
}
