/* Prints one core's peak in GFLOP/s: independent fused multiply-adds, as wide as the compiler's
 * flags allow, with nothing else to do. */
#include <stdio.h>
#include <time.h>

#ifdef __AVX512F__
#define LANES 16
#else
#define LANES 8
#endif

enum { SUMS = 12, STEPS = 1 << 22, TURNS = 20 };

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));

static volatile vec unknown;

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_one_turn(void)
{
    vec sums[SUMS];
    double start = seconds();
    const vec factor = unknown;
    for (int i = 0; i < SUMS; i++)
        sums[i] = unknown;
    for (int step = 0; step < STEPS; step++)
        for (int i = 0; i < SUMS; i++)
            sums[i] = sums[i] * factor + factor;
    for (int i = 0; i < SUMS; i++)
        unknown = sums[i];
    return seconds() - start;
}

int main(void)
{
    double shortest = time_one_turn();
    for (int turn = 1; turn < TURNS; turn++) {
        double taken = time_one_turn();
        shortest = taken < shortest ? taken : shortest;
    }
    printf("%.1f\n", 2.0 * LANES * SUMS * STEPS / shortest / 1e9);
    return 0;
}
