/* Every template, for bytes and the vectors of the file that includes this. */
#ifndef X86_BYTES_H
#define X86_BYTES_H

#include "byte_sums.h"

#include "multiply.h"
#include "slide.h"
#include "stage.h"

/* Narrowing as a layer by itself */

/* As round_to does it. The sum leaves the nearest whole number, or the even one, in the low bits.
 */
INLINE bits rounded(const x86_narrow *layer, vec x)
{
    const x86_narrowing *n = &layer->addition.narrowing;
    const vec rounder = splat(0x1.8p23F);
    vec steps = clamp(x / layer->scale, splat((float)n->min), splat((float)n->max));
    return (bits)(choose_less(steps, rounder, steps, splat((float)-n->zero)) + rounder) -
           (bits)rounder;
}

INLINE void narrow_run(const x86_narrow *layer, ptrdiff_t first, ptrdiff_t count, const int vectors)
{
    const char *y = layer->y ? layer->y : layer->x;
    bits x[NARROWED_VECTORS] = {0};
    if (layer->scale == 0) {
        add_run(&layer->addition, layer->output + first, (const char *)layer->x + first,
                layer->flip, y + first, count, vectors);
        return;
    }
    EACH_VECTOR x[v] =
        rounded(layer, load_some((const float *)layer->x + first + v * LANES, count));
    store_narrowed(layer->output + first, &layer->addition.narrowing, x, count);
}

KERNEL void narrow_task(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    (void)scratch;
    const x86_narrow layer = *(const x86_narrow *)work;
    const ptrdiff_t count = x86_min(layer.count, end * X86_BLOCK);
    ptrdiff_t i = first * X86_BLOCK;
    for (; i + NARROWED_VECTORS * LANES <= count; i += NARROWED_VECTORS * LANES)
        narrow_run(&layer, i, NARROWED_VECTORS * LANES, NARROWED_VECTORS);
    for (; i < count; i += LANES)
        narrow_run(&layer, i, x86_min(LANES, count - i), 1);
}

#define BYTE_KERNELS(shortcut)                                                         \
    {                                                                                  \
        {CELL, STAGED_CELL, multiply, stage, slide, NULL, NULL, shortcut}, narrow_task \
    }

#endif
