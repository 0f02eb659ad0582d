/* What a convolution's descriptor must meet, and what the convolution buffer can hold. */
#include "emu_conv.h"

enum { MAX_TRUNCATE = 16 }; /* the accumulator has 48 bits, and delivers 32 */

static bool check_image(emu_machine *m, const dla_conv_op *conv, const dla_cube *source)
{
    const emu_pixel_format *format = emu_find_pixel_format(conv->data_format);
    if (!format)
        return EMU_FAIL(m, EMU_NOT_EMULATED, "it uses pixel format %d", conv->data_format);
    int32_t channels = dla_pixel_channels(conv->data_format);
    int32_t room = m->config->atomic_c >> (conv->post_extension & 3);
    bool converts = conv->in_precision == DLA_INT8 && conv->in.enable;
    return emu_equal(m, "the precision of these pixels", conv->in_precision, format->precision) &&
           (converts || emu_equal(m, "the precision of the products", conv->out_precision,
                                  conv->in_precision)) &&
           emu_within(m, "the count of an image's channels", source->channels, 1, channels) &&
           emu_equal(m, "the width of a kernel folded for an image", conv->kernel_width, 1) &&
           emu_equal(m, "the rest of the kernel's channels by the pixel's",
                     conv->kernel_channels % channels, 0) &&
           emu_equal(m, "an image's dilation", conv->dilation_x * conv->dilation_y, 1) &&
           emu_within(m, "an image's line stride", source->line_stride,
                      source->width * channels * dla_precision_bytes(conv->in_precision),
                      UINT32_MAX) &&
           emu_within(m, "the mean format", conv->mean_format, 0, 1) &&
           emu_within(m, "the post-extension", conv->post_extension, 0, 2) &&
           (conv->post_extension == 0 ||
            (emu_within(m, "the count of kernel channels with this post-extension",
                        conv->kernel_channels, 1, room) &&
             emu_within(m, "the stride times the channels with this post-extension",
                        conv->stride_x * channels, 1, room)));
}

static bool check_features(emu_machine *m, const dla_conv_op *conv, const dla_cube *source)
{
    return emu_equal(m, "the precision of the products", conv->out_precision, conv->in_precision) &&
           emu_equal(m, "the count of input channels", conv->input_channels, source->channels) &&
           emu_equal(m, "the count of kernel channels", conv->kernel_channels, source->channels) &&
           (source->line_stride == (uint32_t)(source->width * m->config->atom) ||
            emu_equal(m, "the fetch grain of rows with gaps", conv->fetch_grain, 1)) &&
           emu_equal(m, "the post-extension of features", conv->post_extension, 0);
}

static bool check_modes(emu_machine *m, const dla_conv_op *conv, const dla_cube *source)
{
    bool is_full = m->config->is_full;
    return emu_within(m, "the convolution mode", conv->mode, 0, 1) &&
           emu_has(m, is_full || !conv->mode, "Winograd convolution") &&
           emu_without(m, conv->mode, "Winograd convolution") &&
           emu_within(m, "the weight format", conv->weight_format, 0, is_full) &&
           emu_without(m, conv->weight_format, "compressed weights") &&
           emu_within(m, "the batch", conv->batch, 1, is_full ? 32 : 1) &&
           emu_without(m, conv->batch > 1, "several images in one op") &&
           emu_without(m, conv->data_reuse && conv->input_height > source->height,
                       "rows kept from the tile before") &&
           emu_equal(m, "the pixel mapping", conv->pixel_mapping, 0) &&
           emu_within(m, "a reuse or release flag",
                      conv->data_reuse | conv->weight_reuse | conv->skip_data_release |
                          conv->skip_weight_release,
                      0, 1) &&
           emu_within(m, "the fetch grain, in rows,", conv->fetch_grain, 1, source->height) &&
           emu_check_precision(m, conv->in_precision) &&
           emu_check_precision(m, conv->out_precision) &&
           emu_within(m, "the data format", conv->data_format, 0, DLA_FEATURE) &&
           (conv->data_format == DLA_FEATURE ? check_features : check_image)(m, conv, source);
}

static bool check_numbers(emu_machine *m, const dla_conv_op *conv)
{
    return emu_equal(m, "the output scale", conv->out.scale, 1) &&
           emu_equal(m, "the output offset", conv->out.offset, 0) &&
           emu_within(m, "the output truncate", conv->out.truncate, 0, MAX_TRUNCATE) &&
           (conv->out_precision != DLA_INT8 || emu_fits(m, "the pad value", conv->pad_value, 8)) &&
           (!conv->in.enable || (emu_within(m, "the input truncate", conv->in.truncate, 0, 63) &&
                                 emu_fits(m, "the input offset", conv->in.offset, 16)));
}

static bool check_axis(emu_machine *m, const char *name, int32_t in, int32_t out, int32_t kernel,
                       int32_t stride, int32_t dilation, int32_t before, int32_t after)
{
    int32_t reach = (kernel - 1) * dilation + 1, padded = before + in + after;
    if (!emu_within(m, "a side of the kernel", kernel, 1, DLA_MAX_KERNEL) ||
        !emu_within(m, "a stride", stride, 1, DLA_MAX_STRIDE) ||
        !emu_within(m, "a dilation", dilation, 1, DLA_MAX_DILATION) ||
        !emu_within(m, "the left or top pad", before, 0, DLA_MAX_PAD_BEFORE) ||
        !emu_within(m, "the right or bottom pad", after, 0, DLA_MAX_PAD_AFTER) ||
        !emu_within(m, "the reach of the kernel over this input", reach, 1, padded))
        return false;
    return emu_equal(m, name, out, (padded - reach) / stride + 1);
}

static bool check_geometry(emu_machine *m, const dla_conv_op *conv, const dla_conv_surface *cubes)
{
    const dla_cube *source = &cubes->source, *result = &cubes->result;
    int64_t kernel_bytes = (int64_t)conv->kernel_height * conv->kernel_width *
                           conv->kernel_channels * dla_precision_bytes(conv->out_precision);
    return emu_equal(m, "the input width", conv->input_width, source->width) &&
           emu_equal(m, "the input height", conv->input_height, source->height) &&
           check_axis(m, "the result's width", source->width, result->width,
                      emu_kernel_columns(conv), conv->stride_x, conv->dilation_x, conv->pad_left,
                      conv->pad_right) &&
           check_axis(m, "the result's height", source->height, result->height, conv->kernel_height,
                      conv->stride_y, conv->dilation_y, conv->pad_top, conv->pad_bottom) &&
           emu_equal(m, "the output width", conv->output_width, result->width) &&
           emu_equal(m, "the output height", conv->output_height, result->height) &&
           emu_within(m, "the count of output pixels", result->width * result->height, 1,
                      DLA_MAX_CONV_PIXELS) &&
           emu_equal(m, "the count of bytes in a kernel", conv->bytes_per_kernel, kernel_bytes) &&
           emu_within(m, "the count of bytes in a kernel", kernel_bytes, 1, DLA_MAX_KERNEL_BYTES) &&
           emu_equal(m, "the result's type, which is always on the fly,", result->place,
                     DLA_ON_THE_FLY) &&
           emu_within(m, "a stride of the result", result->line_stride | result->surface_stride, 0,
                      DLA_MAX_CONV_STRIDE_BYTES) &&
           (result->width * result->height > 1 ||
            emu_equal(m, "the line stride of a 1x1 result", result->line_stride, m->config->atom));
}

static bool has_banks(emu_machine *m, const char *what, int64_t needed, const char *kind, int given)
{
    return EMU_NEED(needed <= given, m, EMU_BAD_BANKS,
                    "%s needs %" PRId64 " %s banks, and it has %d, so the hardware would hang",
                    what, needed, kind, given);
}

static bool check_banks(emu_machine *m, const dla_conv_op *conv, int64_t kernels)
{
    const dla_config *config = m->config;
    int32_t bytes = dla_precision_bytes(conv->out_precision);
    int64_t entries =
        conv->data_format == DLA_FEATURE
            ? dla_feature_entries(config, conv->input_width, conv->input_channels * bytes)
            : dla_image_entries(config, conv->pad_left + conv->input_width + conv->pad_right,
                                dla_pixel_channels(conv->data_format) * bytes);
    if (conv->entries_per_slice != entries)
        return EMU_FAIL(m, EMU_BAD_BANKS, "a row takes %" PRId64 " entries, and it says %d",
                        entries, conv->entries_per_slice);
    if (conv->data_banks + conv->weight_banks > config->banks)
        return EMU_FAIL(m, EMU_BAD_BANKS, "it takes %d data and %d weight banks, of %" PRId32,
                        conv->data_banks, conv->weight_banks, config->banks);
    int64_t group = dla_kernel_group(config, bytes);
    int64_t resident = conv->skip_weight_release || kernels < group ? kernels : group;
    return has_banks(m, "its input", dla_ceil(entries * conv->input_height, config->bank_entries),
                     "data", conv->data_banks) &&
           has_banks(m, conv->skip_weight_release ? "keeping its weights" : "a group of kernels",
                     dla_weight_banks(config, resident * conv->bytes_per_kernel), "weight",
                     conv->weight_banks) &&
           emu_within(m, "the count of entries in a row", entries, 1, config->max_slice_entries) &&
           emu_within(m, "the count of rows to release", conv->release, 1, DLA_MAX_RELEASE) &&
           EMU_NEED(conv->release <= conv->input_height, m, EMU_BAD_BANKS,
                    "it releases %d rows of %d", conv->release, conv->input_height);
}

static bool place_source(emu_machine *m, emu_op *op)
{
    const dla_conv_op *conv = &op->op.conv;
    const dla_cube *cube = &op->surface.conv.source;
    int32_t lanes = conv->data_format == DLA_FEATURE ? emu_lanes(m, conv->in_precision)
                                                     : dla_pixel_channels(conv->data_format);
    return emu_place_cube(m, op, EMU_SOURCE, cube, lanes, dla_precision_bytes(conv->in_precision));
}

static bool place_weights(emu_machine *m, emu_op *op)
{
    const dla_cube *cube = &op->surface.conv.weights;
    int64_t bytes = (int64_t)op->result.channels * op->op.conv.bytes_per_kernel;
    op->accesses[EMU_WEIGHTS] = (emu_access){.name = "weights",
                                             .start = cube->offset,
                                             .row_bytes = cube->size,
                                             .rows = 1,
                                             .surfaces = 1};
    /* Any more would stay in the buffer, in the place of the next op's weights. */
    return emu_equal(m, "the size of the weights", cube->size,
                     dla_round_up(bytes, m->config->entry_bytes)) &&
           emu_place(m, &op->accesses[EMU_WEIGHTS], cube->place, cube->address,
                     DLA_WEIGHT_ALIGNMENT);
}

bool emu_check_conv(emu_machine *m, emu_op *op)
{
    const dla_conv_op *conv = &op->op.conv;
    const dla_conv_surface *cubes = &op->surface.conv;
    op->source = emu_shape_of(&cubes->source);
    op->result = emu_shape_of(&cubes->result);
    return emu_check_sides(m, "source", &cubes->source) &&
           emu_check_sides(m, "result", &cubes->result) && check_modes(m, conv, &cubes->source) &&
           check_numbers(m, conv) && check_geometry(m, conv, cubes) &&
           check_banks(m, conv, op->result.channels) && place_source(m, op) && place_weights(m, op);
}

/* What is kept and then not reused does no harm: the hardware drops it. */
static bool check_kept(emu_machine *m, const emu_op *before, const emu_op *op, int slot,
                       bool is_kept, bool is_alike)
{
    const char *what = op->accesses[slot].name;
    if (!is_kept)
        return EMU_FAIL(m, EMU_BAD_BANKS,
                        "it reuses the %s, which no convolution just before it kept", what);
    const dla_conv_op *kept = &before->op.conv, *conv = &op->op.conv;
    if (kept->data_banks != conv->data_banks || kept->weight_banks != conv->weight_banks)
        return EMU_FAIL(m, EMU_BAD_BANKS,
                        "it reuses the %s of op %" PRId32
                        ", and changes the banks from %d+%d to %d+%d, which empties them",
                        what, before->index, kept->data_banks, kept->weight_banks, conv->data_banks,
                        conv->weight_banks);
    return EMU_NEED(
        is_alike && emu_same_bytes(&before->accesses[slot], &op->accesses[slot]) &&
            kept->data_format == conv->data_format && kept->out_precision == conv->out_precision,
        m, EMU_BAD_BANKS, "it reuses the %s of op %" PRId32 ", and describes other data", what,
        before->index);
}

bool emu_check_reuse(emu_machine *m, const emu_op *before, const emu_op *op)
{
    const dla_conv_op *conv = &op->op.conv;
    const dla_conv_op *kept = before ? &before->op.conv : &(dla_conv_op){0};
    return (!conv->data_reuse || check_kept(m, before, op, EMU_SOURCE, kept->skip_data_release,
                                            kept->entries_per_slice == conv->entries_per_slice)) &&
           (!conv->weight_reuse || check_kept(m, before, op, EMU_WEIGHTS, kept->skip_weight_release,
                                              kept->bytes_per_kernel == conv->bytes_per_kernel));
}
