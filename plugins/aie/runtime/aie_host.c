/* The life of the graph, and the clock, which only the simulator has. */
#include "aie.h"

#ifdef AIE_SIMULATOR
#include "sim.h"
#else
#define sim_host_work(cycles) ((void)(cycles), (uint64_t)0)
#endif

int aie_open(aie_state *state)
{
    (void)state;
    aie_start_graph();
    return 0;
}

int aie_use_threads(aie_state *state, int threads)
{
    (void)state, (void)threads;
    return 0;
}

void aie_close(aie_state *state)
{
    (void)state;
    aie_stop_graph();
}

void aie_host_work(uint64_t cycles)
{
    (void)sim_host_work(cycles);
}

uint64_t aie_cycles(void)
{
    return sim_host_work(0);
}
