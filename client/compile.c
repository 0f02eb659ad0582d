/* submit and inspect. */
#include <err.h>

#include "client/commands.h"
#include "client/folders.h"
#include "client/scope.h"
#include "rpc/message.h"
#include "rpc/request.h"
#include "rpc/show.h"

void require_target(const arguments *given)
{
    if (!json_array_size(given->targets))
        errx(EXIT_MISUSED, "add --target; `onncc targets` lists the choices");
}

/* Returns NULL, or the result to give up with. */
static json_t *drop_other_targets_options(const arguments *given)
{
    json_t *names = json_pack("[O]", json_object_get(given->params, "target"));
    json_t *listing = choose_targets(given, names);
    json_decref(names);
    if (exit_status(listing) != EXIT_DONE)
        return listing;
    json_t *own =
        params_for(given->params, json_array_get(json_object_get(listing, "targets"), 0), NULL);
    json_object_clear(given->params);
    json_object_update_new(given->params, own);
    json_decref(listing);
    return NULL;
}

json_t *call_on_model(const arguments *given, const char *method)
{
    bool is_scoped = rpc_field(given->params, "target") && has_scoped_options(given->params);
    if (!rpc_field(given->params, "target") && json_object_get(given->params, "ceilings"))
        require_target(given);
    json_t *refusal = is_scoped ? drop_other_targets_options(given) : NULL;
    request_set_text(given->params, "model", given->operands[0]);
    return refusal ? refusal : call(given, method, given->params);
}

json_t *submit(const arguments *given)
{
    require_target(given);
    if (given->operand_count > 1 || json_array_size(given->targets) > 1 ||
        json_object_get(given->own, "targets"))
        return submit_many(given);
    json_t *stems = model_stems(given->operands, 1);
    if (!rpc_field(given->params, "output"))
        json_object_set_new(given->params, "output",
                            rpc_text("%s-%s", json_string_value(json_array_get(stems, 0)),
                                     rpc_field(given->params, "target")));
    json_decref(stems);
    return call_on_model(given, "compile");
}

json_t *inspect(const arguments *given)
{
    return call_on_model(given, "inspect");
}
