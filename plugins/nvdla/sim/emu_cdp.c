/* CDP: each element times a table's value at the sum of squares over neighbouring channels. */
#include "emu_parts.h"

bool emu_check_cdp(emu_machine *m, emu_op *op)
{
    const dla_cdp_op *cdp = &op->op.cdp;
    dla_plain_surface *cubes = &op->surface.plain;
    bool is_int8 = cdp->in_precision == DLA_INT8;
    op->lut = cdp->lut;
    return emu_take_shape(m, &cubes->result, &cubes->source) &&
           emu_place_ends(m, op, &cubes->source, cdp->in_precision, &cubes->result,
                          cdp->out_precision) &&
           emu_equal(m, "the result's precision", cdp->out_precision, cdp->in_precision) &&
           emu_within(m, "the local size", cdp->local_size, 3, 9) &&
           EMU_NEED(cdp->local_size % 2, m, EMU_BAD_FIELD, "the local size is even") &&
           emu_within(m, "a bypass", cdp->bypass_squares | cdp->bypass_product, 0, 1) &&
           emu_within(m, "the input truncate", cdp->in.truncate, 0, 31) &&
           emu_within(m, "the output truncate", cdp->out.truncate, 0, 63) &&
           (cdp->in_precision == DLA_FP16 ||
            (emu_fits(m, "the input offset", cdp->in.offset, is_int8 ? 8 : 16) &&
             emu_fits(m, "the output offset", cdp->out.offset, is_int8 ? 25 : 32))) &&
           emu_check_lut(m, cdp->lut, cdp->in_precision);
}

/* `at` has zeros on both sides, beyond the channels. */
static int32_t normalise_whole(const dla_cdp_op *cdp, const dla_lut *lut, const emu_number *at)
{
    int64_t sum = 0;
    for (int i = -cdp->local_size / 2; i <= cdp->local_size / 2; i++)
        sum += (int64_t)at[i].whole * at[i].whole;
    int64_t found = emu_look_up(lut, DLA_CDP, cdp->bypass_squares ? at->whole : sum);
    return emu_convert(cdp->out, cdp->bypass_product ? found : found * at->whole,
                       8 * dla_precision_bytes(cdp->out_precision));
}

static float normalise_real(const dla_cdp_op *cdp, const dla_lut *lut, const emu_number *at)
{
    float sum = at->real * at->real;
    for (int i = 1; i <= cdp->local_size / 2; i++)
        sum += at[-i].real * at[-i].real + at[i].real * at[i].real;
    float found = emu_look_up_real(lut, DLA_CDP, cdp->bypass_squares ? at->real : sum);
    return cdp->bypass_product ? found : emu_fp17(found * at->real);
}

static void normalise(const dla_cdp_op *cdp, const dla_lut *lut, const emu_values *values,
                      emu_number *pixel, emu_number *inputs)
{
    bool is_real = cdp->in_precision == DLA_FP16;
    int bits = 8 * dla_precision_bytes(cdp->in_precision) + 1;
    for (int32_t c = 0; c < values->shape.channels; c++)
        inputs[c] =
            is_real ? pixel[c] : (emu_number){.whole = emu_convert(cdp->in, pixel[c].whole, bits)};
    for (int32_t c = 0; c < values->pitch; c++)
        if (is_real)
            pixel[c].real = normalise_real(cdp, lut, inputs + c);
        else
            pixel[c].whole = normalise_whole(cdp, lut, inputs + c);
}

bool emu_run_cdp(emu_machine *m, const emu_op *op, emu_values *values)
{
    const dla_cdp_op *cdp = &op->op.cdp;
    if (!emu_read_source(m, op, cdp->in_precision, values))
        return false;
    emu_number *inputs = emu_allocate(m, (size_t)values->pitch + cdp->local_size, sizeof *inputs);
    if (!inputs)
        return false;
    for (int32_t y = 0; y < op->source.height; y++)
        for (int32_t x = 0; x < op->source.width; x++)
            normalise(cdp, &m->at_task->luts[cdp->lut], values, emu_pixel(values, y, x),
                      inputs + cdp->local_size / 2);
    free(inputs);
    emu_write_result(m, op, cdp->out_precision, values);
    return true;
}
