/* Where the daemon listens, and who may talk to it. */
#ifndef RPC_SOCKET_H
#define RPC_SOCKET_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

/* The exit status of an onnccd that found another serving its socket. */
enum { DAEMON_ALREADY_RUNNING = 4 };

/* The address for `path`; if that is NULL, for ONNCC_SOCKET; and otherwise one in a private folder,
 * named after this installation so that two never share a daemon. Returns NULL or what is wrong. */
const char *socket_address(const char *path, struct sockaddr_un *address);

/* `peer_pid` may be NULL. */
bool socket_peer_is_us(int descriptor, pid_t *peer_pid);

/* The folder that holds the running program. False if it does not fit. */
bool program_folder(char *folder, size_t size);

#endif
