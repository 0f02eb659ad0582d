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
};

/* One field of a kernel's parameters, filled from the attribute of the same name. */
typedef struct {
    const char *name;
    size_t offset;
    size_t capacity; /* 0 for a single number */
} kernel_field;

typedef struct {
    int (*run)(const k_call *call);
    const char *name;
    const char *file;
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
    const kernel *kernel;
    k_function function;
    const char *function_name;
} op;

#define VARIADIC SIZE_MAX

void op_table_fill(onncc_job *job);
const op *op_find(const onncc_job *job, const char *name);
/* Makes the operator on first use. Front ends give it its meaning when they legalise. */
const op *op_source(onncc_job *job, const char *name);
int64_t node_macs(const onncc_node *node);

#endif
