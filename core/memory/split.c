/* Segments start and end where little is live. Each candidate is costed by a dry run, and two
 * shortest paths over the cuts then find the lowest peak, and the fewest added layers that meet the
 * goal. */
#include "memory/split.h"

#include "memory/plan.h"
#include "memory/stream.h"

/* These bound the search, and the code that a split adds. */
enum { MAX_CUTS = 64, MAX_SEGMENT_LAYERS = 1024 };
static const int64_t band_counts[] = {2, 3, 4, 6, 8, 12, 16, 24, 32};
/* The last few per cent of memory would cost the most code. */
enum { SLACK_DIVISOR = 32 };

typedef struct {
    size_t from, to; /* cuts */
    segment part;    /* with no bands, the layers stay as they are */
    size_t peak, added;
} option;

typedef struct {
    onncc_job *job;
    row_layers layers;
    streamer *stream;
    size_t *crossing; /* bytes live between each layer and the one before */
    size_t goal;      /* no option needs to go below it */
    VECTOR(size_t) cuts;
    VECTOR(option) options; /* by their first cut */
} chooser;

static void measure_crossings(chooser *c, const memory_plan *plan)
{
    size_t count = c->layers.count;
    c->crossing = NEW_ARRAY(c->job, size_t, count + 2);
    for (size_t at = 0; at < count; at++) {
        const onncc_node *node = c->layers.items[at].node;
        for (size_t i = 0; i < node->output_count; i++) {
            const value *x = node->outputs[i];
            size_t last = streamer_last_use(c->stream, x);
            if (plan->places[x->id].space == IN_INPUT || last <= at || last >= count)
                continue;
            c->crossing[at + 1] += onncc_type_bytes(&x->type);
            c->crossing[last + 1] -= onncc_type_bytes(&x->type);
        }
    }
    for (size_t at = 1; at <= count; at++)
        c->crossing[at] += c->crossing[at - 1];
}

static bool is_local(const chooser *c, size_t at)
{
    return at < c->layers.count && c->layers.items[at].is_local;
}

/* Every end of a run of local layers, and within the runs the narrowest place of each stretch. A
 * later place wins a tie, which keeps a layer with the activation that follows it. */
static void choose_cuts(chooser *c)
{
    size_t stretch = c->layers.count / MAX_CUTS + 1;
    size_t best = 0;
    PUSH(c->job, &c->cuts, 0);
    for (size_t at = 1; at <= c->layers.count; at++) {
        bool forced = at == c->layers.count || is_local(c, at) != is_local(c, at - 1);
        if (!forced && is_local(c, at) && (!best || c->crossing[at] <= c->crossing[best]))
            best = at;
        if (best && (forced || at % stretch == 0)) {
            PUSH(c->job, &c->cuts, best);
            best = 0;
        }
        if (forced)
            PUSH(c->job, &c->cuts, at);
    }
}

/* What enters a segment is held throughout it. */
static option streamed(const chooser *c, size_t from, size_t to, int64_t bands)
{
    segment part = {c->cuts.items[from], c->cuts.items[to], bands};
    stream_cost cost = stream_measure(c->stream, part);
    return (option){from, to, part, c->crossing[part.first] + cost.peak,
                    cost.steps - (part.end - part.first)};
}

static void use_fewest_bands(const chooser *c, option *o, size_t aim)
{
    for (size_t i = 0; o->peak <= aim && band_counts[i] < o->part.bands; i++) {
        option coarser = streamed(c, o->from, o->to, band_counts[i]);
        *o = coarser.peak <= aim ? coarser : *o;
    }
}

/* Each with the most bands, if that is any better than no split. */
static void list_options(chooser *c, const size_t *loads, const span *order)
{
    for (size_t from = 0; from + 1 < c->cuts.count; from++) {
        size_t peak = 0;
        for (size_t to = from + 1; to < c->cuts.count; to++) {
            size_t first = c->cuts.items[to - 1];
            size_t end = c->cuts.items[to];
            for (size_t time = order[c->layers.items[first].node->id].start;
                 time <= order[c->layers.items[end - 1].node->id].end; time++)
                peak = loads[time] > peak ? loads[time] : peak;
            if (to == from + 1)
                PUSH(c->job, &c->options, (option){from, to, .peak = peak});
            if (!is_local(c, first) || end - c->cuts.items[from] > MAX_SEGMENT_LAYERS)
                break;
            if (peak > c->goal && peak > c->crossing[c->cuts.items[from]] &&
                peak > c->crossing[end])
                PUSH(c->job, &c->options,
                     streamed(c, from, to, band_counts[COUNT_OF(band_counts) - 1]));
        }
    }
}

/* For each cut, the last option of the best way to it. With no `limit` that is the way with the
 * lowest peak, and otherwise the one with the fewest added layers. Returns the best way's cost. */
static size_t find_ways(const chooser *c, size_t limit, const option **ways)
{
    size_t *costs = NEW_ARRAY(c->job, size_t, c->cuts.count);
    for (size_t i = 1; i < c->cuts.count; i++)
        costs[i] = SIZE_MAX;
    for (size_t i = 0; i < c->options.count; i++) {
        const option *o = &c->options.items[i];
        if (costs[o->from] == SIZE_MAX || o->peak > limit)
            continue;
        size_t cost = limit != UNLIMITED         ? costs[o->from] + o->added
                      : o->peak > costs[o->from] ? o->peak
                                                 : costs[o->from];
        if (cost < costs[o->to]) {
            costs[o->to] = cost;
            ways[o->to] = o;
        }
    }
    return costs[c->cuts.count - 1];
}

size_t split_layers(onncc_job *job, size_t goal)
{
    const memory_plan *plan = onncc_analysis_result(job, "arena");
    chooser c = {job, .layers = find_row_layers(job->module->graph), .goal = goal};
    c.stream = streamer_new(job, &c.layers);
    measure_crossings(&c, plan);
    choose_cuts(&c);
    const size_t *loads = plan_loads(job, plan);
    const span *order = onncc_analysis_result(job, "order");
    const option **ways = NEW_ARRAY(job, const option *, c.cuts.count);
    list_options(&c, loads, order);
    size_t lowest = find_ways(&c, UNLIMITED, ways);
    size_t aim = goal >= lowest ? goal : lowest + lowest / SLACK_DIVISOR;
    for (size_t i = 0; i < c.options.count; i++)
        use_fewest_bands(&c, &c.options.items[i], aim);
    find_ways(&c, aim, ways);
    for (const option *o = ways[c.cuts.count - 1]; o; o = ways[o->from])
        if (o->part.bands)
            stream_build(c.stream, o->part);
    return aim;
}
