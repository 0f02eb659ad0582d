#include "daemon/cache/shared.h"

#include <stdio.h>
#include <string.h>

#include "daemon/cache/http.h"
#include "daemon/descriptor.h"
#include "rpc/message.h"
#include "schemas/action.pb-c.h"

enum { MAX_ACTION_BYTES = 4096 };

typedef struct {
    char text[DIGEST_DIGITS + 8];
} resource;

static resource resource_in(const char *area, const char *hash)
{
    resource path;
    snprintf(path.text, sizeof path.text, "%.3s/%.*s", area, DIGEST_DIGITS, hash);
    return path;
}

static void warn_once(shared_cache *shared, const char *cause, const char *remedy)
{
    if (!shared->has_warned)
        worker_remark(
            shared->owner, "warning", "cache.shared",
            rpc_text("the shared cache at %s: %s", shared->owner->config.shared_cache.url, cause),
            remedy);
    shared->has_warned = true;
}

void shared_report_damage(shared_cache *shared)
{
    warn_once(shared, "an entry is damaged, and was not used",
              "a job that may write there replaces it; if this goes on, check the server's disk");
}

/* Absent is no failure of a GET. */
static bool succeeded(shared_cache *shared, http_status status, bool may_be_absent)
{
    shared->has_failed = status == HTTP_FAILED || (status == HTTP_ABSENT && !may_be_absent);
    if (shared->has_failed)
        warn_once(
            shared, http_failure(shared->session),
            "the job went on without it; check the server, and shared_cache in the configuration");
    if (status == HTTP_TOO_LONG)
        shared_report_damage(shared);
    return status == HTTP_DONE;
}

static bool is_available(shared_cache *shared)
{
    const shared_cache_config *server = &shared->owner->config.shared_cache;
    if (server->url && !shared->session)
        shared->session = http_open(server);
    return shared->session && !shared->has_failed;
}

/* A descriptor, or -1. */
static int download(shared_cache *shared, resource path, uint64_t most)
{
    int body = descriptor_new();
    worker_enter(shared->owner, JOB_TRANSFERRING);
    bool found = succeeded(shared, http_get(shared->session, path.text, body, most), true);
    worker_enter(shared->owner, JOB_RUNNING);
    if (!found)
        descriptor_close(body);
    return found ? body : -1;
}

static bool upload(shared_cache *shared, resource path, int body)
{
    worker_enter(shared->owner, JOB_TRANSFERRING);
    bool stored = succeeded(shared, http_put(shared->session, path.text, body), false);
    worker_enter(shared->owner, JOB_RUNNING);
    return stored;
}

static bool read_action(int descriptor, digest *hash, uint64_t *size)
{
    uint8_t bytes[MAX_ACTION_BYTES];
    size_t length = descriptor_size(descriptor);
    Bazel__ActionResult *action = descriptor_read(descriptor, bytes, length, 0)
                                      ? bazel__action_result__unpack(NULL, length, bytes)
                                      : NULL;
    const Bazel__Digest *blob =
        action && action->n_output_files == 1 ? action->output_files[0]->digest : NULL;
    bool valid = blob && blob->hash && digest_is_prefix_of(blob->hash) && blob->size_bytes > 0;
    if (valid) {
        snprintf(hash->hex, sizeof hash->hex, "%s", blob->hash);
        *size = (uint64_t)blob->size_bytes;
    }
    if (action)
        bazel__action_result__free_unpacked(action, NULL);
    return valid;
}

int shared_get(shared_cache *shared, const entry_name *name)
{
    int action = is_available(shared)
                     ? download(shared, resource_in("ac", name->text), MAX_ACTION_BYTES)
                     : -1;
    if (action < 0)
        return -1;
    digest hash = {""};
    uint64_t size = 0;
    bool is_whole = read_action(action, &hash, &size);
    descriptor_close(action);
    bool fits = size <= (uint64_t)shared->owner->config.cache.size_mb << 20;
    int blob = is_whole && fits ? download(shared, resource_in("cas", hash.hex), size) : -1;
    if (is_whole && (blob < 0 || strcmp(digest_of_file(blob).hex, hash.hex) == 0))
        return blob;
    descriptor_close(blob);
    shared_report_damage(shared);
    return -1;
}

/* The blob goes first: a server may refuse an action result whose blob it lacks. */
bool shared_put(shared_cache *shared, const entry_name *name, int descriptor)
{
    if (shared->owner->config.shared_cache.read_only || !is_available(shared))
        return false;
    digest hash = digest_of_file(descriptor);
    Bazel__Digest blob = BAZEL__DIGEST__INIT;
    blob.hash = hash.hex;
    blob.has_size_bytes = true;
    blob.size_bytes = (int64_t)descriptor_size(descriptor);
    Bazel__OutputFile file = BAZEL__OUTPUT_FILE__INIT;
    file.path = "onncc-entry";
    file.digest = &blob;
    Bazel__ActionResult result = BAZEL__ACTION_RESULT__INIT;
    result.n_output_files = 1;
    result.output_files = (Bazel__OutputFile *[]){&file};
    uint8_t bytes[MAX_ACTION_BYTES];
    int action = descriptor_new();
    bool stored = *hash.hex &&
                  descriptor_write(action, bytes, bazel__action_result__pack(&result, bytes)) &&
                  upload(shared, resource_in("cas", hash.hex), descriptor) &&
                  upload(shared, resource_in("ac", name->text), action);
    descriptor_close(action);
    return stored;
}

void shared_close(shared_cache *shared)
{
    http_close(shared->session);
}
