/* What each operator makes of the forms of its inputs. */
#ifndef CORE_QUANT_RULES_H
#define CORE_QUANT_RULES_H

#include "quant/form.h"

/* `inputs` has a form or NULL for each input. The result may be NULL too. */
const form *form_of_node(builder *b, const onncc_node *node, const form *const *inputs);

#endif
