/* What --quantize asks for. */
#include "eval/builder.h"
#include "import/dataset.h"
#include "passes/passes.h"
#include "quant/layer.h"
#include "quant/passes.h"
#include "quant/sites.h"
#include "support/text.h"

#define LARGEST_HALF 65504

bool is_calibration_table(onncc_job *job, const char *path)
{
    return !file_is_folder(job, path) && !dataset_is_array_file(path);
}

static bool quantise_to_bytes(onncc_job *job)
{
    const char *path = job_setting(job, "calibration");
    const char *method = job_setting(job, "ranges");
    if (!path)
        return FAIL(
            job,
            with_remedy(job, USAGE_REQUEST, "add --calibration DIR, with sample inputs in DIR"),
            NULL, "--quantize int8 needs data to find each tensor's range");
    calibration c = choose_sites(job, job_switch(job, "integer_io"));
    bool known =
        is_calibration_table(job, path)
            ? read_calibration(job, &c, path)
            : measure_sites(job, &c, path,
                            method ? text_word_position(RANGE_METHODS, method) : LEAST_SQUARES);
    job->module->calibration = memory_copy(job, &c, sizeof c);
    return known && insert_quantisation(job, &c);
}

static value *through_half(builder *b, value *x)
{
    return cast(b, cast(b, x, ONNCC_F16), ONNCC_F32);
}

/* Products read and write f16, and sum in f32. A target takes the casts into its own layers. */
static void round_to_halves(onncc_node *node, void *context)
{
    if (!is_float_product(node))
        return;
    builder *b = onncc_builder_before(node);
    for (size_t i = 0; i < node->input_count; i++) {
        value *x = node->inputs[i].value;
        if (x->constant && magnitude(constant_range(x)) > LARGEST_HALF)
            onncc_report(context, QUANT_RANGE, node, "its weights reach %g, which f16 cannot hold",
                         magnitude(constant_range(x)));
        node_set_input(node, i, through_half(b, x));
    }
    onncc_node_replace(node, through_half(b, rebuild(b, node, node_inputs(node))));
}

const onncc_node *first_float_product(const onncc_graph *graph)
{
    ONNCC_EACH_NODE (node, graph)
        if (is_float_product(node))
            return node;
    return NULL;
}

static onncc_outcome quantise_floats(onncc_job *job)
{
    const char *precision = job_setting(job, "quantize");
    if (!precision || job->module->in_halves)
        return ONNCC_UNCHANGED;
    if (!first_float_product(job->module->graph) && !job->device) {
        if (!job->has_arrays || !job_setting(job, "calibration"))
            onncc_report(
                job, QUANT_NOTHING, NULL,
                "--quantize does nothing: the model has no f32 convolution or matrix product "
                "outside a loop or a branch");
        return ONNCC_UNCHANGED;
    }
    job->module->fidelity = QUANTISED;
    if (text_equal(precision, "int8"))
        return quantise_to_bytes(job) ? ONNCC_CHANGED : ONNCC_FAILED;
    graph_walk(job->module->graph, round_to_halves, job);
    return ONNCC_CHANGED;
}

static bool check_calibration(onncc_job *job, const char *path, const char *method)
{
    const char *saved = onncc_format(job, "%s/" CALIBRATION_FILE, path);
    if (file_exists(job, saved) && file_exists(job, onncc_format(job, "%s/report.json", path)))
        return FAIL(
            job,
            with_remedy(job, USAGE_REQUEST,
                        onncc_format(job, "use --calibration %s", text_for_shell(job, saved))),
            NULL, "%s is a bundle, not a folder of samples", path);
    if (method && file_exists(job, path) && is_calibration_table(job, path))
        return FAIL(job, with_remedy(job, USAGE_REQUEST, "leave out --ranges, or give samples"),
                    NULL, "--ranges is for samples, and the table %s has its ranges already", path);
    return true;
}

bool check_quantise_request(onncc_job *job)
{
    const char *precision = job_setting(job, "quantize");
    const char *method = job_setting(job, "ranges");
    const char *path = job_setting(job, "calibration");
    if (precision && !text_has_word("int8 fp16", precision))
        return FAIL(job, with_remedy(job, USAGE_REQUEST, "use --quantize int8 or fp16"), NULL,
                    "there is no precision \"%s\"", precision);
    if (method && !text_has_word(RANGE_METHODS, method))
        return FAIL(job, with_remedy(job, USAGE_REQUEST, "use one of: " RANGE_METHODS), NULL,
                    "there is no method \"%s\" of finding ranges", method);
    if ((method || (path && !job->has_arrays)) && !text_equal(precision, "int8"))
        return FAIL(job, with_remedy(job, USAGE_REQUEST, "add --quantize int8"), NULL,
                    "%s is for quantising to int8", method ? "--ranges" : "--calibration");
    return !path || check_calibration(job, path, method);
}

const onncc_pass quantise_floats_pass = PASS("quantise-floats", .on_module = quantise_floats);
