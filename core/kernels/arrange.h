/* Moving bytes between a dense tensor and an accelerator's layout, or between two such layouts. */
#ifndef K_ARRANGE_H
#define K_ARRANGE_H

#include "kernels.h"

enum { K_BOX_AXES = 4 };

/* The last axis steps by whole words on a side that is swapped. */
typedef struct {
    int32_t from, to;
    int32_t counts[K_BOX_AXES], from_steps[K_BOX_AXES], to_steps[K_BOX_AXES];
} k_byte_box;

typedef struct {
    const uint8_t *from;
    uint8_t *to;
    const uint8_t *table;       /* the byte to store for each that is read; may be NULL */
    int32_t from_swap, to_swap; /* 3 if each word's bytes are reversed, and otherwise 0 */
    int has_table;
} k_byte_ends;

/* `to` is aligned to a word. */
RUNTIME_API void k_fill_bytes(uint8_t *to, int32_t count, uint8_t byte);
RUNTIME_API void k_move_boxes(k_byte_ends ends, const k_byte_box *boxes, int32_t count);

/* With a constant box, the steps become offsets in the instructions, which halves their number. */
__attribute__((always_inline)) static inline void k_move_box(k_byte_ends e, k_byte_box b)
{
    ptrdiff_t from_step = b.from_steps[3];
    ptrdiff_t to_step = b.to_steps[3];
    for (int32_t plane = 0; plane < b.counts[0] * b.counts[1]; plane++) {
        int32_t outer = plane / b.counts[1];
        int32_t inner = plane % b.counts[1];
        int32_t first_read = b.from + outer * b.from_steps[0] + inner * b.from_steps[1];
        int32_t first_written = b.to + outer * b.to_steps[0] + inner * b.to_steps[1];
        for (int32_t row = 0; row < b.counts[2]; row++) {
            const uint8_t *from = e.from + ((first_read + row * b.from_steps[2]) ^ e.from_swap);
            uint8_t *to = e.to + ((first_written + row * b.to_steps[2]) ^ e.to_swap);
#pragma GCC unroll 8
            for (ptrdiff_t i = 0; i < b.counts[3]; i++)
                to[i * to_step] = e.has_table ? e.table[from[i * from_step]] : from[i * from_step];
        }
    }
}

#endif
