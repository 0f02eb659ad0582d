/* Reading the IR's integer operators as the layers that patterns know. */
#include "eval/builder.h"
#include "mapping/work.h"
#include "support/text.h"

/* An element-wise layer is one long run, which is cut into rows of up to this many bytes. */
enum { RUN_ROW = 64 };
/* Below this many elements, a tile loop's sizes and offsets fit 32 bits. */
enum { HUGE_TENSOR = 1 << 27 };

_Static_assert(sizeof(onncc_rescale) == sizeof(k_rescale), "the SDK and the kernels disagree");

static onncc_axis line_of(int64_t length)
{
    return (onncc_axis){(int32_t)length, (int32_t)length, 1, 1, 1, 0};
}

/* The offset is for sums that are `surplus` larger than the IR's. */
static onncc_rescale moved_rescale(k_rescale r, int64_t surplus, int64_t rounding)
{
    uint64_t half = rounding == K_HALF_UP ? (uint64_t)1 << r.shift >> 1 : 0;
    return (onncc_rescale){
        (int64_t)((uint64_t)r.offset + half - (uint64_t)surplus * (uint64_t)r.multiplier),
        r.multiplier, r.shift};
}

static void set_narrowing(onncc_layer *layer, narrowing how)
{
    layer->result_type = how.to;
    layer->rounding =
        how.params.rounding == K_HALF_UP ? ONNCC_ROUND_DOWN : (onncc_rounding)how.params.rounding;
    layer->zero = how.params.zero;
    layer->min = how.params.min;
    layer->max = how.params.max;
}

static const char *read_window(const onncc_node *node, const int64_t *window, found_layer *found)
{
    const onncc_type *input = input_type(node, 0);
    onncc_layer *layer = &found->layer;
    if (input->rank > 4 || onncc_node_int(node, "channels_last", 0))
        return "modules take one or two spatial axes";
    found->channels_first = true;
    layer->batch = (int32_t)input->dims[0];
    layer->channels = (int32_t)input->dims[1];
    layer->filters = (int32_t)output_type(node)->dims[1];
    for (int i = 0; i < input->rank - 2; i++)
        *(i ? &layer->x : &layer->y) =
            (onncc_axis){(int32_t)input->dims[2 + i],
                         (int32_t)output_type(node)->dims[2 + i],
                         (int32_t)window[i],
                         (int32_t)onncc_node_ints(node, "strides").items[i],
                         (int32_t)onncc_node_ints(node, "dilations").items[i],
                         (int32_t)onncc_node_ints(node, "before").items[i]};
    return NULL;
}

/* Products */

static const char *read_product(onncc_node *node, found_layer *found)
{
    onncc_layer *layer = &found->layer;
    if (!node->inputs[1].value->constant)
        return "modules take constant weights";
    if (input_type(node, 1)->dtype != ONNCC_I8)
        return "modules take weights that fit i8; quantise them to that, with no zero point";
    if (!read_integer_layer(node, &found->product))
        return "modules take one set of weights, with sums that fit 32 bits";
    const onncc_type *weights = input_type(node, 1);
    found->last = found->product.last;
    set_narrowing(layer, found->product.how);
    layer->padding = (int)onncc_node_int(node, "zero", 0) + flip_of(layer->input_types[0]);
    if (layer->padding < 0 || layer->padding > 255)
        return "its zero point is not a byte";
    if (onncc_node_is(node, "matmul")) {
        layer->channels = (int32_t)weights->dims[0];
        layer->filters = (int32_t)weights->dims[1];
        layer->y = line_of(onncc_type_elements(output_type(node)) / layer->filters);
        return NULL;
    }
    int64_t groups = onncc_node_int(node, "groups", 1);
    if (groups > 1 && (weights->dims[0] != groups || weights->dims[1] != 1))
        return "modules take no groups other than depthwise ones";
    layer->kind = groups > 1 ? ONNCC_DEPTHWISE : ONNCC_CONVOLUTION;
    return read_window(node, weights->dims + 2, found);
}

void read_product_numbers(found_layer *found, const adaptation *adapted)
{
    const onncc_node *product = found->product.product;
    onncc_job *job = onncc_node_job(product);
    builder *b = onncc_builder_before(found->last);
    onncc_layer *layer = &found->layer;
    value *weights = adapted ? adapted->weights : product->inputs[1].value;
    weights = onncc_node_is(product, "conv") ? move_axis(b, weights, 1, weights->type.rank - 1)
                                             : TRANSPOSE(b, weights, 1, 0);
    int64_t depth = onncc_type_elements(&weights->type) / layer->filters;
    layer->weights = weights->constant->data;
    layer->weight_bits = 2;
    onncc_rescale *rescales = NEW_ARRAY(job, onncc_rescale, (size_t)layer->filters);
    for (int64_t f = 0; f < layer->filters; f++) {
        int64_t sum = 0;
        for (const int8_t *w = layer->weights + f * depth; w < layer->weights + (f + 1) * depth;
             w++) {
            sum += *w;
            while ((*w < 0 ? ~*w : *w) >> (layer->weight_bits - 1))
                layer->weight_bits++;
        }
        rescales[f] = moved_rescale(integer_layer_rescale(&found->product, f), layer->padding * sum,
                                    found->product.how.params.rounding);
    }
    layer->rescales = rescales;
}

/* Layers without weights */

bool has_one_rescaling(const onncc_node *node)
{
    for (size_t i = RQ_MULTIPLIER; i < node->input_count; i++) {
        const value *x = node->inputs[i].value;
        if (i != RQ_Y && (!x->constant || !is_uniform(x) ||
                          (i != RQ_OFFSET && i != RQ_SHIFT && x->type.dtype != ONNCC_I32)))
            return false;
    }
    return true;
}

/* With no node, the sums are the result. */
static void read_rescaling(onncc_job *job, const onncc_node *node, int64_t surplus,
                           onncc_layer *layer)
{
    narrowing how = node ? narrowing_of(node) : SUMS_AS_THEY_ARE;
    k_rescale r = {0, 1, 0};
    if (node)
        r = (k_rescale){constant_int(node->inputs[RQ_OFFSET].value, 0),
                        (int32_t)constant_int(node->inputs[RQ_MULTIPLIER].value, 0),
                        rescale_shift(node)};
    if (node && layer->input_count == 2) {
        layer->second_multiplier = (int32_t)constant_int(node->inputs[RQ_Y_MULTIPLIER].value, 0);
        r.offset -= (int64_t)layer->second_multiplier * flip_of(layer->input_types[1]);
    }
    onncc_rescale moved = moved_rescale(r, surplus, how.params.rounding);
    layer->rescales = memory_copy(job, &moved, sizeof moved);
    set_narrowing(layer, how);
}

static const char *read_pool(onncc_node *node, found_layer *found)
{
    onncc_layer *layer = &found->layer;
    const char *wrong = read_window(node, onncc_node_ints(node, "window").items, found);
    layer->kind = onncc_node_is(node, "max_pool") ? ONNCC_MAX_POOL : ONNCC_SUM_POOL;
    if (wrong || layer->kind == ONNCC_MAX_POOL)
        return wrong;
    onncc_node *user = onncc_value_only_user(node->outputs[0]);
    bool rescaled = onncc_node_is(user, "requantise") && user->input_count == 4 &&
                    has_one_rescaling(user) && output_type(user)->rank == output_type(node)->rank;
    found->last = rescaled ? user : node;
    layer->padding = flip_of(layer->input_types[0]);
    read_rescaling(onncc_node_job(node), rescaled ? user : NULL,
                   (int64_t)layer->padding * layer->y.taps * layer->x.taps, layer);
    return NULL;
}

static void read_run(const onncc_node *node, onncc_layer *layer)
{
    int64_t count = onncc_type_elements(output_type(node));
    layer->channels = layer->filters = (int32_t)((count | RUN_ROW) & -(count | RUN_ROW));
    layer->y = line_of(count / layer->filters);
}

static const char *read_requantise(onncc_node *node, found_layer *found)
{
    onncc_layer *layer = &found->layer;
    layer->kind = ONNCC_RESCALE;
    layer->input_count = (int)node->input_count / 2 - 1;
    found->inputs[1] = onncc_node_input(node, RQ_Y);
    for (int i = 0; i < layer->input_count; i++) {
        const onncc_type *type = &found->inputs[i]->type;
        layer->input_types[i] = type->dtype;
        if (!dtype_is_byte(type->dtype) ||
            onncc_type_elements(type) != onncc_type_elements(output_type(node)))
            return "modules add bytes, and do not broadcast";
    }
    if (!has_one_rescaling(node))
        return "modules rescale a whole tensor alike";
    read_run(node, layer);
    read_rescaling(onncc_node_job(node), node, flip_of(layer->input_types[0]), layer);
    return NULL;
}

static const char *read_lookup(onncc_node *node, found_layer *found)
{
    found->layer.kind = ONNCC_LOOKUP;
    found->layer.weights = onncc_value_data(node->inputs[1].value);
    read_run(node, &found->layer);
    return found->layer.weights && dtype_is_byte(output_type(node)->dtype)
               ? NULL
               : "modules take a constant table of bytes";
}

static const char *read_transpose(onncc_node *node, found_layer *found)
{
    const onncc_type *input = input_type(node, 0);
    onncc_ints order = onncc_node_ints(node, "order");
    int first = 0;
    while (first < input->rank && order.items[first] == first)
        first++;
    int middle = first < input->rank ? (int)order.items[first] : first;
    for (int axis = first; axis < input->rank; axis++)
        if (order.items[axis] != first + (axis + middle - 2 * first) % (input->rank - first))
            return "modules only swap two runs of axes";
    onncc_layer *layer = &found->layer;
    layer->kind = ONNCC_TRANSPOSE;
    layer->batch = (int32_t)type_product(input, 0, first);
    layer->channels = layer->filters = (int32_t)type_product(input, first, middle);
    layer->y = line_of(type_product(input, middle, input->rank));
    return NULL;
}

const char *find_layer(onncc_node *node, found_layer *found)
{
    static const struct {
        const char *operators;
        const char *(*read)(onncc_node *node, found_layer *found);
    } readers[] = {{"conv matmul", read_product},
                   {"max_pool sum_pool", read_pool},
                   {"requantise", read_requantise},
                   {"lookup", read_lookup},
                   {"transpose", read_transpose}};
    size_t i = 0;
    while (i < COUNT_OF(readers) && !text_has_word(readers[i].operators, node->op->name))
        i++;
    if (i == COUNT_OF(readers))
        return NO_PATTERN;
    value *x = node->inputs[0].value;
    int64_t sizes[] = {onncc_type_elements(&x->type), onncc_type_elements(output_type(node))};
    if (!dtype_is_byte(x->type.dtype))
        return onncc_format(onncc_node_job(node), "modules take bytes, not %s",
                            dtype_name(x->type.dtype));
    if (node->graph->parent || sizes[0] == 0 || sizes[1] == 0 || sizes[0] >= HUGE_TENSOR ||
        sizes[1] >= HUGE_TENSOR)
        return "it is empty, huge, or inside a loop or a branch";
    *found = (found_layer){{.batch = 1,
                            .y = line_of(1),
                            .x = line_of(1),
                            .input_count = 1,
                            .input_types = {x->type.dtype},
                            .result_type = output_type(node)->dtype},
                           .last = node,
                           .inputs = {x}};
    return readers[i].read(node, found);
}
