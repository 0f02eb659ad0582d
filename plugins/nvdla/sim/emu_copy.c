/* The engines that only move bytes: RUBIK and BDMA. */
#include "emu_parts.h"

enum { PLANE_ALIGNMENT = 64, MAX_LINE_BYTES = 256 << 10 };

static bool check_contract(emu_machine *m, emu_op *op)
{
    const dla_rubik_op *rubik = &op->op.rubik;
    const dla_plain_surface *cubes = &op->surface.plain;
    int32_t lanes = emu_lanes(m, rubik->precision);
    return emu_place_ends(m, op, &cubes->source, rubik->precision, &cubes->result,
                          rubik->precision) &&
           emu_within(m, "the stride across", rubik->stride_x, 1, DLA_MAX_RUBIK_STRIDE) &&
           emu_within(m, "the stride down", rubik->stride_y, 1, DLA_MAX_RUBIK_STRIDE) &&
           emu_equal(m, "the result's width", op->result.width,
                     op->source.width * rubik->stride_x) &&
           emu_equal(m, "the result's height", op->result.height,
                     op->source.height * rubik->stride_y) &&
           emu_equal(m, "the count of the source's surfaces", dla_ceil(op->source.channels, lanes),
                     dla_ceil(op->result.channels, lanes) * rubik->stride_x * rubik->stride_y);
}

/* A planar cube is a feature cube with one lane. */
static bool check_planes(emu_machine *m, emu_op *op)
{
    const dla_rubik_op *rubik = &op->op.rubik;
    dla_plain_surface *cubes = &op->surface.plain;
    bool splits = rubik->mode == DLA_SPLIT;
    int planes = splits ? EMU_RESULT : EMU_SOURCE, features = splits ? EMU_SOURCE : EMU_RESULT;
    int32_t bytes = dla_precision_bytes(rubik->precision);
    if (!emu_check_sides(m, "source", &cubes->source) ||
        !emu_take_shape(m, &cubes->result, &cubes->source))
        return false;
    op->source = op->result = emu_shape_of(&cubes->source);
    dla_cube planar = splits ? cubes->result : cubes->source;
    planar.surface_stride = planar.plane_stride;
    return emu_place_cube(m, op, features, splits ? &cubes->source : &cubes->result,
                          emu_lanes(m, rubik->precision), bytes) &&
           emu_place_cube(m, op, planes, &planar, 1, bytes) &&
           EMU_NEED((op->accesses[planes].start | planar.line_stride) % PLANE_ALIGNMENT == 0, m,
                    EMU_MISALIGNED, "the start and line stride of planes must be multiples of %d",
                    PLANE_ALIGNMENT);
}

bool emu_check_rubik(emu_machine *m, emu_op *op)
{
    const dla_rubik_op *rubik = &op->op.rubik;
    return emu_has(m, m->config->is_full, "RUBIK") && emu_check_precision(m, rubik->precision) &&
           emu_within(m, "the mode", rubik->mode, 0, DLA_MERGE) &&
           (rubik->mode == DLA_CONTRACT ? check_contract : check_planes)(m, op);
}

/* The source's surfaces are in runs, one for each place in a block of the result's pixels. */
static void contract(const emu_op *op, int32_t atom)
{
    const emu_access *source = &op->accesses[EMU_SOURCE], *result = &op->accesses[EMU_RESULT];
    int32_t across = op->op.rubik.stride_x, down = op->op.rubik.stride_y;
    for (int64_t s = 0; s < result->surfaces; s++)
        for (int32_t y = 0; y < op->result.height; y++)
            for (int32_t x = 0; x < op->result.width; x++) {
                int64_t run = y % down * across + x % across;
                memcpy(emu_row(result, s, y) + x * atom,
                       emu_row(source, run * result->surfaces + s, y / down) + x / across * atom,
                       (size_t)atom);
            }
}

static void move_planes(const emu_op *op, int32_t atom)
{
    bool splits = op->op.rubik.mode == DLA_SPLIT;
    const emu_access *planes = &op->accesses[splits ? EMU_RESULT : EMU_SOURCE];
    const emu_access *features = &op->accesses[splits ? EMU_SOURCE : EMU_RESULT];
    int32_t bytes = dla_precision_bytes(op->op.rubik.precision), lanes = atom / bytes;
    for (int64_t c = 0; c < (int64_t)features->surfaces * lanes; c++)
        for (int32_t y = 0; y < op->source.height; y++)
            for (int32_t x = 0; x < op->source.width; x++) {
                uint8_t *lane = emu_row(features, c / lanes, y) + x * atom + c % lanes * bytes;
                if (c < op->source.channels) {
                    uint8_t *element = emu_row(planes, c, y) + x * bytes;
                    memcpy(splits ? element : lane, splits ? lane : element, (size_t)bytes);
                } else if (!splits) {
                    memset(lane, 0, (size_t)bytes);
                }
            }
}

bool emu_run_rubik(emu_machine *m, const emu_op *op, emu_values *values)
{
    (void)values;
    (op->op.rubik.mode == DLA_CONTRACT ? contract : move_planes)(op, m->config->atom);
    return true;
}

static bool place_transfer(emu_machine *m, const dla_bdma_surface *bdma, const dla_transfer *t,
                           bool writes, emu_access *access)
{
    *access =
        (emu_access){.name = writes ? "result" : "source",
                     .row_bytes = t->line_bytes,
                     .row_stride = writes ? t->result_line_stride : t->source_line_stride,
                     .surface_stride = writes ? t->result_surface_stride : t->source_surface_stride,
                     .rows = t->lines,
                     .surfaces = t->surfaces,
                     .writes = writes};
    return emu_within(m, "a line stride", (int64_t)access->row_stride, t->line_bytes, UINT32_MAX) &&
           emu_within(m, "a surface stride", (int64_t)access->surface_stride,
                      (int64_t)access->row_stride * t->lines, UINT32_MAX) &&
           emu_place(m, access, writes ? bdma->result_place : bdma->source_place,
                     writes ? t->result : t->source, m->config->atom);
}

bool emu_check_bdma(emu_machine *m, emu_op *op)
{
    const dla_bdma_surface *bdma = &op->surface.bdma;
    if (!emu_has(m, m->config->is_full, "BDMA") ||
        !emu_within(m, "the count of transfers", bdma->transfer_count, 0, DLA_MAX_TRANSFERS))
        return false;
    for (int i = 0; i < bdma->transfer_count; i++) {
        const dla_transfer *t = &bdma->transfers[i];
        if (!emu_within(m, "the size of a line", t->line_bytes, m->config->atom, MAX_LINE_BYTES) ||
            !emu_equal(m, "the rest of a line's size by 32", t->line_bytes % 32, 0) ||
            !emu_within(m, "the count of lines", t->lines, 1, DLA_MAX_SIDE) ||
            !emu_within(m, "the count of surfaces", t->surfaces, 1, DLA_MAX_SIDE) ||
            !place_transfer(m, bdma, t, false, &op->accesses[2 * i]) ||
            !place_transfer(m, bdma, t, true, &op->accesses[2 * i + 1]))
            return false;
    }
    const dla_transfer *first = bdma->transfers;
    if (bdma->transfer_count > 0)
        op->source = op->result = (emu_shape){(int32_t)first->surfaces, (int32_t)first->lines,
                                              (int32_t)first->line_bytes};
    return true;
}

bool emu_run_bdma(emu_machine *m, const emu_op *op, emu_values *values)
{
    (void)m, (void)values;
    for (int i = 0; i < op->surface.bdma.transfer_count; i++) {
        const emu_access *source = &op->accesses[2 * i], *result = source + 1;
        for (int64_t s = 0; s < source->surfaces; s++)
            for (int64_t y = 0; y < source->rows; y++)
                memcpy(emu_row(result, s, y), emu_row(source, s, y), source->row_bytes);
    }
    return true;
}
