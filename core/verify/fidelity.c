#include "verify/fidelity.h"

#include <math.h>
#include <string.h>

#include "eval/interpret.h"
#include "support/text.h"
#include "verify/compare.h"

enum { WORST_SHOWN = 3 };

/* A tensor of the quantised graph, which is gone by the time its noise is known. Noise is a share
 * of the signal's power. */
struct noise_link {
    recorded_layer *layer; /* or NULL */
    VECTOR(noise_link *) inputs;
    double inherited; /* the most that the layers before it have */
    double passed_on; /* the most that the layers after it have; negative if there are none */
};

/* NULL if the value has been seen, as those in a loop are. */
static noise_link *add_link(recording *r, const onncc_value *value)
{
    while (r->by_value.count < r->job->module->value_count)
        PUSH(r->job, &r->by_value, NULL);
    if (r->by_value.items[value->id])
        return NULL;
    noise_link *link = NEW(r->job, noise_link);
    link->passed_on = -1;
    for (size_t i = 0; value->producer && i < value->producer->input_count; i++) {
        noise_link *input = r->by_value.items[value->producer->inputs[i].value->id];
        if (input)
            PUSH(r->job, &link->inputs, input);
    }
    PUSH(r->job, &r->links, link);
    return r->by_value.items[value->id] = link;
}

/* The old integers that recoded bytes stand for, as f32. */
static tensor decoded(onncc_job *job, const tensor *bytes, const coding *code)
{
    onncc_type type = type_of(ONNCC_F32, type_shape(&bytes->type));
    tensor old = {type, blob_new(job, onncc_type_bytes(&type))};
    int64_t inner = code->factors ? type_product(&type, code->axis + 1, type.rank) : 1;
    for (int64_t i = 0; i < onncc_type_elements(&type); i++) {
        double gain = gain_of(code, code->factors ? i / inner % type.dims[code->axis] : 0);
        tensor_set_real(&old, i, (tensor_real(bytes, i) - (double)code->zero) / gain + code->pivot);
    }
    blob_release(job, bytes->data);
    return old;
}

void record_layer(void *context, const onncc_value *value, void *data)
{
    recording *r = context;
    noise_link *link = add_link(r, value);
    bool has_steps = value->encoding && dtype_is_integer(value->type.dtype);
    if (!value->name || value->name_order.count || !(has_steps || dtype_is_real(value->type.dtype)))
        return;
    recorded_layer *layer = NEW(r->job, recorded_layer);
    *layer = (recorded_layer){value->name,
                              node_label(value->producer),
                              {value->type, blob_new(r->job, onncc_type_bytes(&value->type))},
                              has_steps ? *value->encoding : (encoding){.scale = 1},
                              .has_steps = has_steps,
                              .added_snr = INFINITY};
    memcpy(layer->data.data->data, data, onncc_type_bytes(&value->type));
    if (layer->meaning.recoded)
        layer->data = decoded(r->job, &layer->data, layer->meaning.recoded);
    PUSH(r->job, &r->layers, layer);
    table_put(r->job, &r->by_name, value->name, layer);
    if (link)
        link->layer = layer;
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
        if (run->guided && is_stored)
            found = fmin(fmax(nearbyint(tensor_real(&layer->data, i) - moved),
                              (double)dtype_min(value->type.dtype)),
                         (double)dtype_max(value->type.dtype));
        if (run->guided)
            tensor_set_real(&source, i, found);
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

static double noise_share(double snr_db)
{
    return pow(10, -snr_db / 10);
}

static bool is_measured(const noise_link *link)
{
    return link->layer && link->layer->compared;
}

/* A layer makes noise of its own, and may magnify what it is given. Either counts only as far as
 * the next layers keep it. */
static void weigh_layers(const recording *r)
{
    for (size_t i = 0; i < r->links.count; i++) {
        noise_link *link = r->links.items[i];
        for (size_t k = 0; k < link->inputs.count; k++) {
            const noise_link *input = link->inputs.items[k];
            link->inherited =
                fmax(link->inherited,
                     is_measured(input) ? noise_share(input->layer->snr) : input->inherited);
        }
    }
    for (size_t i = r->links.count; i-- > 0;) {
        const noise_link *link = r->links.items[i];
        double noise = is_measured(link) ? noise_share(link->layer->snr) : link->passed_on;
        for (size_t k = 0; k < link->inputs.count; k++)
            link->inputs.items[k]->passed_on = fmax(link->inputs.items[k]->passed_on, noise);
        if (!is_measured(link))
            continue;
        double added = fmax(noise_share(link->layer->own_snr), noise - link->inherited);
        link->layer->added_snr =
            -10 * log10(link->passed_on < 0 ? added : fmin(added, link->passed_on));
    }
}

static json_t *layer_to_json(onncc_job *job, const recorded_layer *layer)
{
    return json_pack("{so so so so so so}", "name", text_json(job, layer->label), "tensor",
                     text_json(job, layer->name), "snr_db", number_or_null(layer->snr),
                     "own_snr_db", number_or_null(layer->own_snr), "added_snr_db",
                     number_or_null(layer->added_snr), "steps",
                     number_or_null(layer->has_steps ? layer->steps : NAN));
}

void recording_to_json(const recording *r, json_t *result)
{
    weigh_layers(r);
    json_t *all = json_array();
    const recorded_layer *worst[WORST_SHOWN] = {0};
    for (size_t i = 0; i < r->layers.count; i++) {
        const recorded_layer *layer = r->layers.items[i];
        if (!layer->compared)
            continue;
        json_array_append_new(all, layer_to_json(r->job, layer));
        for (size_t k = 0; layer && layer->added_snr < INFINITY && k < WORST_SHOWN; k++) {
            if (!worst[k] || layer->added_snr < worst[k]->added_snr) {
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
