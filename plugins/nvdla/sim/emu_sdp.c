/* SDP: three stages and a convertor, a row at a time. X1 and X2 add and then multiply; Y multiplies
 * and then adds. The spare lanes of an atom go through them like any other. */
#include "emu_parts.h"

typedef struct {
    emu_number *x, *alu, *mul;
    size_t count;
} row;

static emu_number prepare(const dla_sdp_op *sdp, int index, int use, emu_number operand)
{
    const dla_sdp_stage *stage = &sdp->stages[index];
    dla_convertor by = use == DLA_USES_ALU ? stage->alu_in : stage->mul_in;
    if (sdp->in_precision == DLA_FP16)
        return operand;
    if (index != DLA_Y && use == DLA_USES_ALU)
        operand.whole = emu_shift_left(operand.whole, stage->alu_shift);
    else if (index == DLA_Y && stage->mode != DLA_PER_LAYER && by.enable)
        operand.whole = emu_convert(by, operand.whole, 32);
    return operand;
}

/* For fp16 data, X1 and X2 hold a half in their register, and Y a float. */
static emu_number layer_operand(const dla_sdp_op *sdp, int index, int use)
{
    const dla_sdp_stage *stage = &sdp->stages[index];
    emu_number operand = {.whole = use == DLA_USES_ALU ? stage->alu_operand : stage->mul_operand};
    if (sdp->in_precision == DLA_FP16 && index != DLA_Y)
        operand.real = dla_half_to_float((uint16_t)operand.whole);
    return prepare(sdp, index, use, operand);
}

/* Where a stage has both operands in memory, the ALU's comes first. */
static void fetch(const dla_sdp_op *sdp, int index, int use, const uint8_t *from, int32_t count,
                  emu_number *to)
{
    const dla_sdp_stage *stage = &sdp->stages[index];
    int32_t stride = dla_operand_bytes(stage),
            bytes = dla_precision_bytes(stage->operand_precision);
    int precision = sdp->in_precision == DLA_FP16 ? DLA_FP16 : bytes == 1 ? DLA_INT8 : DLA_INT16;
    from += use == DLA_USES_MUL ? stride - bytes : 0;
    for (int32_t i = 0; i < count; i++, from += stride)
        to[i] = prepare(sdp, index, use, emu_decode(from, precision));
}

/* Only an operand for each element changes after the first row. */
static void load_operands(const emu_machine *m, const emu_op *op, int index, int use, int32_t y,
                          const emu_values *values, emu_number *to)
{
    const dla_sdp_op *sdp = &op->op.sdp;
    const dla_sdp_stage *stage = &sdp->stages[index];
    const emu_access *access = &op->accesses[EMU_OPERANDS + index];
    int32_t bytes = dla_operand_bytes(stage), lanes = emu_lanes(m, sdp->in_precision);
    if (!(stage->uses & use) || (y > 0 && stage->mode != DLA_PER_ELEMENT))
        return;
    for (int32_t x = 0; x < values->shape.width; x++, to += values->pitch)
        if (stage->mode == DLA_PER_ELEMENT) {
            for (int64_t s = 0; s < access->surfaces; s++)
                fetch(sdp, index, use, emu_row(access, s, y) + x * lanes * bytes, lanes,
                      to + s * lanes);
        } else if (x > 0) {
            memcpy(to, to - values->pitch, (size_t)values->pitch * sizeof *to);
        } else if (stage->mode == DLA_PER_CHANNEL) {
            /* Spare lanes get whatever follows the operands in their last atom. */
            int64_t fetched = dla_round_up((int64_t)access->row_bytes, m->config->atom) / bytes;
            fetch(sdp, index, use, emu_row(access, 0, 0),
                  fetched < values->pitch ? (int32_t)fetched : values->pitch, to);
        } else {
            for (int32_t i = 0; i < values->pitch; i++)
                to[i] = layer_operand(sdp, index, use);
        }
}

static int64_t whole_alu(int alu, int64_t x, int64_t operand)
{
    if (alu == DLA_ALU_SUM)
        return x + operand;
    return (alu == DLA_ALU_MAX) == (x > operand) ? x : operand;
}

static void whole_x(dla_sdp_stage stage, row r)
{
    for (size_t i = 0; i < r.count; i++) {
        int64_t x = r.x[i].whole;
        if (stage.activation == DLA_PRELU && x >= 0)
            continue;
        if (stage.uses & DLA_USES_ALU)
            x = whole_alu(stage.alu, x, r.alu[i].whole);
        if (stage.uses & DLA_USES_MUL)
            x *= r.mul[i].whole;
        int32_t result = emu_saturate(emu_shift_right(x, stage.truncate), 32);
        int32_t least = stage.activation == DLA_RELU ? 0 : INT32_MIN;
        r.x[i].whole = result < least ? least : result;
    }
}

static void whole_y(dla_sdp_stage stage, const dla_lut *lut, row r)
{
    for (size_t i = 0; i < r.count; i++) {
        int64_t x = r.x[i].whole;
        if (stage.uses & DLA_USES_MUL && (stage.activation != DLA_PRELU || x < 0))
            x = emu_saturate(emu_shift_right(x * r.mul[i].whole, stage.truncate), 32);
        if (stage.uses & DLA_USES_ALU)
            x = emu_saturate(whole_alu(stage.alu, x, r.alu[i].whole), 32);
        r.x[i].whole = lut ? emu_look_up(lut, DLA_SDP, x) : (int32_t)x;
    }
}

static void real_alu(const dla_sdp_stage *stage, row r)
{
    int alu = stage->alu;
    for (size_t i = 0; stage->uses & DLA_USES_ALU && i < r.count; i++) {
        float x = r.x[i].real, operand = r.alu[i].real;
        r.x[i].real = alu == DLA_ALU_SUM   ? x + operand
                      : alu == DLA_ALU_MAX ? emu_larger(x, operand)
                                           : emu_smaller(x, operand);
    }
}

/* A loop to each operation, so that no compiler fuses two and drops a rounding. */
static void real_stage(const dla_sdp_stage *stage, int index, const dla_lut *lut, row r)
{
    if (index != DLA_Y)
        real_alu(stage, r);
    for (size_t i = 0; stage->uses & DLA_USES_MUL && i < r.count; i++)
        if (stage->activation != DLA_PRELU || signbit(r.x[i].real))
            r.x[i].real *= r.mul[i].real;
    if (index == DLA_Y)
        real_alu(stage, r);
    for (size_t i = 0; stage->activation == DLA_RELU && i < r.count; i++)
        r.x[i].real = emu_larger(r.x[i].real, 0);
    for (size_t i = 0; lut && i < r.count; i++)
        r.x[i].real = emu_look_up_real(lut, DLA_SDP, r.x[i].real);
}

static void run_stage(const emu_machine *m, const emu_op *op, int index, const emu_values *values,
                      row r)
{
    const dla_sdp_op *sdp = &op->op.sdp;
    const dla_sdp_stage *stage = &sdp->stages[index];
    const dla_lut *lut = stage->activation == DLA_LUT ? &m->at_task->luts[sdp->lut] : NULL;
    memset(r.alu, 0, r.count * sizeof *r.alu);
    memset(r.mul, 0, r.count * sizeof *r.mul);
    for (int32_t y = 0; y < values->shape.height; y++) {
        r.x = emu_pixel(values, y, 0);
        load_operands(m, op, index, DLA_USES_ALU, y, values, r.alu);
        load_operands(m, op, index, DLA_USES_MUL, y, values, r.mul);
        if (sdp->in_precision == DLA_FP16)
            real_stage(stage, index, lut, r);
        else if (index == DLA_Y)
            whole_y(*stage, lut, r);
        else
            whole_x(*stage, r);
    }
}

/* The convertor acts whatever its enable says. Rounding to a half here also serves a fused PDP. */
static void convert(const dla_sdp_op *sdp, emu_number *numbers, size_t count)
{
    dla_convertor by = sdp->out;
    int bits = 8 * dla_precision_bytes(sdp->out_precision);
    if (sdp->out_precision == DLA_FP16)
        for (size_t i = 0; i < count; i++)
            numbers[i].real = dla_half_to_float(emu_finite_half(numbers[i].real));
    else
        for (size_t i = 0; i < count; i++)
            numbers[i].whole = emu_convert(by, numbers[i].whole, bits);
}

bool emu_run_sdp(emu_machine *m, const emu_op *op, emu_values *values)
{
    const dla_sdp_op *sdp = &op->op.sdp;
    if (!emu_read_source(m, op, sdp->in_precision, values))
        return false;
    size_t count = (size_t)values->shape.width * (size_t)values->pitch;
    emu_number *operands = emu_allocate(m, 2 * count, sizeof *operands);
    if (!operands)
        return false;
    for (int i = 0; i < DLA_STAGES; i++)
        if (sdp->stages[i].enable)
            run_stage(m, op, i, values, (row){NULL, operands, operands + count, count});
    free(operands);
    convert(sdp, values->numbers, count * (size_t)values->shape.height);
    emu_write_result(m, op, sdp->out_precision, values);
    return true;
}
