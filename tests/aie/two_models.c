/* A user's program with two bundles for the AI Engine. */
#include <assert.h>
#include <string.h>

#include "one/one.h"
#include "sim/sim.h"

static _Alignas(ONE_ALIGNMENT) unsigned char arena[ONE_ARENA_BYTES];
static _Alignas(SIM_ALIGNMENT) unsigned char other_arena[SIM_ARENA_BYTES];
static ONE_INPUT_0_C_TYPE input[ONE_INPUT_0_ELEMENTS] = {3, -1, 4, 1, -5};
static ONE_OUTPUT_0_C_TYPE answers[3][ONE_OUTPUT_0_ELEMENTS];

int main(void)
{
    one_context first;
    sim_context second;
    assert(sim_init(&second, other_arena, sim_weights) == SIM_OK);
    for (int i = 0; i < 2; i++) {
        assert(one_init(&first, arena, one_weights) == ONE_OK);
        assert(one_run(&first, (const void *[]){input}, (void *[]){answers[i]}) == ONE_OK);
        assert(one_deinit(&first) == ONE_OK);
    }
    assert(sim_run(&second, (const void *[]){input}, (void *[]){answers[2]}) == SIM_OK);
    assert(sim_deinit(&second) == SIM_OK);
    assert(answers[0][0] != 0 && memcmp(answers[0], answers[1], 2 * sizeof answers[0]) == 0);
    return 0;
}
