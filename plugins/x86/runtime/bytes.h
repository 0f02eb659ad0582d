/* Every template, for bytes and the vectors of the file that includes this. */
#ifndef X86_BYTES_H
#define X86_BYTES_H

#include "byte_sums.h"

#include "multiply.h"
#include "slide.h"

/* As round_to does it. The sum leaves the nearest whole number, or the even one, in the low bits.
 */
INLINE bits rounded(const x86_narrow *layer, vec x)
{
    const x86_narrowing *n = &layer->addition.narrowing;
    const vec rounder = splat(0x1.8p23F);
    vec steps = clamp(x / layer->scale, splat((float)n->min), splat((float)n->max));
    return (bits)choose_less(steps, rounder,
                             (vec)((bits)(steps + rounder) - (bits)rounder + n->zero), splat(0));
}

KERNEL void narrow_task(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    (void)scratch;
    const x86_narrow layer = *(const x86_narrow *)work;
    const ptrdiff_t count = x86_min(layer.count, end * X86_BLOCK);
    const char *y = layer.y ? layer.y : layer.x;
    for (ptrdiff_t i = first * X86_BLOCK; i < count; i += LANES) {
        bits x = layer.scale != 0
                     ? rounded(&layer, load_some((const float *)layer.x + i, count - i))
                     : added(&layer.addition,
                             load_bytes((const char *)layer.x + i, count - i) ^ layer.flip,
                             load_bytes(y + i, count - i));
        store_bytes(layer.output + i, x, count - i);
    }
}

static const x86_byte_kernels byte_kernels = {
    {CELL, STAGED_CELL, multiply, stage, slide, NULL, NULL}, narrow_task};

#endif
