/* A key that is not in the cache cannot say what it lacks. So the store remembers the last key of
 * each model's path, for each target and for any, and a miss is compared with that. */
#include "daemon/cache/explain.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/descriptor.h"
#include "rpc/message.h"

/* Returns the key that was there, or NULL. */
static json_t *exchange_last_key(const worker *self, const store *local, bool of_target,
                                 json_t *key)
{
    const char *model = rpc_field(self->params, "model");
    entry_name name =
        entry_name_for(json_pack("[s s? s s?]", self->method,
                                 *model == '/' ? NULL : rpc_field(self->params, "cwd"), model,
                                 of_target ? rpc_field(self->params, "target") : NULL),
                       of_target ? ".last" : ".last-of-any");
    int entry = store_get(local, &name);
    json_t *last = entry_record(entry, &name);
    descriptor_close(entry);
    entry = json_equal(last, key) ? -1 : entry_of_record(&name, key);
    if (entry >= 0)
        store_put(local, &name, entry);
    descriptor_close(entry);
    return last;
}

static json_t *differing_parts(json_t *key, json_t *last)
{
    const char *target = "the setting target"; /* which changes the plugin and every option too */
    if (!json_equal(json_object_get(key, target), json_object_get(last, target)) &&
        (json_object_get(key, target) || json_object_get(last, target)))
        return json_pack("[s]", target);
    json_t *parts = json_array();
    const char *part = NULL;
    const json_t *value = NULL;
    json_object_foreach (key, part, value)
        if (!json_equal(value, json_object_get(last, part)))
            json_array_append_new(parts, json_string(part));
    json_object_foreach (last, part, value)
        if (!json_object_get(key, part))
            json_array_append_new(parts, json_string(part));
    return parts;
}

static json_t *describe_miss(const json_t *changed, bool has_history)
{
    if (json_array_size(changed) == 0)
        return rpc_text("cache miss: %s", has_history
                                              ? "nothing has changed, but no result was kept"
                                              : "this model is new to the cache");
    json_t *text = json_string("cache miss; changed:");
    for (size_t i = 0; i < json_array_size(changed); i++) {
        json_t *longer = rpc_text("%s%s %s", json_string_value(text), i ? "," : "",
                                  json_string_value(json_array_get(changed, i)));
        json_decref(text);
        text = longer;
    }
    return text;
}

void explain_outcome(worker *self, const store *local, json_t *key, json_t *changed_file,
                     json_t *report)
{
    json_t *of_target = exchange_last_key(self, local, true, key);
    json_t *of_any = exchange_last_key(self, local, false, key);
    json_t *last = of_target ? of_target : of_any;
    json_t *text = NULL;
    if (rpc_field_is(report, "outcome", "miss")) {
        json_t *changed = changed_file ? json_pack("[O]", changed_file)
                          : last       ? differing_parts(key, last)
                                       : json_array();
        text = describe_miss(changed, last != NULL);
        json_object_set_new(report, "changed", changed);
    } else {
        text = json_string(json_object_get(report, "deduplicated")
                               ? "cache hit, after waiting for an identical job"
                           : rpc_field_is(report, "outcome", "hit")
                               ? "cache hit"
                               : "cache hit, in the shared cache");
    }
    worker_remark(self, "note", "cache.outcome", text, NULL);
    json_decref(of_target);
    json_decref(of_any);
}
