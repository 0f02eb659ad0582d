/* Prints the library's tables of diagnostics and operators, a row on each line with tabs between
 * its fields, for `write` to make pages of. */
#include <stdio.h>

#include "import/legaliser.h"

#define DIAGNOSTIC_ROW(constant, id, level, meaning, remedy) {id, #level, meaning, remedy},

static const struct {
    const char *id, *level, *meaning, *remedy;
} diagnostics[] = {DIAGNOSTICS(DIAGNOSTIC_ROW)};

static const char *or_nothing(const char *words)
{
    return words ? words : "";
}

static const char *count_text(onncc_job *job, size_t count)
{
    return count == VARIADIC ? "any" : onncc_format(job, "%zu", count);
}

static void print_operators(onncc_job *job)
{
    const table *ops = &job->module->ops;
    for (size_t i = 0; i < ops->capacity; i++) {
        const op *row = ops->entries[i].value;
        if (row)
            printf("compute\t%s\t%s\t%s\t%s\n", row->name,
                   row->class == OP_PRIMITIVE   ? "primitive"
                   : row->class == OP_COMPOSITE ? "composite"
                                                : "control",
                   count_text(job, row->max_inputs), row->attributes);
    }
}

static void print_rules(onncc_job *job)
{
    table rules = rules_by_name(job);
    for (size_t i = 0; i < rules.capacity; i++) {
        const rule *row = rules.entries[i].value;
        if (row && !text_starts_with(row->name, "nnef."))
            printf("onnx\t%s\t%zu\t%s\t%s\t%s\n", row->name, row->min_inputs,
                   count_text(job, row->max_inputs), count_text(job, row->max_outputs),
                   or_nothing(row->attributes));
    }
}

int main(void)
{
    onncc_job job;
    job_start(&job, &(onncc_host){0});
    module_start(&job);
    for (size_t i = 0; i < COUNT_OF(diagnostics); i++)
        printf("diagnostic\t%s\t%s\t%s\t%s\n", diagnostics[i].id, diagnostics[i].level,
               diagnostics[i].meaning, or_nothing(diagnostics[i].remedy));
    print_operators(&job);
    print_rules(&job);
    job_finish(&job);
    return fflush(stdout) != 0;
}
