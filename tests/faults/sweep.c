/* usage: sweep client|supervisor|worker|node allocations|writes COMMAND...
 *
 * The command is an `onncc submit` to the folder "bundle", with the cache "cache", and with
 * preload.c in its processes. It is run for each fault in turn, always from those folders as they
 * are now, and each outcome is judged against a clean run's.
 *
 * A job makes too many allocations to be run again for each. So one run fails each of them in a
 * copy of the process. Where the copies of several leave at once, alike, and with nothing written
 * in between, the world can see no difference, and the first stands for them all. */
#include <err.h>
#include <errno.h>
#include <regex.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "plan.h"
#include "tree.h"

enum { MAX_COMPLAINTS = 10, FAILED = 3 };

typedef struct {
    int status; /* 128 and more for a signal */
    char *out, *err;
    tree bundle, cache;
} outcome;

typedef struct {
    fault_plan *plan;
    char **command;
    tree old_bundle, old_cache;
    outcome clean, latest;
    long runs, refusals, complaints;
} sweep;

static void outcome_free(outcome *seen)
{
    free(seen->out);
    free(seen->err);
    tree_free(&seen->bundle);
    tree_free(&seen->cache);
}

/* It also waits for the orphans of a process that has failed. */
static outcome run(const sweep *s, bool is_armed)
{
    s->plan->is_armed = is_armed;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, "out", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    posix_spawn_file_actions_addopen(&actions, 2, "err", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    pid_t client = 0;
    if ((errno = posix_spawnp(&client, *s->command, &actions, NULL, s->command, environ)))
        err(2, "%s", *s->command);
    posix_spawn_file_actions_destroy(&actions);
    outcome seen = {0};
    int status = 0;
    for (pid_t ended; (ended = wait(&status)) > 0;)
        if (ended == client)
            seen.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    s->plan->is_armed = false;
    size_t size = 0;
    seen.out = read_file("out", &size);
    seen.err = read_file("err", &size);
    seen.bundle = tree_read("bundle");
    seen.cache = tree_read("cache");
    return seen;
}

static outcome run_from_the_start(const sweep *s)
{
    tree_restore("bundle", &s->old_bundle);
    tree_restore("cache", &s->old_cache);
    s->plan->count = s->plan->writes = 0;
    *s->plan->call = '\0';
    return run(s, true);
}

/* Judging. Each function returns NULL, or what is wrong. */

static __attribute__((format(printf, 1, 2))) const char *wrong(const char *format, ...)
{
    static char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

static bool matches(const char *text, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        errx(2, "bad pattern: %s", pattern);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static const char *judge_success(const sweep *s, const outcome *seen, const char *warnings)
{
    const char *difference = tree_difference(&seen->bundle, &s->clean.bundle);
    return seen->status != 0                      ? wrong("the exit status is %d", seen->status)
           : difference                           ? wrong("%s is wrong", difference)
           : strcmp(seen->out, s->clean.out) != 0 ? "the summary differs"
           : *seen->err && !matches(seen->err, warnings) ? "it warns of something else"
                                                         : NULL;
}

#define WITH_REMEDY(ids) ".* \\[(" ids ")]\n  remedy: ."
#define DISK "(No space left on device|Input/output error)"
#define TORN "left with both old and new files" WITH_REMEDY("file.unwritable")
#define NOTHING "^$"

/* A process that has no memory says so itself, and the one that talks to it reports the loss. */
static const char *expected_failure(const fault_plan *plan)
{
    if (plan->counted == WRITES)
        return DISK WITH_REMEDY("file.unwritable|launch.failed");
    if (plan->victim == NODE)
        return "out of memory" WITH_REMEDY("service.memory|launch.failed");
    return "out of memory" WITH_REMEDY("service.memory");
}

/* Only a disk that takes no more renames at all can keep a job from undoing its own. A job may
 * run out of memory after its bundle is in place. */
static const char *judge_failure(const sweep *s, const outcome *seen)
{
    const fault_plan *plan = s->plan;
    if (seen->status != FAILED)
        return wrong("the exit status is %d", seen->status);
    if (plan->counted == WRITES && plan->cause == EIO && plan->persists && matches(seen->err, TORN))
        return NULL;
    if (!matches(seen->err, expected_failure(plan)))
        return "it does not give the cause and a remedy";
    const char *difference = tree_difference(&seen->bundle, &s->old_bundle);
    bool is_new = plan->counted == ALLOCATIONS && !tree_difference(&seen->bundle, &s->clean.bundle);
    return difference && !is_new ? wrong("%s is not as it was", difference) : NULL;
}

static const char *judge_cache(const tree *cache)
{
    for (size_t i = 0; i < cache->count; i++)
        if (!matches(
                cache->items[i].path,
                "^cache(/results(/ledger|/[0-9a-f]{64}\\.(index|result|last|last-of-any))?)?$"))
            return wrong("%s is left", cache->items[i].path);
    return NULL;
}

/* An entry that has lost bytes in a close is found out when it is next read. */
static const char *judge_next_job(const sweep *s)
{
    bool has_lost_bytes =
        s->plan->counted == WRITES && (s->plan->persists || strcmp(s->plan->call, "close") == 0);
    outcome next = run(s, false);
    const char *fault = judge_success(s, &next, has_lost_bytes ? "entry was damaged" : NOTHING);
    if (fault)
        fprintf(stderr, "the next job said:\n%s", next.err);
    outcome_free(&next);
    return fault;
}

/* The next job is left out if it would start from the same files as the last one did. */
static const char *judge(const sweep *s, const outcome *seen)
{
    const char *warnings =
        s->plan->counted == WRITES
            ? DISK WITH_REMEDY("cache.local") "|launch.retried|cannot open the log.*" DISK
            : "out of memory";
    const char *fault = seen->status ? judge_failure(s, seen) : judge_success(s, seen, warnings);
    fault = fault ? fault : judge_cache(&seen->cache);
    bool is_judged = s->runs && !tree_difference(&seen->bundle, &s->latest.bundle) &&
                     !tree_difference(&seen->cache, &s->latest.cache);
    return fault || is_judged ? fault : judge_next_job(s);
}

/* Sweeping */

/* False if the job has too few calls for the fault to fire. */
static bool try_fault(sweep *s, long first, int cause, bool persists)
{
    s->plan->first = first;
    s->plan->cause = cause;
    s->plan->persists = persists;
    outcome seen = run_from_the_start(s);
    bool has_fired = *s->plan->call;
    const char *fault = judge(s, &seen);
    s->runs++;
    s->refusals += seen.status != 0;
    if (fault)
        fprintf(stderr, "call %ld (%s) fails %s with \"%s\": %s\n%s", first, s->plan->call,
                persists ? "for good" : "once", strerror(cause), fault, seen.err);
    if (fault && ++s->complaints == MAX_COMPLAINTS)
        exit(1);
    outcome_free(&s->latest);
    s->latest = seen;
    return has_fired;
}

static long sweep_writes(sweep *s, bool is_thorough)
{
    long first = 1;
    for (; try_fault(s, first, EIO, false); first++) {
        try_fault(s, first, ENOSPC, true);
        if (is_thorough) {
            try_fault(s, first, ENOSPC, false);
            try_fault(s, first, EIO, true);
        }
    }
    return first - 1;
}

static long sweep_allocations(sweep *s)
{
    s->plan->tries_each = true;
    outcome seen = run_from_the_start(s);
    s->plan->tries_each = false;
    long count = s->plan->count;
    if (judge_success(s, &seen, NOTHING) || count >= MAX_POINTS)
        errx(1, "trying %ld allocations in copies has changed the job:\n%s", count, seen.err);
    outcome_free(&seen);
    for (long first = 1; first <= count; first++) {
        const trial *tried = &s->plan->trials[first];
        if (first > 1 && tried->ending != GOES_ON && memcmp(tried, tried - 1, sizeof *tried) == 0)
            continue;
        try_fault(s, first, ENOMEM, true);
        if (tried->ending == GOES_ON || s->plan->victim != WORKER)
            try_fault(s, first, ENOMEM, false);
    }
    return count;
}

int main(int argc, char **argv)
{
    static const char *const roles[] = {"client", "supervisor", "worker", "node"};
    static sweep s;
    s = (sweep){open_plan(), argv + 3, tree_read("bundle"), tree_read("cache")};
    role victim = CLIENT;
    while (argc > 3 && victim < ROLE_COUNT && strcmp(roles[victim], argv[1]) != 0)
        victim++;
    if (argc <= 3 || victim == ROLE_COUNT || !s.plan)
        errx(2, "usage: FAULT_PLAN=FILE sweep ROLE allocations|writes COMMAND...");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    s.plan->victim = victim;
    s.plan->counted = strcmp(argv[2], "writes") == 0 ? WRITES : ALLOCATIONS;
    s.plan->first = 0;
    s.clean = run_from_the_start(&s);
    if (s.clean.status != 0 || *s.clean.err || !s.clean.bundle.count)
        errx(1, "the job fails without any fault:\n%s", s.clean.err);
    long points = s.plan->counted == WRITES ? sweep_writes(&s, getenv("FAULT_TARGETS") != NULL)
                                            : sweep_allocations(&s);
    tree_restore("bundle", &s.old_bundle);
    tree_restore("cache", &s.old_cache);
    printf("%ld %s of the %s: %ld whole jobs, of which %ld failed cleanly\n", points, argv[2],
           argv[1], s.runs, s.refusals);
    /* Only a worker's writes are essential to a job. */
    if (points == 0 || (s.refusals == 0 && (victim == WORKER || s.plan->counted == ALLOCATIONS)))
        errx(1, "no fault has had any effect");
    return s.complaints != 0;
}
