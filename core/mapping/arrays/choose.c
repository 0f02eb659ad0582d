/* The partitioner for arrays. A layer's cheapest pattern depends on its neighbours', since the host
 * must convert a tensor wherever two layouts meet. So each layer has a bid for each layout and
 * orientation, and whole runs of layers change to another for as long as that costs less. */
#include "mapping/arrays/arrays.h"
#include "mapping/arrays/codings.h"
#include "mapping/passes.h"
#include "passes/passes.h"

enum { ORIENTATIONS = 4, MAX_RUN = 256, MAX_SWEEPS = 4 };

typedef struct {
    work w;
    fit f;
    double own;     /* with its operands in main memory */
    double leaving; /* the host's conversion of the result */
    double staying; /* what an input saves if it stays in near memory */
} bid;

typedef struct choice {
    onncc_node *node;
    const bid **bids; /* by label: a layout and an orientation; NULL where it has none */
    size_t label;
    int input_count;
    struct choice *makers[2]; /* NULL for the host */
    double *arrivals[2];      /* each input's cost, by both labels; 0 until it is known */
    VECTOR(struct choice *) readers;
    value *result;
    bool is_read_by_host;
} choice;

typedef struct {
    const onncc_platform *platform;
    size_t labels;
    VECTOR(choice *) choices;
} chooser;

/* Bids */

static size_t label_of(const onncc_platform *platform, const onncc_array *array, int turn)
{
    const offer *first = platform->offers.items;
    while (first->pattern->array->planar != array->planar ||
           first->pattern->array->multiple != array->multiple ||
           first->pattern->array->swapped != array->swapped)
        first++;
    return (size_t)(first - platform->offers.items) * ORIENTATIONS + (size_t)turn;
}

/* An array pads with 0. Its maker can store a tensor so, at the cost of up to a bit. The host pads
 * with any byte, so its tensors need lose nothing. */
static bool must_gather(const choice *c, const found_layer *found, const onncc_arithmetic *math)
{
    const value *x = found->inputs[0];
    double zero = (double)onncc_node_int(c->node, "zero", 0);
    interval range = stored_range(x);
    return reads_padding(&found->layer) &&
           (c->makers[0] ? !can_align(x, zero) || is_faint(x)
                         : !interval_within((interval){range.low - zero, range.high - zero},
                                            signed_range(math->input_bits)));
}

static void cost_handovers(const onncc_platform *platform, bid *made)
{
    scorer by = platform_scorer(platform);
    conversion out = leaving(&made->f);
    const onncc_store *near = platform->memories[ONNCC_NEAR].store;
    onncc_cost moving = near->transfer((double)made->f.input.bytes, 1, 1);
    moving.cycles += near->move_cycles;
    made->own = score_of(by, made->w.cost);
    made->leaving = score_of(by, (onncc_cost){conversion_cycles(platform->job, &out, false)});
    made->staying = platform->chip.plain_mapping ? 0 : 2 * score_of(by, moving);
}

/* What does not fit the near memory lies in the main one, which the weights need too. */
static bool is_too_bloated(const onncc_platform *platform, const fit *f)
{
    const onncc_store *store = platform->memories[ONNCC_MAIN].store;
    int64_t room = (int64_t)(store->most ? store->most : store->capacity) / 3;
    return (f->input.bytes > room && f->input.bytes >= 2 * f->dense_input.bytes) ||
           (f->result.bytes > room && f->result.bytes >= 2 * f->dense_result.bytes);
}

/* NULL, or why the pattern makes no bid. */
static const char *make_bid(const onncc_platform *platform, const found_layer *found, bid *made)
{
    const onncc_pattern *pattern = made->w.taken.pattern;
    if (pattern->arithmetic->ternary && !found->layer.is_ternary)
        return "its weights are not ternary";
    const char *wrong = fit_layer(pattern->array, found, &made->f, &made->w.layer);
    made->w.layer.variant = pattern->variant;
    if (!wrong && is_too_bloated(platform, &made->f))
        wrong = "its tensors would not fit, once padded or gathered for the array";
    if (!wrong &&
        (found->layer.filters >> 23 || made->f.input.bytes >> 30 || made->f.result.bytes >> 30))
        wrong = "it is huge";
    if (!wrong && pattern->refuses)
        wrong = pattern->refuses(&made->w.layer);
    if (!wrong && !(wrong = map_alone(platform, &made->w)))
        cost_handovers(platform, made);
    return wrong;
}

static const char *bid_in_each_orientation(const chooser *all, choice *c, const found_layer *found,
                                           offer by)
{
    const onncc_platform *platform = all->platform;
    const onncc_array *array = by.pattern->array;
    const char *refusal = NULL;
    bool has_bid = false;
    for (int turn = 0; turn < (platform->chip.plain_mapping ? 1 : 2 + 2 * array->equal_sides);
         turn++) {
        bid made = {{by},
                    {{.transposed = turn % 2, .mirrored = turn / 2},
                     .gathers = must_gather(c, found, by.pattern->arithmetic)}};
        const char *wrong = make_bid(platform, found, &made);
        const bid **known = &c->bids[label_of(platform, array, turn)];
        if (!wrong && (!*known || made.own < (*known)->own))
            *known = memory_copy(platform->job, &made, sizeof made);
        refusal = refusal ? refusal : wrong;
        has_bid |= !wrong;
    }
    return has_bid ? NULL : refusal;
}

const char *find_array_layer(onncc_node *node, found_layer *found)
{
    const char *wrong = find_layer(node, found);
    if (wrong || !dtype_is_byte(found->layer.result_type))
        return wrong ? wrong : "arrays give bytes, and this layer's results are wider";
    onncc_layer *l = &found->layer;
    if (is_sum(node)) {
        onncc_type shape = *output_type(node);
        int64_t last = shape.dims[shape.rank - 1];
        found->channels_first = !is_rows(node->outputs[0]);
        if (!found->channels_first)
            shape = (onncc_type){shape.dtype, 3, {1, last, onncc_type_elements(&shape) / last}};
        const onncc_type *type = &shape;
        l->batch = (int32_t)type->dims[0];
        l->channels = l->filters = (int32_t)type->dims[1];
        l->y.input = l->y.output = type->rank > 2 ? (int32_t)type->dims[2] : 1;
        l->x.input = l->x.output = type->rank > 3 ? (int32_t)type->dims[3] : 1;
    }
    return NULL;
}

/* NULL, or why the layer stays on the host. */
static const char *collect_bids(const chooser *all, choice *c)
{
    onncc_job *job = all->platform->job;
    found_layer found;
    const char *wrong = find_array_layer(c->node, &found);
    if (wrong)
        return wrong;
    found.layer.is_ternary = !is_sum(c->node) && has_ternary_weights(c->node);
    c->result = found.last->outputs[0];
    c->input_count = found.layer.input_count;
    for (int i = 0; i < c->input_count; i++)
        c->makers[i] = onncc_value_note(job, value_storage(found.inputs[i]));
    text refusals = {.job = job};
    for (const offer *by = all->platform->offers.items;
         by < all->platform->offers.items + all->platform->offers.count; by++)
        if (by->pattern->kind == found.layer.kind &&
            (wrong = bid_in_each_orientation(all, c, &found, *by)))
            add_refusal(&refusals, *by, wrong);
    for (size_t label = 0; label < all->labels; label++)
        if (c->bids[label] && (!c->bids[c->label] || c->bids[label]->own < c->bids[c->label]->own))
            c->label = label;
    return c->bids[c->label] ? NULL : refusals.length ? refusals.chars : NO_PATTERN;
}

static void add_choice(chooser *all, onncc_node *node)
{
    onncc_job *job = all->platform->job;
    choice *c = NEW(job, choice);
    c->node = node;
    c->bids = NEW_ARRAY(job, const bid *, all->labels);
    const char *wrong = collect_bids(all, c);
    if (wrong) {
        stay_on_host(node, wrong);
        return;
    }
    for (int i = 0; i < c->input_count; i++)
        if (c->makers[i] && (i == 0 || c->makers[0] != c->makers[1]))
            PUSH(job, &c->makers[i]->readers, c);
    for (int i = 0; i < c->input_count; i++)
        c->arrivals[i] = NEW_ARRAY(job, double, all->labels * all->labels);
    onncc_value_set_note(job, c->result, c);
    PUSH(job, &all->choices, c);
}

/* Searching */

static double arrival_cost(const onncc_platform *platform, const bid *maker, const bid *own)
{
    if (maker && is_direct(&maker->f, &own->f))
        return -own->staying;
    const onncc_arithmetic *math = own->w.taken.pattern->arithmetic;
    bool through_table =
        math->input_bits < (maker ? maker->w.taken.pattern->arithmetic->result_bits : 8);
    bool skips_dense = maker && same_layout(&maker->f.dense_result, &own->f.dense_input);
    conversion in = entering(&own->f, skips_dense ? &maker->f.result : &own->f.dense_input);
    return score_of(platform_scorer(platform),
                    (onncc_cost){conversion_cycles(platform->job, &in, through_table)}) +
           (maker && !skips_dense ? maker->leaving : 0);
}

static double cost_of(const chooser *all, const choice *c)
{
    const bid *own = c->bids[c->label];
    double total = own->own + (c->is_read_by_host ? own->leaving : 0);
    for (int i = 0; i < c->input_count; i++) {
        const choice *maker = c->makers[i];
        double *known = &c->arrivals[i][c->label * all->labels + (maker ? maker->label : 0)];
        if (*known == 0)
            *known = arrival_cost(all->platform, maker ? maker->bids[maker->label] : NULL, own);
        total += *known;
    }
    return total;
}

static double cost_around(const chooser *all, const choice *c)
{
    double total = cost_of(all, c);
    for (size_t i = 0; i < c->readers.count; i++)
        total += cost_of(all, c->readers.items[i]);
    return total;
}

/* Gives the label to the run from `first` on that gains the most by it, if any does. */
static bool relabel_run(const chooser *all, size_t first, size_t label)
{
    choice **run = all->choices.items + first;
    size_t before[MAX_RUN];
    size_t length = 0;
    size_t best_length = 0;
    double gain = 0;
    double best_gain = 1;
    for (; length < MAX_RUN && first + length < all->choices.count; length++) {
        choice *c = run[length];
        before[length] = c->label;
        if (!c->bids[label] || c->label == label)
            continue;
        gain += cost_around(all, c);
        c->label = label;
        gain -= cost_around(all, c);
        if (gain > best_gain) {
            best_gain = gain;
            best_length = length + 1;
        }
    }
    while (length-- > best_length)
        run[length]->label = before[length];
    return best_length > 0;
}

static void search(const chooser *all)
{
    bool improved = true;
    for (int sweep = 0; improved && sweep < MAX_SWEEPS; sweep++) {
        improved = false;
        for (size_t first = 0; first < all->choices.count; first++)
            for (size_t label = 0; label < all->labels; label++)
                if (all->choices.items[first]->bids[label])
                    improved |= relabel_run(all, first, label);
    }
}

static void assign(onncc_job *job, const choice *c)
{
    const bid *won = c->bids[c->label];
    const fit *f = &won->f;
    work *w = c->node->assignment = memory_copy(job, &won->w, sizeof won->w);
    w->fit = f;
    w->reason = onncc_format(job, "it is the cheapest, with its conversions%s%s%s",
                             f->turned.transposed ? "; transposed" : "",
                             f->turned.mirrored ? "; mirrored" : "",
                             f->gathers ? "; the host gathers its input" : "");
}

static onncc_outcome choose_arrays(onncc_job *job)
{
    chooser all = {job->platform, job->platform->offers.count * ORIENTATIONS};
    ONNCC_EACH_NODE (node, job->module->graph)
        if (!node->assignment && (is_sum(node) || is_conv_or_matmul(node)))
            add_choice(&all, node);
    for (size_t i = 0; i < all.choices.count; i++) {
        choice *c = all.choices.items[i];
        c->is_read_by_host = readers_of(c->result).count > c->readers.count;
    }
    search(&all);
    for (size_t i = 0; i < all.choices.count; i++)
        assign(job, all.choices.items[i]);
    return ONNCC_CHANGED;
}

const onncc_pass choose_arrays_pass = PASS("choose-arrays", .on_module = choose_arrays);
