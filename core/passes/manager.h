/* The pass manager: it runs passes of four kinds, computes and caches the analyses that they need,
 * verifies what they change, and times them. */
#ifndef CORE_PASSES_MANAGER_H
#define CORE_PASSES_MANAGER_H

#include "ir/ir.h"
#include "onncc/pass.h"

enum { MAX_ROUNDS = 8 };

typedef VECTOR(const onncc_pass *) pass_list;

typedef struct {
    const char *name;
    const char *needs;                /* other analyses, separated by spaces; may be NULL */
    void *(*compute)(onncc_job *job); /* in the job's memory */
} analysis;

typedef struct {
    const char *pass;
    double milliseconds;
    const char *dump; /* the IR after it, if that was asked for */
} pass_record;

typedef struct pass_manager {
    VECTOR(struct cached_analysis *) analyses;
    VECTOR(pass_record) records;
    const char *dump_after; /* pass names separated by spaces, or "all"; may be NULL */
} pass_manager;

void pass_manager_start(onncc_job *job);
/* The definition is not copied. */
void analysis_register(onncc_job *job, const analysis *definition);
/* NULL unless the running pass needs that analysis, or it is still valid. */
void *analysis_result(const onncc_job *job, const char *name);
/* Computes these analyses and those that they need. False after reporting. */
bool analyses_require(onncc_job *job, const char *names);

/* For a pass that has changed the IR, and needs analyses of the result itself. */
void analyses_forget(onncc_job *job);

/* ONNCC_FAILED always comes with a diagnostic. */
onncc_outcome pass_run(onncc_job *job, const onncc_pass *pass);
/* Runs the passes in order, from the start again when one asks for a retry, `rounds` times at most.
 */
bool passes_run(onncc_job *job, const pass_list *passes, int rounds);

/* The caller owns the list. */
json_t *pass_records_to_json(onncc_job *job);

#endif
