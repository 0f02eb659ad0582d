/* report.json, which schemas/report.schema.json describes, and report.html, which draws the same
 * data. */
#ifndef CORE_EMIT_REPORT_H
#define CORE_EMIT_REPORT_H

#include <jansson.h>

#include "onncc/ir.h"

#define REPORT_SCHEMA 1

/* Writes both, and needs the analysis "arena". The caller owns the result, which lacks the list of
 * buffers. NULL after reporting, if a figure is over its budget. */
json_t *write_report(onncc_job *job);

/* Parts of the report that `inspect` and `run` show too. The caller owns the results. */
json_t *report_tensor(onncc_job *job, const char *name, const onncc_type *type);
json_t *report_outputs(onncc_job *job);
int64_t report_macs(const onncc_graph *graph);

/* A member of a report, or of a result. One that is absent reads as NULL or 0, and the text belongs
 * to `object`. */

static inline const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline json_int_t member_int(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

#endif
