/* What the core does for a target that writes its own layers. */
#include "onncc/generator.h"

#include "mapping/passes.h"
#include "mapping/work.h"
#include "passes/passes.h"

_Static_assert((int)ONNCC_LOOPS == K_DIMS, "the SDK and the mapper disagree");

void onncc_node_decline(onncc_node *node, const char *reason)
{
    stay_on_host(node, onncc_format(onncc_node_job(node), "%s", reason));
}

void onncc_memory_note(onncc_job *job, const char *name, size_t used, size_t capacity)
{
    if (job->platform)
        PUSH(job, &job->platform->own_memories, (own_memory){name, used, capacity});
}

const char *onncc_product_read(onncc_node *node, onncc_product *product)
{
    found_layer found;
    const char *wrong = onncc_node_is(node, "conv") || onncc_node_is(node, "matmul")
                            ? find_layer(node, &found)
                            : "it is no convolution or matrix product";
    if (wrong)
        return wrong;
    read_product_numbers(&found, NULL);
    *product = (onncc_product){found.layer, found.last, found.channels_first};
    return NULL;
}

/* Those of a pool, or of a product of two computed tensors, have no weights to round again. */
static bool rescales_bare_sums(const onncc_node *node)
{
    const onncc_node *sums =
        onncc_node_is(node, "requantise") ? node->inputs[RQ_X].value->producer : NULL;
    if (!sums)
        return false;
    bool is_bare = onncc_node_is(sums, "sum_pool") ||
                   (onncc_node_is(sums, "matmul") && !sums->inputs[1].value->constant);
    return is_bare && node->input_count == RQ_Y && dtype_is_byte(input_type(sums, 0)->dtype) &&
           dtype_is_byte(output_type(node)->dtype) && has_one_rescaling(node);
}

static bool find_adaptation(onncc_node *node, const onncc_arithmetic *math, adaptation *adapted)
{
    found_layer found;
    if (rescales_bare_sums(node))
        return adapt_rescale(node, math, adapted);
    if (find_layer(node, &found))
        return false;
    return found.product.product
               ? adapt_product(&found.product, math, adapted)
               : found.layer.kind == ONNCC_RESCALE && adapt_rescale(node, math, adapted);
}

static onncc_outcome adapt_layers(onncc_job *job, onncc_node *node)
{
    const onncc_arithmetic *math = job->platform->arithmetic;
    adaptation adapted;
    if (!math || !find_adaptation(node, math, &adapted) ||
        (!adapted.exact && is_defined_exactly(adapted.source.last)))
        return ONNCC_UNCHANGED;
    apply_adaptation(&adapted);
    return ONNCC_CHANGED;
}

const onncc_pass adapt_layers_pass = PASS("adapt-layers", .on_compute = adapt_layers);

static onncc_cost nest_step(const problem *p, const int32_t *tile)
{
    const onncc_nest *nest = p->context;
    return nest->step(nest->context, tile);
}

static k_operand operand_of(const onncc_operand *given, const int32_t *sizes)
{
    k_operand made = {.bytes = given->element_bytes};
    for (int i = 0; i < 3; i++) {
        onncc_access a = given->axes[i];
        int32_t reach = a.loop == ONNCC_NO_LOOP ? 0 : (sizes[a.loop] - 1) * a.stride;
        made.axes[i] = (k_access){a.loop, reach + a.extent, 1, a.stride, a.extent, 0};
    }
    return made;
}

bool onncc_nest_map(onncc_job *job, const onncc_nest *given, onncc_tiling *best)
{
    static const int roles[ONNCC_NEST_OPERANDS] = {K_INPUT, K_WEIGHTS, K_RESULT};
    const onncc_nest *nest = copy_sized(job, given, sizeof *given);
    problem p = {.capacity = nest->capacity,
                 .has_fixed_tiles = true,
                 .store = &(onncc_store){.transfer = nest->transfer},
                 .context = nest,
                 .step = nest_step};
    for (int dim = 0; dim < K_DIMS; dim++) {
        p.unrolling[dim] = p.multiples[dim] = nest->multiples[dim];
        p.sizes[dim] = (int32_t)align_up((size_t)nest->lengths[dim], (size_t)p.multiples[dim]);
    }
    for (int i = 0; i < ONNCC_NEST_OPERANDS; i++)
        p.operands[roles[i]] = operand_of(&nest->operands[i], p.sizes);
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
