/* The partitioner. Each pattern that takes a layer is mapped for it, hand-over and transfers
 * included, and the cheapest wins. A layer that is defined by its integer arithmetic goes to an
 * exact pattern if there is one; a layer that is rounded from real scales anyway goes to any. */
#include "mapping/passes.h"
#include "mapping/work.h"
#include "passes/passes.h"
#include "support/text.h"

typedef struct {
    work *w;
    adaptation adapted;
    bool alters; /* the results of a layer that is defined exactly */
    double score;
} bid;

bool is_defined_exactly(const onncc_node *last)
{
    int64_t rounding =
        onncc_node_is(last, "requantise") ? narrowing_of(last).params.rounding : K_DOWN;
    return rounding == K_DOWN || rounding == K_TOWARD_ZERO;
}

static const char *adapt(found_layer *found, const onncc_arithmetic *math, bid *made)
{
    bool possible = found->product.product ? adapt_product(&found->product, math, &made->adapted)
                                           : found->layer.kind == ONNCC_RESCALE &&
                                                 adapt_rescale(found->last, math, &made->adapted);
    made->alters = !made->adapted.exact && is_defined_exactly(found->last);
    return possible ? NULL : BEYOND_ARITHMETIC;
}

static void take_padding_as_input(const onncc_node *conv, onncc_layer *layer)
{
    onncc_ints after = onncc_node_ints(conv, "after");
    for (size_t i = 0; i < after.count; i++) {
        onncc_axis *axis = i ? &layer->x : &layer->y;
        axis->input += axis->before + (int32_t)after.items[i];
        axis->before = 0;
    }
}

const char *map_alone(const onncc_platform *platform, work *w)
{
    for (int i = 0; i < K_OPERANDS; i++)
        w->places[i] = ONNCC_MAIN;
    size_t capacity = platform_capacity(platform, ONNCC_NEAR);
    if (map_work(platform, w, capacity, 0))
        return NULL;
    size_t least = least_near_bytes(platform, w);
    return least <= capacity
               ? "no tile that fits has a finite cost"
               : onncc_format(platform->job, "its smallest tile needs %zu bytes of %s", least,
                              platform->memories[ONNCC_NEAR].store->name);
}

void add_refusal(text *refusals, offer by, const char *why)
{
    text_add(refusals, "%s%s %s: %s", refusals->length ? "; " : "", by.module->name,
             by.pattern->name, why);
}

/* NULL, or why the pattern makes no bid. */
static const char *make_bid(const onncc_platform *platform, found_layer found, offer by,
                            bool may_adapt, bid *made)
{
    const onncc_pattern *pattern = by.pattern;
    found.layer.variant = pattern->variant;
    if (pattern->arithmetic && adaptation_pads(found.product.product, pattern->arithmetic))
        take_padding_as_input(found.product.product, &found.layer);
    const char *wrong = pattern->refuses ? pattern->refuses(&found.layer) : NULL;
    if (!wrong && pattern->arithmetic)
        wrong = adapt(&found, pattern->arithmetic, made);
    if (wrong || (pattern->arithmetic && !may_adapt && !made->adapted.exact))
        return wrong ? wrong : "it would not be exact";
    if (found.product.product)
        read_product_numbers(&found, pattern->arithmetic ? &made->adapted : NULL);
    work w = {by, .layer = found.layer};
    if ((wrong = map_alone(platform, &w)))
        return wrong;
    made->w = memory_copy(platform->job, &w, sizeof w);
    made->score = score_of(platform_scorer(platform), w.cost);
    return NULL;
}

onncc_node *stay_on_host(onncc_node *node, const char *reason)
{
    node->assignment = memory_copy(onncc_node_job(node), &(work){.reason = reason}, sizeof(work));
    return node;
}

onncc_node *assign_layer(onncc_node *node, bool may_adapt)
{
    onncc_job *job = onncc_node_job(node);
    const onncc_platform *platform = job->platform;
    found_layer found;
    const char *wrong = find_layer(node, &found);
    if (wrong)
        return stay_on_host(node, wrong);
    bid best = {0};
    text refusals = {.job = job};
    for (size_t i = 0; i < platform->offers.count; i++) {
        offer by = platform->offers.items[i];
        bid made = {0};
        if (by.pattern->kind != found.layer.kind)
            continue;
        if ((wrong = make_bid(platform, found, by, may_adapt, &made)))
            add_refusal(&refusals, by, wrong);
        else if (!best.w || made.alters < best.alters ||
                 (made.alters == best.alters && made.score < best.score))
            best = made;
    }
    if (!best.w)
        return stay_on_host(node, refusals.length ? refusals.chars : NO_PATTERN);
    double on_host = host_cycles(node) + (found.last == node ? 0 : host_cycles(found.last));
    if (!found.product.product &&
        score_of(platform_scorer(platform), (onncc_cost){on_host, 0}) < best.score)
        return stay_on_host(node, NOT_WORTH_HANDING_OVER);
    best.w->reason =
        onncc_format(job, "%s is the cheapest%s pattern that takes it", best.w->taken.pattern->name,
                     is_defined_exactly(found.last) && !best.alters ? " exact" : "");
    node = best.w->taken.pattern->arithmetic ? apply_adaptation(&best.adapted) : node;
    if (node)
        node->assignment = best.w;
    return node;
}

/* Only what may be rewritten is decided here. The rest waits until the layouts are known. */
static onncc_outcome partition(onncc_job *job, onncc_node *node)
{
    (void)job;
    bool adds = onncc_node_is(node, "requantise") && dtype_is_byte(input_type(node, 0)->dtype);
    if (!adds && !is_conv_or_matmul(node))
        return ONNCC_UNCHANGED;
    assign_layer(node, true);
    return ONNCC_CHANGED;
}

const onncc_pass partition_pass = PASS("partition", .on_compute = partition);
