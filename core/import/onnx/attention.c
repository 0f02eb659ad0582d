/* Attention and rotary position embeddings. */
#include <math.h>

#include "import/onnx/rule.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_LENGTHS };

/* As [batch, heads, sequence, size]. */
static value *with_heads(lowering *l, value *x, const char *count_name)
{
    int64_t heads = attr_int(l, count_name, 0);
    if (!has_rank(l, x, 3, 4) || rank_of(x) == 4)
        return rank_of(x) == 4 ? x : NULL;
    if (!in_range(l, count_name, heads, 1, dim(x, 2)))
        return NULL;
    return TRANSPOSE(l->b, RESHAPE(l->b, x, dim(x, 0), dim(x, 1), heads, dim(x, 2) / heads), 0, 2,
                     1, 3);
}

static value *in_layout_of(builder *b, value *x, const value *original)
{
    if (!x || rank_of(original) == 4)
        return x;
    return RESHAPE(b, TRANSPOSE(b, x, 0, 2, 1, 3), dim(x, 0), dim(x, 2), dim(x, 1) * dim(x, 3));
}

static value *after_past(lowering *l, size_t input, size_t past)
{
    value *x = with_heads(l, l->in[input], "kv_num_heads");
    return l->in[past] ? concat(l->b, ONNCC_VALUES(l->in[past], x), 2) : x;
}

static value *masked(builder *b, value *scores, value *visible)
{
    return add(b, scores,
               choose(b, visible, scalar_like(b, scores, 0), scalar_like(b, scores, -INFINITY)));
}

static value *apply_masks(lowering *l, value *scores)
{
    builder *b = l->b;
    int64_t keys = dim(scores, 3);
    value *key_positions = iota(b, keys, 0);
    value *query_positions = iota(b, dim(scores, 2), 1);
    value *mask = l->in[MASK];
    if (mask && has_rank(l, mask, 1, 4)) {
        bool is_bool = mask->type.dtype == ONNCC_BOOL;
        int last = rank_of(mask) - 1;
        mask = is_bool ? mask : cast_like(b, mask, scores);
        if (dim(mask, last) > 1 || l->opset > 23)
            mask = pad_axis(b, mask, last, 0, keys - dim(mask, last), is_bool ? 0 : -INFINITY);
        scores = is_bool ? masked(b, scores, mask) : add(b, scores, mask);
    }
    if (attr_int(l, "is_causal", 0)) {
        value *past = scalar_int(b, l->in[PAST_KEY] ? dim(l->in[PAST_KEY], 2) : 0);
        scores = masked(b, scores,
                        binary(b, "less_equal", key_positions, add(b, query_positions, past)));
    }
    if (l->in[KEY_LENGTHS])
        scores = masked(b, scores,
                        binary(b, "less", key_positions, on_axis(b, l->in[KEY_LENGTHS], 0, 4)));
    return scores;
}

/* Multiplies each head of `left` by the head of `right` that its group shares. */
static value *grouped_product(builder *b, value *left, value *right)
{
    if (!left || !right)
        return NULL;
    int64_t groups = dim(right, 1);
    value *stacked =
        RESHAPE(b, left, dim(left, 0), groups, dim(left, 1) / groups * dim(left, 2), dim(left, 3));
    return RESHAPE(b, matrix_product(b, stacked, right), dim(left, 0), dim(left, 1), dim(left, 2),
                   dim(right, 3));
}

static value *lower_attention(lowering *l)
{
    builder *b = l->b;
    value *query = widen(b, with_heads(l, l->in[QUERY], "q_num_heads"));
    value *key = l->results[1].tensor = after_past(l, KEY, PAST_KEY);
    value *held = l->results[2].tensor = after_past(l, VALUE, PAST_VALUE);
    int64_t shown = attr_int(l, "qk_matmul_output_mode", 0);
    if (!query || !key || !held || !in_range(l, "qk_matmul_output_mode", shown, 0, 3) ||
        !in_range(l, "the number of key heads", dim(key, 1), 1, dim(query, 1)) ||
        !in_range(l, "the number of value heads", dim(held, 1), dim(key, 1), dim(key, 1)))
        return NULL;
    query = with_number(b, "mul", query, attr_real(l, "scale", 1 / sqrt((double)dim(query, 3))));
    value *stages[4] = {grouped_product(b, query, TRANSPOSE(b, key, 0, 1, 3, 2))};
    if (!stages[0])
        return NULL;
    stages[1] = stages[2] = apply_masks(l, stages[0]);
    double cap = attr_real(l, "softcap", 0);
    if (cap > 0)
        stages[2] =
            with_number(b, "mul", unary(b, "tanh", with_number(b, "div", stages[1], cap)), cap);
    stages[3] = over(b, "softmax", stages[2], axis_mask(3, 4));
    l->results[3].tensor = cast_like(b, stages[shown], l->in[QUERY]);
    value *mixed = grouped_product(b, stages[3], cast_like(b, held, stages[3]));
    return cast_like(b, in_layout_of(b, mixed, l->in[QUERY]), l->in[QUERY]);
}

/* As [batch, 1, sequence, pairs]. */
static value *angles(lowering *l, size_t input, int64_t pairs)
{
    value *lookup = l->in[3] ? gather(l->b, l->in[input], l->in[3], 0) : l->in[input];
    return has_rank(l, lookup, 3, 3)
               ? insert_axis(l->b, slice_axis(l->b, lookup, 2, 0, pairs, 1), 1)
               : NULL;
}

static value *lower_rotary_embedding(lowering *l)
{
    builder *b = l->b;
    value *x = with_heads(l, l->in[0], "num_heads");
    int64_t rotated = attr_int(l, "rotary_embedding_dim", 0);
    if (!x || !in_range(l, "rotary_embedding_dim", rotated, 0, dim(x, 3)))
        return NULL;
    int64_t pairs = (rotated ? rotated : dim(x, 3)) / 2;
    int interleaved = attr_int(l, "interleaved", 0) != 0;
    value *cosines = angles(l, 1, pairs);
    value *sines = angles(l, 2, pairs);
    value *first = slice_axis(b, x, 3, 0, pairs, 1 + interleaved);
    value *second = slice_axis(b, x, 3, interleaved ? 1 : pairs, pairs, 1 + interleaved);
    value *real = sub(b, mul(b, cosines, first), mul(b, sines, second));
    value *imaginary = add(b, mul(b, sines, first), mul(b, cosines, second));
    value *turned = RESHAPE(b, stack(l, ONNCC_VALUES(real, imaginary), 3 + interleaved), dim(x, 0),
                            dim(x, 1), dim(x, 2), 2 * pairs);
    if (2 * pairs < dim(x, 3))
        turned = concat(
            b, ONNCC_VALUES(turned, slice_axis(b, x, 3, 2 * pairs, dim(x, 3) - 2 * pairs, 1)), 3);
    return in_layout_of(b, turned, l->in[0]);
}

const rule attention_rules[] = {
    {"Attention", 3, 7, 4, lower_attention,
     .attributes = "i:is_causal i:kv_num_heads i:q_num_heads i:qk_matmul_output_mode f:scale "
                   "f:softcap i:softmax_precision"},
    {"RotaryEmbedding", 3, 4, 1, lower_rotary_embedding,
     .attributes = "i:interleaved i:num_heads i:rotary_embedding_dim"},
    {0},
};
