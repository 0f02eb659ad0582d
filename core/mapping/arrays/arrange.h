/* The operator with which the host moves a tensor from one layout to another. */
#ifndef CORE_MAPPING_ARRAYS_ARRANGE_H
#define CORE_MAPPING_ARRAYS_ARRANGE_H

#include "mapping/arrays/layout.h"

/* Each channel becomes `phases` channels. Element `i` of phase `p` is element
 * i * step + p * phase_step - before of the source. */
typedef struct {
    int64_t phases, phase_step, step, before;
} sampling;

#define AS_IT_IS ((sampling){1, 0, 1, 0})

typedef struct conversion {
    layout from, to;
    orientation turned; /* `to` and the samplings are of the source as seen so */
    sampling rows, columns;
    bool fills; /* all that has no source, spare bytes included */
    int fill;
} conversion;

extern const op arrange_op;

double conversion_cycles(onncc_job *job, const conversion *c, bool through_table);
size_t arrange_code_bytes(const onncc_node *node);
/* `entries` is a table of 256 constant bytes, or NULL. A node that does the same to `x` already is
 * used again. */
value *build_arrange(builder *b, value *x, const conversion *c, value *entries,
                     const onncc_type *result);

#endif
