/* Costs are closed forms, and a tile's steps are costed once for all its orders and cuts. A tile
 * whose steps alone cost more than the best so far goes no further. */
#include "mapping/mapper.h"

#include <math.h>
#include <string.h>

#include "onncc/nest.h"

/* A loop this short has every size tried. A longer one has those that cut it evenly. */
enum { SHORT_LOOP = 12, MAX_SIZES = 48, BUFFER_ALIGNMENT = 8 };

/* What is the same for every order and cut. */
typedef struct {
    const problem *p;
    const int32_t *tile;
    int32_t counts[K_DIMS];
    k_operand operands[K_OPERANDS];
    onncc_cost work;
    double steps;
    size_t reserve;
} tiling;

/* One operand, with one cut. */
typedef struct {
    uint8_t cut, follows;
    size_t bytes;
    double moves;
    onncc_cost each;
    double stall; /* the part of each move's cycles that nothing can hide */
} traffic;

static int32_t divide_up(int32_t number, int32_t by)
{
    return (number - 1) / by + 1;
}

k_operand packed_weights(const problem *p, const int32_t *tile)
{
    k_operand weights = p->operands[K_WEIGHTS];
    if (p->block_bytes) {
        weights.axes[2].granule = tile[K_FILTER];
        weights.axes[2].size = divide_up(p->sizes[K_FILTER], tile[K_FILTER]);
        weights.bytes = (int32_t)fmin(
            (double)align_up(p->block_bytes(p, tile[K_FILTER]), BUFFER_ALIGNMENT), 1 << 30);
    }
    return weights;
}

/* Tiles come in up to eight sizes: along each loop, full or last. */
static tiling tiling_for(const problem *p, const int32_t *tile)
{
    tiling t = {p, tile, .steps = 1};
    for (int dim = 0; dim < K_DIMS; dim++)
        t.steps *= t.counts[dim] = divide_up(p->sizes[dim], tile[dim]);
    if (p->has_fixed_tiles)
        t.work = cost_plus(t.work, p->step(p, tile), t.steps);
    for (unsigned last = 0; !p->has_fixed_tiles && last < 1 << K_DIMS; last++) {
        int32_t sizes[K_DIMS];
        double times = 1;
        for (int dim = 0; dim < K_DIMS; dim++) {
            sizes[dim] = last >> dim & 1 ? p->sizes[dim] % tile[dim] : tile[dim];
            times *= last >> dim & 1 ? sizes[dim] > 0 : (int32_t)(p->sizes[dim] / tile[dim]);
        }
        if (times > 0)
            t.work = cost_plus(t.work, p->step(p, sizes), times);
    }
    t.work.cycles += t.steps * p->store->step_cycles;
    for (int i = 0; i < K_OPERANDS; i++)
        t.operands[i] = i == K_WEIGHTS ? packed_weights(p, tile) : p->operands[i];
    t.reserve = p->reserve ? align_up(p->reserve(p, tile), BUFFER_ALIGNMENT) : 0;
    return t;
}

static double extent_of(const k_access *a, double length)
{
    return fmin(a->size, (ceil(length / a->granule) - 1) * a->stride + a->extent);
}

/* As the runtime merges them. `lengths` are a buffer's, and `full` the operand's own. */
static void cost_each_move(const problem *p, const double *lengths, const double *full,
                           int32_t bytes, traffic *found)
{
    double row = lengths[2] * bytes;
    double rows = lengths[1];
    double planes = lengths[0];
    if (lengths[2] >= full[2] || rows == 1) {
        row *= rows;
        rows = planes;
        planes = 1;
    }
    if (lengths[2] >= full[2] && lengths[1] >= full[1]) {
        row *= rows;
        rows = 1;
    }
    found->each = p->store->transfer(row, rows, planes);
    found->stall = p->store->waits_between_planes ? found->each.cycles * (planes - 1) / planes : 0;
}

static traffic traffic_of(const tiling *t, int index, const uint8_t *order, uint8_t cut)
{
    const k_operand *operand = &t->operands[index];
    traffic found = {.cut = cut};
    if (!operand->bytes || t->p->residences[index] == IN_PLACE)
        return found;
    cut = t->p->residences[index] == PRELOADED ? 0 : cut;
    unsigned spanned = 0;
    for (int position = cut; position < K_DIMS; position++)
        spanned |= 1U << order[position];
    double largest = operand->bytes;
    double mean[3];
    double full[3];
    unsigned cut_loops = 0;
    for (int i = 0; i < 3; i++) {
        const k_access *a = &operand->axes[i];
        bool is_cut = a->dim != K_WHOLE && !(spanned >> a->dim & 1) && t->counts[a->dim] > 1;
        mean[i] = full[i] = a->dim == K_WHOLE ? a->size : extent_of(a, t->p->sizes[a->dim]);
        largest *= is_cut ? extent_of(a, t->tile[a->dim]) : full[i];
        if (is_cut)
            mean[i] = t->p->has_fixed_tiles
                          ? extent_of(a, t->tile[a->dim])
                          : (full[i] + (t->counts[a->dim] - 1.0) * (a->extent - a->stride)) /
                                t->counts[a->dim];
        cut_loops |= is_cut ? 1U << a->dim : 0;
    }
    found.follows = (uint8_t)cut_loops;
    found.bytes = align_up((size_t)fmin(largest, 0x1p40), BUFFER_ALIGNMENT);
    if (t->p->residences[index] == PRELOADED)
        return found;
    /* It moves whenever a loop that it depends on advances, or one outside such a loop. */
    found.moves = 1;
    for (int position = 0; cut_loops && position < K_DIMS; cut_loops &= ~(1U << order[position++]))
        found.moves *= t->counts[order[position]];
    cost_each_move(t->p, mean, full, operand->bytes, &found);
    return found;
}

/* The cycles of the transfers between the first step and the last. */
typedef struct {
    double moving, stalls;
    double starting[2]; /* the loop's own work, for loads and for stores */
} between_steps;

/* The loop starts the next load and then the step; or a step that runs by itself first. */
static double overlapped_cycles(const tiling *t, const between_steps *b, mapping *m)
{
    double own = b->starting[1] + b->stalls;
    double loading_first =
        b->starting[0] + fmax(t->work.cycles + own, b->moving + t->work.cycles / t->steps);
    if (!t->p->is_waited_for)
        return loading_first;
    double busy =
        fmax(t->work.cycles - t->steps * (t->p->store->step_cycles + t->p->launch_cycles), 0);
    double stepping_first =
        t->work.cycles - busy +
        fmax(fmax(busy, b->starting[0]) + own, b->starting[0] + b->moving + busy / t->steps);
    m->loads_first = loading_first < stepping_first;
    return fmin(loading_first, stepping_first);
}

/* Sets what the search compares, and no more. */
static void total_up(const tiling *t, const traffic *const *operands, mapping *m)
{
    onncc_cost cost = t->work;
    double ends = 0; /* the first loads and the last store, which nothing hides */
    between_steps b = {0};
    m->bytes = t->reserve;
    for (int i = 0; i < K_OPERANDS; i++) {
        const traffic *o = operands[i];
        double repeats = fmax(o->moves - 1, 0);
        m->bytes += o->bytes * (m->overlaps && o->moves > 1 ? 2 : 1);
        ends += o->moves > 0 ? t->p->store->move_cycles + o->each.cycles : 0;
        b.moving += o->each.cycles * repeats;
        b.starting[i == K_RESULT] += t->p->store->move_cycles * repeats;
        /* A load starts one step ahead, however many steps its data then serves. */
        bool is_rare = i != K_RESULT && o->moves < t->steps;
        double exposed = is_rare ? o->each.cycles - t->work.cycles / t->steps : 0;
        b.stalls += fmax(o->stall, exposed) * repeats;
        cost.picojoules += o->each.picojoules * o->moves;
        if (t->p->whole_planes && t->counts[K_Y] > 1 && i != K_WEIGHTS && t->operands[i].bytes &&
            !(o->follows >> K_Y & 1))
            ends = INFINITY;
    }
    m->loads_first = false;
    cost.cycles = m->overlaps ? overlapped_cycles(t, &b, m)
                              : cost.cycles + b.starting[0] + b.starting[1] + b.moving;
    cost.cycles += ends + t->p->store->enter_cycles;
    m->cost = cost;
}

void mapping_evaluate(const problem *p, mapping *m)
{
    tiling t = tiling_for(p, m->tile);
    traffic found[K_OPERANDS];
    m->streams = false;
    for (int i = 0; i < K_OPERANDS; i++) {
        found[i] = traffic_of(&t, i, m->order, m->cuts[i]);
        m->buffers[i] = (k_buffering){found[i].follows,
                                      found[i].moves == 0                 ? 0
                                      : m->overlaps && found[i].moves > 1 ? 2
                                                                          : 1,
                                      0, (uint32_t)fmin((double)found[i].bytes, UINT32_MAX)};
        m->streams |= i != K_RESULT && found[i].moves > 1;
    }
    total_up(&t, (const traffic *[]){found, found + 1, found + 2, found + 3}, m);
    m->reserve = t.reserve;
    m->steps = (int32_t)fmin(t.steps, INT32_MAX);
    m->idle = t.work.cycles / (m->streams ? t.steps : 1);
}

/* Searching */

/* The problem as a mapspace: the further memory steps through tiles, and the nearer holds one. */
enum { FURTHER, NEARER, TIERS };

typedef struct {
    const problem *p;
    onncc_nest nest;
    tiling current; /* of the tile whose orders are being scored */
} search;

typedef struct {
    traffic items[K_DIMS + 1];
    size_t count;
} cut_list;

static cut_list distinct_cuts(const tiling *t, int operand, const uint8_t *order)
{
    cut_list list = {.items = {traffic_of(t, operand, order, K_DIMS)}, .count = 1};
    for (int cut = K_DIMS - 1; cut >= 0 && list.items[0].moves > 1 && !t->p->has_fixed_tiles;
         cut--) {
        if (t->counts[order[cut]] == 1)
            continue;
        traffic wider = traffic_of(t, operand, order, (uint8_t)cut);
        const traffic *before = &list.items[list.count - 1];
        if (wider.bytes <= t->p->capacity &&
            (wider.bytes != before->bytes || wider.moves != before->moves))
            list.items[list.count++] = wider;
    }
    return list;
}

/* Sets `best` to this order with its best cuts, and returns their score. */
static double choose_cuts(const tiling *t, const onncc_band *outer, mapping *best)
{
    const uint8_t order[K_DIMS] = {outer->order[2], outer->order[1], outer->order[0]};
    double score = INFINITY;
    cut_list lists[K_OPERANDS];
    size_t combinations = 1;
    for (int i = 0; i < K_OPERANDS; i++)
        combinations *= (lists[i] = distinct_cuts(t, i, order)).count;
    for (size_t number = 0; number < combinations * (t->p->may_overlap ? 2 : 1); number++) {
        const traffic *chosen[K_OPERANDS];
        size_t rest = number;
        for (int i = 0; i < K_OPERANDS; rest /= lists[i++].count)
            chosen[i] = &lists[i].items[rest % lists[i].count];
        mapping m;
        m.overlaps = rest;
        total_up(t, chosen, &m);
        if (m.bytes > t->p->capacity || !(score_of(t->p->by, m.cost) < score))
            continue;
        score = score_of(t->p->by, m.cost);
        *best = (mapping){{t->tile[0], t->tile[1], t->tile[2]},
                          {order[0], order[1], order[2]},
                          {chosen[0]->cut, chosen[1]->cut, chosen[2]->cut, chosen[3]->cut},
                          .overlaps = m.overlaps};
    }
    return score;
}

static onncc_score score_order(void *context, const onncc_mapping *m)
{
    const search *s = context;
    mapping unused;
    return (onncc_score){choose_cuts(&s->current, &m->tiers[FURTHER].time, &unused), 0};
}

static bool is_promising(void *context, const onncc_mapping *m, onncc_score best)
{
    search *s = context;
    const problem *p = s->p;
    const int32_t *tile = m->tiers[NEARER].time.factors;
    double steps = 1;
    for (int dim = 0; dim < K_DIMS; dim++)
        steps *= m->tiers[FURTHER].time.factors[dim];
    if (score_of(p->by, (onncc_cost){steps * p->store->step_cycles, 0}) >= best.first)
        return false;
    if (p->block_bytes && p->residences[K_WEIGHTS] != IN_PLACE &&
        onncc_tile_room(&s->nest, m->tiers[NEARER].keeps, tile) + packed_weights(p, tile).bytes >
            (double)p->capacity)
        return false;
    s->current = tiling_for(p, tile);
    onncc_cost work = s->current.work;
    return score_of(p->by, (onncc_cost){work.cycles + p->store->enter_cycles, work.picojoules}) <
           best.first;
}

/* The room for packed weights is no product of extents, so `is_promising` checks it. */
static onncc_nest loop_nest_of(const problem *p)
{
    onncc_nest nest = {K_DIMS, K_OPERANDS, {p->sizes[0], p->sizes[1], p->sizes[2]}};
    for (int i = 0; i < K_OPERANDS; i++) {
        if (!p->operands[i].bytes || (i == K_WEIGHTS && p->block_bytes))
            continue;
        nest.tensors[i] =
            (onncc_nest_tensor){.axis_count = 3, .element_room = p->operands[i].bytes};
        for (int axis = 0; axis < 3; axis++) {
            k_access a = p->operands[i].axes[axis];
            nest.tensors[i].axes[axis] =
                a.dim == K_WHOLE
                    ? (onncc_projection){.extent = a.size}
                    : (onncc_projection){1, {{a.dim, a.stride}}, a.extent, a.size, a.granule};
        }
    }
    return nest;
}

/* Ties go to whole rows, and to the order in which the result lies. */
static void limit_tiers(const problem *p, onncc_tier_limits *tiers)
{
    static const uint8_t orders[TIERS][K_DIMS] = {{K_FILTER, K_X, K_Y}, {K_Y, K_FILTER, K_X}};
    for (int i = 0; i < TIERS; i++) {
        tiers[i] = onncc_tier_unlimited();
        memcpy(tiers[i].time.order, orders[i], K_DIMS);
    }
    tiers[FURTHER].keeps = (1U << K_OPERANDS) - 1;
    for (int i = 0; i < K_OPERANDS; i++)
        *(p->residences[i] == IN_PLACE ? &tiers[NEARER].bypasses : &tiers[NEARER].keeps) |= 1U << i;
    tiers[NEARER].time.pinned = K_DIMS;
    tiers[NEARER].capacity = (double)p->capacity;
}

typedef VECTOR(int32_t) size_list;

static void add_size(onncc_job *job, size_list *sizes, const problem *p, int dim, int32_t size)
{
    size = (int32_t)fmin((double)align_up((size_t)size, (size_t)p->multiples[dim]), p->sizes[dim]);
    if ((!sizes->count || size < sizes->items[sizes->count - 1]) &&
        (!p->divisors_only || p->sizes[dim] % size == 0))
        PUSH(job, sizes, size);
}

/* From the largest. Each number of tiles has its most even size, and that rounded up to the
 * unrolling. Past some number, the sizes thin out. */
static onncc_factors tile_sizes(onncc_job *job, const problem *p, int dim)
{
    size_list sizes = {0};
    int32_t length = p->sizes[dim];
    for (int32_t size = length; size > 0;) {
        int32_t even = length <= SHORT_LOOP || p->divisors_only
                           ? size
                           : divide_up(length, divide_up(length, size));
        add_size(job, &sizes, p, dim,
                 (int32_t)fmin((double)align_up((size_t)even, (size_t)p->unrolling[dim]), length));
        add_size(job, &sizes, p, dim, even);
        size = even - 1 - (sizes.count > MAX_SIZES / 2 && !p->divisors_only ? even / 6 : 0);
    }
    return (onncc_factors){sizes.count, sizes.items};
}

bool mapping_search(onncc_job *job, const problem *p, mapping *best)
{
    search s = {p, loop_nest_of(p)};
    onncc_tier_limits tiers[TIERS];
    limit_tiers(p, tiers);
    onncc_factors sizes[K_DIMS];
    for (int dim = 0; dim < K_DIMS; dim++)
        sizes[dim] = tile_sizes(job, p, dim);
    onncc_search_result found;
    if (!onncc_mapspace_search(&(onncc_mapspace){sizeof(onncc_mapspace), &s.nest, TIERS, tiers,
                                                 .factors = sizes, &s, score_order, is_promising},
                               &found))
        return false;
    tiling t = tiling_for(p, found.mapping.tiers[NEARER].time.factors);
    choose_cuts(&t, &found.mapping.tiers[FURTHER].time, best);
    mapping_evaluate(p, best);
    return true;
}
