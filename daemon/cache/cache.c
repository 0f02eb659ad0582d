/* A job's key does not say which other files it will read. So, as in ccache, a key names an index,
 * which lists what each of the last few jobs with that key turned out to depend on. The first of
 * those candidates that still holds names a result. Both caches keep the same two kinds of entry.
 *
 * Whoever compiles holds a claim on the key. An identical job, of any daemon, waits for it and then
 * looks again. Only results that are done are kept, and no fault of a cache fails a job. */
#include "daemon/cache/cache.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/cache/explain.h"
#include "daemon/cache/shared.h"
#include "daemon/cache/store.h"
#include "daemon/descriptor.h"
#include "daemon/library.h"
#include "daemon/translate.h"
#include "rpc/message.h"

enum { MAX_CANDIDATES = 8 };

typedef enum { LOCAL, SHARED } place;

typedef struct {
    worker *owner;
    store local;
    shared_cache shared;
    json_t *identity; /* the result of the library's method `identify` */
    struct stat plugin;
    entry_name index;
    json_t *changed; /* why the latest candidate did not hold; may be NULL */
    bool has_waited, has_warned;
} lookup;

static void warn_once(lookup *search, const char *cause, const char *remedy)
{
    if (!search->has_warned)
        worker_remark(
            search->owner, "warning", "cache.local",
            rpc_text("the cache in %s: %s", rpc_field(search->owner->params, "cache"), cause),
            remedy);
    search->has_warned = true;
}

static void warn_of_failure(lookup *search, const char *cause)
{
    warn_once(search, cause,
              "the result was not kept; make room there, set ONNCC_CACHE_DIR, or add --no-cache");
}

static void discard(lookup *search, place where, const entry_name *name)
{
    if (where == SHARED) {
        shared_report_damage(&search->shared);
        return;
    }
    store_remove(&search->local, name);
    warn_once(search, "an entry was damaged, and has been removed",
              "if this goes on, check the disk");
}

/* Returns the entry's record, or NULL. The caller closes `*entry`. */
static json_t *fetch(lookup *search, place where, const entry_name *name, int *entry)
{
    *entry = where == SHARED ? shared_get(&search->shared, name) : store_get(&search->local, name);
    json_t *record = *entry < 0 ? NULL : entry_record(*entry, name);
    if (*entry >= 0 && !record)
        discard(search, where, name);
    return record;
}

static bool put(lookup *search, place where, const entry_name *name, int entry)
{
    if (where == SHARED)
        return shared_put(&search->shared, name, entry);
    if (store_put(&search->local, name, entry))
        return true;
    if (errno == EFBIG)
        warn_once(search, "this result is larger than all of it", "raise cache.size_mb");
    else
        warn_of_failure(search, strerror(errno));
    return false;
}

/* The latest comes first. */
static json_t *fetch_candidates(lookup *search, place where)
{
    int entry = -1;
    json_t *candidates = fetch(search, where, &search->index, &entry);
    descriptor_close(entry);
    return candidates;
}

static entry_name result_name(const lookup *search, const json_t *dependencies)
{
    return entry_name_for(json_pack("[sO]", search->index.text, dependencies), RESULT_SUFFIX);
}

static void keep(lookup *search, place where, json_t *dependencies, int entry)
{
    entry_name name = result_name(search, dependencies);
    if (!put(search, where, &name, entry))
        return;
    json_t *earlier = fetch_candidates(search, where);
    json_t *candidates = json_pack("[O]", dependencies);
    for (size_t i = 0; i < json_array_size(earlier) && json_array_size(candidates) < MAX_CANDIDATES;
         i++)
        if (!json_equal(json_array_get(earlier, i), dependencies))
            json_array_append(candidates, json_array_get(earlier, i));
    int index = entry_of_record(&search->index, candidates);
    if (index >= 0)
        put(search, where, &search->index, index);
    else
        warn_of_failure(search, strerror(errno));
    descriptor_close(index);
    json_decref(candidates);
    json_decref(earlier);
}

static json_t *take_result(lookup *search, place where, json_t *dependencies)
{
    entry_name name = result_name(search, dependencies);
    int entry = -1;
    json_t *kept = fetch(search, where, &name, &entry);
    json_t *result = kept ? translate_deliver(search->owner, kept, entry) : NULL;
    if (kept && !result)
        discard(search, where, &name);
    if (result && where == SHARED)
        keep(search, LOCAL, dependencies, entry);
    descriptor_close(entry);
    json_decref(kept);
    return result;
}

/* NULL on a miss. */
static json_t *look_in(lookup *search, place where)
{
    json_t *candidates = fetch_candidates(search, where);
    if (!candidates)
        return NULL;
    json_object_set_new(search->identity, "candidates", candidates);
    json_t *recalled = library_call(&search->owner->host, "recall", search->identity);
    const json_t *match = json_object_get(recalled, "match");
    json_t *result =
        match ? take_result(search, where,
                            json_array_get(candidates, (size_t)json_integer_value(match)))
              : NULL;
    if (json_object_get(result, "bundle"))
        json_object_set(result, "reads", json_object_get(recalled, "reads"));
    if (!match && !search->changed)
        search->changed = json_incref(json_object_get(recalled, "changed"));
    json_decref(recalled);
    return result;
}

static struct stat plugin_status(const worker *self)
{
    struct stat status = {0};
    if (rpc_field(self->params, "plugin"))
        stat(rpc_field(self->params, "plugin"), &status);
    return status;
}

/* Otherwise the code that was hashed need not be the code that ran. */
static bool plugin_is_unchanged(const lookup *search)
{
    struct stat now = plugin_status(search->owner);
    return now.st_ino == search->plugin.st_ino &&
           now.st_ctim.tv_sec == search->plugin.st_ctim.tv_sec &&
           now.st_ctim.tv_nsec == search->plugin.st_ctim.tv_nsec;
}

static void seal_and_keep(lookup *search, const json_t *result, json_t *dependencies, int archive)
{
    json_t *record = json_copy((json_t *)result);
    for (const char *const *key =
             (const char *[]){"dependencies", "bundle", "reads", "launch", NULL};
         *key; key++)
        json_object_del(record, *key);
    entry_name name = result_name(search, dependencies);
    if (entry_seal(archive, &name, record)) {
        keep(search, LOCAL, dependencies, archive);
        store_let_go(&search->local, &search->index);
        keep(search, SHARED, dependencies, archive);
    } else {
        warn_of_failure(search, strerror(errno));
    }
    json_decref(record);
}

/* A bundle from elsewhere arrives in memory, so that it does not depend on room in the cache. */
static json_t *translate_and_keep(lookup *search)
{
    worker *self = search->owner;
    int archive = translate_is_remote(self) ? descriptor_new() : store_draft(&search->local);
    if (archive < 0) {
        warn_of_failure(search, strerror(errno));
        return translate_job(self, -1);
    }
    json_t *result = translate_job(self, archive);
    json_t *dependencies = json_object_get(result, "dependencies");
    if (rpc_field(result, "archive_error"))
        warn_of_failure(search, rpc_field(result, "archive_error"));
    else if (dependencies && rpc_field_is(result, "status", "done") && plugin_is_unchanged(search))
        seal_and_keep(search, result, dependencies, archive);
    descriptor_close(archive);
    return result;
}

static void claim(lookup *search)
{
    if (store_claim(&search->local, &search->index, false))
        return;
    search->has_waited = true;
    worker_enter(search->owner, JOB_DUPLICATE);
    store_claim(&search->local, &search->index, true);
    worker_enter(search->owner, JOB_RUNNING);
}

static outcome find_or_make(lookup *search, json_t **result)
{
    if ((*result = look_in(search, LOCAL)))
        return HIT;
    claim(search);
    if ((*result = look_in(search, LOCAL)))
        return HIT;
    if ((*result = look_in(search, SHARED)))
        return SHARED_HIT;
    *result = translate_and_keep(search);
    return MISS;
}

static json_t *search_and_report(lookup *search)
{
    static const char *const names[] = {"hit", "shared-hit", "miss"};
    json_t *result = NULL;
    outcome found = find_or_make(search, &result);
    store_count(&search->local, found);
    json_t *report = json_pack("{ss ss% sO*}", "outcome", names[found], "key", search->index.text,
                               (size_t)DIGEST_DIGITS, "deduplicated",
                               search->has_waited && found == HIT ? json_true() : NULL);
    explain_outcome(search->owner, &search->local, json_object_get(search->identity, "key"),
                    search->changed, report);
    json_object_set_new(result, "cache", report);
    return result;
}

static bool is_configured(const worker *self)
{
    const char *folder = rpc_field(self->params, "cache");
    return self->config.cache.size_mb && folder && *folder;
}

/* Times and dumps are of the run that is asked for. */
static bool wants_cache(const worker *self)
{
    const json_t *params = self->params;
    return is_configured(self) && !json_is_true(json_object_get(params, "recompile")) &&
           !json_array_size(json_object_get(params, "dump_after")) &&
           json_integer_value(json_object_get(params, "verbosity")) < 2 &&
           (strcmp(self->method, "compile") != 0 || rpc_field(params, "output"));
}

static void drop_notes(json_t *diagnostics)
{
    for (size_t i = json_array_size(diagnostics); i-- > 0;)
        if (rpc_is_chatter(json_array_get(diagnostics, i)))
            json_array_remove(diagnostics, i);
}

/* A result is kept with its notes, so that -v is a hit too. */
static json_t *translate_with_cache(lookup *search)
{
    worker *self = search->owner;
    json_t *key = json_object_get(search->identity, "key");
    json_object_set_new(key, "the method", json_string(self->method));
    search->index = entry_name_for(json_incref(key), ".index");
    search->local = store_open(rpc_field(self->params, "cache"), self->config.cache.size_mb);
    bool is_quiet = json_integer_value(json_object_get(self->params, "verbosity")) == 0;
    json_object_set_new(self->params, "verbosity", json_integer(1));
    json_t *result = search_and_report(search);
    if (is_quiet) {
        drop_notes(json_object_get(result, "diagnostics"));
        drop_notes(self->remarks);
    }
    shared_close(&search->shared);
    store_close(&search->local);
    return result;
}

json_t *cache_translate(worker *self)
{
    lookup search = {self, .shared = {self}, .plugin = plugin_status(self)};
    search.identity =
        wants_cache(self) ? library_call(&self->host, "identify", self->params) : NULL;
    json_t *result = json_object_get(search.identity, "key") ? translate_with_cache(&search)
                                                             : translate_job(self, -1);
    for (const char *const *key = (const char *[]){"dependencies", "files", "archive_error", NULL};
         *key; key++)
        json_object_del(result, *key);
    json_decref(search.identity);
    json_decref(search.changed);
    return result;
}

json_t *cache_execute(const worker *self)
{
    if (!is_configured(self))
        json_object_del(self->params, "cache");
    json_t *result = library_call(&self->host, self->method, self->params);
    if (is_configured(self)) {
        store local = store_open(rpc_field(self->params, "cache"), self->config.cache.size_mb);
        store_settle(&local);
        store_close(&local);
    }
    return result;
}

json_t *cache_manage(const worker *self, bool clears)
{
    const char *folder = rpc_field(self->params, "cache");
    if (!folder || !*folder)
        return rpc_failure("cache.local", json_string("there is no cache folder"),
                           "set ONNCC_CACHE_DIR");
    store local = store_open(folder, self->config.cache.size_mb);
    int cause = local.refusal;
    if (!cause && clears && !store_clear(&local))
        cause = errno;
    json_t *result =
        cause && (clears || local.folder < 0)
            ? rpc_failure("cache.local", rpc_text("the cache in %s: %s", folder, strerror(cause)),
                          "check its permissions, or set ONNCC_CACHE_DIR")
            : json_pack("{ss s[] ss}", "status", "done", "diagnostics", "folder", folder);
    if (rpc_field(result, "folder"))
        json_object_update_new(result, store_stats(&local));
    store_close(&local);
    return result;
}
