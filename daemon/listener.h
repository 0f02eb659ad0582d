/* Taking hold of the socket. Whoever holds the lock file beside it is the daemon, and only the
 * holder removes or binds it. So any number may start at once, and one that was killed leaves
 * nothing in the way. */
#ifndef DAEMON_LISTENER_H
#define DAEMON_LISTENER_H

#include <sys/un.h>

#include "daemon/supervisor.h"

/* Sets the listener, the lock and the path in `settings`, which borrow `address`. A failure ends
 * the program with a message; with `quietly`, finding another daemon there gets none. */
void listener_open(const struct sockaddr_un *address, supervisor_settings *settings, bool quietly);

#endif
