/* The two ways through a mapspace, and what they share. */
#ifndef CORE_MAPPING_NEST_SEARCH_H
#define CORE_MAPPING_NEST_SEARCH_H

#include "onncc/nest.h"

/* Bands are numbered from the outermost: each tier's time, and then its space. */
static inline onncc_band *band_at(onncc_mapping *m, int band)
{
    return band % 2 ? &m->tiers[band / 2].space : &m->tiers[band / 2].time;
}

static inline const onncc_band_limits *limits_at(const onncc_mapspace *space, int band)
{
    return band % 2 ? &space->tiers[band / 2].space : &space->tiers[band / 2].time;
}

/* search.c */

/* The limit on a factor, with that of the mesh. */
int32_t largest_factor(const onncc_mapspace *space, int band, int loop);
/* Factors of 1, and the first of every other choice. */
void start_mapping(const onncc_mapspace *space, onncc_mapping *m);
/* Scores a mapping that fits, and keeps it if it is the best so far. */
onncc_score consider(const onncc_mapspace *space, const onncc_mapping *m,
                     onncc_search_result *found);

/* enumerate.c */

bool can_enumerate_within(const onncc_mapspace *space, int64_t steps);
void enumerate(const onncc_mapspace *space, onncc_search_result *found);

/* anneal.c */

void anneal(const onncc_mapspace *space, onncc_search_result *found);

#endif
