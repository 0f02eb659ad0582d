/* Running a layer's tiles. Each core takes a run of them, so that it often has one's input or
 * weights already. The host gathers a core's next tile, and scatters its last, while it works. */
#include <string.h>

#include "aie.h"

typedef struct {
    int32_t group, image, first[AIE_DIMS];
} job;

typedef struct {
    const aie_layer *layer;
    const void *const *inputs;
    const char *weights;
    char *result, *stages;
} operands;

static job job_at(const aie_layer *l, int64_t number)
{
    job j;
    for (int position = AIE_DIMS - 1; position >= 0; position--) {
        int dim = l->order[position];
        j.first[dim] = (int32_t)(number % aie_tiles_along(l, dim)) * l->tile[dim];
        number /= aie_tiles_along(l, dim);
    }
    j.image = (int32_t)(number % l->images);
    j.group = (int32_t)(number / l->images);
    return j;
}

static bool shares_input(const aie_layer *l, const job *a, const job *b)
{
    bool shares = a->group == b->group && a->image == b->image;
    for (int dim = 0; dim < AIE_DIMS; dim++)
        shares &= a->first[dim] == b->first[dim] || l->strides[dim] == 0;
    return shares;
}

static size_t weights_of(const aie_layer *l, const job *j)
{
    size_t block = (size_t)j->group * (size_t)aie_tiles_along(l, AIE_FILTER) +
                   (size_t)(j->first[AIE_FILTER] / l->tile[AIE_FILTER]);
    return block * (size_t)l->weight_bytes;
}

static bool shares_weights(const aie_layer *l, const job *a, const job *b)
{
    return weights_of(l, a) == weights_of(l, b) && (a->image == b->image || !l->matrix.slot_count);
}

static ptrdiff_t offset_of(const aie_view *v, const job *j)
{
    return j->group * v->group_stride + j->image * v->image_stride;
}

static void gather(const operands *o, const job *j, char *tile)
{
    const aie_layer *l = o->layer;
    int32_t first[AIE_DIMS];
    for (int dim = 0; dim < AIE_DIMS; dim++)
        first[dim] = j->first[dim] * l->strides[dim] - l->before[dim];
    aie_fill(tile, l->input_bytes, l->padding, l->inputs[0].tile_bytes);
    for (int i = 0; i < l->input_count; i++)
        aie_gather(&l->inputs[i], (const char *)o->inputs[i] + offset_of(&l->inputs[i], j), first,
                   tile);
    aie_host_work((uint64_t)aie_gather_cycles(l));
}

/* Constant ones are sent from where they lie. */
static const char *ready_weights(const operands *o, const job *j, char *room)
{
    const aie_layer *l = o->layer;
    if (!l->matrix.slot_count)
        return o->weights + weights_of(l, j);
    const void *slots =
        o->weights + (size_t)aie_tiles_along(l, AIE_FILTER) * (size_t)l->weight_bytes;
    memcpy(room, o->weights + weights_of(l, j), (size_t)l->weight_bytes);
    aie_gather_matrix(l, slots, (const char *)o->inputs[1] + offset_of(&l->matrix.view, j),
                      j->first[AIE_FILTER], room);
    aie_host_work((uint64_t)aie_matrix_cycles(l));
    return room;
}

static void scatter(const operands *o, const job *j, const char *tile)
{
    const aie_layer *l = o->layer;
    for (int i = 0; i < l->result_count; i++)
        aie_scatter(&l->results[i], o->result + offset_of(&l->results[i], j), j->first, tile);
    aie_host_work((uint64_t)aie_copy_cycles(l->results, l->result_count));
}

static char *stage_of(const operands *o, int core, int64_t round)
{
    return o->stages + (size_t)(round % 2 * o->layer->cores + core) * aie_stage_bytes(o->layer);
}

static char *result_in(const aie_layer *l, char *stage)
{
    return stage + sizeof(aie_command) + l->input_bytes;
}

/* `last` is the core's job before, or NULL. Nothing is sent until that is done. */
static void start(const operands *o, int core, char *stage, const job *j, const job *last)
{
    const aie_layer *l = o->layer;
    aie_command *command = (aie_command *)(void *)stage;
    const char *weights = last && shares_weights(l, last, j)
                              ? NULL
                              : ready_weights(o, j, result_in(l, stage) + l->result_bytes);
    *command =
        (aie_command){l->kernel, l->shift, last && shares_input(l, last, j) ? 0 : l->input_bytes,
                      .result_bytes = l->result_bytes};
    for (int i = 0; weights && i < l->weight_buffers; i++)
        command->weight_bytes[i] = l->weight_bytes / l->weight_buffers;
    if (command->input_bytes)
        gather(o, j, stage + sizeof *command);
    if (last)
        aie_wait(core);
    aie_send(core, stage, sizeof *command + (size_t)command->input_bytes);
    if (weights)
        aie_send(core, weights, (size_t)l->weight_bytes);
    aie_receive(core, result_in(l, stage), (size_t)l->result_bytes);
}

void aie_run_layer(const aie_layer *layer, const void *const *inputs, const void *weights,
                   void *result, void *stages)
{
    const operands o = {layer, inputs, weights, result, stages};
    int64_t jobs = aie_job_count(layer);
    int64_t rounds = (jobs + layer->cores - 1) / layer->cores;
    for (int64_t round = 0; round <= rounds; round++) {
        for (int core = 0;
             core < layer->cores && core * rounds + (round > 0 ? round - 1 : 0) < jobs; core++) {
            int64_t number = core * rounds + round;
            job next = job_at(layer, number);
            job last = job_at(layer, round > 0 ? number - 1 : number);
            if (round < rounds && number < jobs)
                start(&o, layer->first_core + core, stage_of(&o, core, round), &next,
                      round > 0 ? &last : NULL);
            else
                aie_wait(layer->first_core + core);
            if (round > 0)
                scatter(&o, &last, result_in(layer, stage_of(&o, core, round - 1)));
        }
    }
}
