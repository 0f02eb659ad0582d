/* Passes that fold a convolution's neighbours into it. */
#include <math.h>

#include "eval/builder.h"
#include "passes/passes.h"
#include "support/text.h"

/* Wider padding stays a node, which keeps a convolution's own within its limit. */
enum { MAX_FOLDED_PADDING = 1024 };

/* Whether `x` is a finite constant that varies along the channels of `type` and nothing else. */
static bool is_per_channel(const value *x, const onncc_type *type)
{
    if (!x->constant || x->type.rank > type->rank)
        return false;
    int64_t count = onncc_type_elements(&x->type);
    int channel_axis = 1 - (type->rank - x->type.rank);
    if (count != 1 &&
        (channel_axis < 0 || x->type.dims[channel_axis] != count || type->dims[1] != count))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(constant_real(x, i)))
            return false;
    return true;
}

static onncc_node *foldable_conv(const onncc_node *user, size_t side)
{
    const value *x = user->inputs[side].value;
    onncc_node *conv = x->producer;
    bool foldable = onncc_node_is(conv, "conv") && onncc_value_only_user(x) == user &&
                    dtype_is_real(x->type.dtype) && conv->inputs[1].value->constant &&
                    conv->inputs[2].value->constant &&
                    is_per_channel(user->inputs[1 - side].value, &x->type);
    return foldable ? conv : NULL;
}

/* BatchNormalization arrives here as a mul and an add. */
static onncc_outcome fold_affine(onncc_job *job, onncc_node *node)
{
    (void)job;
    const char *name = node->op->name;
    bool scales = text_equal(name, "mul");
    if (!scales && !text_has_word("add sub", name))
        return ONNCC_UNCHANGED;
    size_t side = !text_equal(name, "sub") && node->inputs[0].value->constant;
    onncc_node *conv = foldable_conv(node, side);
    if (!conv)
        return ONNCC_UNCHANGED;
    builder *b = onncc_builder_before(node);
    onncc_builder_absorb(b, conv);
    value *amounts = flatten(b, node->inputs[1 - side].value);
    value *filters = conv->inputs[1].value;
    if (scales)
        filters = mul(b, filters, on_axis(b, amounts, 0, filters->type.rank));
    value *bias = binary(b, name, conv->inputs[2].value, amounts);
    onncc_node_replace(node, rebuild(b, conv, ONNCC_VALUES(conv->inputs[0].value, filters, bias)));
    onncc_node_drop(conv);
    return ONNCC_CHANGED;
}

static bool pads_space_with(const onncc_node *pad, int64_t zero)
{
    const value *fill = pad->inputs[1].value;
    onncc_ints ends[] = {onncc_node_ints(pad, "before"), onncc_node_ints(pad, "after")};
    for (size_t end = 0; end < 2; end++)
        for (size_t axis = 0; axis < ends[end].count; axis++)
            if (ends[end].items[axis] > (axis < 2 ? 0 : MAX_FOLDED_PADDING))
                return false;
    return fill->constant && constant_real(fill, 0) == (double)zero;
}

static onncc_outcome fold_padding(onncc_job *job, onncc_node *conv)
{
    const onncc_node *pad = onncc_node_is(conv, "conv") ? conv->inputs[0].value->producer : NULL;
    if (!pad || !onncc_node_is(pad, "pad") ||
        !pads_space_with(pad, onncc_node_int(conv, "zero", 0)))
        return ONNCC_UNCHANGED;
    for (size_t i = 0; i < conv->attributes.count; i++) {
        attribute *attr = &conv->attributes.items[i];
        if (!text_has_word("before after", attr->name))
            continue;
        int64_t *sums = NEW_ARRAY(job, int64_t, attr->ints.count);
        for (size_t axis = 0; axis < attr->ints.count; axis++)
            sums[axis] = attr->ints.items[axis] + onncc_node_ints(pad, attr->name).items[2 + axis];
        attr->ints.items = sums;
    }
    conv->origins = origins_merge(job, conv->origins, pad->origins);
    node_set_input(conv, 0, pad->inputs[0].value);
    return ONNCC_CHANGED;
}

const onncc_pass fold_affine_pass = PASS("fold-affine", .on_compute = fold_affine);
const onncc_pass fold_padding_pass = PASS("fold-padding", .on_compute = fold_padding);
