/* What ONNX's operators mean. Each has a rule that builds it from compute IR, for every opset from
 * 7 on. A family of operators is one file, which ends with its table of rules. */
#ifndef CORE_IMPORT_ONNX_RULE_H
#define CORE_IMPORT_ONNX_RULE_H

#include "eval/builder.h"
#include "eval/limits.h"
#include "support/text.h"

typedef struct legaliser legaliser;

/* What a source value has become. With neither tensor nor sequence, it is an absent input. */
typedef struct {
    value *tensor;
    const onncc_values *sequence; /* sequences exist only while compiling */
    /* When an axis's size depends on data, the tensor has its upper bound and this i64 scalar has
     * the true size. The entries past it are meaningless. */
    value *length;
    int length_axis;
    bool length_used;
    bool poisoned;
} operand;

static inline bool operand_is_set(const operand *item)
{
    return item->tensor || item->sequence;
}

/* A rule may set this many results without counting the node's outputs first. */
enum { MAX_FIXED_OUTPUTS = 4 };

typedef struct lowering {
    onncc_job *job;
    legaliser *state;
    builder *b;
    const onncc_node *node;
    const struct rule *row;
    int64_t opset;
    size_t input_count;
    operand *operands;
    value **in; /* the operands' tensors; NULL where absent, and past the last */
    operand *results;
    operand carried; /* the run-time length that the results inherit */
} lowering;

enum {
    BROADCASTS = 1 << 0,   /* element-wise, so run-time lengths pass through */
    ANY_OPERANDS = 1 << 1, /* takes sequences, and deals with run-time lengths itself */
};

typedef struct rule {
    const char *name;
    size_t min_inputs, max_inputs, max_outputs;
    /* Returns the first result, or sets it in `results`. Reports what goes wrong. */
    value *(*lower)(lowering *l);
    /* "i:axis F:scales": i, f, s, t and g are int, float, string, tensor and graph; capitals are
     * lists. NULL if the front end has checked them. */
    const char *attributes;
    const char *detail; /* tells apart the operators that share a function */
    unsigned traits;
} rule;

extern const rule attention_rules[], control_rules[], einsum_rules[], elementwise_rules[],
    generate_rules[], index_rules[], linear_rules[], loss_rules[], microsoft_rules[], ngram_rules[],
    normalise_rules[], pad_rules[], quantise_rules[], recurrent_rules[], reduce_rules[],
    resize_rules[], sample_rules[], select_rules[], sequence_rules[], shape_rules[], signal_rules[],
    window_rules[];

/* known.c and legalise.c */

/* `x` if it is constant. Otherwise NULL, after reporting that `what` has to be. */
value *known(lowering *l, value *x, const char *what);
/* What the ONNX operator `name` makes of these inputs, with this node's attributes. */
value *lower_as(lowering *l, const char *name, int64_t opset, onncc_values inputs);
/* Translates a subgraph with `b`, and returns its results or NULL. */
operand *lower_graph(lowering *l, const builder *b, const onncc_graph *source,
                     const operand *arguments);

/* rule.c */

/* Both report and give NULL: for a node that breaks ONNX's rules, and for one beyond ours. */
#define REFUSE(l, ...) FAIL_NULL((l)->job, MODEL_INVALID, (l)->node, __VA_ARGS__)
#define UNSUPPORTED(l, ...) FAIL_NULL((l)->job, MODEL_FEATURE, (l)->node, __VA_ARGS__)
/* The same, giving false. */
#define REFUSE_FALSE(l, ...) FAIL((l)->job, MODEL_INVALID, (l)->node, __VA_ARGS__)
#define UNSUPPORTED_FALSE(l, ...) FAIL((l)->job, MODEL_FEATURE, (l)->node, __VA_ARGS__)

int64_t attr_int(const lowering *l, const char *name, int64_t fallback);
double attr_real(const lowering *l, const char *name, double fallback);
onncc_ints attr_ints(const lowering *l, const char *name);
real_list attr_reals(const lowering *l, const char *name);
bool has_attr(const lowering *l, const char *name);
/* The position of a string attribute among the space-separated `choices`, of which the first is the
 * default. -1 after reporting. */
int attr_choice(lowering *l, const char *name, const char *choices);
/* ONNCC_UNTYPED after reporting. */
onncc_dtype attr_dtype(lowering *l, const char *name, onncc_dtype fallback);
bool is_operator(const lowering *l, const char *name);
bool wants_output(const lowering *l, size_t index);

/* These return false, or a negative number, after reporting. */
bool is_short_list(lowering *l, const value *x, const char *what);
bool known_ints(lowering *l, value *x, const char *what, onncc_ints *list);
bool known_int(lowering *l, value *x, const char *what, int64_t *number);
/* A list that is an attribute in old opsets and an input in new ones. Empty if it is neither. */
bool list_argument(lowering *l, size_t input, const char *name, onncc_ints *list);
bool has_rank(lowering *l, const value *x, int min, int max);
bool in_range(lowering *l, const char *what, int64_t number, int64_t min, int64_t max);
int axis_in(lowering *l, int64_t axis, int rank);
int64_t mask_of(lowering *l, onncc_ints axes, int rank);

static inline int64_t dim(const value *x, int axis)
{
    return x->type.dims[axis];
}

static inline int rank_of(const value *x)
{
    return x->type.rank;
}

value *as_scalar(builder *b, value *x);
/* Adds the length of the axis to negative indices. */
value *wrap_indices(builder *b, value *indices, int64_t length);
/* ONNX's GatherElements, and the flat positions that it reads. */
value *gather_elements(builder *b, value *data, value *indices, int axis);
value *element_positions(builder *b, const onncc_type *data, value *indices, int axis);
value *scatter(builder *b, const char *name, value *data, value *indices, value *updates);
/* Casts to the nearest type that matmul and conv take. */
value *as_linear(builder *b, value *x);
/* NumPy's matmul, in the type that as_linear gives. */
value *matrix_product(builder *b, value *left, value *right);
/* Rounds and saturates floats into an integer type, and saturates them into an 8-bit float. */
value *saturate(builder *b, value *x, onncc_dtype to);

value *elu(builder *b, value *x, double alpha);
value *softsign(builder *b, value *x);
value *thresholded_relu(builder *b, value *x, double alpha);
/* Joins tensors along a new axis. */
value *stack(lowering *l, onncc_values parts, int64_t axis);

/* length.c */

/* Says that the run-time length of an input, if it has one, lies along `axis` of the results. */
void carry_length(lowering *l, size_t input, int axis);
/* The same, for an operator that keeps every axis in place but changes those in `mask`. */
void carry_length_unless(lowering *l, size_t input, int64_t mask);
/* The same, for one that drops the axes in `mask`. */
void carry_length_dropping(lowering *l, size_t input, int64_t mask);
void carry_broadcast_lengths(lowering *l, const value *result);

/* Sizes, of which one may be a run-time length. Its place in `bounds` then holds its upper bound.
 */
typedef struct {
    onncc_ints bounds;
    value *length;
    int position;
} size_list;

/* False after reporting. */
bool known_sizes(lowering *l, value *x, const char *what, size_list *sizes);
/* Gives the results this run-time length, if it is not NULL, in place of that of input 0. */
void set_length(lowering *l, value *length, int axis);
/* Indices into an axis of input 0, with the negative ones counted from its run-time length. */
value *within_length(lowering *l, value *indices, int axis);
/* What a reduction gives for no elements. */
value *identity_of(builder *b, const char *reduction, onncc_dtype dtype);
/* The input with a scalar in place of its meaningless entries. */
value *filled_past_length(lowering *l, size_t input, value *fill);
/* Refuses an input whose run-time length the rule has ignored. */
bool settle_lengths(lowering *l);

/* quantise.c. A zero point may be NULL. */

/* The scale and zero point broadcast already. */
value *quantised(lowering *l, value *x, value *scale, value *zero, onncc_dtype to);
/* They are single numbers, or lie along `axis`. The result is f32. */
value *dequantised(lowering *l, value *x, value *scale, value *zero, int64_t axis);
/* The same with both ready to broadcast. */
value *dequantised_by(lowering *l, value *x, value *scale, value *zero);

/* normalise.c */

/* As a mul and an add, which fold-affine takes into a convolution. */
value *batch_normalised(builder *b, value *x, value *mean, value *variance, value *scale,
                        value *offset, double epsilon);

/* pad.c */

enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP, PAD_MIRROR };

/* What a position outside an axis reads, in any mode but the first. */
int64_t padded_source(int mode, int64_t position, int64_t length);
/* Negative amounts crop. */
value *padded(lowering *l, value *x, int mode, onncc_type before, onncc_type after, value *fill);

/* lenient.c */

void retype_operands(lowering *l);

/* control.c */

builder subgraph_builder(const builder *outer);
/* Appends the tensors of operands that cross the boundary of a subgraph. */
bool fixed_tensors(lowering *l, const operand *operands, size_t count, value_list *tensors);
void rebuild_control(lowering *l);
/* Runs `body` `trips` times. Its first result, the condition, is added here. */
onncc_node *counted_loop(builder *b, builder *body, int64_t trips, onncc_values initial,
                         onncc_values results);

/* window.c */

#define WINDOW_ATTRIBUTES "s:auto_pad I:dilations I:kernel_shape I:pads I:strides"

/* A window's geometry, with auto_pad resolved. */
typedef struct {
    size_t axes;
    int64_t size[K_MAX_SPATIAL], strides[K_MAX_SPATIAL], dilations[K_MAX_SPATIAL];
    int64_t before[K_MAX_SPATIAL], after[K_MAX_SPATIAL];
} window;

bool read_window(lowering *l, const onncc_type *input, onncc_ints size, window *w);
/* `bias` may be NULL. The result has the type that as_linear gives. */
value *convolve(lowering *l, value *x, value *filters, value *bias);

#endif
