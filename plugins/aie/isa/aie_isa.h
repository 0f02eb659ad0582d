/* The first-generation AI Engine: its sizes, and which elements its vector unit selects. */
#ifndef AIE_ISA_H
#define AIE_ISA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbols.h"

enum {
    AIE_ACCESS_ALIGNMENT = 16, /* of every vector in memory */
    AIE_REGISTER_BYTES = 32,   /* one load, and one part of a wider vector */
    AIE_ACCUMULATORS = 4,
    AIE_MAX_LANES = 16,
    AIE_MAX_COLUMNS = 16,
    AIE_BANK_BYTES = 8 * 1024, /* two single-port banks, interleaved by 16 bytes */
    AIE_MODULE_BYTES = 32 * 1024,
    AIE_MODULES = 4, /* that a core reaches */
    AIE_STACK_BYTES = 2 * 1024 + 32,
    AIE_INSTRUCTION_BYTES = 16, /* at most */
    AIE_PROGRAM_BYTES = 16 * 1024,
    AIE_COLUMNS = 50,
    AIE_ROWS = 8,
    AIE_STREAMS = 32 /* each way between the array and the host's memory */
};

typedef enum {
    AIE_INT8,
    AIE_UINT8,
    AIE_INT16,
    AIE_INT32,
    AIE_FLOAT,
    AIE_CINT16,
    AIE_ACC48,
    AIE_ACC80
} aie_element;

/* Of an accumulator, what the simulator keeps it in. */
static inline int aie_element_bytes(aie_element element)
{
    static const uint8_t bytes[] = {1, 1, 2, 4, 4, 4, 8, 16};
    return bytes[element];
}

/* A multiply sums, in each lane, the products of some columns. Each side picks its elements from a
 * buffer by one of these schemes. All but the first deal out two words to a block of two columns.
 */
typedef enum { AIE_GENERAL, AIE_X16, AIE_Z8, AIE_X88, AIE_Z88 } aie_scheme;

typedef struct {
    aie_scheme scheme;
    int lanes, columns;
} aie_selector;

/* The upper half of the offsets is the argument offsets_hi. */
typedef struct {
    int start;
    uint64_t offsets;
    int step;
    unsigned square;
} aie_selection;

static inline aie_selector aie_selector_of(aie_element x, aie_element z, int lanes, bool is_z)
{
    int x_bytes = aie_element_bytes(x);
    int z_bytes = aie_element_bytes(z);
    aie_scheme scheme = x_bytes == 1                   ? (is_z ? AIE_Z88 : AIE_X88)
                        : x_bytes == 4 || z_bytes == 4 ? AIE_GENERAL
                        : !is_z                        ? AIE_X16
                        : z_bytes == 1                 ? AIE_Z8
                                                       : AIE_GENERAL;
    return (aie_selector){scheme, lanes, 128 / (x_bytes * z_bytes * lanes)};
}

/* The elements in a word, of which starts and steps are multiples. */
static inline int aie_word(aie_scheme scheme)
{
    return scheme == AIE_GENERAL ? 1 : scheme == AIE_X88 ? 4 : 2;
}

/* The first of the two digits of the offsets that place a lane's words. */
static inline int aie_first_digit(aie_scheme scheme, int lane)
{
    return 2 * (scheme == AIE_X88 || scheme == AIE_Z88 ? lane / 4 : lane / 2);
}

/* The second of those digits is the gap after the first word, and not a position. */
static inline bool aie_has_gaps(aie_scheme scheme)
{
    return scheme == AIE_X16 || scheme == AIE_X88;
}

/* The digit of the square that serves a lane and a column. */
static inline int aie_cell(aie_scheme scheme, int lane, int column)
{
    return 2 * ((scheme == AIE_X88 ? lane / 2 : lane) % 2) + column % 2;
}

static inline int aie_digit(uint64_t digits, int place)
{
    return (int)(digits >> 4 * place & 15);
}

/* Before it wraps around the buffer. */
static inline int aie_index(aie_scheme scheme, const aie_selection *s, int lane, int column)
{
    if (scheme == AIE_GENERAL)
        return s->start + aie_digit(s->offsets, lane) + column * s->step;
    int choice = aie_digit(s->square, aie_cell(scheme, lane, column));
    int first = aie_digit(s->offsets, aie_first_digit(scheme, lane));
    int second = aie_digit(s->offsets, aie_first_digit(scheme, lane) + 1);
    int word = choice < 2 ? first : aie_has_gaps(scheme) ? first + second + 1 : second;
    int within = scheme == AIE_X88 ? 2 * (choice % 2) + lane % 2 : choice % 2;
    return s->start + word * aie_word(scheme) + within + column / 2 * s->step;
}

/* NULL, or the rule that the parameters break. */
static inline const char *aie_illegal(aie_scheme scheme, const aie_selection *s, bool is_z,
                                      aie_element element)
{
    int step_field = scheme == AIE_X88 ? s->step / 2 : s->step;
    if (is_z && (s->start < 0 || s->start > (element == AIE_FLOAT ? 7 : 15)))
        return "zstart is not from 0 to 15, or to 7 for floats";
    if (s->start % aie_word(scheme) || s->step % aie_word(scheme))
        return "a start or a step is not a whole number of words";
    if (step_field < -32 || step_field > 63)
        return "a step does not fit its six bits";
    return s->square & ~0x3333U ? "a digit of a square is above 3" : NULL;
}

#endif
