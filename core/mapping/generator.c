/* What the core does for a target that writes its own layers. */
#include "onncc/generator.h"

#include "mapping/passes.h"
#include "mapping/work.h"
#include "memory/plan.h"
#include "passes/passes.h"

void onncc_node_decline(onncc_node *node, const char *reason)
{
    stay_on_host(node, onncc_format(onncc_node_job(node), "%s", reason));
}

void onncc_job_add_memory(onncc_job *job, const char *name, size_t used, size_t capacity)
{
    PUSH(job, &job->memories->own, (own_memory){onncc_format(job, "%s", name), used, capacity});
}

const char *onncc_product_read(onncc_node *node, onncc_product *product)
{
    found_layer found;
    const char *wrong = is_conv_or_matmul(node) ? find_layer(node, &found)
                                                : "it is no convolution or matrix product";
    if (wrong)
        return wrong;
    read_product_numbers(&found, NULL);
    *product = (onncc_product){memory_copy(onncc_node_job(node), &found.layer, sizeof found.layer),
                               found.last, found.channels_first};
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
