/* Reading and rewiring the IR: SSA graphs of tensor operators with static shapes.
 * docs/operators.md lists the operators and their attributes. Nothing passed here is kept, but a
 * note. A node that is removed, and its values, must not be used again. */
#ifndef ONNCC_IR_H
#define ONNCC_IR_H

#include "onncc/job.h"

typedef struct onncc_graph onncc_graph;
typedef struct onncc_value onncc_value;

/* Numbered as in ONNX. Types narrower than a byte take one byte an element. */
typedef enum onncc_dtype {
    ONNCC_UNTYPED = 0,
    ONNCC_F32 = 1,
    ONNCC_U8 = 2,
    ONNCC_I8 = 3,
    ONNCC_U16 = 4,
    ONNCC_I16 = 5,
    ONNCC_I32 = 6,
    ONNCC_I64 = 7,
    ONNCC_BOOL = 9,
    ONNCC_F16 = 10,
    ONNCC_F64 = 11,
    ONNCC_U32 = 12,
    ONNCC_U64 = 13,
    ONNCC_BF16 = 16,
    ONNCC_F8E4M3FN = 17,
    ONNCC_F8E4M3FNUZ = 18,
    ONNCC_F8E5M2 = 19,
    ONNCC_F8E5M2FNUZ = 20,
    ONNCC_U4 = 21,
    ONNCC_I4 = 22,
    ONNCC_F4E2M1 = 23,
    ONNCC_F8E8M0 = 24,
    ONNCC_U2 = 25,
    ONNCC_I2 = 26,
} onncc_dtype;

#define ONNCC_MAX_RANK 8

/* A dense row-major tensor. */
typedef struct onncc_type {
    onncc_dtype dtype;
    int rank;
    int64_t dims[ONNCC_MAX_RANK];
} onncc_type;

int64_t onncc_type_elements(const onncc_type *type);
size_t onncc_type_bytes(const onncc_type *type);
bool onncc_type_equal(const onncc_type *left, const onncc_type *right);

typedef struct onncc_ints {
    size_t count;
    const int64_t *items;
} onncc_ints;

/* Values */

/* The type is the job's. */
const onncc_type *onncc_value_type(const onncc_value *value);
/* A constant's elements, or NULL. They are the constant's, and are freed at the end of the first
 * pass that leaves no node using it. */
const void *onncc_value_data(const onncc_value *value);
/* One element of a constant, of whatever type. */
double onncc_value_element(const onncc_value *constant, int64_t index);
/* NULL for constants and graph inputs. */
onncc_node *onncc_value_producer(const onncc_value *value);
/* The node that reads `value`, if it is read just once, within its own graph, and not returned. */
onncc_node *onncc_value_only_user(const onncc_value *value);
/* How often it is read or returned. */
size_t onncc_value_use_count(const onncc_value *value);

/* The running pass may keep one pointer on each value. Every pass starts with NULL on all, and the
 * library never reads through one. */
void onncc_value_set_note(onncc_job *job, onncc_value *value, void *note);
void *onncc_value_note(const onncc_job *job, const onncc_value *value);

/* Taps tell `onncc verify` which tensor of the source model a value holds, so that it can compare
 * layer by layer. They follow onncc_node_replace, transposes and reshapes by themselves. A pass
 * that changes a layout in some other way says here that `original` is `value` transposed by
 * `order`, or has the same elements in the same order if that is empty. */
void onncc_value_tap(onncc_value *value, const onncc_value *original, onncc_ints order);

/* Nodes */

onncc_job *onncc_node_job(const onncc_node *node);
/* The name is the job's. */
const char *onncc_node_op(const onncc_node *node);
/* False for a NULL node, so that it chains after onncc_value_producer. */
bool onncc_node_is(const onncc_node *node, const char *op);
size_t onncc_node_input_count(const onncc_node *node);
/* Both give NULL past the last. So does an input that is absent. */
onncc_value *onncc_node_input(const onncc_node *node, size_t index);
onncc_value *onncc_node_output(const onncc_node *node, size_t index);
/* Its multiply-accumulates, as the report counts them. */
int64_t onncc_node_macs(const onncc_node *node);

/* A node of the source model. */
typedef struct onncc_origin {
    const char *name;
    const char *op;
    int64_t opset;
} onncc_origin;

/* The source nodes that `node` came from, which are the job's. NULL past the last. */
const onncc_origin *onncc_node_origin(const onncc_node *node, size_t index);

/* Attributes. One that is absent or of another kind reads as the fallback, or as an empty list.
 * Texts and lists are the job's. */
int64_t onncc_node_int(const onncc_node *node, const char *name, int64_t fallback);
double onncc_node_real(const onncc_node *node, const char *name, double fallback);
const char *onncc_node_text(const onncc_node *node, const char *name, const char *fallback);
onncc_ints onncc_node_ints(const onncc_node *node, const char *name);

/* Sends the users of the node's only output to `replacement`, and removes the node. Does nothing if
 * `replacement` is NULL. */
void onncc_node_replace(onncc_node *node, onncc_value *replacement);
/* Removes a node whose results nothing uses, so that its inputs' use counts are true at once. */
void onncc_node_drop(onncc_node *node);

/* Graphs. Nodes stand in the order in which they run. */

onncc_graph *onncc_job_graph(const onncc_job *job);
onncc_node *onncc_graph_first(const onncc_graph *graph);
onncc_node *onncc_node_next(const onncc_node *node);

/* The loop's body may remove the current node. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ONNCC_EACH_NODE(node, graph) \
    for (onncc_node *node = onncc_graph_first(graph); (node); (node) = onncc_node_next(node))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
