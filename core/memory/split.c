/* Segments start and end where little is live. Each candidate is costed by a dry run, and two
 * shortest paths over the cuts then find the lowest peak, and the fewest added layers that meet the
 * goal. A dry run is dropped once it is worse than a way through the graph that is known. */
#include "memory/split.h"

#include "memory/plan.h"
#include "memory/stream.h"
#include "memory/timeline.h"

/* These bound the search, and the code that a split adds. */
enum { MAX_CUTS = 64, SHORT_SEGMENT_LAYERS = 192, MAX_SEGMENT_LAYERS = 1024, FINEST = 32 };
static const int64_t band_counts[] = {2, 3, 4, 6, 8, 12, 16, 24, FINEST};
enum { SLACK_DIVISOR = 32 };

typedef struct {
    size_t from, to; /* cuts */
    segment part;    /* with no bands, the layers stay as they are */
    size_t peak, added;
} option;

typedef VECTOR(option) option_list;

struct split_options {
    option_list list;
    size_t lowest;
};

typedef struct {
    onncc_job *job;
    row_layers layers;
    streamer *stream;
    size_t *crossing; /* bytes live between each layer and the one before */
    size_t goal;      /* no option needs to go below it */
    VECTOR(size_t) cuts;
    size_t *unsplit;     /* the peak from each cut to the next */
    option_list options; /* by their first cut */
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

static void measure_unsplit(chooser *c, const size_t *loads, const span *order)
{
    c->unsplit = NEW_ARRAY(c->job, size_t, c->cuts.count);
    for (size_t cut = 0; cut + 1 < c->cuts.count; cut++)
        for (size_t time = order[c->layers.items[c->cuts.items[cut]].node->id].start;
             time <= order[c->layers.items[c->cuts.items[cut + 1] - 1].node->id].end; time++)
            c->unsplit[cut] = max_size(c->unsplit[cut], loads[time]);
}

/* What enters a segment is held throughout it. A peak above `ceiling` may be understated. */
static option streamed(const chooser *c, size_t from, size_t to, int64_t bands, size_t ceiling)
{
    segment part = {c->cuts.items[from], c->cuts.items[to], bands};
    size_t held = c->crossing[part.first];
    stream_cost cost = stream_measure(c->stream, part, ceiling - min_size(held, ceiling));
    return (option){from, to, part, held + cost.peak, cost.steps - (part.end - part.first)};
}

static void use_fewest_bands(const chooser *c, option *o, size_t aim)
{
    for (size_t i = 0; o->peak <= aim && band_counts[i] < o->part.bands; i++) {
        option coarser = streamed(c, o->from, o->to, band_counts[i], aim);
        *o = coarser.peak <= aim ? coarser : *o;
    }
}

static size_t with_slack(size_t peak)
{
    return peak + peak / SLACK_DIVISOR;
}

/* Long segments differ little from their neighbours, and cost the most to try. */
static bool is_worth_trying(const chooser *c, size_t from, size_t to)
{
    size_t stretches = to - from;
    return c->cuts.items[to] - c->cuts.items[from] <= SHORT_SEGMENT_LAYERS ||
           (stretches & (stretches - 1)) == 0 || !is_local(c, c->cuts.items[to]);
}

/* Each with the most bands, if that is any better than no split. */
static void list_options_from(chooser *c, size_t from, size_t ceiling)
{
    PUSH(c->job, &c->options, (option){from, from + 1, .peak = c->unsplit[from]});
    size_t first = c->cuts.items[from];
    size_t unsplit = 0;
    for (size_t to = from + 1; to < c->cuts.count && is_local(c, c->cuts.items[to - 1]) &&
                               c->cuts.items[to] - first <= MAX_SEGMENT_LAYERS;
         to++) {
        unsplit = max_size(unsplit, c->unsplit[to - 1]);
        size_t ends = max_size(c->crossing[first], c->crossing[c->cuts.items[to]]);
        if (unsplit <= max_size(c->goal, ends) || !is_worth_trying(c, from, to))
            continue;
        size_t limit = min_size(ceiling, unsplit - 1);
        option finest = streamed(c, from, to, FINEST, limit);
        if (finest.peak <= limit)
            PUSH(c->job, &c->options, finest);
    }
}

/* Returns the lowest peak of any way through the graph, or one within the goal. */
static size_t list_options(chooser *c)
{
    size_t *before = NEW_ARRAY(c->job, size_t, c->cuts.count); /* the lowest peak up to each cut */
    size_t *after = NEW_ARRAY(c->job, size_t, c->cuts.count);  /* the unsplit peak from it on */
    for (size_t cut = c->cuts.count - 1; cut > 0; cut--) {
        before[cut] = SIZE_MAX;
        after[cut - 1] = max_size(after[cut], c->unsplit[cut - 1]);
    }
    size_t lowest = after[0];
    for (size_t from = 0, seen = 0; from + 1 < c->cuts.count; from++) {
        size_t ceiling = max_size(c->goal, with_slack(lowest));
        if (before[from] <= ceiling)
            list_options_from(c, from, ceiling);
        for (; seen < c->options.count; seen++) {
            const option *o = &c->options.items[seen];
            before[o->to] = min_size(before[o->to], max_size(before[from], o->peak));
            lowest = min_size(lowest, max_size(before[o->to], after[o->to]));
        }
    }
    return lowest;
}

/* For each cut, the last option of the way to it that adds the fewest layers. */
static const option **find_ways(const chooser *c, size_t aim)
{
    const option **ways = NEW_ARRAY(c->job, const option *, c->cuts.count);
    size_t *added = NEW_ARRAY(c->job, size_t, c->cuts.count);
    for (option *o = c->options.items; o < c->options.items + c->options.count; o++) {
        if ((o->from && !ways[o->from]) || o->peak > aim ||
            (ways[o->to] && added[o->to] <= added[o->from]))
            continue;
        use_fewest_bands(c, o, aim);
        if (!ways[o->to] || added[o->from] + o->added < added[o->to]) {
            added[o->to] = added[o->from] + o->added;
            ways[o->to] = o;
        }
    }
    return ways;
}

/* Returns the lowest peak. Finding ways changes the options, so those that are kept are a copy. */
static size_t recall_options(chooser *c, split_options **kept)
{
    if (!*kept) {
        *kept = NEW(c->job, split_options);
        (*kept)->lowest = list_options(c);
        (*kept)->list = c->options;
    }
    c->options = (*kept)->list;
    c->options.items = memory_copy(c->job, c->options.items, c->options.count * sizeof(option));
    return (*kept)->lowest;
}

size_t split_layers(onncc_job *job, size_t goal, split_style style, split_options **kept)
{
    const memory_plan *plan = analysis_result(job, "arena");
    chooser c = {job, .layers = find_row_layers(job->module->graph), .goal = goal};
    c.stream = streamer_new(job, &c.layers);
    measure_crossings(&c, plan);
    choose_cuts(&c);
    measure_unsplit(&c, plan_loads(job, plan, 0), analysis_result(job, "order"));
    size_t lowest = goal ? list_options(&c) : recall_options(&c, kept);
    size_t aim = max_size(goal, style == NEAR_LOWEST ? with_slack(lowest) : lowest);
    const option **ways = find_ways(&c, aim);
    for (const option *o = ways[c.cuts.count - 1]; o; o = ways[o->from])
        if (o->part.bands)
            stream_build(c.stream, (segment){o->part.first, o->part.end,
                                             style == MOST_BANDS ? FINEST : o->part.bands});
    return aim;
}
