/* Chooses which stretches of layers to stream, and in how many bands. */
#ifndef CORE_MEMORY_SPLIT_H
#define CORE_MEMORY_SPLIT_H

#include "onncc/job.h"

typedef enum {
    FEWEST_BANDS, /* that bring the estimated peak to the goal, or to the lowest if that is more */
    NEAR_LOWEST,  /* the same, but the last few per cent, which cost most code, are given away */
    MOST_BANDS,   /* in the stretches that FEWEST_BANDS would split */
} split_style;

typedef struct split_options split_options;

/* Splits the main graph, and returns the peak that it aimed at. Needs the analysis "arena".
 * `kept` starts as NULL, and saves the search for a goal of 0 for other copies of the same graph.
 */
size_t split_layers(onncc_job *job, size_t goal, split_style style, split_options **kept);

#endif
