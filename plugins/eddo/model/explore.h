/* A design as a mapspace for the core's search. */
#ifndef EDDO_EXPLORE_H
#define EDDO_EXPLORE_H

#include "tally.h"

/* Enough to leave the first mapping far behind. */
enum { WANDERING_STEPS = 1500 };

typedef struct {
    counting_rule rule;
    int64_t steps; /* 0 tries every mapping */
    uint64_t seed;
    bool wanders; /* it ends at a random mapping in place of the best, for testing programs */
} exploration;

/* By the design's metrics. False if it finds none that fits. */
bool explore(const design *d, exploration how, onncc_search_result *found);

typedef struct {
    char text[200];
} obstacle;

/* A colon and the limit that rules out every mapping, or "" if no single one does. */
obstacle find_obstacle(const design *d);

#endif
