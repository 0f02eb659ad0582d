/* A whole kernel: loops over the tile, within them loops over the sum, and within those the body.
 * A loop of one trip is left out. */
#include "vectorise/statements.h"

typedef struct {
    char name;
    int32_t trips, data_step, weight_step, result_step;
} loop;

typedef struct {
    loop loops[AIE_MAX_DEPTH];
    int count, over_results;
    register_plan data, weights;
} nest;

static void add_loop(nest *n, loop l)
{
    if (l.trips > 1)
        n->loops[n->count++] = l;
}

static void list_loops(const body *b, nest *n)
{
    static const char result_names[] = "zyxf";
    static const char sum_names[] = "kijc";
    const layout *at = b->at;
    const schedule *s = at->schedule;
    for (int position = 0; position < LOOP_COUNT; position++) {
        int dim = s->order[position];
        int32_t next[AIE_DIMS] = {0};
        next[dim] = span_of(s, dim);
        add_loop(n, (loop){result_names[dim], at->trips[dim], offset_of_result(at, next),
                           dim == AIE_FILTER ? (int32_t)b->weights.step_bytes : 0,
                           s->jam[dim] * at->result_steps[dim]});
    }
    n->over_results = n->count;
    int32_t weight_step = (int32_t)b->weights.step_bytes - b->weights.first_body;
    for (int dim = 0; dim < AIE_DIMS; dim++) {
        int32_t next[AIE_DIMS] = {0};
        next[dim] = s->unroll[dim];
        weight_step /= at->sum_trips[dim];
        add_loop(n, (loop){sum_names[dim], at->sum_trips[dim], offset_of_point(at, next),
                           weight_step, 0});
    }
}

/* Float sums lie in vector registers, which the x side then lacks. */
static unsigned units_of(const schedule *s, bool is_z)
{
    unsigned x = s->data != AIE_FLOAT ? 0x3f : sum_count(s) <= 2 ? 0x33 : 0x03;
    return is_z ? 1U << AIE_WC0 | 1U << AIE_WC1 : x;
}

static const char *plan_nest(body *b, nest *n)
{
    const schedule *s = b->at->schedule;
    list_loops(b, n);
    for (int i = 0; i < n->count; i++)
        if (n->loops[i].data_step % AIE_ACCESS_ALIGNMENT)
            return MISALIGNED_STEP;
    const loop *inner = n->count ? &n->loops[n->count - 1] : &(loop){0};
    reuse reuses = n->count ? s->reuses : REUSES_NOTHING;
    n->data = (register_plan){&b->data_side,
                              b->data,
                              b->count,
                              units_of(s, s->has_data_in_z),
                              reuses > (inner->data_step != 0),
                              inner->data_step};
    n->weights = (register_plan){&b->grouping->weights,
                                 b->coefficients,
                                 b->count,
                                 units_of(s, !s->has_data_in_z),
                                 reuses > (inner->weight_step != 0),
                                 inner->weight_step};
    return plan_registers(&n->data) && plan_registers(&n->weights)
               ? NULL
               : "no register holds a call's data";
}

static variable vector_of(aie_element element, int bytes)
{
    return (variable){element, bytes / aie_element_bytes(element), AIE_UNPINNED};
}

static void give_types(writer *w)
{
    const layout *at = w->body->at;
    const schedule *s = at->schedule;
    variable *v = w->variables;
    for (int unit = 0; unit < AIE_AM0; unit++) {
        v[unit] = vector_of((unit >= AIE_WC0) == s->has_data_in_z ? s->data : s->weights,
                            AIE_REGISTER_BYTES);
        v[unit].pin = unit;
    }
    for (int sum = 0; sum < AIE_ACCUMULATORS; sum++)
        v[FIRST_SUM + sum] = s->data == AIE_FLOAT
                                 ? (variable){AIE_FLOAT, lane_count(s), AIE_WR2 + sum}
                                 : (variable){s->data == AIE_INT32 ? AIE_ACC80 : AIE_ACC48,
                                              lane_count(s), AIE_UNPINNED};
    v[BIAS] = v[BIAS + 1] = v[WIDE] = v[WIDE + 1] = vector_of(AIE_INT32, AIE_REGISTER_BYTES);
    v[MULTIPLIERS] = v[REMAINDERS] =
        vector_of(scales_in_80_bits(at->layer, s) ? AIE_INT32 : AIE_INT16, AIE_REGISTER_BYTES);
    v[PRODUCT] = (variable){AIE_ACC80, v[WIDE].lanes, AIE_UNPINNED};
    v[BOUNDS] = vector_of(at->stored, AIE_REGISTER_BYTES);
    v[NARROW] = vector_of(at->stored, at->vector_bytes < AIE_REGISTER_BYTES ? at->vector_bytes
                                                                            : AIE_REGISTER_BYTES);
}

static selected fetch(writer *w, const register_plan *plan, int number, int port)
{
    const operand *o = &plan->operands[number];
    selected made = {o->part_count, {0}, plan->side->selector, o->selection};
    for (int i = 0; i < o->load_count; i++)
        load(w, o->loads[i].unit, port, o->loads[i].address);
    for (int part = 0; part < o->part_count; part++)
        made.parts[part] = o->used >> part & 1 ? o->units[part] : NO_VARIABLE;
    return made;
}

static void write_calls(writer *w, const nest *n, bool has_started)
{
    const body *b = w->body;
    unsigned started = has_started ? ~0U : 0;
    for (int i = 0; i < b->count; i++) {
        selected data = fetch(w, &n->data, i, INPUT_PORT);
        selected weights = fetch(w, &n->weights, i, WEIGHTS_PORT);
        bool swaps = b->data_side.is_z;
        multiply(w, FIRST_SUM + b->calls[i].sum, started >> b->calls[i].sum & 1,
                 swaps ? &weights : &data, swaps ? &data : &weights);
        started |= 1U << b->calls[i].sum;
    }
}

static void open_loop(writer *w, const nest *n, int level)
{
    const loop *l = &n->loops[level];
    int32_t buffers = w->body->at->schedule->weight_buffers;
    bool is_innermost = level + 1 == n->count;
    for (int unit = 0; is_innermost && unit < AIE_AM0; unit++) {
        if (n->data.carried[unit] != NO_ADDRESS)
            load(w, unit, INPUT_PORT, n->data.carried[unit]);
        if (n->weights.carried[unit] != NO_ADDRESS)
            load(w, unit, WEIGHTS_PORT, n->weights.carried[unit]);
    }
    const int32_t steps[PORT_COUNT] = {l->data_step, l->weight_step / buffers,
                                       buffers == 2 ? l->weight_step / 2 : 0, l->result_step};
    begin_loop(w, l->name, l->trips, steps, is_innermost);
}

static void write_nest(writer *w, const nest *n)
{
    bool starts_early = w->body->at->layer->finish.has_biases || n->count > n->over_results;
    for (int level = 0; level < n->over_results; level++)
        open_loop(w, n, level);
    if (starts_early)
        start_sums(w);
    for (int level = n->over_results; level < n->count; level++)
        open_loop(w, n, level);
    write_calls(w, n, starts_early);
    while (w->depth > n->over_results)
        end_loop(w);
    finish_sums(w);
    while (w->depth > 0)
        end_loop(w);
}

static const char *function_text(const writer *w)
{
    static const char *const roundings[] = {[ONNCC_ROUND_DOWN] = "floor",
                                            [ONNCC_ROUND_HALF_EVEN] = "conv_even",
                                            [ONNCC_ROUND_HALF_AWAY] = "sym_inf"};
    const layout *at = w->body->at;
    const finish *f = &at->layer->finish;
    onncc_text out = {.job = w->out->job};
    onncc_text_add(
        &out,
        "(const int8 *__restrict input, const int8 *__restrict weights,\n"
        "    const int8 *__restrict%s, int8 *__restrict result, int%s)\n{\n    event0();\n",
        at->schedule->weight_buffers == 2 ? " odd_weights" : "", f->rescales ? " shift" : "");
    if (at->stored != AIE_FLOAT)
        onncc_text_add(&out, "    set_rnd(rnd_%s);\n    %s_sat();\n", roundings[f->rounding],
                       f->rescales ? "set" : "clr");
    write_declarations(w, &out);
    onncc_text_add(&out, "%s    event1();\n}\n", w->out->chars);
    return out.chars;
}

const char *build_kernel(body *b, aie_kernel *ops, onncc_job *job, const char **code)
{
    nest n = {0};
    const char *wrong = plan_nest(b, &n);
    if (wrong)
        return wrong;
    onncc_text lines = {.job = job};
    writer w = {b, ops, .out = job ? &lines : NULL};
    aie_kernel_start(ops);
    give_types(&w);
    write_nest(&w, &n);
    if (job)
        *code = function_text(&w);
    return NULL;
}
