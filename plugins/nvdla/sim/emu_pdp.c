/* PDP: pooling. Its bands are checked and then ignored, since they do not change the result. */
#include "emu_parts.h"

static bool check_axis(emu_machine *m, const char *name, int32_t in, int32_t out, int32_t kernel,
                       int32_t stride, int32_t before, int32_t after)
{
    int32_t padded = before + in + after;
    return emu_within(m, "a side of the window", kernel, 1, DLA_MAX_POOL) &&
           emu_within(m, "a stride", stride, 1, DLA_MAX_POOL) &&
           emu_within(m, "the left or top pad of this window", before, 0, kernel - 1) &&
           emu_within(m, "the right or bottom pad", after, 0, DLA_MAX_POOL - 1) &&
           emu_within(m, "a side of the window over this input", kernel, 1, padded) &&
           emu_equal(m, name, out, (padded - kernel) / stride + 1) &&
           EMU_NEED((out - 1) * stride - before < in, m, EMU_BAD_FIELD,
                    "its last window holds only padding");
}

static bool check_bands(emu_machine *m, const emu_op *op)
{
    const dla_pdp_op *pdp = &op->op.pdp;
    /* NVIDIA's compiler gives every configuration a line buffer of the same bytes. */
    int32_t widest = dla_pool_band_width(pdp->height_less_one + 1, pdp->stride_y) *
                     (EMU_WIDEST_ATOM / m->config->atom);
    if (!emu_within(m, "the count of bands", pdp->bands, 1,
                    op->accesses[EMU_SOURCE].memory ? DLA_MAX_POOL_BANDS : 1))
        return false;
    if (pdp->bands == 1)
        return emu_within(m, "the result's width in one band", op->result.width, 1, widest);
    int32_t inputs = 0, outputs = 0;
    for (int band = DLA_FIRST_BAND; band <= DLA_LAST_BAND; band++) {
        int32_t count = band == DLA_MIDDLE_BAND ? pdp->bands - 2 : 1;
        int32_t in = pdp->band_inputs[band], out = pdp->band_outputs[band];
        int32_t needed = band == DLA_FIRST_BAND
                             ? (out - 1) * pdp->stride_x + pdp->width_less_one + 1 - pdp->pad_left
                         : band == DLA_MIDDLE_BAND ? out * pdp->stride_x
                                                   : op->source.width - inputs;
        if (count > 0 && !(emu_within(m, "a band's output width", out, 1, widest) &&
                           emu_within(m, "a band's input width", in, 1, DLA_MAX_BAND_WIDTH) &&
                           emu_equal(m, "a band's input width", in, needed)))
            return false;
        inputs += count * in;
        outputs += count * out;
    }
    return emu_equal(m, "the output width of all bands", outputs, op->result.width);
}

static bool check_pad_values(emu_machine *m, const dla_pdp_op *pdp)
{
    bool is_padded = pdp->pad_left || pdp->pad_right || pdp->pad_top || pdp->pad_bottom;
    if (pdp->precision != DLA_FP16 && !(is_padded && pdp->mode == DLA_POOL_AVERAGE))
        return true;
    int64_t value = pdp->precision == DLA_FP16 ? 0 : pdp->pad_values[0];
    for (int i = 0; i < 7; i++)
        if (!emu_equal(m, "a multiple of the pad value", pdp->pad_values[i], (i + 1) * value))
            return false;
    return emu_fits(m, "the pad value", value, 8 * dla_precision_bytes(pdp->precision));
}

bool emu_check_pdp(emu_machine *m, emu_op *op)
{
    const dla_pdp_op *pdp = &op->op.pdp;
    const dla_plain_surface *cubes = &op->surface.plain;
    return emu_place_ends(m, op, &cubes->source, pdp->precision, &cubes->result, pdp->precision) &&
           emu_within(m, "the pooling mode", pdp->mode, 0, DLA_POOL_MIN) &&
           emu_equal(m, "the count of the result's channels", op->result.channels,
                     op->source.channels) &&
           check_axis(m, "the result's width", op->source.width, op->result.width,
                      pdp->width_less_one + 1, pdp->stride_x, pdp->pad_left, pdp->pad_right) &&
           check_axis(m, "the result's height", op->source.height, op->result.height,
                      pdp->height_less_one + 1, pdp->stride_y, pdp->pad_top, pdp->pad_bottom) &&
           check_bands(m, op) && check_pad_values(m, pdp);
}

/* The part of a window that lies on the input. */
typedef struct {
    const emu_values *input;
    int32_t top, bottom, left, right, channel;
} window;

static emu_number combine(const dla_pdp_op *pdp, emu_number a, emu_number b)
{
    if (pdp->precision == DLA_FP16)
        a.real = pdp->mode == DLA_POOL_AVERAGE ? emu_fp17(a.real + b.real)
                 : pdp->mode == DLA_POOL_MAX   ? emu_larger(a.real, b.real)
                                               : emu_smaller(a.real, b.real);
    else if (pdp->mode == DLA_POOL_AVERAGE)
        a.whole += b.whole;
    else if ((pdp->mode == DLA_POOL_MAX) == (b.whole > a.whole))
        a = b;
    return a;
}

static emu_number pool_row(const dla_pdp_op *pdp, const window *w, int32_t y)
{
    emu_number total = emu_pixel(w->input, y, w->left)[w->channel];
    for (int32_t x = w->left + 1; x < w->right; x++)
        total = combine(pdp, total, emu_pixel(w->input, y, x)[w->channel]);
    return total;
}

/* An average is two multiplications by a reciprocal, each rounded. */
static emu_number pool(const dla_pdp_op *pdp, const window *w)
{
    emu_number total = pool_row(pdp, w, w->top);
    for (int32_t y = w->top + 1; y < w->bottom; y++)
        total = combine(pdp, total, pool_row(pdp, w, y));
    if (pdp->mode != DLA_POOL_AVERAGE)
        return total;
    int32_t width = pdp->width_less_one + 1, height = pdp->height_less_one + 1;
    if (pdp->precision == DLA_FP16) {
        float across = emu_fp17(total.real * emu_fp17(1.0f / (float)width));
        return (emu_number){.real = emu_fp17(across * emu_fp17(1.0f / (float)height))};
    }
    int64_t pads = width * height - (w->right - w->left) * (w->bottom - w->top);
    int64_t across =
        emu_shift_right((total.whole + pads * pdp->pad_values[0]) * (65536 / width), 16);
    return (emu_number){.whole = emu_saturate(emu_shift_right(across * (65536 / height), 16),
                                              8 * dla_precision_bytes(pdp->precision))};
}

static int32_t clamp(int32_t x, int32_t most)
{
    return x < 0 ? 0 : x < most ? x : most;
}

bool emu_run_pdp(emu_machine *m, const emu_op *op, emu_values *values)
{
    const dla_pdp_op *pdp = &op->op.pdp;
    emu_values result;
    if (!emu_read_source(m, op, pdp->precision, values) || !emu_new_values(m, &result, op->result))
        return false;
    for (int32_t y = 0; y < op->result.height; y++)
        for (int32_t x = 0; x < op->result.width; x++) {
            int32_t top = y * pdp->stride_y - pdp->pad_top,
                    left = x * pdp->stride_x - pdp->pad_left;
            window w = {values,
                        clamp(top, op->source.height),
                        clamp(top + pdp->height_less_one + 1, op->source.height),
                        clamp(left, op->source.width),
                        clamp(left + pdp->width_less_one + 1, op->source.width),
                        0};
            for (; w.channel < result.pitch; w.channel++)
                emu_pixel(&result, y, x)[w.channel] = pool(pdp, &w);
        }
    emu_write_result(m, op, pdp->precision, &result);
    free(result.numbers);
    return true;
}
