/* Packing under a given ceiling, by a backtracking search that is bounded by steps. */
#ifndef CORE_MEMORY_SEARCH_H
#define CORE_MEMORY_SEARCH_H

#include "memory/timeline.h"

typedef struct search search;

/* NULL if the problem is too large to search. The timeline must not be empty. */
search *search_new(onncc_job *job, timeline *line);
/* On success, sets the offset of every buffer in the timeline. False if there is no such packing,
 * or none was found in about that many steps. */
bool search_under(search *s, size_t ceiling, uint64_t steps);

#endif
