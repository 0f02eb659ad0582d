/* Reading what a bundle says of itself, whichever release wrote it. */
#ifndef CLIENT_REPORT_H
#define CLIENT_REPORT_H

#include <jansson.h>
#include <stdbool.h>

/* `path` is a bundle or its report. Returns NULL, or the result to give up with. Either way the
 * caller owns `*report`. */
json_t *report_read(const char *path, json_t **report);
/* Name -> hash, from a bundle's manifest. NULL without one. */
json_t *report_read_hashes(const char *folder);

/* Whether they are equal, apart from members that a later release has added to only one. */
bool report_parts_agree(const json_t *old, const json_t *new);

#endif
