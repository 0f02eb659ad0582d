#include "driver/precision.h"

#include "emit/report.h"
#include "onncc/device.h"
#include "quant/passes.h"
#include "support/text.h"

static const char *conversion_for(unsigned precisions)
{
    if (!(precisions & ONNCC_IN_INT8))
        return precisions & ONNCC_IN_F16 ? "use --quantize fp16" : "leave out --quantize";
    return precisions & ONNCC_IN_F16
               ? "use --quantize fp16, or --quantize int8 --calibration DIR"
               : "use --quantize int8 --calibration DIR, with sample inputs in DIR";
}

bool choose_precision(const onncc_target *target)
{
    onncc_job *job = target->job;
    const char *asked = job_setting(job, "quantize");
    unsigned precisions = job->device ? job->device->precisions : target->precisions;
    const onncc_graph *graph = job->module->graph;
    const onncc_node *product = first_float_product(graph);
    bool is_float = product || (job->module->fidelity == FAITHFUL && report_macs(graph) == 0);
    bool implied = !asked && is_float && job->device && precisions & ONNCC_IN_F16;
    unsigned needed = text_equal(asked, "int8") ? ONNCC_IN_INT8
                      : asked || implied        ? ONNCC_IN_F16
                                                : ONNCC_IN_F32;
    job->module->in_halves = job->device && needed & precisions & ONNCC_IN_F16;
    if (implied)
        onncc_report(job, QUANT_IMPLIED, NULL, "floats are computed in f16, as by --quantize fp16");
    bool matters = product || (asked && job->device);
    if (precisions & needed || !matters)
        return true;
    return FAIL(job,
                with_remedy(job, asked ? USAGE_REQUEST : QUANT_NEEDED, conversion_for(precisions)),
                asked ? NULL : product, "the target %s does not compute in %s%s", target->name,
                asked ? asked : "f32", job->device ? " with these options" : "");
}
