/* A shortcut without VNNI, where most bytes are small, as they are after a Relu. The instruction
 * for bytes adds two products in 16 bits, which cannot saturate if the two inputs add up to 256 at
 * most. The few words with a larger pair are found afterwards, and their sums get back what they
 * lost.
 *
 * The file that includes this defines what narrow.h needs, and these:
 *   SHORTCUT         the name of its x86_shortcut
 *   SPARE_OPERAND    where a tile can keep one more vector, as a constraint
 *   positive_lanes   a bit for each lane */
#ifndef X86_SMALL_BYTES_H
#define X86_SMALL_BYTES_H

#include "vector.h"

#define STAGED_CELL 1

typedef bits sum, factor, term;
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));

/* Assembly takes vectors of any width, which intrinsics do not. */
#define DEFINE_INSTRUCTION(name, mnemonic)                               \
    INLINE halves name(bits a, bits b)                                   \
    {                                                                    \
        halves result;                                                   \
        __asm__(mnemonic " %2, %1, %0" : "=v"(result) : "v"(a), "v"(b)); \
        return result;                                                   \
    }
DEFINE_INSTRUCTION(multiply_bytes, "vpmaddubsw")
DEFINE_INSTRUCTION(add_saturating, "vpaddsw")
DEFINE_INSTRUCTION(excess_over, "vpsubusw")

__extension__ static const union {
    uint16_t each[2 * LANES];
    bits all;
} ones = {{[0 ... 2 * LANES - 1] = 1}};

INLINE sum start_sum(const int32_t *biases)
{
    return (sum)load(biases);
}

INLINE factor load_factor(const char *from)
{
    return (factor)load(from);
}

INLINE term load_term(const char *from)
{
    int32_t word;
    __builtin_memcpy(&word, from, sizeof word);
    return splat_bits(word);
}

/* In one piece, since GCC 12 would do all the products first, and run out of registers. */
INLINE sum accumulate(sum so_far, term left, factor right)
{
    sum products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(so_far), "=&v"(products)
            : "v"(left), "v"(right), SPARE_OPERAND(ones.all));
    return so_far;
}

INLINE bits total_of(sum x)
{
    return x;
}

/* A bit for each word that might saturate. */
INLINE unsigned large_words(bits words)
{
    const halves pairs = multiply_bytes(words, splat_bits(0x01010101));
    return positive_lanes((bits)excess_over((bits)pairs, ones.all * 256));
}

KERNEL void mend_word(bits *sums, ptrdiff_t columns, const char *left, const char *right)
{
    const term evens = load_term(left) & ones.all * UINT8_MAX;
    const term odds = load_term(left) ^ evens;
    for (ptrdiff_t i = 0; i < columns; i += LANES, sums++, right += VECTOR_BYTES) {
        const halves first = multiply_bytes(evens, load_factor(right));
        const halves second = multiply_bytes(odds, load_factor(right));
        /* It is less than 16 bits, so the wrapping does no harm. */
        const halves lost = first + second - add_saturating((bits)first, (bits)second);
        *sums = add_pairs(*sums, (bits)lost, ones.all);
    }
}

#define MENDS_SUMS
INLINE void mend_row(const x86_product *p, const char *left, bits *sums)
{
    const ptrdiff_t steps = p->steps;
    const char *right = p->right;
    for (ptrdiff_t y = 0; y < p->y_runs; y++) {
        for (ptrdiff_t x = 0; x < p->x_runs; x++, right += steps * p->right_pitch) {
            const char *run = left + y * p->y_pitch + x * p->x_pitch;
            for (ptrdiff_t i = 0; i < steps; i += LANES)
                for (unsigned found = large_words((bits)load_some(run + i * X86_WORD, steps - i));
                     __builtin_expect(found, 0); found &= found - 1)
                    mend_word(sums, p->columns, run + (i + __builtin_ctz(found)) * X86_WORD,
                              right + (i + __builtin_ctz(found)) * p->right_pitch);
        }
    }
}

#include "byte_sums.h"

#include "multiply.h"
#include "stage.h"

static const x86_window_kernels small_byte_kernels = {CELL, STAGED_CELL, multiply, .stage = stage};

/* Mending a word costs about ten times its product. */
TARGET const x86_window_kernels *SHORTCUT(const x86_prologue *how, const char *sample,
                                          ptrdiff_t count)
{
    enum { MAX_WORDS = 1024, WORDS_PER_LARGE_WORD = 48 };
    const ptrdiff_t words = x86_min(count / X86_WORD, MAX_WORDS) / LANES * LANES;
    ptrdiff_t large = 0;
    for (ptrdiff_t i = 0; i < words; i += LANES)
        for (unsigned found = large_words((bits)load(sample + i * X86_WORD) ^
                                          (int32_t)((uint32_t)how->flip * 0x01010101));
             found && large * WORDS_PER_LARGE_WORD <= words; found &= found - 1)
            large++;
    return how->zero < 128 && large * WORDS_PER_LARGE_WORD <= words ? &small_byte_kernels : NULL;
}

#endif
