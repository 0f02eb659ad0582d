/* Copying pixels to scratch, for floats or bytes. The runs have a fixed length so that the compiler
 * makes vectors of them, and the last one overlaps the one before. */
#ifndef X86_STAGE_H
#define X86_STAGE_H

#include "vector.h"

#if CELL == 1
#define RUN 16
#else
#define RUN LANES
#endif
#define COLOURS 3

INLINE void stage_runs(staged *restrict to, const cell *restrict from, ptrdiff_t count,
                       int32_t flip)
{
    for (ptrdiff_t next = 0; next < count; next += RUN) {
        const ptrdiff_t first = x86_min(next, count - RUN);
        for (int i = 0; i < RUN; i++)
            to[first + i] = staged_from(from[first + i], flip);
    }
}

KERNEL void stage_colours(staged *restrict to, const cell *restrict from, ptrdiff_t plane,
                          ptrdiff_t pixels, int32_t flip)
{
    for (ptrdiff_t next = 0; next < pixels; next += RUN) {
        const ptrdiff_t first = x86_min(next, pixels - RUN);
        for (ptrdiff_t i = 0; i < RUN; i++) {
            to[(first + i) * COLOURS] = staged_from(from[first + i], flip);
            to[(first + i) * COLOURS + 1] = staged_from(from[first + i + plane], flip);
            to[(first + i) * COLOURS + 2] = staged_from(from[first + i + 2 * plane], flip);
        }
    }
}

KERNEL void stage(const x86_window *layer, const x86_pixels *given)
{
    const x86_pixels p = *given;
    const x86_prologue how = layer->prologue;
    const ptrdiff_t channels = layer->channels;
    const ptrdiff_t pitch = p.pitch / CELL;
    const ptrdiff_t plane = p.channel_pitch / CELL;
    const ptrdiff_t run = plane != 1 ? 0 : pitch == channels ? p.pixels * channels : channels;
    const cell *from = (const cell *)p.from;
    staged *to = (staged *)p.to;
    if (!from && (STAGED_CELL == 1 || !how.zero)) {
        __builtin_memset(to, how.zero, (size_t)(p.pixels * channels) * STAGED_CELL);
    } else if (!from) {
        for (ptrdiff_t i = 0; i < p.pixels * channels; i++)
            to[i] = (staged)how.zero;
#if CELL == X86_WORD
    } else if (how.is_scaled) {
        stage_scaled(&how, &p, channels);
#endif
    } else if (run >= RUN) {
        for (ptrdiff_t i = 0; i * run < p.pixels * channels; i++) {
            if (STAGED_CELL == CELL && !how.flip && run > 8 * RUN)
                __builtin_memcpy(to + i * run, from + i * pitch, (size_t)run * CELL);
            else
                stage_runs(to + i * run, from + i * pitch, run, how.flip);
        }
    } else if (channels == COLOURS && pitch == 1 && p.pixels >= RUN) {
        stage_colours(to, from, plane, p.pixels, how.flip);
    } else {
        for (ptrdiff_t c = 0; c < channels; c++)
            FOR_UNROLLED_BY_4 (ptrdiff_t pixel = 0; pixel < p.pixels; pixel++)
                to[pixel * channels + c] = staged_from(from[pixel * pitch + c * plane], how.flip);
    }
}

#endif
