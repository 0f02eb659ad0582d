#include "arrange.h"

/* Some C libraries' memset stores a byte at a time. */
void k_fill_bytes(uint8_t *to, int32_t count, uint8_t byte)
{
    typedef uint32_t __attribute__((may_alias)) word;
    int32_t done = 0;
    for (; done + 32 <= count; done += 32) {
        volatile word *words = (void *)(to + done);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            words[i] = byte * 0x01010101U;
    }
    for (; done < count; done++)
        to[done] = byte;
}

void k_move_boxes(k_byte_ends ends, const k_byte_box *boxes, int32_t count)
{
    for (int32_t i = 0; ends.has_table && i < count; i++)
        k_move_box(ends, boxes[i]);
    for (int32_t i = 0; !ends.has_table && i < count; i++)
        k_move_box(ends, boxes[i]);
}
