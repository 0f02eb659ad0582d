/* The compiler's side of the opencl target. plugin.c has the order of its passes.
 *
 * Every layer on the device is one kernel. Claiming a node makes its kernel, with the macros that
 * one of the files in kernels/ needs. Fusion then gives each kernel a `finish`, which applies the
 * element-wise nodes after it and stores the result. */
#ifndef OPENCL_TARGET_H
#define OPENCL_TARGET_H

#include <onncc/terse.h>

#include "runtime/program.h"

/* Kernels index with int, and packing can double the weights. */
#define MAX_ELEMENTS (INT64_C(1) << 29)
/* A kernel's arguments may be limited to 1024 bytes. */
enum { MAX_OPERANDS = 96 };

typedef struct {
    onncc_job *job;
    opencl_family family;
    int64_t planes, rows, columns, depth, panel;
    bool interleaves; /* in the result, a row has all planes side by side */
    int64_t macs;
    onncc_type result;
    onncc_text definitions;
    const char *finish; /* its statements; set by fusion */
    size_t operand_count;
    /* Only until the node is built. From then on its inputs count. */
    value **operands;
    size_t launch; /* its place in the program */
} kernel;

node_pass claim_convolutions, claim_pools;   /* products.c, windows.c */
node_pass claim_matrix_products;             /* products.c */
node_pass claim_reductions;                  /* reductions.c */
node_pass claim_moves;                       /* moves.c */
graph_pass fuse_kernels;                     /* fuse.c */
node_pass add_handovers;                     /* handover.c */
node_pass list_launch;                       /* kernel.c */
onncc_outcome write_program(onncc_job *job); /* program.c */

extern const onncc_op_def upload_op, download_op;

/* Made at build time from kernels/, runtime/ and sdk/. */
extern const onncc_source kernel_sources[], runtime_sources[], sdk_sources[], template_sources[];

/* The job's state. A node names its kernel by a place here, so no model can bring kernel source. */
typedef struct {
    ONNCC_VECTOR(kernel) kernels;
    ONNCC_VECTOR(const onncc_node *) launches; /* the nodes that are left at the end */
} records;

#define ONLY_FROM_PASSES "only the target's own passes can make this operator"

/* kernel.c */

typedef struct {
    const char *op, *file;
} family_names;

extern const family_names families[OPENCL_FAMILY_COUNT];
onncc_op_def family_op(opencl_family family);

/* How a kernel holds a tensor's elements. */
typedef struct {
    const char *name;   /* in the IR, and after FROM_ and TO_ */
    const char *stored; /* in memory */
    const char *held;   /* in registers */
} element;

/* NULL for a type that kernels cannot read. */
const element *element_of(onncc_dtype dtype);
static inline bool is_real(const value *x)
{
    return dtype_of(x) == ONNCC_F32 || dtype_of(x) == ONNCC_F16;
}

/* Whether kernels can read and write such a tensor. */
bool suits_device(const value *x);

/* One plane, with the widest panel that `columns` holds. */
kernel start_kernel(onncc_job *job, opencl_family family, const onncc_type *result,
                    int64_t columns);
/* With definitions of its own, which can grow. */
kernel copy_kernel(const kernel *k);
void define(kernel *k, const char *name, const char *body);
void define_number(kernel *k, const char *name, int64_t number);
/* Returns its name. */
const char *add_operand(kernel *k, value *x);
/* Adds x0, and defines INPUT and INPUT_VALUE(v), from which `zero` is subtracted. */
void add_input(kernel *k, value *x, int64_t zero);
value *build_kernel(onncc_builder *b, const kernel *k);
/* NULL if the node is no kernel. It moves when another is built. */
kernel *kernel_of(const onncc_node *node);
records *records_of(onncc_job *job);

/* address.c: expressions in OpenCL C */

const char *real_text(onncc_job *job, double number);
/* A constant with one element, in the type that registers hold. */
const char *literal_text(onncc_job *job, const value *constant);
/* Where element `at` of the view lies in its base, with `at` counted row by row. */
const char *offset_text(onncc_job *job, onncc_view v, const char *at);
/* The length of the view's last run. */
int64_t last_run(onncc_view v);
/* Defines `name`(p, at): the vector that starts at element `at` of a view of the tensor at `p`. */
void define_reader(kernel *k, const char *name, onncc_view v);
/* Through the transposes and slices before it, so that those need not run. */
onncc_view trace_operand(value *x);

/* windows.c */

enum { SPATIAL_AXES = 3 };

typedef struct {
    window_axis axes[SPATIAL_AXES];
    bool is_transposed, averages;
} window;

/* One tap on one pixel. */
window plain_window(void);
/* Of a pool or a convolution. */
window window_of(const onncc_node *node);
/* Whether its positions are small enough for a kernel. */
bool window_fits(const window *w);
int64_t all_taps(const window *w);
void define_window(kernel *k, const window *w);
/* A kernel of window.cl, which still needs its operands, START, WEIGHT_OF and TAKE. */
kernel start_window(onncc_job *job, const window *w, const onncc_type *result, int64_t channels);
/* Completes and builds one that has no weights. `take` is an expression of `sum` and `term`. */
value *build_window(onncc_builder *b, kernel k, value *x, const char *start, const char *take);

/* formula.c */

/* Whether a kernel can apply the node to each element. */
bool is_formula_step(const onncc_node *node);
/* How many of its inputs are read at the result's own position. */
size_t positional_inputs(const onncc_node *node);
/* Its result, from the names of those inputs. */
const char *step_text(kernel *k, const onncc_node *node, const char *const *inputs);

#endif
