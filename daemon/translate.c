#include "daemon/translate.h"

#include <string.h>

#include "daemon/descriptor.h"
#include "daemon/launch/launcher.h"
#include "daemon/library.h"
#include "rpc/message.h"

static bool writes_bundle(const worker *self)
{
    return strcmp(self->method, "compile") == 0;
}

json_t *translate_deliver(worker *self, const json_t *made, int archive)
{
    if (!rpc_field_is(made, "status", "done") ||
        !json_is_array(json_object_get(made, "diagnostics")))
        return NULL;
    if (!writes_bundle(self))
        return json_deep_copy(made);
    json_t *output = json_object_get(self->params, "output");
    json_t *request = json_pack("{si sO* sO*}", "archive", archive, "files",
                                json_object_get(made, "files"), "output", output);
    json_t *installed = library_call(&self->host, "install", request);
    json_decref(request);
    if (!rpc_field_is(installed, "status", "done"))
        return installed;
    json_t *result = json_object_get(installed, "damaged") ? NULL : json_deep_copy(made);
    json_object_set(result, "bundle", output);
    json_decref(installed);
    return result;
}

/* A request that names too little is refused here, not after a wait in some queue. */
bool translate_is_remote(const worker *self)
{
    return self->config.launcher.command && rpc_field(self->params, "target") &&
           (!writes_bundle(self) || rpc_field(self->params, "output"));
}

static json_t *translate_elsewhere(worker *self, int archive)
{
    json_t *made = launcher_run(self, archive);
    if (!rpc_field_is(made, "status", "done"))
        return made;
    json_t *result = translate_deliver(self, made, archive);
    if (!result)
        result =
            rpc_failure("launch.damaged", json_string("the bundle was damaged on its way here"),
                        "use a launcher that passes bytes unchanged, without a terminal");
    json_object_set(result, "launch", json_object_get(made, "launch"));
    json_decref(made);
    return result;
}

static json_t *translate_here(worker *self, int archive)
{
    json_t *params = json_copy(self->params);
    if (archive >= 0)
        json_object_set_new(params, "archive", json_integer(archive));
    json_t *result = library_call(&self->host, self->method, params);
    json_decref(params);
    return result;
}

json_t *translate_job(worker *self, int archive)
{
    if (!translate_is_remote(self))
        return translate_here(self, archive);
    int own = archive < 0 ? descriptor_new() : -1;
    json_t *result = translate_elsewhere(self, archive < 0 ? own : archive);
    descriptor_close(own);
    return result;
}
