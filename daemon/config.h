/* The configuration file, which docs/farm.md describes. */
#ifndef DAEMON_CONFIG_H
#define DAEMON_CONFIG_H

#include <jansson.h>
#include <stdbool.h>

typedef struct {
    const char *url; /* NULL if there is no shared cache */
    const char *token_file, *ca_file, *proxy;
    bool read_only;
    double timeout_s;
} shared_cache_config;

typedef struct {
    const json_t *command; /* NULL if jobs run here */
    const json_t *environment;
    unsigned retries;
    double wait_s, silence_s;
} launcher_config;

typedef struct {
    json_t *source; /* the file's object, which owns the texts below. Workers get it whole. */
    unsigned jobs, idle_s;
    const char *log;
    struct {
        unsigned connections, queue, queue_per_client, parked, memory_mb;
        double stall_s, timeout_s;
    } limits;
    struct {
        unsigned size_mb;
    } cache;
    shared_cache_config shared_cache;
    launcher_config launcher;
} config;

/* The file that the environment names, or the user's, or the system's. The caller frees the result,
 * which is NULL if there is none. */
char *config_find(void);

/* A mistake ends the program with a message. A NULL `path` gives the defaults. */
config config_load(const char *path);
/* Borrows `source`, which config_load has checked. */
config config_from_json(json_t *source);

#endif
