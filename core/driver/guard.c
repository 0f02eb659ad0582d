/* The conformance kit's job on a bundle that has just run in a scratch folder. It links the same
 * objects with emit/harness/guard.c, and runs them again. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "driver/methods.h"
#include "driver/target.h"
#include "emit/folder.h"
#include "emit/template.h"
#include "mapping/platform.h"
#include "memory/plan.h"
#include "support/text.h"
#include "verify/subject.h"

static bool is_far(const onncc_job *job, size_t level)
{
    return level && job->platform && job->platform->memories[ONNCC_FAR].level == level;
}

/* Returns where the level's last buffer ends. */
static json_int_t list_buffers(const subject *s, size_t level, text *rows)
{
    json_int_t end = 0;
    size_t index = 0;
    json_t *buffer = NULL;
    json_array_foreach (json_object_get(s->report, "buffers"), index, buffer) {
        const char *name = NULL;
        json_int_t offset = 0, bytes = 0, first = 0, last = 0;
        json_unpack(buffer, "{ss sI sI sI sI}", "level", &name, "offset", &offset, "bytes", &bytes,
                    "first", &first, "last", &last);
        if (!text_equal(name, s->job->memories->levels.items[level].name))
            continue;
        text_add(rows, "    {%zu, %lld, %lld, %lld, %lld},\n", level, offset, bytes, first, last);
        end = offset + bytes > end ? offset + bytes : end;
    }
    return end;
}

static bool write_sources(const subject *s, const char *work)
{
    onncc_job *job = s->job;
    text levels = {.job = job};
    text buffers = {.job = job};
    for (size_t i = 0; i < job->memories->levels.count; i++)
        text_add(&levels, "    {\"%s\", %lld},\n", job->memories->levels.items[i].name,
                 is_far(job, i) ? 0 : list_buffers(s, i, &buffers));
    table keys = template_keys(job);
    table_put(job, &keys, "levels", text_string(&levels));
    table_put(job, &keys, "buffers", text_string(&buffers));
    template_write(job, "guarded.c.in", &keys, "guarded.c");
    for (const char *const *name = (const char *[]){"guard.c", "guard.h", "harness.h", NULL}; *name;
         name++)
        write_text(job, *name, onncc_source_text(bundle_sources, *name));
    return folder_commit(job, work, RESULTS_MANIFEST);
}

static bool link_guard(const subject *s, const char *work)
{
    const char *output = NULL;
    const char *errors = NULL;
    const char *objects = "HARNESS=build/guard.o build/guarded.o";
    /* They are compiled for each model, as its own code is. */
    const char *flags = "--eval=$(HARNESS): TARGET_FLAGS += $(MODEL_CFLAGS)";
    const char *make[] = {"make", "-sC",           work, "BUILD=build", objects,
                          flags,  "build/harness", NULL};
    return subject_command(s, make, &output, &errors) == 0 ||
           FAIL(s->job, BUNDLE_BUILD, NULL, "the guard does not build:\n%.4000s", errors);
}

static void run_guard(const subject *s, json_t *result)
{
    onncc_job *job = s->job;
    const char *work = onncc_format(job, "%s/bundle", s->scratch);
    if (file_exists(job, onncc_format(job, "%s/main/run-board", s->folder))) {
        json_object_set_new(result, "obstacle",
                            json_string("the guard does not run on an emulated processor"));
        return;
    }
    if (!write_sources(s, work) || !link_guard(s, work))
        return;
    const char *guard[] = {onncc_format(job, "%s/build/harness", work), s->scratch, NULL};
    const char *output = NULL;
    const char *errors = NULL;
    int status = subject_command(s, guard, &output, &errors);
    if (status == 0)
        return;
    onncc_report(job, BUNDLE_STRAYS, NULL, "%.2000s",
                 status < 0            ? strerror(errno)
                 : WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                       : errors);
    json_object_set_new(result, "command",
                        text_json(job, onncc_format(job, "%s %s", text_for_shell(job, guard[0]),
                                                    text_for_shell(job, guard[1]))));
}

void method_guard(onncc_job *job, json_t *result)
{
    subject s = {
        .job = job, .folder = job_required(job, "bundle"), .scratch = job_required(job, "scratch")};
    if (s.folder && s.scratch && target_activate(job) && subject_open(&s))
        run_guard(&s, result);
    json_decref(s.report);
}
