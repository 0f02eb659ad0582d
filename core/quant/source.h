/* Whether a form may stand for what the model's own operators compute. */
#ifndef CORE_QUANT_SOURCE_H
#define CORE_QUANT_SOURCE_H

#include "quant/form.h"

/* `f` is what the node makes of the forms `in`. Gives it its source traits, or returns NULL. */
const form *form_beside_source(builder *b, const onncc_node *node, const form *const *in,
                               const form *f);
/* Whether the form's tensor is to be computed from it. */
bool form_replaces(const form *f);

#endif
