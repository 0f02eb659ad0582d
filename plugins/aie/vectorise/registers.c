/* Merging loads into registers.
 *
 * The registers of one side are a cache of aligned loads. A call selects from what is there if it
 * can. Otherwise its loads go wherever a selection exists, and they delay it least and evict least.
 * What a trip leaves, and the next would load again, is carried over. */
#include <limits.h>
#include <string.h>

#include "vectorise/vectorise.h"

enum { HORIZON = 64, LONG_AGO = -1000, CARRYING_ATTEMPTS = 4 };
enum {
    AGE_LIMIT = 32,
    RELOAD_COST = 4 * HORIZON,
    LOAD_COST = 2 * RELOAD_COST,
    STALL_COST = 2 * LOAD_COST
};

typedef struct {
    int part_count;
    uint8_t units[MAX_PARTS];
} buffer;

static const buffer z_buffers[] = {{1, {AIE_WC0}}, {1, {AIE_WC1}}, {0}};
static const buffer x_buffers[] = {{2, {AIE_WR0, AIE_WR1}},
                                   {2, {AIE_WD0, AIE_WD1}},
                                   {4, {AIE_WR0, AIE_WR1, AIE_WR2, AIE_WR3}},
                                   {4, {AIE_WD0, AIE_WD1, AIE_WR2, AIE_WR3}},
                                   {0}};

/* Covers */

/* The aligned 16 bytes that it touches, in order. Returns how many, or 0 for too many. */
static int list_pieces(const side *s, const demand *d, int32_t *pieces)
{
    int count = 0;
    for (int i = 0; i < d->count * s->selector.lanes; i++) {
        int32_t piece =
            (d->base + d->columns[i / s->selector.lanes] + s->lanes[i % s->selector.lanes]) &
            -AIE_ACCESS_ALIGNMENT;
        int at = count;
        while (at > 0 && pieces[at - 1] > piece)
            at--;
        if (at > 0 && pieces[at - 1] == piece)
            continue;
        if (count == MAX_PIECES)
            return 0;
        memmove(pieces + at + 1, pieces + at, (size_t)(count++ - at) * sizeof *pieces);
        pieces[at] = piece;
    }
    return count;
}

static bool cover_pieces(const int32_t *pieces, int count, int32_t alignment, int room, cover *c)
{
    c->count = 0;
    for (int i = 0; i < count; i++) {
        if (c->count > 0 && pieces[i] < c->addresses[c->count - 1] + AIE_REGISTER_BYTES)
            continue;
        if (c->count == room)
            return false;
        c->addresses[c->count++] = pieces[i] & -alignment;
    }
    return count > 0;
}

/* Loads on a grid of whole registers serve the most calls. A lone register is better begun at the
 * first element, since windows slide upwards. */
bool find_cover(const side *s, const demand *d, bool keeps_to_grid, cover *found)
{
    int32_t pieces[MAX_PIECES];
    int count = list_pieces(s, d, pieces);
    int room = s->is_z ? 1 : MAX_PARTS;
    return ((keeps_to_grid || !s->is_z) &&
            cover_pieces(pieces, count, AIE_REGISTER_BYTES, room, found)) ||
           cover_pieces(pieces, count, AIE_ACCESS_ALIGNMENT, room, found);
}

/* `parts` has the address of each part of a buffer. Returns a bit for each that is read, or 0. */
static unsigned select_from(const side *s, const demand *d, const int32_t *parts, int part_count,
                            aie_selection *found)
{
    int16_t wanted[AIE_MAX_LANES][AIE_MAX_COLUMNS];
    int size_bits = __builtin_ctz((unsigned)aie_element_bytes(s->element));
    unsigned used = 0;
    for (int column = 0; column < d->count; column++) {
        for (int lane = 0, part = 0; lane < s->selector.lanes; lane++) {
            uint32_t address = (uint32_t)(d->base + d->columns[column] + s->lanes[lane]);
            for (int tries = 0; address - (uint32_t)parts[part] >= AIE_REGISTER_BYTES; tries++) {
                if (tries == part_count)
                    return 0;
                part = (part + 1) & (part_count - 1);
            }
            used |= 1U << part;
            wanted[lane][column] =
                (int16_t)(((uint32_t)part * AIE_REGISTER_BYTES + address - (uint32_t)parts[part]) >>
                          size_bits);
        }
    }
    for (int column = d->count; column < s->selector.columns; column++)
        wanted[0][column] = ANY_ELEMENT;
    return solve_selection(s->selector, s->is_z, part_count * AIE_REGISTER_BYTES >> size_bits,
                           (const int16_t(*)[AIE_MAX_COLUMNS])wanted, found)
               ? used
               : 0;
}

/* Gives the loads of a cover distinct parts, in the `number`th way. False past the last. */
static bool deal(int number, int load_count, int part_count, int *parts)
{
    unsigned taken = 0;
    if (load_count > part_count)
        return false;
    for (int i = 0; i < load_count; i++) {
        int skipped = number % (part_count - i);
        number /= part_count - i;
        for (parts[i] = 0; taken >> parts[i] & 1 || skipped-- > 0;)
            parts[i]++;
        taken |= 1U << parts[i];
    }
    return number == 0;
}

static unsigned select_dealt(const side *s, const demand *d, const cover *c, const int *dealt,
                             int part_count, aie_selection *found)
{
    int32_t parts[MAX_PARTS] = {NO_ADDRESS, NO_ADDRESS, NO_ADDRESS, NO_ADDRESS};
    for (int i = 0; i < c->count; i++)
        parts[dealt[i]] = c->addresses[i];
    return select_from(s, d, parts, part_count, found);
}

/* Indices wrap, so it is enough to try with the first load in the first part. */
bool is_selectable(const side *s, const demand *d, bool keeps_to_grid)
{
    cover c;
    aie_selection unused;
    int dealt[MAX_PARTS];
    int part_count = s->is_z ? 1 : MAX_PARTS;
    if (!find_cover(s, d, keeps_to_grid, &c))
        return false;
    for (int way = 0; deal(way, c.count, part_count, dealt); way += part_count)
        if (select_dealt(s, d, &c, dealt, part_count, &unused))
            return true;
    return false;
}

/* The cache */

typedef struct {
    int32_t addresses[AIE_AM0];
    int32_t owed[AIE_AM0]; /* what the next trip could use, if this one left it there */
    int last_read[AIE_AM0];
    int now, next_landing;
    unsigned inherited, relied_on; /* registers as the trip found them, and those of them it read */
} cache;

static bool is_allowed(const register_plan *p, const buffer *b)
{
    return p->units >> b->units[0] & p->units >> b->units[b->part_count - 1] & 1;
}

static bool find_resident(const register_plan *p, const cache *c, operand *o)
{
    for (const buffer *b = p->side->is_z ? z_buffers : x_buffers; b->part_count; b++) {
        int32_t parts[MAX_PARTS] = {0};
        for (int part = 0; part < b->part_count; part++)
            parts[part] = c->addresses[b->units[part]];
        o->used = is_allowed(p, b)
                      ? select_from(p->side, &o->wanted, parts, b->part_count, &o->selection)
                      : 0;
        o->units = b->units;
        o->part_count = b->part_count;
        if (o->used)
            return true;
    }
    return false;
}

static int eviction_cost(const register_plan *p, const cache *c, int number, int unit)
{
    int age = c->now - c->last_read[unit];
    int youth = age < AGE_LIMIT ? AGE_LIMIT - age : 0;
    int end = p->reuses ? number + p->count + 1 : p->count;
    for (int i = number + 1; c->addresses[unit] != NO_ADDRESS && i < end && i < number + HORIZON;
         i++) {
        const cover *later = &p->operands[i % p->count].needed;
        for (int j = 0; j < later->count; j++)
            if (later->addresses[j] + i / p->count * p->step == c->addresses[unit])
                return youth + RELOAD_COST + 2 * (HORIZON + number - i);
    }
    return youth;
}

static bool is_owed_elsewhere(const cache *c, int32_t address, int unit)
{
    for (int other = 0; other < AIE_AM0; other++)
        if (c->owed[other] == address && c->relied_on >> other & 1)
            return other != unit;
    return false;
}

/* Lists the loads that this way takes, from the register that is free first. Returns when the last
 * of them lands. */
static int list_loads(const cache *c, const buffer *b, const int *dealt, operand *o)
{
    o->load_count = 0;
    for (int i = 0; i < o->needed.count; i++) {
        int unit = b->units[dealt[i]];
        if (c->addresses[unit] == o->needed.addresses[i])
            continue;
        int at = o->load_count++;
        for (; at > 0 && c->last_read[o->loads[at - 1].unit] > c->last_read[unit]; at--)
            o->loads[at] = o->loads[at - 1];
        o->loads[at].unit = unit;
        o->loads[at].address = o->needed.addresses[i];
    }
    int landing = c->next_landing - 1;
    for (int i = 0; i < o->load_count; i++)
        landing = 1 + (landing > c->last_read[o->loads[i].unit] ? landing
                                                                : c->last_read[o->loads[i].unit]);
    return landing;
}

static bool load_cheapest(const register_plan *p, cache *c, int number)
{
    operand *best = &p->operands[number];
    operand o = *best;
    int evictions[AIE_AM0];
    int least = INT_MAX;
    int landing = 0;
    for (int unit = 0; unit < AIE_AM0; unit++)
        evictions[unit] = p->units >> unit & 1 ? eviction_cost(p, c, number, unit) : 0;
    for (const buffer *b = p->side->is_z ? z_buffers : x_buffers; b->part_count; b++) {
        int dealt[MAX_PARTS];
        for (int way = 0; is_allowed(p, b) && deal(way, o.needed.count, b->part_count, dealt);
             way++) {
            int landed = list_loads(c, b, dealt, &o);
            int cost = landed > c->now ? STALL_COST * (landed - c->now) : 0;
            for (int i = 0; i < o.load_count; i++)
                cost +=
                    LOAD_COST * (1 + is_owed_elsewhere(c, o.loads[i].address, o.loads[i].unit)) +
                    evictions[o.loads[i].unit];
            if (cost >= least || !(o.used = select_dealt(p->side, &o.wanted, &o.needed, dealt,
                                                         b->part_count, &o.selection)))
                continue;
            o.units = b->units;
            o.part_count = b->part_count;
            *best = o;
            least = cost;
            landing = landed;
        }
    }
    for (int i = 0; i < best->load_count; i++) {
        c->addresses[best->loads[i].unit] = best->loads[i].address;
        c->inherited &= ~(1U << best->loads[i].unit);
    }
    c->next_landing = landing + 1;
    c->now = landing > c->now ? landing : c->now;
    return least < INT_MAX;
}

/* Leaves the cache as the next trip finds it. */
static bool run_trip(const register_plan *p, cache *c)
{
    c->inherited = ~0U;
    c->relied_on = 0;
    for (int unit = 0; unit < AIE_AM0; unit++)
        c->owed[unit] =
            c->addresses[unit] == NO_ADDRESS ? NO_ADDRESS : c->addresses[unit] + p->step;
    for (int number = 0; number < p->count; number++, c->now++) {
        operand *o = &p->operands[number];
        o->load_count = 0;
        if (!find_resident(p, c, o) && !load_cheapest(p, c, number))
            return false;
        for (int part = 0; part < o->part_count; part++) {
            if (o->used >> part & 1) {
                c->last_read[o->units[part]] = c->now;
                c->relied_on |= c->inherited & 1U << o->units[part];
            }
        }
    }
    /* The first trip could not load what begins before the buffer. */
    for (int unit = 0; unit < AIE_AM0; unit++)
        c->addresses[unit] =
            p->reuses && c->addresses[unit] >= p->step ? c->addresses[unit] - p->step : NO_ADDRESS;
    return true;
}

/* A register can be carried only if a trip leaves it as it found it. */
bool plan_registers(register_plan *p)
{
    cache first = {.next_landing = LONG_AGO};
    for (int unit = 0; unit < AIE_AM0; unit++) {
        p->carried[unit] = first.addresses[unit] = NO_ADDRESS;
        first.last_read[unit] = LONG_AGO;
    }
    if (!run_trip(p, &first))
        return false;
    for (int attempt = 1; p->reuses; attempt++) {
        cache c = first;
        bool holds = run_trip(p, &c);
        for (int unit = 0; unit < AIE_AM0; unit++) {
            p->carried[unit] = c.relied_on >> unit & 1 ? first.addresses[unit] : NO_ADDRESS;
            bool is_lost = p->carried[unit] != NO_ADDRESS && p->carried[unit] != c.addresses[unit];
            holds &= !is_lost;
            if (is_lost || attempt >= CARRYING_ATTEMPTS)
                first.addresses[unit] = NO_ADDRESS;
        }
        if (holds || attempt > CARRYING_ATTEMPTS)
            return holds;
    }
    return true;
}
