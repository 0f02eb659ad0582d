/* Direct convolution. One loop in double precision serves every data type: integer sums stay below
 * 2^53 and so are exact, and so is each product of two halves. */
#include "emu_conv.h"

enum { BLOCK = 8, MAX_TAPS = DLA_MAX_KERNEL * DLA_MAX_KERNEL }; /* a block is of kernels */

typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));

typedef struct {
    const emu_op *op;
    const dla_conv_op *conv;
    int32_t channels, columns, taps; /* of a kernel, unfolded */
    size_t depth;
    double *pixels;  /* row by row, and then one of padding */
    double *weights; /* one group's: by block, tap, channel, and kernel within the block */
} convolution;

/* The MAC array takes an infinity for the next power of two. */
static double factor(uint16_t bits, int precision)
{
    if (precision != DLA_FP16)
        return (int16_t)bits;
    if ((bits & 0x7fff) == DLA_HALF_INFINITY)
        return bits & 0x8000 ? -65536 : 65536;
    return dla_half_to_float(bits);
}

static uint16_t element(const uint8_t *at, int precision)
{
    return precision == DLA_INT8 ? (uint16_t)(int8_t)*at : emu_u16(at);
}

static uint16_t convert(const dla_conv_op *conv, uint16_t bits, int32_t channel)
{
    if (!conv->in.enable || conv->in_precision == DLA_FP16)
        return bits;
    bool is_image = conv->data_format != DLA_FEATURE;
    int32_t x = is_image && !conv->signed_pixels ? bits & 0xff : (int16_t)bits;
    dla_convertor by = conv->in;
    if (is_image && conv->mean_format)
        by.offset = conv->means[channel];
    if (conv->out_precision == DLA_FP16)
        return emu_finite_half((float)emu_convert(by, x, 17));
    return (uint16_t)emu_convert(by, x, 8 * dla_precision_bytes(conv->out_precision));
}

static void fetch_image(const convolution *c, uint8_t *to)
{
    const dla_conv_op *conv = c->conv;
    const uint8_t *order = emu_find_pixel_format(conv->data_format)->order;
    int32_t bytes = dla_precision_bytes(conv->in_precision);
    for (int32_t y = 0; y < conv->input_height; y++)
        for (int32_t x = 0; x < conv->input_width; x++) {
            const uint8_t *pixel =
                emu_row(&c->op->accesses[EMU_SOURCE], 0, y) + x * c->channels * bytes;
            for (int32_t i = 0; i < c->channels; i++, to += 2)
                emu_put_u16(
                    to, convert(conv, element(pixel + order[i] * bytes, conv->in_precision), i));
        }
}

static bool fetch_features(emu_machine *m, const convolution *c, uint8_t *to)
{
    const dla_conv_op *conv = c->conv;
    const emu_access *source = &c->op->accesses[EMU_SOURCE];
    int precision = conv->in_precision;
    int32_t lanes = emu_lanes(m, precision), bytes = dla_precision_bytes(precision);
    for (int32_t y = 0; y < conv->input_height; y++)
        for (int32_t x = 0; x < conv->input_width; x++)
            for (int32_t first = 0; first < c->channels; first += lanes) {
                const uint8_t *atom = emu_row(source, first / lanes, y) + x * m->config->atom;
                int32_t lane = 0;
                for (; lane < lanes && first + lane < c->channels; lane++, to += 2)
                    emu_put_u16(to, convert(conv, element(atom + lane * bytes, precision), 0));
                for (; precision == DLA_FP16 && lane < lanes; lane++)
                    if (dla_half_is_nan(emu_u16(atom + 2 * lane)))
                        return EMU_FAIL(m, EMU_NAN_PADDING,
                                        "spare channel %" PRId32 " of its source, at row %" PRId32
                                        " and column %" PRId32
                                        ", holds a NaN, which spoils the sums",
                                        first + lane, y, x);
            }
    return true;
}

/* The input goes through the convolution buffer, 16 bits an element, where a later op may find it.
 */
static bool load_pixels(emu_machine *m, convolution *c)
{
    const dla_conv_op *conv = c->conv;
    if (!conv->data_reuse && conv->data_format != DLA_FEATURE)
        fetch_image(c, m->buffered_data);
    else if (!conv->data_reuse && !fetch_features(m, c, m->buffered_data))
        return false;
    size_t count = (size_t)conv->input_height * conv->input_width * (size_t)c->channels;
    if (!(c->pixels = emu_allocate(m, count + (size_t)c->channels, sizeof *c->pixels)))
        return false;
    for (size_t i = 0; i < count + (size_t)c->channels; i++)
        c->pixels[i] =
            factor(i < count ? emu_u16(m->buffered_data + 2 * i) : (uint16_t)conv->pad_value,
                   conv->out_precision);
    return true;
}

/* Takes `count` weights of one kernel, from `depth` on. */
static const uint8_t *unpack(const convolution *c, const uint8_t *from, size_t kernel, size_t depth,
                             size_t count)
{
    int precision = c->conv->out_precision;
    double *to = c->weights + (kernel / BLOCK * c->depth + depth) * BLOCK + kernel % BLOCK;
    if (precision == DLA_INT8)
        for (size_t i = 0; i < count; i++)
            to[i * BLOCK] = (int8_t)from[i];
    else
        for (size_t i = 0; i < count; i++)
            to[i * BLOCK] = factor(emu_u16(from + 2 * i), precision);
    return from + count * (size_t)dla_precision_bytes(precision);
}

/* A group is stored by block of channels, tap, kernel and channel. Post-extension bundles taps,
 * which then come inside the kernel. */
static void unpack_group(const emu_machine *m, const convolution *c, const uint8_t *from,
                         size_t kernels)
{
    size_t channels = c->conv->kernel_channels, block = (size_t)m->config->atomic_c;
    size_t taps = c->depth / channels, bundle = (size_t)1 << c->conv->post_extension;
    for (size_t first = 0; first < channels; first += block) {
        size_t count = channels - first < block ? channels - first : block;
        for (size_t start = 0; start < taps; start += bundle)
            for (size_t k = 0; k < kernels; k++)
                for (size_t tap = start; tap < start + bundle && tap < taps; tap++)
                    from = unpack(c, from, k, tap * channels + first, count);
    }
}

static void find_taps(const convolution *c, int32_t pixel, const double **taps)
{
    const dla_conv_op *conv = c->conv;
    int32_t top = pixel / conv->output_width * conv->stride_y - conv->pad_top;
    int32_t left = pixel % conv->output_width * conv->stride_x - conv->pad_left;
    int32_t width = conv->input_width, height = conv->input_height;
    for (int32_t r = 0, y = top; r < conv->kernel_height; r++, y += conv->dilation_y)
        for (int32_t s = 0, x = left; s < c->columns; s++, x += conv->dilation_x) {
            bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
            *taps++ = c->pixels + (is_inside ? y * width + x : height * width) * c->channels;
        }
}

/* One block of kernels at two pixels, with the sums in named variables to keep them in registers.
 */
static void multiply(const convolution *c, const double *weights, const double *const *taps,
                     double sums[2][BLOCK])
{
    const pair *w = (const pair *)weights;
    pair a0 = {0}, a1 = {0}, a2 = {0}, a3 = {0}, b0 = {0}, b1 = {0}, b2 = {0}, b3 = {0};
    for (int32_t tap = 0; tap < c->taps; tap++) {
        const double *first = taps[tap], *second = taps[c->taps + tap];
        for (const double *end = first + c->channels; first < end; first++, second++, w += 4) {
            pair a = {*first, *first}, b = {*second, *second};
            pair w0 = w[0], w1 = w[1], w2 = w[2], w3 = w[3];
            a0 += a * w0, a1 += a * w1, a2 += a * w2, a3 += a * w3;
            b0 += b * w0, b1 += b * w1, b2 += b * w2, b3 += b * w3;
        }
    }
    memcpy(sums, (pair[]){a0, a1, a2, a3, b0, b1, b2, b3}, 2 * sizeof sums[0]);
}

static void finish(const dla_conv_op *conv, const double *sums, int32_t count, emu_number *to)
{
    for (int32_t i = 0; i < count; i++)
        if (conv->out_precision == DLA_FP16)
            to[i].real = (float)sums[i];
        else
            to[i].whole = emu_saturate(emu_shift_right((int64_t)sums[i], conv->out.truncate), 32);
}

static void apply_group(const convolution *c, int32_t first, int32_t kernels, emu_values *values)
{
    const double *taps[2 * MAX_TAPS];
    int32_t pixels = c->conv->output_width * c->conv->output_height;
    for (int32_t pixel = 0; pixel < pixels; pixel += 2) {
        int32_t both[] = {pixel, pixel + 1 < pixels ? pixel + 1 : pixel};
        find_taps(c, both[0], taps);
        find_taps(c, both[1], taps + c->taps);
        for (int32_t k = 0; k < kernels; k += BLOCK) {
            double sums[2][BLOCK];
            multiply(c, c->weights + (size_t)k * c->depth, taps, sums);
            for (int i = 0; i < 2; i++)
                finish(c->conv, sums[i], kernels - k < BLOCK ? kernels - k : BLOCK,
                       emu_pixel(values, 0, both[i]) + first + k);
        }
    }
}

static const uint8_t *fetch_weights(const emu_machine *m, const emu_op *op)
{
    const emu_access *weights = &op->accesses[EMU_WEIGHTS];
    if (op->op.conv.weight_reuse)
        return m->buffered_weights;
    if (op->op.conv.skip_weight_release)
        memcpy(m->buffered_weights, emu_row(weights, 0, 0), weights->row_bytes);
    return emu_row(weights, 0, 0);
}

bool emu_run_conv(emu_machine *m, const emu_op *op, emu_values *values)
{
    const dla_conv_op *conv = &op->op.conv;
    convolution c = {.op = op, .conv = conv, .columns = emu_kernel_columns(conv)};
    c.channels = conv->kernel_width * conv->kernel_channels / c.columns;
    c.taps = conv->kernel_height * c.columns;
    c.depth = (size_t)c.taps * (size_t)c.channels;
    int32_t group = dla_kernel_group(m->config, dla_precision_bytes(conv->out_precision));
    c.weights = emu_allocate(m, c.depth, (size_t)group * sizeof *c.weights);
    bool ok = c.weights && load_pixels(m, &c) && emu_new_values(m, values, op->result);
    const uint8_t *weights = fetch_weights(m, op);
    for (int32_t first = 0; ok && first < op->result.channels; first += group) {
        int32_t kernels = op->result.channels - first < group ? op->result.channels - first : group;
        unpack_group(m, &c, weights + (size_t)first * conv->bytes_per_kernel, (size_t)kernels);
        apply_group(&c, first, kernels, values);
    }
    free(c.weights);
    free(c.pixels);
    return ok;
}
