#include "support/facts.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/job.h"
#include "support/text.h"

static const char questions[] = "kind names inside whole range";

static const char *kind_of(const onncc_job *job, const char *path)
{
    int descriptor = job->host->open_file(job->host->context, path);
    if (descriptor < 0)
        return errno == EACCES ? "denied" : "absent";
    struct stat status;
    bool is_folder = fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode);
    close(descriptor);
    return is_folder ? "folder" : "file";
}

static int by_version(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static const char *names_in(onncc_job *job, const char *path)
{
    int descriptor = job->host->open_file(job->host->context, path);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        close(descriptor);
    if (!folder)
        return "";
    file_names names = {0};
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            PUSH(job, &names, onncc_format(job, "%s", entry->d_name));
    closedir(folder);
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, by_version);
    text listing = {.job = job};
    for (size_t i = 0; i < names.count; i++)
        text_add(&listing, "%s/", names.items[i]);
    return text_string(&listing);
}

static bool is_below(onncc_job *job, const char *path, const char *folder)
{
    return folder &&
           (text_equal(folder, "/") || text_starts_with(path, onncc_format(job, "%s/", folder)));
}

static bool stays_inside(onncc_job *job, const char *owner, const char *location)
{
    const char *folder = path_folder(job, owner);
    const char *real = path_resolve(job, onncc_format(job, "%s/%s", folder, location));
    /* Download caches link both the model and its data into one other folder. */
    const char *real_owner = path_resolve(job, owner);
    return !real || is_below(job, real, path_resolve(job, folder)) ||
           (real_owner && is_below(job, real, path_folder(job, real_owner)));
}

/* A file that no job may read whole has no hash, so that its refusal does not wait for one. */
static const char *hash_of(onncc_job *job, const fact *asked)
{
    int descriptor = job->host->open_file(job->host->context, asked->path);
    if (descriptor < 0)
        return "";
    bool is_whole = asked->ask == ASK_WHOLE;
    struct stat status;
    sha256 hash = {""};
    if (fstat(descriptor, &status) == 0 && (!is_whole || (size_t)status.st_size <= MAX_FILE_BYTES))
        hash = sha256_of_file(descriptor, asked->offset, is_whole ? WHOLE_FILE : asked->size);
    close(descriptor);
    return onncc_format(job, "%s", hash.hex);
}

static const char *answer_here(onncc_job *job, const fact *asked)
{
    switch (asked->ask) {
    case ASK_KIND:
        return kind_of(job, asked->path);
    case ASK_NAMES:
        return names_in(job, asked->path);
    case ASK_INSIDE:
        return stays_inside(job, asked->path, asked->location) ? "yes" : "no";
    default:
        return hash_of(job, asked);
    }
}

static const char *answer_elsewhere(onncc_job *job, const fact *asked)
{
    json_t *object = fact_to_json(job, asked);
    char *request = json_dumps(object, JSON_COMPACT);
    char *reply = request ? job->host->ask(job->host->context, request) : NULL;
    if (!reply)
        memory_exhausted(job);
    const char *answer = onncc_format(job, "%s", reply);
    json_decref(object);
    free(request);
    free(reply);
    return answer;
}

const char *fact_question(onncc_job *job, const fact *asked)
{
    return onncc_format(job, "%d %lld %zu %zu %s%s", (int)asked->ask, (long long)asked->offset,
                        asked->ask == ASK_RANGE ? asked->size : 0, strlen(asked->path), asked->path,
                        asked->location ? asked->location : "");
}

/* A question that gets two answers is recorded twice, so no file system can ever match the job. */
void fact_record(onncc_job *job, fact known)
{
    const char *asked = fact_question(job, &known);
    if (text_equal(table_get(&job->files.answers, asked), known.answer))
        return;
    known.path = onncc_format(job, "%s", known.path);
    known.location = known.location ? onncc_format(job, "%s", known.location) : NULL;
    known.answer = onncc_format(job, "%s", known.answer);
    table_put(job, &job->files.answers, asked, known.answer);
    PUSH(job, &job->files.facts, known);
}

const char *fact_learn(onncc_job *job, fact asked)
{
    const char *earlier =
        job->files.asks_once ? table_get(&job->files.answers, fact_question(job, &asked)) : NULL;
    if (earlier)
        return earlier;
    asked.answer = job->host->ask ? answer_elsewhere(job, &asked) : answer_here(job, &asked);
    fact_record(job, asked);
    return asked.answer;
}

json_t *fact_to_json(onncc_job *job, const fact *known)
{
    json_t *object =
        json_pack("{ss so so* so*}", "ask", text_word_at(job, questions, (int)known->ask), "path",
                  text_json(job, known->path), "location",
                  known->location ? text_json(job, known->location) : NULL, "answer",
                  known->answer ? text_json(job, known->answer) : NULL);
    if (known->ask >= ASK_WHOLE)
        json_object_update_new(object, json_pack("{sI sI}", "offset", (json_int_t)known->offset,
                                                 "bytes", (json_int_t)known->size));
    return object;
}

bool fact_from_json(const json_t *object, fact *known)
{
    const char *ask = NULL;
    json_int_t offset = 0;
    json_int_t size = 0;
    *known = (fact){0};
    if (json_unpack((json_t *)object, "{ss ss s?s s?s s?I s?I}", "ask", &ask, "path", &known->path,
                    "location", &known->location, "answer", &known->answer, "offset", &offset,
                    "bytes", &size) != 0)
        return false;
    int position = text_word_position(questions, ask);
    known->ask = position < 0 ? ASK_KIND : (question)position;
    known->offset = offset;
    known->size = (size_t)size;
    return position >= 0 && offset >= 0 && size >= 0 &&
           (known->ask != ASK_INSIDE || known->location);
}

static json_t *describe_read(onncc_job *job, const char *path, int64_t offset, size_t size,
                             const char *hash)
{
    return json_pack("{so sI sI ss}", "path", text_json(job, path), "offset", (json_int_t)offset,
                     "bytes", (json_int_t)size, "sha256", hash);
}

json_t *facts_as_reads(onncc_job *job, const fact *facts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const fact *known = &facts[i];
        onncc_bytes names = {known->answer, strlen(known->answer)};
        const char *slash = text_ends_with(known->path, "/") ? "" : "/";
        if (known->ask == ASK_NAMES)
            json_array_append_new(list,
                                  describe_read(job, onncc_format(job, "%s%s", known->path, slash),
                                                0, names.size, sha256_of(&names, 1).hex));
        else if (known->ask >= ASK_WHOLE)
            json_array_append_new(
                list, describe_read(job, known->path, known->offset, known->size, known->answer));
    }
    return list;
}
