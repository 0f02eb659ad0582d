#include "client/folders.h"

#include <err.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/message.h"
#include "rpc/show.h"

enum { MAX_FOLDERS = 16 };

/* The last `count` folders of the file's path, each followed by a hyphen. */
static json_t *folders_above(const char *path, int count)
{
    char copy[PATH_MAX];
    char whole[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *folder = dirname(copy);
    if (!count || !realpath(folder, whole))
        snprintf(whole, sizeof whole, "%s", count ? folder : "");
    const char *start = whole + strspn(whole, "/");
    for (char *slash; count > 0 && (slash = strrchr(whole, '/')); count--) {
        *slash = '-';
        start = count == 1 ? slash + 1 : start;
    }
    return rpc_text("%s%s", start, *start ? "-" : "");
}

/* Each step of `detail` adds the ending, or takes it off again and adds a folder. */
static json_t *stem_of(const char *path, int detail)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *base = basename(copy);
    if (!base[strspn(base, "./")]) /* a folder such as "." */
        base = "model";
    const char *dot = strrchr(base, '.');
    int length = (int)(dot && dot != base && detail % 2 == 0 ? (size_t)(dot - base) : strlen(base));
    json_t *folders = folders_above(path, detail / 2);
    json_t *stem = rpc_text("%s%.*s", json_string_value(folders), length, base);
    json_decref(folders);
    return stem;
}

static json_t *count_uses(const json_t *stems)
{
    json_t *uses = json_object();
    for (size_t i = 0; i < json_array_size(stems); i++) {
        const char *stem = json_string_value(json_array_get(stems, i));
        json_object_set_new(uses, stem,
                            json_integer(json_integer_value(json_object_get(uses, stem)) + 1));
    }
    return uses;
}

/* Returns the path of a model that it had to rename, or NULL. */
static const char *rename_alike(json_t *stems, char *const *paths, int detail)
{
    json_t *uses = count_uses(stems);
    const char *renamed = NULL;
    for (size_t i = 0; i < json_array_size(stems); i++) {
        if (json_integer_value(json_object_get(uses, json_string_value(json_array_get(stems, i)))) >
            1) {
            json_array_set_new(stems, i, stem_of(paths[i], detail));
            renamed = paths[i];
        }
    }
    json_decref(uses);
    return renamed;
}

json_t *model_stems(char *const *paths, size_t count)
{
    json_t *stems = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(stems, stem_of(paths[i], 0));
    const char *renamed = NULL;
    for (int detail = 1; (renamed = rename_alike(stems, paths, detail)); detail++) {
        if (detail > 2 * MAX_FOLDERS) {
            json_decref(stems);
            errx(EXIT_MISUSED,
                 "%s would share its bundle's folder with another model; give each once",
                 printable(renamed));
        }
    }
    return stems;
}

char *scratch_make(void)
{
    const char *base = getenv("TMPDIR");
    char *scratch = NULL;
    if (asprintf(&scratch, "%s/onncc-run-XXXXXX", base && *base ? base : "/tmp") < 0 ||
        !mkdtemp(scratch))
        err(EXIT_FAILED,
            "cannot make a scratch folder; set TMPDIR to a folder that you can write to");
    return scratch;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void scratch_remove(char *scratch)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(scratch);
}
