/* The stream between a worker and the worker that it has launched elsewhere. A message is a line of
 * JSON-RPC. One with `payload_bytes` is followed by a file of that size, and by a line end: Slurm
 * holds output back until it sees one, which is why these are not the socket's frames.
 *
 *   there                      here
 *   $/hello {version, protocol, build, host}  →
 *                              ←  compile or inspect, with the plugin
 *   file/open {path}           →  {kind} with the file, or {errno}
 *   file/ask {question}        →  {answer}
 *   $/progress, $/alive        →
 *   the result with the bundle, or $/died {how}  →
 */
#ifndef DAEMON_LAUNCH_WIRE_H
#define DAEMON_LAUNCH_WIRE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "onncc/host.h"

/* Takes over `message`. `payload` is a descriptor, or -1. */
bool wire_send(int stream, json_t *message, int payload);
/* Skips lines that are not JSON-RPC, such as a login's greeting. A payload replaces what is in the
 * file `payload`. NULL at the end of the stream, or on an error. */
json_t *wire_receive(FILE *stream, int payload);

/* What must be the same at both ends. */
json_t *wire_version(const onncc_host *host);

#endif
