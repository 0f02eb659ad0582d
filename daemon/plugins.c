/* Finding plugins. Each is asked for its targets in a child process, so one that crashes or hangs
 * while it loads harms no other. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/library.h"
#include "rpc/frame.h"
#include "rpc/message.h"

enum { SCAN_TIMEOUT_S = 5 };

/* Who gets a target's name when several declare it. Among equals, it is the first. */
typedef enum { BUILT_IN, ON_THE_PATH, NAMED_AFTER_IT, ANY_OTHER } rank;

/* The files: each is {path, is_listed}, under a key that is the same by whichever path */

static int is_plugin(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name);
    return entry->d_name[0] != '.' && length > 3 && strcmp(entry->d_name + length - 3, ".so") == 0;
}

/* Takes over `path`. */
static void add_file(json_t *files, json_t *path, bool is_listed)
{
    char *real = path ? realpath(json_string_value(path), NULL) : NULL;
    const char *key = real ? real : json_string_value(path);
    if (key && (is_listed || !json_object_get(files, key)))
        json_object_set_new_nocheck(files, key,
                                    json_pack("{sO sb}", "path", path, "is_listed", is_listed));
    json_decref(path);
    free(real);
}

static void add_folder_or_file(json_t *files, const char *path)
{
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return;
    /* dlopen would search the system's folders for a name without a slash. */
    if (!S_ISDIR(status.st_mode))
        add_file(files, json_sprintf("%s%s", strchr(path, '/') ? "" : "./", path), true);
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_plugin, alphasort);
    for (int i = 0; i < count; i++) {
        add_file(files, json_sprintf("%s/%s", path, entries[i]->d_name), false);
        free(entries[i]);
    }
    free(entries);
}

static json_t *plugin_files(const json_t *params)
{
    json_t *files = json_object();
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (json_object_get(params, "plugin_path"), index, entry)
        add_folder_or_file(files, json_string_value(entry));
    char *installed = onncc_host_plugin_folder();
    add_folder_or_file(files, installed);
    free(installed);
    return files;
}

static rank rank_of(const json_t *file, const char *target)
{
    if (!file)
        return BUILT_IN;
    if (json_is_true(json_object_get(file, "is_listed")))
        return ON_THE_PATH;
    const char *base = strrchr(rpc_field(file, "path"), '/') + 1;
    size_t length = strlen(target);
    return strncmp(base, target, length) == 0 && strcmp(base + length, ".so") == 0 ? NAMED_AFTER_IT
                                                                                   : ANY_OTHER;
}

/* Asking them */

static json_t *describe_here(const onncc_host *host, const char *path)
{
    json_t *request = json_pack("{ss*}", "plugin", path);
    json_t *result = library_call(host, "describe", request);
    json_decref(request);
    size_t index = 0;
    json_t *target = NULL;
    json_array_foreach (json_object_get(result, "targets"), index, target)
        json_object_set_new(target, "plugin", json_string(path));
    return result;
}

json_t *describe_plugin(const onncc_host *host, const char *path)
{
    int ends[2] = {-1, -1};
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0)
        _exit(!frame_send(ends[1], describe_here(host, path)));
    close(ends[1]);
    bool in_time =
        child > 0 && poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, SCAN_TIMEOUT_S * 1000) > 0;
    frame_reader reader = {.limit = MAX_REQUEST_BYTES};
    json_t *result = in_time ? frame_receive(ends[0], &reader) : NULL;
    frame_reader_free(&reader);
    close(ends[0]);
    int status = 0;
    if (child > 0 && kill(child, SIGKILL) == 0)
        waitpid(child, &status, 0);
    if (result)
        return result;
    const char *fate = child < 0  ? "no process could be started"
                       : !in_time ? "it hangs"
                       : WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL
                           ? strsignal(WTERMSIG(status))
                           : "it exits";
    return rpc_failure("plugin.load", rpc_text("cannot load %s: %s", path, fate),
                       "rebuild the plugin, or remove it");
}

static void add_as_warnings(json_t *warnings, const json_t *result)
{
    size_t index = 0;
    json_t *diagnostic = NULL;
    json_array_foreach (json_object_get(result, "diagnostics"), index, diagnostic) {
        json_t *warning = json_copy(diagnostic);
        json_object_set_new(warning, "level", json_string("warning"));
        json_array_append_new(warnings, warning);
    }
}

static json_t *find_by_short_name(const json_t *targets, const char *name)
{
    size_t index = 0;
    json_t *target = NULL;
    json_array_foreach (targets, index, target)
        if (rpc_field_is(target, "name", name))
            return target;
    return NULL;
}

const json_t *find_target(const json_t *targets, const char *name)
{
    const json_t *target = find_by_short_name(targets, name);
    for (size_t i = 0; !target && *name && i < json_array_size(targets); i++) {
        const char *long_name = rpc_field(json_array_get(targets, i), "long_name");
        if (long_name && strncmp(long_name, name, strlen(name)) == 0 &&
            strchr("-", long_name[strlen(name)]))
            target = json_array_get(targets, i);
    }
    return target;
}

/* Listing */

/* `owners` has the file of each target so far, by its name. */
static void add_target(json_t *listing, json_t *owners, json_t *target, json_t *file)
{
    json_t *targets = json_object_get(listing, "targets");
    const char *name = rpc_field(target, "name");
    json_t *rival = find_by_short_name(targets, name);
    bool wins = !rival || rank_of(file, name) < rank_of(json_object_get(owners, name), name);
    if (wins)
        json_object_set(owners, name, file);
    if (!rival) {
        json_array_append(targets, target);
        return;
    }
    const char *winner = rpc_field(wins ? target : rival, "plugin");
    json_t *cause =
        rpc_text("duplicate target name: %s of %s is hidden by the one of %s", name,
                 rpc_field(wins ? rival : target, "plugin"), winner ? winner : "onncc itself");
    json_array_append_new(
        json_object_get(listing, "diagnostics"),
        rpc_diagnostic("warning", "plugin.duplicate", cause, "remove one, or rename its target"));
    if (wins)
        json_object_update(rival, target);
}

json_t *list_targets(const onncc_host *host, const json_t *params)
{
    json_t *listing = describe_here(host, NULL);
    json_t *files = plugin_files(params);
    json_t *owners = json_object();
    const char *key = NULL;
    json_t *file = NULL;
    json_object_foreach (files, key, file) {
        json_t *described = describe_plugin(host, rpc_field(file, "path"));
        add_as_warnings(json_object_get(listing, "diagnostics"), described);
        size_t index = 0;
        json_t *target = NULL;
        json_array_foreach (json_object_get(described, "targets"), index, target)
            if (rpc_field(target, "name"))
                add_target(listing, owners, target, file);
        json_decref(described);
    }
    json_decref(owners);
    json_decref(files);
    return listing;
}

/* Resolving */

/* The description of the file that has the target, if that can be found without loading every
 * plugin, or else NULL. `*broken` gets the failure of the first likely file that does not load. */
static json_t *ask_likely_files(const onncc_host *host, const json_t *params, const char *name,
                                json_t **broken)
{
    json_t *found = describe_here(host, NULL);
    if (find_target(json_object_get(found, "targets"), name))
        return found;
    json_decref(found);
    found = NULL;
    json_t *files = plugin_files(params);
    for (rank turn = ON_THE_PATH; turn <= NAMED_AFTER_IT; turn++) {
        const char *key = NULL;
        const json_t *file = NULL;
        json_object_foreach (files, key, file) {
            json_t *described = !found && rank_of(file, name) == turn
                                    ? describe_plugin(host, rpc_field(file, "path"))
                                    : NULL;
            if (find_target(json_object_get(described, "targets"), name))
                found = described;
            else if (described && !*broken && !rpc_field_is(described, "status", "done"))
                *broken = described;
            else
                json_decref(described);
        }
    }
    json_decref(files);
    return found;
}

static json_t *no_such_target(const json_t *listing, const char *name)
{
    json_t *names = json_string("");
    size_t index = 0;
    const json_t *target = NULL;
    json_array_foreach (json_object_get(listing, "targets"), index, target) {
        json_t *longer = rpc_text("%s %s", json_string_value(names), rpc_field(target, "name"));
        json_decref(names);
        names = longer;
    }
    json_t *remedy = rpc_text("add its plugin's folder to ONNCC_PLUGIN_PATH, or choose one of:%s",
                              json_string_value(names));
    json_t *diagnostics = json_copy(json_object_get(listing, "diagnostics"));
    json_array_append_new(diagnostics, rpc_diagnostic("error", "usage.target",
                                                      rpc_text("there is no target \"%s\"", name),
                                                      json_string_value(remedy)));
    json_decref(remedy);
    json_decref(names);
    return json_pack("{ss so}", "status", "misused", "diagnostics", diagnostics);
}

json_t *resolve_target(const onncc_host *host, json_t *params, json_t *warnings)
{
    const char *name = rpc_field(params, "target");
    if (!name)
        return NULL;
    json_t *broken = NULL;
    json_t *listing = ask_likely_files(host, params, name, &broken);
    listing = listing ? listing : list_targets(host, params);
    const json_t *target = find_target(json_object_get(listing, "targets"), name);
    json_t *refusal = target ? NULL : broken ? json_incref(broken) : no_such_target(listing, name);
    if (target) {
        add_as_warnings(warnings, broken);
        json_object_set(params, "plugin", json_object_get(target, "plugin"));
        json_object_set(params, "target", json_object_get(target, "name"));
    }
    json_decref(broken);
    json_decref(listing);
    return refusal;
}
