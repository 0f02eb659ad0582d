/* Giving the model's inputs static shapes, from --dim, --shape, --const and --data. */
#ifndef CORE_IMPORT_BINDINGS_H
#define CORE_IMPORT_BINDINGS_H

#include <jansson.h>

#include "eval/tensor.h"

typedef struct bindings {
    const json_t *dims, *shapes, *constants; /* objects from the request; each may be NULL */
    const char *data_folder;
} bindings;

typedef struct {
    onncc_type type; /* ONNCC_UNTYPED if binding failed */
    tensor data;     /* from --const, or from --data once it is needed; else its blob is NULL */
    bool is_constant;
} bound_input;

/* One item for each input of the main graph. Reports every input that it cannot bind. */
bound_input *bind_inputs(onncc_job *job);

/* Makes an input that decides a shape constant, if --data has it. */
bool bind_input_to_data(onncc_job *job, bound_input *inputs, size_t index);

/* Reads an input from the data folder and checks it against `type`, whose dimensions may be
 * unknown. False after reporting. */
bool read_input_data(onncc_job *job, const char *name, size_t number, const onncc_type *type,
                     tensor *result);

#endif
