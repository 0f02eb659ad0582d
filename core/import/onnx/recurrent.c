/* RNN, GRU and LSTM. The inputs of all time steps are projected in one product, and a loop over
 * time does the rest. A backward direction runs the same loop over the reversed input. */
#include <math.h>
#include <strings.h>

#include "import/onnx/rule.h"

enum { INPUT, WEIGHTS, RECURRENCE, BIAS, LENGTHS, INITIAL_HIDDEN, INITIAL_CELL, PEEPHOLES };
enum { FORWARD, REVERSE, BOTH };

typedef struct {
    const char *name;
    double alpha, beta;
} activation;

/* One direction of one layer. */
typedef struct {
    lowering *l;
    int64_t direction, hidden, gates;
    activation functions[3];
    value *recurrence; /* [hidden, gates * hidden] */
    value *reset_bias; /* GRU only: the recurrent bias of the candidate */
} cell;

typedef struct {
    value *hidden, *memory; /* only an LSTM has the second */
} state;

/* NAN marks a parameter that the function does not take. */
static const activation known_activations[] = {
    {"Relu", NAN, NAN},          {"Tanh", NAN, NAN},        {"Sigmoid", NAN, NAN},
    {"Softsign", NAN, NAN},      {"Softplus", NAN, NAN},    {"LeakyRelu", 0.01, NAN},
    {"ThresholdedRelu", 1, NAN}, {"Elu", 1, NAN},           {"Affine", 1, 0},
    {"ScaledTanh", 1, 1},        {"HardSigmoid", 0.2, 0.5},
};

static value *activate(builder *b, const activation *f, value *x)
{
    if (text_has_word("Tanh Sigmoid Softplus", f->name))
        return unary(b, f->name[0] == 'T' ? "tanh" : f->name[1] == 'i' ? "sigmoid" : "softplus", x);
    if (text_equal(f->name, "Relu"))
        return clamp(b, x, 0, INFINITY);
    if (text_equal(f->name, "Softsign"))
        return softsign(b, x);
    if (text_equal(f->name, "LeakyRelu"))
        return leaky_relu(b, x, f->alpha);
    if (text_equal(f->name, "ThresholdedRelu"))
        return thresholded_relu(b, x, f->alpha);
    if (text_equal(f->name, "Elu"))
        return elu(b, x, f->alpha);
    if (text_equal(f->name, "Affine"))
        return with_number(b, "add", with_number(b, "mul", x, f->alpha), f->beta);
    if (text_equal(f->name, "ScaledTanh"))
        return with_number(b, "mul", unary(b, "tanh", with_number(b, "mul", x, f->beta)), f->alpha);
    return hard_sigmoid(b, x, f->alpha, f->beta);
}

static void take_parameter(double *parameter, real_list *given)
{
    if (!isnan(*parameter) && given->count) {
        *parameter = *given->items++;
        given->count--;
    }
}

/* The lists of alphas and betas hold entries only for the functions that take them. */
static bool read_activations(cell *c)
{
    lowering *l = c->l;
    size_t each = c->gates == 1 ? 1 : (size_t)c->gates - 1;
    const attribute *names = attribute_find(&l->node->attributes, "activations");
    real_list alphas = attr_reals(l, "activation_alpha");
    real_list betas = attr_reals(l, "activation_beta");
    for (size_t i = 0; i < each * (size_t)(c->direction + 1); i++) {
        const char *name = i % each == 0 && each > 1 ? "Sigmoid" : "Tanh";
        name = names && names->kind == ATTR_TEXTS && i < names->texts.count ? names->texts.items[i]
                                                                            : name;
        size_t k = 0;
        while (k < COUNT_OF(known_activations) && strcasecmp(known_activations[k].name, name) != 0)
            k++;
        if (k == COUNT_OF(known_activations))
            return REFUSE_FALSE(l, "\"%s\" is not an activation", name);
        c->functions[i % each] = known_activations[k];
        take_parameter(&c->functions[i % each].alpha, &alphas);
        take_parameter(&c->functions[i % each].beta, &betas);
    }
    return true;
}

static value *gate_of(builder *b, const cell *c, value *x, int64_t first, int64_t count)
{
    return x ? slice_axis(b, x, rank_of(x) - 1, first * c->hidden, count * c->hidden, 1) : NULL;
}

static value *fire(builder *b, const cell *c, int which, value *x)
{
    double limit = attr_real(c->l, "clip", INFINITY);
    return activate(b, &c->functions[which], isinf(limit) ? x : clamp(b, x, -limit, limit));
}

/* This direction's part of an input. */
static value *own(const cell *c, size_t input, int axis)
{
    builder *b = c->l->b;
    value *x = c->l->in[input];
    return x ? drop_axes(b, slice_axis(b, widen(b, x), axis, c->direction, 1, 1),
                         (int64_t)1 << axis)
             : NULL;
}

static state gru_step(builder *b, const cell *c, value *input, state old)
{
    builder *outer = c->l->b;
    value *both = matrix_product(b, old.hidden, gate_of(outer, c, c->recurrence, 0, 2));
    both = fire(b, c, 0, add(b, gate_of(b, c, input, 0, 2), both));
    value *update = gate_of(b, c, both, 0, 1);
    value *reset = gate_of(b, c, both, 1, 1);
    bool reset_last = attr_int(c->l, "linear_before_reset", 0);
    value *recalled = matrix_product(b, reset_last ? old.hidden : mul(b, reset, old.hidden),
                                     gate_of(outer, c, c->recurrence, 2, 1));
    recalled = c->reset_bias ? add(b, recalled, c->reset_bias) : recalled;
    value *candidate =
        fire(b, c, 1,
             add(b, gate_of(b, c, input, 2, 1), reset_last ? mul(b, reset, recalled) : recalled));
    return (state){
        add(b, mul(b, number_with(b, "sub", 1, update), candidate), mul(b, update, old.hidden)),
        NULL};
}

/* Gates and peepholes both stand in the order input, output, forget. */
static value *lstm_gate(builder *b, const cell *c, value *sums, int64_t gate, value *memory)
{
    value *x = gate_of(b, c, sums, gate, 1);
    if (c->l->in[PEEPHOLES])
        x = add(b, x, mul(b, gate_of(c->l->b, c, own(c, PEEPHOLES, 0), gate, 1), memory));
    return fire(b, c, 0, x);
}

static state step(builder *b, const cell *c, value *input, state old)
{
    if (c->gates == 3)
        return gru_step(b, c, input, old);
    value *sums = add(b, input, matrix_product(b, old.hidden, c->recurrence));
    if (c->gates == 1)
        return (state){fire(b, c, 0, sums), NULL};
    value *admit = lstm_gate(b, c, sums, 0, old.memory);
    value *keep = attr_int(c->l, "input_forget", 0) ? number_with(b, "sub", 1, admit)
                                                    : lstm_gate(b, c, sums, 2, old.memory);
    value *memory =
        add(b, mul(b, keep, old.memory), mul(b, admit, fire(b, c, 1, gate_of(b, c, sums, 3, 1))));
    return (state){mul(b, lstm_gate(b, c, sums, 1, memory), activate(b, &c->functions[2], memory)),
                   memory};
}

/* [time, batch, gates * hidden], with every bias that can be added here. */
static value *project(cell *c, value *x)
{
    builder *b = c->l->b;
    value *projected = matrix_product(b, x, TRANSPOSE(b, own(c, WEIGHTS, 0), 1, 0));
    c->recurrence = TRANSPOSE(b, own(c, RECURRENCE, 0), 1, 0);
    if (!c->l->in[BIAS])
        return projected;
    value *bias = own(c, BIAS, 0);
    value *recurrent = gate_of(b, c, bias, c->gates, c->gates);
    if (c->gates == 3) {
        c->reset_bias = gate_of(b, c, recurrent, 2, 1);
        recurrent = pad_axis(b, gate_of(b, c, recurrent, 0, 2), 0, 0, c->hidden, 0);
    }
    return add(b, projected, add(b, gate_of(b, c, bias, 0, c->gates), recurrent));
}

static value *initial_state(const cell *c, size_t input, const onncc_type *type)
{
    return c->l->in[input] ? own(c, input, (int)(attr_int(c->l, "layout", 0) != 0))
                           : filled(c->l->b, type, 0);
}

/* Gives the hidden states of all steps, the last hidden state and the last memory. */
static bool run_direction(cell *c, value *x, bool backwards, value **outputs)
{
    builder *b = c->l->b;
    int64_t steps = dim(x, 0);
    onncc_type type = {x->type.dtype, 2, {dim(x, 1), c->hidden}};
    value *projected = project(c, x);
    builder body = subgraph_builder(b);
    value *time = graph_add_input(body.graph, &(onncc_type){.dtype = ONNCC_I64}, NULL);
    time = backwards ? sub(&body, scalar_int(b, steps - 1), time) : time;
    bool remembers = c->gates == 4;
    state old = {graph_add_input(body.graph, &type, NULL),
                 remembers ? graph_add_input(body.graph, &type, NULL) : NULL};
    state next = step(&body, c, gather(&body, projected, time, 0), old);
    value *shown = next.hidden;
    if (c->l->in[LENGTHS]) {
        value *active =
            binary(&body, "less", time, on_axis(b, cast(b, c->l->in[LENGTHS], ONNCC_I64), 0, 2));
        shown = choose(&body, active, shown, scalar_like(b, shown, 0));
        next = (state){choose(&body, active, next.hidden, old.hidden),
                       choose(&body, active, next.memory, old.memory)};
    }
    value *initial[] = {initial_state(c, INITIAL_HIDDEN, &type),
                        remembers ? initial_state(c, INITIAL_CELL, &type) : NULL};
    value *results[] = {next.hidden, remembers ? next.memory : shown, shown};
    const onncc_node *loop = counted_loop(b, &body, steps, (onncc_values){1U + remembers, initial},
                                          (onncc_values){2U + remembers, results});
    if (!loop)
        return false;
    outputs[0] =
        backwards ? flip(b, loop->outputs[2 + remembers], 0) : loop->outputs[2 + remembers];
    outputs[1] = loop->outputs[1];
    outputs[2] = loop->outputs[1 + remembers];
    return true;
}

static value *lower_recurrent(lowering *l)
{
    builder *b = l->b;
    int direction = attr_choice(l, "direction", "forward reverse bidirectional");
    if (direction < 0 || !has_rank(l, l->in[INPUT], 3, 3) || !has_rank(l, l->in[WEIGHTS], 3, 3) ||
        !has_rank(l, l->in[RECURRENCE], 3, 3))
        return NULL;
    bool batch_first = attr_int(l, "layout", 0);
    value *x = widen(b, batch_first ? TRANSPOSE(b, l->in[INPUT], 1, 0, 2) : l->in[INPUT]);
    size_t directions = direction == BOTH ? 2 : 1;
    value *outputs[2][3] = {{0}};
    for (size_t i = 0; i < directions; i++) {
        cell c = {.l = l,
                  .direction = (int64_t)i,
                  .hidden = dim(l->in[RECURRENCE], 2),
                  .gates = is_operator(l, "LSTM")  ? 4
                           : is_operator(l, "GRU") ? 3
                                                   : 1};
        if (!read_activations(&c) || !run_direction(&c, x, i || direction == REVERSE, outputs[i]))
            return NULL;
    }
    for (size_t i = 0; i < 3; i++) {
        value *joined =
            stack(l, (onncc_values){directions, (value *[]){outputs[0][i], outputs[1][i]}}, i == 0);
        l->results[i].tensor =
            cast_like(b, batch_first ? move_axis(b, joined, i ? 1 : 2, 0) : joined, l->in[INPUT]);
    }
    return NULL;
}

#define COMMON \
    "F:activation_alpha F:activation_beta S:activations f:clip s:direction i:hidden_size i:layout"

const rule recurrent_rules[] = {
    {"RNN", 3, 6, 2, lower_recurrent, .attributes = COMMON},
    {"GRU", 3, 6, 2, lower_recurrent, .attributes = COMMON " i:linear_before_reset"},
    {"LSTM", 3, 8, 3, lower_recurrent, .attributes = COMMON " i:input_forget"},
    {0},
};
