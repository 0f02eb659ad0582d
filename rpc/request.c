#include "rpc/request.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rpc/message.h"
#include "rpc/show.h"

static json_t *utf8(const char *text, size_t length)
{
    json_t *string = json_stringn(text, length);
    if (!string)
        errx(EXIT_MISUSED, "\"%s\" is not UTF-8; rename it, or link to it under another name",
             printable(text));
    return string;
}

void request_set_text(json_t *params, const char *key, const char *text)
{
    json_object_set_new(params, key, utf8(text, strlen(text)));
}

void request_add_word(json_t *params, const char *key, const char *word)
{
    const char *before = rpc_field(params, key);
    json_object_set_new(params, key,
                        rpc_text("%s%s%s", before ? before : "", before ? " " : "", word));
}

json_t *request_cache_folder(void)
{
    static const char *const choices[][2] = {
        {"ONNCC_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/onncc"}, {"HOME", "/.cache/onncc"}};
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        const char *base = getenv(choices[i][0]);
        if (base && *base)
            return json_sprintf("%s%s", base, choices[i][1]);
    }
    return NULL;
}

bool request_always_recompiles(void)
{
    const char *setting = getenv("ONNCC_RECOMPILE");
    return setting && *setting && strcmp(setting, "0") != 0;
}

json_t *request_new(void)
{
    json_t *folders = json_array();
    for (const char *at = getenv("ONNCC_PLUGIN_PATH"); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (length)
            json_array_append_new(folders, utf8(at, length));
        at += length;
    }
    mode_t mask = umask(0);
    umask(mask);
    char *here = getcwd(NULL, 0);
    /* Another process can enter this one's folder through /proc, whatever bytes its name has. */
    json_t *folder = here ? json_string(here) : NULL;
    free(here);
    return json_pack("{so si so so* so*}", "cwd",
                     folder ? folder : rpc_text("/proc/%ld/cwd", (long)getpid()), "umask",
                     (int)mask, "plugin_path", folders, "cache", request_cache_folder(),
                     "recompile", request_always_recompiles() ? json_true() : NULL);
}

json_int_t whole_argument(const char *flag, const char *text, json_int_t min, json_int_t max)
{
    char *end = NULL;
    errno = 0;
    json_int_t number = strtoll(text, &end, 10);
    if (errno || end == text || *end || number < min || number > max)
        errx(EXIT_MISUSED, "%s takes a whole number from %lld to %lld, not \"%s\"", flag, min, max,
             printable(text));
    return number;
}

#define MAX_DIM ((json_int_t)1 << 34)

static json_t *parse_shape(const char *text)
{
    json_t *shape = json_array();
    while (*text) {
        char digits[24] = "";
        size_t length = strcspn(text, "x,");
        strncat(digits, text, length < sizeof digits ? length : sizeof digits - 1);
        json_array_append_new(
            shape, json_integer(whole_argument("each size in --shape", digits, 0, MAX_DIM)));
        text += length + (text[length] && text[length + 1]);
    }
    return shape;
}

/* A model's names may hold '=', and so may a file's: a number follows the last, a path the first.
 */
static void take_pair(json_t *params, const char *key, const char *form, const char *argument,
                      int flag)
{
    bool numeric = flag == OPTION_DIM || flag == OPTION_SHAPE;
    const char *equals = numeric ? strrchr(argument, '=') : strchr(argument, '=');
    if (!equals || equals == argument)
        errx(EXIT_MISUSED, "\"%s\" does not have the form %s", printable(argument), form);
    json_t *setting = flag == OPTION_DIM
                          ? json_integer(whole_argument("--dim", equals + 1, 0, MAX_DIM))
                      : flag == OPTION_SHAPE ? parse_shape(equals + 1)
                                             : utf8(equals + 1, strlen(equals + 1));
    if (!json_object_get(params, key))
        json_object_set_new(params, key, json_object());
    json_t *name = utf8(argument, (size_t)(equals - argument));
    json_object_set_new(json_object_get(params, key), json_string_value(name), setting);
    json_decref(name);
}

bool request_take_option(json_t *params, int flag, const char *argument)
{
    if (flag == 't')
        request_set_text(params, "target", argument);
    else if (flag == 'v')
        json_object_set_new(
            params, "verbosity",
            json_integer(json_integer_value(json_object_get(params, "verbosity")) + 1));
    else if (flag == 'X')
        take_pair(params, "options", "-X KEY=VALUE", argument, flag);
    else if (flag == OPTION_DIM)
        take_pair(params, "dims", "--dim NAME=N", argument, flag);
    else if (flag == OPTION_SHAPE)
        take_pair(params, "shapes", "--shape INPUT=1x3x224x224", argument, flag);
    else if (flag == OPTION_CONST)
        take_pair(params, "constants", "--const INPUT=FILE", argument, flag);
    else if (flag == OPTION_DUMP_AFTER)
        request_add_word(params, "dump_after", argument);
    else
        return false;
    return true;
}
