/* GET and PUT of whole files, on one connection. libcurl is loaded only when this is used: linked,
 * it would add several milliseconds to the start of every worker. */
#ifndef DAEMON_CACHE_HTTP_H
#define DAEMON_CACHE_HTTP_H

#include <stdint.h>

#include "daemon/config.h"

typedef struct http http;

typedef enum { HTTP_DONE, HTTP_ABSENT, HTTP_TOO_LONG, HTTP_FAILED } http_status;

/* NULL only without memory. Whatever else is wrong shows in the first request. */
http *http_open(const shared_cache_config *server);
void http_close(http *session);

/* `path` follows the server's address. A body may have `most` bytes. */
http_status http_get(http *session, const char *path, int to, uint64_t most);
http_status http_put(http *session, const char *path, int from);
/* Why a request failed. It never holds the token. */
const char *http_failure(const http *session);

#endif
