/* This runs between tiles on a small core, so it touches only the operands that move. */
#include "tiles.h"

/* An operand that is buffered. */
typedef struct {
    k_block further, next;
    int index, slot, is_new; /* the last two are the next tile's */
} stream;

typedef struct {
    k_pass *pass;
    const k_stage *stage;
    k_box whole, next;
    stream streams[K_OPERANDS];
    stream *end;
    unsigned pending; /* channels */
} loop;

static int32_t smaller(int32_t left, int32_t right)
{
    return left < right ? left : right;
}

static void make_dense(k_block *block, void *data, int32_t bytes)
{
    block->data = data;
    block->strides[2] = bytes;
    block->strides[1] = block->strides[2] * block->box.count[2];
    block->strides[0] = block->strides[1] * block->box.count[1];
}

/* Finds the part of the operand that the next tile needs, and gives it a buffer. */
static void place(const loop *l, stream *s)
{
    const k_buffering *buffering = &l->stage->operands[s->index];
    const k_operand *operand = &l->pass->tile.nest->operands[s->index];
    for (int i = 0; i < 3; i++) {
        const k_access *a = &operand->axes[i];
        int32_t first = 0;
        int32_t end = a->size;
        if (a->dim != K_WHOLE) {
            const k_box *loops = buffering->follows >> a->dim & 1 ? &l->next : &l->whole;
            int32_t ends[] = {loops->first[a->dim],
                              loops->first[a->dim] + loops->count[a->dim] - 1};
            if (a->granule > 1)
                ends[0] /= a->granule, ends[1] /= a->granule;
            first = ends[0] * a->stride - a->before;
            first = first < 0 ? 0 : smaller(first, end);
            end = smaller(end, ends[1] * a->stride - a->before + a->extent);
        }
        s->next.box.first[i] = first;
        s->next.box.count[i] = end > first ? end - first : 0;
    }
    s->slot = buffering->buffers == 2 && !s->slot;
    make_dense(&s->next, l->pass->buffers + buffering->offset + (s->slot ? buffering->bytes : 0),
               operand->bytes);
}

/* Returns a bit for each loop that has changed, or 0 after the last tile. */
static unsigned advance(loop *l)
{
    unsigned changed = 0;
    for (int position = K_DIMS - 1; position >= 0; position--) {
        int dim = l->stage->order[position];
        int32_t end = l->whole.first[dim] + l->whole.count[dim];
        int32_t first = l->next.first[dim] + l->next.count[dim];
        int wraps = first == end;
        first = wraps ? l->whole.first[dim] : first;
        changed |= (unsigned)(first != l->next.first[dim]) << dim;
        l->next.first[dim] = first;
        l->next.count[dim] = smaller(l->stage->tile[dim], end - first);
        if (!wraps)
            return changed;
    }
    return 0;
}

static void start(loop *l, const k_transfer *transfer, int channel)
{
    l->stage->start(l->pass->tile.state, transfer, channel);
    l->pending |= 1U << channel;
}

static void await(loop *l, unsigned channels)
{
    channels &= l->pending;
    l->pending &= ~channels;
    for (int channel = 0; channels; channel++, channels >>= 1)
        if (channels & 1)
            l->stage->wait(l->pass->tile.state, channel);
}

static void move(loop *l, const stream *s, const k_block *nearer, int slot)
{
    const int32_t *first = nearer->box.first;
    k_transfer t = {k_block_at(&s->further, first[0], first[1], first[2]),
                    nearer->data,
                    (size_t)nearer->strides[1],
                    (size_t)nearer->box.count[1],
                    (size_t)nearer->box.count[0],
                    s->further.strides[1],
                    s->further.strides[0],
                    s->index != K_RESULT};
    /* Whatever lies together is one row. */
    for (int merge = 0; merge < 2 && (t.rows == 1 || (ptrdiff_t)t.row_bytes == t.row_stride);
         merge++) {
        t.row_bytes *= t.rows;
        t.rows = t.planes;
        t.row_stride = t.plane_stride;
        t.planes = 1;
    }
    if (t.row_bytes && t.rows && t.planes)
        start(l, &t, 2 * s->index + slot);
}

static void load(loop *l)
{
    for (const stream *s = l->streams; s < l->end; s++)
        if (s->is_new && s->index != K_RESULT)
            move(l, s, &s->next, s->slot);
}

static void begin(loop *l, k_pass *pass)
{
    const k_stage *stage = pass->stage;
    l->pass = pass;
    l->stage = stage;
    l->whole = l->next = pass->tile.box;
    l->end = l->streams;
    l->pending = 0;
    for (int dim = 0; dim < K_DIMS; dim++)
        l->next.count[dim] = smaller(stage->tile[dim], l->whole.count[dim]);
    for (int i = 0; i < K_OPERANDS; i++) {
        if (!stage->operands[i].buffers)
            continue;
        stream *s = l->end++;
        s->further = pass->tile.blocks[i];
        s->index = i;
        s->slot = s->is_new = 1;
        place(l, s);
    }
    load(l);
}

/* Makes the next tile the current one, once its buffers are ready. */
static void arrive(loop *l)
{
    k_tile *tile = &l->pass->tile;
    unsigned channels = 0;
    tile->box = l->next;
    for (const stream *s = l->streams; s < l->end; s++) {
        if (s->is_new) {
            tile->blocks[s->index] = s->next;
            channels |= 1U << (2 * s->index + s->slot);
        }
    }
    await(l, channels);
}

/* What can be done while a tile is computed. Returns 0 if that is the last. */
static int look_ahead(loop *l, int32_t step)
{
    unsigned changed = advance(l);
    for (stream *s = l->streams; s < l->end; s++)
        if ((s->is_new = (changed & l->stage->operands[s->index].follows) != 0))
            place(l, s);
    if (l->stage->overlaps)
        load(l);
    if (l->pass->prefetch.row_bytes && step == l->stage->prefetch_step)
        start(l, &l->pass->prefetch, K_PREFETCH_CHANNEL);
    return changed != 0;
}

static void run_pass(k_pass *pass);

static void enter_pass(k_pass *pass)
{
    if (pass->stage->enter)
        pass->stage->enter(run_pass, pass);
    else
        run_pass(pass);
}

static void run_inner(const k_pass *outer)
{
    k_pass inner = {
        .tile = outer->tile, .stage = outer->stage->inner, .buffers = outer->inner_buffers};
    enter_pass(&inner);
    if (inner.stage->drain)
        inner.stage->drain(outer->tile.state);
}

/* One tile whose operands are all where it reads them needs no loop. */
static int is_one_step(const k_pass *pass)
{
    const k_stage *stage = pass->stage;
    for (int i = 0; i < K_OPERANDS; i++)
        if (stage->operands[i].buffers || (i < K_DIMS && stage->tile[i] < pass->tile.box.count[i]))
            return 0;
    return !stage->inner && !stage->finish && !pass->prefetch.row_bytes;
}

static void run_pass(k_pass *pass)
{
    const k_stage *stage = pass->stage;
    pass->tile.reserve = pass->buffers ? pass->buffers + stage->reserve_offset : NULL;
    if (is_one_step(pass)) {
        if (stage->setup)
            stage->setup(&pass->tile);
        stage->compute(&pass->tile);
        return;
    }
    loop l;
    begin(&l, pass);
    const stream *result = stage->operands[K_RESULT].buffers ? l.end - 1 : NULL;
    if (stage->setup)
        stage->setup(&pass->tile);
    for (int32_t step = 0, goes_on = 1; goes_on; step++) {
        int slot = result ? result->slot : 0;
        arrive(&l);
        /* A module that is waited for leaves this core free meanwhile. */
        int computes_first = stage->finish && !stage->loads_first;
        if (computes_first)
            stage->compute(&pass->tile);
        goes_on = look_ahead(&l, step);
        if (stage->inner)
            run_inner(pass);
        else if (!computes_first)
            stage->compute(&pass->tile);
        if (stage->finish)
            stage->finish(&pass->tile);
        if (result && (result->is_new || !goes_on))
            move(&l, result, &pass->tile.blocks[K_RESULT], slot);
        if (!stage->overlaps)
            load(&l);
    }
    await(&l, ~0U);
}

void k_run_tiles(const k_tiled_layer *layer)
{
    const k_nest *nest = layer->nest;
    for (int32_t image = 0; image < nest->batch; image++) {
        k_pass pass; /* set field by field: some C libraries clear memory a byte at a time */
        pass.tile.nest = nest;
        pass.tile.state = layer->state;
        pass.tile.box = (k_box){{0, 0, 0}, {nest->sizes[0], nest->sizes[1], nest->sizes[2]}};
        for (int i = 0; i < K_OPERANDS; i++) {
            const k_access *axes = nest->operands[i].axes;
            k_block *block = &pass.tile.blocks[i];
            block->box = (k_box){{0, 0, 0}, {axes[0].size, axes[1].size, axes[2].size}};
            make_dense(block, layer->operands[i], nest->operands[i].bytes);
            if (image > 0 && block->data && i != K_WEIGHTS)
                block->data += image * axes[0].size * block->strides[0];
        }
        pass.stage = layer->stage;
        pass.buffers = layer->buffers[0];
        pass.inner_buffers = layer->buffers[1];
        pass.prefetch = (k_transfer){layer->prefetch_from,
                                     layer->prefetch_to,
                                     image + 1 == nest->batch ? layer->prefetch_bytes : 0,
                                     1,
                                     1,
                                     0,
                                     0,
                                     1};
        enter_pass(&pass);
    }
}
