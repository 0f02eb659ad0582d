/* Classification losses. */
#include "import/onnx/rule.h"

enum { MEAN, SUM, NONE };

static value *lower_loss(lowering *l)
{
    builder *b = l->b;
    value *scores = widen(b, l->in[0]);
    int rank = rank_of(scores);
    int reduction = attr_choice(l, "reduction", "mean sum none");
    if (reduction < 0 || !has_rank(l, scores, 2, ONNCC_MAX_RANK) ||
        !has_rank(l, l->in[1], rank - 1, rank - 1))
        return NULL;
    if (is_operator(l, "SoftmaxCrossEntropyLoss")) {
        scores = over(b, "log_softmax", scores, 2);
        l->results[1].tensor = cast_like(b, scores, l->in[0]);
    }
    value *labels = cast(b, l->in[1], ONNCC_I64);
    value *ignored = has_attr(l, "ignore_index")
                         ? binary(b, "equal", labels, scalar_int(b, attr_int(l, "ignore_index", 0)))
                         : filled(b, &(onncc_type){.dtype = ONNCC_BOOL}, 0);
    labels = choose(b, ignored, scalar_int(b, 0), labels);
    value *zero = scalar_like(b, scores, 0);
    value *weights = l->in[2]
                         ? gather(b, widen(b, l->in[2]), labels, 0)
                         : broadcast(b, scalar_like(b, scores, 1), type_shape(&l->in[1]->type));
    value *picked = drop_axes(b, gather_elements(b, scores, insert_axis(b, labels, 1), 1), 2);
    value *loss = choose(b, ignored, zero, unary(b, "neg", mul(b, picked, weights)));
    int64_t all = axis_mask(0, rank - 1);
    if (reduction != NONE)
        loss = as_scalar(b, over(b, "reduce_add", loss, all));
    if (reduction == MEAN)
        loss = divide(b, loss,
                      as_scalar(b, over(b, "reduce_add", choose(b, ignored, zero, weights), all)));
    return cast_like(b, loss, l->in[0]);
}

const rule loss_rules[] = {
    {"NegativeLogLikelihoodLoss", 2, 3, 1, lower_loss, .attributes = "i:ignore_index s:reduction"},
    {"SoftmaxCrossEntropyLoss", 2, 3, 2, lower_loss, .attributes = "i:ignore_index s:reduction"},
    {0},
};
