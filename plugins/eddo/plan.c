/* Mapping a layer's shape, and sharing out each level among its buffets. */
#include <math.h>
#include <string.h>

#include "explore.h"
#include "target.h"

static void share_level(mapped_shape *shape, int tier)
{
    const level_tally *counted = &shape->executed.levels[tier];
    double tiles = room_in_tiles(&shape->d, &shape->executed, tier);
    for (int i = 0; i < EDDO_TENSORS; i++)
        shape->capacities[tier][i] = (int32_t)(counted->tensors[i].tile * tiles);
}

static const char *map(onncc_job *job, mapped_shape *shape)
{
    const design *d = &shape->d;
    bool wanders = option_is(job, "strategy", "random");
    exploration how = {RULE_EXECUTED, wanders ? WANDERING_STEPS : onncc_option_int(job, "steps"),
                       (uint64_t)onncc_option_int(job, "seed"), wanders};
    onncc_search_result found;
    for (int i = 0; i < EDDO_TENSORS; i++)
        if (onncc_tile_elements(&d->work.nest.tensors[i], d->work.nest.lengths) > MAX_AXIS)
            return "with its padding, a tensor has more than 2^28 elements";
    if (!explore(d, how, &found))
        return onncc_format(job, "no mapping was found that meets the constraints and fits%s",
                            find_obstacle(d).text);
    shape->mapping = found.mapping;
    schedule_mapping(d, &shape->mapping, &shape->s);
    tally_mapping(&shape->s, RULE_EXECUTED, &shape->executed);
    for (int tier = 0; tier < d->level_count; tier++)
        share_level(shape, tier);
    for (int i = 0; i < EDDO_TENSORS; i++) {
        chain_of(&shape->s, i, &shape->chains[i]);
        shape->capacities[d->level_count][i] = LATCH_WORDS;
    }
    return NULL;
}

mapped_shape *map_shape(onncc_job *job, const workload *work)
{
    target_state *state = state_of(job);
    mapped_shape **end = &state->shapes;
    for (; *end; end = &(*end)->next)
        if (memcmp(&(*end)->d.work.nest, &work->nest, sizeof work->nest) == 0)
            return *end;
    mapped_shape *shape = *end = onncc_alloc(job, 1, sizeof *shape);
    shape->name = onncc_format(job, "shape%d", state->shape_count++);
    shape->d = state->d;
    shape->d.work = *work;
    shape->problem = map(job, shape);
    return shape;
}

void note_memories(onncc_job *job)
{
    const target_state *state = state_of(job);
    for (int tier = 0; tier < state->d.level_count; tier++) {
        const level *l = &state->d.levels[tier];
        double most = 0;
        for (const mapped_shape *shape = state->shapes; shape; shape = shape->next) {
            const accesses *a = shape->executed.levels[tier].tensors;
            most = fmax(most, a[EDDO_WEIGHTS].tile + a[EDDO_INPUTS].tile + a[EDDO_OUTPUTS].tile);
        }
        if (!l->is_empty)
            onncc_job_add_memory(job, l->name, (size_t)ceil(most * l->word_bits / 8),
                                 isinf(l->words) ? SIZE_MAX
                                                 : (size_t)ceil(l->words * l->word_bits / 8));
    }
}
