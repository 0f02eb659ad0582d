#include "verify/fidelity.h"

#include <math.h>
#include <string.h>

#include "eval/interpret.h"
#include "support/text.h"
#include "verify/compare.h"

enum { WORST_SHOWN = 3 };

void record_layer(void *context, const onncc_value *value, void *data)
{
    recording *r = context;
    bool has_steps = value->encoding && dtype_is_integer(value->type.dtype);
    if (!value->name || value->name_order.count || !(has_steps || dtype_is_real(value->type.dtype)))
        return;
    recorded_layer *layer = NEW(r->job, recorded_layer);
    *layer = (recorded_layer){value->name,
                              node_label(value->producer),
                              {value->type, blob_new(r->job, onncc_type_bytes(&value->type))},
                              has_steps ? *value->encoding : (encoding){.scale = 1},
                              .has_steps = has_steps};
    memcpy(layer->data.data->data, data, onncc_type_bytes(&value->type));
    PUSH(r->job, &r->layers, layer);
    table_put(r->job, &r->by_name, value->name, layer);
}

typedef struct {
    const recording *layers;
    bool guided;
} source_run;

static void compare_layer(void *context, const onncc_value *value, void *data)
{
    const source_run *run = context;
    recorded_layer *layer = value->name && !value->name_order.count
                                ? table_get(&run->layers->by_name, value->name)
                                : NULL;
    int64_t count = onncc_type_elements(&value->type);
    if (!layer || count != onncc_type_elements(&layer->data.type))
        return;
    const encoding *meaning = &layer->meaning;
    tensor source = {value->type, &(blob){.data = data}};
    /* A source that is quantised itself holds the same integers, or those less 128. */
    bool is_stored = dtype_is_integer(value->type.dtype);
    double moved = value->type.dtype == ONNCC_I8 && layer->data.type.dtype == ONNCC_U8 ? 128 : 0;
    int64_t area = meaning->factors.count ? type_product(&value->type, 2, value->type.rank) : 1;
    noise_meter meter = {0};
    double steps = 0;
    for (int64_t i = 0; i < count; i++) {
        double step = is_stored ? 1 : meaning->scale;
        if (meaning->factors.count)
            step *= meaning->factors.items[(size_t)(i / area) % meaning->factors.count];
        double found = (tensor_real(&layer->data, i) - (double)meaning->zero) * step;
        double expected = tensor_real(&source, i) - (is_stored ? (double)meaning->zero - moved : 0);
        noise_add(&meter, found, expected);
        steps = fmax(steps, fabs((found - expected) / step));
        if (run->guided)
            tensor_set_real(&source, i, is_stored ? tensor_real(&layer->data, i) - moved : found);
    }
    *(run->guided ? &layer->own_snr : &layer->snr) = noise_ratio_db(&meter);
    layer->steps = steps;
    layer->compared = true;
}

bool compare_with_source(recording *layers, const tensor *inputs, tensor *guided)
{
    onncc_job *job = layers->job;
    return interpret(job, inputs, guided,
                     (observer){compare_layer, &(source_run){layers, false}}) &&
           interpret(job, inputs, guided, (observer){compare_layer, &(source_run){layers, true}});
}

const recorded_layer *layer_past_one_step(const recording *r)
{
    const recorded_layer *worst = NULL;
    for (size_t i = 0; i < r->layers.count; i++)
        if (r->layers.items[i]->has_steps && r->layers.items[i]->steps > (worst ? worst->steps : 1))
            worst = r->layers.items[i];
    return worst;
}

static json_t *layer_to_json(onncc_job *job, const recorded_layer *layer)
{
    return json_pack("{so so so so so}", "name", text_json(job, layer->label), "tensor",
                     text_json(job, layer->name), "snr_db", number_or_null(layer->snr),
                     "own_snr_db", number_or_null(layer->own_snr), "steps",
                     number_or_null(layer->has_steps ? layer->steps : NAN));
}

void recording_to_json(const recording *r, json_t *result)
{
    json_t *all = json_array();
    const recorded_layer *worst[WORST_SHOWN] = {0};
    for (size_t i = 0; i < r->layers.count; i++) {
        const recorded_layer *layer = r->layers.items[i];
        if (!layer->compared)
            continue;
        json_array_append_new(all, layer_to_json(r->job, layer));
        for (size_t k = 0; layer && layer->own_snr < INFINITY && k < WORST_SHOWN; k++) {
            if (!worst[k] || layer->own_snr < worst[k]->own_snr) {
                const recorded_layer *displaced = worst[k];
                worst[k] = layer;
                layer = displaced;
            }
        }
    }
    json_t *named = json_array();
    for (size_t k = 0; k < WORST_SHOWN && worst[k]; k++)
        json_array_append_new(named, layer_to_json(r->job, worst[k]));
    json_object_set_new(result, "layer_snr", all);
    json_object_set_new(result, "worst_layers", named);
}
