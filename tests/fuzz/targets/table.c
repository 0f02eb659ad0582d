/* Calibration tables for the model table.ir, which is then quantised by them. */
#include "driver/pipeline.h"
#include "fuzz.h"
#include "import/import.h"
#include "quant/sites.h"

/* As a platform with arrays reads a table. */
static bool read_survey(onncc_job *job)
{
    calibration c = {0};
    PUSH(job, &c.surveys, (channel_survey){job->module->graph->inputs.items[0], 1, "x"});
    return read_calibration(job, &c, "table.json");
}

static const char *run(onncc_bytes input)
{
    onncc_job *job = fuzz_job_start("table.json", input);
    json_t *request = json_pack("{ss ss}", "quantize", "int8", "calibration", "table.json");
    job->request = request;
    require(import_model(job, FUZZ_FOLDER "targets/table.ir") && pipeline_legalise(job),
            "the model is sound");
    bool succeeded = read_survey(job) &&
                     pipeline_quantise(&(onncc_target){.job = job, .precisions = ONNCC_IN_INT8});
    const char *outcome = fuzz_job_finish(job, succeeded);
    json_decref(request);
    return outcome;
}

const fuzz_target table_target = {"table", run, mutate_text};
