/* The signals that ask the client to stop. It cancels its jobs and tidies up, and only then dies.
 */
#ifndef CLIENT_INTERRUPTION_H
#define CLIENT_INTERRUPTION_H

#include <signal.h>
#include <stdbool.h>

void interruption_catch(void);
/* From now on they end the program at once. */
void interruption_release(void);
/* Blocks them, and returns the mask as it was. */
sigset_t interruption_hold(void);

bool interruption_has_come(void);
/* Dies of the signal that came, if one did, so that a calling script stops too. */
void interruption_raise(void);

#endif
