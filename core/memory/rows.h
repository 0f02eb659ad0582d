/* Which layers can be computed a band of rows at a time, and how.
 *
 * A tensor's rows lie along its first spatial axis that is longer than 1, which the windows fix and
 * the other layers pass on. */
#ifndef CORE_MEMORY_ROWS_H
#define CORE_MEMORY_ROWS_H

#include "ir/shorthand.h"

typedef struct {
    int64_t first, end;
} row_range;

/* Row `r` of the result reads `extent` rows from r * stride - before on. */
typedef struct {
    onncc_node *node;
    bool is_local; /* otherwise nothing below is set */
    int axis;
    int64_t rows, stride, extent, before;
    int64_t input_rows;
    int *input_axes; /* -1 for an input that every band reads whole */
} row_layer;

typedef VECTOR(row_layer) row_layers;

/* One for each node of the graph, in order. */
row_layers find_row_layers(const onncc_graph *graph);

/* The band from row `first` on: `share` rows, or as many as the first `available` rows of the
 * inputs allow, which may be none. Rows that read only padding go with the nearest one that does
 * not. */
row_range band_from(const row_layer *layer, int64_t first, int64_t share, int64_t available);
/* The rows of its inputs that these rows of the result read. */
row_range rows_read(const row_layer *layer, row_range result);
/* `inputs` holds just those rows. */
value *build_band(builder *b, const row_layer *layer, row_range result, onncc_values inputs);

/* As primitives, since composites have been inlined by now. */
value *take_rows(builder *b, value *x, int axis, row_range rows);

#endif
