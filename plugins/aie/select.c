/* Giving the layers of a network to the array, one after another. */
#include <math.h>
#include <string.h>

#include "target.h"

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
    int32_t code_bytes;
} selection;

static settings settings_of(const onncc_job *job)
{
    bool as_vyasa = !option_is(job, "strategy", "best");
    return (settings){.cores = (int32_t)onncc_option_int(job, "cores"),
                      .buffer_bytes = (int32_t)onncc_option_int(job, "buffer"),
                      .least_bytes = option_is(job, "precision", "int32")               ? 4
                                     : as_vyasa || option_is(job, "precision", "int16") ? 2
                                                                                        : 0,
                      .as_vyasa = as_vyasa,
                      .keeps_to_published = option_is(job, "strategy", "baseline"),
                      .tunes_kernel_alone = option_is(job, "tune", "kernel")};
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
    made->is_pinned = pinned;
    while (twin < made &&
           (twin->is_pinned || memcmp((const char *)&twin->shape, (const char *)&made->shape,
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

/* Pools */

/* The host pools bytes with their channels last. Done early, layers read through the transposes. */
static bool is_integer_max_pool(const onncc_node *node)
{
    return onncc_node_is(node, "max_pool") && is_byte(result_type(node)->dtype) &&
           !onncc_node_int(node, "channels_last", 0);
}

static void pool_with_channels_last(onncc_node *pool)
{
    static const char *const lists[] = {"window", "strides", "dilations", "before", "after"};
    onncc_builder *b = onncc_builder_before(pool);
    onncc_attr attrs[COUNT_OF(lists) + 1] = {ONNCC_INT_ATTR("channels_last", 1)};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        attrs[i + 1] = (onncc_attr)ONNCC_INTS_ATTR(lists[i], onncc_node_ints(pool, lists[i]));
    value *x = build_channels_last(b, onncc_node_input(pool, 0));
    onncc_node_replace(pool,
                       build_channels_first(b, onncc_build(b, "max_pool", ONNCC_VALUES(x),
                                                           (onncc_attrs){COUNT_OF(attrs), attrs})));
}

/* Layers */

static bool is_of_interest(const onncc_node *node)
{
    return may_begin_layer(node) || is_integer_max_pool(node);
}

/* A value's note counts the readers that are as glad of channels last. */
static void count_readers(onncc_job *job)
{
    ONNCC_EACH_NODE (node, onncc_job_graph(job)) {
        for (size_t i = 0; is_of_interest(node) && i < onncc_node_input_count(node); i++) {
            value *x = onncc_node_input(node, i);
            size_t *count = onncc_value_note(job, x);
            count = count ? count : onncc_alloc(job, 1, sizeof *count);
            ++*count;
            onncc_value_set_note(job, x, count);
        }
    }
}

static const char *place_layer(selection *s, layer *l, bool is_part)
{
    network *n = s->network;
    placed_layer *made = next_layer(s->job);
    const value *result = result_of(last_node(l));
    const size_t *readers = onncc_value_note(s->job, result);
    const onncc_origin *origin = onncc_node_origin(l->nodes[0], 0);
    l->shape.may_have_channels_last = readers && *readers == onncc_value_use_count(result);
    memcpy(&made->shape, &l->shape, sizeof l->shape);
    made->source = onncc_format(s->job, "%s%s", origin ? origin->name : onncc_node_op(l->nodes[0]),
                                is_part ? ", in part" : "");
    made->name = schedule_name(s->job, n->layers, made);
    made->macs = onncc_node_macs(l->nodes[0]);
    const char *code = NULL;
    const char *wrong = choose_schedule(s, l, made);
    if (wrong || (wrong = build_kernel(&s->workshop->body, &s->workshop->ops, s->job, &code)))
        return wrong;
    if (!(made->kernel = add_kernel(s->job, code, made->chosen.timing.bytes)))
        return "the program memory of every core that has a stream is full";
    made->chosen.table.padding = l->padding;
    made->chosen.table.shift = l->shift;
    replace_nodes(l, &s->workshop->body, n->layer_count++);
    return NULL;
}

static void offer(selection *s, onncc_node *node, bool is_part)
{
    layer l;
    const char *wrong = read_layer(node, &l);
    wrong = wrong ? wrong : place_layer(s, &l, is_part);
    size_t count = 0;
    onncc_node **parts =
        wrong == tile_too_large && !is_part ? split_sum(s->workshop, &l, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (may_begin_layer(parts[i]))
            offer(s, parts[i], true);
    if (wrong && count == 0)
        onncc_node_decline(node, wrong);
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
    if (has_floats && !option_is(s->job, "precision", "auto"))
        onncc_report(s->job, &stays_float, NULL,
                     "-X precision widens integers, and float layers stay floats");
}

onncc_outcome select_layers(onncc_job *job)
{
    size_t count = 0;
    onncc_node **nodes = list_nodes(job, onncc_job_graph(job), is_of_interest, &count);
    selection s = {job, network_of(job), onncc_alloc(job, 1, sizeof(workshop)),
                   .code_bytes =
                       (int32_t)fmax(CODE_ROOM / fmax((double)count, 1), LEAST_CODE_BYTES)};
    *s.network = (network){settings_of(job)};
    s.workshop->job = job;
    s.workshop->settings = &s.network->settings;
    if (!read_pins(job, &s.pins))
        return ONNCC_FAILED;
    count_readers(job);
    for (size_t i = 0; i < count; i++) {
        if (is_integer_max_pool(nodes[i]))
            pool_with_channels_last(nodes[i]);
        else
            offer(&s, nodes[i], false);
    }
    warn(&s);
    return ONNCC_CHANGED;
}
