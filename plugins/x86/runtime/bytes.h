/* Every template, for bytes and the vectors of the file that includes this. */
#ifndef X86_BYTES_H
#define X86_BYTES_H

#include "byte_sums.h"

#include "multiply.h"
#include "slide.h"
#include "stage.h"

static const x86_byte_kernels byte_kernels = {
    {CELL, STAGED_CELL, multiply, stage, slide, NULL, NULL}, narrow_task};

#endif
