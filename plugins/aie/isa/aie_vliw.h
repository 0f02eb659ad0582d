/* A model of the core and of its compiler's back end, which times a kernel.
 *
 * It is given the vector operations of a kernel, on values, within counted loops. It allocates the
 * registers, adds the moves, spills and constants that this takes, and pipelines each innermost
 * loop. Every slot keeps the order of the source, so it finds less overlap than a scheduler could.
 * The simulator gives it what a kernel ran, and the tuner what one would. */
#ifndef AIE_VLIW_H
#define AIE_VLIW_H

#include "aie_isa.h"

/* No kernel with more of these fits the program memory. */
enum { AIE_MAX_OPS = 4096, AIE_MAX_VALUES = 2 * AIE_MAX_OPS + 1, AIE_MAX_DEPTH = 8 };

/* The longest unpipelined loop body that AMD's compiler pipelines unless it is told otherwise. */
enum { AIE_DEFAULT_FOLD = 64 };

/* Registers of 256 bits, and then accumulators of 384. */
enum { AIE_WR0, AIE_WR1, AIE_WR2, AIE_WR3, AIE_WD0, AIE_WD1, AIE_WC0, AIE_WC1, AIE_AM0 };
enum { AIE_UNITS = AIE_AM0 + 2 * AIE_ACCUMULATORS, AIE_UNPINNED = -1 };

/* Each buffer has one pointer, which serves one access in a cycle. */
enum { AIE_STACK_PORT = 4, AIE_PORTS };

/* Where an operand may lie. */
typedef enum {
    AIE_NOWHERE,
    AIE_IN_W,
    AIE_IN_X,         /* xa or xd */
    AIE_IN_Y,         /* ya or yd */
    AIE_IN_Z,         /* wc0 or wc1 */
    AIE_IN_FLOAT_SUM, /* wr2, wr3, wd0 or wd1 */
    AIE_IN_XC_OR_XD,
    AIE_IN_AM,
    AIE_IN_BM
} aie_place;

/* A value fills one register. 0 is an undefined part. */
typedef int16_t aie_value;

typedef struct {
    aie_place place;
    aie_value parts[4];
} aie_operand;

typedef enum {
    AIE_LOAD,
    AIE_STORE,
    AIE_MULTIPLY,
    AIE_FLOAT_OP,
    AIE_LANEWISE, /* select, shuffle, min, max */
    AIE_SRS,
    AIE_UPS,
    AIE_MOVE, /* with no input, it gives zeros */
    AIE_CONSTANT,
    AIE_LOOP,
    AIE_END
} aie_kind;

/* The sum is updated in place. What has one input has it as x. */
enum { AIE_SUM, AIE_X, AIE_Z, AIE_INPUTS };

typedef struct {
    aie_kind kind;
    aie_place result;
    aie_operand inputs[AIE_INPUTS];
    aie_selection x, z;
    int port;
    int32_t address;   /* within the port's buffer, on the first trip */
    int32_t trips;     /* of a loop */
    bool asks_to_fold; /* a loop has chess_prepare_for_pipelining */
    int pin;           /* the register that chess_storage gives its result */
} aie_op;

/* An operation on registers. */
typedef struct {
    aie_kind kind;
    int op; /* that it comes from, or -1 if it was added */
    int port;
    uint32_t reads, writes, sums; /* bits for registers; a sum comes straight from the last mac */
    int32_t time;                 /* from the start of its loop's trip */
    int32_t period;               /* of a loop's trips */
    int end;                      /* a loop's */
} aie_instruction;

typedef struct {
    int64_t cycles; /* of a call, without bank conflicts */
    int32_t period; /* of the innermost loop that takes longest */
    int32_t bytes, spills, moves;
} aie_timing;

typedef struct {
    int op_count, instruction_count;
    bool is_too_long;
    aie_op ops[AIE_MAX_OPS];
    aie_instruction instructions[2 * AIE_MAX_OPS];
    aie_timing timing;
    /* Values that a loop carries in one variable lead to the same one here. */
    aie_value joined[AIE_MAX_VALUES];
    /* The allocator's. Each variable has a list of the operations that use or define it. */
    struct {
        int first;
        bool is_spilled;
    } variables[AIE_MAX_VALUES];
    struct {
        int op, next;
        bool is_use;
    } mentions[10 * AIE_MAX_OPS];
} aie_kernel;

static inline int aie_place_parts(aie_place place)
{
    static const uint8_t parts[] = {0, 1, 2, 4, 1, 1, 2, 1, 2};
    return parts[place];
}

static inline aie_value aie_result_of(int op, int part)
{
    return (aie_value)(2 * op + part + 1);
}

static inline int aie_definition_of(aie_value value)
{
    return (value - 1) / 2;
}

/* aie_kernel.c */

RUNTIME_API void aie_kernel_start(aie_kernel *k);
/* Returns the operation's result. */
RUNTIME_API aie_operand aie_kernel_add(aie_kernel *k, aie_op op);
/* Says that a loop carries `later` to where its first trip read `first`. */
RUNTIME_API void aie_kernel_join(aie_kernel *k, aie_value first, aie_value later);
/* Sets the instructions and the timing, and changes the operations. False if it is too long. */
RUNTIME_API bool aie_kernel_time(aie_kernel *k, int fold_limit);

/* Its steps: aie_allocate.c, aie_constants.c and aie_pipeline.c. */

RUNTIME_API void aie_allocate(aie_kernel *k);
/* Returns the moves that fill the scalar registers at the start. */
RUNTIME_API int aie_add_constants(aie_kernel *k);
RUNTIME_API void aie_pipeline(aie_kernel *k, int first_moves, int fold_limit);

#endif
