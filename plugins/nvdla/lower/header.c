/* For each port of a loadable, the bundle's header gets its size and a function that packs or
 * unpacks it. The bundle's own layers call those too. */
#include <ctype.h>

#include "lower.h"

static const char *element_kind(const onncc_port *port)
{
    onncc_dtype dtype = dtype_of(port->tensor);
    return port->scale != 0     ? "DLA_F32_AS_INT8"
           : dtype == ONNCC_I8  ? "DLA_I8_AS_INT8"
           : dtype == ONNCC_U8  ? "DLA_U8_AS_INT8"
           : dtype == ONNCC_F16 ? "DLA_F16_AS_FP16"
                                : "DLA_F32_AS_FP16";
}

static void declare_port(const lowering *c, const char *prefix, const char *macro, size_t index)
{
    onncc_job *job = c->job;
    onncc_port *port = port_at(c, index);
    const tensor *t = &c->ports[index];
    bool is_input = index < c->program->input_count;
    size_t number = is_input ? index : index - c->program->input_count;
    const char *role = is_input ? "input" : "output";
    extent e = extent_of(port->tensor);
    port->function =
        onncc_format(job, "%s_nvdla_%s_%s_%zu", prefix, is_input ? "pack" : "unpack", role, number);
    const char *whose = port->position == SIZE_MAX
                            ? "A tensor within the model"
                            : onncc_format(job, "The model's %s %zu", role, port->position);
    onncc_bundle_append_header(
        job,
        onncc_format(
            job,
            "\n/* %s. */\n"
            "#define %s_NVDLA_%s_%zu_BYTES %zu\n"
            "static inline void %s(const void *from, void *to)\n{\n"
            "    const dla_layout layout = {%s, %d, %d, %d, %d, %zu, %zu, %zu, %zu, %.9ef, %d};\n"
            "    dla_%s(layout, from, to);\n}\n",
            whose, macro, is_input ? "INPUT" : "OUTPUT", number, t->at.buffer->bytes,
            port->function, element_kind(port), e.batch, e.channels, e.height, e.width, t->at.atom,
            t->at.line_stride, t->at.surface_stride, t->at.buffer->bytes / (size_t)e.batch,
            port->scale,
            port->scale != 0 ? (int)port->zero - storage_offset(dtype_of(port->tensor)) : 0,
            is_input ? "pack" : "unpack"));
}

void declare_ports(const lowering *c)
{
    const char *prefix = loadable_name(c);
    char *macro = onncc_format(c->job, "%s", prefix);
    for (char *letter = macro; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    if (c->program->number == 0)
        onncc_bundle_append_header(c->job, "\n#include \"runtime/dla_pack.h\"\n");
    onncc_bundle_append_header(c->job,
                               onncc_format(c->job,
                                            "\n/* For running %s.nvdla yourself: these go between "
                                            "dense tensors and its buffers. */\n",
                                            prefix));
    for (size_t i = 0; i < port_count(c); i++)
        declare_port(c, prefix, macro, i);
}
