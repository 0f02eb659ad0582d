/* rpc: standard input goes to the daemon, and what it says to standard output. The bytes pass
 * unread, so an editor speaks the daemon's own protocol, without having to find or start it. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/interruption.h"
#include "client/service.h"
#include "rpc/message.h"

/* One direction. It writes only as much as poll() promises room for, so an editor that sends a
 * great deal before it reads anything cannot stall the other direction. */
typedef struct {
    int from, to;
    bool has_ended;
    size_t start, end;
    char bytes[1 << 16];
} stream;

static struct pollfd awaited(const stream *s)
{
    return s->start < s->end ? (struct pollfd){s->to, POLLOUT, 0}
                             : (struct pollfd){s->has_ended ? -1 : s->from, POLLIN, 0};
}

/* False if the receiver has gone. */
static bool advance(stream *s)
{
    size_t left = s->end - s->start;
    ssize_t moved = left ? write(s->to, s->bytes + s->start, left < PIPE_BUF ? left : PIPE_BUF)
                         : read(s->from, s->bytes, sizeof s->bytes);
    if (moved < 0 && errno == EAGAIN)
        return true;
    size_t count = moved > 0 ? (size_t)moved : 0;
    s->start = left ? s->start + count : 0;
    s->end = left && count ? s->end : count;
    s->has_ended = count == 0;
    return count || !left;
}

/* Returns whether it was the editor that ended the session. */
static bool relay(int daemon)
{
    static stream up;
    static stream down;
    up = (stream){STDIN_FILENO, daemon};
    down = (stream){daemon, STDOUT_FILENO};
    bool input_ended = false;
    while (!down.has_ended) {
        struct pollfd ready[] = {awaited(&up), awaited(&down), {STDOUT_FILENO, 0, 0}};
        if (poll(ready, 3, -1) < 0)
            return false;
        if (ready[2].revents || (ready[1].revents && !advance(&down)))
            return true;
        /* The answers that are due still come. */
        if (ready[0].revents && advance(&up) && up.has_ended)
            input_ended = shutdown(daemon, SHUT_WR) == 0;
    }
    return input_ended;
}

json_t *bridge(const arguments *given)
{
    channel open;
    json_t *failure = service_open(&open, given->service);
    if (failure)
        return failure;
    /* There is nothing to tidy: the daemon cancels the jobs of a client that dies. */
    interruption_release();
    bool was_meant = relay(open.descriptor);
    channel_close(&open);
    return was_meant ? json_pack("{ss}", "status", "done")
                     : rpc_failure("service.lost", json_string("the daemon closed the connection"),
                                   "start `onncc rpc` again");
}
