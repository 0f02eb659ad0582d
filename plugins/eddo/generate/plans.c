/* The folder programs/ of a bundle: the architecture, and for each shape of layer its programs and
 * its plan. The bundle's own source includes them. */
#include <ctype.h>
#include <isl/options.h>
#include <math.h>
#include <string.h>

#include "describe.h"
#include "generate.h"

/* For one shape, so that a mapping that is too hard for isl fails and does not hang. */
enum { MOST_ISL_OPERATIONS = 200000000 };

_Static_assert((int)MAX_PLACES == EDDO_MAX_PLACES && (int)MAX_RUNNING == EDDO_MAX_LOOPS &&
                   (int)ONNCC_MAX_AXES == EDDO_MAX_AXES,
               "the compiler and the runtime disagree");

static const onncc_diagnostic no_programs = {"eddo.programs", ONNCC_ERROR,
                                             "try another mapping, with -X seed=N"};

/* Users' names become safe in identifiers, strings and comments alike. */
static const char *plain(generator *g, const char *name, const char *others)
{
    char *copy = TEXT(g, "%s", name ? name : "");
    for (char *c = copy; *c; c++)
        if (*c & 0x80 || !(isalnum((unsigned char)*c) || strchr(others, *c)))
            *c = '_';
    return copy;
}

static const level *level_at(const design *d, int tier)
{
    return tier < d->level_count ? &d->levels[tier] : &d->compute;
}

static double or_zero(double limit)
{
    return isinf(limit) ? 0 : limit;
}

static void start_file(generator *g, const char *name)
{
    g->file = TEXT(g, "programs/%s.inc", name);
    onncc_bundle_append_source(g->job, TEXT(g, "#include \"%s\"\n", g->file));
}

static void write_architecture(generator *g, const design *d)
{
    double latency = 0;
    start_file(g, "architecture");
    write_line(g, "/* Each level's name, copies, words, and read, write and shared bandwidth. */");
    write_line(g, "static const eddo_level architecture_levels[] = {");
    for (const level *l = d->levels; l < d->levels + d->level_count; l++) {
        write_line(g, "    {\"%s\", %d, %.0f, %.17g, %.17g, %.17g},", plain(g, l->name, ""),
                   copies_of(d, l), or_zero(l->words), or_zero(l->read_bandwidth),
                   or_zero(l->write_bandwidth), or_zero(l->shared_bandwidth));
        latency += l->latency;
    }
    write_line(g, "    {\"%s\", %d, %d, 0, 0, 0},", plain(g, d->compute.name, ""),
               instances_of(&d->compute), EDDO_TENSORS * LATCH_WORDS);
    write_line(g, "};");
    write_line(g, "static const eddo_architecture architecture = {%d, architecture_levels, %.0f};",
               d->level_count + 1, latency);
}

/* Shapes */

const char *plan_symbol(onncc_job *job, const mapped_shape *shape)
{
    return onncc_format(job, "%s_%s", onncc_job_name(job), shape->name);
}

/* NULL for the latches of the operands. */
static const char *program_name(generator *g, const buffet *b)
{
    const design *d = g->s->d;
    const char *own = plain(g, level_at(d, b->tier)->name, "");
    if (b->tier < d->level_count)
        return TEXT(g, "%s_%d_%s_%s", g->shape->name, b->tier, own,
                    d->work.tensor_names[b->tensor]);
    return b->tensor == EDDO_OUTPUTS ? TEXT(g, "%s_%d_%s", g->shape->name, b->tier, own) : NULL;
}

static void write_heading(generator *g)
{
    const workload *work = &g->s->d->work;
    const char *sizes = "";
    for (int loop = 0; loop < work->nest.loop_count; loop++)
        sizes = TEXT(g, "%s %c=%d", sizes, work->loop_names[loop], work->nest.lengths[loop]);
    json_t *loops = describe_loops(g->s);
    write_line(g, "/* Programs for%s. runtime/program.h explains their actions.", sizes);
    write_line(g, " * %s", plain(g, json_string_value(loops), " ;[]"));
    write_line(g, " * x is [G, M, S, R, C] in Weights, [N, G, C, row, column] in Inputs, and "
                  "[N, G, M, Q, P] in Outputs. */");
    json_decref(loops);
}

static void write_buffer(generator *g, const buffet *b)
{
    const design *d = g->s->d;
    const char *program = program_name(g, b);
    const char *places = "";
    for (int i = 0; i < b->place_count; i++)
        places = TEXT(g, "%s%s%d", places, i ? ", " : "", b->places[i].count);
    access_cycles each[EDDO_TENSORS] = {{0}};
    if (b->tier < d->level_count)
        share_ports(&d->levels[b->tier], &g->shape->executed.levels[b->tier], EDDO_TENSORS, each);
    write_line(g, "{.level = %d, .tensor = %d, .program = %s, .capacity = %d,", b->tier, b->tensor,
               program ? program : "NULL", g->shape->capacities[b->tier][b->tensor]);
    if (b->place_count)
        write_line(g, " .place_count = %d, .places = {%s},", b->place_count, places);
    if (b->link != NONE)
        write_line(g, " .link = %d, .from_parent = %.0f, .from_peer = %.0f,", b->link,
                   volume_of(b->box), volume_of(b->gain) * (sweep_length(g->s, b) - 1));
    write_line(g, " .read_cycles = %.17g, .fill_cycles = %.17g, .update_cycles = %.17g},",
               each[b->tensor].read, each[b->tensor].fill, each[b->tensor].update);
}

static void write_its_program(generator *g, const buffet *b)
{
    if (!program_name(g, b))
        return;
    write_line(g, "%s", "");
    write_program(g, b, program_name(g, b));
}

/* Returns how many there are. */
static int for_each_buffet(generator *g, void (*write)(generator *g, const buffet *b))
{
    int count = 0;
    for (const chain *c = g->shape->chains; c < g->shape->chains + EDDO_TENSORS; c++)
        for (int i = 0; i < c->count; i++, count++)
            write(g, &c->buffets[i]);
    return count;
}

static void write_shape(generator *g, const mapped_shape *shape)
{
    g->shape = shape;
    g->s = &shape->s;
    isl_ctx_reset_operations(g->isl);
    start_file(g, shape->name);
    write_heading(g);
    for_each_buffet(g, write_its_program);
    write_line(g, "\nstatic const eddo_buffer %s_buffers[] = {", shape->name);
    g->depth++;
    int count = for_each_buffet(g, write_buffer);
    g->depth--;
    write_line(g, "};\nconst eddo_plan %s = {\"%s\", &architecture, %d, %s_buffers};",
               plan_symbol(g->job, shape), shape->name, count, shape->name);
}

onncc_outcome write_plans(onncc_job *job)
{
    const target_state *state = state_of(job);
    note_memories(job);
    if (!state->layers.count)
        return ONNCC_UNCHANGED;
    generator g = {job, isl_ctx_alloc()};
    isl_options_set_on_error(g.isl, ISL_ON_ERROR_CONTINUE);
    isl_ctx_set_max_operations(g.isl, MOST_ISL_OPERATIONS);
    const char *rule = TEXT(&g, "$(BUILD)/%s.o: $(wildcard programs/*.inc)\n", onncc_job_name(job));
    onncc_bundle_add(job, (const onncc_source[]){{"target.mk", rule}, {NULL}});
    onncc_bundle_append_source(job, "\n#include \"runtime/program.h\"\n");
    write_architecture(&g, &state->d);
    for (const mapped_shape *shape = state->shapes; shape && !g.has_failed; shape = shape->next)
        if (!shape->problem)
            write_shape(&g, shape);
    if (g.has_failed)
        onncc_report(job, &no_programs, NULL, "isl could not make %s: %s", g.file,
                     isl_ctx_last_error_msg(g.isl) ? isl_ctx_last_error_msg(g.isl) : "no memory");
    isl_ctx_free(g.isl);
    return g.has_failed ? ONNCC_FAILED : ONNCC_UNCHANGED;
}
