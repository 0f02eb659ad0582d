/* The protocol, byte by byte, against a private supervisor on a socket pair. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rpc/frame.h"
#include "rpc/message.h"
#include "unit.h"

#define CALL(id, method, params) \
    "{\"jsonrpc\":\"2.0\",\"id\":" id ",\"method\":\"" method "\",\"params\":" params "}"
#define STATUS(id) CALL(id, "status", "{}")
#define NOTIFY(method, params) \
    "{\"jsonrpc\":\"2.0\",\"method\":\"" method "\",\"params\":" params "}"
#define MODEL "\"model\":\"" TOP_SRCDIR "/examples/digits/model.onnx\""
#define HANG(id)                                                                              \
    CALL(id, "inspect",                                                                       \
         "{" MODEL ",\"target\":\"faulty\",\"timeout_s\":0,\"options\":{\"fault\":\"hang\"}," \
         "\"plugin_path\":[\"" TOP_BUILDDIR "/tests/plugins/.libs\"]}")

static int channel;
static pid_t supervisor;
static frame_reader reader = {.limit = MAX_RESPONSE_BYTES};

static void start_supervisor(void)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    if ((supervisor = fork()) == 0) {
        dup2(ends[1], STDIN_FILENO);
        setenv("ONNCC_CONFIG", "/dev/null", true);
        setenv("ONNCC_RECOMPILE", "1", true);
        execl(TOP_BUILDDIR "/onnccd", "onnccd", "--private", "--jobs=1", (char *)NULL);
        _exit(127);
    }
    close(ends[1]);
    channel = ends[0];
}

static const char *framed(const char *body)
{
    return onncc_format(job, "Content-Length: %zu\r\n\r\n%s", strlen(body), body);
}

static void send_raw(const char *bytes)
{
    ck_assert_int_eq(write(channel, bytes, strlen(bytes)), (ssize_t)strlen(bytes));
}

/* "ID:CODE" or "ID:ok" for a response, and the kind of a progress report. */
static const char *summarise(const json_t *message)
{
    if (json_is_array(message)) {
        const char *items = "";
        for (size_t i = 0; i < json_array_size(message); i++)
            items = onncc_format(job, "%s%s%s", items, i ? "," : "",
                                 summarise(json_array_get(message, i)));
        return onncc_format(job, "[%s]", items);
    }
    if (!json_object_get(message, "id"))
        return onncc_format(
            job, "%s",
            rpc_field(json_object_get(json_object_get(message, "params"), "value"), "kind"));
    char id[64] = "";
    json_dumpb(json_object_get(message, "id"), id, sizeof id - 1, JSON_ENCODE_ANY);
    json_int_t code =
        json_integer_value(json_object_get(json_object_get(message, "error"), "code"));
    ck_assert(!code == (json_object_get(message, "result") != NULL));
    return code ? onncc_format(job, "%s:%lld", id, code) : onncc_format(job, "%s:ok", id);
}

/* Closes our sending half, and gives all that the supervisor says before it leaves. */
static const char *transcript(void)
{
    shutdown(channel, SHUT_WR);
    const char *said = "";
    for (json_t *message; (message = frame_receive(channel, &reader)); json_decref(message))
        said = onncc_format(job, "%s%s%s", said, *said ? " " : "", summarise(message));
    frame_reader_free(&reader);
    int status = -1;
    waitpid(supervisor, &status, 0);
    ck_assert_int_eq(status, 0);
    return said;
}

static const struct {
    const char *bodies[4], *expected;
} dialogues[] = {
    {{STATUS("1"), STATUS("\"a\""), STATUS("null"), NOTIFY("status", "{}")},
     "1:ok \"a\":ok null:ok"},
    {{"{", "3", "[]", STATUS("1")}, "null:-32700 null:-32600 null:-32600 1:ok"},
    {{"{\"id\":1,\"method\":\"status\"}", STATUS("{}"), CALL("2", "status", "3")},
     "1:-32600 null:-32600 2:-32600"},
    {{CALL("1", "nothing", "{}"), NOTIFY("$/nothing", "{}")}, "1:-32601"},
    {{CALL("1", "initialize", "{\"protocol\":1}"), NOTIFY("initialized", "{}"),
      CALL("2", "initialize", "{\"protocol\":2}")},
     "1:ok 2:-32602"},
    {{HANG("1"), HANG("2"), CALL("3", "cancel", "{\"job\":2}"),
      CALL("4", "cancel", "{\"all\":true}")},
     "2:-32800 3:ok 4:ok 1:-32800"},
    {{CALL("1", "cancel", "{}"), CALL("2", "cancel", "{\"job\":0}")}, "1:-32602 2:-32602"},
    {{CALL("1", "compile", "[]"), CALL("2", "compile", "{\"model\":3}"),
      CALL("3", "compile", "{\"modle\":\"x\"}")},
     "1:-32602 2:-32602 3:-32602"},
    {{"[" STATUS("1") ",7," NOTIFY("status", "{}") "," CALL("2", "targets", "{}") "]"},
     "[1:ok,null:-32600,2:ok]"},
    {{"[" NOTIFY("status", "{}") "]"}, ""},
    {{CALL("1", "inspect", "{" MODEL ",\"workDoneToken\":\"t\"}")}, "begin report report end 1:ok"},
    {{HANG("1"), HANG("2"), NOTIFY("$/cancelRequest", "{\"id\":2}"),
      NOTIFY("$/cancelRequest", "{\"id\":1}")},
     "2:-32800 1:-32800"},
};

START_TEST(requests_get_the_answers_that_json_rpc_prescribes)
{
    start_supervisor();
    const char *all = "";
    for (size_t i = 0; i < COUNT_OF(dialogues[_i].bodies) && dialogues[_i].bodies[i]; i++)
        all = onncc_format(job, "%s%s", all, framed(dialogues[_i].bodies[i]));
    send_raw(all);
    ck_assert_str_eq(transcript(), dialogues[_i].expected);
}

static const char *const broken_headers[] = {
    "Content-Length: 99999999999\r\n\r\n",
    "Content-Length: -1\r\n\r\n",
    "Content-Length: 2\n\n{}",
    "Content-Type: x\r\n\r\n",
    "Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}",
    STATUS("1") "\n",
};

START_TEST(a_broken_header_ends_the_connection)
{
    start_supervisor();
    send_raw(broken_headers[_i]);
    ck_assert_str_eq(transcript(), "null:-32700");
}

START_TEST(frames_may_arrive_a_byte_at_a_time)
{
    const char stream[] =
        "content-type: x\r\ncontent-length:\t4\r\n\r\n\"\xc3\xa9\"Content-Length: 1\r\n\r\n7";
    json_t *messages = json_array();
    for (const char *byte = stream; *byte; byte++) {
        json_t *message = NULL;
        ck_assert(frame_feed(&reader, byte, 1));
        ck_assert_int_ne(frame_next(&reader, &message), FRAME_BROKEN);
        json_array_append_new(messages, message);
    }
    char dumped[32] = "";
    json_dumpb(messages, dumped, sizeof dumped - 1, JSON_COMPACT);
    ck_assert_str_eq(dumped, "[\"\xc3\xa9\",7]");
    json_decref(messages);
    frame_reader_free(&reader);
}

START_TEST(a_client_that_hangs_up_takes_its_job_with_it)
{
    start_supervisor();
    send_raw(framed(HANG("1")));
    close(channel);
    int status = -1;
    waitpid(supervisor, &status, 0);
    ck_assert_int_eq(status, 0);
}

void add_rpc_tests(TCase *tests)
{
    tcase_add_loop_test(tests, requests_get_the_answers_that_json_rpc_prescribes, 0,
                        COUNT_OF(dialogues));
    tcase_add_loop_test(tests, a_broken_header_ends_the_connection, 0, COUNT_OF(broken_headers));
    tcase_add_test(tests, frames_may_arrive_a_byte_at_a_time);
    tcase_add_test(tests, a_client_that_hangs_up_takes_its_job_with_it);
}
