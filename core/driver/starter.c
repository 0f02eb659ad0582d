/* The job behind `onncc plugin new`: plugin-sdk/template, under another name. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/methods.h"
#include "emit/folder.h"
#include "emit/template.h"
#include "support/job.h"
#include "support/text.h"

enum { MAX_NAME_LENGTH = 32 };

/* Made at build time. */
extern const onncc_source starter_sources[];

/* The template's name, as a target, a prefix in C, and one of macros. They are equally long. */
static const char *const placeholders[] = {"my-chip", "my_chip", "MY_CHIP"};

static const char *as_prefix(onncc_job *job, const char *name, int (*change_case)(int))
{
    char *prefix = text_identifier(job, name);
    for (char *c = prefix; *c; c++)
        *c = (char)change_case((unsigned char)*c);
    return prefix;
}

static bool check_name(onncc_job *job, const char *name)
{
    size_t length = strspn(name, ALPHANUMERICS "_-");
    if (name[length] || length > MAX_NAME_LENGTH || !isalpha((unsigned char)*name) ||
        !isalnum((unsigned char)name[length - 1]))
        return FAIL(job,
                    with_remedy(job, USAGE_REQUEST,
                                "use up to 32 letters, digits, '-' and '_', from a letter to a "
                                "letter or a digit"),
                    NULL, "\"%s\" cannot name a target and be a prefix in C", name);
    const char *prefix = as_prefix(job, name, tolower);
    const char *first_word = text_copy(job, prefix, strcspn(prefix, "_"));
    return !text_has_word("k model harness guard onncc", first_word) ||
           FAIL(job, with_remedy(job, USAGE_REQUEST, "choose another name"), NULL,
                "\"%s\" would clash with the names in C that start with %s_", name, first_word);
}

static const char *renamed(onncc_job *job, const char *template, const char *name)
{
    const char *spellings[] = {name, as_prefix(job, name, tolower), as_prefix(job, name, toupper)};
    text out = {.job = job};
    for (const char *at = template; *at;) {
        size_t i = 0;
        while (i < COUNT_OF(placeholders) && !text_starts_with(at, placeholders[i]))
            i++;
        bool is_name = i < COUNT_OF(placeholders);
        text_add_bytes(&out, is_name ? spellings[i] : at, is_name ? strlen(name) : 1);
        at += is_name ? strlen(placeholders[i]) : 1;
    }
    return text_string(&out);
}

/* The folder of this library's pkg-config file, as installed or in a build tree. NULL if the SDK is
 * not there. */
static const char *find_sdk(onncc_job *job)
{
    char *plugins = onncc_host_plugin_folder();
    const char *library = path_folder(job, onncc_format(job, "%s", plugins ? plugins : ""));
    free(plugins);
    const char *file = path_resolve(job, onncc_format(job, "%s/pkgconfig/onncc.pc", library));
    if (!file)
        file = path_resolve(job, onncc_format(job, "%s/../onncc-uninstalled.pc", library));
    return file ? path_folder(job, file) : NULL;
}

/* As a bundle is written. Its manifest would let a later job replace the files, so that goes. */
static bool write_starter(onncc_job *job, const char *folder, const char *name)
{
    static const char manifest[] = ".onncc-starter";
    struct stat status;
    if (lstat(folder, &status) == 0 &&
        (!file_is_folder(job, folder) || file_list_folder(job, folder).count))
        return FAIL(job, with_remedy(job, USAGE_OVERWRITE, "choose another folder with -o"), NULL,
                    "%s exists, and is not an empty folder", folder);
    for (const onncc_source *file = starter_sources; file->name; file++)
        write_text(job, text_equal(file->name, "gitignore") ? ".gitignore" : file->name,
                   renamed(job, file->text, name));
    const char *sdk = find_sdk(job);
    if (sdk)
        write_text(job, ".sdk-path", onncc_format(job, "%s\n", sdk));
    if (!folder_commit(job, folder, manifest))
        return false;
    unlink(onncc_format(job, "%s/%s", folder, manifest));
    return true;
}

void method_starter(onncc_job *job, json_t *result)
{
    const char *name = job_required(job, "name");
    const char *folder = job_setting(job, "output") ? job_setting(job, "output") : name;
    if (!name || !check_name(job, name) || !write_starter(job, folder, name))
        return;
    json_object_set_new(result, "name", json_string(name));
    json_object_set_new(result, "folder", text_json(job, folder));
}
