/* The files that are embedded in the library, and filling in those that are templates. */
#ifndef CORE_EMIT_TEMPLATE_H
#define CORE_EMIT_TEMPLATE_H

#include "onncc/emit.h"
#include "support/table.h"

/* Made at build time from kernels/, and from emit/harness/, page/ and templates/. */
extern const onncc_source kernel_sources[], bundle_sources[];

/* The keys that every template may use: name, NAME and target. */
table template_keys(onncc_job *job);
void template_set_number(onncc_job *job, table *keys, const char *key, size_t number);

/* Writes the bundle's file `name` from a template, with each @key@ replaced. What is put in is not
 * searched again. */
void template_write(onncc_job *job, const char *template, const table *keys, const char *name);

void write_text(onncc_job *job, const char *name, const char *content);

#endif
