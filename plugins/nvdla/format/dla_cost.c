#include "dla_cost.h"

/* The cycles in which the MAC array loads a stripe's weights: no stripe is shorter. */
enum { WEIGHT_LOAD_CYCLES = 16 };

static uint64_t ceil_of(uint64_t count, int32_t unit)
{
    return (count + (uint64_t)unit - 1) / (uint64_t)unit;
}

static uint64_t whole(uint64_t count, int32_t unit)
{
    return ceil_of(count, unit) * (uint64_t)unit;
}

static uint64_t atom_bytes(const dla_config *config, const dla_cube *cube, int precision)
{
    uint64_t pixel = (uint64_t)cube->channels * (uint64_t)dla_precision_bytes(precision);
    return whole(pixel, config->atom) * cube->width * cube->height;
}

static uint64_t moved_bytes(const dla_config *config, const dla_cube *cube, int precision)
{
    return cube->place == DLA_ON_THE_FLY ? 0 : atom_bytes(config, cube, precision);
}

static uint64_t conv_input_bytes(const dla_config *config, const dla_conv_op *op,
                                 const dla_cube *source)
{
    if (op->data_reuse && source->height == op->input_height)
        return 0;
    if (op->data_format == DLA_FEATURE)
        return atom_bytes(config, source, op->in_precision);
    uint64_t pixel = (uint64_t)dla_pixel_channels(op->data_format) *
                     (uint64_t)dla_precision_bytes(op->in_precision);
    return whole(pixel * source->width, config->atom) * source->height;
}

/* An image's kernel columns are already folded into its channels. */
static dla_cost conv_cost(const dla_config *config, const dla_conv_op *op,
                          const dla_conv_surface *surface)
{
    int32_t bytes = dla_precision_bytes(op->out_precision);
    uint64_t kernels = surface->result.channels;
    uint64_t pixels = (uint64_t)op->output_width * op->output_height;
    uint64_t rows = ceil_of(op->kernel_height, 1 << (op->post_extension & 3));
    uint64_t stripes = ceil_of(kernels, dla_kernel_group(config, bytes)) *
                       ceil_of(op->kernel_channels, config->atomic_c) * rows * op->kernel_width;
    uint64_t weights = kernels * op->kernel_height * op->kernel_width * op->kernel_channels;
    uint64_t weight_bytes =
        op->weight_reuse ? 0 : whole(weights * (uint64_t)bytes, config->entry_bytes);
    return (dla_cost){stripes * (pixels > WEIGHT_LOAD_CYCLES ? pixels : WEIGHT_LOAD_CYCLES),
                      conv_input_bytes(config, op, &surface->source) + weight_bytes, weight_bytes};
}

static dla_cost sdp_cost(const dla_config *config, const dla_sdp_op *op,
                         const dla_sdp_surface *surface)
{
    uint64_t elements = atom_bytes(config, &surface->source, op->in_precision) /
                        (uint64_t)dla_precision_bytes(op->in_precision);
    uint64_t traffic = moved_bytes(config, &surface->source, op->in_precision) +
                       moved_bytes(config, &surface->result, op->out_precision);
    for (int i = 0; i < DLA_STAGES; i++) {
        const dla_sdp_stage *stage = &op->stages[i];
        uint64_t operand = (uint64_t)dla_operand_bytes(stage);
        traffic += stage->mode == DLA_PER_ELEMENT
                       ? elements * operand
                       : whole(surface->source.channels * operand, config->atom);
    }
    bool uses_y = op->stages[DLA_Y].enable && config->y_rate > 0;
    return (dla_cost){ceil_of(elements, uses_y ? config->y_rate : config->sdp_rate), traffic, 0};
}

static dla_cost plain_cost(const dla_config *config, const dla_plain_surface *surface,
                           int precision)
{
    return (dla_cost){ceil_of(atom_bytes(config, &surface->source, precision), config->pdp_rate),
                      moved_bytes(config, &surface->source, precision) +
                          moved_bytes(config, &surface->result, precision),
                      0};
}

static dla_cost bdma_cost(const dla_bdma_surface *surface)
{
    dla_cost cost = {0};
    for (int i = 0; i < surface->transfer_count && i < DLA_MAX_TRANSFERS; i++) {
        const dla_transfer *transfer = &surface->transfers[i];
        cost.traffic_bytes +=
            2 * (uint64_t)transfer->line_bytes * transfer->lines * transfer->surfaces;
    }
    return cost;
}

dla_cost dla_op_cost(const dla_config *config, dla_engine engine, const dla_op *op,
                     const dla_surface *surface)
{
    switch (engine) {
    case DLA_CONV:
        return conv_cost(config, &op->conv, &surface->conv);
    case DLA_SDP:
        return sdp_cost(config, &op->sdp, &surface->sdp);
    case DLA_PDP:
        return plain_cost(config, &surface->plain, op->pdp.precision);
    case DLA_CDP:
        return plain_cost(config, &surface->plain, op->cdp.in_precision);
    case DLA_RUBIK:
        return (dla_cost){0, plain_cost(config, &surface->plain, op->rubik.precision).traffic_bytes,
                          0};
    default:
        return bdma_cost(&surface->bdma);
    }
}
