/* Descriptors for every engine but CONV. */
#include "lower.h"

hardware_op *add_op(lowering *c, int engine)
{
    hardware_op *op = NEW_ARRAY(c->job, hardware_op, 1);
    op->engine = engine;
    op->precision = c->precision;
    op->step = c->step;
    c->is_unfit |= c->ops.count >= MAX_HARDWARE_LAYERS;
    ONNCC_PUSH(c->job, &c->ops, op);
    return op;
}

void set_cube(const lowering *c, hardware_op *op, dla_cube *field, cube at, bool writes)
{
    size_t bytes = cube_bytes(c, at);
    /* A lone atom has no use for strides, but SDP checks that it is packed. */
    if (bytes == at.atom && at.surface_stride)
        at.line_stride = at.surface_stride = at.atom;
    *field = (dla_cube){at.buffer ? DLA_IN_DRAM : DLA_ON_THE_FLY,
                        DLA_NONE,
                        .size = (uint32_t)bytes,
                        (uint16_t)at.width,
                        (uint16_t)at.height,
                        (uint16_t)at.lanes,
                        .line_stride = (uint32_t)at.line_stride,
                        (uint32_t)at.surface_stride};
    if (at.buffer)
        op->accesses[op->access_count++] = (access){field, at.buffer, at.offset, bytes, writes};
    else
        op->feeds_next |= writes;
}

static hardware_op *add_plain_op(lowering *c, int engine, cube source, cube result)
{
    hardware_op *op = add_op(c, engine);
    set_cube(c, op, &op->surface.plain.source, source, false);
    set_cube(c, op, &op->surface.plain.result, result, true);
    return op;
}

void add_sdp(lowering *c, const finish *f, box part, cube source, cube result)
{
    hardware_op *op = add_op(c, DLA_SDP);
    uint8_t precision = (uint8_t)c->precision;
    op->op.sdp =
        (dla_sdp_op){precision, precision, DLA_NONE, {.scale = 1, .enable = 1}, .batch = 1};
    set_cube(c, op, &op->surface.sdp.source, source, false);
    set_cube(c, op, &op->surface.sdp.result, result, true);
    for (int i = 0; i < DLA_STAGES; i++) {
        dla_sdp_stage *fields = &op->op.sdp.stages[i];
        *fields = f->l ? f->l->stages[i].fields : *fields;
        box own = fields->mode == DLA_PER_ELEMENT
                      ? part
                      : (box){part.lane, part.lanes, .rows = 1, .columns = 1};
        op->surface.sdp.operands[i].address = DLA_NONE;
        if (f->operands[i].buffer)
            set_cube(c, op, &op->surface.sdp.operands[i], part_of(c, f->operands[i], own), false);
        else if (fields->enable)
            fields->operand_precision = precision == DLA_FP16 ? DLA_FP16 : DLA_INT16;
    }
    op->op.sdp.out = f->l ? f->l->out : op->op.sdp.out;
    op->lut = f->l ? f->l->lut : NULL;
}

static cube surfaces_as_rows(const lowering *c, cube at)
{
    at.height = (int32_t)dla_ceil(at.lanes, c->lanes), at.lanes = c->lanes;
    at.line_stride = at.surface_stride;
    at.surface_stride *= (size_t)at.height;
    return at;
}

/* SDP takes any cube of one pixel to be packed, whatever its strides. */
void add_copy(lowering *c, cube source, cube result)
{
    if (source.width * source.height == 1)
        source = surfaces_as_rows(c, source), result = surfaces_as_rows(c, result);
    for (box part = whole_box(source); part.lane < source.lanes; part.lane += DLA_MAX_SIDE) {
        part.lanes = (int32_t)least(DLA_MAX_SIDE, source.lanes - part.lane);
        add_sdp(c, &(finish){0}, part, part_of(c, source, part), part_of(c, result, part));
    }
}

void add_pdp(lowering *c, const layer *pool, stretch rows, stretch columns, cube source,
             cube result)
{
    dla_pdp_op *op = &add_plain_op(c, DLA_PDP, source, result)->op.pdp;
    *op = (dla_pdp_op){.bands = 1,
                       .mode = (uint8_t)pool->pool_mode,
                       .width_less_one = (uint8_t)(pool->x.taps - 1),
                       .height_less_one = (uint8_t)(pool->y.taps - 1),
                       .stride_x = (uint8_t)pool->x.stride,
                       .stride_y = (uint8_t)pool->y.stride,
                       .pad_left = (uint8_t)columns.before,
                       .pad_right = (uint8_t)columns.after,
                       .pad_top = (uint8_t)rows.before,
                       .pad_bottom = (uint8_t)rows.after,
                       .precision = (uint8_t)c->precision};
    for (int i = 0; i < DLA_MAX_POOL - 1; i++)
        op->pad_values[i] = (i + 1) * pool->pad_value;
}

void add_pool(lowering *c, const layer *pool, cube source, cube result)
{
    stretch rows = whole_reach(pool->y);
    int32_t strips =
        (int32_t)dla_ceil(result.width, dla_pool_band_width(pool->y.taps, pool->y.stride));
    for (int32_t i = 0; i < strips; i++) {
        int32_t first = i * result.width / strips;
        int32_t count = (i + 1) * result.width / strips - first;
        stretch columns = reach_of(pool->x, first, count);
        add_pdp(
            c, pool, rows, columns,
            part_of(c, source,
                    (box){0, source.lanes, rows.first, rows.count, columns.first, columns.count}),
            part_of(c, result, (box){0, result.lanes, 0, result.height, first, count}));
    }
}

void add_cdp(lowering *c, const layer *l, cube source, cube result)
{
    hardware_op *op = add_plain_op(c, DLA_CDP, source, result);
    op->op.cdp = l->cdp;
    op->op.cdp.in_precision = op->op.cdp.out_precision = (uint8_t)c->precision;
    op->lut = l->lut;
}

void add_contraction(lowering *c, const layer *l, cube source, cube result)
{
    add_plain_op(c, DLA_RUBIK, source, result)->op.rubik = (dla_rubik_op){
        DLA_CONTRACT, (uint8_t)c->precision, (uint8_t)l->x.stride, (uint8_t)l->y.stride};
}

void add_softmax(lowering *c, const layer *l, cube source, cube result)
{
    add_plain_op(c, CPU, source, result)->cpu = l->cpu;
}
