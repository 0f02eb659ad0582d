/* What the descriptor of an SDP op must meet. */
#include "emu_parts.h"

/* The register has 16 bits, so a half may come with its sign extended or not. */
static bool check_layer_operand(emu_machine *m, const dla_sdp_op *sdp, int32_t operand)
{
    return emu_within(m, "an operand of X1 or X2", operand, INT16_MIN,
                      sdp->in_precision == DLA_FP16 ? UINT16_MAX : INT16_MAX);
}

static bool check_x_stage(emu_machine *m, const dla_sdp_op *sdp, const dla_sdp_stage *stage)
{
    bool has_alu = stage->uses & DLA_USES_ALU, has_mul = stage->uses & DLA_USES_MUL;
    bool is_per_layer = stage->mode == DLA_PER_LAYER;
    return EMU_NEED(stage->activation != DLA_LUT, m, EMU_BAD_FIELD, "only Y has a table") &&
           (!has_alu ||
            (emu_within(m, "the ALU operation of X1 or X2", stage->alu, 0, DLA_ALU_SUM) &&
             emu_within(m, "an operand's shift", stage->alu_shift, 0, 63))) &&
           (!has_alu || !is_per_layer || check_layer_operand(m, sdp, stage->alu_operand)) &&
           (!has_mul || !is_per_layer || check_layer_operand(m, sdp, stage->mul_operand));
}

static bool check_operand_convertor(emu_machine *m, const dla_sdp_stage *stage, int use)
{
    dla_convertor by = use == DLA_USES_ALU ? stage->alu_in : stage->mul_in;
    return !(stage->uses & use) || stage->mode == DLA_PER_LAYER || !by.enable ||
           emu_within(m, "an operand's truncate", by.truncate, 0, 63);
}

static bool check_y_stage(emu_machine *m, const dla_sdp_op *sdp, const dla_sdp_stage *stage)
{
    return emu_has(m, m->config->y_rate > 0, "Y stage") &&
           EMU_NEED(stage->activation != DLA_RELU, m, EMU_BAD_FIELD, "Y has no ReLU") &&
           emu_without(m, stage->uses & DLA_USES_ALU && stage->alu == DLA_ALU_EQUAL,
                       "the test for equality") &&
           check_operand_convertor(m, stage, DLA_USES_ALU) &&
           check_operand_convertor(m, stage, DLA_USES_MUL) &&
           (stage->activation != DLA_LUT || emu_check_lut(m, sdp->lut, sdp->in_precision));
}

static bool place_operand(emu_machine *m, emu_op *op, int index)
{
    const dla_sdp_op *sdp = &op->op.sdp;
    const dla_sdp_stage *stage = &sdp->stages[index];
    int32_t bytes = dla_operand_bytes(stage);
    if (bytes == 0)
        return true;
    bool takes_bytes =
        sdp->in_precision == DLA_INT8 || (sdp->in_precision == DLA_INT16 && index == DLA_X1);
    if (!emu_within(m, "an operand's precision", stage->operand_precision,
                    takes_bytes ? DLA_INT8 : DLA_INT16, DLA_FP16))
        return false;
    /* The hardware takes every shape from the source. */
    dla_cube cube = op->surface.sdp.operands[index];
    bool is_per_element = stage->mode == DLA_PER_ELEMENT;
    cube.channels = (uint16_t)op->source.channels;
    cube.height = (uint16_t)(is_per_element ? op->source.height : 1);
    cube.width = (uint16_t)(is_per_element ? op->source.width : 1);
    return emu_place_cube(m, op, EMU_OPERANDS + index, &cube,
                          is_per_element ? emu_lanes(m, sdp->in_precision) : cube.channels, bytes);
}

static bool check_stage(emu_machine *m, emu_op *op, int index)
{
    const dla_sdp_op *sdp = &op->op.sdp;
    const dla_sdp_stage *stage = &sdp->stages[index];
    if (!stage->enable)
        return true;
    return emu_equal(m, "a stage's enable", stage->enable, 1) &&
           emu_within(m, "a stage's type", stage->uses, 0, DLA_USES_ALU | DLA_USES_MUL) &&
           emu_within(m, "a stage's mode", stage->mode, 0, DLA_PER_ELEMENT) &&
           emu_within(m, "a stage's ALU operation", stage->alu, 0, DLA_ALU_EQUAL) &&
           emu_within(m, "a stage's activation", stage->activation, 0, DLA_PRELU) &&
           emu_within(m, "a stage's truncate", stage->truncate, 0, 63) &&
           (stage->activation != DLA_PRELU ||
            emu_equal(m, "the type of a stage with PReLU", stage->uses, DLA_USES_MUL)) &&
           (index == DLA_Y ? check_y_stage : check_x_stage)(m, sdp, stage) &&
           place_operand(m, op, index);
}

static bool check_precisions(emu_machine *m, const emu_op *op)
{
    int in = op->op.sdp.in_precision, out = op->op.sdp.out_precision;
    bool has_fp16 = in == DLA_FP16 || out == DLA_FP16, has_int8 = in == DLA_INT8 || out == DLA_INT8;
    return in == out || (EMU_NEED(op->accesses[EMU_RESULT].memory, m, EMU_BAD_FIELD,
                                  "it cannot change the precision while it feeds PDP") &&
                         EMU_NEED(!has_fp16 || !has_int8, m, EMU_BAD_FIELD,
                                  "it cannot convert between int8 and fp16") &&
                         emu_without(m, in != DLA_INT8, "a conversion from a 16-bit type"));
}

/* SDP moves a single pixel in one burst, whatever the strides say. */
static bool check_single_pixel(emu_machine *m, const emu_op *op)
{
    if (op->source.height * op->source.width > 1)
        return true;
    for (const emu_access *a = op->accesses; a < op->accesses + op->access_count; a++)
        if (a->memory && a->surfaces > 1 && a->surface_stride != a->row_bytes)
            return EMU_FAIL(m, EMU_BAD_FIELD,
                            "its %s is a single pixel, so its surface stride must be %" PRIu64,
                            a->name, a->row_bytes);
    return true;
}

bool emu_check_sdp(emu_machine *m, emu_op *op)
{
    const dla_sdp_op *sdp = &op->op.sdp;
    dla_sdp_surface *cubes = &op->surface.sdp;
    op->lut = sdp->lut;
    if (!emu_take_shape(m, &cubes->result, &cubes->source))
        return false;
    /* Widening makes two atoms of each, even where the second has only spare lanes. */
    if (sdp->in_precision == DLA_INT8 && sdp->out_precision == DLA_INT16)
        cubes->result.channels = (uint16_t)dla_round_up(cubes->source.channels, m->config->atom);
    if (!emu_place_ends(m, op, &cubes->source, sdp->in_precision, &cubes->result,
                        sdp->out_precision) ||
        !check_precisions(m, op) || !emu_within(m, "the convolution mode", sdp->conv_mode, 0, 1) ||
        !emu_without(m, sdp->conv_mode, "Winograd convolution") ||
        !emu_within(m, "the batch", sdp->batch, 1, m->config->is_full ? 32 : 1) ||
        !emu_without(m, sdp->batch > 1, "several images in one op") ||
        !emu_within(m, "the output truncate", sdp->out.truncate, 0, 63) ||
        !emu_within(m, "the table's index", sdp->lut, DLA_NONE, m->at_task->lut_count - 1))
        return false;
    for (int i = 0; i < DLA_STAGES; i++)
        if (!check_stage(m, op, i))
            return false;
    return check_single_pixel(m, op);
}
