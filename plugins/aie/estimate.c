/* The time that a layer takes, with the host's work and the streams. It follows runtime/aie_jobs.c.
 */
#include <math.h>

#include "target.h"

typedef struct {
    const aie_layer *layer;
    int64_t jobs, rounds;
    int64_t input_run, weight_run; /* so many jobs in a row share each */
    double kernel, gathering, filling, scattering;
} plan;

static plan plan_of(const aie_layer *l, int64_t kernel_cycles)
{
    int64_t jobs = aie_job_count(l);
    int64_t filter_tiles = aie_tiles_along(l, AIE_FILTER);
    int64_t inner_tiles = 1;
    for (int position = AIE_DIMS - 1; l->order[position] != AIE_FILTER; position--)
        inner_tiles *= aie_tiles_along(l, l->order[position]);
    return (plan){l,
                  jobs,
                  (jobs + l->cores - 1) / l->cores,
                  inner_tiles == 1 && !l->strides[AIE_FILTER] ? filter_tiles : 1,
                  filter_tiles > 1 ? inner_tiles
                                   : jobs / (l->matrix.slot_count ? l->images : l->groups),
                  (double)kernel_cycles,
                  (double)aie_gather_cycles(l),
                  (double)aie_matrix_cycles(l),
                  (double)aie_copy_cycles(l->results, l->result_count)};
}

/* As if each core had only its first so many jobs. */
static double follow(const plan *p, int64_t rounds)
{
    double done[AIE_STREAMS] = {0};
    double host = 0;
    for (int64_t round = 0; round <= rounds; round++) {
        for (int64_t core = 0, job = round; core < p->layer->cores && job - (round > 0) < p->jobs;
             core++, job += p->rounds) {
            bool starts = round < rounds && job < p->jobs;
            bool sends_input = starts && (round == 0 || job % p->input_run == 0);
            bool sends_weights = starts && (round == 0 || job % p->weight_run == 0);
            double bytes = (double)sizeof(aie_command) + p->layer->result_bytes +
                           (sends_input ? p->layer->input_bytes : 0) +
                           (sends_weights ? p->layer->weight_bytes : 0);
            host += sends_input * p->gathering + sends_weights * p->filling;
            host = round ? fmax(host + AIE_DRIVER_CYCLES, done[core] + AIE_STREAM_LATENCY) : host;
            done[core] = host + AIE_DRIVER_CYCLES + AIE_STREAM_LATENCY + AIE_JOB_CYCLES +
                         p->kernel + bytes / AIE_STREAM_BYTES;
            host += (2 * starts + sends_weights) * AIE_DRIVER_CYCLES + (round ? p->scattering : 0);
        }
    }
    return host;
}

double estimate_cycles(const aie_layer *l, int64_t kernel_cycles, int64_t most_jobs)
{
    const plan p = plan_of(l, kernel_cycles);
    int64_t followed = most_jobs / l->cores;
    if (p.rounds <= followed)
        return follow(&p, p.rounds);
    double first = follow(&p, 1);
    return first + (follow(&p, followed) - first) * (double)(p.rounds - 1) / (double)(followed - 1);
}
