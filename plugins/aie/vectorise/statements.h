/* A kernel's statements. Each is an operation for the model of the core, and a line of C++. */
#ifndef AIE_PLUGIN_STATEMENTS_H
#define AIE_PLUGIN_STATEMENTS_H

#include "vectorise/vectorise.h"

/* The first are the vector registers themselves. */
enum {
    FIRST_SUM = AIE_AM0,
    BIAS = FIRST_SUM + AIE_ACCUMULATORS,
    MULTIPLIERS = BIAS + 2,
    REMAINDERS,
    BOUNDS,
    WIDE, /* two halves of a sum, on its way to be multiplied */
    NARROW = WIDE + 2,
    PRODUCT, /* of 80 bits */
    VARIABLE_COUNT,
    NO_VARIABLE = -1
};

typedef enum { WHOLE, LOW_HALF, HIGH_HALF } sum_part;

typedef struct {
    aie_element element;
    int lanes, pin;
    bool is_used;
    aie_value parts[2];
} variable;

typedef struct {
    const body *body;
    aie_kernel *ops;
    onncc_text *out; /* NULL while tuning */
    variable variables[VARIABLE_COUNT];
    int depth;
    struct {
        int op;
        aie_value parts[VARIABLE_COUNT][2];
        int pointers[PORT_COUNT];
    } loops[AIE_MAX_DEPTH];
    int pointers[PORT_COUNT]; /* the depth of the loop that last moved each */
} writer;

/* Some variables, as the parts of a wider vector. */
typedef struct {
    int count, parts[MAX_PARTS];
    aie_selector selector;
    aie_selection selection;
} selected;

/* Declares the variables that have been used. */
void write_declarations(const writer *w, onncc_text *out);
/* `steps` has the bytes by which each trip moves each port. */
void begin_loop(writer *w, char name, int32_t trips, const int32_t *steps, bool is_innermost);
void end_loop(writer *w);

/* Weights are addressed as if they were in one buffer. */
void load(writer *w, int to, int port, int32_t address);
void store(writer *w, int from, int32_t address);
void clear(writer *w, int sum);
/* Without `adds`, it starts from zero. */
void multiply(writer *w, int sum, bool adds, const selected *x, const selected *z);
void widen(writer *w, int sum, sum_part part, int from, int shift);
/* `shift` is C++. */
void narrow(writer *w, int to, int sum, sum_part part, const char *shift);
/* By an element of BOUNDS: the lower, or UPPER_BOUND. */
void bound(writer *w, int number, int element);

/* finish.c */

void start_sums(writer *w);
void finish_sums(writer *w);

#endif
