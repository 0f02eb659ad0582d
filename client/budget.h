/* The value of --budget: [TARGET:]KEY=AMOUNT. */
#ifndef CLIENT_BUDGET_H
#define CLIENT_BUDGET_H

#include "cli/options.h"

/* A memory's size goes under the row's key, and any other budget under `ceilings`. */
option_taker take_budget;

/* The keys that do not depend on the target. NULL after the last. */
const char *budget_name(size_t index);

#endif
