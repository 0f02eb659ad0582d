/* The emulator: buffets of finite size, each with an engine that runs its program.
 *
 * Every word and every free slot carries the time at which it became so, and an action starts when
 * its engine, its word and its credits are all there. So neither the results nor the cycles depend
 * on the order in which the engines run. */
#ifndef EDDO_SIM_H
#define EDDO_SIM_H

#include <stddef.h>

#include "program.h"

enum { SIM_NO_WORD = -1 };

typedef enum {
    SIM_VALID,
    SIM_BLANK,  /* a sum of nothing yet, which takes no access to fill or to read */
    SIM_LOCKED, /* on the scoreboard */
} sim_state;

typedef struct {
    double time;
    uint32_t value;
    sim_state state;
    int32_t awaited;     /* updates */
    int32_t next_locked; /* the scoreboard is a queue of slots */
} sim_word;

typedef enum { SIM_READ, SIM_READ_IU, SIM_UPDATE, SIM_SHRINK, SIM_COMPUTE } sim_action;
typedef enum { SIM_FOR_DATA, SIM_FOR_UPDATE, SIM_FOR_CREDIT, SIM_FOR_TURN } sim_reason;

typedef struct sim_buffet sim_buffet;
typedef struct sim_machine sim_machine;

/* The instances of one buffer. */
typedef struct {
    const eddo_buffer *plan;
    int32_t count;
    sim_buffet *buffets;
    int64_t reads, fills, updates, forwards;
} sim_group;

struct sim_buffet {
    eddo_engine engine; /* first, so that an action finds its buffet */
    sim_machine *machine;
    sim_group *group;
    sim_word *words;
    int32_t capacity, head, held;
    int32_t first_locked, last_locked;
    int has_peer;
    int64_t turn;           /* words so far, in this round of its parent and its peer */
    sim_buffet *senders[2]; /* the parent and the peer, if they wait for it */
    double clock, fill_clock, update_clock;

    sim_buffet *runner;                /* whose engine uses its words: its own, or for a latch */
    sim_buffet *latches[EDDO_TENSORS]; /* the compute unit's, which has these */
    int is_ready;
    struct {
        sim_action action;
        int32_t operand;
        sim_reason reason;
        const sim_buffet *on;
    } wait;
    int to_peer;
    int32_t receiver_count, most_receivers;
    sim_buffet **receivers;
};

struct sim_machine {
    const eddo_plan *plan;
    sim_group *groups;
    sim_buffet **ready; /* a ring */
    size_t engine_count, first_ready, ready_count;
    int shuffles; /* otherwise engines run in turn, each as far as it can go */
    uint64_t seed;
    int64_t actions_left; /* to the running engine */
    int64_t macs;
    int has_failed;
};

static inline void sim_wake(sim_buffet *b)
{
    sim_machine *m = b->machine;
    if (b->is_ready)
        return;
    size_t place = m->first_ready + m->ready_count++;
    m->ready[place < m->engine_count ? place : place - m->engine_count] = b;
    b->is_ready = 1;
}

/* sim_report.c. The first two stop the machine, and return 0. `b` may be NULL. */

RUNTIME_API int eddo_sim_fail(sim_machine *m, const sim_buffet *b, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
RUNTIME_API int eddo_sim_report_deadlock(sim_machine *m);
/* Appends a line of JSON to the file that ONNCC_EDDO_PROFILE names, if any. */
RUNTIME_API void eddo_sim_write_counts(sim_machine *m, uint64_t cycles);

#endif
