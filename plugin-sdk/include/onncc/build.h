/* Making IR, and defining operators.
 *
 * The builder infers each result's type and folds operators whose inputs are all constant. On a
 * mistake it reports and returns NULL, and given a NULL input it returns NULL quietly, so a chain
 * of calls needs one check at its end. It copies every name, list, type and attribute. */
#ifndef ONNCC_BUILD_H
#define ONNCC_BUILD_H

#include "onncc/ir.h"

typedef struct onncc_builder onncc_builder;
typedef struct onncc_writer onncc_writer;

/* Inserts before `node`. What it builds is credited to the source nodes of `node`. */
onncc_builder *onncc_builder_before(onncc_node *node);
/* The same, but in the graph that defines `value`: before the if or the loop that holds `node`. */
onncc_builder *onncc_builder_beside(onncc_node *node, const onncc_value *value);
/* Credits the source nodes of `node` too: call it for each node that a fusion swallows. */
void onncc_builder_absorb(onncc_builder *builder, const onncc_node *node);

typedef enum onncc_attr_kind {
    ONNCC_ATTR_INT = 1,
    ONNCC_ATTR_REAL,
    ONNCC_ATTR_TEXT,
    ONNCC_ATTR_INTS,
} onncc_attr_kind;

typedef struct onncc_attr {
    const char *name;
    onncc_attr_kind kind;
    union {
        int64_t integer;
        double real;
        const char *text;
        onncc_ints ints;
    };
} onncc_attr;

typedef struct onncc_attrs {
    size_t count;
    const onncc_attr *items;
} onncc_attrs;

typedef struct onncc_values {
    size_t count;
    onncc_value *const *items;
} onncc_values;

/* clang-format off */
#define ONNCC_LIST(list, item, ...) \
    ((list){sizeof((item[]){__VA_ARGS__}) / sizeof(item), (item[]){__VA_ARGS__}})
#define ONNCC_VALUES(...) ONNCC_LIST(onncc_values, onncc_value *, __VA_ARGS__)
#define ONNCC_INTS(...) ONNCC_LIST(onncc_ints, int64_t, __VA_ARGS__)
#define ONNCC_ATTRS(...) ONNCC_LIST(onncc_attrs, onncc_attr, __VA_ARGS__)
#define ONNCC_NO_ATTRS ((onncc_attrs){0, NULL})
#define ONNCC_INT_ATTR(key, value) {(key), ONNCC_ATTR_INT, {.integer = (value)}}
#define ONNCC_REAL_ATTR(key, value) {(key), ONNCC_ATTR_REAL, {.real = (value)}}
#define ONNCC_TEXT_ATTR(key, value) {(key), ONNCC_ATTR_TEXT, {.text = (value)}}
#define ONNCC_INTS_ATTR(key, value) {(key), ONNCC_ATTR_INTS, {.ints = (value)}}
/* clang-format on */

/* Applies a one-result operator. The lists are copied. */
onncc_value *onncc_build(onncc_builder *builder, const char *op, onncc_values inputs,
                         onncc_attrs attrs);
/* The operator and attributes of `like`, on other inputs. */
onncc_value *onncc_build_like(onncc_builder *builder, const onncc_node *like, onncc_values inputs);
/* The body of a composite, on its own inputs. NULL if the node is none. */
onncc_value *onncc_build_body(onncc_builder *builder, const onncc_node *node);
onncc_value *onncc_build_reshape(onncc_builder *builder, onncc_value *input, onncc_ints shape);
onncc_value *onncc_build_transpose(onncc_builder *builder, onncc_value *input, onncc_ints order);

/* A zeroed constant, to be filled through `*data` before any node uses it. The data is the
 * constant's: see onncc_value_data. */
onncc_value *onncc_build_constant(onncc_builder *builder, const onncc_type *type, void **data);

/* An operator that a target adds. It has one result, and a body, an emitter or both. Name it
 * "target.what"; one named "domain.Type" also takes that custom operator from ONNX files. */
typedef struct onncc_op_def {
    size_t size; /* sizeof(onncc_op_def) */
    const char *name;
    size_t min_inputs, max_inputs;
    /* The shape rule. Returns NULL, or what is wrong with the node, which is kept. */
    const char *(*infer)(const onncc_node *node, onncc_type *result);
    /* Builds the same result from other operators: for folding, and when there is no emitter. */
    onncc_value *(*expand)(onncc_builder *builder, const onncc_node *node);
    /* Writes the C statements that compute the node (emit.h). */
    void (*emit)(onncc_writer *writer, const onncc_node *node);
    /* Multiply-accumulates, for the report. May be NULL. */
    int64_t (*macs)(const onncc_node *node);
    /* The bytes of arena that it needs while it runs (onncc_write_scratch). May be NULL. */
    size_t (*scratch_bytes)(const onncc_node *node);
    /* Whether its result may take the memory of this input, if that has as many elements of the
     * same size and is dead afterwards. NULL is never. */
    bool (*overwrites)(const onncc_node *node, size_t input);
    /* It only carries a tensor to or from a device, so the report's module is "handover". */
    bool hands_over;
    /* For a generator (generator.h): the estimate of its cycles, which its code must make the clock
     * count; of its energy; and the text of a JSON object for the report, which is kept and
     * must not have the key "near", the mark of the core's own. Each may be NULL. */
    double (*cycles)(const onncc_node *node);
    double (*picojoules)(const onncc_node *node);
    const char *(*mapping)(const onncc_node *node);
} onncc_op_def;

#endif
