/* Splitting sums that are too long for the local memory. */
#include <math.h>

#include "target.h"

/* A part of a split sum has at least so many channels. */
enum { LEAST_CHANNELS = 16 };

/* The fewest parts that fit leave room for only the smallest tiles, so it goes on while more parts
 * are much faster. Returns the channels of a part, or 0. */
static int32_t choose_part(workshop *w, const layer_shape *whole)
{
    int32_t best = 0;
    double least = INFINITY;
    layer_shape part = *whole;
    part.finish =
        (finish){.has_biases = whole->finish.has_biases, .min = -INFINITY, .max = INFINITY};
    part.result_type = whole->data == AIE_FLOAT ? ONNCC_F32 : ONNCC_I32;
    part.may_have_channels_last = false;
    for (int parts = 2;
         (part.channels = round_up(divide_up(whole->channels, parts), LEAST_CHANNELS)) <
         (best ? best : whole->channels);
         parts *= 2) {
        trial made;
        start_layer(w, &part, LEAST_CODE_BYTES);
        double score = tune(w, &made) ? INFINITY : made.score * parts;
        if (best && score > 0.8 * least)
            break;
        best = isfinite(score) ? part.channels : 0;
        least = score;
        if (part.channels == LEAST_CHANNELS)
            break;
    }
    return best;
}

static value *build_part(onncc_builder *b, const onncc_node *node, int32_t first, int32_t count)
{
    bool is_matrix = onncc_node_is(node, "matmul");
    value *inputs[3] = {NULL, NULL, is_matrix ? NULL : onncc_node_input(node, 2)};
    for (size_t i = 0; i < 2; i++)
        inputs[i] =
            build_stretch(b, onncc_node_input(node, i),
                          is_matrix ? input_type(node, i)->rank - 1 - (int)i : 1, first, count);
    if (first > 0 && !is_matrix)
        inputs[2] = build_vector(b, dtype_of(inputs[2]), elements_of(inputs[2]), NULL);
    return onncc_build_like(b, node, (onncc_values){is_matrix ? 2 : 3, inputs});
}

onncc_node **split_sum(workshop *w, const layer *l, size_t *count)
{
    onncc_node *node = l->nodes[0];
    int32_t channels = l->shape.channels;
    int32_t each =
        l->shape.groups == 1 && channels > LEAST_CHANNELS ? choose_part(w, &l->shape) : 0;
    onncc_node **made =
        onncc_alloc(w->job, each ? 2 * (size_t)divide_up(channels, each) : 0, sizeof *made);
    onncc_builder *b = onncc_builder_before(node);
    value *total = NULL;
    *count = 0;
    for (int32_t first = 0; each && first < channels; first += each) {
        value *part = build_part(b, node, first, channels - first < each ? channels - first : each);
        if (!part || !(total = total ? build_binary(b, "add", total, part) : part))
            break;
        made[(*count)++] = onncc_value_producer(part);
        if (total != part)
            made[(*count)++] = onncc_value_producer(total);
    }
    onncc_node_replace(node, total);
    return made;
}
