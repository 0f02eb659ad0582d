/* TfIdfVectorizer on integer tokens: every window of the input is compared with every n-gram. */
#include "import/onnx/rule.h"

enum { MAX_SKIPPED = 64 };

/* For each row of `tokens`, how often each n-gram of `grams`, which is [count, n], stands in it. */
static value *count_grams(lowering *l, value *tokens, value *grams)
{
    builder *b = l->b;
    int64_t n = dim(grams, 1);
    value *counts = filled(b, &(onncc_type){ONNCC_F32, 3, {dim(tokens, 0), 1, dim(grams, 0)}}, 0);
    if (n < attr_int(l, "min_gram_length", 1) || n > attr_int(l, "max_gram_length", 1))
        return counts;
    int64_t most_skipped = n == 1 ? 0 : attr_int(l, "max_skip_count", 0);
    for (int64_t step = 1; counts && step - 1 <= most_skipped && (n - 1) * step < dim(tokens, 1);
         step++) {
        if (step - 1 > MAX_SKIPPED)
            return FAIL_NULL(l->job, MODEL_LIMIT, l->node, "it skips more than %d tokens",
                             MAX_SKIPPED);
        value *positions = add(b, iota(b, dim(tokens, 1) - (n - 1) * step, 2),
                               mul(b, iota(b, n, 0), scalar_int(b, step)));
        value *same =
            over(b, "reduce_min", binary(b, "equal", gather(b, tokens, positions, 1), grams), 8);
        counts =
            add(b, counts, over(b, "reduce_add", cast(b, drop_axes(b, same, 8), ONNCC_F32), 2));
    }
    return counts;
}

static value *lower_tf_idf(lowering *l)
{
    enum { TF, IDF };
    builder *b = l->b;
    onncc_ints pool = attr_ints(l, "pool_int64s");
    onncc_ints starts = attr_ints(l, "ngram_counts");
    value *places = int_vector(b, attr_ints(l, "ngram_indexes"));
    int mode = attr_choice(l, "mode", "TF IDF TFIDF");
    if (mode < 0 || !has_rank(l, l->in[0], 1, 2) ||
        !in_range(l, "the number of n-grams", dim(places, 0), 1, INT32_MAX))
        return NULL;
    value *tokens =
        cast(b, rank_of(l->in[0]) == 1 ? insert_axis(b, l->in[0], 0) : l->in[0], ONNCC_I64);
    value *pooled = int_vector(b, pool);
    value_list parts = {0};
    for (size_t i = 0; i < starts.count; i++) {
        int64_t n = (int64_t)i + 1;
        int64_t end = i + 1 < starts.count ? starts.items[i + 1] : (int64_t)pool.count;
        if (!in_range(l, "an item of ngram_counts", starts.items[i], 0,
                      end < (int64_t)pool.count ? end : (int64_t)pool.count))
            return NULL;
        value *grams =
            RESHAPE(b, slice_axis(b, pooled, 0, starts.items[i], end - starts.items[i], 1),
                    (end - starts.items[i]) / n, n);
        PUSH(l->job, &parts, grams ? count_grams(l, tokens, grams) : NULL);
    }
    value *counts =
        TRANSPOSE(b, drop_axes(b, concat(b, (onncc_values){parts.count, parts.items}, 2), 2), 1, 0);
    int64_t width = constant_int(with_number(b, "add", over(b, "reduce_max", places, 1), 1), 0);
    value *zeros = filled(b, &(onncc_type){ONNCC_F32, 2, {width, dim(tokens, 0)}}, 0);
    counts = TRANSPOSE(b, scatter(b, "scatter_add", zeros, places, counts), 1, 0);
    counts = mode == IDF ? with_number(b, "min", counts, 1) : counts;
    if (mode != TF && attr_reals(l, "weights").count)
        counts = mul(b, counts, real_vector(b, attr_reals(l, "weights")));
    return rank_of(l->in[0]) == 1 ? flatten(b, counts) : counts;
}

const rule ngram_rules[] = {
    {"TfIdfVectorizer", 1, 1, 1, lower_tf_idf,
     .attributes = "s:mode i:min_gram_length i:max_gram_length i:max_skip_count I:ngram_counts "
                   "I:ngram_indexes I:pool_int64s S:pool_strings F:weights"},
    {0},
};
