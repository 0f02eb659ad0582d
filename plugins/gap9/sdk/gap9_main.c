/* Runs the model once on the chip. */
#include "harness.h"
#include "runtime/gap9.h"

static void *allocate(size_t bytes)
{
    return pi_l2_malloc((int)bytes);
}

static int run_once(void)
{
    pi_perf_conf(1 << PI_PERF_CYCLES);
    pi_perf_start();
    return harness_run_once(allocate);
}

int main(void)
{
#ifdef __PULPOS2__
    return harness_on_large_stack(run_once);
#else
    return run_once();
#endif
}
