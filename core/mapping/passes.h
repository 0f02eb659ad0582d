/* The passes that put a model on a platform, in the order in which they run. */
#ifndef CORE_MAPPING_PASSES_H
#define CORE_MAPPING_PASSES_H

#include "onncc/pass.h"

extern const onncc_pass narrow_weights_pass;                     /* narrow.c */
extern const onncc_pass ungroup_pass;                            /* ungroup.c */
extern const onncc_pass partition_pass;                          /* partition.c */
extern const onncc_pass offload_windows_pass, offload_rest_pass; /* offload.c */
extern const onncc_pass schedule_tiles_pass;                     /* schedule.c */
extern const onncc_pass estimate_code_pass;                      /* code.c */

/* For arrays, in place of partitioning and offloading; arrays/arrays.h has their files. */
extern const onncc_pass screen_weights_pass, as_convolutions_pass, add_copies_pass,
    choose_arrays_pass, recode_pass, offload_arrays_pass, absorb_transposes_pass;

/* For a device, in place of all but the first. */
extern const onncc_pass offer_to_device_pass, refuse_fallback_pass; /* regions.c */
extern const onncc_pass compile_regions_pass;                       /* programs.c */

/* For a target that writes its own layers, in place of partitioning and all after it. */
extern const onncc_pass adapt_layers_pass; /* generator.c */

#endif
