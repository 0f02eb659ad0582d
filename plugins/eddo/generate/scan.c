/* isl's syntax trees as C. Its own printer declares each iterator, and a program that waits must
 * keep them in its engine. */
#include <ctype.h>
#include <isl/ast.h>
#include <isl/ast_build.h>
#include <isl/id.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "generate.h"

void write_line(generator *g, const char *format, ...)
{
    char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    g->has_failed |= vasprintf(&line, format, arguments) < 0;
    va_end(arguments);
    const char *indented =
        g->has_failed ? "" : TEXT(g, "%*s%s\n", *line ? 4 * g->depth : 0, "", line);
    onncc_file_append(g->job, g->file, (onncc_bytes){indented, strlen(indented)});
    free(line);
}

/* With t3 as t[3]. Takes the expression. */
static const char *text_of(generator *g, isl_ast_expr *expression)
{
    char *plain = isl_ast_expr_to_C_str(expression);
    isl_ast_expr_free(expression);
    g->has_failed |= !plain;
    char *text = onncc_alloc(g->job, plain ? 2 * strlen(plain) + 1 : 1, 1);
    char *end = text;
    for (const char *at = plain; at && *at;) {
        bool is_letter = isalpha((unsigned char)*at);
        *end++ = *at++;
        int digits = is_letter ? (int)strspn(at, "0123456789") : 0;
        if (digits)
            end += sprintf(end, "[%.*s]", digits, at);
        at += digits;
    }
    free(plain);
    return text;
}

static void write_node(generator *g, isl_ast_node *node);

static void write_body(generator *g, isl_ast_node *body)
{
    g->depth++;
    write_node(g, body);
    g->depth--;
}

static void write_for(generator *g, isl_ast_node *node)
{
    const char *iterator = text_of(g, isl_ast_node_for_get_iterator(node));
    const char *start = text_of(g, isl_ast_node_for_get_init(node));
    if (isl_ast_node_for_is_degenerate(node)) {
        write_line(g, "%s = %s;", iterator, start);
        write_node(g, isl_ast_node_for_get_body(node));
        return;
    }
    const char *step = text_of(g, isl_ast_node_for_get_inc(node));
    write_line(g, "for (%s = %s; %s; %s%s) {", iterator, start,
               text_of(g, isl_ast_node_for_get_cond(node)), iterator,
               strcmp(step, "1") == 0 ? "++" : TEXT(g, " += %s", step));
    write_body(g, isl_ast_node_for_get_body(node));
    write_line(g, "}");
}

static void write_if(generator *g, isl_ast_node *node)
{
    write_line(g, "if (%s) {", text_of(g, isl_ast_node_if_get_cond(node)));
    write_body(g, isl_ast_node_if_get_then_node(node));
    if (isl_ast_node_if_has_else_node(node) == isl_bool_true) {
        write_line(g, "} else {");
        write_body(g, isl_ast_node_if_get_else_node(node));
    }
    write_line(g, "}");
}

static void write_block(generator *g, isl_ast_node *node)
{
    isl_ast_node_list *children = isl_ast_node_block_get_children(node);
    for (int i = 0; i < isl_ast_node_list_size(children); i++)
        write_node(g, isl_ast_node_list_get_at(children, i));
    isl_ast_node_list_free(children);
}

static void write_action(generator *g, isl_ast_node *node)
{
    isl_ast_expr *call = isl_ast_node_user_get_expr(node);
    const char *name = text_of(g, isl_ast_expr_op_get_arg(call, 0));
    const char *suffix = strrchr(name, '_');
    const char *operands = "";
    for (int i = 1; suffix && i <= suffix[1] - '0'; i++)
        operands = TEXT(g, "%s%s%s", operands, i > 1 ? ", " : "",
                        text_of(g, isl_ast_expr_op_get_arg(call, i)));
    write_line(g, "%.*s(%s);", suffix ? (int)(suffix - name) : 0, name, operands);
    isl_ast_expr_free(call);
}

/* Takes the node. */
static void write_node(generator *g, isl_ast_node *node)
{
    /* clang-format off */
    switch (isl_ast_node_get_type(node)) {
    case isl_ast_node_for: write_for(g, node); break;
    case isl_ast_node_if: write_if(g, node); break;
    case isl_ast_node_block: write_block(g, node); break;
    case isl_ast_node_user: write_action(g, node); break;
    default: g->has_failed = true;
    }
    /* clang-format on */
    isl_ast_node_free(node);
}

void write_scan(generator *g, isl_set *context, isl_union_map *order, const char *iterators)
{
    isl_id_list *ids = isl_id_list_alloc(g->isl, 0);
    for (const char *at = iterators; *at; at += strcspn(at, ",") + 1)
        ids = isl_id_list_add(
            ids, isl_id_alloc(g->isl, TEXT(g, "%.*s", (int)strcspn(at, ","), at), NULL));
    isl_ast_build *build =
        isl_ast_build_set_iterators(isl_ast_build_from_context(isl_set_copy(context)), ids);
    write_node(g, isl_ast_build_node_from_schedule_map(build, order));
    isl_ast_build_free(build);
}
