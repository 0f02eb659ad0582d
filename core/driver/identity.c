/* Two jobs give the same result if they have the same key, and their files answer alike.
 *
 * The key is what is known before a job runs: the code, the settings, and the files that the
 * request names. Which other files matter, such as external weights, shows only in running it.
 * Those facts are stated from the roots, which are the request's paths, so that they can be checked
 * in another folder or on another machine. */
#include "driver/identity.h"

#include <ctype.h>
#include <string.h>

#include "driver/code.h"
#include "driver/methods.h"
#include "support/text.h"

#define MODEL_ROOT "the model"
#define BESIDE_ROOT "the model's folder"

/* The roots */

static void add_root(onncc_job *job, json_t *roots, const char *name, const char *path)
{
    if (path && *path)
        json_object_set_new(roots, name, text_json(job, path));
}

/* name -> path */
static json_t *find_roots(onncc_job *job, const onncc_target *target)
{
    json_t *roots = json_object();
    const char *model = job_setting(job, "model");
    add_root(job, roots, MODEL_ROOT, model);
    if (model && !file_is_folder(job, model))
        add_root(job, roots, BESIDE_ROOT, path_folder(job, model));
    add_root(job, roots, "the data", job_setting(job, "data"));
    add_root(job, roots, "the calibration", job_setting(job, "calibration"));
    const char *name = NULL;
    const json_t *path = NULL;
    json_object_foreach (json_object_get(job->request, "constants"), name, path)
        add_root(job, roots, onncc_format(job, "the constant %s", name), json_string_value(path));
    for (size_t i = 0; i < target->options.count; i++) {
        const onncc_option *option = target->options.items[i];
        if (option->type == ONNCC_OPTION_FILE)
            add_root(job, roots, onncc_format(job, "the option %s", option->name),
                     onncc_option_text(job, option->name));
    }
    return roots;
}

/* What follows `root` in `path`, or NULL if that does not lie there. */
static const char *path_from(const char *root, const char *path)
{
    if (!text_starts_with(path, root))
        return NULL;
    const char *rest = path + strlen(root);
    return !*rest || *rest == '/' || text_ends_with(root, "/") ? rest + strspn(rest, "/") : NULL;
}

static const char *path_under(onncc_job *job, const char *root, const char *rest)
{
    return onncc_format(job, "%s%s%s", root, !*rest || text_ends_with(root, "/") ? "" : "/", rest);
}

/* The key */

/* A file counts by its contents, and by its suffix, which can choose a reader. */
static json_t *describe_root(onncc_job *job, const char *path)
{
    if (file_is_folder(job, path)) {
        /* Without the graph, all NNEF folders would share one key. */
        fact graph = {ASK_WHOLE, path_under(job, path, "graph.nnef")};
        return json_sprintf("a folder %s", fact_learn(job, graph));
    }
    const char *suffix = strrchr(path_base(path), '.');
    return json_sprintf("%s%s", fact_learn(job, (fact){ASK_WHOLE, path}), suffix ? suffix : "");
}

static bool is_default(const char *name, const json_t *given)
{
    const char *setting = json_string_value(given);
    return json_is_false(given) || (json_is_object(given) && json_object_size(given) == 0) ||
           (text_equal(name, "name") && text_equal(setting, "model")) ||
           (text_equal(name, "optimize") && text_equal(setting, "speed"));
}

/* A parameter that is not named here is part of the key, so forgetting a new one does no harm. */
static bool is_accounted_for(const char *name)
{
    return text_has_word("cwd umask plugin_path workDoneToken timeout_s memory_mb verbosity cache "
                         "recompile output plugin model data calibration constants options",
                         name);
}

/* A level's name may have any case, and its last budget wins. A key's members have no order. */
static json_t *budgets_in_force(onncc_job *job, json_t *given)
{
    json_t *budgets = json_object();
    const char *name = NULL;
    json_t *bytes = NULL;
    json_object_foreach (given, name, bytes) {
        char *level = onncc_format(job, "%s", name);
        for (char *letter = level; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        json_object_set(budgets, level, bytes);
    }
    return budgets;
}

static json_t *make_key(onncc_job *job, const onncc_target *target, json_t *roots)
{
    const char *plugin = job_setting(job, "plugin");
    json_t *key = json_pack("{ss ss}", "onncc itself", code_of_onncc(job), "the plugin",
                            plugin ? fact_learn(job, (fact){ASK_WHOLE, plugin}) : "");
    const char *libraries = plugin ? code_linked_by(job, plugin) : "";
    if (*libraries)
        json_object_set_new(key, "the plugin's libraries", json_string(libraries));
    const char *name = NULL;
    json_t *given = NULL;
    json_object_foreach ((json_t *)job->request, name, given)
        if (!is_accounted_for(name) && !is_default(name, given))
            json_object_set_new(key, onncc_format(job, "the setting %s", name),
                                text_equal(name, "budgets") ? budgets_in_force(job, given)
                                                            : json_incref(given));
    for (size_t i = 0; i < target->options.count; i++) {
        name = target->options.items[i]->name;
        if (onncc_option_text(job, name))
            json_object_set_new(key, onncc_format(job, "the option %s", name),
                                text_json(job, onncc_option_text(job, name)));
    }
    json_object_foreach (roots, name, given)
        if (!text_equal(name, BESIDE_ROOT))
            json_object_set_new(key, name, describe_root(job, json_string_value(given)));
    return key;
}

void method_version(onncc_job *job, json_t *result)
{
    json_object_set_new(result, "build", json_string(code_of_onncc(job)));
}

void method_identify(onncc_job *job, json_t *result)
{
    const onncc_target *target = target_activate(job);
    if (!target || !job_required(job, "model") || !*code_of_onncc(job))
        return;
    json_t *roots = find_roots(job, target);
    json_object_set_new(result, "key", make_key(job, target, roots));
    json_object_set_new(result, "roots", roots);
    json_t *known = json_array();
    for (size_t i = 0; i < job->files.facts.count; i++)
        json_array_append_new(known, fact_to_json(job, &job->files.facts.items[i]));
    json_object_set_new(result, "known", known);
}

/* The facts */

static void state_from(onncc_job *job, json_t *list, fact known, const char *root, const char *rest)
{
    known.path = rest;
    json_t *object = fact_to_json(job, &known);
    if (root)
        json_object_set_new(object, "root", json_string(root));
    json_array_append_new(list, object);
}

/* A path that lies under two roots may have come from either, so it must hold from both. Only the
 * importer reads beside the model. False if the path lies under none. */
static bool state_from_roots(onncc_job *job, json_t *list, const fact *known, json_t *roots,
                             bool is_importers)
{
    if (text_equal(known->path, job_setting(job, "model")) && is_importers) {
        state_from(job, list, *known, MODEL_ROOT, "");
        return true;
    }
    size_t before = json_array_size(list);
    const char *name = NULL;
    const json_t *root = NULL;
    json_object_foreach (roots, name, root) {
        const char *rest = path_from(json_string_value(root), known->path);
        if (rest && (is_importers || !text_starts_with(name, MODEL_ROOT)))
            state_from(job, list, *known, name, rest);
    }
    if (json_array_size(list) > before)
        return true;
    state_from(job, list, *known, NULL, known->path);
    return false;
}

/* Not as part of a longer word, which a folder with a short name easily is. */
static bool quotes(const char *sentence, const char *path)
{
    for (const char *at = sentence; at && (at = strstr(at, path)); at++)
        if ((at == sentence || !isalnum((unsigned char)at[-1])) &&
            (text_ends_with(path, "/") || !isalnum((unsigned char)at[strlen(path)])))
            return true;
    return false;
}

static bool warns_of_a_path(const onncc_job *job, json_t *roots)
{
    for (size_t i = 0; i < job->diagnostics.count; i++) {
        const diagnostic *said = &job->diagnostics.items[i];
        const char *name = NULL;
        const json_t *root = NULL;
        json_object_foreach (roots, name, root) {
            const char *path = json_string_value(root);
            if (said->kind.id != INFO_SUMMARY->id && !text_equal(path, ".") &&
                (quotes(said->cause, path) || quotes(said->kind.remedy, path)))
                return true;
        }
        if (said->place.file)
            return true;
    }
    return false;
}

static bool is_utf8(const char *string)
{
    json_t *checked = json_string(string ? string : "");
    bool valid = checked != NULL;
    json_decref(checked);
    return valid;
}

/* A result that quotes a path, or used one that lies under no root, is good only for a request
 * that spells its roots the same. */
json_t *describe_dependencies(onncc_job *job, const onncc_target *target)
{
    json_t *roots = find_roots(job, target);
    json_t *list = json_array();
    bool is_movable = !warns_of_a_path(job, roots);
    bool is_exact = true;
    for (size_t i = 0; i < job->files.facts.count; i++) {
        const fact *known = &job->files.facts.items[i];
        is_exact &= is_utf8(known->path) && is_utf8(known->location) && is_utf8(known->answer);
        is_movable &= state_from_roots(job, list, known, roots, i < job->files.importers_facts);
    }
    json_t *described =
        is_exact ? json_pack("{sO sO*}", "facts", list, "roots", is_movable ? NULL : roots) : NULL;
    json_decref(list);
    json_decref(roots);
    return described;
}

/* NULL if every fact still holds, and then `result` has the reads. Otherwise what has changed. */
static const char *first_change(onncc_job *job, const json_t *dependencies, json_t *result)
{
    const json_t *roots = json_object_get(job->request, "roots");
    const json_t *spelled = json_object_get(dependencies, "roots");
    const json_t *stated = json_object_get(dependencies, "facts");
    if (spelled && !json_equal(spelled, roots))
        return "the paths, which this result depends on";
    VECTOR(fact) facts = {0};
    for (size_t i = 0; i < json_array_size(stated); i++) {
        const json_t *object = json_array_get(stated, i);
        const char *name = json_string_value(json_object_get(object, "root"));
        const char *root = name ? json_string_value(json_object_get(roots, name)) : NULL;
        fact known;
        if (!fact_from_json(object, &known) || (name && !root))
            return "the paths";
        known.path = root ? path_under(job, root, known.path) : known.path;
        if (!text_equal(fact_learn(job, known), known.answer))
            return onncc_format(job, "the %s %s", known.ask == ASK_NAMES ? "folder" : "file",
                                known.path);
        PUSH(job, &facts, known);
    }
    json_object_set_new(result, "reads", facts_as_reads(job, facts.items, facts.count));
    return NULL;
}

void method_recall(onncc_job *job, json_t *result)
{
    job->files.asks_once = true;
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(job->request, "known"), index, item) {
        fact known;
        if (fact_from_json(item, &known) && known.answer)
            fact_record(job, known);
    }
    json_array_foreach (json_object_get(job->request, "candidates"), index, item) {
        const char *change = first_change(job, item, result);
        if (!change) {
            json_object_set_new(result, "match", json_integer((json_int_t)index));
            return;
        }
        if (index == 0)
            json_object_set_new(result, "changed", text_json(job, change));
    }
}

void method_answer(onncc_job *job, json_t *result)
{
    fact asked;
    if (fact_from_json(job->request, &asked))
        json_object_set_new(result, "answer", text_json(job, fact_learn(job, asked)));
}
