#include "support/job.h"

#include <time.h>

#include "support/text.h"

void job_start(onncc_job *job, const onncc_host *host)
{
    *job = (onncc_job){.host = host, .stats = json_object()};
}

void job_finish(onncc_job *job)
{
    json_decref(job->stats);
    memory_free_all(job);
}

const char *job_setting(const onncc_job *job, const char *key)
{
    return json_string_value(json_object_get(job->request, key));
}

bool job_switch(const onncc_job *job, const char *key)
{
    return json_is_true(json_object_get(job->request, key));
}

double job_number(const onncc_job *job, const char *key, double fallback)
{
    const json_t *number = json_object_get(job->request, key);
    return number ? json_number_value(number) : fallback;
}

size_t job_error_count(const onncc_job *job)
{
    return job->reported[ONNCC_FATAL] + job->reported[ONNCC_ERROR];
}

void job_progress(const onncc_job *job, const char *step, int percent)
{
    if (job->host->progress)
        job->host->progress(job->host->context, step, percent);
}

double clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void *onncc_job_state(onncc_job *job, size_t size)
{
    if (!job->target_state)
        job->target_state = onncc_alloc(job, 1, size);
    return job->target_state;
}

const char *onncc_option_text(const onncc_job *job, const char *name)
{
    return table_get(&job->options, name);
}

/* Numbers and switches have defaults, so one without a setting is misspelt. */
static const char *declared_setting(const onncc_job *job, const char *name)
{
    const char *setting = onncc_option_text(job, name);
    if (!setting)
        onncc_report((onncc_job *)job, PLUGIN_MISUSE, NULL,
                     "the target %s reads the option \"%s\", which it does not declare",
                     job->target_name, name);
    return setting;
}

int64_t onncc_option_int(const onncc_job *job, const char *name)
{
    const char *setting = declared_setting(job, name);
    int64_t number = 0;
    return setting && text_to_int(setting, &number) ? number : 0;
}

bool onncc_option_bool(const onncc_job *job, const char *name)
{
    return text_equal(declared_setting(job, name), "true");
}

void onncc_stat_add(onncc_job *job, const char *name, int64_t amount)
{
    json_int_t total = json_integer_value(json_object_get(job->stats, name)) + amount;
    json_object_set_new(job->stats, name, json_integer(total));
}

const char *onncc_job_name(const onncc_job *job)
{
    return job->bundle_name ? job->bundle_name : "model";
}
