/* Numbers in Timeloop's files may be Python. This takes its arithmetic, on other attributes and on
 * `variables`. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reader.h"

enum { MAX_NESTING = 64, MAX_EVALUATIONS = 100000, MAX_NAME = 63 };

typedef struct {
    reader *r;
    const yaml *node;
    const scope *names;
    const char *at;
    int depth;
} formula;

static double evaluate(reader *r, const yaml *node, const scope *names, int depth);
static double sum(formula *f);

static double give_up(formula *f)
{
    refuse(f->r, &not_supported, f->node, "`%.60s` is not a number or plain arithmetic",
           f->node->text);
    return 1;
}

static bool takes(formula *f, const char *token)
{
    f->at += strspn(f->at, " \t\n");
    bool found = !f->r->mistake && strncmp(f->at, token, strlen(token)) == 0;
    f->at += found ? strlen(token) : 0;
    return found;
}

/* In `depth: depth * 2` the name is an outer one. */
static double named(formula *f, const char *name)
{
    const scope variables = {section(f->r, "variables")};
    for (const scope *s = f->names;; s = s->outer) {
        const yaml *found = member((s ? s : &variables)->names, name);
        if (found && found != f->node)
            return evaluate(f->r, found, s, f->depth + 1);
        if (!s)
            break;
    }
    refuse(f->r, &bad_design, f->node, "`%s` is no number, attribute or variable", name);
    return 1;
}

static double call(formula *f, const char *name)
{
    static const struct {
        const char *name;
        double (*one)(double);
        double (*two)(double, double);
    } functions[] = {{"ceil", ceil},       {"floor", floor},    {"int", trunc},
                     {"round", nearbyint}, {"log2", log2},      {"sqrt", sqrt},
                     {"abs", fabs},        {"min", NULL, fmin}, {"max", NULL, fmax}};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(functions[i].name, name) != 0)
            continue;
        double result = sum(f);
        while (functions[i].two && takes(f, ","))
            result = functions[i].two(result, sum(f));
        return !takes(f, ")") ? give_up(f) : functions[i].one ? functions[i].one(result) : result;
    }
    return give_up(f);
}

static double primary(formula *f)
{
    if (takes(f, "(")) {
        double inner = sum(f);
        return takes(f, ")") ? inner : give_up(f);
    }
    if (isdigit((unsigned char)*f->at) || *f->at == '.') {
        char *end = NULL;
        double number = strtod(f->at, &end);
        f->at = end;
        return number;
    }
    char name[MAX_NAME + 1] = "";
    for (int i = 0; i < MAX_NAME && (isalnum((unsigned char)*f->at) || *f->at == '_'); i++)
        name[i] = *f->at++;
    return !*name ? give_up(f) : takes(f, "(") ? call(f, name) : named(f, name);
}

static double power(formula *f)
{
    if (f->depth > MAX_NESTING || f->r->evaluations++ > MAX_EVALUATIONS)
        refuse(f->r, &not_supported, f->node, "`%.60s` refers to itself, or is too involved",
               f->node->text);
    if (f->r->mistake)
        return 1;
    f->depth++;
    double result = takes(f, "-") ? -power(f) : takes(f, "+") ? power(f) : primary(f);
    if (takes(f, "**"))
        result = pow(result, power(f));
    f->depth--;
    return result;
}

static double product(formula *f)
{
    double result = power(f);
    for (;;) {
        if (takes(f, "*"))
            result *= power(f);
        else if (takes(f, "//"))
            result = floor(result / power(f));
        else if (takes(f, "/"))
            result /= power(f);
        else if (takes(f, "%"))
            result = fmod(result, power(f));
        else
            return result;
    }
}

static double sum(formula *f)
{
    double result = product(f);
    for (;;) {
        if (takes(f, "+"))
            result += product(f);
        else if (takes(f, "-"))
            result -= product(f);
        else
            return result;
    }
}

static double evaluate(reader *r, const yaml *node, const scope *names, int depth)
{
    formula f = {r, node, names, as_text(r, node, "a number"), depth};
    double result = sum(&f);
    return *f.at ? give_up(&f) : result;
}

double as_number(reader *r, const yaml *node, const scope *names, const char *what, bounds allowed)
{
    if (!node)
        return allowed.fallback;
    double number = evaluate(r, node, names, 0);
    if (!(number >= allowed.min && number <= allowed.max) ||
        (allowed.is_whole && number != floor(number)))
        refuse(r, &bad_design, node, "`%.*s` is %g, and must be a %snumber from %.15g to %.15g",
               (int)strcspn(what, " "), what, number, allowed.is_whole ? "whole " : "", allowed.min,
               allowed.max);
    return r->mistake ? fmax(allowed.min, 1) : number;
}

double attribute(reader *r, const scope *names, const char *keys, bounds allowed)
{
    while (names && !member(names->names, keys))
        names = names->outer;
    return names ? as_number(r, member(names->names, keys), names, keys, allowed)
                 : allowed.fallback;
}
