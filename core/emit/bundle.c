#include "emit/bundle.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "emit/hooks.h"
#include "emit/layers.h"
#include "emit/template.h"
#include "ir/print.h"
#include "mapping/platform.h"

typedef struct {
    onncc_job *job;
    const memory_plan *plan;
    table keys;
    text sources, headers, symbols;
} bundle;

static void set(bundle *out, const char *key, const char *filling)
{
    table_put(out->job, &out->keys, key, filling);
}

static const char *own_file(const bundle *out, const char *suffix)
{
    return onncc_format(out->job, "%s%s", out->job->bundle_name, suffix);
}

static void write_weights(const bundle *out)
{
    static const char zeros[MAX_ALIGNMENT] = {0};
    const char *file = own_file(out, ".weights");
    size_t written = 0;
    write_text(out->job, file, "");
    for (size_t i = 0; i < out->plan->weights.count; i++) {
        const onncc_value *constant = out->plan->weights.items[i];
        size_t offset = out->plan->places[constant->id].offset +
                        (constant->level ? out->plan->weight_bytes : 0);
        onncc_bytes data = {constant->constant->data, onncc_type_bytes(&constant->type)};
        onncc_file_append(out->job, file, (onncc_bytes){zeros, offset - written});
        onncc_file_append(out->job, file, data);
        written = offset + data.size;
    }
}

/* The runtime folder */

static void rename_functions(bundle *out, const char *header)
{
    for (const char *at = header; (at = strstr(at, "\nRUNTIME_API ")); at++) {
        const char *end = at + strcspn(at, "(");
        const char *start = end;
        while (isalnum((unsigned char)start[-1]) || start[-1] == '_')
            start--;
        int length = (int)(end - start);
        text_add(&out->symbols, "#define %.*s %s_%.*s\n", length, start, out->job->bundle_name,
                 length, start);
    }
}

static void add_runtime_file(bundle *out, const onncc_source *file)
{
    const char *path = onncc_format(out->job, "runtime/%s", file->name);
    bool compiled = text_ends_with(path, ".c");
    write_text(out->job, path, file->text);
    text_add(compiled ? &out->sources : &out->headers, " %s", path);
    if (!compiled)
        rename_functions(out, file->text);
}

/* Every header ships, so that symbols.h, and with it each built object, suits every model. */
static void write_runtime(bundle *out, const onncc_runtime *runtime, const table *used)
{
    text_add(&out->symbols, "/* Gives the runtime's functions the model's name. */\n"
                            "#ifndef RUNTIME_API\n#define RUNTIME_API\n");
    for (const onncc_source *file = kernel_sources; file->name; file++)
        if (text_ends_with(file->name, ".h") || table_get(used, file->name))
            add_runtime_file(out, file);
    for (const onncc_source *file = runtime ? runtime->files : NULL; file && file->name; file++)
        if (!runtime->optional_files || !text_has_word(runtime->optional_files, file->name) ||
            table_get(used, file->name))
            add_runtime_file(out, file);
    text_add(&out->symbols, "#endif\n");
    write_text(out->job, "runtime/symbols.h", out->symbols.chars);
    set(out, "runtime_sources", text_string(&out->sources));
    set(out, "runtime_headers", onncc_format(out->job, " runtime/symbols.h%s", out->headers.chars));
    set(out, "flags", runtime && runtime->flags ? runtime->flags : "");
    set(out, "runtime_include",
        runtime && runtime->header
            ? onncc_format(out->job, "#include \"runtime/%s\"\n", runtime->header)
            : "");
    set(out, "harness_include",
        runtime && (out->job->platform || runtime->mirrors_arena)
            ? onncc_format(out->job, "#include \"../runtime/%s\"\n", runtime->header)
            : "");
}

void onncc_bundle_append_header(onncc_job *job, const char *declarations)
{
    text_add(&job->module->declarations, "%s", declarations);
}

void onncc_bundle_append_source(onncc_job *job, const char *definitions)
{
    text_add(&job->module->definitions, "%s", definitions);
}

void onncc_bundle_add(onncc_job *job, const onncc_source *files)
{
    for (; files->name; files++) {
        bool stays = strchr(files->name, '/') || text_ends_with(files->name, ".mk");
        write_text(job, stays ? files->name : onncc_format(job, "main/%s", files->name),
                   files->text);
    }
}

/* Inputs and outputs */

static const char *c_type(onncc_dtype dtype)
{
    static const char *const signed_types[] = {"int8_t", "int16_t", "int32_t", "int64_t"};
    static const char *const unsigned_types[] = {"uint8_t", "uint16_t", "uint32_t", "uint64_t"};
    if (dtype == ONNCC_F32 || dtype == ONNCC_F64)
        return dtype == ONNCC_F32 ? "float" : "double";
    bool is_signed = k_dtype_kind((k_dtype)dtype) == K_SIGNED;
    return (is_signed ? signed_types : unsigned_types)[__builtin_ctzll(dtype_bytes(dtype))];
}

static void define_tensor(text *out, const char *macro, const output_port *port,
                          const onncc_type *type)
{
    text_add(out, "\n#define %s_NAME %s\n", macro, text_quote(out->job, port->name));
    text_add(out, "#define %s_TYPE \"%s\"\n", macro, dtype_name(type->dtype));
    text_add(out, "#define %s_C_TYPE %s\n", macro, c_type(type->dtype));
    text_add(out, "#define %s_RANK %d\n#define %s_SHAPE {", macro, type->rank, macro);
    for (int axis = 0; axis < type->rank; axis++)
        text_add(out, "%s%" PRId64, axis ? ", " : "", type->dims[axis]);
    text_add(out, "%s}\n#define %s_LAYOUT \"row-major\"\n", type->rank ? "" : "1", macro);
    encoding meaning = port->encoding ? *port->encoding : (encoding){.scale = 1};
    text_add(out, "#define %s_SCALE (%sf)\n", macro, text_real(out->job, meaning.scale, true));
    text_add(out, "#define %s_ZERO_POINT (%" PRId64 ")\n", macro, meaning.zero);
    text_add(out, "#define %s_ELEMENTS %" PRId64 "\n", macro, onncc_type_elements(type));
    text_add(out, "#define %s_BYTES %zu\n", macro, onncc_type_bytes(type));
}

static void describe_tensors(bundle *out)
{
    onncc_job *job = out->job;
    const module *ir = job->module;
    const char *prefix = table_get(&out->keys, "NAME");
    text macros = {.job = job};
    text checks = {.job = job};
    for (int is_output = 0; is_output < 2; is_output++) {
        size_t count = is_output ? ir->ports.count : ir->graph->inputs.count;
        text sizes = {.job = job};
        for (size_t i = 0; i < count; i++) {
            const onncc_value *x =
                is_output ? graph_result(ir->graph, i) : ir->graph->inputs.items[i];
            const output_port *port =
                is_output ? &ir->ports.items[i]
                          : &(output_port){.name = x->name, .encoding = x->encoding};
            const char *macro =
                onncc_format(job, "%s_%s_%zu", prefix, is_output ? "OUTPUT" : "INPUT", i);
            if (port->is_length)
                text_add(&macros, "\n/* How much of axis %d of output %zu holds results. */",
                         port->of_axis, port->of_output);
            define_tensor(&macros, macro, port, &x->type);
            text_add(&sizes, "%s_BYTES, ", macro);
            if (onncc_type_bytes(&x->type))
                text_add(&checks, "    if (!%s[%zu])\n        return %s_BAD_ARGUMENT;\n",
                         is_output ? "outputs" : "inputs", i, prefix);
        }
        set(out, is_output ? "output_bytes" : "input_bytes", text_string(&sizes));
        template_set_number(job, &out->keys, is_output ? "output_count" : "input_count", count);
    }
    set(out, "tensors", text_string(&macros));
    set(out, "pointer_checks", text_string(&checks));
}

/* The levels lie one after another in the arena, until the caller moves one. */
static void describe_levels(bundle *out)
{
    onncc_job *job = out->job;
    const char *prefix = table_get(&out->keys, "NAME");
    text macros = {.job = job};
    text sizes = {.job = job};
    size_t count = 0;
    for (; count < job->memories->levels.count && !job->memories->levels.items[count].is_private;
         count++) {
        char *name =
            onncc_format(job, "%s_LEVEL_%s", prefix, job->memories->levels.items[count].name);
        for (char *c = name; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        text_add(&macros, "#define %s %zu\n#define %s_BYTES %zu\n", name, count, name,
                 out->plan->level_bytes[count]);
        text_add(&sizes, "%s%s_BYTES", count ? ", " : "", name);
    }
    set(out, "levels", macros.chars);
    set(out, "level_bytes", sizes.chars);
    template_set_number(job, &out->keys, "level_count", count);
    template_set_number(job, &out->keys, "all_level_count", job->memories->levels.count);
}

static void write_harness(bundle *out, const host_cpu *cpu)
{
    onncc_job *job = out->job;
    size_t bytes = out->plan->arena_bytes + out->plan->weight_bytes + plan_port_bytes(job);
    if (cpu && bytes > INT32_MAX)
        onncc_report(job, MEMORY_BOARD, NULL,
                     "the model needs %zu bytes, and %s is limited to 2 GiB", bytes, cpu->name);
    if (cpu) {
        set(out, "cpu", cpu->name);
        set(out, "toolchain", cpu->toolchain);
        set(out, "cpu_flags", cpu->flags);
        set(out, "emulator", cpu->emulator);
        set(out, "board_flags", cpu->board_flags);
        set(out, "packages", cpu->packages);
        template_write(job, "run-board.in", &out->keys, "main/run-board");
    }
    const char *source = cpu ? "board.c" : "harness.c";
    template_write(job, cpu ? "board.mk.in" : "native.mk.in", &out->keys, "main/harness.mk");
    template_write(job, "describe.c.in", &out->keys, "main/describe.c");
    write_text(job, "main/harness.h", onncc_source_text(bundle_sources, "harness.h"));
    write_text(job, onncc_format(job, "main/%s", source),
               onncc_source_text(bundle_sources, source));
    if (platform_has_tiles(job->platform))
        write_text(job, "main/once.c", onncc_source_text(bundle_sources, "once.c"));
}

void write_c_bundle(onncc_job *job, const onncc_runtime *runtime, const host_cpu *cpu)
{
    bundle out = {
        job,         analysis_result(job, "arena"), template_keys(job), {.job = job}, {.job = job},
        {.job = job}};
    layer_code code = write_layers(job, out.plan, runtime ? runtime->state_prefix : NULL);
    set(&out, "types", text_string(&code.types));
    set(&out, "layers", text_string(&code.functions));
    set(&out, "layer_table", text_string(&code.table));
    template_set_number(job, &out.keys, "layer_count", code.count);
    template_set_number(job, &out.keys, "alignment", job->memories->alignment);
    template_set_number(job, &out.keys, "arena_bytes", out.plan->arena_bytes);
    template_set_number(job, &out.keys, "weight_bytes",
                        out.plan->weight_bytes + out.plan->far_weight_bytes);
    template_set_number(job, &out.keys, "main_weight_bytes", out.plan->weight_bytes);
    describe_tensors(&out);
    describe_levels(&out);
    set(&out, "declarations", text_string(&job->module->declarations));
    set(&out, "definitions", text_string(&job->module->definitions));
    describe_hooks(job, out.plan, runtime, &out.keys);
    write_runtime(&out, runtime, &code.kernel_files);
    write_weights(&out);
    template_write(job, "model.h.in", &out.keys, own_file(&out, ".h"));
    template_write(job, "model.c.in", &out.keys, own_file(&out, ".c"));
    template_write(job, "weights.c.in", &out.keys, own_file(&out, "_weights.c"));
    template_write(job, "bundle.mk.in", &out.keys, "Makefile");
    template_write(job, "model.mk.in", &out.keys, "main/model.mk");
    write_harness(&out, cpu);
}

void write_ir_bundle(onncc_job *job)
{
    const char *weights = onncc_format(job, "%s.weights", job->bundle_name);
    text printed = module_print(job, (print_style){.origins = true, .weights_file = weights});
    onncc_file_append(job, onncc_format(job, "%s.ir", job->bundle_name), text_bytes(&printed));
}
