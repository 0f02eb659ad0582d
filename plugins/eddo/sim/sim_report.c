/* What the emulator has to say: faults, deadlocks and counts. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim.h"

static const char *const tensor_names[EDDO_TENSORS] = {"Weights", "Inputs", "Outputs"};

static const char *level_name(const sim_machine *m, const sim_group *group)
{
    return m->plan->architecture->levels[group->plan->level].name;
}

static void name_buffet(const sim_buffet *b)
{
    fprintf(stderr, "%s[%d].%s", level_name(b->machine, b->group), (int)(b - b->group->buffets),
            tensor_names[b->group->plan->tensor]);
}

int eddo_sim_fail(sim_machine *m, const sim_buffet *b, const char *format, ...)
{
    m->actions_left = 0;
    if (m->has_failed++)
        return 0;
    fprintf(stderr, "EDDO emulator, %s: ", m->plan->name);
    if (b) {
        name_buffet(b);
        fputs(": ", stderr);
    }
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    return 0;
}

static void report_engine(const sim_buffet *b)
{
    static const char *const actions[] = {"READ", "READ_IU", "UPDATE", "SHRINK", "COMPUTE"};
    static const char *const reasons[] = {"data in", "an update of", "a credit from",
                                          "its turn at"};
    fputs("  ", stderr);
    name_buffet(b);
    fprintf(stderr, ", line %d: %s(%d) waits for %s ", b->engine.line, actions[b->wait.action],
            (int)b->wait.operand, reasons[b->wait.reason]);
    name_buffet(b->wait.on);
    fprintf(stderr, ", which holds %d of %d\n", (int)b->wait.on->held, (int)b->wait.on->capacity);
}

int eddo_sim_report_deadlock(sim_machine *m)
{
    eddo_sim_fail(m, NULL, "deadlock");
    for (const sim_group *group = m->groups; group < m->groups + m->plan->buffer_count; group++)
        for (const sim_buffet *b = group->buffets; b < group->buffets + group->count; b++)
            if (b->engine.line >= 0)
                report_engine(b);
    return 0;
}

void eddo_sim_write_counts(sim_machine *m, uint64_t cycles)
{
    const char *path = getenv("ONNCC_EDDO_PROFILE");
    if (!path || !*path || m->has_failed)
        return;
    FILE *file = fopen(path, "a");
    if (!file) {
        eddo_sim_fail(m, NULL, "cannot append to %s, which ONNCC_EDDO_PROFILE names", path);
        return;
    }
    fprintf(file, "{\"programs\": \"%s\", \"cycles\": %llu, \"macs\": %lld, \"buffers\": [",
            m->plan->name, (unsigned long long)cycles, (long long)m->macs);
    for (const sim_group *g = m->groups; g < m->groups + m->plan->buffer_count; g++)
        if (g->plan->level < m->plan->architecture->level_count - 1)
            fprintf(file,
                    "%s{\"level\": \"%s\", \"tensor\": \"%s\", \"reads\": %lld, \"fills\": %lld, "
                    "\"updates\": %lld, \"forwards\": %lld}",
                    g == m->groups ? "" : ", ", level_name(m, g), tensor_names[g->plan->tensor],
                    (long long)g->reads, (long long)g->fills, (long long)g->updates,
                    (long long)g->forwards);
    fputs("]}\n", file);
    if (fclose(file) != 0)
        eddo_sim_fail(m, NULL, "cannot write %s", path);
}
