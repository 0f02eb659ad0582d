/* A shortcut for AVX2, where most bytes are small, as they are after a Relu. Its instruction for
 * bytes adds two products in 16 bits, which cannot saturate if the two inputs add up to 256 at
 * most. The few words with a larger pair are found afterwards, and their sums get back what they
 * lost. */
#include "state.h"

#if X86_WIDEST >= X86_AVX2

#include "avx2_integers.h"

#define STAGED_CELL 1

typedef __m256i sum, factor, term;

static const bits ones = {0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001};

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
    return _mm256_broadcastd_epi32(_mm_loadu_si32(from));
}

/* In assembly, as add_products is. No register is left for the ones. */
INLINE sum accumulate(sum so_far, term left, factor right)
{
    sum products;
    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(so_far), "=&x"(products)
            : "x"(left), "x"(right), "m"(ones));
    return so_far;
}

INLINE bits total_of(sum x)
{
    return (bits)x;
}

/* A bit for each word that might saturate. */
INLINE unsigned large_words(bits words)
{
    const __m256i pairs = _mm256_maddubs_epi16((__m256i)words, _mm256_set1_epi8(1));
    const bits excess = (bits)_mm256_subs_epu16(pairs, _mm256_set1_epi16(256));
    return (unsigned)_mm256_movemask_ps((vec)(excess > 0));
}

KERNEL void mend_word(bits *sums, ptrdiff_t columns, const char *left, const char *right)
{
    const term evens = _mm256_and_si256(load_term(left), _mm256_set1_epi16(UINT8_MAX));
    const term odds = _mm256_xor_si256(load_term(left), evens);
    for (ptrdiff_t i = 0; i < columns; i += LANES, sums++, right += VECTOR_BYTES) {
        const __m256i first = _mm256_maddubs_epi16(evens, load_factor(right));
        const __m256i second = _mm256_maddubs_epi16(odds, load_factor(right));
        /* It is less than 16 bits, so the wrapping does no harm. */
        const __m256i lost =
            _mm256_sub_epi16(_mm256_add_epi16(first, second), _mm256_adds_epi16(first, second));
        *sums = add_pairs(*sums, (bits)lost, ones);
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
TARGET const x86_window_kernels *x86_avx2_small_bytes(const x86_prologue *how, const char *sample,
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
