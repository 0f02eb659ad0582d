/* `onncc --complete WORD...`, which the shells' scripts in completion/ call. */
#ifndef CLIENT_COMPLETE_H
#define CLIENT_COMPLETE_H

#include <stddef.h>

/* The words follow `onncc` on a command line, and the last is the one being typed. Prints what it
 * could become, one to a line, and returns 0; or returns 1 if it is the name of a file. */
int complete(char **words, size_t count);

#endif
