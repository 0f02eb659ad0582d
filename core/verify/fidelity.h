/* How close a quantised model is to its source, layer by layer. */
#ifndef CORE_VERIFY_FIDELITY_H
#define CORE_VERIFY_FIDELITY_H

#include <jansson.h>

#include "eval/tensor.h"

typedef struct {
    const char *name, *label; /* of the tensor, and of the first node that it is made from */
    tensor data;
    encoding meaning;
    bool has_steps;
    double snr;       /* in dB, with every earlier layer's error in it */
    double own_snr;   /* when the source layer is given the same input */
    double steps;     /* the largest error then */
    double added_snr; /* of the noise that it is to blame for */
    bool compared;
} recorded_layer;

typedef struct noise_link noise_link;

typedef struct {
    onncc_job *job;
    VECTOR(recorded_layer *) layers;
    table by_name;
    VECTOR(noise_link *) links;    /* every tensor, in the order of computing */
    VECTOR(noise_link *) by_value; /* NULL for the inputs and the constants */
} recording;

/* An observer for the quantised model, whose context is a recording. */
void record_layer(void *context, const onncc_value *value, void *data);

/* Runs the job's module, the source, beside the recording. `guided` gets its outputs when each of
 * its layers is given the recorded input. False after reporting. */
bool compare_with_source(recording *layers, const tensor *inputs, tensor *guided);

/* The layer that is furthest from its definition, if any is more than one step from it. */
const recorded_layer *layer_past_one_step(const recording *layers);
/* Adds "layer_snr" and "worst_layers". */
void recording_to_json(const recording *layers, json_t *result);

#endif
