/* Giving each instruction its cycle.
 *
 * The pipeline is exposed: a result lands a fixed time after its instruction, and the old contents
 * can be read until then. With the order in each slot fixed, every rule says that something happens
 * no earlier than something else. So a loop's trips can start every `period` cycles exactly if
 * scheduling the body after its own end, moved back by that much, comes to rest. */
#include "aie_vliw.h"

enum { LOAD_A, LOAD_B, STORE, VECTOR, MOVE_0, MOVE_1, FIRST_PORT, SLOTS = FIRST_PORT + AIE_PORTS };
enum { REGISTERS = 32 };

/* A branch has five delay slots, which are left empty. A loop sets three registers. */
enum { BRANCH_CYCLES = 6, LOOP_SETUP_CYCLES = 2, SETTLING_ROUNDS = 12 };

static const struct {
    uint8_t slot, latency, latency_to_sum;
} kinds[] = {
    [AIE_LOAD] = {LOAD_A, 8, 8},     [AIE_STORE] = {STORE, 0, 0},
    [AIE_MULTIPLY] = {VECTOR, 6, 1}, [AIE_FLOAT_OP] = {VECTOR, 6, 2},
    [AIE_LANEWISE] = {VECTOR, 2, 2}, [AIE_SRS] = {MOVE_0, 3, 3},
    [AIE_UPS] = {MOVE_1, 3, 3},      [AIE_MOVE] = {MOVE_0, 1, 1},
    [AIE_CONSTANT] = {MOVE_1, 1, 1},
};

/* The earliest cycle for each thing. */
enum {
    READABLE = 0,
    SUMMABLE = READABLE + REGISTERS,
    WRITABLE = SUMMABLE + REGISTERS, /* for a result to land */
    FREE = WRITABLE + REGISTERS,     /* slots */
    BEGIN = FREE + SLOTS,            /* of the block */
    LIMITS
};

typedef struct {
    int32_t at[LIMITS];
    int32_t end; /* after the last instruction */
} clock;

typedef struct {
    aie_instruction *first, *end;
    uint8_t load_slots[AIE_PORTS];
} block;

static int32_t later(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH_BIT(unit, bits)                                                              \
    for (uint32_t rest = (bits), unit; rest && (unit = (uint32_t)__builtin_ctz(rest), 1); \
         rest &= rest - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

static void issue(const block *b, aie_instruction *in, clock *c)
{
    int latency = kinds[in->kind].latency;
    int32_t *slot =
        &c->at[FREE + (in->kind == AIE_LOAD ? b->load_slots[in->port] : kinds[in->kind].slot)];
    int32_t *port = in->kind <= AIE_STORE ? &c->at[FREE + FIRST_PORT + in->port] : slot;
    int32_t time = later(c->at[BEGIN], later(*slot, *port));
    EACH_BIT (unit, in->reads)
        time = later(time, c->at[(in->sums >> unit & 1 ? SUMMABLE : READABLE) + unit]);
    EACH_BIT (unit, in->writes)
        time = later(time, c->at[WRITABLE + unit] - latency);
    EACH_BIT (unit, in->reads)
        c->at[WRITABLE + unit] = later(c->at[WRITABLE + unit], time + 1);
    EACH_BIT (unit, in->writes) {
        c->at[READABLE + unit] = time + latency;
        c->at[SUMMABLE + unit] = time + kinds[in->kind].latency_to_sum;
        c->at[WRITABLE + unit] = time + latency + 1;
    }
    *slot = *port = time + 1;
    c->end = later(c->end, time + 1);
    in->time = time;
}

/* The busiest pointers get a load slot each. */
static block block_of(aie_instruction *first, aie_instruction *end)
{
    block b = {first, end, {0}};
    int loads[AIE_PORTS] = {0};
    int burdens[2] = {0};
    for (const aie_instruction *in = first; in < end; in++)
        loads[in->port] += in->kind == AIE_LOAD;
    for (int round = 0; round < AIE_PORTS; round++) {
        int port = 0;
        for (int other = 1; other < AIE_PORTS; other++)
            port = loads[other] > loads[port] ? other : port;
        b.load_slots[port] = burdens[LOAD_B] < burdens[LOAD_A] ? LOAD_B : LOAD_A;
        burdens[b.load_slots[port]] += loads[port];
        loads[port] = -1;
    }
    return b;
}

/* Unless it is folded, what follows it waits for its last instruction. */
static clock run(const block *b, clock c, bool is_folded)
{
    for (aie_instruction *in = b->first; in < b->end; in++)
        issue(b, in, &c);
    c.at[BEGIN] = is_folded ? c.at[BEGIN] : later(c.end, c.at[BEGIN]);
    return c;
}

/* If it can, schedules the first trip so that the rest follow at this period. */
static bool settles(const block *b, clock *c, int32_t period, bool is_folded)
{
    clock start = *c;
    for (int round = 0; round < SETTLING_ROUNDS; round++) {
        clock after = run(b, start, is_folded);
        bool has_moved = false;
        for (int i = 0; i < LIMITS; i++) {
            has_moved |= after.at[i] - period > start.at[i];
            start.at[i] = later(start.at[i], after.at[i] - period);
        }
        if (!has_moved) {
            *c = after;
            return true;
        }
    }
    return false;
}

typedef struct {
    aie_kernel *k;
    int fold_limit;
    int64_t longest; /* of the innermost loops */
    int64_t instructions;
} scheduler;

/* Returns the cycles of all trips but the first, which the clock does not count. */
static int64_t fold_loop(scheduler *s, aie_instruction *loop, clock *c)
{
    const aie_op *op = &s->k->ops[loop->op];
    block b = block_of(loop + 1, &s->k->instructions[loop->end]);
    int32_t begin = c->at[BEGIN];
    bool is_folded = op->asks_to_fold && run(&b, *c, false).end - begin <= s->fold_limit;
    clock warm = run(&b, run(&b, *c, is_folded), is_folded);
    int32_t rate = (run(&b, run(&b, warm, is_folded), is_folded).end - warm.end) / 2;
    for (loop->period = later(rate - 1, 1); !settles(&b, c, loop->period, is_folded);)
        loop->period++;
    for (aie_instruction *in = b.first; in < b.end; in++)
        in->time -= begin;
    c->at[BEGIN] = c->end = later(c->end, begin + loop->period);
    /* The code that fills the pipeline, and that which drains it. */
    s->instructions += c->end - begin - loop->period;
    int64_t cycles = (int64_t)op->trips * loop->period;
    s->k->timing.period = cycles > s->longest ? loop->period : s->k->timing.period;
    s->longest = cycles > s->longest ? cycles : s->longest;
    return cycles - loop->period;
}

static int32_t drained(const clock *c, int32_t earliest)
{
    for (int unit = 0; unit < REGISTERS; unit++)
        earliest = later(earliest, c->at[READABLE + unit]);
    return earliest;
}

static aie_instruction *next_loop(aie_instruction *in, const aie_instruction *end)
{
    while (in < end && in->kind != AIE_LOOP)
        in++;
    return in;
}

/* Returns the cycles of a function or of an outer loop's trip, which ends with a branch. */
static int64_t run_sequence(scheduler *s, aie_instruction *in, aie_instruction *end, int32_t begin)
{
    clock c = {.at[BEGIN] = begin, .end = begin};
    int64_t uncounted = 0;
    for (;;) {
        aie_instruction *loop = next_loop(in, end);
        block b = block_of(in, loop);
        c = run(&b, c, false);
        for (; in < loop; in++)
            in->time += (int32_t)uncounted;
        if (loop == end)
            break;
        in = &s->k->instructions[loop->end];
        bool is_innermost = next_loop(loop + 1, in) == in;
        c.at[BEGIN] += LOOP_SETUP_CYCLES;
        c.at[BEGIN] = c.end = is_innermost ? c.at[BEGIN] : drained(&c, c.at[BEGIN]);
        loop->time = (int32_t)(c.end + uncounted);
        if (is_innermost) {
            uncounted += fold_loop(s, loop, &c);
        } else {
            int64_t period = run_sequence(s, loop + 1, in, 0);
            loop->period = (int32_t)period;
            uncounted += period * s->k->ops[loop->op].trips;
        }
        in++;
    }
    int32_t length = drained(&c, c.at[BEGIN] + BRANCH_CYCLES);
    s->instructions += length;
    return length + uncounted;
}

void aie_pipeline(aie_kernel *k, int first_moves, int fold_limit)
{
    scheduler s = {k, fold_limit, 0, 0};
    aie_instruction *end = k->instructions + k->instruction_count;
    k->timing.cycles =
        BRANCH_CYCLES + run_sequence(&s, k->instructions, end, (first_moves + 1) / 2);
    k->timing.bytes = (int32_t)s.instructions * AIE_INSTRUCTION_BYTES;
}
