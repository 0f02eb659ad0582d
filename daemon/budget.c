#include "daemon/budget.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rpc/exhaustion.h"
#include "rpc/message.h"

static pid_t watched;

static void on_childs_exhaustion(int number)
{
    (void)number;
    _exit(EXIT_EXHAUSTED);
}

/* Otherwise a child that asks a plugin for its targets would have the plugin blamed. */
static void leave(void)
{
    if (getppid() == watched)
        kill(watched, SIGUSR1);
    _exit(EXIT_EXHAUSTED);
}

void budget_watch(void)
{
    watched = getpid();
    signal(SIGUSR1, on_childs_exhaustion);
    exhaustion_leave_by(leave);
}

bool budget_is_waived(const char *method)
{
    return strcmp(method, "execute") == 0 || strcmp(method, "guard") == 0 ||
           strcmp(method, "plugin/check") == 0;
}

/* 0 is none, as is more than any machine has. The default is three quarters of this one. */
static rlim_t megabytes_for(const char *method, const json_t *params)
{
    const json_t *given = json_object_get(params, "memory_mb");
    rlim_t megabytes = (rlim_t)json_integer_value(given);
    if (given || budget_is_waived(method))
        return megabytes >> 40 ? 0 : megabytes;
    return ((rlim_t)sysconf(_SC_PHYS_PAGES) * (rlim_t)sysconf(_SC_PAGESIZE) >> 22) * 3;
}

/* The limit is soft, so what a job starts may lift it. */
void budget_impose(const char *method, const json_t *params)
{
    rlim_t bytes = megabytes_for(method, params) << 20;
#ifdef __SANITIZE_ADDRESS__ /* which reserves terabytes */
    bytes = 0;
#endif
    struct rlimit limit;
    if (bytes && getrlimit(RLIMIT_DATA, &limit) == 0 && bytes < limit.rlim_cur) {
        limit.rlim_cur = bytes;
        setrlimit(RLIMIT_DATA, &limit);
    }
}

json_t *budget_failure(const char *method, const json_t *params)
{
    unsigned long long megabytes = megabytes_for(method, params);
    if (!megabytes)
        return rpc_failure("service.memory", json_string("the job ran out of memory"),
                           "free some memory, or shrink the model");
    return rpc_failure("service.memory",
                       rpc_text("the job ran out of memory; its limit is %llu MB", megabytes),
                       "raise --memory-limit, free some memory, or shrink the model");
}
