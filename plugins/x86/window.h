/* x86.window(image, [weights, bias, zeros, [residual]]): a convolution, a matrix product or a pool.
 *
 * The attributes mirror x86_window. Operands count only by their number of elements, and "shape"
 * gives the result's, so a product needs no reshape on either side. */
#ifndef X86_WINDOW_OP_H
#define X86_WINDOW_OP_H

#include "target.h"

enum { IMAGE, WEIGHTS, BIAS, ZEROS, RESIDUAL };
/* The items of the attributes "sizes", and "y" and "x". */
enum { BATCH, GROUPS, CHANNELS, FILTERS, WEIGHT_SETS, SIZE_COUNT };
enum { INPUT, OUTPUT, TAPS, STRIDE, DILATION, BEFORE, COUNTED_BEFORE, COUNTED_AFTER, AXIS_COUNT };

typedef struct {
    x86_window_kind kind;
    int64_t sizes[SIZE_COUNT];
    int64_t axes[2][AXIS_COUNT];
    double min, max;
    int64_t macs; /* of the source operator; 0 to count those of this layer */
    onncc_type result;
    value *operands[RESIDUAL + 1];
} layer;

/* One pixel of one channel, with no operands. */
layer unit_layer(x86_window_kind kind);
value *build_layer(onncc_builder *b, const layer *l);
bool read_layer(const onncc_node *node, layer *l);

/* In double, which is exact up to the limit on a tensor and cannot overflow past it. */
double expected_elements(const layer *l, size_t operand);
/* Gives the layer a zeroed constant operand, and returns its data, or NULL if it is too large. */
float *make_operand(onncc_builder *b, layer *l, size_t operand);

/* Reads an attribute of `count` items, of which the first `positive` must be above zero. */
bool read_list(const onncc_node *node, const char *name, size_t count, size_t positive,
               int64_t *items);
/* "1, 2, 3" */
const char *list_text(onncc_job *job, onncc_ints list);

#endif
