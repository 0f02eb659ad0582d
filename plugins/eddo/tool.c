/* onncc-eddo: scores and searches mappings from Timeloop's files, with no network and no daemon. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/exact.h"
#include "describe.h"
#include "explore.h"
#include "reader.h"

enum { EXIT_REFUSED = 1, EXIT_MISUSED = 2, EXIT_FAILED = 3 };
enum { DEFAULT_STEPS = 500000 };

static const char usage[] =
    "usage: onncc-eddo model FILE... [OPTION...]   score the mapping that the files give\n"
    "       onncc-eddo map FILE... [OPTION...]     find the best mapping, and write it\n"
    "The files hold Timeloop's architecture, problem, constraints, mapping, mapper and ERT.\n\n"
    "  --json           print one JSON object\n"
    "  --rule RULE      count as Timeloop did in 2024, as it does since 2025 (the default),\n"
    "                   or what the programs would have `executed`\n"
    "  --help, --version\n"
    "For map:\n"
    "  -o FILE          where the mapping goes; the default is eddo.map.yaml\n"
    "  --optimize GOAL  delay, energy or edp, in place of the files' optimization_metrics\n"
    "  --steps N        how long to search; the default is 500000, and 0 tries every mapping\n"
    "  --seed N         of the search\n"
    "  --random         end at a random mapping that fits, in place of the best\n";

typedef struct {
    bool searches, as_json;
    exploration how;
    metric goal;
    const char *output;
} request;

/* Arguments */

static counting_rule parse_rule(const char *text)
{
    for (counting_rule rule = RULE_2024; rule <= RULE_EXECUTED; rule++)
        if (strcmp(rule_name(rule), text) == 0)
            return rule;
    errx(EXIT_MISUSED, "--rule is 2024, 2025 or executed, not %s", text);
}

static metric parse_goal(const char *text)
{
    if (!is_among(text, "delay speed energy edp"))
        errx(EXIT_MISUSED, "--optimize is delay, energy or edp, not %s", text);
    return is_among(text, "energy") ? ENERGY : is_among(text, "edp") ? ENERGY_DELAY : DELAY;
}

static int64_t parse_count(const char *flag, const char *text)
{
    char *end = NULL;
    long long count = strtoll(text, &end, 10);
    if (end == text || *end || count < 0 || count > INT32_MAX)
        errx(EXIT_MISUSED, "%s is a whole number from 0 to %d, not %s", flag, INT32_MAX, text);
    return count;
}

static request parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {{"json", 0, NULL, 'j'},     {"rule", 1, NULL, 'r'},
                                            {"optimize", 1, NULL, 'g'}, {"steps", 1, NULL, 'n'},
                                            {"seed", 1, NULL, 's'},     {"random", 0, NULL, 'w'},
                                            {"output", 1, NULL, 'o'},   {"help", 0, NULL, 'h'},
                                            {"version", 0, NULL, 'V'},  {0}};
    request asked = {.how = {RULE_2025, DEFAULT_STEPS, 1}, .output = "eddo.map.yaml"};
    for (int flag; (flag = getopt_exact(argc, argv, "ho:", options)) != -1;) {
        /* clang-format off */
        switch (flag) {
        case 'j': asked.as_json = true; break;
        case 'r': asked.how.rule = parse_rule(optarg); break;
        case 'g': asked.goal = parse_goal(optarg); break;
        case 'n': asked.how.steps = parse_count("--steps", optarg); break;
        case 's': asked.how.seed = (uint64_t)parse_count("--seed", optarg); break;
        case 'w': asked.how.wanders = true; break;
        case 'o': asked.output = optarg; break;
        case 'h': exit(fputs(usage, stdout) < 0);
        case 'V': exit(puts("onncc-eddo " PACKAGE_VERSION) < 0);
        default: errx(EXIT_MISUSED, "see `onncc-eddo --help`");
        }
        /* clang-format on */
    }
    if (argc - optind < 2 || !is_among(argv[optind], "model map"))
        errx(EXIT_MISUSED, "give `model` or `map`, and files; see `onncc-eddo --help`");
    if (asked.how.wanders && asked.how.steps == DEFAULT_STEPS)
        asked.how.steps = WANDERING_STEPS;
    asked.searches = strcmp(argv[optind++], "map") == 0;
    return asked;
}

/* Input */

/* Blocks are chained, so that all can be freed at the end. */
typedef struct block {
    struct block *next;
    max_align_t bytes[];
} block;

static void *allocate(void *context, size_t bytes)
{
    block **last = context;
    block *added = calloc(1, sizeof *added + bytes);
    if (!added)
        errx(EXIT_FAILED, "out of memory");
    added->next = *last;
    *last = added;
    return added->bytes;
}

static void load(reader *r, const char *path)
{
    static const onncc_diagnostic unreadable = {"file.unreadable", ONNCC_ERROR,
                                                "check the path and its permissions"};
    static char content[MAX_FILE_BYTES + 1];
    FILE *file = fopen(path, "rb");
    size_t size = file ? fread(content, 1, sizeof content, file) : 0;
    if (!file || ferror(file))
        refuse(r, &unreadable, NULL, "cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    read_file(r, path, (onncc_bytes){content, size});
}

static void search(reader *r, design *d, const request *asked, onncc_search_result *found)
{
    static const onncc_diagnostic no_energy = {
        "eddo.no-energy", ONNCC_ERROR, "add Accelergy's ERT file, or give --optimize delay"};
    static const onncc_diagnostic no_mapping = {
        "eddo.no-mapping", ONNCC_ERROR,
        "check that fixed factors divide the problem, and that what each level must keep fits it"};
    if (asked->goal != NO_METRIC) {
        d->metrics[0] = asked->goal;
        d->metrics[1] = NO_METRIC;
    }
    if (!d->has_energy && (d->metrics[0] == ENERGY || d->metrics[0] == ENERGY_DELAY))
        refuse(r, &no_energy, NULL, "the objective needs energies, and no file has an `ERT`");
    else if (!explore(d, asked->how, found))
        refuse(r, &no_mapping, NULL, "%s meets the constraints and fits%s",
               found->is_optimal ? "no mapping" : "the search found no mapping that",
               find_obstacle(d).text);
}

/* Output */

/* JSON's strings and lists are YAML too. */
static bool write_mapping(const char *path, const json_t *directives)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    fputs("mapping:\n", file);
    for (size_t i = 0; i < json_array_size(directives); i++) {
        const char *key = NULL;
        const char *lead = "  - ";
        json_t *value = NULL;
        json_object_foreach (json_array_get(directives, i), key, value) {
            fprintf(file, "%s%s: ", lead, key);
            json_dumpf(value, file, JSON_ENCODE_ANY);
            fputc('\n', file);
            lead = "    ";
        }
    }
    bool failed = ferror(file);
    return fclose(file) == 0 && !failed;
}

static void print_diagnostic(const onncc_diagnostic *kind, const char *cause)
{
    fprintf(stderr, "%s: %s [%s]\n  remedy: %s\n",
            kind->level == ONNCC_WARNING ? "warning" : "error", cause, kind->id, kind->remedy);
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void print_level(const json_t *counted)
{
    const char *tensor = NULL;
    json_t *a = NULL;
    json_object_foreach (json_object_get(counted, "tensors"), tensor, a)
        printf("%-22s %9.0f  %-10s %10.0f %12.0f %12.0f %12.0f\n",
               json_string_value(json_object_get(counted, "name")), number_at(counted, "instances"),
               tensor, number_at(a, "tile"), number_at(a, "reads"), number_at(a, "fills"),
               number_at(a, "updates"));
}

static void print_table(const json_t *result, counting_rule rule)
{
    const json_t *levels = json_object_get(result, "levels");
    printf("%s\n\ncycles       %.0f\nutilisation  %.2f%%\n",
           json_string_value(json_object_get(result, "loops")), number_at(result, "cycles"),
           100 * number_at(result, "utilisation"));
    if (json_is_number(json_object_get(result, "fj_per_mac")))
        printf("fj_per_mac   %.2f\n", number_at(result, "fj_per_mac"));
    printf("\nWords, %s:\n%-22s %9s  %-10s %10s %12s %12s %12s\n",
           rule == RULE_EXECUTED ? "for all instances" : "for one instance", "level", "instances",
           "tensor", "tile", "reads", "fills", "updates");
    for (size_t i = 0; i < json_array_size(levels); i++)
        print_level(json_array_get(levels, i));
}

static void show(reader *r, const design *d, const request *asked, const onncc_search_result *found)
{
    static const onncc_diagnostic unwritable = {"file.unwritable", ONNCC_ERROR,
                                                "name another file with -o"};
    schedule s;
    tally t;
    schedule_mapping(d, &found->mapping, &s);
    tally_mapping(&s, asked->how.rule, &t);
    json_t *result = describe_tally(d, &t);
    json_t *directives = describe_directives(&s);
    json_object_set_new(result, "loops", describe_loops(&s));
    json_object_set_new(result, "mapping", directives);
    if (asked->searches)
        json_object_set_new(result, "search",
                            json_pack("{sI sb}", "evaluated", (json_int_t)found->scored,
                                      "exhaustive", found->is_optimal));
    if (asked->searches && !write_mapping(asked->output, directives))
        refuse(r, &unwritable, NULL, "cannot write %s: %s", asked->output, strerror(errno));
    else if (!asked->as_json)
        print_table(result, t.rule);
    else if (json_dumpf(result, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) == 0)
        putchar('\n');
    json_decref(result);
}

int main(int argc, char **argv)
{
    request asked = parse_arguments(argc, argv);
    block *blocks = NULL;
    reader r = {allocate, &blocks};
    design d;
    onncc_search_result found = {0};
    for (int i = optind; i < argc; i++)
        load(&r, argv[i]);
    read_problem(&r, &d.work);
    read_design(&r, &d);
    if (!r.mistake && asked.searches)
        search(&r, &d, &asked, &found);
    else if (!r.mistake)
        read_mapping(&r, &d, &found.mapping);
    if (!r.mistake)
        show(&r, &d, &asked, &found);
    if (r.mistake)
        print_diagnostic(r.mistake, r.cause);
    else if (r.sizeless)
        print_diagnostic(&no_size, r.sizeless);
    for (block *next; blocks; blocks = next) {
        next = blocks->next;
        free(blocks);
    }
    if (fflush(stdout) != 0)
        err(EXIT_FAILED, "cannot print the result");
    return r.mistake ? EXIT_REFUSED : 0;
}
