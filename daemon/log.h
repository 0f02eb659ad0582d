/* The supervisor's log: one JSON object on each line. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <jansson.h>
#include <stdbool.h>

typedef struct {
    char *path; /* NULL for standard error */
    int descriptor;
    bool is_open, is_in_line;
} event_log;

/* "-" is standard error. False with errno set. */
bool log_open(event_log *log, const char *path);
void log_close(event_log *log);
/* Takes over `details`. A log that cannot be written never stops a job. */
void log_event(event_log *log, const char *event, json_t *details);

#endif
