/* The jobs compile and inspect, without a cache. */
#ifndef DAEMON_TRANSLATE_H
#define DAEMON_TRANSLATE_H

#include "daemon/worker.h"

/* Runs the job here or through the launcher, and puts its bundle in place. If `archive` is not -1,
 * the bundle's bytes go there too, and a result that is done has `files` and `dependencies`, or
 * else `archive_error`. */
json_t *translate_job(worker *self, int archive);
bool translate_is_remote(const worker *self);

/* Puts the bundle of a result that has `files` in place. Returns the job's result, or NULL if the
 * archive is damaged. */
json_t *translate_deliver(worker *self, const json_t *made, int archive);

#endif
