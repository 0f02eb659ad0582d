/* Lends the mapper to a target that writes its own layers. */
#include "mapping/mapper.h"
#include "onncc/generator.h"

enum { TENSORS = 3, AXES = 3 };

_Static_assert((int)ONNCC_TILED_LOOPS == K_DIMS, "the SDK and the mapper disagree");

static bool is_mappable_axis(const onncc_projection *axis)
{
    return axis->extent > 0 && axis->granule <= 1 &&
           (axis->term_count == 0 ||
            (axis->term_count == 1 && axis->terms[0].loop >= 0 && axis->terms[0].loop < K_DIMS));
}

static bool is_mappable(const onncc_tiling_request *request)
{
    const onncc_nest *nest = request->nest;
    bool is_so = nest && request->step && request->transfer && nest->loop_count == K_DIMS &&
                 nest->tensor_count == TENSORS;
    for (int dim = 0; is_so && dim < K_DIMS; dim++)
        is_so = nest->lengths[dim] > 0 && request->multiples[dim] > 0;
    for (int i = 0; is_so && i < TENSORS * AXES; i++)
        is_so = nest->tensors[i / AXES].axis_count == AXES &&
                is_mappable_axis(&nest->tensors[i / AXES].axes[i % AXES]);
    return is_so;
}

static k_operand operand_of(const onncc_nest_tensor *tensor, const int32_t *sizes)
{
    k_operand made = {.bytes = tensor->element_room};
    for (int i = 0; i < AXES; i++) {
        const onncc_projection *axis = &tensor->axes[i];
        onncc_term term = axis->term_count ? axis->terms[0] : (onncc_term){K_WHOLE, 1};
        made.axes[i] = (k_access){
            term.loop, (int32_t)onncc_tile_extent(axis, sizes), 1, term.stride, axis->extent, 0};
    }
    return made;
}

static onncc_cost step_cost(const problem *p, const int32_t *tile)
{
    const onncc_tiling_request *request = p->context;
    return request->step(request->context, tile);
}

bool onncc_tiling_search(onncc_job *job, const onncc_tiling_request *given, onncc_tiling *best)
{
    static const int roles[TENSORS] = {K_INPUT, K_WEIGHTS, K_RESULT};
    const onncc_tiling_request *request = COPY_SIZED(job, onncc_tiling_request, given);
    if (!is_mappable(request))
        return FAIL(job, PLUGIN_MISUSE, NULL,
                    "the target %s asks for a tiling that onncc/generator.h rules out",
                    job->target_name);
    problem p = {.capacity = request->capacity,
                 .has_fixed_tiles = true,
                 .store = &(onncc_store){.transfer = request->transfer},
                 .context = request,
                 .step = step_cost};
    for (int dim = 0; dim < K_DIMS; dim++) {
        p.unrolling[dim] = p.multiples[dim] = request->multiples[dim];
        p.sizes[dim] =
            (int32_t)align_up((size_t)request->nest->lengths[dim], (size_t)p.multiples[dim]);
    }
    for (int i = 0; i < TENSORS; i++)
        p.operands[roles[i]] = operand_of(&request->nest->tensors[i], p.sizes);
    mapping found;
    if (!mapping_search(job, &p, &found))
        return false;
    for (int dim = 0; dim < K_DIMS; dim++) {
        best->tile[dim] = found.tile[dim];
        best->order[dim] = found.order[dim];
    }
    best->cost = found.cost;
    return true;
}
