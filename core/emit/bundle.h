/* The files of a bundle. They are collected by the file service; folder.h puts them on disk. */
#ifndef CORE_EMIT_BUNDLE_H
#define CORE_EMIT_BUNDLE_H

#include <jansson.h>

#include "host/host.h"
#include "onncc/emit.h"

#define REPORT_SCHEMA 1
/* The built-in target, whose bundle is IR text. */
#define REFERENCE_TARGET "reference"

/* These need the analysis "arena". */

/* Sources, weights, harness and Makefile. `runtime` may be NULL, and so may `cpu`, for this
 * machine. */
void write_c_bundle(onncc_job *job, const onncc_runtime *runtime, const host_cpu *cpu);
/* The compute IR as text, for the interpreter. */
void write_ir_bundle(onncc_job *job);
/* report.json and report.html. The caller owns the result, which lacks the list of buffers. NULL
 * after reporting, if a figure is over its budget. */
json_t *write_report(onncc_job *job);

/* Parts of the report that `inspect` and `run` show too. The caller owns the results. */
json_t *report_tensor(onncc_job *job, const char *name, const onncc_type *type);
json_t *report_outputs(onncc_job *job);
int64_t report_macs(const onncc_graph *graph);

#endif
