/* Every template, for floats and the vectors of the file that includes this. */
#ifndef X86_FLOATS_H
#define X86_FLOATS_H

#include "float_sums.h"

#include "multiply.h"
#include "rows.h"
#include "slide.h"
#include "stage.h"
#include "winograd.h"

static const x86_float_kernels float_kernels = {
    {CELL, STAGED_CELL, multiply, stage, slide, to_tiles, from_tiles, NULL},
    softmax,
    chain_task,
    rows_task,
    resample_task};

#endif
