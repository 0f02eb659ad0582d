/* A user's program: two bundles side by side, and two contexts of one model. */
#include <assert.h>

#include "first/first.h"
#include "second/second.h"

static _Alignas(FIRST_ALIGNMENT) unsigned char arenas[2][FIRST_ARENA_BYTES];
static _Alignas(SECOND_ALIGNMENT) unsigned char other_arena[SECOND_ARENA_BYTES];

int main(void)
{
    first_context contexts[2];
    second_context other;
    assert(first_init(&contexts[0], arenas[0] + 1, first_weights) == FIRST_BAD_ARGUMENT);
    assert(second_init(&other, other_arena, second_weights) == SECOND_OK);
    FIRST_INPUT_0_C_TYPE image[FIRST_INPUT_0_ELEMENTS] = {1, 1, 1};
    FIRST_OUTPUT_0_C_TYPE answers[2][FIRST_OUTPUT_0_ELEMENTS];
    for (int i = 0; i < 2; i++) {
        assert(first_init(&contexts[i], arenas[i], first_weights) == FIRST_OK);
        assert(first_set_threads(&contexts[i], 3) == FIRST_OK &&
               first_set_threads(&contexts[i], 1 + i) == FIRST_OK);
        assert(first_run(&contexts[i], (const void *[]){NULL}, (void *[]){answers[i]}) ==
               FIRST_BAD_ARGUMENT);
        assert(first_run(&contexts[i], (const void *[]){image}, (void *[]){answers[i]}) ==
               FIRST_OK);
    }
    float total = 0;
    for (int i = 0; i < FIRST_OUTPUT_0_ELEMENTS; i++) {
        assert(answers[0][i] == answers[1][i]);
        total += answers[0][i];
    }
    assert(total > 0.999F && total < 1.001F);
    assert(first_deinit(&contexts[0]) == FIRST_OK && first_deinit(&contexts[1]) == FIRST_OK);
    assert(first_deinit(&contexts[0]) == FIRST_BAD_ARGUMENT && second_deinit(&other) == SECOND_OK);
    assert(first_set_observer(&contexts[0], NULL, NULL) == FIRST_BAD_ARGUMENT);
    static_assert(FIRST_API_VERSION >= 1, "a program can ask what the API has");
    return 0;
}
