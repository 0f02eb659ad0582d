/* A user's program, which calls all of a bundle's API. It prints the results. */
#include <stdio.h>

#include "model.h"

_Static_assert(MODEL_API_VERSION >= 1 && MODEL_INPUT_COUNT == 1 && MODEL_OUTPUT_COUNT == 1,
               "ports");
_Static_assert(MODEL_INPUT_0_ELEMENTS == 72 && MODEL_OUTPUT_0_BYTES == 12, "sizes");
_Static_assert(MODEL_WEIGHTS_BYTES > 0 && MODEL_LEVEL_COUNT > 0, "memory");
_Static_assert(MODEL_OK == 0 && MODEL_BAD_ARGUMENT == 1 && MODEL_NO_RESOURCE == 2 &&
                   MODEL_BAD_INDEX == 3,
               "statuses");

static _Alignas(MODEL_ALIGNMENT) unsigned char arena[MODEL_ARENA_BYTES];

static void count_layer(void *user, size_t layer, const void *data, size_t bytes)
{
    (void)layer, (void)data, (void)bytes;
    ++*(size_t *)user;
}

int main(void)
{
    float x[MODEL_INPUT_0_ELEMENTS];
    float y[MODEL_OUTPUT_0_ELEMENTS];
    for (int i = 0; i < MODEL_INPUT_0_ELEMENTS; i++)
        x[i] = (float)(i % 7 - 3) / 4;
    model_context context;
    model_observer *observer = count_layer;
    size_t layers = 0;
    if (model_init(&context, NULL, model_weights) != MODEL_BAD_ARGUMENT ||
        model_init(&context, arena, model_weights) || model_set_threads(&context, 1) ||
        model_set_level(&context, 0, arena) || model_set_observer(&context, observer, &layers) ||
        model_run(&context, (const void *[]){x}, (void *[]){y}) || model_deinit(&context))
        return 1;
    printf("%.3f %.3f %.3f\n", y[0], y[1], y[2]);
    return layers != MODEL_LAYER_COUNT;
}
