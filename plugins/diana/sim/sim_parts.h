/* What the simulator's parts share. Like the chip, it is one for the whole program. */
#ifndef DIANA_SIM_PARTS_H
#define DIANA_SIM_PARTS_H

#include "chip.h"
#include "sim.h"

/* The words of a digital instruction. */
enum {
    WORD_MODE,
    WORD_WEIGHTS,
    WORD_INPUT,
    WORD_OUTPUT,
    WORD_CHANNELS,
    WORD_GROUPS,
    WORD_WIDTH,
    WORD_HEIGHT,
    WORD_PITCH,
    WORD_PLANE,
    WORD_FILTER_WIDTH,
    WORD_FILTER_HEIGHT,
    WORD_OUTPUT_RUNS,
    WORD_OUTPUT_HEIGHT,
    WORD_RELU,
    WORD_LAYOUT,
    WORD_OUTPUT_PLANE,
    WORD_DILATION,
    WORD_STOP,
    WORD_SHIFT,
    WORD_PADDING,
    WORD_STRIDED = 24,
    WORD_COUNT = 32
};
enum { MODE_DENSE = 0, MODE_CONVOLUTION = 1, MODE_ADD = 3, LAYOUT_DIGITAL = 2 };

/* The half-words of an analog one. */
enum {
    HALF_SKIPS,
    HALF_INPUT = 2,
    HALF_OUTPUT,
    HALF_CHANNELS = 7,
    HALF_FILTERS,
    HALF_WIDTH,
    HALF_HEIGHT,
    HALF_PRECISION,
    HALF_FILTER,
    HALF_OUTPUT_STEPS,
    HALF_OUTPUT_HEIGHT,
    HALF_UNROLLING,
    HALF_STRIDE,
    HALF_PADDING,
    HALF_ROW_BLOCKS,
    HALF_COLUMN_MASK = 20,
    HALF_STOP = 22,
    HALF_WEIGHT_ROWS = 25
};

__attribute__((noreturn)) void sim_fail(const char *what);

static inline void sim_require(int condition, const char *what)
{
    if (!condition)
        sim_fail(what);
}

/* A register by the name of its setter, which must have been called. */
uintptr_t sim_register(sim_core core, unsigned offset);
#define SIM_READ(core, setter) sim_register(SIM_##core, setter##_offset)
/* What a register points to, which must be whole words of L2. */
void *sim_l2_at(uintptr_t address);
#define SIM_POINTER(core, setter) sim_l2_at(SIM_READ(core, setter))

typedef struct {
    uint64_t offset, bytes;
} sim_range;

/* It must start a row of L1, and lie within what was planned. */
uint8_t *sim_l1_at(sim_range range);
void sim_require_apart(sim_range input, sim_range output);

/* Each runs the job in its core's registers, and returns its cycles. */
uint64_t sim_run_digital(void);
uint64_t sim_run_analog(void);

extern int sim_analog_is_booted;
/* In steps of a result. */
double sim_noise(void);

static inline int64_t sim_clamp(int64_t number, int64_t min, int64_t max)
{
    return number < min ? min : number > max ? max : number;
}

#endif
