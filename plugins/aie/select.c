/* Giving the layers of a network to the array.
 *
 * Layers with the same code share a kernel. Kernels fill the program memory of one set of cores,
 * and then that of another. */
#include <math.h>
#include <string.h>

#include "target.h"

/* However many layers share the program memory, each may have this much of one. */
enum { LEAST_CODE_BYTES = 3 * 1024 };

static const onncc_diagnostic stays_float = {
    "aie.precision", ONNCC_WARNING,
    "use --quantize int8 --calibration DIR, with sample inputs in DIR"};
static const onncc_diagnostic fewer_cores = {"aie.cores", ONNCC_WARNING,
                                             "ask for fewer with -X cores"};

typedef struct {
    onncc_job *job;
    network *network;
    workshop *workshop;
    pin *pins;
    const char **names;
    int32_t code_bytes;
} selection;

network *network_of(onncc_job *job)
{
    return onncc_job_state(job, sizeof(network));
}

int32_t cores_each(const network *n)
{
    int32_t most = AIE_STREAMS / (n->program_count ? n->program_count : 1);
    return n->settings.cores < most ? n->settings.cores : most;
}

static settings settings_of(const onncc_job *job)
{
    const char *precision = onncc_option_text(job, "precision");
    const char *strategy = onncc_option_text(job, "strategy");
    bool as_vyasa = strcmp(strategy, "best") != 0;
    return (settings){.cores = (int32_t)onncc_option_int(job, "cores"),
                      .buffer_bytes = (int32_t)onncc_option_int(job, "buffer"),
                      .least_bytes = strcmp(precision, "int32") == 0               ? 4
                                     : as_vyasa || strcmp(precision, "int16") == 0 ? 2
                                                                                   : 0,
                      .as_vyasa = as_vyasa,
                      .keeps_to_published = strcmp(strategy, "baseline") == 0,
                      .tunes_kernel_alone = strcmp(onncc_option_text(job, "tune"), "kernel") == 0};
}

/* Schedules */

static bool follow_pin(selection *s, const layer *l, pin *pinned, trial *chosen)
{
    pinned->is_used = true;
    const char *wrong = run_trial(s->workshop, &pinned->schedule, INFINITY, chosen);
    if (wrong)
        onncc_report(s->job, &bad_schedule, l->nodes[0], "%s, line %d: %s",
                     onncc_option_text(s->job, "schedule"), pinned->line, wrong);
    else if (!pinned->schedule.tile[AIE_PLANE])
        choose_tile(s->workshop, chosen);
    return !wrong;
}

static pin *pin_for(const selection *s, const char *name)
{
    pin *found = s->pins;
    while (found && strcmp(found->layer, name) != 0)
        found = found->next;
    return found;
}

/* Leaves the chosen schedule's body in the workshop. */
static const char *choose_schedule(selection *s, const layer *l, placed_layer *made)
{
    const network *n = s->network;
    pin *pinned = pin_for(s, made->name);
    const placed_layer *twin = n->layers;
    while (twin < made &&
           (pin_for(s, twin->name) || memcmp((const char *)&twin->shape, (const char *)&made->shape,
                                             sizeof made->shape) != 0))
        twin++;
    start_layer(s->workshop, &made->shape, pinned || twin < made ? CODE_ROOM : s->code_bytes);
    const char *wrong = NULL;
    if (pinned)
        wrong = follow_pin(s, l, pinned, &made->chosen) ? NULL : "its schedule is impossible";
    else if (twin < made)
        made->chosen = twin->chosen;
    else
        wrong = tune(s->workshop, &made->chosen);
    return wrong ? wrong : run_trial(s->workshop, &made->chosen.schedule, INFINITY, &made->chosen);
}

/* Kernels */

/* NULL if every program is full. */
static const kernel *add_kernel(selection *s, int32_t bytes)
{
    network *n = s->network;
    kernel made = {.number = n->kernel_count, .bytes = bytes};
    build_kernel(&s->workshop->body, &s->workshop->ops, s->job, &made.code);
    kernel **end = &n->kernels;
    for (; *end; end = &(*end)->next)
        if (strcmp((*end)->code, made.code) == 0)
            return *end;
    while (made.program < AIE_STREAMS && n->program_bytes[made.program] + bytes > CODE_ROOM)
        made.program++;
    if (made.program == AIE_STREAMS)
        return NULL;
    n->program_bytes[made.program] += bytes;
    n->program_count += made.program == n->program_count;
    n->kernel_count++;
    *end = onncc_alloc(s->job, 1, sizeof made);
    **end = made;
    return *end;
}

/* Layers */

/* A value's note counts the readers that take any layout. */
static void count_readers(onncc_job *job)
{
    ONNCC_EACH_NODE (node, onncc_job_graph(job)) {
        for (size_t i = 0; may_begin_layer(node) && i < onncc_node_input_count(node); i++) {
            value *x = onncc_node_input(node, i);
            size_t *count = onncc_value_note(job, x);
            count = count ? count : onncc_alloc(job, 1, sizeof *count);
            ++*count;
            onncc_value_set_note(job, x, count);
        }
    }
}

static const char *take_layer(selection *s, onncc_node *node)
{
    layer l;
    const char *wrong = read_layer(node, &l);
    if (wrong)
        return wrong;
    network *n = s->network;
    placed_layer *made = &n->layers[n->layer_count];
    const value *result = result_of(last_node(&l));
    const size_t *readers = onncc_value_note(s->job, result);
    const onncc_origin *origin = onncc_node_origin(node, 0);
    l.shape.may_have_channels_last = readers && *readers == onncc_value_use_count(result);
    memcpy(&made->shape, &l.shape, sizeof l.shape);
    made->name = s->names[n->layer_count] = schedule_name(
        s->job, origin ? origin->name : onncc_node_op(node), s->names, n->layer_count);
    made->macs = onncc_node_macs(node);
    if ((wrong = choose_schedule(s, &l, made)))
        return wrong;
    if (!(made->kernel = add_kernel(s, made->chosen.timing.bytes)))
        return "the program memory of every core that has a stream is full";
    made->chosen.table.padding = l.padding;
    made->chosen.table.shift = l.shift;
    replace_nodes(&l, &s->workshop->body, n->layer_count++);
    return NULL;
}

static void warn(const selection *s)
{
    const network *n = s->network;
    for (const pin *p = s->pins; p; p = p->next)
        if (!p->is_used)
            onncc_report(s->job, &bad_schedule, NULL,
                         "%s, line %d: no layer on the array is named \"%.200s\"",
                         onncc_option_text(s->job, "schedule"), p->line, p->layer);
    if (cores_each(n) < n->settings.cores)
        onncc_report(s->job, &fewer_cores, NULL,
                     "the kernels need %d programs, and the %d streams leave each %d cores",
                     n->program_count, AIE_STREAMS, cores_each(n));
    bool has_floats = false;
    for (size_t i = 0; i < n->layer_count; i++)
        has_floats |= n->layers[i].shape.data == AIE_FLOAT;
    if (has_floats && strcmp(onncc_option_text(s->job, "precision"), "auto") != 0)
        onncc_report(s->job, &stays_float, NULL,
                     "-X precision widens integers, and float layers stay floats");
}

onncc_outcome select_layers(onncc_job *job)
{
    size_t count = 0;
    onncc_node **nodes = list_nodes(job, onncc_job_graph(job), may_begin_layer, &count);
    selection s = {job, network_of(job), onncc_alloc(job, 1, sizeof(workshop)),
                   .names = onncc_alloc(job, count, sizeof(char *))};
    *s.network = (network){settings_of(job), onncc_alloc(job, count, sizeof(placed_layer))};
    s.workshop->job = job;
    s.workshop->settings = &s.network->settings;
    s.code_bytes = (int32_t)fmax(CODE_ROOM / fmax((double)count, 1), LEAST_CODE_BYTES);
    if (!read_pins(job, &s.pins))
        return ONNCC_FAILED;
    count_readers(job);
    for (size_t i = 0; i < count; i++) {
        const char *wrong = take_layer(&s, nodes[i]);
        if (wrong)
            onncc_node_decline(nodes[i], wrong);
    }
    warn(&s);
    return ONNCC_CHANGED;
}
