/* The quantiser's passes, in the order in which they run. docs/quantisation.md explains them. */
#ifndef CORE_QUANT_PASSES_H
#define CORE_QUANT_PASSES_H

#include "onncc/pass.h"

extern const onncc_pass widen_halves_pass;    /* widen.c */
extern const onncc_pass whole_inputs_pass;    /* held.c */
extern const onncc_pass quantise_floats_pass; /* request.c */
extern const onncc_pass hoist_quantise_pass;  /* hoist.c */
extern const onncc_pass integer_io_pass;      /* ports.c */
extern const onncc_pass lower_quantised_pass; /* lower.c */
extern const onncc_pass unsign_inputs_pass;   /* unsign.c */

/* In a calibrated bundle. */
#define CALIBRATION_FILE "calibration.json"

/* Adds the module's table to the bundle, if it has one. */
void write_calibration(onncc_job *job);
/* False after reporting flags that do not go together. */
bool check_quantise_request(onncc_job *job);
/* Warns of each input and output that --integer-io had to leave a float. It refuses nothing. */
bool check_integer_ports(onncc_job *job);
/* Whether --calibration names a table, and not samples. */
bool is_calibration_table(onncc_job *job, const char *path);
/* NULL if the graph has no f32 convolution or matrix product of its own. */
const onncc_node *first_float_product(const onncc_graph *graph);

#endif
