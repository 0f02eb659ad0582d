/* A graph on its way to a device: nodes become its layers, and those fall into regions
 * (regions.c), each of which becomes a program between hand-overs (programs.c). */
#ifndef CORE_MAPPING_DEVICE_H
#define CORE_MAPPING_DEVICE_H

#include "mapping/platform.h"

/* A guess at a system call, an interrupt and the firmware's start. */
enum { SUBMIT_INSTRUCTIONS = 20000 };

/* What a region leaves in the graph. A step only stands for its layer in the report. */
extern const op pack_op, step_op, submit_op, unpack_op;

/* False for NULL. */
bool is_device_layer(const onncc_node *node);
/* Orders the main graph so that each region's layers stand together. */
void gather_regions(onncc_job *job);

/* host.c: of packing or unpacking a tensor. */
double handover_cycles(onncc_job *job, const onncc_type *tensor, bool converts);

#endif
