/* From a layer and a schedule to a kernel.
 *
 * A kernel's body adds some taps and channels to a few accumulators. Each of those is a point of
 * the sum. Points are grouped into the columns of calls (group.c). The calls are ordered, and their
 * weights are laid out in that order (calls.c). Loads are merged into the registers that calls
 * select from (registers.c, solve.c). Last come the loops around that (kernel.c, finish.c). */
#ifndef AIE_PLUGIN_VECTORISE_H
#define AIE_PLUGIN_VECTORISE_H

#include "aie_vliw.h"
#include "schedule.h"

enum { MAX_CALLS = AIE_PROGRAM_BYTES / AIE_INSTRUCTION_BYTES, MAX_POINTS = 2 * MAX_CALLS };
enum { MAX_PARTS = 4, MAX_PIECES = 2 * MAX_PARTS, NO_ADDRESS = INT32_MIN };
enum { INPUT_PORT, WEIGHTS_PORT, RESULT_PORT = WEIGHTS_PORT + 2, PORT_COUNT };

/* layout.c: where the elements of a tile lie, in bytes */

typedef struct {
    const layer_shape *layer;
    const schedule *schedule;
    /* The host gathers every `sampling`th element, which makes strides and dilations smaller. */
    int32_t sampling[AIE_DIMS], strides[AIE_DIMS], dilations[AIE_DIMS];
    int32_t extents[AIE_DIMS], input_steps[AIE_DIMS], row_bytes;
    int32_t trips[AIE_DIMS], sum_trips[AIE_DIMS];
    aie_element stored;                           /* of the result */
    int32_t vector_bytes, result_steps[AIE_DIMS]; /* of one accumulator's results */
    int64_t input_bytes, result_bytes;
} layout;

#define MISALIGNED_STEP \
    "a loop steps through its input by a number of bytes that 16 does not divide"

int32_t sampling_of(const layer_shape *l, int dim);
/* If a buffer is absurdly large, only the sizes are right. */
layout lay_out(const layer_shape *l, const schedule *s);
/* From a result's first point to another result's, and from one point to another. */
int32_t offset_of_result(const layout *at, const int32_t *result);
int32_t offset_of_point(const layout *at, const int32_t *point);
/* Which result a lane and an accumulator have, within a body. */
void lane_position(const schedule *s, int lane, int32_t *result);
void sum_position(const schedule *s, int sum, int32_t *result);

/* solve.c */

enum { ANY_ELEMENT = -1 };

/* Finds parameters that pick these elements, by lane and column, from a buffer of `length`. */
bool solve_selection(aie_selector by, bool is_z, int length,
                     const int16_t (*wanted)[AIE_MAX_COLUMNS], aie_selection *found);

/* registers.c */

/* One side of all calls. A call reads base + lanes[lane] + columns[column]. */
typedef struct {
    aie_selector selector;
    aie_element element;
    bool is_z;
    int32_t lanes[AIE_MAX_LANES];
} side;

typedef struct {
    int32_t base, count, columns[AIE_MAX_COLUMNS];
} demand;

/* The aligned loads that hold a demand. */
typedef struct {
    int count;
    int32_t addresses[MAX_PARTS];
} cover;

/* One side of one call. */
typedef struct {
    demand wanted;
    cover needed;
    const uint8_t *units; /* the parts of its buffer */
    int part_count, load_count;
    unsigned used;
    struct {
        int unit;
        int32_t address;
    } loads[MAX_PARTS];
    aie_selection selection;
} operand;

/* False if no buffer could hold it. */
bool find_cover(const side *s, const demand *d, bool keeps_to_grid, cover *found);
bool is_selectable(const side *s, const demand *d, bool keeps_to_grid);

typedef struct {
    const side *side;
    operand *operands;
    int count;
    unsigned units; /* that it may use */
    bool reuses;
    int32_t step;             /* of its addresses, from one trip to the next */
    int32_t carried[AIE_AM0]; /* the result: what a trip finds in each register */
} register_plan;

bool plan_registers(register_plan *plan);

/* group.c */

typedef struct {
    int32_t at[AIE_DIMS], offset;
} point;

typedef struct {
    int count;
    int16_t points[AIE_MAX_COLUMNS];
} group;

/* It does not depend on the jam or the tile. */
typedef struct {
    int point_count, group_count;
    point points[MAX_POINTS];
    group groups[MAX_CALLS];
    /* A call's weights are one block. */
    side weights;
    demand block;
    int32_t block_bytes;
} grouping;

side data_side(const layout *at);
demand data_demand(const layout *at, const grouping *g, const group *columns, int32_t base);
/* These return NULL, or why the schedule is impossible. */
const char *group_points(const layer_shape *l, const schedule *s, grouping *g);

/* calls.c */

typedef struct {
    int16_t sum, group;
} call;

/* A step of the filter loop has its constants, and then a body's weights for each trip. */
typedef struct {
    int32_t biases, multipliers, remainders; /* each for the first of the jam; bounds lie at 0 */
    int32_t jam_step, first_body, body_bytes;
    int64_t step_bytes, bytes;
    int64_t slots; /* the elements that one step takes of a matrix that is computed */
} weight_layout;

typedef struct {
    const layout *at;
    const grouping *grouping;
    weight_layout weights;
    int count;
    call calls[MAX_CALLS];
    int32_t blocks[AIE_ACCUMULATORS][MAX_CALLS]; /* by filter of the jam, and by group */
    side data_side;
    operand data[MAX_CALLS], coefficients[MAX_CALLS];
} body;

weight_layout lay_out_weights(const layout *at, const grouping *g);
const char *order_calls(const layout *at, const grouping *g, body *b);

/* pack.c */
value *pack_weights(onncc_builder *builder, const layer *l, const body *b);

/* kernel.c. With a job, it also gives the kernel's C++, from its parameters on. */
const char *build_kernel(body *b, aie_kernel *ops, onncc_job *job, const char **text);

/* finish.c */

/* One load has the lower bound first, the upper bound, and a 1. */
enum { UPPER_BOUND = 2, ONE = 4 };

/* Eight lanes at a time, by multipliers of 32 bits. */
static inline bool scales_in_80_bits(const layer_shape *l, const schedule *s)
{
    return l->finish.has_wide_scales || (l->finish.has_multipliers && s->data == AIE_INT32);
}

bool has_lower_bound(const layout *at);
bool has_upper_bound(const layout *at);

#endif
