/* The one data structure behind both levels of IR.
 *
 * Graph IR has the file's operators, and no types except on inputs and constants. Compute IR has
 * primitives, composites and targets' operators, and every value has a static type.
 *
 * A graph is a list of nodes that ends in a "return" node, so results are ordinary uses. A node may
 * hold subgraphs as attributes, and they may read any value defined before that node. Constants
 * belong to no graph. */
#ifndef CORE_IR_IR_H
#define CORE_IR_IR_H

#include "ir/op.h"
#include "ir/type.h"
#include "support/job.h"
#include "support/text.h"

/* Subgraphs and function calls together. Walks over the IR recurse no deeper. */
enum { MAX_NESTING = 32 };
enum { MAX_NODES = 4 * 1000 * 1000 };

typedef struct use {
    onncc_value *value; /* NULL for an absent optional input, in graph IR only */
    onncc_node *user;
    struct use *previous, *next;
} use;

typedef struct {
    size_t count;
    const double *items;
} real_list;

/* Bytes in place of other integers: `old` is stored as (old - pivot) * gain + zero. */
typedef struct {
    double pivot, gain;
    int64_t zero;
    const double *factors; /* on the gain of each channel; may be NULL */
    int axis;              /* of those channels */
} coding;

static inline double gain_of(const coding *c, int64_t channel)
{
    return c->factors ? c->gain * c->factors[channel] : c->gain;
}

/* What a quantised tensor stands for: (stored - zero) * scale. */
typedef struct {
    double scale;
    int64_t zero;
    real_list factors;     /* if set, each channel of the named tensor is larger by its factor */
    const coding *recoded; /* if set, the above is true of the old integers */
} encoding;

struct onncc_value {
    onncc_type type;
    size_t id;                /* dense, for tables kept beside the IR */
    const char *name;         /* in the source model; may be NULL */
    onncc_ints name_order;    /* if set, the named tensor is this one transposed by it */
    const encoding *encoding; /* may be NULL */
    bool stands_for_f32;      /* an input that is f32 in the source model, and integers now */
    size_t level;             /* the private memory level that it must lie in, or 0 */
    onncc_node *producer;
    onncc_graph *graph; /* NULL for a constant */
    blob *constant;
    use *first_use;
    size_t use_count;
    int64_t bound; /* while legalising: above 0 if this is a run-time length, and then its bound */
    const char **dim_names; /* of an input's unknown dimensions; the list or an item may be NULL */
    void *note;
    size_t noted_in; /* the number of the pass that the note belongs to */
};

/* The kinds of attribute beyond those that plugins see. */
enum { ATTR_REALS = ONNCC_ATTR_INTS + 1, ATTR_TEXTS, ATTR_TENSOR, ATTR_GRAPH, ATTR_REFERENCE };

typedef struct {
    size_t count;
    const char *const *items;
} text_list;

typedef struct attribute {
    const char *name;
    int kind;
    union {
        int64_t integer;
        double real;
        const char *text; /* also the name of the function's attribute that a reference means */
        onncc_ints ints;
        real_list reals;
        text_list texts;
        onncc_value *tensor;
        onncc_graph *graph;
    };
} attribute;

typedef VECTOR(attribute) attribute_list;
typedef VECTOR(onncc_value *) value_list;

typedef struct {
    size_t count;
    const onncc_origin **items;
} origin_list;

struct onncc_node {
    const op *op;
    int64_t opset; /* graph IR: the version of the operator's domain */
    onncc_graph *graph;
    onncc_node *previous, *next;
    size_t input_count, output_count;
    use *inputs;
    onncc_value **outputs;
    attribute_list attributes;
    origin_list origins;
    struct work *assignment; /* on a platform: who runs it, and why; may be NULL */
    size_t id;
    bool removed;
};

struct onncc_graph {
    onncc_job *job;
    onncc_node *parent;
    value_list inputs;
    onncc_node *first;
    onncc_node *end; /* the return node; NULL only while a graph is being built */
    onncc_node *last;
};

/* What the caller of a bundle knows of one output. */
typedef struct {
    const char *name;
    /* If set, this is not an output of the model but the run-time length of one. */
    bool is_length;
    size_t of_output;
    int of_axis;
    onncc_dtype declared;     /* by the source model; may be ONNCC_UNTYPED */
    const encoding *encoding; /* may be NULL */
    bool stands_for_f32;
} output_port;

/* How far the compute IR may be from the source model. Each is further than the one before. */
typedef enum {
    FAITHFUL,  /* as near as floats allow */
    RESCALED,  /* each quantised layer is within one step, given the same input */
    QUANTISED, /* weights or activations have been rounded to fewer bits */
} fidelity;
#define FIDELITIES "faithful rescaled quantised"

typedef struct {
    const char *name;
    onncc_graph *body;
    attribute_list defaults;
} function;

typedef struct module {
    onncc_graph *graph;
    VECTOR(output_port) ports;
    VECTOR(size_t) input_numbers; /* each input's position in the source model */
    VECTOR(function *) functions;
    table functions_by_name;
    table ops;
    value_list constants;
    size_t value_count, node_count, passes_started;
    fidelity fidelity;
    int64_t macs;                    /* of the model, before any rewriting */
    struct calibration *calibration; /* what --calibration has given so far; may be NULL */
    bool in_halves;                  /* a device rounds floats to f16, in its own order */
    text declarations, definitions;  /* that the target adds to the header and to the source */
    size_t expanded_bytes;           /* of constants that folding has made from much smaller ones */
} module;

void module_start(onncc_job *job);
void module_add_function(onncc_job *job, function *added);
/* Frees the data of the constants that nothing uses, from position `first` of the list on. */
void module_release_constants(onncc_job *job, size_t first);

onncc_graph *graph_new(onncc_job *job);
onncc_value *graph_add_input(onncc_graph *graph, const onncc_type *type, const char *name);
void graph_return(onncc_graph *graph, onncc_values results);
size_t graph_result_count(const onncc_graph *graph);
onncc_value *graph_result(const onncc_graph *graph, size_t index);
/* Drops every use that the graph makes. */
void graph_clear(onncc_graph *graph);

/* A copy of the main graph that returns its copies of `results`. Constants are shared. */
onncc_graph *graph_copy(const onncc_graph *source, onncc_values results);

/* Calls `visit` on every node but the returns, each after the nodes of its subgraphs. */
void graph_walk(onncc_graph *graph, void (*visit)(onncc_node *node, void *context), void *context);

/* Inserts before `before`, or at the end of an unfinished graph if that is NULL. */
onncc_node *node_new(onncc_graph *graph, onncc_node *before, const op *kind, onncc_values inputs,
                     size_t output_count);
void node_move_before(onncc_node *node, onncc_node *next);
void node_remove(onncc_node *node);
bool node_is_unused(const onncc_node *node);
void node_set_input(onncc_node *node, size_t index, onncc_value *value);
onncc_values node_inputs(const onncc_node *node);
const onncc_type *input_type(const onncc_node *node, size_t index);
const onncc_type *output_type(const onncc_node *node);
/* Its first source node's name, or its operator's. */
const char *node_label(const onncc_node *node);
origin_list origins_of(onncc_job *job, onncc_origin origin);
origin_list origins_at(onncc_job *job, placed_origin origin);
origin_list origins_merge(onncc_job *job, origin_list first, origin_list second);

/* Takes the attribute as it is, without copying what it points to. */
void node_add_attribute(onncc_node *node, attribute added);
const attribute *attribute_find(const attribute_list *list, const char *name);
/* NULL unless the attribute is a subgraph. */
onncc_graph *attribute_graph(const attribute *attr);
onncc_graph *node_graph(const onncc_node *node, const char *name);

/* Takes over one reference to `data`. */
onncc_value *constant_new(onncc_job *job, const onncc_type *type, blob *data);
onncc_value *constant_zeros(onncc_job *job, const onncc_type *type);
double constant_real(const onncc_value *constant, int64_t index);
int64_t constant_int(const onncc_value *constant, int64_t index);
void constant_set_real(onncc_value *constant, int64_t index, double real);
void constant_set_int(onncc_value *constant, int64_t index, int64_t integer);

/* The value whose memory an alias shares; any other value itself. */
const onncc_value *value_storage(const onncc_value *value);
void value_replace_uses(onncc_value *old, onncc_value *replacement);

#endif
