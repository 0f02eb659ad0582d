/* Trying one schedule on a layer: whether it is possible, and what it scores. */
#include <math.h>
#include <string.h>

#include "target.h"

/* Between kernels that are as fast, these shares favour the cheaper copies and the smaller code. */
#define COPY_WEIGHT 0.01
#define CODE_WEIGHT 0.004

enum { FOLLOWED_JOBS = 4 * AIE_STREAMS };

const char tile_too_large[] = "a tile does not fit the local memory";

void start_layer(workshop *w, const layer_shape *l, int32_t code_bytes)
{
    w->layer = l;
    w->code_bytes = code_bytes;
    w->effort = 0;
    memset(&w->grouped, 0, sizeof w->grouped);
}

static bool holds(aie_element wide, aie_element narrow)
{
    return wide == narrow || (narrow != AIE_FLOAT && wide != AIE_FLOAT &&
                              aie_element_bytes(wide) > aie_element_bytes(narrow));
}

const char *check_unrolling(const layer_shape *l, const schedule *s)
{
    if (l->is_depthwise ? s->unroll[AIE_CHANNEL] != 1 : s->unroll[AIE_CHANNEL] % s->block)
        return "it unrolls part of a block of channels, or several for a depthwise layer";
    for (int dim = 0; dim < AIE_CHANNEL; dim++) {
        /* A weight of zero would not cancel an infinite pixel. */
        if (s->unroll[dim] > sum_length(l, dim) ||
            (s->data == AIE_FLOAT && sum_length(l, dim) % s->unroll[dim]))
            return "it unrolls more taps than there are, or floats by a number that does not "
                   "divide them";
    }
    int inner = s->layout[AIE_DIMS - 1];
    int64_t step = (int64_t)s->unroll[inner] * aie_element_bytes(s->data) *
                   (inner == AIE_CHANNEL
                        ? 1
                        : (int64_t)s->block * l->axes[inner].dilation / sampling_of(l, inner));
    return s->unroll[inner] < sum_length(l, inner) && step % AIE_ACCESS_ALIGNMENT ? MISALIGNED_STEP
                                                                                  : NULL;
}

static const char *check_schedule(const layer_shape *l, const schedule *s)
{
    if (!holds(s->data, l->data) || !holds(s->weights, l->weights) ||
        (l->needs_80_bits && s->data != AIE_INT32))
        return "its types do not hold the layer's numbers";
    if (l->is_depthwise && span_of(s, AIE_FILTER) % s->block)
        return "its lanes and jam take part of a block of channels";
    return check_unrolling(l, s);
}

static bool groups_alike(const schedule *a, const schedule *b)
{
    return a->data == b->data && a->weights == b->weights && a->has_data_in_z == b->has_data_in_z &&
           a->block == b->block && a->pairs_rows == b->pairs_rows &&
           !memcmp(a->lanes, b->lanes, sizeof a->lanes) &&
           !memcmp(a->layout, b->layout, sizeof a->layout) &&
           !memcmp(a->unroll, b->unroll, sizeof a->unroll);
}

/* Tiles */

/* Returns the port whose buffer is too small, or PORT_COUNT. A load may end 16 bytes after the
 * input. */
static int overfull_port(const workshop *w, const schedule *s)
{
    layout at = lay_out(w->layer, s);
    int64_t most = w->settings->buffer_bytes;
    return lay_out_weights(&at, &w->grouping).bytes > most * s->weight_buffers ? WEIGHTS_PORT
           : at.input_bytes + AIE_ACCESS_ALIGNMENT > most                      ? INPUT_PORT
           : at.result_bytes > most || at.result_bytes > AIE_MODULE_BYTES - AIE_STACK_BYTES
               ? RESULT_PORT
               : PORT_COUNT;
}

bool tile_fits(const workshop *w, const schedule *s)
{
    return overfull_port(w, s) == PORT_COUNT;
}

/* Into the next even number of parts that makes the tile smaller. */
static bool shrink(const layer_shape *l, schedule *s, int dim)
{
    int32_t spans = s->tile[dim] / span_of(s, dim);
    int32_t all = divide_up(result_length(l, dim), span_of(s, dim));
    if (spans == 1)
        return false;
    s->tile[dim] = divide_up(all, divide_up(all, spans - divide_up(spans, 3))) * span_of(s, dim);
    return true;
}

/* A fair tile, found quickly. The mapper looks for the best only when the rest is settled. */
static void guess_tile(const workshop *w, schedule *s)
{
    const layer_shape *l = w->layer;
    for (int dim = 0; dim < AIE_DIMS; dim++)
        s->tile[dim] = dim == AIE_PLANE ? 1 : round_up(result_length(l, dim), span_of(s, dim));
    for (int port; (port = overfull_port(w, s)) != PORT_COUNT;) {
        bool has_filters_to_cut = s->tile[AIE_FILTER] > span_of(s, AIE_FILTER);
        bool cuts_filters = port == WEIGHTS_PORT || (l->is_depthwise && has_filters_to_cut);
        int longer = s->tile[AIE_COLUMN] > 8 * s->tile[AIE_ROW] ? AIE_COLUMN : AIE_ROW;
        if (cuts_filters ? !shrink(l, s, AIE_FILTER)
                         : !shrink(l, s, longer) && !shrink(l, s, AIE_ROW + AIE_COLUMN - longer) &&
                               !shrink(l, s, AIE_FILTER))
            break;
    }
    memcpy(s->walk, (int32_t[]){AIE_FILTER, AIE_ROW, AIE_COLUMN}, sizeof s->walk);
}

/* Scores */

/* Layers of bytes mostly want channels together, and would have to gather them one by one. */
static double readers_cycles(const workshop *w, const aie_layer *table)
{
    const layer_shape *l = w->layer;
    if (!l->may_have_channels_last || has_channels_last(l, &w->schedule) ||
        !is_byte(l->result_type) || l->filters == 1)
        return 0;
    return (double)l->images * (double)table->results->image_stride * AIE_ELEMENT_CYCLES;
}

static double score_of(const workshop *w, const aie_layer *table, const aie_timing *timing)
{
    double whole = estimate_cycles(table, timing->cycles, FOLLOWED_JOBS) + readers_cycles(w, table);
    double own = (double)timing->cycles * (double)aie_job_count(table);
    double cycles =
        w->settings->tunes_kernel_alone ? own * (1 + COPY_WEIGHT * whole / (whole + own)) : whole;
    return cycles * (1 + CODE_WEIGHT * timing->bytes / AIE_PROGRAM_BYTES);
}

const char *bound_trial(workshop *w, const schedule *given, trial *t)
{
    schedule *s = &w->schedule;
    *s = *given;
    t->score = INFINITY;
    const char *wrong = check_schedule(w->layer, s);
    if (!wrong && !groups_alike(s, &w->grouped)) {
        w->grouped = *s;
        w->grouping.group_count = 0;
        w->grouping_problem = group_points(w->layer, s, &w->grouping);
        w->effort += 2 * w->grouping.group_count;
    }
    w->effort += 4;
    if (wrong || w->grouping_problem)
        return wrong ? wrong : w->grouping_problem;
    if (s->weight_buffers == 2 &&
        s->jam[AIE_FILTER] * w->grouping.group_count * w->grouping.block_bytes <=
            AIE_REGISTER_BYTES)
        return "its body has one load of weights, and so nothing for a second buffer";
    if (!s->tile[AIE_PLANE])
        guess_tile(w, s);
    if (!tile_fits(w, s))
        return tile_too_large;
    int64_t calls = (int64_t)sum_count(s) * w->grouping.group_count;
    if (calls * AIE_INSTRUCTION_BYTES > w->code_bytes)
        return "its body does not fit the program memory";
    w->at = lay_out(w->layer, s);
    weight_layout weights = lay_out_weights(&w->at, &w->grouping);
    *t = (trial){*s, describe_tiles(&w->at, &weights), .timing.cycles = calls};
    t->table.cores = w->settings->cores;
    for (int dim = 0; dim < AIE_DIMS; dim++)
        t->timing.cycles *= (int64_t)w->at.trips[dim] * w->at.sum_trips[dim];
    t->score = score_of(w, &t->table, &t->timing);
    return NULL;
}

const char *run_trial(workshop *w, const schedule *s, double to_beat, trial *t)
{
    const char *wrong = bound_trial(w, s, t);
    bool is_hopeless = t->score > to_beat;
    t->score = INFINITY;
    if (wrong || is_hopeless)
        return wrong;
    w->effort += 16 + sum_count(s) * w->grouping.group_count;
    if ((wrong = order_calls(&w->at, &w->grouping, &w->body)) ||
        (wrong = build_kernel(&w->body, &w->ops, NULL, NULL)))
        return wrong;
    if (!aie_kernel_time(&w->ops, fold_limit(w->settings)) || w->ops.timing.bytes > w->code_bytes)
        return "its kernel does not fit the program memory";
    t->timing = w->ops.timing;
    t->score = score_of(w, &t->table, &t->timing);
    return NULL;
}
