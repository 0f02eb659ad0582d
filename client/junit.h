/* --junit: a command's jobs as test cases, in the XML that CI systems read. */
#ifndef CLIENT_JUNIT_H
#define CLIENT_JUNIT_H

#include <stdio.h>

#include "client/arguments.h"

/* Called before the work, so that no older report outlives it. NULL without --junit. The program
 * ends if the file cannot be written, or holds something else. */
FILE *junit_open(const arguments *given);
/* Closes the file. False after saying why it could not be written. */
bool junit_write(FILE *file, const arguments *given, const json_t *result, double seconds);

#endif
