/* Results as people read them, on standard output. */
#ifndef CLIENT_SUMMARY_H
#define CLIENT_SUMMARY_H

#include "client/arguments.h"

void print_summary(command shown, const json_t *result);

#endif
