#include "daemon/library.h"

#include <fcntl.h>
#include <stdlib.h>

#include "rpc/exhaustion.h"

/* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
static int open_local_file(void *context, const char *path)
{
    (void)context;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

onncc_host local_host(void)
{
    return (onncc_host){.size = sizeof(onncc_host),
                        .open_file = open_local_file,
                        .out_of_memory = exhaustion_leave};
}

json_t *library_call(const onncc_host *host, const char *method, const json_t *params)
{
    char *request = json_dumps(params, JSON_COMPACT);
    char *reply = request ? onncc_host_call(host, method, request) : NULL;
    json_t *result = reply ? json_loads(reply, 0, NULL) : NULL;
    free(request);
    free(reply);
    if (!result)
        host->out_of_memory(host->context);
    return result;
}
