#include "rpc/request.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rpc/message.h"
#include "rpc/show.h"

json_t *request_text(const char *text, size_t length)
{
    json_t *string = json_stringn(text, length);
    if (!string)
        errx(EXIT_MISUSED, "\"%s\" is not UTF-8; rename it, or link to it under another name",
             printable(text));
    return string;
}

void request_set_text(json_t *params, const char *key, const char *text)
{
    json_object_set_new(params, key, request_text(text, strlen(text)));
}

json_t *request_section(json_t *params, const char *key)
{
    if (!json_object_get(params, key))
        json_object_set_new(params, key, json_object());
    return json_object_get(params, key);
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
            json_array_append_new(folders, request_text(at, length));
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
