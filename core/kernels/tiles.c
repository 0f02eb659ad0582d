#include "tiles.h"

/* A tile, and where its operands are buffered. */
typedef struct {
    k_tile tile;
    uint8_t slots[K_OPERANDS];
    uint8_t is_new[K_OPERANDS]; /* the tile before had another part of it */
} placed_tile;

typedef struct {
    const k_tiled_layer *layer;
    const k_stage *stage;
    const k_tile *parent;
    int depth;
    int prefetches;
    unsigned pending; /* channels */
} loop;

static int32_t smaller(int32_t left, int32_t right)
{
    return left < right ? left : right;
}

static k_box part_read(const k_operand *operand, const k_box *loops)
{
    k_box box;
    for (int i = 0; i < 3; i++) {
        const k_access *a = &operand->axes[i];
        int32_t first = 0;
        int32_t end = a->size;
        if (a->dim != K_WHOLE) {
            int32_t last = loops->first[a->dim] + loops->count[a->dim] - 1;
            first = loops->first[a->dim] / a->granule * a->stride - a->before;
            end = smaller(end, last / a->granule * a->stride - a->before + a->extent);
        }
        box.first[i] = first < 0 ? 0 : smaller(first, a->size);
        box.count[i] = end > box.first[i] ? end - box.first[i] : 0;
    }
    return box;
}

static k_block dense_block(k_box box, void *data, int32_t bytes)
{
    ptrdiff_t pixel = (ptrdiff_t)box.count[2] * bytes;
    return (k_block){box, data, {box.count[1] * pixel, pixel, bytes}};
}

static int32_t tiles_along(const loop *l, int dim)
{
    return (l->parent->box.count[dim] + l->stage->tile[dim] - 1) / l->stage->tile[dim];
}

static int same_box(const k_box *left, const k_box *right)
{
    int same = 1;
    for (int i = 0; i < 3; i++)
        same &= left->first[i] == right->first[i] && left->count[i] == right->count[i];
    return same;
}

/* `placed` holds the tile before, unless this is the first. */
static void place(const loop *l, int32_t step, placed_tile *placed)
{
    const k_stage *stage = l->stage;
    const k_box *whole = &l->parent->box;
    k_tile *tile = &placed->tile;
    for (int32_t position = K_DIMS - 1, rest = step; position >= 0; position--) {
        int dim = stage->order[position];
        int32_t start = rest % tiles_along(l, dim) * stage->tile[dim];
        tile->box.first[dim] = whole->first[dim] + start;
        tile->box.count[dim] = smaller(stage->tile[dim], whole->count[dim] - start);
        rest /= tiles_along(l, dim);
    }
    for (int i = 0; i < K_OPERANDS; i++) {
        const k_buffering *buffering = &stage->operands[i];
        if (!buffering->buffers)
            continue;
        k_box spanned = tile->box;
        for (int dim = 0; dim < K_DIMS; dim++)
            if (buffering->whole >> dim & 1)
                spanned.first[dim] = whole->first[dim], spanned.count[dim] = whole->count[dim];
        k_box box = part_read(&tile->nest->operands[i], &spanned);
        placed->is_new[i] = step == 0 || !same_box(&box, &tile->blocks[i].box);
        if (!placed->is_new[i])
            continue;
        placed->slots[i] = step > 0 && buffering->buffers == 2 && !placed->slots[i];
        uint8_t *buffer = (uint8_t *)l->layer->buffers[l->depth] + buffering->offset +
                          placed->slots[i] * buffering->bytes;
        tile->blocks[i] = dense_block(box, buffer, tile->nest->operands[i].bytes);
    }
}

static void start(loop *l, const k_transfer *transfer, int channel)
{
    l->stage->start(l->layer->state, transfer, channel);
    l->pending |= 1U << channel;
}

static void await(loop *l, int channel)
{
    if (l->pending >> channel & 1)
        l->stage->wait(l->layer->state, channel);
    l->pending &= ~(1U << channel);
}

static void move(loop *l, const placed_tile *placed, int operand)
{
    const k_block *nearer = &placed->tile.blocks[operand];
    const k_block *further = &l->parent->blocks[operand];
    const int32_t *first = nearer->box.first;
    k_transfer t = {k_block_at(further, first[0], first[1], first[2]),
                    nearer->data,
                    (size_t)nearer->strides[1],
                    (size_t)nearer->box.count[1],
                    (size_t)nearer->box.count[0],
                    further->strides[1],
                    further->strides[0],
                    operand != K_RESULT};
    /* Whatever lies together is one row. */
    for (int merge = 0; merge < 2; merge++)
        if (t.rows == 1 || (ptrdiff_t)t.row_bytes == t.row_stride)
            t = (k_transfer){t.further,      t.nearer, t.row_bytes * t.rows, t.planes, 1,
                             t.plane_stride, 0,        t.is_inward};
    if (t.row_bytes && t.rows && t.planes)
        start(l, &t, 2 * operand + placed->slots[operand]);
}

static void load(loop *l, const placed_tile *placed)
{
    for (int i = 0; i < K_RESULT; i++)
        if (placed->is_new[i])
            move(l, placed, i);
}

static void run_stage(void *argument);

static void enter_stage(loop l)
{
    if (l.stage->enter)
        l.stage->enter(l.layer->state, run_stage, &l);
    else
        run_stage(&l);
}

static void compute(const loop *l, const k_tile *tile)
{
    const k_stage *stage = l->stage;
    if (stage->inner)
        enter_stage((loop){l->layer, stage->inner, tile, l->depth + 1, 0, 0});
    else
        stage->compute(tile);
    if (stage->finish)
        stage->finish(tile);
}

static void run_stage(void *argument)
{
    loop *l = argument;
    const k_stage *stage = l->stage;
    const k_tiled_layer *layer = l->layer;
    int32_t steps = tiles_along(l, K_Y) * tiles_along(l, K_X) * tiles_along(l, K_FILTER);
    placed_tile now = {*l->parent, {0}, {0}};
    now.tile.reserve = layer->buffers[l->depth]
                           ? (uint8_t *)layer->buffers[l->depth] + stage->reserve_offset
                           : NULL;
    place(l, 0, &now);
    load(l, &now);
    if (stage->setup)
        stage->setup(&now.tile);
    for (int32_t step = 0; step < steps; step++) {
        int is_last = step + 1 == steps;
        placed_tile next = now;
        if (!is_last)
            place(l, step + 1, &next);
        for (int i = 0; i < K_OPERANDS; i++)
            if (now.is_new[i])
                await(l, 2 * i + now.slots[i]);
        if (!is_last && stage->overlaps)
            load(l, &next);
        if (l->prefetches && step == stage->prefetch_step)
            start(l,
                  &(k_transfer){layer->prefetch_from, layer->prefetch_to, layer->prefetch_bytes, 1,
                                1, 0, 0, 1},
                  K_PREFETCH_CHANNEL);
        compute(l, &now.tile);
        if (stage->operands[K_RESULT].buffers && (is_last || next.is_new[K_RESULT]))
            move(l, &now, K_RESULT);
        if (!is_last && !stage->overlaps)
            load(l, &next);
        now = next;
    }
    for (int channel = 0; channel < K_CHANNELS; channel++)
        await(l, channel);
}

void k_run_tiles(const k_tiled_layer *layer)
{
    const k_nest *nest = layer->nest;
    k_tile whole = {
        nest, {{0}, {nest->sizes[0], nest->sizes[1], nest->sizes[2]}}, .state = layer->state};
    for (int32_t image = 0; image < nest->batch; image++) {
        for (int i = 0; i < K_OPERANDS; i++) {
            const k_access *axes = nest->operands[i].axes;
            k_block *block = &whole.blocks[i];
            *block = dense_block((k_box){{0}, {axes[0].size, axes[1].size, axes[2].size}},
                                 layer->operands[i], nest->operands[i].bytes);
            if (block->data && i != K_WEIGHTS)
                block->data += image * axes[0].size * block->strides[0];
        }
        enter_stage((loop){layer, layer->stage, &whole, 0,
                           layer->prefetch_bytes && image + 1 == nest->batch, 0});
    }
}
