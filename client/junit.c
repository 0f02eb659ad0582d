#include "client/junit.h"

#include <err.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "client/commands.h"
#include "client/print.h"
#include "rpc/message.h"
#include "rpc/show.h"

/* A forgotten file name would otherwise cost the model that follows the flag. */
static bool holds_something_else(const char *path)
{
    struct stat status;
    FILE *old = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!old)
        return false;
    char start[512] = "";
    bool is_other = fread(start, 1, sizeof start - 1, old) > 0 && !strstr(start, "<testsuite");
    fclose(old);
    return is_other;
}

static void make_folders_above(const char *path)
{
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path) < (int)sizeof folder)
            mkdir(folder, 0777);
}

FILE *junit_open(const arguments *given)
{
    const char *path = rpc_field(given->own, "junit");
    if (!path)
        return NULL;
    if (holds_something_else(path))
        errx(EXIT_MISUSED,
             "--junit would overwrite %s, which is no JUnit report; name another file",
             printable(path));
    make_folders_above(path);
    FILE *file = fopen(path, "we");
    if (!file)
        err(EXIT_MISUSED, "--junit cannot write %s", printable(path));
    return file;
}

/* For an attribute or an element. XML has no way to write most control characters, or U+FFFE and
 * U+FFFF. */
static void put_text(FILE *file, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)(text ? text : ""); *at; at++) {
        if (strchr("<>&\"\t\n\r", *at)) {
            fprintf(file, "&#%d;", *at);
        } else if (*at < ' ') {
            fprintf(file, "\\x%02x", *at);
        } else if (at[0] == 0xef && at[1] == 0xbf && at[2] >= 0xbe) {
            fputs("&#xfffd;", file);
            at += 2;
        } else {
            putc(*at, file);
        }
    }
}

/* Nothing, if `text` is NULL. */
static void put_between(FILE *file, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    fputs(before, file);
    put_text(file, text);
    fputs(after, file);
}

static void put_diagnostics(FILE *file, const json_t *job)
{
    size_t index = 0;
    const json_t *each = NULL;
    json_array_foreach (json_object_get(job, "diagnostics"), index, each) {
        put_between(file, "", rpc_field(each, "level"), ": ");
        put_between(file, "", rpc_field(each, "file"), ":");
        if (rpc_field(each, "file"))
            fprintf(file, "%.0f:%.0f: ", number(each, "line"), number(each, "column"));
        put_between(file, "node \"", rpc_field(each, "node"), "\": ");
        put_text(file, rpc_field(each, "message"));
        put_between(file, " [", rpc_field(each, "id"), "]\n");
        put_between(file, "  remedy: ", rpc_field(each, "remedy"), "\n");
    }
}

static void put_figure(FILE *file, const json_t *object, const char *key, const char *name)
{
    if (json_is_integer(json_object_get(object, key)))
        fprintf(file, "%s=%lld\n", name, json_integer_value(json_object_get(object, key)));
}

static void put_figures(FILE *file, const json_t *job)
{
    put_between(file, "bundle=", rpc_field(job, "bundle"), "\n");
    put_figure(file, json_object_get(job, "estimate"), "cycles", "estimated_cycles");
    put_figure(file, job, "cycles", "simulated_cycles");
    put_figure(file, json_object_get(job, "memory"), "weight_bytes", "weight_bytes");
    put_figure(file, json_object_get(job, "memory"), "arena_bytes", "arena_bytes");
    if (json_object_get(job, "layer_counts"))
        fprintf(file, "host_layers=%.0f\n", number(json_object_get(job, "layer_counts"), "host"));
}

/* A refusal is the model's failure. Wrong usage and a broken service are errors. */
static void put_case(FILE *file, const char *action, const json_t *job)
{
    const char *verdict = exit_status(job) == EXIT_DONE      ? "system-err"
                          : exit_status(job) == EXIT_REFUSED ? "failure"
                                                             : "error";
    fprintf(file, "    <testcase classname=\"onncc.%s", action);
    put_between(file, ".", rpc_field(job, "target"), "");
    put_between(file, "\" name=\"", rpc_field(job, "model"), "");
    put_between(file, " for ", rpc_field(job, "target"), "");
    fprintf(file, "\" time=\"%.3f\">\n", number(job, "seconds"));
    if (exit_status(job) != EXIT_DONE || json_array_size(json_object_get(job, "diagnostics"))) {
        fprintf(file, "      <%s", verdict);
        put_between(file, " type=\"", rpc_field(first_error(job), "id"), "\"");
        put_between(file, " message=\"", rpc_field(first_error(job), "message"), "\"");
        fputs(">", file);
        put_diagnostics(file, job);
        fprintf(file, "</%s>\n", verdict);
    }
    fputs("      <system-out>", file);
    put_figures(file, job);
    fputs("</system-out>\n    </testcase>\n", file);
}

/* A command with one job, or one that failed before it had any, is one case. */
static json_t *list_jobs_of(const arguments *given, const json_t *result, double seconds)
{
    if (json_object_get(result, "results"))
        return json_incref(json_object_get(result, "results"));
    json_t *job = json_pack("{so sO* sf}", "model", rpc_text("%s", given->operands[0]), "target",
                            json_object_get(given->params, "target"), "seconds", seconds);
    json_object_update_missing(job, (json_t *)result);
    if (given->command->options & RUNNING) /* whose bundle may be gone */
        json_object_del(job, "bundle");
    return json_pack("[o]", job);
}

bool junit_write(FILE *file, const arguments *given, const json_t *result, double seconds)
{
    json_t *jobs = list_jobs_of(given, result, seconds);
    size_t counts[EXIT_FAILED + 1] = {0};
    for (size_t i = 0; i < json_array_size(jobs); i++)
        counts[exit_status(json_array_get(jobs, i))]++;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", file);
    for (const char *const *tag = (const char *[]){"<testsuites", "  <testsuite", NULL}; *tag;
         tag++)
        fprintf(
            file,
            "%s name=\"onncc %s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\">\n",
            *tag, given->command->name, json_array_size(jobs), counts[EXIT_REFUSED],
            counts[EXIT_MISUSED] + counts[EXIT_FAILED], seconds);
    for (size_t i = 0; i < json_array_size(jobs); i++)
        put_case(file, given->command->name, json_array_get(jobs, i));
    fputs("  </testsuite>\n</testsuites>\n", file);
    json_decref(jobs);
    bool written = !ferror(file);
    written &= fclose(file) == 0;
    if (!written)
        warn("--junit cannot write %s", field(given->own, "junit"));
    return written;
}
