#include "memory/stream.h"

#include "eval/builder.h"

/* A layer's result. */
typedef struct {
    row_range held; /* its end is how far the layer has come */
    size_t row_bytes, scratch_bytes;
    size_t last_use;
    size_t last_reader; /* within the segment; the layer itself if there is none */
    bool is_returned;
    bool is_waiting; /* for rows of its inputs */
    value *rows;     /* those that are held */
    value *whole;    /* all of them so far, if a later layer reads it */
} flow;

struct streamer {
    onncc_job *job;
    const row_layer *layers;
    size_t *position; /* by node; one higher, so that 0 is none */
    size_t node_count;
    flow *flows;
    segment part;
    builder *b; /* NULL while only counting */
    size_t live;
    stream_cost cost;
};

static size_t position_of(const streamer *s, const onncc_node *node)
{
    while (node->graph->parent)
        node = node->graph->parent;
    return node->id < s->node_count ? s->position[node->id] - 1 : SIZE_MAX;
}

size_t streamer_last_use(const streamer *s, const value *x)
{
    size_t last = 0;
    for (const use *edge = x->first_use; edge; edge = edge->next)
        last = position_of(s, edge->user) > last ? position_of(s, edge->user) : last;
    return last;
}

streamer *streamer_new(onncc_job *job, const row_layers *layers)
{
    streamer *s = NEW(job, streamer);
    *s = (streamer){job, layers->items, NEW_ARRAY(job, size_t, job->module->node_count),
                    job->module->node_count, .flows = NEW_ARRAY(job, flow, layers->count)};
    for (size_t i = 0; i < layers->count; i++)
        s->position[layers->items[i].node->id] = i + 1;
    for (size_t i = 0; i < layers->count; i++) {
        const value *result = layers->items[i].node->outputs[0];
        if (!layers->items[i].is_local)
            continue;
        s->flows[i].row_bytes = onncc_type_bytes(&result->type) / (size_t)layers->items[i].rows;
        s->flows[i].scratch_bytes = node_scratch_bytes(layers->items[i].node);
        s->flows[i].last_use = streamer_last_use(s, result);
        s->flows[i].is_returned = s->flows[i].last_use == SIZE_MAX;
    }
    return s;
}

/* NULL for what comes from outside the segment. */
static flow *flow_of(const streamer *s, const value *x)
{
    size_t at = x->producer ? position_of(s, x->producer) : SIZE_MAX;
    return at >= s->part.first && at < s->part.end ? &s->flows[at] : NULL;
}

static size_t bytes_of(const flow *f, row_range rows)
{
    return f->row_bytes * (size_t)(rows.end - rows.first);
}

/* What the layers after the segment need of this result. */
static size_t whole_bytes(const streamer *s, size_t at)
{
    const flow *f = &s->flows[at];
    return f->last_use >= s->part.end && !f->is_returned
               ? bytes_of(f, (row_range){0, s->layers[at].rows})
               : 0;
}

static void need(streamer *s, size_t more)
{
    s->cost.peak = s->live + more > s->cost.peak ? s->live + more : s->cost.peak;
}

static row_range next_band(const streamer *s, size_t at)
{
    const row_layer *layer = &s->layers[at];
    int64_t available = layer->input_rows;
    for (size_t i = 0; i < layer->node->input_count; i++) {
        const flow *input = flow_of(s, layer->node->inputs[i].value);
        available = input && input->held.end < available ? input->held.end : available;
    }
    return band_from(layer, s->flows[at].held.end,
                     (layer->rows + s->part.bands - 1) / s->part.bands, available);
}

/* The first row that any layer of the segment still has to read. */
static int64_t first_wanted(const streamer *s, size_t at)
{
    int64_t first = s->flows[at].held.end;
    for (const use *edge = s->layers[at].node->outputs[0]->first_use; edge; edge = edge->next) {
        size_t reader = position_of(s, edge->user);
        if (reader >= s->part.end || s->flows[reader].held.end == s->layers[reader].rows)
            continue;
        int64_t next = s->flows[reader].held.end;
        int64_t own = rows_read(&s->layers[reader], (row_range){next, next + 1}).first;
        first = own < first ? own : first;
    }
    return first;
}

static void drop_used_rows(streamer *s, flow *f)
{
    size_t at = (size_t)(f - s->flows);
    row_range kept = {first_wanted(s, at), f->held.end};
    if (kept.first <= f->held.first)
        return;
    need(s, bytes_of(f, kept));
    s->live -= bytes_of(f, f->held) - bytes_of(f, kept);
    if (s->b && kept.first < kept.end)
        f->rows = take_rows(s->b, f->rows, s->layers[at].axis,
                            (row_range){kept.first - f->held.first, kept.end - f->held.first});
    f->held = kept;
}

static value *inserted(builder *b, const row_layer *layer, value *whole, value *piece,
                       row_range band)
{
    if (band.first == 0)
        return pad_axis(b, piece, layer->axis, 0, layer->rows - band.end, 0);
    return onncc_build(
        b, "insert", ONNCC_VALUES(whole, piece),
        ONNCC_ATTRS(ONNCC_INT_ATTR("axis", layer->axis), ONNCC_INT_ATTR("start", band.first)));
}

/* `piece` is counted among the live bytes already. */
static void deliver(streamer *s, size_t at, value *piece, row_range band)
{
    flow *f = &s->flows[at];
    const row_layer *layer = &s->layers[at];
    if (f->last_use >= s->part.end) {
        s->live += band.first == 0 ? whole_bytes(s, at) : 0;
        need(s, 0);
        f->whole = s->b ? inserted(s->b, layer, f->whole, piece, band) : NULL;
    }
    bool joins = f->held.first < f->held.end;
    f->held.end = band.end;
    need(s, joins ? bytes_of(f, f->held) : 0);
    f->rows = s->b && joins ? concat(s->b, ONNCC_VALUES(f->rows, piece), layer->axis) : piece;
}

/* Returns the band, if it is being built. */
static value *compute(streamer *s, size_t at, row_range band)
{
    const row_layer *layer = &s->layers[at];
    const onncc_node *node = layer->node;
    row_range read = rows_read(layer, band);
    value **inputs = s->b ? NEW_ARRAY(s->job, value *, node->input_count) : NULL;
    size_t copies = 0;
    bool in_place = false;
    for (size_t i = 0; i < node->input_count; i++) {
        value *x = node->inputs[i].value;
        int axis = layer->input_axes[i];
        const flow *f = flow_of(s, x);
        bool as_held = f && f->held.first == read.first && f->held.end == read.end;
        if (axis >= 0 && !x->constant && !as_held)
            copies += onncc_type_bytes(&x->type) / (size_t)x->type.dims[axis] *
                      (size_t)(read.end - read.first);
        in_place |= (node->op->traits & ALIAS || node_may_overwrite(node, i)) && !x->constant &&
                    (!as_held || x->use_count == 1);
        int64_t first = f ? f->held.first : 0;
        if (inputs)
            inputs[i] = axis < 0 ? x
                                 : take_rows(s->b, f ? f->rows : x, axis,
                                             (row_range){read.first - first, read.end - first});
    }
    size_t made = bytes_of(&s->flows[at], band);
    need(s, copies + (in_place ? 0 : made) + s->flows[at].scratch_bytes);
    s->cost.steps++;
    return inputs ? build_band(s->b, layer, band, (onncc_values){node->input_count, inputs}) : NULL;
}

static void wake_readers(streamer *s, size_t at)
{
    for (const use *edge = s->layers[at].node->outputs[0]->first_use; edge; edge = edge->next)
        if (position_of(s, edge->user) < s->part.end)
            s->flows[position_of(s, edge->user)].is_waiting = false;
}

static void advance(streamer *s, size_t at)
{
    const row_layer *layer = &s->layers[at];
    flow *own = &s->flows[at];
    row_range band = next_band(s, at);
    own->is_waiting = band.first == band.end;
    if (own->is_waiting)
        return;
    wake_readers(s, at);
    if (s->b)
        s->b->origins = layer->node->origins;
    value *piece = compute(s, at, band);
    own->held.end = band.end; /* so that its inputs know what it has read */
    size_t peak = s->cost.peak;
    s->live += bytes_of(own, band);
    for (size_t i = 0; i < layer->node->input_count; i++) {
        flow *input = flow_of(s, layer->node->inputs[i].value);
        if (input && input->last_reader == at)
            drop_used_rows(s, input);
    }
    if (layer->extent == 1)
        s->cost.peak = peak; /* whatever it dropped was whole, and needed no copy */
    own->held.end = band.first;
    deliver(s, at, piece, band);
    if (own->last_reader == at)
        drop_used_rows(s, own);
}

stream_cost stream_measure(streamer *s, segment part, size_t ceiling)
{
    s->part = part;
    s->live = 0;
    s->cost = (stream_cost){0};
    for (size_t at = part.first; at < part.end; at++) {
        s->cost.peak += whole_bytes(s, at);
        s->flows[at].held = (row_range){0};
        s->flows[at].is_waiting = false;
        s->flows[at].last_reader = at;
        for (size_t i = 0; i < s->layers[at].node->input_count; i++)
            if (flow_of(s, s->layers[at].node->inputs[i].value))
                flow_of(s, s->layers[at].node->inputs[i].value)->last_reader = at;
    }
    for (size_t unfinished = part.first; unfinished < part.end && s->cost.peak <= ceiling;) {
        for (size_t at = unfinished; at < part.end; at++)
            if (!s->flows[at].is_waiting)
                advance(s, at);
        while (unfinished < part.end && s->flows[unfinished].held.end == s->layers[unfinished].rows)
            unfinished++;
    }
    return s->cost;
}

void stream_build(streamer *s, segment part)
{
    s->b = onncc_builder_before(s->layers[part.first].node);
    stream_measure(s, part, SIZE_MAX);
    s->b = NULL;
    for (size_t at = part.end; at-- > part.first;) {
        if (s->flows[at].last_use >= part.end)
            onncc_node_replace(s->layers[at].node, s->flows[at].whole);
        else
            onncc_node_drop(s->layers[at].node);
    }
}
