/* The parameters that a job may have. The supervisor checks them, and its workers rely on that. */
#ifndef DAEMON_PARAMS_H
#define DAEMON_PARAMS_H

#include <jansson.h>

/* NULL, or a new string that says what is wrong. `params` may be NULL. */
json_t *params_check(const char *method, json_t *params);
/* A new array of those that the shared daemon takes. */
json_t *params_names(void);

#endif
