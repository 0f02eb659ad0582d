/* Cubes in memory. Channel c of a pixel is in lane c % lanes of an atom in surface c / lanes. */
#include "emu_parts.h"

bool emu_check_precision(emu_machine *m, int precision)
{
    return emu_within(m, "the precision", precision, DLA_INT8, DLA_FP16) &&
           emu_has(m, precision == DLA_INT8 || m->config->is_full, "16-bit data");
}

bool emu_check_sides(emu_machine *m, const char *name, const dla_cube *cube)
{
    const int sides[] = {cube->channels, cube->height, cube->width};
    for (int i = 0; i < 3; i++)
        if (sides[i] < 1 || sides[i] > DLA_MAX_SIDE)
            return EMU_FAIL(m, EMU_BAD_FIELD, "its %s is %dx%dx%d, and a side must be from 1 to %d",
                            name, sides[0], sides[1], sides[2], DLA_MAX_SIDE);
    return true;
}

bool emu_take_shape(emu_machine *m, dla_cube *result, const dla_cube *source)
{
    if (!emu_check_sides(m, "result", result))
        return false;
    result->channels = source->channels;
    result->height = source->height;
    result->width = source->width;
    return true;
}

/* Surfaces may follow one another or interleave. A stride of zero repeats what is read. */
static bool overlaps_itself(const emu_access *a)
{
    uint64_t rows = a->row_stride || a->writes ? a->rows : 1;
    uint64_t surfaces = a->surface_stride || a->writes ? a->surfaces : 1;
    uint64_t surface_bytes = (rows - 1) * a->row_stride + a->row_bytes;
    uint64_t slice_bytes = (surfaces - 1) * a->surface_stride + a->row_bytes;
    bool rows_are_apart = rows == 1 || a->row_stride >= a->row_bytes;
    bool surfaces_are_apart = surfaces == 1 || a->surface_stride >= a->row_bytes;
    return !(rows_are_apart && (surfaces == 1 || a->surface_stride >= surface_bytes)) &&
           !(surfaces_are_apart && a->row_stride >= slice_bytes);
}

bool emu_check_strides(emu_machine *m, const emu_access *access)
{
    if (overlaps_itself(access))
        return EMU_FAIL(m, EMU_BAD_FIELD,
                        "the strides of its %s, %" PRIu64 " and %" PRIu64
                        ", make its rows of %" PRIu64 " bytes overlap",
                        access->name, access->row_stride, access->surface_stride,
                        access->row_bytes);
    return true;
}

bool emu_place(emu_machine *m, emu_access *access, int place, int32_t position, int32_t alignment)
{
    const dla_config *config = m->config;
    if (place != DLA_IN_DRAM && place != DLA_IN_SRAM)
        return EMU_FAIL(m, EMU_BAD_FIELD, "its %s must be in memory, and has type %d", access->name,
                        place);
    if (!emu_has(m, place == DLA_IN_DRAM || config->atom == EMU_WIDEST_ATOM, "port for an SRAM"))
        return false;
    if (access->rows == 1)
        access->row_stride = 0;
    if (access->surfaces == 1)
        access->surface_stride = 0;
    if ((access->row_stride | access->surface_stride) % (uint64_t)config->atom != 0)
        return EMU_FAIL(m, EMU_MISALIGNED,
                        "the strides of its %s, %" PRIu64 " and %" PRIu64
                        ", must be multiples of %" PRId32,
                        access->name, access->row_stride, access->surface_stride, config->atom);
    if (!emu_check_strides(m, access) || !emu_locate(m, access, position))
        return false;
    if (access->memory->entry->domain != place)
        return EMU_FAIL(m, EMU_BAD_FIELD, "its %s is marked as in %s, and its memory is not",
                        access->name, place == DLA_IN_DRAM ? "DRAM" : "SRAM");
    return EMU_NEED(access->start % (uint64_t)alignment == 0, m, EMU_MISALIGNED,
                    "its %s would start at byte %" PRIu64 ", which is no multiple of %" PRId32,
                    access->name, access->start, alignment);
}

bool emu_place_cube(emu_machine *m, emu_op *op, int slot, const dla_cube *cube, int32_t lanes,
                    int32_t lane_bytes)
{
    static const char *const names[EMU_SLOTS] = {"source",     "result",     "weights",
                                                 "X1 operand", "X2 operand", "Y operand"};
    op->accesses[slot] =
        (emu_access){.name = names[slot],
                     .start = cube->offset,
                     .row_bytes = (uint64_t)cube->width * (uint64_t)(lanes * lane_bytes),
                     .row_stride = cube->line_stride,
                     .surface_stride = cube->surface_stride,
                     .rows = cube->height,
                     .surfaces = (uint32_t)dla_ceil(cube->channels, lanes),
                     .writes = slot == EMU_RESULT};
    return emu_place(m, &op->accesses[slot], cube->place, cube->address, m->config->atom);
}

static bool place_end(emu_machine *m, emu_op *op, int slot, const dla_cube *cube, int precision)
{
    bool may_fly = op->engine == DLA_SDP || (op->engine == DLA_PDP && slot == EMU_SOURCE);
    return (may_fly && cube->place == DLA_ON_THE_FLY) ||
           emu_place_cube(m, op, slot, cube, emu_lanes(m, precision),
                          dla_precision_bytes(precision));
}

bool emu_place_ends(emu_machine *m, emu_op *op, const dla_cube *source, int in_precision,
                    const dla_cube *result, int out_precision)
{
    op->source = emu_shape_of(source);
    op->result = emu_shape_of(result);
    return emu_check_precision(m, in_precision) && emu_check_precision(m, out_precision) &&
           emu_check_sides(m, "source", source) && emu_check_sides(m, "result", result) &&
           place_end(m, op, EMU_SOURCE, source, in_precision) &&
           place_end(m, op, EMU_RESULT, result, out_precision);
}

bool emu_new_values(emu_machine *m, emu_values *values, emu_shape shape)
{
    values->shape = shape;
    values->pitch = (int32_t)dla_round_up(shape.channels, m->config->atom);
    values->numbers = emu_allocate(m, (size_t)shape.height * (size_t)shape.width,
                                   (size_t)values->pitch * sizeof *values->numbers);
    return values->numbers != NULL;
}

bool emu_read_source(emu_machine *m, const emu_op *op, int precision, emu_values *values)
{
    const emu_access *source = &op->accesses[EMU_SOURCE];
    if (!source->memory)
        return true;
    if (!emu_new_values(m, values, op->source))
        return false;
    int32_t lanes = emu_lanes(m, precision), bytes = dla_precision_bytes(precision);
    for (int32_t y = 0; y < op->source.height; y++)
        for (int64_t s = 0; s < source->surfaces; s++) {
            const uint8_t *from = emu_row(source, s, y);
            for (int32_t x = 0; x < op->source.width; x++) {
                emu_number *to = emu_pixel(values, y, x) + s * lanes;
                for (int32_t lane = 0; lane < lanes; lane++, from += bytes)
                    to[lane] = emu_decode(from, precision);
            }
        }
    return true;
}

static void encode(uint8_t *to, const emu_number *from, int32_t count, int precision)
{
    for (int32_t i = 0; i < count; i++)
        if (precision == DLA_INT8)
            to[i] = (uint8_t)from[i].whole;
        else
            emu_put_u16(to + 2 * i, precision == DLA_FP16 ? emu_finite_half(from[i].real)
                                                          : (uint16_t)from[i].whole);
}

void emu_write_result(const emu_machine *m, const emu_op *op, int precision,
                      const emu_values *values)
{
    const emu_access *result = &op->accesses[EMU_RESULT];
    int32_t lanes = emu_lanes(m, precision);
    for (int32_t y = 0; result->memory && y < op->result.height; y++)
        for (int64_t s = 0; s < result->surfaces; s++)
            for (int32_t x = 0; x < op->result.width; x++)
                encode(emu_row(result, s, y) + x * m->config->atom,
                       emu_pixel(values, y, x) + s * lanes, lanes, precision);
}
