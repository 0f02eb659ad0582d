/* The folder aie/ of a bundle: a source for each program, their buffers, and the graph. */
#include "target.h"

static const char *const buffer_names[PORT_COUNT] = {"input", "weights_0", "weights_1", "result"};

static void add_file(onncc_job *job, const char *name, const char *template)
{
    onncc_bundle_add(
        job, (const onncc_source[]){
                 {onncc_format(job, "aie/%s", name), onncc_template_fill(job, template)}, {NULL}});
}

/* Every core has the same buffers, each as large as any layer needs it. */
static void measure_buffers(const network *n, int32_t *bytes)
{
    for (int port = 0; port < PORT_COUNT; port++)
        bytes[port] = AIE_REGISTER_BYTES;
    for (const placed_layer *l = n->layers; l < n->layers + n->layer_count; l++) {
        const aie_layer *t = &l->chosen.table;
        const int32_t needs[PORT_COUNT] = {
            t->input_bytes + AIE_ACCESS_ALIGNMENT, t->weight_bytes / t->weight_buffers,
            t->weight_buffers == 2 ? t->weight_bytes / 2 : 0, t->result_bytes};
        for (int port = 0; port < PORT_COUNT; port++)
            bytes[port] = needs[port] > bytes[port] ? needs[port] : bytes[port];
    }
}

static void add_program(onncc_job *job, const network *n, int32_t program)
{
    onncc_text out = {.job = job};
    onncc_text_add(
        &out,
        "// The kernels of %d core%s of @name@.\n#include \"buffers.h\"\n#include \"core.h\"\n",
        cores_each(n), cores_each(n) > 1 ? "s" : "");
    for (const kernel *k = n->kernels; k; k = k->next)
        if (k->program == program)
            onncc_text_add(&out, "\nstatic void kernel_%d%s", k->number, k->code);
    onncc_text_add(
        &out,
        "\nvoid @name@_program_%d(input_stream<int32> *in, output_stream<int32> *out)\n{\n"
        "    const command job = receive_job(in, @name@_input, @name@_weights_0, "
        "@name@_weights_1);\n",
        program);
    for (const kernel *k = n->kernels; k; k = k->next)
        if (k->program == program)
            onncc_text_add(&out,
                           "    if (job.kernel == %d)\n        kernel_%d(@name@_input, "
                           "@name@_weights_0, @name@_weights_1, @name@_result, job.shift);\n",
                           k->number, k->number);
    onncc_text_add(&out, "    send(out, @name@_result, job.result_bytes);\n}\n");
    add_file(job, onncc_format(job, "program_%d.cc", program), out.chars);
}

static void add_headers(onncc_job *job, const network *n, int32_t programs, const int32_t *bytes)
{
    onncc_text declared = {.job = job};
    onncc_text defined = {.job = job};
    onncc_text sources = {.job = job};
    onncc_text list = {.job = job};
    for (int port = 0; port < PORT_COUNT; port++) {
        onncc_text_add(&declared, "extern int8 @name@_%s[%d];\n", buffer_names[port], bytes[port]);
        onncc_text_add(&defined, "alignas(32) int8 @name@_%s[%d];\n", buffer_names[port],
                       bytes[port]);
    }
    for (int32_t i = 0; i < programs; i++) {
        onncc_text_add(
            &declared,
            "void @name@_program_%d(input_stream<int32> *in, output_stream<int32> *out);\n", i);
        onncc_text_add(&sources, "#include \"program_%d.cc\"\n", i);
        onncc_text_add(&list, " EACH(%d, \"program_%d.cc\")", i, i);
    }
    add_file(job, "programs.h",
             onncc_format(
                 job,
                 "// What the graph of @name@ is made of.\n#pragma once\n#include <adf.h>\n\n%s\n"
                 "#define @NAME@_PROGRAMS(EACH)%s\n#define @NAME@_CORES_EACH %d\n#define "
                 "@NAME@_CORES %d\n"
                 "#define @NAME@_PLACES_BUFFERS %d\n",
                 declared.chars, list.chars, cores_each(n), programs * cores_each(n),
                 !n->settings.keeps_to_published));
    add_file(job, "buffers.h",
             onncc_format(job, "// Each core has its own.\n#pragma once\n#include <adf.h>\n\n%s",
                          defined.chars));
    add_file(job, "sources.h",
             onncc_format(job, "// The simulator builds the programs with the graph.\n%s",
                          sources.chars));
}

static void report_use(onncc_job *job, const network *n, const int32_t *bytes)
{
    int32_t code = 0;
    int32_t data = AIE_STACK_BYTES;
    for (int32_t i = 0; i < n->program_count; i++)
        code = n->program_bytes[i] > code ? n->program_bytes[i] : code;
    for (int port = 0; port < PORT_COUNT; port++)
        data += bytes[port];
    onncc_job_add_memory(job, "local", (size_t)data, AIE_MODULES * AIE_MODULE_BYTES);
    onncc_job_add_memory(job, "program", (size_t)code + AIE_SYSTEM_BYTES, AIE_PROGRAM_BYTES);
    onncc_stat_add(job, "kernels", n->kernel_count);
    onncc_stat_add(job, "programs", n->program_count);
    onncc_stat_add(job, "cores", (int64_t)n->program_count * cores_each(n));
}

/* A graph cannot be empty, so a network that is all on the host has one idle program. */
onncc_outcome add_graph(onncc_job *job)
{
    const network *n = network_of(job);
    int32_t programs = n->program_count ? n->program_count : 1;
    int32_t bytes[PORT_COUNT];
    measure_buffers(n, bytes);
    for (int32_t program = 0; program < programs; program++)
        add_program(job, n, program);
    add_headers(job, n, programs, bytes);
    add_file(job, "core.h", onncc_source_text(sdk_sources, "core.h"));
    add_file(job, "graph.cpp", onncc_source_text(sdk_sources, "graph.cpp.in"));
    add_file(job, "chosen.mk", onncc_format(job, "FOLD_LIMIT = %d\n", fold_limit(&n->settings)));
    onncc_bundle_add(job, (const onncc_source[]){
                              {"target.mk", onncc_source_text(sdk_sources, "target.mk")}, {NULL}});
    report_use(job, n, bytes);
    return ONNCC_UNCHANGED;
}
