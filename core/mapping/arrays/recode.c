/* Rewrites the arrays' layers into their arithmetic. An array has no zero point and few clamps, so
 * each result is stored anew, in the way that suits its readers; the change goes into the weights
 * and biases on both sides. Each old tensor is replaced by a decoding of the new one, which dies
 * unless the host reads it. */
#include <math.h>

#include "eval/builder.h"
#include "mapping/arrays/arrays.h"
#include "mapping/arrays/codings.h"
#include "mapping/passes.h"
#include "passes/passes.h"

/* The note on a tensor. */
typedef struct {
    value *bytes; /* NULL unless an array has made it */
    storage stored;
    const channel_survey *seen;
} record;

/* Both terms are in the same unit, and their sum is halved so that it cannot saturate. */
typedef struct {
    storage terms[2], result;
    int shift;
} sum_plan;

typedef struct {
    onncc_job *job;
    sum_plan **sums; /* by node */
    size_t rounded_layers;
    const onncc_node *noisiest;
    double worst_noise;
} recoder;

static record *record_of(onncc_job *job, const value *x)
{
    if (!onncc_value_note(job, x))
        onncc_value_set_note(job, (value *)x, NEW(job, record));
    return onncc_value_note(job, x);
}

static const onncc_arithmetic *arithmetic_of(const onncc_node *node)
{
    return node->assignment->taken.pattern->arithmetic;
}

static double zero_of(const onncc_node *product)
{
    return (double)onncc_node_int(product, "zero", 0);
}

/* Sums */

static const sum_plan *plan_sum(const recoder *r, const onncc_node *sum)
{
    if (r->sums[sum->id])
        return r->sums[sum->id];
    sum_plan *plan = r->sums[sum->id] = NEW(r->job, sum_plan);
    interval room = signed_range(arithmetic_of(sum)->input_bits);
    if (is_plain_sum(sum) && interval_within(dtype_range(ONNCC_I8), room)) {
        const storage same = {{.gain = 1}, room};
        *plan = (sum_plan){{same, same}, same, -ilogb(term_scale(sum, 0))};
        return plan;
    }
    k_requantise_params p = narrowing_of(sum).params;
    double unit = fmax(term_span(sum, 0), term_span(sum, 1)) / (room.high - room.low);
    /* The old result where the new one is 0. Halving drops half a unit on average. */
    double pivot = rescale_offset(sum) + (double)p.zero - rounding_lag(p.rounding) + unit / 2;
    for (int side = 0; side < 2; side++) {
        plan->terms[side] = storage_of_term(sum->inputs[side ? RQ_Y : RQ_X].value,
                                            term_scale(sum, side) / unit, arithmetic_of(sum));
        const coding *c = &plan->terms[side].code;
        pivot += term_scale(sum, side) * c->pivot - unit * (double)c->zero;
    }
    plan->result = (storage){{pivot, 1 / (2 * unit)}, room};
    plan->shift = 1;
    r->job->module->fidelity = QUANTISED;
    return plan;
}

/* Results */

/* What the readers ask for. Channels may differ only if every reader can take that into its
 * weights, with no conversion in between. */
static storage storage_for_readers(const recoder *r, const onncc_node *maker, const value *x)
{
    const onncc_arithmetic *math = arithmetic_of(maker);
    use_list readers = readers_of(x);
    double pivot = stored_zero(x);
    bool aligned = false;
    bool may_spread = !is_coarse(x);
    for (size_t i = 0; i < readers.count; i++) {
        const onncc_node *user = readers.items[i]->user;
        bool direct = is_on_array(user) && is_direct(maker->assignment->fit, user->assignment->fit);
        if (direct && is_sum(user) && readers.count == 1 && !is_plain_sum(user) &&
            math->result_bits == arithmetic_of(user)->input_bits)
            return plan_sum(r, user)->terms[readers.items[i] != user->inputs];
        if (direct && user->assignment->fit->pads) {
            may_spread &= !aligned || pivot == zero_of(user);
            pivot = zero_of(user);
            aligned = true;
        }
        may_spread &= direct && !is_sum(user) && !arithmetic_of(user)->ternary &&
                      arithmetic_of(user)->input_bits >= math->result_bits;
    }
    storage chosen = storage_of_result(x, pivot, aligned, math);
    const channel_survey *seen = record_of(r->job, x)->seen;
    if (may_spread && seen && seen->lows.count)
        spread_channels(r->job, seen, &chosen);
    return chosen;
}

/* The new bytes take the old tensor's name, so that `verify` can say what each layer has lost. */
static void replace_result(const recoder *r, onncc_node *last, value *bytes, storage stored)
{
    value *old = last->outputs[0];
    record made = {bytes, stored, record_of(r->job, old)->seen};
    interval range = stored_range(old);
    if (stored.range.high - stored.range.low != range.high - range.low)
        r->job->module->fidelity = QUANTISED;
    value *replacement = bytes;
    if (!is_as_it_was(old, &stored) || !interval_within(stored.range, range)) {
        replacement = decode(onncc_builder_before(last), bytes, &stored, old);
        onncc_value_tap(bytes, old, (onncc_ints){0});
        old->name = NULL;
    }
    if (replacement != bytes && bytes->encoding) {
        encoding meaning = *bytes->encoding;
        meaning.recoded = memory_copy(r->job, &stored.code, sizeof stored.code);
        bytes->encoding = memory_copy(r->job, &meaning, sizeof meaning);
    }
    onncc_node_replace(last, replacement);
    if (replacement)
        *record_of(r->job, replacement) = made;
}

/* Inputs */

static bool same_coding(const coding *left, const coding *right)
{
    return !left->factors && left->gain == right->gain &&
           (double)left->zero - left->pivot * left->gain ==
               (double)right->zero - right->pivot * right->gain;
}

static value *stored_as(const recoder *r, builder *b, value *x, const storage *wanted)
{
    const record *made = record_of(r->job, value_storage(x));
    if (made->bytes && same_coding(&made->stored.code, &wanted->code) &&
        interval_within(made->stored.range, wanted->range))
        return reshape_like(b, made->bytes, &x->type);
    if (wanted->code.gain != 1)
        r->job->module->fidelity = QUANTISED;
    return is_as_it_was(x, wanted) ? x : encode(b, x, wanted);
}

static bool can_read(const onncc_node *product, const storage *s)
{
    const fit *f = product->assignment->fit;
    return interval_within(s->range, signed_range(arithmetic_of(product)->input_bits)) &&
           (!f->pads || (s->code.pivot == zero_of(product) && (f->gathers || s->code.zero == 0)));
}

static void choose_input(const recoder *r, onncc_node *product, recoding *into)
{
    builder *b = onncc_builder_before(product);
    value *x = product->inputs[0].value;
    const record *made = record_of(r->job, value_storage(x));
    const fit *f = product->assignment->fit;
    const channel_survey *seen = made->seen;
    if (seen && seen->means.count == (size_t)f->dense_input.dims[CHANNEL] &&
        type_product(&seen->tensor->type, seen->axis + 1, seen->tensor->type.rank) ==
            f->dense_input.steps[CHANNEL])
        into->means = seen->means.items;
    if (made->bytes && can_read(product, &made->stored)) {
        into->from = made->stored.code;
        into->input = reshape_like(b, made->bytes, &x->type);
        return;
    }
    storage wanted =
        storage_of_input(x, zero_of(product), f->pads && !f->gathers, arithmetic_of(product));
    into->from = wanted.code;
    into->input = stored_as(r, b, x, &wanted);
}

/* Layers */

static double decibels(double noise)
{
    return -10 * log10(noise);
}

static void note_rounding(recoder *r, onncc_node *product, const adaptation *a)
{
    if (a->exact)
        return;
    r->rounded_layers++;
    if (a->weight_noise > 0)
        product->assignment->reason =
            onncc_format(r->job, "%s; its weights are rounded again, to %.1f dB",
                         product->assignment->reason, decibels(a->weight_noise));
    if (a->weight_noise > r->worst_noise) {
        r->worst_noise = a->weight_noise;
        r->noisiest = product;
    }
}

static void recode_product(recoder *r, onncc_node *product)
{
    integer_layer layer;
    read_integer_layer(product, &layer);
    storage stored = storage_for_readers(r, product, layer.last->outputs[0]);
    recoding change = {.to = stored.code, .range = stored.range};
    choose_input(r, product, &change);
    adaptation a;
    if (!change.input || !adapt_recoded(&layer, arithmetic_of(product), &change, &a)) {
        stay_on_host(product, BEYOND_ARITHMETIC);
        return;
    }
    value *bytes = build_adaptation(&a);
    if (!bytes)
        return;
    onncc_node *made = bytes->producer->inputs[RQ_X].value->producer;
    made->assignment = product->assignment;
    note_rounding(r, made, &a);
    replace_result(r, layer.last, bytes, stored);
    onncc_node_drop(product);
}

static void recode_sum(const recoder *r, onncc_node *sum)
{
    const sum_plan *plan = plan_sum(r, sum);
    builder *b = onncc_builder_before(sum);
    value *one = scalar(b, ONNCC_I32, 1);
    interval range = plan->result.range;
    value *bytes = build_requantise(
        b,
        ONNCC_VALUES(stored_as(r, b, sum->inputs[RQ_X].value, &plan->terms[0]), one,
                     scalar_int(b, 0), scalar(b, ONNCC_U8, plan->shift),
                     stored_as(r, b, sum->inputs[RQ_Y].value, &plan->terms[1]), one),
        (narrowing){ONNCC_I8, {K_DOWN, 0, (int64_t)range.low, (int64_t)range.high}});
    if (!bytes)
        return;
    bytes->producer->assignment = sum->assignment;
    replace_result(r, sum, bytes, plan->result);
}

/* The pass */

static void add_survey(onncc_job *job, calibration *c, table *names, value *x, int axis)
{
    const char *name = x->name ? x->name : x->producer ? node_label(x->producer) : "input";
    if (onncc_value_note(job, x))
        return;
    record_of(job, x);
    while (table_get(names, name))
        name = onncc_format(job, "%s+", name);
    table_put(job, names, name, x);
    PUSH(job, &c->surveys, (channel_survey){x, axis, name});
}

/* Of each product's input and result. */
static bool survey_products(onncc_job *job)
{
    calibration *c = job->module->calibration;
    if (!c) {
        c = job->module->calibration = NEW(job, calibration);
        c->method = "minmax";
        c->integer_io = job_switch(job, "integer_io");
    }
    table names = {0};
    ONNCC_EACH_NODE (node, job->module->graph) {
        integer_layer layer;
        if (!is_on_array(node) || !read_integer_layer(node, &layer))
            continue;
        value *x = node->inputs[0].value;
        bool is_matrix = onncc_node_is(node, "matmul");
        if (value_storage(x) == x)
            add_survey(job, c, &names, x, is_matrix ? x->type.rank - 1 : 1);
        add_survey(job, c, &names, layer.last->outputs[0],
                   is_matrix ? output_type(node)->rank - 1 : 1);
    }
    if (c->surveys.count && !survey_channels(job, c))
        return false;
    /* That may have run another pass, which forgets the notes. */
    for (size_t i = 0; i < c->surveys.count; i++)
        record_of(job, c->surveys.items[i].tensor)->seen = &c->surveys.items[i];
    return true;
}

static void report_rounding(const recoder *r)
{
    onncc_job *job = r->job;
    onncc_stat_add(job, "rounded_layers", (int64_t)r->rounded_layers);
    if (!r->rounded_layers)
        return;
    const char *remedy = onncc_format(
        job, "`onncc verify --data` measures the cost in accuracy%s",
        job->module->calibration ? "" : ", and --calibration DIR, with sample inputs, lowers it");
    onncc_report(job, with_remedy(job, QUANT_RECODED, remedy), r->noisiest,
                 "%zu layer%s rounded again for the arithmetic of %s%s", r->rounded_layers,
                 r->rounded_layers > 1 ? "s are" : " is", job->target_name,
                 r->noisiest ? onncc_format(job, "; this one's weights keep the least, %.1f dB",
                                            decibels(r->worst_noise))
                             : "");
}

static onncc_outcome recode(onncc_job *job)
{
    if (job_setting(job, "calibration") && !survey_products(job))
        return ONNCC_FAILED;
    recoder r = {job, NEW_ARRAY(job, sum_plan *, job->module->node_count)};
    VECTOR(onncc_node *) layers = {0};
    ONNCC_EACH_NODE (node, job->module->graph)
        if (is_on_array(node))
            PUSH(job, &layers, node);
    for (size_t i = 0; i < layers.count && !job_error_count(job); i++) {
        if (is_sum(layers.items[i]))
            recode_sum(&r, layers.items[i]);
        else
            recode_product(&r, layers.items[i]);
    }
    report_rounding(&r);
    return ONNCC_CHANGED;
}

const onncc_pass recode_pass = PASS("recode", .on_module = recode);
