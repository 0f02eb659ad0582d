/* The scalar registers that vector operations name: configurations, starts and pointer steps.
 *
 * If a file has room for all its constants, they are set once. Otherwise the most used ones are,
 * and each other is moved into a register that its kind of argument keeps for the purpose. */
#include <string.h>

#include "aie_vliw.h"

enum { CONFIGURATIONS, STARTS, MODIFIERS, FILES };
enum { X_OFFSETS, Z_OFFSETS, MODE, X_START, POINTER_STEP, ARGUMENTS = POINTER_STEP + AIE_PORTS };
enum { MAX_DISTINCT = 64 };

/* Loop counters take the other four of r0 to r15. */
static const struct {
    int registers, kept, moves;
} files[FILES] = {[CONFIGURATIONS] = {8, 3, 2}, [STARTS] = {12, 1, 1}, [MODIFIERS] = {8, 4, 1}};

typedef struct {
    int argument;
    uint64_t number;
} constant;

typedef struct {
    int count;
    uint64_t numbers[MAX_DISTINCT];
    double uses[MAX_DISTINCT];
} census;

static int file_of(int argument)
{
    return argument < X_START ? CONFIGURATIONS : argument == X_START ? STARTS : MODIFIERS;
}

/* An access leaves its pointer at the next. `ahead` has the next address for each port. */
static int constants_of(const aie_kernel *k, const aie_instruction *in, int32_t *ahead,
                        constant *found)
{
    const aie_op *op = in->op < 0 ? NULL : &k->ops[in->op];
    if (op && (op->kind == AIE_LOAD || op->kind == AIE_STORE)) {
        found[0] = (constant){POINTER_STEP + op->port, (uint32_t)(ahead[op->port] - op->address)};
        ahead[op->port] = op->address;
        return 1;
    }
    if (!op || op->kind < AIE_MULTIPLY || op->kind > AIE_LANEWISE)
        return 0;
    uint64_t steps = (uint64_t)(uint8_t)op->x.step << 8 | (uint8_t)op->z.step;
    found[0] = (constant){X_OFFSETS, op->x.offsets};
    found[1] = (constant){Z_OFFSETS, op->z.offsets};
    found[2] = (constant){
        MODE, ~((uint64_t)op->kind << 48 | steps << 32 | op->x.square << 16 | op->z.square)};
    found[3] = (constant){X_START, (uint32_t)op->x.start};
    return 4;
}

static int position_of(const census *c, uint64_t number)
{
    int i = 0;
    while (i < c->count && c->numbers[i] != number)
        i++;
    return i;
}

static void take_census(const aie_kernel *k, census *all)
{
    int32_t ahead[AIE_PORTS] = {0};
    double times = 1;
    for (const aie_instruction *in = k->instructions + k->instruction_count;
         in-- > k->instructions;) {
        constant found[4];
        times *= in->kind == AIE_END ? 8 : in->kind == AIE_LOOP ? 1.0 / 8 : 1;
        for (int i = constants_of(k, in, ahead, found); i-- > 0;) {
            census *c = &all[file_of(found[i].argument)];
            int at = position_of(c, found[i].number);
            if (at == MAX_DISTINCT)
                continue;
            c->count += at == c->count;
            c->numbers[at] = found[i].number;
            c->uses[at] += times;
        }
    }
}

static void keep_most_used(census *c, int room)
{
    while (c->count > room) {
        int least = 0;
        for (int i = 1; i < c->count; i++)
            least = c->uses[i] < c->uses[least] ? i : least;
        c->count--;
        c->numbers[least] = c->numbers[c->count];
        c->uses[least] = c->uses[c->count];
    }
}

/* Each half of such a register is a unit of its own, after the vector ones. */
static uint32_t unit_bit(int argument, int half)
{
    return 1U << (AIE_UNITS + (argument < X_START ? 2 * argument + half : argument + X_START));
}

/* The instructions are written again from the last, at the far end of their array. */
static void insert_moves(aie_kernel *k, const census *resident)
{
    aie_instruction *const end = k->instructions + 2 * AIE_MAX_OPS;
    aie_instruction *to = end;
    int32_t ahead[AIE_PORTS] = {0};
    int ends[AIE_MAX_DEPTH] = {0};
    int depth = 0;
    for (const aie_instruction *in = k->instructions + k->instruction_count;
         in-- > k->instructions;) {
        constant found[4];
        if ((k->is_too_long |= to - in < 10))
            return;
        aie_instruction *user = --to;
        *user = *in;
        if (in->kind == AIE_END)
            ends[depth++] = (int)(end - user);
        if (in->kind == AIE_LOOP && depth > 0)
            user->end = ends[--depth];
        for (int i = constants_of(k, in, ahead, found); i-- > 0;) {
            int file = file_of(found[i].argument);
            bool is_resident = position_of(&resident[file], found[i].number) < resident[file].count;
            for (int half = 0; !is_resident && half < files[file].moves; half++) {
                *--to = (aie_instruction){AIE_CONSTANT, -1,
                                          .writes = unit_bit(found[i].argument, half)};
                user->reads |= to->writes;
            }
        }
    }
    k->instruction_count = (int)(end - to);
    memmove(k->instructions, to, (size_t)k->instruction_count * sizeof *to);
    for (int i = 0; i < k->instruction_count; i++)
        if (k->instructions[i].kind == AIE_LOOP)
            k->instructions[i].end = k->instruction_count - k->instructions[i].end;
}

int aie_add_constants(aie_kernel *k)
{
    census all[FILES] = {{0}};
    take_census(k, all);
    int moves = 0;
    bool overflows = false;
    for (int file = 0; file < FILES; file++) {
        if (all[file].count > files[file].registers) {
            keep_most_used(&all[file], files[file].registers - files[file].kept);
            overflows = true;
        }
        moves += all[file].count * files[file].moves;
    }
    if (overflows)
        insert_moves(k, all);
    return moves;
}
