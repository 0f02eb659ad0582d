/* Finding plugins. Each is asked for its targets in a child process, so one that crashes or hangs
 * while it loads harms no other. A file named after the wanted target is asked first. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/library.h"
#include "rpc/frame.h"
#include "rpc/message.h"

enum { SCAN_TIMEOUT_S = 5 };

static int is_plugin(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name);
    return entry->d_name[0] != '.' && length > 3 && strcmp(entry->d_name + length - 3, ".so") == 0;
}

static void add_folder(json_t *files, const char *folder)
{
    struct dirent **entries = NULL;
    int count = folder && *folder ? scandir(folder, &entries, is_plugin, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        json_array_append_new(files, json_sprintf("%s/%s", folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
}

static json_t *plugin_files(const json_t *params)
{
    json_t *files = json_array();
    size_t index = 0;
    const json_t *folder = NULL;
    json_array_foreach (json_object_get(params, "plugin_path"), index, folder)
        add_folder(files, json_string_value(folder));
    char *installed = onncc_host_plugin_folder();
    add_folder(files, installed);
    free(installed);
    return files;
}

static json_t *describe_here(const onncc_host *host, const char *path)
{
    json_t *request = json_pack("{ss*}", "plugin", path);
    json_t *result = library_call(host, "describe", request);
    json_decref(request);
    return result;
}

static json_t *describe_in_child(const onncc_host *host, const char *path)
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
        json_object_set_new(diagnostic, "level", json_string("warning"));
        json_array_append(warnings, diagnostic);
    }
}

static bool is_named_after(const char *path, const char *target)
{
    const char *base = strrchr(path, '/') + 1;
    return strncmp(base, target, strlen(target)) == 0 && strcmp(base + strlen(target), ".so") == 0;
}

/* The short name, the long one, or the long one's leading parts. */
static const json_t *find_target(const json_t *targets, const char *name)
{
    size_t index = 0;
    const json_t *target = NULL;
    json_array_foreach (targets, index, target)
        if (rpc_field_is(target, "name", name))
            return target;
    json_array_foreach (targets, index, target) {
        const char *long_name = rpc_field(target, "long_name");
        if (*name && long_name && strncmp(long_name, name, strlen(name)) == 0 &&
            strchr("-", long_name[strlen(name)]))
            return target;
    }
    return NULL;
}

static void add_target(json_t *listing, json_t *target, const char *path)
{
    json_t *targets = json_object_get(listing, "targets");
    const char *name = rpc_field(target, "name");
    json_t *rival = (json_t *)find_target(targets, name);
    json_object_set_new(target, "plugin", json_string(path));
    if (!rival || !rpc_field_is(rival, "name", name)) {
        json_array_append(targets, target);
        return;
    }
    const char *other = rpc_field(rival, "plugin");
    bool wins = other && is_named_after(path, name) && !is_named_after(other, name);
    json_t *cause =
        rpc_text("the target %s of %s is hidden by the one of %s", name, wins ? other : path,
                 wins    ? path
                 : other ? other
                         : "onncc itself");
    json_array_append_new(
        json_object_get(listing, "diagnostics"),
        rpc_diagnostic("warning", "plugin.duplicate", cause, "remove or rename one"));
    if (wins)
        json_object_update(rival, target);
}

json_t *list_targets(const onncc_host *host, const json_t *params)
{
    json_t *listing = describe_here(host, NULL);
    json_t *files = plugin_files(params);
    size_t index = 0;
    const json_t *file = NULL;
    json_array_foreach (files, index, file) {
        json_t *described = describe_in_child(host, json_string_value(file));
        add_as_warnings(json_object_get(listing, "diagnostics"), described);
        size_t position = 0;
        json_t *target = NULL;
        json_array_foreach (json_object_get(described, "targets"), position, target)
            if (rpc_field(target, "name"))
                add_target(listing, target, json_string_value(file));
        json_decref(described);
    }
    json_decref(files);
    return listing;
}

/* The targets that can be found without loading every plugin. NULL if there are none. */
static json_t *likely_targets(const onncc_host *host, const json_t *params, const char *name)
{
    json_t *found = describe_here(host, NULL);
    if (find_target(json_object_get(found, "targets"), name))
        return found;
    json_decref(found);
    found = NULL;
    json_t *files = plugin_files(params);
    for (size_t i = 0; !found && i < json_array_size(files); i++) {
        json_t *file = json_array_get(files, i);
        found = is_named_after(json_string_value(file), name)
                    ? describe_in_child(host, json_string_value(file))
                    : NULL;
        json_object_set((json_t *)find_target(json_object_get(found, "targets"), name), "plugin",
                        file);
    }
    json_decref(files);
    return found;
}

static json_t *no_such_target(const json_t *listing, const char *name)
{
    json_t *remedy = json_string("choose one of:");
    size_t index = 0;
    const json_t *target = NULL;
    json_array_foreach (json_object_get(listing, "targets"), index, target) {
        json_t *longer = rpc_text("%s %s", json_string_value(remedy), rpc_field(target, "name"));
        json_decref(remedy);
        remedy = longer;
    }
    json_t *diagnostics = json_copy(json_object_get(listing, "diagnostics"));
    json_array_append_new(diagnostics, rpc_diagnostic("error", "usage.target",
                                                      rpc_text("there is no target \"%s\"", name),
                                                      json_string_value(remedy)));
    json_decref(remedy);
    return json_pack("{ss so}", "status", "misused", "diagnostics", diagnostics);
}

json_t *resolve_target(const onncc_host *host, json_t *params)
{
    const char *name = rpc_field(params, "target");
    if (!name)
        return NULL;
    json_t *listing = likely_targets(host, params, name);
    if (listing && !rpc_field_is(listing, "status", "done"))
        return listing;
    if (!find_target(json_object_get(listing, "targets"), name)) {
        json_decref(listing);
        listing = list_targets(host, params);
    }
    const json_t *target = find_target(json_object_get(listing, "targets"), name);
    json_t *refusal = target ? NULL : no_such_target(listing, name);
    if (target) {
        json_object_set(params, "plugin", json_object_get(target, "plugin"));
        json_object_set(params, "target", json_object_get(target, "name"));
    }
    json_decref(listing);
    return refusal;
}
