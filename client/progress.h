/* A progress bar on standard error, if that is a terminal. */
#ifndef CLIENT_PROGRESS_H
#define CLIENT_PROGRESS_H

#include <jansson.h>

/* Takes the value of a $/progress notification. */
void progress_show(const json_t *value);
void progress_clear(void);

#endif
