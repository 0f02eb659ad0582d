/* Running a stretch of layers as a pipeline over bands of rows.
 *
 * At each step, every layer computes the rows that its inputs now allow, up to its share. Each
 * tensor keeps just the rows that some reader has yet to use, so nothing is computed twice. One
 * routine both counts the memory that this takes and builds it. */
#ifndef CORE_MEMORY_STREAM_H
#define CORE_MEMORY_STREAM_H

#include "memory/rows.h"

typedef struct streamer streamer;

/* The layers from `first` up to `end`, all of them local. */
typedef struct {
    size_t first, end;
    int64_t bands;
} segment;

typedef struct {
    size_t peak;  /* bytes, of the tensors that the segment makes */
    size_t steps; /* layers run */
} stream_cost;

streamer *streamer_new(onncc_job *job, const row_layers *layers);
/* The position of the layer that last reads this value; past the end if the graph returns it. */
size_t streamer_last_use(const streamer *s, const value *x);

/* Gives up, with a peak above `ceiling`, as soon as it knows that there will be one. */
stream_cost stream_measure(streamer *s, segment part, size_t ceiling);
/* Segments must be built from the last to the first. */
void stream_build(streamer *s, segment part);

#endif
