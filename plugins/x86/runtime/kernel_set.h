/* Every kernel template, instantiated for the instruction set of the file that includes this. */
#ifndef X86_KERNEL_SET_H
#define X86_KERNEL_SET_H

#include "chain.h"
#include "conv.h"
#include "window.h"
#include "winograd.h"

static const x86_kernels kernel_set = {TILE_ROWS,     conv_task,  depthwise_task, max_pool_task,
                                       avg_pool_task, tiles_task, chain_task,     rows_task};

#endif
