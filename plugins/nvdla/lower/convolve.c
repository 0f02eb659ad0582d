/* A convolution as hardware layers.
 *
 * The hardware has no groups. But each atom of the result depends on only a range of the source's
 * lanes, so it is one convolution of that range. Neighbours with the same range form one piece: a
 * dense layer has one, and a depthwise layer has one for each atom. */
#include <math.h>

#include "lower.h"

typedef struct {
    int32_t first, end;
} range;

typedef struct {
    int32_t first_kernel, first_lane; /* both are lanes */
    workload work;
    tiling tiles;
} piece;

typedef ONNCC_VECTOR(piece) piece_list;

static range widened(range r, range more)
{
    return r.end ? (range){(int32_t)least(r.first, more.first), (int32_t)most(r.end, more.end)}
                 : more;
}

/* Of the source's lanes, for each group. */
static const range *group_ranges(const lowering *c, const convolution *v)
{
    lane_map map = v->source.map;
    range *ranges = NEW_ARRAY(c->job, range, v->groups);
    for (int32_t i = 0; i < map.channels; i++) {
        range *own = &ranges[i / (map.channels / v->groups)];
        int32_t lane = map.lane_of[i];
        *own = widened(*own, (range){lane - lane % c->lanes,
                                     v->source.is_image ? v->source.at.lanes : lane + 1});
    }
    return ranges;
}

static bool fits_group(const lowering *c, const workload *w)
{
    int64_t bytes =
        (int64_t)w->lanes * w->y.taps * w->x.taps * dla_precision_bytes(c->precision) * c->lanes;
    return 2 * dla_weight_banks(c->config, bytes) <= c->config->banks;
}

/* In f16 every lane must hold a number, so spare ones get kernels of zeros where those fit. */
static piece_list cut_in_pieces(const lowering *c, const convolution *v, const int32_t *channels)
{
    const range *ranges = group_ranges(c, v);
    piece_list pieces = {0};
    for (int32_t atom = 0; atom < v->map.lanes; atom += c->lanes) {
        range read = {0};
        int32_t end = atom + 1;
        for (int32_t lane = atom; lane < atom + c->lanes; lane++)
            if (channels[lane] >= 0)
                read = widened(read, ranges[channels[lane] / (v->map.channels / v->groups)]),
                end = lane + 1;
        piece *last = pieces.count ? &pieces.items[pieces.count - 1] : NULL;
        read = read.end ? read
               : last   ? (range){last->first_lane, last->first_lane + last->work.lanes}
                        : *ranges;
        workload work = {
            v->y,       v->x, v->pool, read.end - read.first, end - atom, v->source.is_image,
            v->sdp_rate};
        bool is_small = fits_group(c, &work);
        work.kernels = is_small && c->precision == DLA_FP16 ? c->lanes : work.kernels;
        if (last && last->first_lane == read.first && last->work.lanes == work.lanes &&
            (is_small || last->work.kernels % c->lanes == 0) &&
            atom + c->lanes - last->first_kernel <= DLA_MAX_SIDE)
            last->work.kernels = atom + work.kernels - last->first_kernel;
        else
            ONNCC_PUSH(c->job, &pieces, (piece){atom, read.first, work});
    }
    for (piece *p = pieces.items; p < pieces.items + pieces.count; p++) {
        bool repeats = p > pieces.items && p[-1].work.lanes == p->work.lanes &&
                       p[-1].work.kernels == p->work.kernels;
        p->tiles = repeats ? p[-1].tiles : choose_tiling(c, &p->work);
    }
    return pieces;
}

double convolution_cost(const lowering *c, const convolution *v)
{
    piece_list pieces = cut_in_pieces(c, v, channels_by_lane(c, v->map));
    double cost = 0;
    for (size_t i = 0; i < pieces.count; i++)
        cost += pieces.items[i].tiles.cost;
    return cost;
}

/* Descriptors */

static dla_conv_op describe(const lowering *c, const convolution *v, const piece *p, stretch rows,
                            stretch columns)
{
    const workload *w = &p->work;
    return (dla_conv_op){
        .entries_per_slice = (uint16_t)slice_entries(c, w, columns),
        .data_format = (uint8_t)(w->is_image ? image_format(c->precision, w->lanes) : DLA_FEATURE),
        .fetch_grain = 1,
        .batch = 1,
        .data_banks = (uint8_t)p->tiles.data_banks,
        .weight_banks = (uint8_t)(c->config->banks - p->tiles.data_banks),
        .post_extension = (uint8_t)(merged_rows(c, w) / 2),
        .signed_pixels = w->is_image,
        .release = (uint16_t)rows.count,
        .input_width = (uint16_t)columns.count,
        .input_height = (uint16_t)rows.count,
        .input_channels = (uint16_t)w->lanes,
        .kernel_width = (uint16_t)(w->is_image ? 1 : w->x.taps),
        .kernel_height = (uint16_t)w->y.taps,
        .kernel_channels = (uint16_t)(w->is_image ? w->lanes * w->x.taps : w->lanes),
        .bytes_per_kernel =
            (uint32_t)(w->lanes * w->y.taps * w->x.taps * dla_precision_bytes(c->precision)),
        .stride_x = (uint8_t)w->x.stride,
        .stride_y = (uint8_t)w->y.stride,
        .pad_left = (uint8_t)columns.before,
        .pad_right = (uint8_t)columns.after,
        .pad_top = (uint8_t)rows.before,
        .pad_bottom = (uint8_t)rows.after,
        .dilation_x = (uint8_t)w->x.dilation,
        .dilation_y = (uint8_t)w->y.dilation,
        .in_precision = (uint8_t)c->precision,
        .out_precision = (uint8_t)c->precision,
        .pad_value = (int16_t)v->pad_value,
        .in = {.scale = 1, .enable = w->is_image && c->precision == DLA_INT8},
        .out = {.scale = 1, .enable = 1}};
}

static void set_weights(hardware_op *op, buffer *weights)
{
    dla_conv_surface *surface = &op->surface.conv;
    const dla_conv_op *conv = &op->op.conv;
    surface->weights = (dla_cube){DLA_IN_DRAM, .size = (uint32_t)weights->bytes, conv->kernel_width,
                                  conv->kernel_height, conv->kernel_channels};
    surface->weight_mask.address = surface->group_sizes.address = DLA_NONE;
    op->accesses[op->access_count++] = (access){&surface->weights, weights, 0, weights->bytes};
}

static void add_tile(lowering *c, const convolution *v, const finish *f, cube result,
                     const piece *p, buffer *weights, int32_t tile)
{
    const workload *w = &p->work;
    slice y = slice_of(w, false, tile / p->tiles.column_tiles, p->tiles.row_tiles);
    slice x = slice_of(w, true, tile % p->tiles.column_tiles, p->tiles.column_tiles);
    cube sums = packed_cube(c, NULL, y.sums.count, x.sums.count, w->kernels);
    hardware_op *op = add_op(c, DLA_CONV);
    op->op.conv = describe(c, v, p, y.inputs, x.inputs);
    op->op.conv.output_width = (uint16_t)sums.width;
    op->op.conv.output_height = (uint16_t)sums.height;
    set_weights(op, weights);
    box read = {p->first_lane,  w->lanes,       y.inputs.first,
                y.inputs.count, x.inputs.first, x.inputs.count};
    set_cube(c, op, &op->surface.conv.source, part_of(c, v->source.at, read), false);
    set_cube(c, op, &op->surface.conv.result, sums, true);
    cube written =
        part_of(c, result, (box){p->first_kernel, w->kernels, y.first, y.count, x.first, x.count});
    add_sdp(
        c, f,
        (box){p->first_kernel, w->kernels, y.sums.first, y.sums.count, x.sums.first, x.sums.count},
        sums, v->pool ? sums : written);
    if (v->pool)
        add_pdp(c, v->pool, y.sums, x.sums, sums, written);
}

void add_convolution(lowering *c, const convolution *v, const finish *f, cube result)
{
    const int32_t *channels = channels_by_lane(c, v->map);
    piece_list pieces = cut_in_pieces(c, v, channels);
    for (const piece *p = pieces.items; p < pieces.items + pieces.count; p++) {
        c->is_unfit |= isinf(p->tiles.cost);
        for (int32_t done = 0; done < p->work.kernels && !c->is_unfit; done += p->tiles.kernels) {
            piece some = *p;
            some.first_kernel += done;
            some.work.kernels = (int32_t)least(p->tiles.kernels, p->work.kernels - done);
            buffer *weights =
                pack_weights(c, v, &some.work, channels + some.first_kernel, p->first_lane);
            for (int32_t tile = 0;
                 tile < p->tiles.row_tiles * p->tiles.column_tiles && !c->is_unfit; tile++)
                add_tile(c, v, f, result, &some, weights, tile);
        }
    }
}

convolution selection(const lowering *c, tensor x, lane_map map)
{
    return (convolution){
        x,          whole_axis(x.at.height),        whole_axis(x.at.width), map.channels,
        .map = map, .sdp_rate = c->config->sdp_rate};
}

tensor conformed(lowering *c, tensor x, lane_map map)
{
    if (same_map(x.map, map))
        return x;
    convolution v = selection(c, x, map);
    tensor made = new_tensor(c, x.at.height, x.at.width, map);
    add_convolution(c, &v, &(finish){0}, made.at);
    return made;
}
