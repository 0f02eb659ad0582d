/* Choosing a layer's tile with the core's mapper.
 *
 * The mapper plans for one core that waits for each transfer. So it is given shares of the layer,
 * from the whole down to a few for each core, and each answer is then judged in full. */
#include <math.h>
#include <string.h>

#include "target.h"

enum { MAX_SHARES_EACH = 4, MAX_TRIED = 256 };

typedef struct {
    workshop *w;
    schedule schedule;
    double cycles_per_result;
    int32_t tried[MAX_TRIED][ONNCC_TILED_LOOPS];
    int tried_count;
} tiler;

static onncc_cost step_cost(const void *context, const int32_t *tile)
{
    const tiler *t = context;
    schedule s = t->schedule;
    memcpy(s.tile + AIE_ROW, tile, ONNCC_TILED_LOOPS * sizeof *tile);
    double handing_over = AIE_JOB_CYCLES + 2 * (AIE_STREAM_LATENCY + AIE_DRIVER_CYCLES);
    return (onncc_cost){tile_fits(t->w, &s)
                            ? handing_over + t->cycles_per_result * tile[0] * tile[1] * tile[2]
                            : INFINITY,
                        0};
}

static onncc_cost stream_cost(double row_bytes, double rows, double planes)
{
    return (onncc_cost){row_bytes * rows * planes / AIE_STREAM_BYTES, 0};
}

/* The mapper's loops are the rows, columns and filters. Each share sets their lengths. */
static onncc_nest nest_of(const tiler *t, const trial *guess)
{
    const schedule *s = &t->schedule;
    const layout at = lay_out(t->w->layer, s);
    const onncc_projection single = {.extent = 1};
    onncc_nest_tensor input = {3,
                               .element_room = at.extents[AIE_PLANE] * aie_element_bytes(s->data)};
    onncc_nest_tensor result = {3, .element_room = at.result_steps[AIE_FILTER] / lane_count(s)};
    for (int loop = 0, dim = AIE_ROW; loop < ONNCC_TILED_LOOPS; loop++, dim++) {
        bool is_whole = dim == AIE_CHANNEL && !at.strides[dim];
        input.axes[loop] =
            (onncc_projection){!is_whole,
                               {{loop, at.strides[dim]}},
                               at.extents[dim] - (s->tile[dim] - 1) * at.strides[dim]};
        result.axes[loop] = (onncc_projection){1, {{loop, 1}}, 1};
    }
    const onncc_nest_tensor weights = {3,
                                       {single, single, result.axes[2]},
                                       divide_up(guess->table.weight_bytes, s->tile[AIE_FILTER])};
    return (onncc_nest){ONNCC_TILED_LOOPS, 3, .tensors = {input, weights, result}};
}

static bool is_new(tiler *t, const onncc_nest *nest)
{
    for (int i = 0; i < t->tried_count; i++)
        if (memcmp(t->tried[i], nest->lengths, sizeof nest->lengths) == 0)
            return false;
    if (t->tried_count == MAX_TRIED)
        return false;
    memcpy(t->tried[t->tried_count++], nest->lengths, sizeof nest->lengths);
    return true;
}

static void try_share(tiler *t, onncc_nest nest, const int32_t *parts, trial *best)
{
    onncc_tiling_request request = {
        sizeof request, &nest,      .capacity = (size_t)AIE_MODULES * AIE_MODULE_BYTES, t,
        step_cost,      stream_cost};
    for (int loop = 0; loop < ONNCC_TILED_LOOPS; loop++) {
        request.multiples[loop] = span_of(&t->schedule, AIE_ROW + loop);
        nest.lengths[loop] =
            round_up(divide_up(result_length(t->w->layer, AIE_ROW + loop), parts[loop]),
                     request.multiples[loop]);
    }
    onncc_tiling found;
    if (!is_new(t, &nest) || !onncc_tiling_search(t->w->job, &request, &found))
        return;
    schedule s = t->schedule;
    for (int loop = 0; loop < ONNCC_TILED_LOOPS; loop++) {
        s.tile[AIE_ROW + loop] = found.tile[loop];
        s.walk[loop] = AIE_ROW + found.order[loop];
    }
    trial made;
    run_trial(t->w, &s, best->score, &made);
    *best = made.score < best->score ? made : *best;
}

static void try_shares(tiler *t, const onncc_nest *nest, int32_t count, trial *best)
{
    for (int32_t rows = 1; rows <= count; rows++)
        for (int32_t columns = 1; count % rows == 0 && columns <= count / rows; columns++)
            if (count / rows % columns == 0)
                try_share(t, *nest, (int32_t[]){rows, columns, count / rows / columns}, best);
}

void choose_tile(workshop *w, trial *best)
{
    const int32_t *tile = best->schedule.tile;
    tiler t = {w, best->schedule,
               (double)best->timing.cycles / tile[AIE_ROW] / tile[AIE_COLUMN] / tile[AIE_FILTER]};
    trial grouped;
    bound_trial(w, &t.schedule, &grouped);
    const onncc_nest nest = nest_of(&t, best);
    try_shares(&t, &nest, 1, best);
    for (int32_t each = 1; each <= MAX_SHARES_EACH; each *= 2)
        try_shares(&t, &nest, each * w->settings->cores, best);
}
