/* Runs the model once on the chip. */
#include "harness.h"

#ifdef DIANA_SIMULATOR
#include <stdlib.h>
#define allocate malloc
#define start_counting() ((void)0)
#else
#include <pulp.h>

static void *allocate(size_t bytes)
{
    return rt_alloc(RT_ALLOC_PERIPH, (int)bytes);
}

static void start_counting(void)
{
    static rt_perf_t counters;
    rt_perf_init(&counters);
    rt_perf_conf(&counters, 1 << RT_PERF_CYCLES);
    rt_perf_reset(&counters);
    rt_perf_start(&counters);
}
#endif

static int run_once(void)
{
    start_counting();
    return harness_run_once(allocate);
}

int main(void)
{
    return harness_on_large_stack(run_once);
}
