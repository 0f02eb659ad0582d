/* The two ops that NVIDIA's runtime does on the CPU, with its roundings. */
#include "emu_parts.h"

static int32_t element_bytes(const dla_cpu_buffer *buffer)
{
    return buffer->format == DLA_CPU_FP16 ? 2 : 1;
}

static int32_t atom_bytes(const dla_cpu_buffer *buffer)
{
    return buffer->format == DLA_CPU_INT8_X8 ? 8 : 32;
}

/* Softmax takes its channels as one run of elements, whatever the shape and the strides say. */
static bool place(emu_machine *m, emu_op *op, int slot, const dla_cpu_buffer *buffer)
{
    emu_access *access = &op->accesses[slot];
    int32_t bytes = op->source.channels * element_bytes(buffer), atom = atom_bytes(buffer);
    *access = (emu_access){.name = slot == EMU_RESULT ? "result" : "source",
                           .start = buffer->offset,
                           .row_bytes = (uint64_t)bytes,
                           .rows = 1,
                           .surfaces = 1,
                           .writes = slot == EMU_RESULT};
    if (op->cpu.type == DLA_CPU_POWER) {
        access->row_bytes = (uint64_t)op->source.width * (uint64_t)atom;
        access->rows = (uint32_t)op->source.height;
        access->surfaces = (uint32_t)dla_ceil(bytes, atom);
        access->row_stride = buffer->line_stride;
        access->surface_stride = buffer->surface_stride;
    }
    return emu_check_strides(m, access) && emu_locate(m, access, buffer->address);
}

bool emu_check_cpu(emu_machine *m, emu_op *op)
{
    const dla_cpu_buffer *source = &op->buffers.source, *result = &op->buffers.result;
    if (op->cpu.type != DLA_CPU_POWER && op->cpu.type != DLA_CPU_SOFTMAX)
        return EMU_FAIL(m, EMU_NOT_EMULATED, "it has type %d, which NVIDIA's runtime lacks too",
                        op->cpu.type);
    bool is_power = op->cpu.type == DLA_CPU_POWER;
    op->source = op->result =
        (emu_shape){source->channels, is_power ? source->height : 1, is_power ? source->width : 1};
    uint64_t elements =
        (uint64_t)op->source.channels * (uint64_t)op->source.height * (uint64_t)op->source.width;
    op->cycles = dla_cpu_op_cycles(elements);
    return emu_within(m, "the source's format", source->format, 0, DLA_CPU_FP16) &&
           EMU_NEED(source->format != DLA_CPU_INT16, m, EMU_BAD_FIELD,
                    "NVIDIA's runtime does not take its format") &&
           emu_equal(m, "the result's format", result->format, source->format) &&
           EMU_NEED(elements > 0, m, EMU_BAD_FIELD, "its source is empty") &&
           emu_equal(m, "the count of the result's channels", result->channels, source->channels) &&
           place(m, op, EMU_SOURCE, source) && place(m, op, EMU_RESULT, result);
}

/* The runtime's halves round their ties away from zero. */
static uint16_t to_half(float x)
{
    return dla_half_from_float(isfinite(x) ? dla_float_of_bits(dla_float_bits(x) | 1) : x);
}

static float through_half(float x)
{
    return dla_half_to_float(to_half(x));
}

static float load(const emu_op *op, const uint8_t *at)
{
    return op->buffers.source.format == DLA_CPU_FP16 ? dla_half_to_float(emu_u16(at))
                                                     : (float)(int8_t)*at * op->cpu.input_scale;
}

/* An int8 is truncated toward zero. */
static void store(const emu_op *op, uint8_t *at, float x)
{
    if (op->buffers.result.format == DLA_CPU_FP16) {
        emu_put_u16(at, to_half(x));
        return;
    }
    x /= op->cpu.output_scale;
    *at = (uint8_t)(isnan(x) ? 0 : x > INT8_MAX ? INT8_MAX : x < INT8_MIN ? INT8_MIN : (int)x);
}

static void power(const emu_op *op)
{
    int32_t bytes = element_bytes(&op->buffers.source), atom = atom_bytes(&op->buffers.source);
    for (int32_t c = 0; c < op->source.channels; c++)
        for (int32_t y = 0; y < op->source.height; y++) {
            const uint8_t *from = emu_row(&op->accesses[EMU_SOURCE], c * bytes / atom, y);
            uint8_t *to = emu_row(&op->accesses[EMU_RESULT], c * bytes / atom, y);
            for (int32_t x = 0, at = c * bytes % atom; x < op->source.width; x++, at += atom) {
                float scaled = op->cpu.scale * load(op, from + at);
                store(op, to + at, powf(op->cpu.shift + scaled, op->cpu.power));
            }
        }
}

static void softmax(const emu_op *op)
{
    const uint8_t *from = emu_row(&op->accesses[EMU_SOURCE], 0, 0);
    uint8_t *to = emu_row(&op->accesses[EMU_RESULT], 0, 0);
    int32_t step = element_bytes(&op->buffers.source), end = op->source.channels * step;
    float largest = -INFINITY, sum = 0;
    for (int32_t at = 0; at < end; at += step)
        largest = fmaxf(largest, through_half(load(op, from + at)));
    for (int32_t at = 0; at < end; at += step)
        sum += expf(through_half(load(op, from + at)) - largest);
    for (int32_t at = 0; at < end; at += step)
        store(op, to + at, through_half(expf(through_half(load(op, from + at)) - largest) / sum));
}

bool emu_run_cpu(emu_machine *m, const emu_op *op, emu_values *values)
{
    (void)m, (void)values;
    (op->cpu.type == DLA_CPU_POWER ? power : softmax)(op);
    return true;
}
