/* In onncc's programs, no allocation returns NULL: the process ends instead, and says why.
 *
 * Checking each call would not do. jansson leaves out a member that it has no memory for, and
 * fopen, scandir and realpath fail as if there were no such file. So exhaustion.c stands in front
 * of malloc, for every library and plugin. It is a source of each program, and not of librpc. */
#ifndef RPC_EXHAUSTION_H
#define RPC_EXHAUSTION_H

/* Replaces the usual end, which is a diagnostic on standard error and EXIT_FAILED. `leave` must
 * neither allocate nor return. */
void exhaustion_leave_by(void (*leave)(void));

/* Ends the process as a failed allocation does. It fits onncc_host, and ignores the argument. */
_Noreturn void exhaustion_leave(void *unused);

#endif
