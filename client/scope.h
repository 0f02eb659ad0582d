/* Which targets a command is about, and which of its options are for which. An option or a budget
 * written as TARGET:KEY=VALUE is for that target alone. */
#ifndef CLIENT_SCOPE_H
#define CLIENT_SCOPE_H

#include "client/arguments.h"

bool has_scoped_options(const json_t *params);

/* The result of `targets`, with only those that `names` has, or with every plugin's if it is empty.
 * A name that is no target's, there or before a colon, gives the result that says so. */
json_t *choose_targets(const arguments *given, const json_t *names);

/* The caller's copy of `params`, for one of the `chosen` targets. It leaves out an option that only
 * others among them have. */
json_t *params_for(const json_t *params, const json_t *target, const json_t *chosen);

#endif
