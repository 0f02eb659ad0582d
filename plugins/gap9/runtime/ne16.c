/* The NE16 driver: a tile as one or more jobs.
 *
 * A 3x3 job with stride 2 keeps only the corners of one step, so each 2x2 outputs are a job of
 * their own. Any other window is gathered by the cluster, and then is a 1x1 job. */
#include "gap9.h"
#include "registers.h"

typedef struct {
    uint8_t *data;
    ptrdiff_t row, pixel;
} image;

typedef struct {
    const k_tile *tile;
    ne16_mode mode;
    image input, output; /* at the tile's first pixel, padding included */
    uint32_t words[NE16_JOB_WORDS];
} job;

static uint32_t pair(int32_t high, int32_t low)
{
    return (uint32_t)high << 16 | (uint32_t)low;
}

/* Some rows, columns or channels, in steps. */
typedef struct {
    int32_t steps, last;
} stepped;

static stepped in_steps(int32_t count, int32_t step)
{
    int32_t full = count <= step ? 0 : (count - 1) / step;
    return (stepped){full + 1, count - full * step};
}

static uint32_t address(const image *at, int32_t row, int32_t column)
{
    return (uint32_t)((uintptr_t)at->data + (uintptr_t)(row * at->row + column * at->pixel));
}

static int32_t channels_read(const k_tile *tile)
{
    const k_nest *n = tile->nest;
    if (n->variant & GAP9_FOLDED)
        return ne16_folded_channels(n->channels);
    return n->variant & GAP9_DEPTHWISE
               ? tile->box.count[K_FILTER]
               : n->channels * (n->variant & GAP9_GATHERED ? n->y.taps * n->x.taps : 1);
}

/* Everything but where the pixels are. */
static void describe_filters(job *j, int32_t channels)
{
    const k_nest *n = j->tile->nest;
    int32_t filters = j->tile->box.count[K_FILTER];
    stepped out = in_steps(filters, j->mode == NE16_DEPTHWISE ? NE16_CHANNELS : NE16_FILTERS);
    stepped in = in_steps(channels, NE16_CHANNELS);
    const uint8_t *weights = k_tile_weights(j->tile);
    const uint8_t *biases = weights + ne16_weight_bytes(j->mode, channels, filters, n->weight_bits);
    uint32_t *w = j->words;
    w[NE16_WEIGHTS] = (uint32_t)(uintptr_t)weights;
    w[NE16_BIASES] = (uint32_t)(uintptr_t)biases;
    w[NE16_SCALES] = w[NE16_BIASES] + 4 * (uint32_t)filters;
    w[NE16_SHIFTS] = w[NE16_SCALES] + NE16_SCALE_BYTES * (uint32_t)filters;
    w[NE16_OUTPUT_GROUP] = 32;
    w[NE16_WEIGHT_PLANE] = (uint32_t)(j->mode == NE16_1X1 ? 2 * n->weight_bits : 18);
    w[NE16_WEIGHT_FILTER] =
        j->mode == NE16_DEPTHWISE
            ? 0
            : (uint32_t)((j->mode == NE16_1X1 ? 2 : 18) * n->weight_bits * in.steps);
    w[NE16_LAST_CHANNELS] = pair(out.last, in.last);
    w[NE16_CHANNEL_STEPS] = pair(out.steps, in.steps);
    w[NE16_INPUT_UNUSED] = w[NE16_WEIGHT_UNUSED] = w[NE16_PADDING] = w[NE16_FILTER_MASK] = 0;
    w[NE16_WEIGHT_OFFSET] = -(1U << (n->weight_bits - 1));
    w[NE16_CONFIGURATION] =
        (uint32_t)(n->weight_bits - 1) | (uint32_t)j->mode << NE16_MODE_SHIFT | NE16_USE_OFFSET;
    w[NE16_CONFIGURATION] |= n->variant & GAP9_EXACT
                                 ? NE16_WIDE_OUTPUT
                                 : NE16_REQUANTISE | 1 << NE16_SCALE_SHIFT | NE16_CHANNEL_SHIFTS |
                                       NE16_ADD_BIAS |
                                       (n->result_is_signed ? NE16_SIGNED_OUTPUT : 0);
}

static void submit(job *j, stepped rows, stepped columns)
{
    int32_t halo = j->mode == NE16_1X1 ? 0 : 2;
    j->words[NE16_PIXEL_STEPS] = pair(rows.steps, columns.steps);
    j->words[NE16_LAST_OUTPUT] = pair(rows.last, columns.last);
    j->words[NE16_LAST_INPUT] = j->words[NE16_LAST_OUTPUT] + pair(halo, halo);
    while (NE16_READ(NE16_ACQUIRE) >= NE16_NO_JOB)
        continue;
    GAP9_SPEND(GAP9_JOB_CYCLES);
#pragma GCC unroll 24
    for (int i = 0; i < NE16_JOB_WORDS; i++)
        NE16_WRITE(NE16_JOB + 4 * i, j->words[i]);
    NE16_WRITE(NE16_TRIGGER, 0);
}

static void set_images(job *j, image input, image output)
{
    j->words[NE16_INPUT] = address(&input, 0, 0);
    j->words[NE16_INPUT_PIXEL] = (uint32_t)input.pixel;
    j->words[NE16_INPUT_ROW] = (uint32_t)input.row;
    j->words[NE16_OUTPUT] = address(&output, 0, 0);
    j->words[NE16_OUTPUT_PIXEL] = (uint32_t)output.pixel;
    j->words[NE16_OUTPUT_ROW] = (uint32_t)output.row;
}

static int is_run(const image *at, const k_box *box)
{
    return box->count[K_Y] == 1 || at->row == at->pixel * box->count[K_X];
}

static void submit_pointwise(job *j)
{
    const k_box *box = &j->tile->box;
    int32_t pixels = box->count[K_Y] * box->count[K_X];
    if (!is_run(&j->input, box) || !is_run(&j->output, box) ||
        !ne16_prefers_run(box->count[K_Y], box->count[K_X])) {
        set_images(j, j->input, j->output);
        submit(j, in_steps(box->count[K_Y], NE16_SIDE), in_steps(box->count[K_X], NE16_SIDE));
        return;
    }
    j->input.row = NE16_SIDE * j->input.pixel;
    j->output.row = NE16_SIDE * j->output.pixel;
    set_images(j, j->input, j->output);
    submit(j, in_steps(pixels / NE16_SIDE, NE16_SIDE), (stepped){1, NE16_SIDE});
    j->words[NE16_INPUT] = address(&j->input, pixels / NE16_SIDE, 0);
    j->words[NE16_OUTPUT] = address(&j->output, pixels / NE16_SIDE, 0);
    if (pixels % NE16_SIDE)
        submit(j, (stepped){1, 1}, (stepped){1, pixels % NE16_SIDE});
}

/* A job's windows along one axis. */
typedef struct {
    stepped count;
    uint32_t padding; /* in the bits of the left and the right side */
} windows;

/* They lie one pixel apart, from output `first` on. The far end's padding counts back from the edge
 * of the last step's whole buffer. */
static inline windows windows_from(const k_window_axis *axis, int32_t first, int32_t count)
{
    int32_t start = first * axis->stride - axis->before;
    int32_t beyond = start + count + 2 - axis->input;
    stepped steps = in_steps(count, NE16_SIDE);
    return (windows){steps,
                     (uint32_t)(start < 0) |
                         (beyond > 0 ? (uint32_t)(NE16_SIDE - steps.last + beyond) << 8 : 0)};
}

static inline void submit_windows(job *j, windows rows, windows columns)
{
    j->words[NE16_PADDING] = rows.padding << 28 | rows.padding >> 8 << 20 | columns.padding << 16 |
                             j->tile->nest->padding;
    submit(j, rows.count, columns.count);
}

static void submit_3x3(job *j)
{
    const k_nest *n = j->tile->nest;
    const k_box box = j->tile->box;
    if (n->y.stride == 1) {
        set_images(j, j->input, j->output);
        submit_windows(j, windows_from(&n->y, box.first[K_Y], box.count[K_Y]),
                       windows_from(&n->x, box.first[K_X], box.count[K_X]));
        return;
    }
    j->words[NE16_CONFIGURATION] |= NE16_STRIDE_TWO;
    set_images(j, j->input, (image){j->output.data, j->output.row / 2, j->output.pixel / 2});
    for (int32_t y = 0; y < box.count[K_Y]; y += 2) {
        windows rows = windows_from(&n->y, box.first[K_Y] + y, y + 1 < box.count[K_Y] ? 3 : 1);
        for (int32_t x = 0; x < box.count[K_X]; x += 2) {
            j->words[NE16_INPUT] = address(&j->input, 2 * y, 2 * x);
            j->words[NE16_OUTPUT] = address(&j->output, y, x);
            submit_windows(j, rows,
                           windows_from(&n->x, box.first[K_X] + x, x + 1 < box.count[K_X] ? 3 : 1));
        }
    }
}

static void submit_folded(job *j)
{
    int32_t apart = j->tile->nest->channels / 9;
    set_images(j, (image){j->input.data, NE16_SIDE * apart, apart}, j->output);
    submit(j, (stepped){1, 1}, (stepped){1, 1});
}

void gap9_ne16_start(const k_tile *tile)
{
    (void)tile;
    CLUSTER_HWPE_CONTROL |= NE16_ENABLE;
    NE16_WRITE(NE16_SOFT_CLEAR, 0);
}

void gap9_ne16_wait(const k_tile *tile)
{
    const k_nest *n = tile->nest;
    while (NE16_READ(NE16_STATUS) != 0)
        continue;
    if (n->variant & GAP9_EXACT) {
        int32_t planes = ne16_weight_bytes(ne16_mode_of(n->variant, n->y.taps), channels_read(tile),
                                           tile->box.count[K_FILTER], n->weight_bits);
        gap9_cluster_finish(tile, tile->reserve, (const void *)(k_tile_weights(tile) + planes));
    }
}

/* The reserve holds the sums of an exact layer, and then the windows of a gathered one. */
void gap9_ne16(const k_tile *tile)
{
    const k_nest *n = tile->nest;
    const int32_t *first = tile->box.first;
    const int32_t *count = tile->box.count;
    const k_block *in = &tile->blocks[K_INPUT];
    const k_block *out = &tile->blocks[K_RESULT];
    int is_depthwise = n->variant & GAP9_DEPTHWISE;
    int32_t channels = channels_read(tile);
    job j; /* not cleared, which would take longer than all the rest */
    j.tile = tile;
    j.mode = ne16_mode_of(n->variant, n->y.taps);
    j.input = (image){k_block_at(in, first[K_Y] * n->y.stride - n->y.before,
                                 first[K_X] * n->x.stride - n->x.before,
                                 is_depthwise ? first[K_FILTER] : 0),
                      in->strides[0], in->strides[1]};
    j.output = (image){k_block_at(out, first[K_Y], first[K_X], first[K_FILTER]), out->strides[0],
                       out->strides[1]};
    uint8_t *spare = tile->reserve;
    GAP9_SPEND(GAP9_TILE_CYCLES + GAP9_NE16_CYCLES);
    if (n->variant & GAP9_EXACT) {
        j.output = (image){spare, 4 * count[K_FILTER] * count[K_X], 4 * count[K_FILTER]};
        spare += j.output.row * count[K_Y];
    }
    if (n->variant & GAP9_GATHERED) {
        j.input = (image){spare, channels * count[K_X], channels};
        gap9_cluster_gather(tile, spare);
    } else if (j.mode == NE16_1X1) {
        j.input = (image){j.input.data, j.input.row * n->y.stride, j.input.pixel * n->x.stride};
    }
    describe_filters(&j, channels);
    (n->variant & GAP9_FOLDED ? submit_folded
     : j.mode == NE16_1X1     ? submit_pointwise
                              : submit_3x3)(&j);
}
