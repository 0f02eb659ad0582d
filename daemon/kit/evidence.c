/* The checks that look at every trial: determinism, memory, and the estimate. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "daemon/kit/exam.h"

enum { ESTIMATE_TOLERANCE_PERCENT = 20 };
enum { MOST_VARIABLES = 32, HASH_COLUMNS = 66 };

#define EACH_TRIAL(e, trial)                                                               \
    for (size_t trial##_index = 0; ((trial) = json_array_get((e)->trials, trial##_index)); \
         trial##_index++)

static verdict without_evidence(const exam *e)
{
    return e->has_hung ? AFTER_A_HANG
                       : (verdict){SKIPPED, e->absent_device ? e->absent_device
                                                             : "no layer of the target's ran"};
}

static const char *bundles(exam *e, size_t count)
{
    return exam_text(e, "%zu bundle%s", count, count == 1 ? "" : "s");
}

/* Determinism */

/* It keeps only what a worker may need to start. Fresh memory is not zero, and large blocks come in
 * the opposite order of addresses. */
static void make_strange_environment(char **variables)
{
    static char heap[] = "GLIBC_TUNABLES=glibc.malloc.perturb=90:glibc.malloc.tcache_count=0:"
                         "glibc.malloc.mmap_threshold=4096";
    static char *const strange[] = {
        heap,           "TZ=FAR-13:45", "LC_ALL=C.UTF-8", "HOME=/nowhere", "USER=nobody-else",
        "PATH=/nowhere"};
    size_t count = sizeof strange / sizeof *strange;
    memcpy(variables, strange, sizeof strange);
    for (char **each = environ; *each && count + 1 < MOST_VARIABLES; each++)
        if (strncmp(*each, "LD_", 3) == 0 || strstr(*each, "SAN_OPTIONS="))
            variables[count++] = *each;
    variables[count] = NULL;
}

/* name -> hash */
static json_t *read_manifest(exam *e, const char *bundle)
{
    json_t *hashes = exam_keep(e, json_object());
    FILE *file = fopen(exam_text(e, "%s/.onncc-files", bundle), "re");
    for (char line[HASH_COLUMNS + 4096]; file && fgets(line, sizeof line, file);)
        if (strlen(line) > HASH_COLUMNS)
            json_object_set_new(
                hashes,
                exam_text(e, "%.*s", (int)strcspn(line + HASH_COLUMNS, "\n"), line + HASH_COLUMNS),
                json_stringn(line, HASH_COLUMNS));
    if (file)
        fclose(file);
    return hashes;
}

static const char *first_unmatched(json_t *hashes, const json_t *others)
{
    const char *name = NULL;
    const json_t *hash = NULL;
    json_object_foreach (hashes, name, hash)
        if (!json_equal(hash, json_object_get(others, name)))
            return name;
    return NULL;
}

static verdict compile_again(exam *e, const json_t *trial, char **environment)
{
    const char *folder = rpc_field(trial, "folder");
    json_t *elsewhere = json_pack("{ss ss ss si}", "cwd", folder, "model", "model.ir", "output",
                                  "again", "umask", 077);
    const json_t *error = error_of(exam_keep(
        e, step_call(e->steps, "compile", exam_params(e, trial, elsewhere), environment)));
    if (error)
        return (verdict){
            FAILED,
            exam_text(e, "with another environment and heap, %s", rpc_field(error, "message")),
            exam_text(e, "MALLOC_PERTURB_=90 %s --no-daemon --no-cache",
                      exam_command(e, trial, "submit"))};
    const char *both[] = {exam_text(e, "%s/bundle", folder), exam_text(e, "%s/again", folder)};
    json_t *hashes[] = {read_manifest(e, both[0]), read_manifest(e, both[1])};
    const char *name = first_unmatched(hashes[0], hashes[1]);
    if (!name && !(name = first_unmatched(hashes[1], hashes[0])))
        return (verdict){PASSED};
    return (verdict){
        FAILED, exam_text(e, "%s differs when the same model is compiled again elsewhere", name),
        exam_text(e, "diff -r %s %s", exam_quote(e, both[0]), exam_quote(e, both[1]))};
}

verdict check_determinism(exam *e)
{
    if (e->has_hung || !json_array_size(e->trials))
        return e->has_hung ? AFTER_A_HANG : (verdict){SKIPPED, "no model was compiled"};
    char *environment[MOST_VARIABLES];
    make_strange_environment(environment);
    /* Even a clock that counts seconds has moved since the first compilations. */
    for (time_t start = time(NULL); time(NULL) == start;)
        usleep(20000);
    const json_t *trial = NULL;
    EACH_TRIAL(e, trial)
    {
        verdict found = compile_again(e, trial, environment);
        if (found.outcome != PASSED)
            return found;
    }
    return (verdict){
        PASSED,
        exam_text(e, "another process, folder, time, environment and heap change nothing, in %s",
                  bundles(e, json_array_size(e->trials)))};
}

/* Memory */

static verdict check_levels(exam *e, const json_t *trial)
{
    const json_t *memory = json_object_get(json_object_get(trial, "report"), "memory");
    size_t index = 0;
    const json_t *level = NULL;
    json_array_foreach (json_object_get(memory, "levels"), index, level) {
        json_int_t used = json_integer_value(json_object_get(level, "used"));
        const json_t *capacity = json_object_get(level, "capacity");
        if (json_is_integer(capacity) && used > json_integer_value(capacity))
            return (verdict){FAILED,
                             exam_text(e, "a bundle uses %lld bytes of %s, which has %lld", used,
                                       rpc_field(level, "name"), json_integer_value(capacity)),
                             exam_command(e, trial, "submit")};
    }
    return (verdict){PASSED};
}

static verdict run_guarded(exam *e, const json_t *trial)
{
    const char *folder = rpc_field(trial, "folder");
    json_t *more = json_pack("{so so}", "bundle", rpc_text("%s/bundle", folder), "scratch",
                             rpc_text("%s/run", folder));
    const json_t *result = exam_call(e, "guard", exam_params(e, trial, more));
    if (error_of(result))
        return (verdict){FAILED, .reproduction = rpc_field(result, "command"),
                         .error = error_of(result)};
    return (verdict){rpc_field(result, "obstacle") ? SKIPPED : PASSED,
                     rpc_field(result, "obstacle")};
}

verdict check_memory(exam *e)
{
    size_t guarded = 0;
    const json_t *trial = NULL;
    EACH_TRIAL(e, trial)
    {
        verdict found = check_levels(e, trial);
        if (found.outcome == PASSED && json_object_get(trial, "run") && !e->has_hung) {
            found = run_guarded(e, trial);
            guarded++;
        }
        if (found.outcome != PASSED)
            return found;
    }
    return guarded
               ? (verdict){PASSED,
                           exam_text(
                               e, "every level fits, and every layer keeps to its buffers, in %s",
                               bundles(e, guarded))}
               : without_evidence(e);
}

/* The estimate */

typedef struct {
    const json_t *trial;
    double estimated, simulated, error;
    bool has_layers; /* that are not the host's */
} timing;

/* A simulator is told the host's share, so that would only hide the rest's error. */
static timing timing_of(const json_t *trial)
{
    timing found = {trial};
    found.simulated = json_number_value(json_object_get(json_object_get(trial, "run"), "cycles"));
    size_t index = 0;
    const json_t *layer = NULL;
    json_array_foreach (json_object_get(json_object_get(trial, "report"), "layers"), index, layer) {
        double cycles = json_number_value(json_object_get(layer, "cycles"));
        found.estimated += is_accelerated(layer) ? cycles : 0;
        found.simulated -= is_accelerated(layer) ? 0 : cycles;
        found.has_layers |= is_accelerated(layer);
    }
    found.error = found.simulated > 0 ? fabs(found.estimated / found.simulated - 1) : INFINITY;
    return found;
}

verdict check_estimate(exam *e)
{
    if (!json_is_true(json_object_get(e->survey, "simulates")))
        return (verdict){NOT_APPLICABLE, "the target runs natively, and makes no estimate"};
    timing worst = {0};
    const json_t *trial = NULL;
    EACH_TRIAL(e, trial)
    {
        timing found = timing_of(trial);
        if (json_object_get(trial, "run") && found.has_layers &&
            (!worst.trial || found.error > worst.error))
            worst = found;
    }
    if (!worst.trial)
        return without_evidence(e);
    if (100 * worst.error <= ESTIMATE_TOLERANCE_PERCENT)
        return (verdict){PASSED,
                         exam_text(e, "at most %.1f%% from the simulated cycles; %d%% is allowed",
                                   100 * worst.error, ESTIMATE_TOLERANCE_PERCENT)};
    return (verdict){
        FAILED,
        exam_text(e, "%s is estimated at %.0f cycles and simulated in %.0f; %d%% is allowed",
                  rpc_field(worst.trial, "claim"), worst.estimated, worst.simulated,
                  ESTIMATE_TOLERANCE_PERCENT),
        exam_command(e, worst.trial, "run -vv")};
}
