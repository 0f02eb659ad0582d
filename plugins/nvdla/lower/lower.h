/* From a region's layers to a loadable.
 *
 * Each item of a batch is a tensor of its own. A tensor is a view of a buffer, and its channels may
 * lie in any of the view's lanes. So slices, shuffles and most concatenations move nothing: the
 * next convolution's weights are laid out to suit. Hardware layers name buffers until the end,
 * when those get their addresses, and the links between engines follow from the addresses. */
#ifndef NVDLA_LOWER_H
#define NVDLA_LOWER_H

#include "dla_cost.h"
#include "layer.h"

typedef enum { SCRATCH, CONSTANT, PORT } space;

typedef struct buffer {
    space space;
    size_t bytes;
    struct buffer *parent; /* if it has been placed within another */
    size_t offset;         /* in that, or in the end in its memory */
    size_t port;           /* inputs, and then outputs */
    const void *data;      /* of a constant */
    onncc_buffer life;     /* of scratch; it has no bytes until an op uses it */
} buffer;

/* Surfaces of rows of atoms. With no buffer, it passes from engine to engine on the fly. */
typedef struct {
    buffer *buffer;
    size_t offset;
    int32_t width, height, lanes;
    size_t atom, line_stride, surface_stride;
} cube;

typedef struct {
    int32_t channels, lanes;
    const int32_t *lane_of;
} lane_map;

typedef struct {
    cube at;
    lane_map map;
    bool is_image;  /* its pixels have 1 or 4 lanes, and there is one surface */
    bool is_pooled; /* already, by the convolution that made it */
} tensor;

typedef struct {
    int32_t lane, lanes, y, rows, x, columns;
} box;

enum { CPU = DLA_ENGINES, MAX_ACCESSES = 5 };
/* Of one loadable, whose descriptors then take 200 MB. */
enum { MAX_HARDWARE_LAYERS = 250000 };

typedef struct {
    dla_cube *field;
    buffer *buffer;
    size_t offset, bytes;
    bool writes;
} access;

typedef struct {
    int engine;
    dla_op op;
    dla_surface surface; /* a task for the CPU has a plain one */
    dla_cpu_op cpu;
    int precision;
    const dla_lut *lut;
    access accesses[MAX_ACCESSES];
    size_t access_count;
    bool feeds_next; /* on the fly */
    size_t step;
    dla_dependencies links;
} hardware_op;

typedef struct {
    uint64_t hash;
    buffer *buffer;
} known_constant;

typedef struct {
    onncc_job *job;
    const dla_config *config;
    onncc_program *program;
    ONNCC_VECTOR(hardware_op *) ops;
    ONNCC_VECTOR(known_constant) constants;
    tensor *ports; /* the first item of each input, and then of each output */
    void *staging;
    size_t staging_bytes;
    bool is_unfit; /* the ops are too many, and the rest is not made */
    /* Of the layer that is being lowered. */
    size_t step;
    int precision;
    int32_t lanes; /* of an atom */
} lowering;

/* lower.c */

bool compile_program(onncc_job *job, onncc_program *program);

/* tensors.c */

void set_precision(lowering *c, onncc_dtype dtype);
lane_map plain_map(const lowering *c, int32_t channels);
lane_map map_with(int32_t channels, const int32_t *lane_of);
bool same_map(lane_map a, lane_map b);
/* For each lane, its channel or -1. */
const int32_t *channels_by_lane(const lowering *c, lane_map map);

buffer *new_buffer(const lowering *c, space where, size_t bytes);
/* The buffer that holds it in the end. Adds its place there to `*offset`. */
buffer *root_of(buffer *b, size_t *offset);
cube packed_cube(const lowering *c, buffer *in, int32_t height, int32_t width, int32_t lanes);
cube new_cube(const lowering *c, int32_t height, int32_t width, int32_t lanes);
tensor new_tensor(const lowering *c, int32_t height, int32_t width, lane_map map);
size_t cube_bytes(const lowering *c, cube at);
bool is_packed(cube at);
box whole_box(cube at);
cube part_of(const lowering *c, cube whole, box part);

/* Zeroed memory to fill, until the next call. */
void *stage_constant(lowering *c, size_t bytes);
/* What was staged, or an equal constant that is there already. */
buffer *keep_constant(lowering *c, size_t bytes);
tensor constant_tensor(lowering *c, const value *constant, int32_t item);

/* engines.c */

/* What SDP does to a result, with its operands in that result's lanes. */
typedef struct {
    const layer *l; /* NULL for a copy */
    cube operands[DLA_STAGES];
} finish;

hardware_op *add_op(lowering *c, int engine);
void set_cube(const lowering *c, hardware_op *op, dla_cube *field, cube at, bool writes);
/* `part` says which of the operands' elements go with these cubes. */
void add_sdp(lowering *c, const finish *f, box part, cube source, cube result);
void add_pdp(lowering *c, const layer *pool, stretch rows, stretch columns, cube source,
             cube result);
void add_copy(lowering *c, cube source, cube result);
/* In as many strips as PDP's line buffer needs. */
void add_pool(lowering *c, const layer *pool, cube source, cube result);
void add_cdp(lowering *c, const layer *l, cube source, cube result);
void add_contraction(lowering *c, const layer *l, cube source, cube result);
void add_softmax(lowering *c, const layer *l, cube source, cube result);

/* operands.c. `inputs` are one item of each of the node's. */

finish prepare_finish(lowering *c, const layer *l, const tensor *inputs, lane_map map);

/* tiling.c */

/* A convolution of some lanes by some kernels, as far as its cost goes. */
typedef struct {
    onncc_axis y, x;
    const layer *pool; /* on the fly, or NULL */
    int32_t lanes, kernels;
    bool is_image;
    int32_t sdp_rate;
} workload;

typedef struct {
    int32_t row_tiles, column_tiles;
    int32_t kernels; /* of each op */
    int32_t data_banks;
    double cost; /* infinite if nothing fits */
} tiling;

/* Along one axis: a tile's results, its sums before any pooling, and its inputs. */
typedef struct {
    int32_t first, count;
    stretch sums, inputs;
} slice;

tiling choose_tiling(const lowering *c, const workload *w);
slice slice_of(const workload *w, bool of_columns, int32_t index, int32_t count);
int64_t slice_entries(const lowering *c, const workload *w, stretch columns);
/* The rows of an image's kernel that the MAC array takes at once. */
int32_t merged_rows(const lowering *c, const workload *w);
/* Of pooling from memory to memory, on the scale of a tiling's cost. */
double pooling_cost(const lowering *c, const layer *pool, int32_t lanes);

/* convolve.c */

typedef struct {
    tensor source;
    onncc_axis y, x;
    int32_t groups, pad_value;
    const void *weights; /* i8 or f32, by kernel, channel, row and column; NULL is all ones */
    lane_map map;        /* of the result */
    const layer *pool;
    int32_t sdp_rate;
} convolution;

double convolution_cost(const lowering *c, const convolution *v);
void add_convolution(lowering *c, const convolution *v, const finish *f, cube result);
/* Takes each channel from its lane in `x` to its lane in `map`. */
convolution selection(const lowering *c, tensor x, lane_map map);
/* `x` itself if it has that map already. */
tensor conformed(lowering *c, tensor x, lane_map map);

/* weights.c */

/* The constant for these lanes of the source and of the result. */
buffer *pack_weights(lowering *c, const convolution *v, const workload *w, const int32_t *channels,
                     int32_t first_lane);

/* products.c: these two choose among the ways to do a layer. */

bool suits_image(const lowering *c, const layer *l, int32_t channels);
/* `*pool` is the layer that alone reads the result, or NULL. It is cleared unless it was done too.
 */
tensor lower_convolution(lowering *c, const layer *l, const void *weights, const tensor *inputs,
                         const layer **pool);
tensor lower_block_sum(lowering *c, const layer *l, tensor x);

/* moves.c */

tensor packed(lowering *c, tensor x);
/* With no more than twice the lanes that its channels need. */
tensor tidied(lowering *c, tensor x);
tensor lower_move(lowering *c, const layer *l, const tensor *inputs, size_t count);
tensor row_of(lowering *c, tensor x, int32_t row);
/* Where an INTERLEAVE wants its channels. */
lane_map phase_map(const lowering *c, int32_t channels, int32_t phases);
/* Makes `x` lie at `place`, by having it made there if it can be, and else by a copy. */
void place_at(lowering *c, tensor x, cube place);

/* links.c. These are the ops of one task. */

void reuse_convolution_buffer(const lowering *c, hardware_op **ops, size_t count);
void link_ops(const lowering *c, hardware_op **ops, size_t count, int16_t *heads);

/* loadable.c */

/* Plans the scratch, and sets the program's code. False after reporting. */
bool assemble(lowering *c);

/* account.c */

void account_for(const lowering *c);

/* header.c */

void declare_ports(const lowering *c);

static inline onncc_port *port_at(const lowering *c, size_t index)
{
    const onncc_program *p = c->program;
    return index < p->input_count ? &p->inputs[index] : &p->outputs[index - p->input_count];
}

static inline const char *loadable_name(const lowering *c)
{
    const char *name = onncc_job_name(c->job);
    return c->program->number ? onncc_format(c->job, "%s_%zu", name, c->program->number) : name;
}

static inline uint8_t image_format(int precision, int32_t lanes)
{
    if (precision == DLA_FP16)
        return lanes == 1 ? DLA_R16_F : DLA_A16B16G16R16_F;
    return lanes == 1 ? DLA_R8 : DLA_A8B8G8R8;
}

static inline size_t port_count(const lowering *c)
{
    return c->program->input_count + c->program->output_count;
}

#endif
