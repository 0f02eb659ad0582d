/* The files of a bundle. They are collected by the file service; folder.h puts them on disk. */
#ifndef CORE_EMIT_BUNDLE_H
#define CORE_EMIT_BUNDLE_H

#include "host/host.h"
#include "onncc/emit.h"

/* The built-in target, whose bundle is IR text. */
#define REFERENCE_TARGET "reference"

/* These need the analysis "arena". */

/* Sources, weights, harness and Makefile. `runtime` may be NULL, and so may `cpu`, for this
 * machine. */
void write_c_bundle(onncc_job *job, const onncc_runtime *runtime, const host_cpu *cpu);
/* The compute IR as text, for the interpreter. */
void write_ir_bundle(onncc_job *job);

#endif
