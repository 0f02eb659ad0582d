/* Mappings and tallies as JSON. The caller owns each result. */
#ifndef EDDO_DESCRIBE_H
#define EDDO_DESCRIBE_H

#include <jansson.h>

#include "tally.h"

const char *rule_name(counting_rule rule);

/* Timeloop's counts are for one instance, and the executed ones for all together. */
json_t *describe_tally(const design *d, const tally *t);
/* The list that Timeloop reads under the key `mapping`. */
json_t *describe_directives(const schedule *s);
/* As "DRAM P2 M2; PE [M2 Q7]; registers R3", from the outermost loop. */
json_t *describe_loops(const schedule *s);

#endif
