/* The job: the one place where the library keeps state. */
#ifndef CORE_SUPPORT_JOB_H
#define CORE_SUPPORT_JOB_H

#include <jansson.h>

#include "onncc/host.h"
#include "support/diagnostics.h"
#include "support/files.h"
#include "support/memory.h"
#include "support/table.h"

struct onncc_job {
    const onncc_host *host;
    job_memory memory;
    job_files files;

    int verbosity;
    VECTOR(diagnostic) diagnostics;
    size_t reported[ONNCC_DEBUG + 1];

    const json_t *request;
    table options; /* name -> text */
    json_t *stats;
    void *target_state;

    /* Each of these belongs to a later folder. */
    struct module *module;
    struct pass_manager *passes;
    struct bindings *bindings;
    struct memory_system *memories;
    struct onncc_platform *platform; /* NULL if the target describes none */

    const struct onncc_device *device; /* NULL unless that platform has one */
    /* What the platform's products need of the quantiser. */
    bool gives_only_bytes; /* as a device's and an array's do */
    bool has_arrays;
    const char *target_name, *bundle_name;
};

void job_start(onncc_job *job, const onncc_host *host);
void job_finish(onncc_job *job);

/* A parameter of the request. One that is absent reads as NULL, false or the fallback. */
const char *job_setting(const onncc_job *job, const char *key);
bool job_switch(const onncc_job *job, const char *key);
double job_number(const onncc_job *job, const char *key, double fallback);

size_t job_error_count(const onncc_job *job);
void job_progress(const onncc_job *job, const char *step, int percent);
/* For durations that are shown to people. Nothing that is written to a bundle may depend on it. */
double clock_ms(void);

#endif
