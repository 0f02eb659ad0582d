/* A backend of passes and operators, beside the starter's platform. It calls the SDK from each
 * phase, with each kind of pass. */
#include <math.h>

#include <onncc/terse.h>

static const onncc_diagnostic greeting = {"veteran.greeting", ONNCC_WARNING, NULL};

static const char *infer(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    return result->dtype == ONNCC_F32 ? NULL : "it takes f32";
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_write_line(w, "const float *x = %s;", onncc_write_address(w, onncc_node_input(node, 0)));
    onncc_write_line(w, "float *y = %s, *floor = %s;", onncc_write_address(w, result_of(node)),
                     onncc_write_scratch(w, node));
    onncc_write_line(w, "*floor = %s;", onncc_write_real(w, onncc_node_real(node, "floor", NAN)));
    onncc_write_line(w, "for (int i = 0; i < %d; i++)", (int)elements_of(result_of(node)));
    onncc_write_line(w, "    y[i] = x[i] < *floor ? *floor : x[i];");
}

static size_t scratch_bytes(const onncc_node *node)
{
    return (size_t)cell_of(result_type(node)->dtype);
}

static bool overwrites(const onncc_node *node, size_t input)
{
    return input < onncc_node_input_count(node);
}

static onncc_outcome claim(onncc_job *job, onncc_node *node)
{
    if (!onncc_node_is(node, "clamp") || onncc_node_real(node, "max", INFINITY) != INFINITY ||
        !onncc_option_bool(job, "claim"))
        return ONNCC_UNCHANGED;
    onncc_stat_add(job, "claimed", 1);
    double floor = onncc_node_real(node, "min", -INFINITY);
    return replace(node, onncc_build(onncc_builder_before(node), "veteran.floor",
                                     ONNCC_VALUES(onncc_node_input(node, 0)),
                                     ONNCC_ATTRS(ONNCC_REAL_ATTR("floor", floor))));
}

static onncc_outcome count_products(onncc_job *job, onncc_graph *graph)
{
    ONNCC_EACH_NODE (node, graph)
        onncc_stat_add(job, "macs", onncc_node_macs(node));
    return ONNCC_UNCHANGED;
}

static onncc_outcome see_region(onncc_job *job, onncc_region region)
{
    *(bool *)onncc_job_state(job, sizeof(bool)) |= region.first && region.last;
    return ONNCC_UNCHANGED;
}

static onncc_outcome check_plan(onncc_job *job)
{
    bool saw_region = *(bool *)onncc_job_state(job, sizeof(bool));
    onncc_stat_add(job, "planned", saw_region && onncc_job_arena_bytes(job) > 0);
    return ONNCC_UNCHANGED;
}

static onncc_outcome add_files(onncc_job *job)
{
    onncc_text note = {.job = job};
    onncc_text_add(&note, "%s at %d MHz\n", onncc_job_name(job),
                   (int)onncc_option_int(job, "clock"));
    onncc_file_append(job, "note.txt", (onncc_bytes){note.chars, note.length});
    onncc_bundle_append_header(job, onncc_template_fill(job, "#define @NAME@_VETERAN 1\n"));
    onncc_report(job, &greeting, NULL, "from ABI %d", ONNCC_ABI_VERSION);
    return ONNCC_UNCHANGED;
}

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target = onncc_target_add(registry, "veteran", "veteran-none-cc", "from 1.0");
    onncc_target_set_precisions(target, ONNCC_IN_F32);
    onncc_target_set_host(target, "native");
    onncc_target_add_memory(target, &(onncc_memory){sizeof(onncc_memory), "tcm", 256});
    add_switch(target, "claim", "take clamps");
    onncc_target_add_option(target, &(onncc_option){sizeof(onncc_option), "clock", ONNCC_OPTION_INT,
                                                    "100", "in MHz", .min = 1, .max = 1000});
    onncc_target_add_op(target, &(onncc_op_def){sizeof(onncc_op_def), "veteran.floor", 1, 1, infer,
                                                .emit = emit, .scratch_bytes = scratch_bytes,
                                                .overwrites = overwrites});
    add_pass(target, "veteran-claim", claim);
    add_core_pass(target, "sink-transposes");
    add_core_pass(target, "inline-composites");
    add_core_pass(target, "remove-dead");
    add_graph_pass(target, "veteran-count", count_products);
    const onncc_pass later[] = {
        [ONNCC_SCHEDULE] = {sizeof(onncc_pass), "veteran-regions", .on_region = see_region},
        [ONNCC_ALLOCATE] = {sizeof(onncc_pass), "veteran-plan", "arena", .on_module = check_plan},
        [ONNCC_EMIT] = {sizeof(onncc_pass), "veteran-files", .on_module = add_files},
    };
    for (onncc_phase phase = ONNCC_SCHEDULE; phase <= ONNCC_EMIT; phase++)
        onncc_target_add_pass(target, phase, &later[phase]);
    return ONNCC_ABI_VERSION;
}
