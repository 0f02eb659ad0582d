/* Every mapping that fits. Factors are chosen from the innermost tier outwards, the largest first,
 * so a tile that is too large for its tier ends all that would be built around it. Orders come
 * last, and those that differ only in loops of one step count as one. */
#include <string.h>

#include "mapping/nest/search.h"

/* That any 31-bit number has. */
enum { MAX_DIVISORS = 1600 };

typedef struct {
    const onncc_mapspace *space;
    int loop_count;
    onncc_search_result *found; /* NULL while it only counts its steps */
    int64_t steps_left;
    onncc_mapping m;
    int32_t tile[ONNCC_MAX_LOOPS]; /* of the factors so far */
    onncc_factors factors[ONNCC_MAX_LOOPS];
    int32_t divisors[ONNCC_MAX_LOOPS][MAX_DIVISORS];
} walk;

static bool takes_step(walk *w)
{
    return w->steps_left-- > 0;
}

/* Orders */

static void choose_orders(walk *w, int band);

/* Fills the places from the outermost. Each loop is rotated out in turn, which keeps the rest in
 * their order. */
static void permute(walk *w, int band, const int *places, int count)
{
    uint8_t *order = band_at(&w->m, band)->order;
    if (count <= 1) {
        choose_orders(w, band + 1);
        return;
    }
    uint8_t before[ONNCC_MAX_LOOPS];
    memcpy(before, order, sizeof before);
    for (int taken = count - 1; taken >= 0 && w->steps_left >= 0; taken--) {
        order[places[taken]] = order[places[count - 1]];
        order[places[count - 1]] = before[places[taken]];
        permute(w, band, places, count - 1);
    }
    memcpy(order, before, sizeof before);
}

static void choose_orders(walk *w, int band)
{
    if (band == 2 * w->space->tier_count) {
        if (takes_step(w) && w->found)
            consider(w->space, &w->m, w->found);
        return;
    }
    const onncc_band *chosen = band_at(&w->m, band);
    int places[ONNCC_MAX_LOOPS];
    int count = 0;
    for (int place = limits_at(w->space, band)->pinned; place < w->loop_count; place++)
        if (chosen->factors[chosen->order[place]] > 1)
            places[count++] = place;
    permute(w, band, places, count);
}

/* Factors, and what depends on them alone */

static void choose_factors(walk *w, int band, int place);

/* The subset of `all` after this one, and after the last one none. */
static unsigned next_subset(unsigned subset, unsigned all)
{
    return (subset - all) & all;
}

static void choose_axes(walk *w, int band)
{
    const onncc_tier_limits *limits = &w->space->tiers[band / 2];
    onncc_tier *tier = &w->m.tiers[band / 2];
    unsigned open = 0;
    for (int loop = 0; loop < w->loop_count; loop++)
        open |= (unsigned)(tier->space.factors[loop] > 1) << loop;
    open &= ~(limits->only_along[0] | limits->only_along[1]);
    unsigned subset = 0;
    do {
        tier->on_y = limits->only_along[1] | subset;
        if (takes_step(w) && onncc_tier_width(tier, w->loop_count, 0) <= limits->mesh[0] &&
            onncc_tier_width(tier, w->loop_count, 1) <= limits->mesh[1])
            choose_factors(w, band - 1, 0);
    } while ((subset = next_subset(subset, open)));
}

static void choose_keeps(walk *w, int band)
{
    const onncc_mapspace *space = w->space;
    const onncc_tier_limits *limits = &space->tiers[band / 2];
    onncc_tier *tier = &w->m.tiers[band / 2];
    unsigned open = ((1U << space->nest->tensor_count) - 1) & ~(limits->keeps | limits->bypasses);
    unsigned subset = 0;
    do {
        tier->keeps = limits->keeps | subset;
        if (!takes_step(w) || onncc_tile_room(space->nest, tier->keeps, w->tile) > limits->capacity)
            continue;
        if (band > 0)
            choose_factors(w, band - 1, 0);
        else if (!w->found || !space->is_promising ||
                 space->is_promising(space->context, &w->m, w->found->score))
            choose_orders(w, 0);
    } while ((subset = next_subset(subset, open)));
}

static void choose_factors(walk *w, int band, int place)
{
    if (place == w->loop_count) {
        (band % 2 ? choose_axes : choose_keeps)(w, band);
        return;
    }
    const onncc_band_limits *limits = limits_at(w->space, band);
    int loop = limits->order[w->loop_count - 1 - place];
    int32_t inner = w->tile[loop];
    int32_t left = (w->space->nest->lengths[loop] - 1) / inner + 1;
    int32_t most = largest_factor(w->space, band, loop);
    onncc_factors choices = band == 0   ? (onncc_factors){1, &left}
                            : most == 1 ? (onncc_factors){1, &most}
                                        : w->factors[loop];
    for (size_t i = 0; i < choices.count && w->steps_left >= 0; i++) {
        int32_t factor = choices.items[i];
        if (factor < limits->least[loop] || factor > most ||
            (w->space->factors ? factor > left : left % factor != 0))
            continue;
        band_at(&w->m, band)->factors[loop] = factor;
        w->tile[loop] = inner * factor;
        choose_factors(w, band, place + 1);
    }
    w->steps_left -= choices.count > 1;
    w->tile[loop] = inner;
}

/* From the largest. */
static onncc_factors list_divisors(int32_t number, int32_t *divisors)
{
    size_t count = 0;
    for (int32_t small = 1; small <= number / small; small++)
        if (number % small == 0)
            divisors[count++] = number / small;
    for (size_t i = count; i-- > 0;)
        if (number / divisors[i] != divisors[i])
            divisors[count++] = number / divisors[i];
    return (onncc_factors){count, divisors};
}

static bool walk_within(const onncc_mapspace *space, int64_t steps, onncc_search_result *found)
{
    walk w;
    w.space = space;
    w.loop_count = space->nest->loop_count;
    w.found = found;
    w.steps_left = steps;
    start_mapping(space, &w.m);
    for (int loop = 0; loop < w.loop_count; loop++) {
        w.tile[loop] = 1;
        w.factors[loop] = space->factors
                              ? space->factors[loop]
                              : list_divisors(space->nest->lengths[loop], w.divisors[loop]);
    }
    choose_factors(&w, 2 * space->tier_count - 1, 0);
    return w.steps_left >= 0;
}

bool can_enumerate_within(const onncc_mapspace *space, int64_t steps)
{
    return walk_within(space, steps, NULL);
}

void enumerate(const onncc_mapspace *space, onncc_search_result *found)
{
    walk_within(space, INT64_MAX, found);
}
