/* Operators. ops.c has the table of the compute IR's; front ends and targets add their own. */
#ifndef CORE_IR_OP_H
#define CORE_IR_OP_H

#include "kernels/kernels.h"
#include "onncc/build.h"

typedef enum {
    OP_SOURCE,    /* graph IR */
    OP_PRIMITIVE, /* has a portable kernel */
    OP_COMPOSITE, /* has a body of other operators */
    OP_CONTROL,   /* if, loop, return */
    OP_TARGET,
} op_class;

enum {
    ELEMENTWISE = 1 << 0, /* each result depends on the same position of the broadcast inputs */
    ALIAS = 1 << 1,       /* the result is the input's memory */
    NO_CODE = 1 << 2,     /* the result is memory of its own, which the node leaves as it is */
    HANDOVER = 1 << 3,    /* it carries a tensor between the host and a module */
};

/* One field of a kernel's parameters, filled from the attribute of the same name. */
typedef struct {
    const char *name;
    size_t offset;
    size_t capacity; /* 0 for a single number */
    const char
        *choices; /* if set, the attribute is one of these words, and the field its position */
} kernel_field;

typedef struct {
    int (*run)(const k_call *call);
    const char *name;
    const char *files;          /* the sources that a bundle needs for it */
    const char *params_type;    /* NULL if it takes none */
    const kernel_field *fields; /* ends with a NULL name */
} kernel;

typedef struct op {
    const char *name;
    op_class class;
    size_t min_inputs, max_inputs;
    const char *attributes; /* the names that it knows, separated by spaces */
    unsigned traits;
    const char *(*infer)(const onncc_node *node, onncc_type *result);
    onncc_value *(*expand)(onncc_builder *builder, const onncc_node *node);
    void (*emit)(onncc_writer *writer, const onncc_node *node);
    int64_t (*macs)(const onncc_node *node);
    size_t (*scratch)(const onncc_node *node);
    bool (*overwrites)(const onncc_node *node, size_t input);
    double (*cycles)(const onncc_node *node);
    const char *(*mapping)(const onncc_node *node);
    double (*picojoules)(const onncc_node *node);
    const kernel *kernel;
    const kernel *integer_kernel; /* if set, it serves results that are not floats */
    k_function function;
    const char *function_name;
} op;

#define VARIADIC SIZE_MAX

void op_table_fill(onncc_job *job);
const op *op_find(const onncc_job *job, const char *name);
/* Makes the operator on first use. Front ends give it its meaning when they legalise. */
const op *op_source(onncc_job *job, const char *name);
/* Without "onnx." or "nnef.". */
const char *op_short_name(const char *name);
size_t node_scratch_bytes(const onncc_node *node);
/* Whether the result may take the very memory of this input. */
bool node_may_overwrite(const onncc_node *node, size_t input);
/* NULL unless the node is a primitive. */
const kernel *node_kernel(const onncc_node *node);
/* The value of a field that is a single number. */
int64_t node_field(const onncc_node *node, const kernel_field *field);
/* How many of the first inputs broadcast to the result, and are read at its own position alone. */
size_t node_positional_inputs(const onncc_node *node);

#endif
