/* Allocating the vector registers and accumulators, in the order of the source.
 *
 * A result goes where its first user will want it. An operand that lies elsewhere is moved, and
 * what stands in the way is moved or spilled. A loop ends with each variable where it began. */
#include <limits.h>
#include <string.h>

#include "aie_vliw.h"

enum { NEVER = -1, NO_MENTION = -1 };

/* What a choice of registers costs. A register that has been idle longest breaks ties. */
enum { AGE_LIMIT = 1000, MOVE_COST = 4 * AGE_LIMIT, EVICTION_COST = 2 * MOVE_COST };

typedef struct {
    int count;
    uint8_t units[8][4];
} choices;

static const choices choices_for[] = {
    [AIE_IN_W] = {8, {{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}}},
    [AIE_IN_X] = {2, {{AIE_WR0, AIE_WR1}, {AIE_WD0, AIE_WD1}}},
    [AIE_IN_Y] = {2, {{AIE_WR0, AIE_WR1, AIE_WR2, AIE_WR3}, {AIE_WD0, AIE_WD1, AIE_WR2, AIE_WR3}}},
    [AIE_IN_Z] = {2, {{AIE_WC0}, {AIE_WC1}}},
    [AIE_IN_FLOAT_SUM] = {4, {{AIE_WR2}, {AIE_WR3}, {AIE_WD0}, {AIE_WD1}}},
    [AIE_IN_XC_OR_XD] = {2, {{AIE_WC0, AIE_WC1}, {AIE_WD0, AIE_WD1}}},
    [AIE_IN_AM] = {8, {{8}, {9}, {10}, {11}, {12}, {13}, {14}, {15}}},
    [AIE_IN_BM] = {4, {{8, 9}, {10, 11}, {12, 13}, {14, 15}}},
};

typedef struct {
    int begin, end, instruction;
    aie_value homes[AIE_UNITS];
} loop;

typedef struct {
    aie_kernel *k;
    int now; /* the operation */
    aie_value holders[AIE_UNITS];
    int touched[AIE_UNITS];
    uint32_t locked;
    loop loops[AIE_MAX_DEPTH];
    int depth;
} allocator;

/* Lifetimes */

static void mention(aie_kernel *k, int *count, aie_value variable, int op, bool is_use)
{
    if (!variable)
        return;
    k->mentions[*count].op = op;
    k->mentions[*count].is_use = is_use;
    k->mentions[*count].next = k->variables[variable].first;
    k->variables[variable].first = (*count)++;
}

static void list_mentions(aie_kernel *k)
{
    int count = 0;
    for (int value = 0; value <= 2 * k->op_count; value++) {
        k->variables[value].first = NO_MENTION;
        k->variables[value].is_spilled = false;
    }
    for (int i = k->op_count - 1; i >= 0; i--) {
        const aie_op *op = &k->ops[i];
        for (int part = 0; part < aie_place_parts(op->result); part++)
            mention(k, &count, k->joined[aie_result_of(i, part)], i, false);
        for (const aie_operand *in = op->inputs; in < op->inputs + AIE_INPUTS; in++)
            for (int part = 0; part < aie_place_parts(in->place); part++)
                mention(k, &count, in->parts[part], i, true);
    }
}

static int mention_after(const aie_kernel *k, aie_value variable, int op)
{
    int m = k->variables[variable].first;
    while (m != NO_MENTION && k->mentions[m].op <= op)
        m = k->mentions[m].next;
    return m;
}

/* The next operation that reads what the variable holds after `op`, perhaps on a later trip. */
static int next_use(const allocator *a, aie_value variable, int op)
{
    const aie_kernel *k = a->k;
    int next = variable ? mention_after(k, variable, op) : NO_MENTION;
    for (int depth = a->depth - 1; variable && depth >= 0; depth--) {
        const loop *l = &a->loops[depth];
        if (next != NO_MENTION && k->mentions[next].op < l->end)
            break;
        int again = mention_after(k, variable, l->begin);
        if (again != NO_MENTION && k->mentions[again].op < l->end && k->mentions[again].is_use)
            return k->mentions[again].op;
    }
    return next != NO_MENTION && k->mentions[next].is_use ? k->mentions[next].op : NEVER;
}

static int other_unit_of(const allocator *a, aie_value variable, uint32_t excluded)
{
    for (int unit = 0; unit < AIE_UNITS; unit++)
        if (a->holders[unit] == variable && !(excluded >> unit & 1))
            return unit;
    return -1;
}

/* Whether the register has the only copy of something that is read after `op`. */
static bool is_needed(const allocator *a, int unit, int op)
{
    return next_use(a, a->holders[unit], op) != NEVER &&
           other_unit_of(a, a->holders[unit], 1U << unit) < 0;
}

/* Moving */

static aie_instruction *add(allocator *a, aie_instruction instruction)
{
    aie_kernel *k = a->k;
    k->is_too_long |= k->instruction_count == AIE_MAX_OPS;
    k->instruction_count += !k->is_too_long;
    for (int unit = 0; unit < AIE_UNITS; unit++)
        if ((instruction.reads | instruction.writes) >> unit & 1)
            a->touched[unit] = k->instruction_count;
    k->instructions[k->instruction_count - 1] = instruction;
    return &k->instructions[k->instruction_count - 1];
}

/* An accumulator takes two accesses. */
static void access_stack(allocator *a, aie_kind kind, int unit)
{
    uint32_t bit = 1U << unit;
    for (int i = 0; i <= (unit >= AIE_AM0); i++)
        add(a, (aie_instruction){kind, -1, AIE_STACK_PORT, .reads = kind == AIE_STORE ? bit : 0,
                                 .writes = kind == AIE_LOAD ? bit : 0});
    a->k->timing.spills += kind == AIE_STORE;
}

static void copy(allocator *a, int to, int from)
{
    add(a, (aie_instruction){AIE_MOVE, -1, .reads = 1U << from, .writes = 1U << to});
    a->holders[to] = a->holders[from];
    a->k->timing.moves++;
}

/* Saves what the register holds, if that is read after `op`. */
static void vacate(allocator *a, int unit, int op)
{
    if (!is_needed(a, unit, op))
        return;
    int first = unit < AIE_AM0 ? 0 : AIE_AM0;
    for (int other = first; other < first + AIE_AM0; other++) {
        if (other != unit && !(a->locked >> other & 1) && !is_needed(a, other, a->now - 1)) {
            copy(a, other, unit);
            return;
        }
    }
    if (!a->k->variables[a->holders[unit]].is_spilled)
        access_stack(a, AIE_STORE, unit);
    a->k->variables[a->holders[unit]].is_spilled = true;
}

static void bring(allocator *a, aie_value variable, int unit)
{
    if (a->holders[unit] == variable)
        return;
    vacate(a, unit, a->now - 1);
    int from = other_unit_of(a, variable, 0);
    if (from >= 0)
        copy(a, unit, from);
    else
        access_stack(a, AIE_LOAD, unit);
    a->holders[unit] = variable;
}

/* Choosing */

/* Of having the operand's parts in these registers, by the time that operation `when` reads it. */
static int gathering_cost(const allocator *a, const aie_operand *in, const uint8_t *units, int when)
{
    int cost = 0;
    for (int part = 0; part < aie_place_parts(in->place); part++)
        if (in->parts[part] && a->holders[units[part]] != in->parts[part])
            cost += (other_unit_of(a, in->parts[part], 0) >= 0 ? MOVE_COST : 0) +
                    (is_needed(a, units[part], when - 1) ? EVICTION_COST : 0);
    return cost;
}

/* Returns the operand's registers. */
static const uint8_t *gather(allocator *a, const aie_operand *in, uint32_t *bits)
{
    const choices *all = &choices_for[in->place];
    const uint8_t *best = all->units[0];
    int least = INT_MAX;
    for (int i = 0; i < all->count && least > 0; i++) {
        int cost = gathering_cost(a, in, all->units[i], a->now);
        for (int part = 0; part < aie_place_parts(in->place); part++)
            if (in->parts[part] && a->holders[all->units[i][part]] != in->parts[part])
                cost += a->locked >> all->units[i][part] & 1 ? 16 * EVICTION_COST : 1;
        best = cost < least ? all->units[i] : best;
        least = cost < least ? cost : least;
    }
    for (int part = 0; part < aie_place_parts(in->place); part++)
        *bits |= in->parts[part] ? 1U << best[part] : 0;
    a->locked |= *bits;
    for (int part = 0; part < aie_place_parts(in->place); part++)
        if (in->parts[part])
            bring(a, in->parts[part], best[part]);
    return best;
}

/* Of the moves that the variable's next user would need if it were defined in this register. */
static int misplacement(const allocator *a, aie_value variable, int unit)
{
    for (int depth = a->depth - 1; depth >= 0; depth--)
        for (int home = 0; home < AIE_UNITS; home++)
            if (a->loops[depth].homes[home] == variable)
                return home == unit ? 0 : MOVE_COST;
    int user = next_use(a, variable, a->now);
    int least = user == NEVER ? 0 : 4 * EVICTION_COST;
    for (int i = 0; user != NEVER && i < AIE_INPUTS; i++) {
        const aie_operand *in = &a->k->ops[user].inputs[i];
        const choices *all = &choices_for[in->place];
        for (int part = 0; part < aie_place_parts(in->place); part++) {
            for (int j = 0; in->parts[part] == variable && j < all->count; j++) {
                int cost = gathering_cost(a, in, all->units[j], user) +
                           (all->units[j][part] == unit ? 0 : MOVE_COST);
                least = cost < least ? cost : least;
            }
        }
    }
    return least;
}

static const uint8_t *choose_result(const allocator *a, const aie_op *op)
{
    const choices *all = &choices_for[op->result];
    const uint8_t *best = all->units[0];
    int least = INT_MAX;
    for (int i = 0; i < all->count; i++)
        if (all->units[i][0] == op->pin)
            return all->units[i];
    for (int i = 0; i < all->count; i++) {
        int cost = 0;
        for (int part = 0; part < aie_place_parts(op->result); part++) {
            int unit = all->units[i][part];
            int age = a->k->instruction_count - a->touched[unit];
            aie_value variable = a->k->joined[aie_result_of(a->now, part)];
            cost += misplacement(a, variable, unit) + (age < AGE_LIMIT ? AGE_LIMIT - age : 0);
            cost += a->holders[unit] != variable && is_needed(a, unit, a->now) ? EVICTION_COST : 0;
        }
        best = cost < least ? all->units[i] : best;
        least = cost < least ? cost : least;
    }
    return best;
}

/* Operations */

static void allocate_operation(allocator *a, const aie_op *op)
{
    aie_instruction made = {op->kind, a->now, .port = op->port};
    const aie_value *results = &a->k->joined[aie_result_of(a->now, 0)];
    if (op->kind == AIE_SRS && next_use(a, results[0], a->now) == NEVER)
        return;
    const uint8_t *units =
        op->inputs[AIE_SUM].place ? gather(a, &op->inputs[AIE_SUM], &made.sums) : NULL;
    made.reads = made.sums;
    for (int i = AIE_X; i < AIE_INPUTS; i++)
        if (op->inputs[i].place)
            gather(a, &op->inputs[i], &made.reads);
    units = units || !op->result ? units : choose_result(a, op);
    int parts = units ? aie_place_parts(op->result) : 0;
    for (int part = 0; part < parts; part++)
        made.writes |= 1U << units[part];
    a->locked |= made.writes;
    for (int part = 0; part < parts; part++)
        if (a->holders[units[part]] != results[part])
            vacate(a, units[part], a->now);
    add(a, made);
    for (int part = 0; part < parts; part++) {
        for (int stale; (stale = other_unit_of(a, results[part], 0)) >= 0;)
            a->holders[stale] = 0;
        a->holders[units[part]] = results[part];
        if (a->k->variables[results[part]].is_spilled)
            access_stack(a, AIE_STORE, units[part]);
    }
}

static void begin_loop(allocator *a)
{
    loop *l = &a->loops[a->depth];
    *l = (loop){.begin = a->now, .end = a->now, .instruction = a->k->instruction_count};
    for (int open = 1; open > 0;) {
        aie_kind kind = a->k->ops[++l->end].kind;
        open += (kind == AIE_LOOP) - (kind == AIE_END);
    }
    for (int unit = 0; unit < AIE_UNITS; unit++)
        if (next_use(a, a->holders[unit], a->now) == NEVER)
            a->holders[unit] = 0;
    memcpy(l->homes, a->holders, sizeof l->homes);
    add(a, (aie_instruction){AIE_LOOP, .op = a->now});
    a->depth++;
}

static void end_loop(allocator *a)
{
    const loop *l = &a->loops[a->depth - 1];
    for (int unit = 0; unit < AIE_UNITS; unit++) {
        a->locked |= l->homes[unit] ? 1U << unit : 0;
        if (l->homes[unit])
            bring(a, l->homes[unit], unit);
    }
    a->k->instructions[l->instruction].end = a->k->instruction_count;
    add(a, (aie_instruction){AIE_END, .op = a->now});
    a->depth--;
}

void aie_allocate(aie_kernel *k)
{
    allocator a = {.k = k};
    list_mentions(k);
    for (; a.now < k->op_count && !k->is_too_long; a.now++) {
        a.locked = 0;
        if (k->ops[a.now].kind == AIE_LOOP)
            begin_loop(&a);
        else if (k->ops[a.now].kind == AIE_END)
            end_loop(&a);
        else
            allocate_operation(&a, &k->ops[a.now]);
    }
}
