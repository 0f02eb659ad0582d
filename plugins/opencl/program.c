/* Writes the program into the bundle's source: each distinct kernel once, and where every launch
 * finds its tensors. */
#include <stdlib.h>
#include <string.h>

#include "target.h"

#define APPEND(job, ...) onncc_bundle_append_source(job, onncc_format(job, __VA_ARGS__))

typedef struct launch {
    const onncc_node *node;
    const char *source;
    const struct launch *first; /* the earliest one with the same source */
    size_t kernel;
} launch;

/* The result is tensor 0. */
static const value *tensor_of(const onncc_node *node, size_t index)
{
    return index ? onncc_node_input(node, index - 1) : result_of(node);
}

static void define_operands(kernel *k, const onncc_node *node)
{
    enum { OPERANDS, PASSED, OFFSETS, LOCATED, LIST_COUNT };
    static const char *const names[LIST_COUNT] = {"OPERANDS", "PASSED", "OFFSETS", "LOCATED"};
    const char *lists[LIST_COUNT] = {"", "", "", ""};
    for (size_t i = 0; i <= onncc_node_input_count(node); i++) {
        const value *x = tensor_of(node, i);
        const char *name = i ? onncc_format(k->job, "x%zu", i - 1) : "result";
        const char *type = onncc_format(k->job, "global %s%s *", i ? "const " : "",
                                        element_of(dtype_of(x))->stored);
        const char *items[LIST_COUNT] = {onncc_format(k->job, "%s%s", type, name), name,
                                         onncc_format(k->job, "ulong at_%s", name),
                                         onncc_format(k->job, "(%s)(%s + at_%s)", type,
                                                      onncc_value_data(x) ? "weights" : "arena",
                                                      name)};
        for (int list = 0; list < LIST_COUNT; list++)
            lists[list] = onncc_format(k->job, "%s%s%s", lists[list], i ? ", " : "", items[list]);
    }
    for (int list = 0; list < LIST_COUNT; list++)
        define(k, names[list], lists[list]);
}

static const char *source_of(const onncc_node *node)
{
    kernel k = copy_kernel(kernel_of(node));
    onncc_text_add(
        &k.definitions,
        "#define PLANES %lld\n#define ROWS %lld\n#define COLUMNS %lld\n#define DEPTH %lld\n"
        "#define PANEL %lld\n#define ROW_NUMBER(plane, row) %s\n",
        (long long)k.planes, (long long)k.rows, (long long)k.columns, (long long)k.depth,
        (long long)k.panel,
        k.interleaves ? "((row) * PLANES + (plane))" : "((plane) * ROWS + (row))");
    define_operands(&k, node);
    onncc_text_add(&k.definitions, "INLINE void OWN(finish)(OPERANDS, uint at, sums sum)\n{\n%s}\n",
                   k.finish);
    return k.definitions.chars;
}

static int by_source(const void *left, const void *right)
{
    const launch *a = *(launch *const *)left;
    const launch *b = *(launch *const *)right;
    const int order = strcmp(a->source, b->source);
    return order ? order : (a > b) - (a < b);
}

/* Returns how many kernels there are. */
static size_t number_kernels(onncc_job *job, launch *launches, size_t count)
{
    launch **sorted = onncc_alloc(job, count, sizeof(launch *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &launches[i];
    qsort(sorted, count, sizeof(launch *), by_source);
    for (size_t i = 0; i < count; i++)
        sorted[i]->first = i && strcmp(sorted[i]->source, sorted[i - 1]->source) == 0
                               ? sorted[i - 1]->first
                               : sorted[i];
    size_t kernels = 0;
    for (launch *l = launches; l < launches + count; l++)
        l->kernel = l->first == l ? kernels++ : l->first->kernel;
    return kernels;
}

/* As string literals, a line at a time. */
static void append_quoted(onncc_job *job, const char *text)
{
    for (size_t length; *text; text += length + (text[length] != 0)) {
        length = strcspn(text, "\n");
        char *line = onncc_alloc(job, 2 * length + 1, 1);
        for (size_t i = 0, at = 0; i < length; i++) {
            if (strchr("\\\"", text[i]))
                line[at++] = '\\';
            line[at++] = text[i];
        }
        APPEND(job, "\n     \"%s\\n\"", line);
    }
}

static void write_kernels(onncc_job *job, const launch *launches, size_t count)
{
    APPEND(job, "\nstatic const opencl_kernel kernels[] = {\n");
    for (const launch *l = launches; l < launches + count; l++) {
        const kernel *k = kernel_of(l->node);
        if (l->first != l)
            continue;
        APPEND(job, "    /* %zu: %s */\n    {%d, %lld, %lld, %lld, %lld, %lld, %zu,", l->kernel,
               families[k->family].file, k->family, (long long)k->planes, (long long)k->rows,
               (long long)k->columns, (long long)k->depth, (long long)k->panel,
               1 + onncc_node_input_count(l->node));
        append_quoted(job, l->source);
        APPEND(job, "},\n");
    }
    APPEND(job, "    {0, 0, 0, 0, 0, 0, 0, NULL},\n};\n");
}

static void write_launches(onncc_job *job, const launch *launches, size_t count)
{
    APPEND(job, "\nstatic const opencl_arguments launches[] = {\n");
    for (const launch *l = launches; l < launches + count; l++) {
        APPEND(job, "    {%zu, (const uint64_t[]){", l->kernel);
        for (size_t i = 0; i <= onncc_node_input_count(l->node); i++)
            APPEND(job, "%s%zu", i ? ", " : "", onncc_value_offset(job, tensor_of(l->node, i)));
        APPEND(job, "}},\n");
    }
    APPEND(job, "    {0, NULL},\n};\n");
}

static void write_files(onncc_job *job, const launch *launches, size_t count)
{
    bool is_used[OPENCL_FAMILY_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        is_used[kernel_of(launches[i].node)->family] = true;
    static const char *const shared[] = {"prelude.cl", "lanes.cl", "tiles.cl"};
    APPEND(job, "\nstatic const opencl_files files = {");
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        append_quoted(job, onncc_source_text(kernel_sources, shared[i]));
        APPEND(job, ",\n");
    }
    APPEND(job, "    {");
    for (int family = 0; family < OPENCL_FAMILY_COUNT; family++) {
        append_quoted(
            job, is_used[family] ? onncc_source_text(kernel_sources, families[family].file) : "\n");
        APPEND(job, ",\n");
    }
    APPEND(job, "    },\n};\n");
}

onncc_outcome write_program(onncc_job *job)
{
    const records *all = records_of(job);
    const size_t count = all->launches.count;
    launch *launches = onncc_alloc(job, count, sizeof *launches);
    for (size_t i = 0; i < count; i++)
        launches[i] = (launch){all->launches.items[i], source_of(all->launches.items[i])};
    const size_t kernels = number_kernels(job, launches, count);
    write_files(job, launches, count);
    write_kernels(job, launches, count);
    write_launches(job, launches, count);
    APPEND(job, "\nenum { KERNEL_COUNT = %zu, LAUNCH_COUNT = %zu };\n", kernels, count);
    onncc_bundle_append_source(
        job, onncc_template_fill(job, onncc_source_text(template_sources, "init.c.in")));
    onncc_bundle_append_header(
        job, onncc_template_fill(job, onncc_source_text(template_sources, "init.h.in")));
    onncc_bundle_add(job, sdk_sources);
    onncc_stat_add(job, "kernels", (int64_t)kernels);
    onncc_stat_add(job, "launches", (int64_t)count);
    return ONNCC_UNCHANGED;
}
