/* What a mapping moves and costs, by Timeloop's rules or as its programs would run. */
#ifndef EDDO_TALLY_H
#define EDDO_TALLY_H

#include "schedule.h"

typedef enum { RULE_2024, RULE_2025, RULE_EXECUTED } counting_rule;

/* Words, for one instance. What goes to a neighbour is among the reads too. */
typedef struct {
    double tile, reads, fills, updates, forwards;
    double steps; /* at which its tile changes; only in executed counts */
} accesses;

typedef struct {
    double instances;                    /* in use */
    accesses tensors[ONNCC_MAX_TENSORS]; /* a tile of 0 is a bypass */
    double cycles;                       /* that its ports need */
    double picojoules;
} level_tally;

typedef struct {
    counting_rule rule;
    double macs, cycles, picojoules, compute_picojoules;
    level_tally levels[ONNCC_MAX_TIERS];
} tally;

/* False if the mapping gives different tiles to points that share a buffer. */
bool tally_mapping(const schedule *s, counting_rule rule, tally *t);

static inline double utilisation_of(const design *d, const tally *t)
{
    return t->macs / t->cycles / instances_of(&d->compute);
}

static inline double larger(double a, double b)
{
    return a > b ? a : b;
}

/* timing.c */

typedef struct {
    double read, fill, update;
} access_cycles;

/* What a word takes, for each tensor of a level, by its share of the ports. */
void share_ports(const level *l, const level_tally *counted, int tensor_count, access_cycles *each);
/* How many of its tiles each buffet of a level has room for. */
double room_in_tiles(const design *d, const tally *t, int tier);
/* Of the programs, with their stalls. */
double estimate_cycles(const schedule *s, const tally *t);

/* timeloop.c and executed.c fill in one tensor's accesses. */

void count_as_timeloop(const schedule *s, int tensor, tally *t);
bool count_as_executed(const schedule *s, int tensor, tally *t);

#endif
