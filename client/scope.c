#include "client/scope.h"

#include <string.h>

#include "client/commands.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

static const char *const scoped_params[] = {"options", "budgets", "ceilings", NULL};

/* The names that stand before a colon. */
static json_t *scopes_in(const json_t *params)
{
    json_t *names = json_array();
    const char *key = NULL;
    const json_t *value = NULL;
    for (const char *const *param = scoped_params; *param; param++)
        json_object_foreach (json_object_get(params, *param), key, value)
            if (strchr(key, ':'))
                json_array_append_new(names, json_stringn(key, strcspn(key, ":")));
    return names;
}

bool has_scoped_options(const json_t *params)
{
    json_t *scopes = scopes_in(params);
    bool any = json_array_size(scopes) > 0;
    json_decref(scopes);
    return any;
}

static json_t *find_named(const json_t *list, const char *name)
{
    for (size_t i = 0; name && i < json_array_size(list); i++)
        if (rpc_field_is(json_array_get(list, i), "name", name))
            return json_array_get(list, i);
    return NULL;
}

static json_t *ask_for_targets(const arguments *given, const char *name)
{
    json_t *params = request_new();
    if (name)
        request_set_text(params, "target", name);
    json_t *listing = call(given, "targets", params);
    json_decref(params);
    return listing;
}

/* Adds each name to the `aliases` of its target, and that to `found`. The daemon reads long names,
 * and words the refusal, which this returns. */
static json_t *resolve_names(const arguments *given, const json_t *all, const json_t *names,
                             json_t *found)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_t *answer = find_named(all, name) ? NULL : ask_for_targets(given, name);
        json_t *target = find_named(all, answer ? rpc_field(answer, "target") : name);
        if (!target)
            return answer;
        json_decref(answer);
        if (!json_object_get(target, "aliases"))
            json_object_set_new(target, "aliases", json_object());
        json_object_set_new(json_object_get(target, "aliases"), name, json_true());
        if (found && !find_named(found, rpc_field(target, "name")))
            json_array_append(found, target);
    }
    return NULL;
}

json_t *choose_targets(const arguments *given, const json_t *names)
{
    json_t *listing = ask_for_targets(given, NULL);
    if (exit_status(listing) != EXIT_DONE)
        return listing;
    const json_t *all = json_object_get(listing, "targets");
    json_t *chosen = json_array();
    for (size_t i = 0; !json_array_size(names) && i < json_array_size(all); i++)
        if (rpc_field(json_array_get(all, i), "plugin"))
            json_array_append(chosen, json_array_get(all, i));
    json_t *scopes = scopes_in(given->params);
    json_t *refusal = resolve_names(given, all, names, chosen);
    refusal = refusal ? refusal : resolve_names(given, all, scopes, NULL);
    json_decref(scopes);
    json_object_set_new(listing, "targets", chosen);
    if (refusal)
        json_decref(listing);
    return refusal ? refusal : listing;
}

static bool is_others_option(const char *key, const json_t *target, const json_t *chosen)
{
    bool anyone_has_it = false;
    for (size_t i = 0; i < json_array_size(chosen); i++)
        anyone_has_it |=
            find_named(json_object_get(json_array_get(chosen, i), "options"), key) != NULL;
    return anyone_has_it && !find_named(json_object_get(target, "options"), key);
}

/* What names the target wins over what is for all. `chosen` is NULL for a map of budgets. */
static json_t *narrow(json_t *map, const json_t *target, const json_t *chosen)
{
    json_t *kept = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (map, key, value) {
        const char *colon = strchr(key, ':');
        if (colon ? json_object_getn(json_object_get(target, "aliases"), key,
                                     (size_t)(colon - key)) != NULL
                  : !json_object_get(kept, key) && !is_others_option(key, target, chosen))
            json_object_set(kept, colon ? colon + 1 : key, value);
    }
    return kept;
}

json_t *params_for(const json_t *params, const json_t *target, const json_t *chosen)
{
    json_t *own = json_deep_copy(params);
    json_object_set(own, "target", json_object_get(target, "name"));
    for (const char *const *param = scoped_params; *param; param++) {
        json_t *kept = narrow(json_object_get(own, *param), target,
                              strcmp(*param, "options") == 0 ? chosen : NULL);
        json_object_del(own, *param);
        if (json_object_size(kept))
            json_object_set(own, *param, kept);
        json_decref(kept);
    }
    return own;
}
