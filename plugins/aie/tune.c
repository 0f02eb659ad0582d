/* The tuner. A form is a choice of types, vector loops and layout. Forms are tried from the one
 * with the best bound, each with every jam. The best few then get every unrolling, inner loop and
 * use of registers. The search is bounded by its effort, so it gives the same result on every
 * machine. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "target.h"

enum { MAX_FORMS = 2048, FINALISTS = 12, MAX_UNROLLINGS = 96 };
enum { FORMS_EFFORT = 120000, TOTAL_EFFORT = 240000 };
/* A first body has at most so many calls for each accumulator, and entering a loop costs about
 * this. */
enum { FIRST_CALLS = 32, LOOP_CYCLES = 24 };

typedef struct {
    schedule schedule;
    double bound;
    int number;
} form;

typedef struct {
    workshop *w;
    form forms[MAX_FORMS];
    int form_count;
    trial finalists[FINALISTS]; /* from the best */
    bool lacks_memory;
} tuner;

/* Unrollings */

typedef struct {
    const layer_shape *layer;
    schedule trying;
    int count;
    int32_t items[MAX_UNROLLINGS][AIE_DIMS];
} unrollings;

static void add_unrolling(unrollings *all, int32_t channels)
{
    all->trying.unroll[AIE_CHANNEL] = channels;
    for (int i = 0; i < all->count; i++)
        if (memcmp(all->items[i], all->trying.unroll, sizeof all->items[i]) == 0)
            return;
    if (all->count < MAX_UNROLLINGS && !check_unrolling(all->layer, &all->trying))
        memcpy(all->items[all->count++], all->trying.unroll, sizeof all->items[0]);
}

/* With so many taps along one axis, and whole blocks of channels: even shares, and powers of two.
 */
static void add_unrollings(unrollings *all, int dim, int32_t taps)
{
    int32_t block = all->layer->is_depthwise ? 1 : all->trying.block;
    int32_t blocks = divide_up(all->layer->channels, block);
    all->trying.unroll[dim] = taps;
    for (int32_t parts = 1; parts <= 4; parts++)
        add_unrolling(all, divide_up(blocks, parts) * block);
    for (int32_t each = 1; each < 2 * blocks && each * block <= MAX_CALLS / 2; each *= 2)
        add_unrolling(all, each * block);
}

/* One tap, pieces of a long row, whole rows, whole planes, or all. */
static unrollings list_unrollings(const layer_shape *l, const schedule *s)
{
    unrollings all = {l, *s};
    memcpy(all.trying.unroll, (int32_t[]){1, 1, 1, 1}, sizeof s->unroll);
    for (int32_t piece = 1; piece == 1 || (piece <= 64 && 2 * piece < sum_length(l, AIE_COLUMN));
         piece *= 4)
        add_unrollings(&all, AIE_COLUMN, piece);
    for (int dim = AIE_COLUMN; dim >= 0; dim--)
        add_unrollings(&all, dim, sum_length(l, dim));
    return all;
}

/* False if there is none. */
static bool guess_unrolling(const workshop *w, schedule *s)
{
    unrollings all = list_unrollings(w->layer, s);
    double columns = selector_for(s, true).columns;
    double room =
        fmin(FIRST_CALLS, (double)w->code_bytes / (2 * AIE_ACCUMULATORS * AIE_INSTRUCTION_BYTES));
    double least = INFINITY;
    for (int i = 0; i < all.count; i++) {
        double points = 1;
        double trips = 1;
        for (int dim = 0; dim < AIE_DIMS; dim++) {
            points *= all.items[i][dim];
            trips *= divide_up(sum_length(w->layer, dim), all.items[i][dim]);
        }
        double calls = ceil(points / columns);
        double cycles = (trips * (calls + 0.5) + (trips > 1 ? LOOP_CYCLES / AIE_ACCUMULATORS : 0)) *
                        fmax(calls / room, 1);
        if (cycles < least)
            memcpy(s->unroll, all.items[i], sizeof s->unroll);
        least = fmin(cycles, least);
    }
    return all.count > 0;
}

/* Forms */

/* Vyasa's authors report these as its best: along the rows of an image for filters that have a
 * width and a height, with at most two channels interleaved; and along the filters for the rest. */
static bool is_published(const layer_shape *l, const schedule *s)
{
    if (l->is_depthwise || l->filters == 1 ||
        (sum_length(l, AIE_ROW) > 1 && sum_length(l, AIE_COLUMN) > 1))
        return s->lanes[0].dim == AIE_COLUMN && s->layout[AIE_DIMS - 1] == AIE_COLUMN &&
               s->block <= 2;
    return s->lanes[0].dim == AIE_FILTER;
}

static void add_form(tuner *t, schedule s)
{
    trial bounded;
    if (t->w->settings->keeps_to_published && !is_published(t->w->layer, &s))
        return;
    if (!guess_unrolling(t->w, &s))
        return;
    const char *wrong = bound_trial(t->w, &s, &bounded);
    if (wrong == tile_too_large && !t->w->settings->as_vyasa) {
        s.weight_buffers = 2;
        wrong = bound_trial(t->w, &s, &bounded);
    }
    t->lacks_memory |= wrong == tile_too_large;
    if (wrong || t->form_count == MAX_FORMS)
        return;
    t->forms[t->form_count] = (form){s, bounded.score, t->form_count};
    t->form_count++;
}

static void add_layouts(tuner *t, schedule s)
{
    static const int32_t orders[][AIE_DIMS] = {{AIE_CHANNEL, AIE_PLANE, AIE_ROW, AIE_COLUMN},
                                               {AIE_CHANNEL, AIE_PLANE, AIE_COLUMN, AIE_ROW},
                                               {AIE_PLANE, AIE_ROW, AIE_COLUMN, AIE_CHANNEL}};
    const layer_shape *l = t->w->layer;
    int32_t channels = l->is_depthwise ? l->filters : l->channels;
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        int inner = orders[i][AIE_DIMS - 1];
        int32_t most = inner == AIE_CHANNEL ? 1 : AIE_REGISTER_BYTES / aie_element_bytes(s.data);
        if ((inner == AIE_ROW && l->axes[AIE_ROW].input == 1 &&
             l->axes[AIE_COLUMN].taps <= FIRST_CALLS) ||
            (inner == AIE_CHANNEL && channels == 1))
            continue;
        memcpy(s.layout, orders[i], sizeof s.layout);
        for (s.block = 1; s.block <= most && (s.block < 2 * channels || s.block <= 8); s.block *= 2)
            add_form(t, s);
    }
}

/* Vyasa has one vector loop, and what does not vary along it goes in z. */
static void add_vector_loops(tuner *t, schedule s)
{
    static const int dims[LOOP_COUNT] = {AIE_FILTER, AIE_COLUMN, AIE_ROW};
    const layer_shape *l = t->w->layer;
    int32_t lanes = aie_element_bytes(s.data) == 4 ? AIE_MAX_LANES / 2 : AIE_MAX_LANES;
    bool as_vyasa = t->w->settings->as_vyasa;
    for (int first = 0; first < LOOP_COUNT; first++) {
        s.lanes[0] = (factor){dims[first], lanes};
        s.lanes[1] = (factor){AIE_PLANE, 1};
        if (!as_vyasa || s.has_data_in_z == (dims[first] == AIE_FILTER && !l->is_depthwise))
            add_layouts(t, s);
        for (int second = 0; !as_vyasa && second < LOOP_COUNT; second++) {
            for (int32_t count = 2; second != first && count < lanes; count *= 2) {
                s.lanes[0].count = lanes / count;
                s.lanes[1] = (factor){dims[second], count};
                if (result_length(l, dims[second]) > 1 || count == 2)
                    add_layouts(t, s);
            }
        }
    }
}

static aie_element at_least(aie_element element, int bytes)
{
    return aie_element_bytes(element) >= bytes ? element : bytes == 2 ? AIE_INT16 : AIE_INT32;
}

/* Either side may be widened from 8 bits to 16, and then goes in x. */
static void add_types(tuner *t)
{
    const layer_shape *l = t->w->layer;
    const settings *chosen = t->w->settings;
    bool is_wide =
        aie_element_bytes(l->data) == 4 || aie_element_bytes(l->weights) == 4 || l->needs_80_bits;
    int least = is_wide ? 4 : chosen->least_bytes;
    bool has_own_constants = l->finish.has_multipliers || l->finish.has_biases;
    schedule s = {.order = {AIE_FILTER, AIE_ROW, AIE_COLUMN},
                  .jam = {1, 1, 1, 1},
                  .pairs_rows = !chosen->as_vyasa,
                  .reuses = has_own_constants  ? REUSES_NOTHING
                            : chosen->as_vyasa ? REUSES_INVARIANTS
                                               : REUSES_ALL,
                  .weight_buffers = 1};
    for (unsigned choice = 0; choice < 8; choice++) {
        bool widens_data = choice & 2;
        bool widens_weights = choice & 4;
        s.has_data_in_z = choice & 1;
        s.data = at_least(l->data, least);
        s.weights = at_least(l->weights, least);
        if ((widens_data && aie_element_bytes(s.data) > 1) ||
            (widens_weights && aie_element_bytes(s.weights) > 1))
            continue;
        s.data = at_least(s.data, 1 + widens_data);
        s.weights = at_least(s.weights, 1 + widens_weights);
        if (aie_element_bytes(s.has_data_in_z ? s.weights : s.data) >=
            aie_element_bytes(s.has_data_in_z ? s.data : s.weights))
            add_vector_loops(t, s);
    }
}

static int by_bound(const void *left, const void *right)
{
    const form *a = left;
    const form *b = right;
    return a->bound != b->bound ? (a->bound > b->bound) - (a->bound < b->bound)
                                : a->number - b->number;
}

/* The search */

static void make_innermost(schedule *s, int dim)
{
    static const int32_t orders[AIE_DIMS][LOOP_COUNT] = {
        [AIE_ROW] = {AIE_FILTER, AIE_COLUMN, AIE_ROW},
        [AIE_COLUMN] = {AIE_FILTER, AIE_ROW, AIE_COLUMN},
        [AIE_FILTER] = {AIE_ROW, AIE_COLUMN, AIE_FILTER}};
    memcpy(s->order, orders[dim], sizeof s->order);
}

static int longest_loop(const layer_shape *l, const schedule *s)
{
    int best = AIE_COLUMN;
    for (int dim = AIE_ROW; dim < AIE_DIMS; dim++)
        if (divide_up(result_length(l, dim), span_of(s, dim)) >
            divide_up(result_length(l, best), span_of(s, best)))
            best = dim;
    return best;
}

static void try_into(tuner *t, const schedule *s, double to_beat, trial *best)
{
    trial made;
    run_trial(t->w, s, fmin(to_beat, best->score), &made);
    if (made.score < best->score)
        *best = made;
}

static void nominate(tuner *t, const trial *made)
{
    int place = FINALISTS;
    for (; place > 0 && made->score < t->finalists[place - 1].score; place--)
        if (place < FINALISTS)
            t->finalists[place] = t->finalists[place - 1];
    if (place < FINALISTS)
        t->finalists[place] = *made;
}

static void try_jams(tuner *t, schedule s)
{
    const layer_shape *l = t->w->layer;
    for (int number = AIE_ACCUMULATORS * AIE_ACCUMULATORS * AIE_ACCUMULATORS; number-- > 0;) {
        bool is_useful = true;
        for (int dim = AIE_ROW, rest = number; dim < AIE_DIMS; dim++, rest /= AIE_ACCUMULATORS) {
            s.jam[dim] = rest % AIE_ACCUMULATORS + 1;
            is_useful &=
                (s.jam[dim] - 1) * lanes_along(&s, dim) < result_length(l, dim) || s.jam[dim] == 1;
        }
        if (!is_useful || sum_count(&s) > AIE_ACCUMULATORS)
            continue;
        trial best = {.score = INFINITY};
        make_innermost(&s, longest_loop(l, &s));
        for (int order = 0; order <= (sum_count(&s) > s.jam[AIE_FILTER]); order++) {
            s.follows_weights = order;
            try_into(t, &s, t->finalists[0].score, &best);
        }
        /* Weights that serve one call each may need both load slots. */
        schedule split = s;
        split.weight_buffers = 2;
        if (!t->w->settings->as_vyasa && sum_count(&s) == s.jam[AIE_FILTER] &&
            t->w->grouping.block_bytes > AIE_REGISTER_BYTES)
            try_into(t, &split, t->finalists[0].score, &best);
        nominate(t, &best);
    }
}

static void try_inner_loops(tuner *t, trial *best)
{
    schedule s = best->schedule;
    reuse most = t->w->settings->as_vyasa ? REUSES_INVARIANTS : REUSES_ALL;
    for (int dim = AIE_ROW; dim < AIE_DIMS; dim++) {
        make_innermost(&s, dim);
        for (s.reuses = REUSES_NOTHING; s.reuses <= most && s.tile[dim] > span_of(&s, dim);
             s.reuses++)
            try_into(t, &s, INFINITY, best);
    }
}

static void refine(tuner *t, trial *finalist, double to_beat)
{
    schedule s = finalist->schedule;
    unrollings all = list_unrollings(t->w->layer, &s);
    for (int i = 0; i < all.count && t->w->effort < TOTAL_EFFORT; i++) {
        memcpy(s.unroll, all.items[i], sizeof s.unroll);
        s.tile[AIE_PLANE] = 0;
        try_into(t, &s, to_beat, finalist);
    }
    try_inner_loops(t, finalist);
    s = finalist->schedule;
    s.weight_buffers = t->w->settings->as_vyasa ? 1 : 2;
    s.tile[AIE_PLANE] = 0;
    try_into(t, &s, to_beat, finalist);
}

const char *tune(workshop *w, trial *best)
{
    tuner *t = calloc(1, sizeof *t);
    if (!t)
        return "the tuner ran out of memory";
    t->w = w;
    for (int i = 0; i < FINALISTS; i++)
        t->finalists[i].score = INFINITY;
    add_types(t);
    qsort(t->forms, (size_t)t->form_count, sizeof *t->forms, by_bound);
    w->effort = 0;
    for (const form *f = t->forms; f < t->forms + t->form_count && w->effort < FORMS_EFFORT &&
                                   f->bound < t->finalists[0].score;
         f++)
        try_jams(t, f->schedule);
    *best = t->finalists[0];
    for (trial *f = t->finalists;
         f < t->finalists + FINALISTS && isfinite(f->score) && w->effort < TOTAL_EFFORT; f++) {
        refine(t, f, best->score);
        *best = f->score < best->score ? *f : *best;
    }
    if (isfinite(best->score)) {
        choose_tile(w, best);
        try_inner_loops(t, best);
    }
    const char *problem = isfinite(best->score) ? NULL
                          : t->lacks_memory     ? tile_too_large
                                                : "no schedule suits it";
    free(t);
    return problem;
}
