/* Passes. The analyses that they may need are "order", "liveness" and "arena". */
#ifndef ONNCC_PASS_H
#define ONNCC_PASS_H

#include "onncc/ir.h"

typedef enum onncc_outcome {
    ONNCC_UNCHANGED,
    ONNCC_CHANGED,
    /* Start the schedule and allocate phases again. The job fails after eight rounds. */
    ONNCC_RETRY,
    /* Stop the job. Report the cause first. */
    ONNCC_FAILED,
} onncc_outcome;

/* The nodes from `first` to `last`: a run that one tensor enters and one leaves. */
typedef struct onncc_region {
    onncc_node *first, *last;
} onncc_region;

/* A pass sets exactly one of the four functions, and that is its kind. */
typedef struct onncc_pass {
    size_t size; /* sizeof(onncc_pass) */
    const char *name;
    const char *needs; /* analyses to compute first, separated by spaces; may be NULL */
    const char *keeps; /* analyses that stay true after ONNCC_CHANGED; may be NULL */
    onncc_outcome (*on_module)(onncc_job *job);
    /* Every graph, inner ones first. */
    onncc_outcome (*on_graph)(onncc_job *job, onncc_graph *graph);
    /* Every region of every graph. It may change the nodes of that region only. */
    onncc_outcome (*on_region)(onncc_job *job, onncc_region region);
    /* Every node of the compute IR, in order. Nodes inserted before it are not visited. */
    onncc_outcome (*on_compute)(onncc_job *job, onncc_node *node);
} onncc_pass;

#endif
