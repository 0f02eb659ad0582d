/* The eddo target: its options, and the architecture that they describe. */
#include <string.h>

#include "reader.h"
#include "target.h"

static const onncc_diagnostic no_energy = {
    "eddo.no-energy", ONNCC_ERROR, "give Accelergy's ERT with -X energy=FILE, or --optimize speed"};

static void *allocate(void *job, size_t bytes)
{
    return onncc_alloc(job, 1, bytes);
}

/* False if the option is set, and its file cannot be read. */
static bool read_option(onncc_job *job, reader *r, const char *option)
{
    const char *path = onncc_option_text(job, option);
    onncc_bytes content;
    if (path && !onncc_file_read(job, path, &content))
        return false;
    if (path)
        read_file(r, path, content);
    return true;
}

static void read_preset(onncc_job *job, reader *r)
{
    const char *name = onncc_format(job, "%s.yaml", onncc_option_text(job, "preset"));
    const char *text = onncc_source_text(preset_sources, name);
    read_file(r, name, (onncc_bytes){text, strlen(text)});
}

static void describe(onncc_job *job, onncc_platform *platform)
{
    static const metric metrics[] = {[ONNCC_LEAST_TIME] = MOSTLY_DELAY,
                                     [ONNCC_LEAST_ENERGY] = ENERGY,
                                     [ONNCC_LEAST_PRODUCT] = ENERGY_DELAY};
    onncc_platform_set_chip(
        platform, &(onncc_chip){sizeof(onncc_chip), (double)onncc_option_int(job, "clock"),
                                .host_has_floats = true, .host_has_doubles = true});
    onncc_platform_set_generator(platform, NULL);
    design *d = &state_of(job)->d;
    reader r = {allocate, job, onncc_option_text(job, "constraints")};
    if (!onncc_option_text(job, "arch"))
        read_preset(job, &r);
    if (!read_option(job, &r, "arch") || !read_option(job, &r, "constraints") ||
        !read_option(job, &r, "energy"))
        return;
    d->work = convolution_of(d, &(onncc_layer){.batch = 1, 1, 1, whole_axis(1), whole_axis(1)});
    read_design(&r, d);
    d->most_tiles = (int)onncc_option_int(job, "tiles");
    d->metrics[0] = metrics[onncc_job_goal(job)];
    d->metrics[1] = NO_METRIC;
    const char *energy_file = onncc_option_text(job, "energy");
    if (energy_file && (!d->has_energy || strcmp(section(&r, "ERT")->file, energy_file) != 0))
        refuse(&r, &no_energy, NULL, "%.200s has no `ERT`", energy_file);
    if (!d->has_energy && d->metrics[0] != MOSTLY_DELAY)
        refuse(&r, &no_energy, NULL, "energies are asked for, and no file has an `ERT`");
    if (r.mistake)
        onncc_report(job, r.mistake, NULL, "%s", r.cause);
    else if (r.sizeless)
        onncc_report(job, &no_size, NULL, "%s", r.sizeless);
}

static const onncc_option options[] = {
    {sizeof(onncc_option), "preset", ONNCC_OPTION_CHOICE, "eyeriss",
     "the architecture and its energies, if no file is given", "eyeriss simba grid"},
    {sizeof(onncc_option), "arch", ONNCC_OPTION_FILE, NULL, "an architecture in Timeloop's YAML"},
    {sizeof(onncc_option), "energy", ONNCC_OPTION_FILE, NULL, "its energies, as Accelergy's ERT"},
    {sizeof(onncc_option), "constraints", ONNCC_OPTION_FILE, NULL,
     "further limits on the mappings"},
    {sizeof(onncc_option), "steps", ONNCC_OPTION_INT, "100000", "of the search, for each layer",
     .min = 1000, .max = 100000000},
    {sizeof(onncc_option), "seed", ONNCC_OPTION_INT, "1", "of that search", .max = INT32_MAX},
    {sizeof(onncc_option), "strategy", ONNCC_OPTION_CHOICE, "best",
     "random takes any mapping that fits, to test programs", "best random"},
    {sizeof(onncc_option), "tiles", ONNCC_OPTION_INT, "4",
     "the most that a buffet gets room for; with 1, nothing runs ahead", .min = 1, .max = 4},
    {sizeof(onncc_option), "clock", ONNCC_OPTION_INT, "1000", "in MHz", .min = 1, .max = 100000},
};

int onncc_plugin_register(onncc_registry *registry)
{
    onncc_target *target =
        onncc_target_add(registry, "eddo", "eddo-buffets-cc",
                         "int8 on an accelerator that a Timeloop file describes, with an emulator");
    add_options(target, options, COUNT_OF(options));
    onncc_target_set_precisions(target, ONNCC_IN_INT8);
    onncc_target_set_platform(target, describe);
    onncc_target_set_runtime(target, &(onncc_runtime){sizeof(onncc_runtime), runtime_sources,
                                                      "eddo.h", .state_prefix = "eddo"});
    onncc_target_add_op(target, &layer_op);
    add_pass(target, "eddo-select", select_layers);
    add_emit_pass(target, "eddo-programs", write_plans);
    return ONNCC_ABI_VERSION;
}
