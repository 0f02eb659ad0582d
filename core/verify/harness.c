/* Running a compiled bundle through its harness, and saying what a failure of that means. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "emit/harness/harness.h"
#include "emit/report.h"
#include "verify/subject.h"

/* The runtime knows its device best, so it may end with a remedy of its own. */
static void report_device(onncc_job *job, const char *errors)
{
    static const char mark[] = "\nremedy: ";
    const char *remedy = strstr(errors, mark);
    const char *words = remedy ? remedy + strlen(mark) : "";
    const char *line = onncc_format(job, "%.*s", (int)strcspn(words, "\n"), words);
    onncc_report(job, remedy ? with_remedy(job, BUNDLE_DEVICE, line) : BUNDLE_DEVICE, NULL, "%.*s",
                 (int)(remedy ? (size_t)(remedy - errors) : strlen(errors)), errors);
}

static json_t *harness_result(const subject *s, int status, const char *output, const char *errors)
{
    onncc_job *job = s->job;
    json_t *result = status < 0 ? NULL : json_loads(output, 0, NULL);
    if (status == 0 && json_is_object(result))
        return result;
    if (member_int(result, "status") == K_BAD_INDEX)
        onncc_report(job, DATA_INDEX, NULL, "an index is out of range");
    else if (status < 0)
        onncc_report(job,
                     with_remedy(job, BUNDLE_RUN, "set TMPDIR to a folder that allows programs"),
                     NULL, "cannot start the bundle's harness: %s", strerror(errno));
    else if (WIFEXITED(status) && WEXITSTATUS(status) == HARNESS_NO_ROOM)
        onncc_report(job, MEMORY_BOARD, NULL, "%.*s", (int)strcspn(errors, "\n"), errors);
    else if (WIFEXITED(status) && WEXITSTATUS(status) == HARNESS_NO_DEVICE)
        report_device(job, errors);
    else if (member_int(result, "status") == K_NO_RESOURCE && !*errors)
        onncc_report(job, BUNDLE_RUN, NULL,
                     "the target's runtime refuses to run the model: its `begin` or a layer "
                     "failed, as when the chip has less memory than the target describes");
    else
        onncc_report(job, BUNDLE_RUN, NULL, "the bundle's harness %s%s%.2000s",
                     WIFSIGNALED(status)
                         ? onncc_format(job, "died: %s", strsignal(WTERMSIG(status)))
                         : "failed",
                     *errors ? "\n" : "", errors);
    json_decref(result);
    return NULL;
}

json_t *subject_run_harness(subject *s, run_settings settings)
{
    onncc_job *job = s->job;
    if (!s->built && !(s->built = subject_build(s)))
        return NULL;
    for (size_t i = 0; i < s->inputs.count; i++) {
        const tensor *input = &s->inputs.stored[i];
        if (!subject_write_raw(s, "input", i,
                               (onncc_bytes){input->data->data, onncc_type_bytes(&input->type)}))
            return NULL;
    }
    const char *arguments[] = {onncc_format(job, "%s/bundle/build/harness", s->scratch),
                               "--in",
                               s->scratch,
                               "--out",
                               s->scratch,
                               "--threads",
                               onncc_format(job, "%lld", (long long)settings.threads),
                               "--repeat",
                               onncc_format(job, "%lld", (long long)settings.repeat),
                               settings.taps      ? "--taps"
                               : settings.profile ? "--profile"
                                                  : NULL,
                               settings.taps ? s->scratch : NULL,
                               NULL};
    const char *output = NULL;
    const char *errors = NULL;
    int status = subject_command(s, arguments, &output, &errors);
    json_t *result = harness_result(s, status, output, errors);
    for (size_t i = 0; result && i < s->outputs.count; i++)
        subject_read_raw(s, "output", i, &s->outputs.stored[i]);
    return result;
}
