#include "daemon/params.h"

#include <string.h>

#include "rpc/message.h"

/* With the length of the queue, this bounds its memory. */
enum { MAX_PARAMS_BYTES = 256 << 10 };

typedef enum { TEXT, PATH, NUMBER, WHOLE, SWITCH, TOKEN, SHAPE } param_type;

typedef struct {
    const char *name;
    param_type type;
    enum { ONE, LIST, MAP } form;
    const char *method; /* the only one that takes it, or NULL */
} param;

static const param known[] = {
    {"cwd", PATH},
    {"umask", WHOLE},
    {"plugin_path", PATH, LIST},
    {"workDoneToken", TOKEN},
    {"cache", PATH},
    {"recompile", SWITCH},
    {"timeout_s", NUMBER},
    {"memory_mb", WHOLE},
    {"verbosity", WHOLE},
    {"dump_after", TEXT, LIST},
    {"model", PATH},
    {"target", TEXT},
    {"output", PATH},
    {"name", TEXT},
    {"options", TEXT, MAP},
    {"dims", WHOLE, MAP},
    {"shapes", SHAPE, MAP},
    {"constants", PATH, MAP},
    {"data", PATH},
    {"optimize", TEXT},
    {"budgets", WHOLE, MAP},
    {"pattern", TEXT},
    {"ceilings", WHOLE, MAP},
    {"quantize", TEXT},
    {"calibration", PATH},
    {"ranges", TEXT},
    {"integer_io", SWITCH},
    {"input_range", TEXT},
    {"bundle", PATH, ONE, "execute"},
    {"scratch", PATH, ONE, "execute"},
    {"out", PATH, ONE, "execute"},
    {"threads", WHOLE, ONE, "execute"},
    {"repeat", WHOLE, ONE, "execute"},
    {"seed", WHOLE, ONE, "execute"},
    {"atol", NUMBER, ONE, "execute"},
    {"rtol", NUMBER, ONE, "execute"},
    {"min_snr", NUMBER, ONE, "execute"},
    {"reproducer", PATH, ONE, "execute"},
    {"file", PATH, ONE, "plugin/check"},
    {"scratch", PATH, ONE, "plugin/check"},
    {"seed", WHOLE, ONE, "plugin/check"},
};

enum { KNOWN_COUNT = sizeof known / sizeof *known };

static const param *find_param(const char *method, const char *name)
{
    for (const param *row = known; row < known + KNOWN_COUNT; row++)
        if (strcmp(row->name, name) == 0 && (!row->method || strcmp(row->method, method) == 0))
            return row;
    return NULL;
}

static bool has_type(const json_t *given, param_type type)
{
    if (type == SHAPE) {
        bool valid = json_is_array(given);
        for (size_t i = 0; i < json_array_size(given); i++)
            valid &= has_type(json_array_get(given, i), WHOLE);
        return valid;
    }
    if (type == WHOLE || type == NUMBER)
        return (type == WHOLE ? json_is_integer(given) : json_is_number(given)) &&
               json_number_value(given) >= 0;
    if (type == SWITCH)
        return json_is_boolean(given);
    return json_is_string(given) || (type == TOKEN && json_is_integer(given));
}

static const char wrong_type[] = "has the wrong type, or is negative";

/* These return NULL, or the end of a sentence about the parameter. */

static const char *check_item(const json_t *given, param_type type, bool has_cwd)
{
    if (!has_type(given, type))
        return wrong_type;
    bool is_relative = type == PATH && !strchr("/", *json_string_value(given));
    return is_relative && !has_cwd ? "is a relative path, so give \"cwd\" too" : NULL;
}

static const char *check_param(const param *row, json_t *given, bool has_cwd)
{
    if (row->form == ONE)
        return check_item(given, row->type, has_cwd);
    if (row->form == LIST ? !json_is_array(given) : !json_is_object(given))
        return wrong_type;
    const char *fault = NULL;
    const char *key = NULL;
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (given, index, item)
        fault = fault ? fault : check_item(item, row->type, has_cwd);
    json_object_foreach (given, key, item)
        fault = fault ? fault : check_item(item, row->type, has_cwd);
    return fault;
}

json_t *params_check(const char *method, json_t *params)
{
    if (json_is_array(params))
        return json_string("params must be an object");
    if (params && json_dumpb(params, NULL, 0, JSON_COMPACT) > MAX_PARAMS_BYTES)
        return rpc_text("a job's params may have %d bytes", MAX_PARAMS_BYTES);
    const char *folder = rpc_field(params, "cwd");
    if (folder && *folder != '/')
        return json_string("the parameter \"cwd\" must be an absolute path");
    const char *name = NULL;
    json_t *given = NULL;
    json_object_foreach (params, name, given) {
        const param *row = find_param(method, name);
        const char *fault = row ? check_param(row, given, folder != NULL) : "is unknown";
        if (fault)
            return rpc_text("the parameter \"%.100s\" %s", name, fault);
    }
    return NULL;
}

json_t *params_names(void)
{
    json_t *names = json_array();
    for (const param *row = known; row < known + KNOWN_COUNT; row++)
        if (!row->method)
            json_array_append_new(names, json_string(row->name));
    return names;
}
