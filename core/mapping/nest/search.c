/* The search: through all of a mapspace if it is small, and by annealing if it is not. */
#include "mapping/nest/search.h"

#include <math.h>
#include <string.h>

onncc_tier_limits onncc_tier_unlimited(void)
{
    onncc_band_limits open = {.pinned = 0};
    for (int loop = 0; loop < ONNCC_MAX_LOOPS; loop++) {
        open.least[loop] = 1;
        open.most[loop] = INT32_MAX;
        open.order[loop] = (uint8_t)loop;
    }
    return (onncc_tier_limits){open, open, .mesh = {1, 1}, .capacity = INFINITY};
}

int32_t largest_factor(const onncc_mapspace *space, int band, int loop)
{
    int32_t most = limits_at(space, band)->most[loop];
    if (band % 2 == 0)
        return most;
    const onncc_tier_limits *tier = &space->tiers[band / 2];
    int32_t widest = 1;
    for (int axis = 0; axis < 2; axis++)
        if (!(tier->only_along[!axis] >> loop & 1) && tier->mesh[axis] > widest)
            widest = tier->mesh[axis];
    return widest < most ? widest : most;
}

void start_mapping(const onncc_mapspace *space, onncc_mapping *m)
{
    for (int band = 0; band < 2 * space->tier_count; band++) {
        for (int loop = 0; loop < ONNCC_MAX_LOOPS; loop++)
            band_at(m, band)->factors[loop] = 1;
        memcpy(band_at(m, band)->order, limits_at(space, band)->order, ONNCC_MAX_LOOPS);
    }
    for (int i = 0; i < space->tier_count; i++) {
        const onncc_tier_limits *tier = &space->tiers[i];
        m->tiers[i].keeps = tier->keeps;
        m->tiers[i].on_y =
            tier->mesh[1] > tier->mesh[0] ? ~tier->only_along[0] : tier->only_along[1];
    }
}

onncc_score consider(const onncc_mapspace *space, const onncc_mapping *m,
                     onncc_search_result *found)
{
    onncc_score score = space->score(space->context, m);
    found->scored++;
    if (score.first < found->score.first ||
        (score.first == found->score.first && score.second < found->score.second)) {
        found->score = score;
        memcpy(found->mapping.tiers, m->tiers, (size_t)space->tier_count * sizeof *m->tiers);
    }
    return score;
}

bool onncc_mapspace_search(const onncc_mapspace *given, onncc_search_result *found)
{
    onncc_mapspace space = {0};
    memcpy(&space, given, given->size < sizeof space ? given->size : sizeof space);
    *found = (onncc_search_result){.score = {INFINITY, 0}};
    found->is_optimal = space.steps == 0 || can_enumerate_within(&space, space.steps);
    (found->is_optimal ? enumerate : anneal)(&space, found);
    return isfinite(found->score.first);
}
