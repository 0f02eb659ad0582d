/* Concatenation in place, and window layers that read slices where they lie.
 *
 * Each concatenation gets one tensor, the whole, which its parts are written into one after
 * another: by the window layers that make them, or else by copies. Each write gives a new version
 * of the whole, in the same memory. A concatenation of some neighbouring parts of a later one, as
 * in DenseNet, is a slice of that one's whole. */
#include "window.h"

typedef struct {
    const onncc_graph *graph;
    onncc_type type;
    int axis;
    value *latest; /* NULL before the first write */
} whole;

/* The note on a value that lies in a whole, or is to. */
typedef struct {
    whole *in;
    int64_t start;
    bool is_written;
} part;

static part *part_of(onncc_job *job, const onncc_graph *graph, const value *x)
{
    part *p = onncc_value_note(job, x);
    return p && p->in->graph == graph ? p : NULL;
}

static void note(onncc_job *job, value *x, part p)
{
    part *kept = onncc_alloc(job, 1, sizeof p);
    *kept = p;
    if (x)
        onncc_value_set_note(job, x, kept);
}

/* The core's planner already places parts that are each one run. */
static bool interleaves(const onncc_node *node)
{
    return onncc_node_is(node, "concat") && elements_of(result_of(node)) > 0 &&
           elements_between(result_type(node), 0, (int)onncc_node_int(node, "axis", 0)) > 1;
}

/* Deciding, from the last concatenation back */

/* Whether the parts lie side by side in one whole already. */
static bool is_stretch(onncc_job *job, const onncc_graph *graph, const onncc_node *concat, int axis)
{
    const part *first = part_of(job, graph, onncc_node_input(concat, 0));
    int64_t start = first ? first->start : 0;
    for (size_t i = 0; i < onncc_node_input_count(concat);
         start += input_type(concat, i++)->dims[axis]) {
        const part *p = part_of(job, graph, onncc_node_input(concat, i));
        if (!first || !p || p->in != first->in || p->in->axis != axis || p->start != start)
            return false;
    }
    return true;
}

static void assign(onncc_job *job, const onncc_graph *graph, const onncc_node *concat)
{
    const int axis = (int)onncc_node_int(concat, "axis", 0);
    const part *own = part_of(job, graph, result_of(concat));
    if (!own && is_stretch(job, graph, concat, axis)) {
        note(job, result_of(concat), *part_of(job, graph, onncc_node_input(concat, 0)));
        return;
    }
    if (!own || own->in->axis != axis) {
        whole *made = onncc_alloc(job, 1, sizeof *made);
        *made = (whole){graph, *result_type(concat), axis, NULL};
        note(job, result_of(concat), (part){made, 0, false});
    }
    part next = *part_of(job, graph, result_of(concat));
    for (size_t i = 0; i < onncc_node_input_count(concat);
         next.start += input_type(concat, i++)->dims[axis])
        if (!part_of(job, graph, onncc_node_input(concat, i)))
            note(job, onncc_node_input(concat, i), next);
}

/* Rewriting, from the first node on */

static void write_version(onncc_job *job, whole *w, value *version)
{
    w->latest = version;
    note(job, version, (part){w, 0, true});
}

static void replace_with_slice(onncc_job *job, onncc_builder *b, onncc_node *node, const part *p)
{
    value *slice = build_stretch(b, p->in->latest, p->in->axis, p->start,
                                 result_type(node)->dims[p->in->axis]);
    note(job, slice, (part){p->in, p->start, true});
    onncc_node_replace(node, slice);
}

static void write_missing_parts(onncc_job *job, const onncc_graph *graph, onncc_node *concat)
{
    const part own = *part_of(job, graph, result_of(concat));
    whole *w = own.in;
    onncc_builder *b = onncc_builder_before(concat);
    int64_t start = own.start;
    for (size_t i = 0; i < onncc_node_input_count(concat);
         start += input_type(concat, i++)->dims[w->axis]) {
        value *x = onncc_node_input(concat, i);
        part *p = part_of(job, graph, x);
        const bool belongs_here = p && p->in == w && p->start == start;
        if (!elements_of(x) || (belongs_here && p->is_written))
            continue;
        onncc_view from = onncc_view_trace(x, (onncc_tracer){0});
        const part *source = part_of(job, graph, from.base);
        if (source && source->in == w && source->is_written &&
            onncc_type_equal(onncc_value_type(from.base), &w->type))
            from.base = w->latest;
        onncc_view to = onncc_view_of_type(&w->type);
        to.offset = start * to.strides[w->axis];
        to.dims[w->axis] = input_type(concat, i)->dims[w->axis];
        write_version(job, w, build_copy(b, job, from, to, w->latest, &w->type));
        if (belongs_here)
            p->is_written = true;
    }
    replace_with_slice(job, b, concat, &own);
}

/* If `*x` is the same channels of evenly spaced pixels of another tensor, makes it that tensor. */
static bool read_in_place(onncc_job *job, const onncc_graph *graph, value **x, ptrdiff_t channels,
                          ptrdiff_t *offset, ptrdiff_t *pitch)
{
    onncc_view v = onncc_view_trace(*x, (onncc_tracer){0});
    if (v.base == *x || *offset || *pitch != channels ||
        !onncc_view_reshape(&v, ONNCC_INTS(elements_of(*x) / channels, channels)) ||
        (channels > 1 && v.strides[1] != 1) || v.strides[0] < channels)
        return false;
    const part *p = part_of(job, graph, v.base);
    *x = p && p->is_written && onncc_type_equal(onncc_value_type(v.base), &p->in->type)
             ? p->in->latest
             : v.base;
    *offset = v.offset;
    *pitch = v.strides[0];
    return true;
}

/* A first layer reads its few channels from their planes, as it stages them. */
static bool read_planes(layer *l)
{
    enum { FEW = 8 };
    x86_window *s = l->stages;
    const ptrdiff_t channels = all_channels(s);
    const ptrdiff_t plane = s->y.input * s->x.input;
    onncc_view v = onncc_view_trace(l->operands[IMAGE], (onncc_tracer){0});
    if (s->method != X86_DIRECT || s->prologue.is_scaled || channels < 2 || channels > FEW ||
        s->input_pitch != channels || l->image_offset ||
        !onncc_view_reshape(&v, ONNCC_INTS(s->batch, plane, channels)) || v.strides[1] != 1 ||
        v.strides[2] != plane || (s->batch > 1 && v.strides[0] != plane * channels) ||
        onncc_value_note(l->job, v.base))
        return false;
    l->operands[IMAGE] = v.base;
    l->image_offset = v.offset;
    s->input_pitch = 0;
    return true;
}

static bool place_layer(onncc_job *job, const onncc_graph *graph, onncc_node *node, layer *l)
{
    x86_window *last = last_stage(l);
    bool changed = read_in_place(job, graph, &l->operands[IMAGE], all_channels(l->stages),
                                 &l->image_offset, &l->stages->input_pitch) ||
                   read_planes(l);
    if (l->operands[RESIDUAL])
        changed |= read_in_place(job, graph, &l->operands[RESIDUAL], all_filters(last),
                                 &l->residual_offset, &last->residual_pitch);
    const part *p = part_of(job, graph, result_of(node));
    const bool places = p && p->in->axis == l->result.rank - 1 &&
                        last_dim(&l->result) == all_filters(last) &&
                        last->output_pitch == all_filters(last) && !l->operands[WHOLE];
    onncc_builder *b = onncc_builder_before(node);
    if (places) {
        l->operands[WHOLE] = p->in->latest;
        l->result = p->in->type;
        l->output_offset = p->start;
        last->output_pitch = last_dim(&l->result);
        write_version(job, p->in, build_layer(b, l));
        replace_with_slice(job, b, node, p);
        onncc_stat_add(job, "placed_parts", 1);
    } else if (changed) {
        value *made = build_layer(b, l);
        if (p)
            note(job, made, *p);
        onncc_node_replace(node, made);
    }
    return changed || places;
}

onncc_outcome place_parts(onncc_job *job, onncc_graph *graph)
{
    size_t count = 0;
    onncc_node **concats = list_nodes(job, graph, interleaves, &count);
    for (size_t i = count; i-- > 0;)
        assign(job, graph, concats[i]);
    bool changed = count > 0;
    ONNCC_EACH_NODE (node, graph) {
        layer l;
        if (interleaves(node))
            write_missing_parts(job, graph, node);
        else if (read_layer(node, &l))
            changed |= place_layer(job, graph, node, &l);
    }
    return changed ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}
