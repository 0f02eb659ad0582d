/* A layer on its way to a module: it is read from the IR (layer.c), given to a pattern
 * (partition.c), made one `tiled` node (offload.c), mapped (stages.c) among its neighbours (near.c,
 * far.c), given its buffers (schedule.c), and written (write.c). */
#ifndef CORE_MAPPING_WORK_H
#define CORE_MAPPING_WORK_H

#include "mapping/mapper.h"
#include "quant/adapt.h"
#include "support/text.h"

/* The inputs of a finished tiled node beyond its first K_RESULT operands. */
enum { NEAR_BUFFERS = K_RESULT, MAIN_BUFFERS, PREFETCH_FROM, PREFETCH_TO, ROLE_COUNT };

/* Reasons to stay on the host that several partitioners have. */
#define NO_PATTERN "no module has a pattern for it"
#define BEYOND_ARITHMETIC "its scales are beyond the arithmetic"
#define NOT_WORTH_HANDING_OVER "it is too small to be worth handing over"

/* A node's assignment. */
typedef struct work {
    offer taken;        /* its module is NULL if the layer stays on the host */
    const char *reason; /* for the one or the other */
    onncc_layer layer;
    const struct fit *fit;             /* on an array */
    const struct conversion *converts; /* of an `arrange` node */
    /* On the end of a layer that was added for an array; and if it cannot reach its clamp. */
    bool is_added, is_bounded;
    bool is_faint; /* on the end of one whose results seem to use few steps */
    onncc_distance places[K_OPERANDS];
    bool preloaded; /* the layer before brings its weights */
    size_t prefetch_bytes;
    mapping near, far; /* the second only if an operand is far */
    k_operand weights;
    onncc_cost cost;
    size_t roles[ROLE_COUNT]; /* each one's position among the node's inputs; SIZE_MAX if absent */
} work;

/* `reserve` is memory for a later node to fill, and does nothing itself. */
extern const op tiled_op, reserve_op;

static inline bool kind_has_weights(onncc_layer_kind kind)
{
    return kind == ONNCC_CONVOLUTION || kind == ONNCC_DEPTHWISE || kind == ONNCC_LOOKUP;
}

/* What makes u8 of a byte of this type. */
static inline uint8_t flip_of(onncc_dtype dtype)
{
    return dtype == ONNCC_I8 ? 128 : 0;
}

/* layer.c */

typedef struct {
    onncc_layer layer;
    integer_layer product; /* if it is one */
    onncc_node *last;
    value *inputs[2];
    bool channels_first; /* in the IR as it stands */
} found_layer;

/* NULL, or why the node begins no layer that a module could take. */
const char *find_layer(onncc_node *node, found_layer *found);
/* Whether a requantise has the same constant numbers for all its elements. */
bool has_one_rescaling(const onncc_node *node);
/* Gives a product its weights and rescalings: its own, or those of an adaptation. */
void read_product_numbers(found_layer *found, const adaptation *adapted);

/* stages.c */

k_nest nest_of(const work *w);
bool has_far_operand(const work *w);
/* Sets the mappings and the cost, within this much near and main memory. False if nothing fits. */
bool map_work(const onncc_platform *platform, work *w, size_t near_bytes, size_t main_bytes);
/* What the pattern spoils after so many rows of results. */
size_t result_overrun(const work *w, int32_t rows);
/* The least near memory that would do. */
size_t least_near_bytes(const onncc_platform *platform, const work *w);

/* lean.c: changes to a pattern that is alike, as fast, and packs the weights tighter, if any is. */
void take_lean_pattern(const onncc_platform *platform, work *w);

/* ungroup.c: the layer as one convolution, with zeros between its groups. */
value *without_groups(builder *b, const integer_layer *layer);

/* host.c */

/* An estimate for a node that runs on the portable kernels of a 32-bit processor. */
double host_cycles(const onncc_node *node);
double host_instruction_cycles(const onncc_job *job, double instructions);
/* Whether the host may go on while the layer runs. Any other layer waits for these first. */
bool is_queued(const onncc_node *node);
/* Of any node on a platform. */
onncc_cost node_cost(const onncc_node *node);
/* Why no module runs it. */
const char *host_reason(const onncc_node *node);

/* partition.c */

/* Whether the model defines the layer that ends in this node by its integer arithmetic. */
bool is_defined_exactly(const onncc_node *last);
onncc_node *stay_on_host(onncc_node *node, const char *reason);
/* Maps a layer whose operands are all in main memory. NULL, or why it does not fit. */
const char *map_alone(const onncc_platform *platform, work *w);
void add_refusal(text *refusals, offer by, const char *why);
/* Gives the node an assignment. Returns the node that then begins the layer, which is another if
 * its arithmetic has been rewritten. */
onncc_node *assign_layer(onncc_node *node, bool may_adapt);

/* offload.c */

/* The shape rule of an operator with the attributes `shape` and `to`. */
const char *shape_given(const onncc_node *node, onncc_type *result);
void add_type_attributes(onncc_job *job, onncc_node *recipe, const onncc_type *type);
value *build_tiled(builder *b, work *w, onncc_values inputs, const onncc_type *type, int64_t macs);

/* write.c */

void write_tiled(onncc_writer *writer, const onncc_node *node);
/* For the report. The caller owns the result. */
json_t *describe_mapping(const onncc_node *node);

#endif
