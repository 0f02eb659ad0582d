/* Layers with the same code share a kernel. Kernels fill the program memory of one set of cores,
 * and then that of another. */
#include <string.h>

#include "target.h"

network *network_of(onncc_job *job)
{
    return onncc_job_state(job, sizeof(network));
}

int32_t cores_each(const network *n)
{
    int32_t most = AIE_STREAMS / (n->program_count ? n->program_count : 1);
    return n->settings.cores < most ? n->settings.cores : most;
}

const kernel *add_kernel(onncc_job *job, const char *code, int32_t bytes)
{
    network *n = network_of(job);
    kernel made = {code, n->kernel_count, .bytes = bytes};
    kernel **end = &n->kernels;
    for (; *end; end = &(*end)->next)
        if (strcmp((*end)->code, code) == 0)
            return *end;
    while (made.program < AIE_STREAMS && n->program_bytes[made.program] + bytes > CODE_ROOM)
        made.program++;
    if (made.program == AIE_STREAMS)
        return NULL;
    n->program_bytes[made.program] += bytes;
    n->program_count += made.program == n->program_count;
    n->kernel_count++;
    *end = onncc_alloc(job, 1, sizeof made);
    **end = made;
    return *end;
}

placed_layer *next_layer(onncc_job *job)
{
    network *n = network_of(job);
    n->layers =
        onncc_vector_grow(job, n->layers, n->layer_count, &n->layer_room, sizeof *n->layers);
    return &n->layers[n->layer_count];
}
