/* Chooses which stretches of layers to stream, and in how many bands. */
#ifndef CORE_MEMORY_SPLIT_H
#define CORE_MEMORY_SPLIT_H

#include "onncc/job.h"

/* Splits the main graph as little as brings its estimated peak to `goal` bytes, or near the lowest
 * peak that it can if that is more. Returns the peak that it aimed at. Needs the analysis "arena".
 */
size_t split_layers(onncc_job *job, size_t goal);

#endif
