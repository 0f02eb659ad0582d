#include "vectorise/statements.h"

#include <string.h>

static const char *const names[VARIABLE_COUNT] = {
    "a0",          "a1",         "b0",     "b1",    "d0",    "d1",     "c0",
    "c1",          "sum0",       "sum1",   "sum2",  "sum3",  "bias0",  "bias1",
    "multipliers", "remainders", "bounds", "wide0", "wide1", "narrow", "product"};
static const char *const unit_names[AIE_AM0] = {"wr0", "wr1", "wr2", "wr3",
                                                "wd0", "wd1", "wc0", "wc1"};
static const char *const element_names[] = {"int8",  "uint8",  "int16", "int32",
                                            "float", "cint16", "acc48", "acc80"};
static const char *const port_names[PORT_COUNT] = {"input", "weights", "odd_weights", "result"};

#define LINE(w, format, ...)                                                                     \
    ((w)->out ? onncc_text_add((w)->out, "%*s" format "\n", 4 * (w)->depth + 4, "", __VA_ARGS__) \
              : (void)0)

/* These are called only within LINE. */

static const char *type_of(const writer *w, int number)
{
    const variable *v = &w->variables[number];
    return onncc_format(w->out->job, "v%d%s", v->lanes, element_names[v->element]);
}

static const char *pointer(const writer *w, int port)
{
    return w->pointers[port]
               ? onncc_format(w->out->job, "%s_%d", port_names[port], w->pointers[port])
               : port_names[port];
}

static const char *buffer_text(const writer *w, const selected *s)
{
    const char *made = NULL;
    if (s->count == 2 && s->parts[0] != NO_VARIABLE && s->parts[1] != NO_VARIABLE)
        return onncc_format(w->out->job, "concat(%s, %s)", names[s->parts[0]], names[s->parts[1]]);
    for (int part = 0; part < s->count; part++) {
        const char *name = s->parts[part] == NO_VARIABLE ? NULL : names[s->parts[part]];
        made = !name           ? made
               : s->count == 1 ? name
               : made          ? onncc_format(w->out->job, "upd_w(%s, %d, %s)", made, part, name)
                      : onncc_format(w->out->job, "%cset_w(%d, %s)", s->count == 2 ? 'x' : 'y',
                                     part, name);
    }
    return made;
}

/* The scheme decides which arguments there are. */
static const char *selection_text(const writer *w, aie_selector by, aie_selection s)
{
    onncc_text out = {.job = w->out->job};
    onncc_text_add(&out, "%d, 0x%08x", s.start, (uint32_t)s.offsets);
    if (by.lanes == AIE_MAX_LANES && by.scheme != AIE_X88 && by.scheme != AIE_Z88)
        onncc_text_add(&out, ", 0x%08x", (uint32_t)(s.offsets >> 32));
    if (by.columns > (by.scheme == AIE_GENERAL ? 1 : 2))
        onncc_text_add(&out, ", %d", s.step);
    if (by.scheme != AIE_GENERAL)
        onncc_text_add(&out, ", 0x%04x", s.square);
    return out.chars;
}

static const char *arguments(const writer *w, const selected *s)
{
    return onncc_format(w->out->job, "%s, %s", buffer_text(w, s),
                        selection_text(w, s->selector, s->selection));
}

void write_declarations(const writer *w, onncc_text *out)
{
    for (int i = 0; i < VARIABLE_COUNT; i++) {
        int pin = w->variables[i].pin;
        if (w->variables[i].is_used && pin == AIE_UNPINNED)
            onncc_text_add(out, "    %s %s;\n", type_of(w, i), names[i]);
        else if (w->variables[i].is_used)
            onncc_text_add(out, "    %s chess_storage(%s) %s;\n", type_of(w, i), unit_names[pin],
                           names[i]);
    }
}

/* Operands */

static aie_place place_of_sum(const writer *w, int sum, sum_part part)
{
    return w->variables[sum].element == AIE_FLOAT ? AIE_IN_FLOAT_SUM
           : part == WHOLE                        ? AIE_IN_BM
                                                  : AIE_IN_AM;
}

static aie_operand sum_operand(const writer *w, int sum, sum_part part)
{
    const aie_value *parts = w->variables[sum].parts;
    return (aie_operand){place_of_sum(w, sum, part),
                         {parts[part == HIGH_HALF], (aie_value)(part == WHOLE ? parts[1] : 0)}};
}

static aie_operand buffer_operand(const writer *w, const selected *s)
{
    aie_operand made = {s->count == 1 ? AIE_IN_Z : s->count == 2 ? AIE_IN_X : AIE_IN_Y, {0}};
    for (int part = 0; part < s->count; part++)
        made.parts[part] =
            (aie_value)(s->parts[part] == NO_VARIABLE ? 0 : w->variables[s->parts[part]].parts[0]);
    return made;
}

static void define(writer *w, int number, sum_part part, aie_op op)
{
    variable *v = &w->variables[number];
    aie_operand result = aie_kernel_add(w->ops, op);
    v->is_used = true;
    v->parts[part == HIGH_HALF] = result.parts[0];
    if (op.result == AIE_IN_BM)
        v->parts[1] = result.parts[1];
    w->ops->ops[w->ops->op_count - 1].pin = v->pin;
}

/* Loops */

void begin_loop(writer *w, char name, int32_t trips, const int32_t *steps, bool is_innermost)
{
    w->loops[w->depth].op = w->ops->op_count;
    for (int i = 0; i < VARIABLE_COUNT; i++)
        memcpy(w->loops[w->depth].parts[i], w->variables[i].parts, sizeof w->variables[i].parts);
    memcpy(w->loops[w->depth].pointers, w->pointers, sizeof w->pointers);
    aie_kernel_add(w->ops, (aie_op){AIE_LOOP, .trips = trips, .asks_to_fold = is_innermost});
    LINE(w, "for (int %c = 0; %c < %d; %c++)%s chess_loop_range(%d, %d) {", name, name, trips, name,
         is_innermost ? " chess_prepare_for_pipelining" : "", trips, trips);
    w->depth++;
    for (int port = 0; port < PORT_COUNT; port++) {
        if (!steps[port])
            continue;
        LINE(w, "%sint8 *%s_%d = %s + %c * %d;", port == RESULT_PORT ? "" : "const ",
             port_names[port], w->depth, pointer(w, port), name, steps[port]);
        w->pointers[port] = w->depth;
    }
}

static bool is_read_since(const aie_kernel *k, int first_op, aie_value wanted)
{
    for (const aie_op *op = k->ops + first_op; op < k->ops + k->op_count; op++)
        for (const aie_operand *in = op->inputs; in < op->inputs + AIE_INPUTS; in++)
            for (int part = 0; part < aie_place_parts(in->place); part++)
                if (in->parts[part] == wanted)
                    return true;
    return false;
}

void end_loop(writer *w)
{
    w->depth--;
    for (int i = 0; i < 2 * VARIABLE_COUNT; i++) {
        aie_value before = w->loops[w->depth].parts[i / 2][i % 2];
        aie_value after = w->variables[i / 2].parts[i % 2];
        if (before && before != after && is_read_since(w->ops, w->loops[w->depth].op, before))
            aie_kernel_join(w->ops, before, after);
    }
    memcpy(w->pointers, w->loops[w->depth].pointers, sizeof w->pointers);
    aie_kernel_add(w->ops, (aie_op){.kind = AIE_END});
    LINE(w, "%c", '}');
}

/* Memory */

void load(writer *w, int to, int port, int32_t address)
{
    int32_t buffers = w->body->at->schedule->weight_buffers;
    if (port == WEIGHTS_PORT) {
        port += address / AIE_REGISTER_BYTES % buffers;
        address = address / AIE_REGISTER_BYTES / buffers * AIE_REGISTER_BYTES;
    }
    define(w, to, WHOLE, (aie_op){AIE_LOAD, AIE_IN_W, .port = port, .address = address});
    LINE(w, "%s = *(const %s *)(%s + %d);", names[to], type_of(w, to), pointer(w, port), address);
}

void store(writer *w, int from, int32_t address)
{
    aie_kernel_add(w->ops,
                   (aie_op){AIE_STORE, .inputs[AIE_X] = {AIE_IN_W, {w->variables[from].parts[0]}},
                            .port = RESULT_PORT, .address = address});
    LINE(w, "*(%s *)(%s + %d) = %s;", type_of(w, from), pointer(w, RESULT_PORT), address,
         names[from]);
}

/* Arithmetic */

void clear(writer *w, int sum)
{
    bool is_float = w->variables[sum].element == AIE_FLOAT;
    define(w, sum, WHOLE, (aie_op){AIE_MOVE, .result = is_float ? AIE_IN_W : AIE_IN_BM});
    LINE(w, "%s = null_%s();", names[sum], type_of(w, sum));
}

void multiply(writer *w, int sum, bool adds, const selected *x, const selected *z)
{
    static const char *const calls[][2] = {[AIE_FLOAT] = {"fpmul", "fpmac"},
                                           [AIE_ACC48] = {"mul16", "mac16"},
                                           [AIE_ACC80] = {"lmul8", "lmac8"}};
    aie_element element = w->variables[sum].element;
    aie_op op = {
        .kind = element == AIE_FLOAT ? AIE_FLOAT_OP : AIE_MULTIPLY,
        .result = place_of_sum(w, sum, WHOLE),
        .inputs = {[AIE_X] = buffer_operand(w, x), [AIE_Z] = buffer_operand(w, z)},
        .x = x->selection,
        .z = z->selection
    };
    if (adds)
        op.inputs[AIE_SUM] = sum_operand(w, sum, WHOLE);
    define(w, sum, WHOLE, op);
    LINE(w, "%s = %s(%s%s%s, %s);", names[sum], calls[element][adds], adds ? names[sum] : "",
         adds ? ", " : "", arguments(w, x), arguments(w, z));
}

void widen(writer *w, int sum, sum_part part, int from, int shift)
{
    define(w, sum, part,
           (aie_op){AIE_UPS, place_of_sum(w, sum, part),
                    .inputs[AIE_X] = {AIE_IN_W, {w->variables[from].parts[0]}}});
    if (part == WHOLE)
        LINE(w, "%s = %sups(%s, %d);", names[sum],
             w->variables[sum].element == AIE_ACC80 ? "l" : "", names[from], shift);
    else
        LINE(w, "%s = upd_%s(%s, ups(%s, %d));", names[sum], part == LOW_HALF ? "lo" : "hi",
             part == LOW_HALF ? "undef_v16acc48()" : names[sum], names[from], shift);
}

void narrow(writer *w, int to, int sum, sum_part part, const char *shift)
{
    aie_element element = w->variables[to].element;
    define(w, to, WHOLE, (aie_op){AIE_SRS, AIE_IN_W, .inputs[AIE_X] = sum_operand(w, sum, part)});
    if (part == WHOLE)
        LINE(w, "%s = %ssrs(%s, %s);", names[to],
             element == AIE_INT8    ? "b"
             : element == AIE_UINT8 ? "ub"
                                    : "",
             names[sum], shift);
    else
        LINE(w, "%s = lsrs(ext_%s(%s), %s);", names[to], part == LOW_HALF ? "lo" : "hi", names[sum],
             shift);
}

void bound(writer *w, int number, int element)
{
    const variable *v = &w->variables[number];
    const char *own = names[number];
    const char *name = element == UPPER_BOUND ? "min" : "max";
    if (v->element == AIE_FLOAT) {
        selected x = {2, {BOUNDS, NO_VARIABLE}, {AIE_GENERAL, v->lanes, 1}, {.start = element}};
        define(w, number, WHOLE,
               (aie_op){AIE_FLOAT_OP,
                        AIE_IN_FLOAT_SUM,
                        {sum_operand(w, number, WHOLE), buffer_operand(w, &x)},
                        .x = x.selection});
        LINE(w, "%s = fp%s(%s, %s);", own, name, own, arguments(w, &x));
        return;
    }
    bool is_short = v->element == AIE_INT16;
    selected x = {
        2,
        {number, BOUNDS},
        {is_short ? AIE_X16 : AIE_GENERAL, AIE_MAX_LANES, is_short ? 2 : 1},
        {0, is_short ? 0x0e0c0a0806040200 : 0xfedcba9876543210, 0, is_short ? 0x3210 : 0}};
    aie_selection limit = {.start = v->lanes + element};
    define(w, number, WHOLE,
           (aie_op){AIE_LANEWISE, AIE_IN_XC_OR_XD, .inputs[AIE_X] = buffer_operand(w, &x),
                    .x = x.selection, .z = limit});
    LINE(w, "%s = ext_w(%s%d(%s, %s), 0);", own, name, 2 * v->lanes, arguments(w, &x),
         selection_text(w, x.selector, limit));
}
