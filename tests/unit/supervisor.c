/* Several clients at one daemon's socket: turns, limits, and clients that misbehave. */
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rpc/frame.h"
#include "rpc/message.h"
#include "rpc/socket.h"
#include "unit.h"

enum { PAUSE_US = 5000, NOBODY = 65534 };

typedef struct {
    int descriptor;
    frame_reader reader;
} client;

static char folder[] = "/tmp/onncc-test.XXXXXX";
static struct sockaddr_un address;
static pid_t daemon_pid;

static client connected(void)
{
    client made = {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), {.limit = MAX_RESPONSE_BYTES}};
    while (connect(made.descriptor, (const struct sockaddr *)&address, sizeof address) != 0)
        usleep(PAUSE_US);
    return made;
}

static void hang_up(client *leaving)
{
    close(leaving->descriptor);
    frame_reader_free(&leaving->reader);
}

/* Returns its first client. */
static client start_daemon(const char *limits)
{
    signal(SIGPIPE, SIG_IGN);
    ck_assert(mkdtemp(folder));
    ck_assert(!socket_address(onncc_format(job, "%s/socket", folder), &address));
    const char *config = onncc_format(job, "%s/config.json", folder);
    FILE *file = fopen(config, "w");
    ck_assert(file && fprintf(file, "{\"jobs\": 1, \"limits\": {%s}}", limits) > 0 &&
              !fclose(file));
    if ((daemon_pid = fork()) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        setenv("ONNCC_RECOMPILE", "1", true);
        execl(TOP_BUILDDIR "/onnccd", "onnccd", "--socket", address.sun_path, "--config", config,
              (char *)NULL);
        _exit(127);
    }
    return connected();
}

static json_t *job_params(const char *fault)
{
    return json_pack("{ss ss s{ss} s[s]}", "model", TOP_SRCDIR "/examples/digits/model.onnx",
                     "target", "faulty", "options", "fault", fault, "plugin_path",
                     TOP_BUILDDIR "/tests/plugins/.libs");
}

static void send_job(const client *from, int id, const char *fault)
{
    ck_assert(frame_send(from->descriptor, rpc_request(id, "inspect", job_params(fault))));
}

/* The number at the end of `path` in the next message, or -1 if there is none. */
static json_int_t next_number(client *to, const char *path)
{
    json_t *message = frame_receive(to->descriptor, &to->reader);
    const json_t *found = message;
    for (const char *key; (key = text_next_word(job, &path));)
        found = json_object_get(found, key);
    json_int_t number = json_is_integer(found) ? json_integer_value(found) : -1;
    json_decref(message);
    return number;
}

static json_int_t status_number(client *asking, const char *path)
{
    ck_assert(frame_send(asking->descriptor, rpc_request(0, "status", NULL)));
    return next_number(asking, onncc_format(job, "result %s", path));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* Whatever has happened, the next job succeeds, and the daemon leaves in good order. */
static void finish(client *last)
{
    send_job(last, 99, "none");
    ck_assert_int_eq(next_number(last, "result macs"), 46720);
    hang_up(last);
    int status = -1;
    kill(daemon_pid, SIGTERM);
    waitpid(daemon_pid, &status, 0);
    ck_assert_int_eq(status, 0);
    nftw(folder, remove_entry, 4, FTW_DEPTH);
}

START_TEST(a_client_with_many_jobs_does_not_hold_up_another)
{
    client greedy = start_daemon("");
    client modest = connected();
    for (int id = 1; id <= 50; id++)
        send_job(&greedy, id, "hang");
    ck_assert_int_eq(status_number(&greedy, "jobs waiting"), 49);
    send_job(&modest, 1, "none");
    ck_assert_int_eq(status_number(&modest, "jobs waiting"), 50);
    for (int id = 1; id <= 2; id++) {
        frame_send(greedy.descriptor,
                   rpc_notification("$/cancelRequest", json_pack("{si}", "id", id)));
        ck_assert_int_eq(next_number(&greedy, "id"), id);
    }
    ck_assert_int_eq(next_number(&modest, "result macs"), 46720);
    ck_assert_int_eq(status_number(&modest, "jobs waiting"), 47);
    hang_up(&greedy);
    finish(&modest);
}

START_TEST(what_is_past_a_limit_is_told_to_try_later)
{
    client first = start_daemon("\"connections\": 2, \"queue\": 3, \"queue_per_client\": 2");
    client second = connected();
    client third = connected();
    ck_assert_int_eq(next_number(&third, "error code"), RPC_BUSY);
    ck_assert(!frame_receive(third.descriptor, &third.reader));
    for (int id = 1; id <= 4; id++)
        send_job(&first, id, "hang");
    ck_assert_int_eq(next_number(&first, "id"), 4);
    send_job(&second, 1, "none");
    send_job(&second, 2, "none");
    ck_assert_int_eq(next_number(&second, "error code"), RPC_BUSY);
    ck_assert_int_eq(status_number(&second, "counters busy"), 2);
    hang_up(&first);
    hang_up(&third);
    ck_assert_int_eq(next_number(&second, "id"), 1);
    finish(&second);
}

/* Asks without reading, until the daemon takes no more. Returns how often it has asked. */
static int flood(const client *from)
{
    enum { MOST = 100000, PATIENCE_MS = 300 };
    int count = 0;
    while (count < MOST &&
           poll(&(struct pollfd){from->descriptor, POLLOUT, 0}, 1, PATIENCE_MS) > 0 &&
           frame_send(from->descriptor, rpc_request(count, "status", NULL)))
        count++;
    ck_assert_int_lt(count, MOST);
    return count;
}

START_TEST(a_client_that_reads_late_loses_nothing)
{
    client slow = start_daemon("");
    client other = connected();
    int count = flood(&slow);
    ck_assert_int_eq(status_number(&other, "connections"), 2);
    for (int id = 0; id < count; id++)
        ck_assert_int_eq(next_number(&slow, "id"), id);
    hang_up(&other);
    finish(&slow);
}

START_TEST(a_client_that_never_reads_is_dropped_with_its_jobs)
{
    client deaf = start_daemon("\"stall_s\": 0.5");
    client other = connected();
    send_job(&deaf, 1, "hang");
    flood(&deaf);
    while (status_number(&other, "counters cancelled") == 0)
        usleep(PAUSE_US);
    ck_assert_int_eq(status_number(&other, "counters dropped"), 1);
    hang_up(&deaf);
    finish(&other);
}

START_TEST(a_request_that_trickles_in_holds_up_nobody)
{
    client slow = start_daemon("");
    client other = connected();
    json_t *request = rpc_request(1, "inspect", job_params("none"));
    size_t size = 0;
    char *frame = frame_encode(request, &size);
    for (size_t i = 0; i < size; i++) {
        ck_assert_int_eq(status_number(&other, "jobs running"), 0);
        ck_assert_int_eq(write(slow.descriptor, frame + i, 1), 1);
    }
    ck_assert_int_eq(next_number(&slow, "result macs"), 46720);
    free(frame);
    json_decref(request);
    hang_up(&slow);
    finish(&other);
}

START_TEST(garbage_and_oversize_frames_end_only_their_own_connection)
{
    client other = start_daemon("");
    char garbage[4096];
    for (size_t i = 0; i < sizeof garbage; i++)
        garbage[i] = (char)(i * i * 2654435761U >> 13);
    const char *oversize = onncc_format(job, "Content-Length: %zu\r\n\r\n", MAX_REQUEST_BYTES + 1);
    const onncc_bytes faults[] = {{garbage, sizeof garbage}, {oversize, strlen(oversize)}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        client wrong = connected();
        send_job(&wrong, 1, "hang");
        ck_assert_int_eq(write(wrong.descriptor, faults[i].data, faults[i].size),
                         (ssize_t)faults[i].size);
        ck_assert_int_eq(next_number(&wrong, "error code"), RPC_PARSE_ERROR);
        ck_assert(!frame_receive(wrong.descriptor, &wrong.reader));
        hang_up(&wrong);
    }
    send_job(&other, 1, onncc_format(job, "%*s", 1 << 18, ""));
    ck_assert_int_eq(next_number(&other, "error code"), RPC_INVALID_PARAMS);
    finish(&other);
}

/* The socket's mode is the first barrier. This opens it, to reach the second. */
START_TEST(another_user_is_turned_away)
{
    client owner = start_daemon("");
    ck_assert(chmod(folder, 0755) == 0 && chmod(address.sun_path, 0777) == 0 &&
              seteuid(NOBODY) == 0);
    client stranger = connected();
    ck_assert_int_eq(seteuid(0), 0);
    frame_send(stranger.descriptor, rpc_request(1, "shutdown", NULL));
    ck_assert_int_eq(next_number(&stranger, "error code"), RPC_FORBIDDEN);
    ck_assert(!frame_receive(stranger.descriptor, &stranger.reader));
    hang_up(&stranger);
    ck_assert_int_eq(status_number(&owner, "counters turned_away"), 1);
    finish(&owner);
}

void add_supervisor_tests(TCase *tests)
{
    tcase_add_test(tests, a_client_with_many_jobs_does_not_hold_up_another);
    tcase_add_test(tests, what_is_past_a_limit_is_told_to_try_later);
    tcase_add_test(tests, a_client_that_reads_late_loses_nothing);
    tcase_add_test(tests, a_client_that_never_reads_is_dropped_with_its_jobs);
    tcase_add_test(tests, a_request_that_trickles_in_holds_up_nobody);
    tcase_add_test(tests, garbage_and_oversize_frames_end_only_their_own_connection);
    if (geteuid() == 0)
        tcase_add_test(tests, another_user_is_turned_away);
}
