/* The accelerator as its host sees it: an architecture, and for each layer a plan that shares out
 * its memories among buffets and gives each a program. */
#ifndef EDDO_MACHINE_H
#define EDDO_MACHINE_H

#include <stdint.h>

#include "symbols.h"

enum { EDDO_WEIGHTS, EDDO_INPUTS, EDDO_OUTPUTS, EDDO_TENSORS };
enum { EDDO_MAX_PLACES = 16, EDDO_MAX_LOOPS = 50, EDDO_MAX_AXES = 8 };
/* A layer's status after a deadlock, an overflow or another fault. */
enum { EDDO_STOPPED = 100 };

/* A 0 sets no limit. */
typedef struct {
    const char *name;
    int32_t copies;
    int64_t words;                                            /* in each */
    double read_bandwidth, write_bandwidth, shared_bandwidth; /* in words a cycle */
} eddo_level;

typedef struct {
    int level_count;
    const eddo_level *levels; /* from the outermost; the last is the compute units' latches */
    int64_t latency;
} eddo_architecture;

typedef struct eddo_engine eddo_engine;
/* It returns when it has ended or has to wait, and goes on from there when it is called again. */
typedef void eddo_program(eddo_engine *e);

/* One tensor's buffets in one level. */
typedef struct {
    int level, tensor;
    eddo_program *program; /* of the three latches, that of the sums has the compute unit's */
    int32_t capacity;
    int place_count;
    int32_t places[EDDO_MAX_PLACES];                /* its instances along each coordinate */
    double read_cycles, fill_cycles, update_cycles; /* for a word, by its share of the ports */
    /* If `from_peer` is set: all but the last instance along the coordinate `link` take so many
     * words from their parent, and then so many from the next instance, by turns. */
    int link;
    int64_t from_parent, from_peer;
} eddo_buffer;

typedef struct {
    const char *name;
    const eddo_architecture *architecture;
    int buffer_count;
    const eddo_buffer *buffers; /* tensor by tensor, each from its outermost buffer to its latch */
} eddo_plan;

/* Runs all programs to their ends. On a fault it says why on standard error, and returns -1. */
RUNTIME_API int eddo_execute(const eddo_plan *plan, const int8_t *weights, const uint8_t *inputs,
                             int32_t *sums);
RUNTIME_API void eddo_host_work(uint64_t cycles);
RUNTIME_API uint64_t eddo_cycles(void);

#endif
