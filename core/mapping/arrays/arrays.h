/* Layers on their way to fixed arrays (onncc_array). Pools and rescalings become convolutions
 * (convolutions.c), and copies go where a tensor must be stored in two ways (copies.c). Each layer
 * gets a pattern and an orientation (choose.c) for which its window is rewritten (windows.c).
 * Tensors are stored anew and weights rounded again to suit the arithmetic (recode.c), which is the
 * IR that `verify` holds the bundle to. At last the layers become `tiled` nodes, with the host's
 * conversions where layouts meet (offload.c, transposes.c). */
#ifndef CORE_MAPPING_ARRAYS_ARRAYS_H
#define CORE_MAPPING_ARRAYS_ARRAYS_H

#include "mapping/arrays/arrange.h"
#include "mapping/work.h"

/* Tap `t` of the layer is at place lead + t * spacing. The places go round the phases. */
typedef struct {
    sampling source;
    int32_t lead, spacing;
} axis_fit;

/* How an array runs a layer. */
typedef struct fit {
    orientation turned;
    bool pads;    /* the layer reads past its input */
    bool fills;   /* a conversion must write the padding, which the array does not supply */
    bool gathers; /* the host pads the input, or spreads its windows over more channels */
    axis_fit y, x;
    layout input; /* as the array sees it */
    layout result, dense_input, dense_result;
} fit;

/* windows.c */

bool reads_padding(const onncc_layer *layer);
/* `f` has its orientation, and `gathers` if it must. Sets the rest, and makes the layer the one
 * that the array runs, but for its numbers. NULL, or why there is none. */
const char *fit_layer(const onncc_array *array, const found_layer *found, fit *f,
                      onncc_layer *fitted);
const int8_t *fitted_weights(onncc_job *job, const fit *f, const onncc_layer *layer,
                             const onncc_layer *fitted);
/* From a source with the input's dimensions; and from the result to a dense tensor. */
conversion entering(const fit *f, const layout *source);
conversion leaving(const fit *f);
/* Whether the second layer can read the first one's result where it lies. */
bool is_direct(const fit *maker, const fit *reader);

/* choose.c: as find_layer, but a sum keeps its axes. */
const char *find_array_layer(onncc_node *node, found_layer *found);

/* convolutions.c */

/* That of the platform's first pattern of this kind, or NULL. */
const onncc_array *array_for(const onncc_platform *platform, onncc_layer_kind kind);
/* (x - zero) in i32, by a depthwise convolution. `x` has a rank from 2 to 4. */
value *widened(builder *b, value *x, double zero);
/* Ends a layer that the model does not have, with the zero point and the clamp of `x`. */
value *stored_like(builder *b, value *sums, k_rescale r, const value *x, bool is_bounded);

/* probe.c: false after reporting. */
bool mark_faint_tensors(onncc_job *job);

/* copies.c */

typedef VECTOR(const use *) use_list;

/* The uses of a tensor and of its aliases, but for those aliases. */
use_list readers_of(const value *x);

/* These two are for before the partitioner, and say what is likely. */
bool comes_from_array(const value *x);
bool has_array_reader(const value *x);
/* Whether it comes from matrix products, and so has its channels last. */
bool is_rows(const value *x);
/* Leaves it to the host, if no array should have it. */
void offer_sum(onncc_node *sum);
/* What a term's whole range adds to the result. */
double term_span(const onncc_node *sum, int side);
/* Whether it is (a + b) >> shift on i8 already. */
bool is_plain_sum(const onncc_node *sum);

/* These are false for NULL. */

static inline bool is_on_array(const onncc_node *node)
{
    return node && node->assignment && node->assignment->fit;
}

static inline bool is_sum(const onncc_node *node)
{
    return onncc_node_is(node, "requantise") && node->input_count > RQ_Y;
}

#endif
