/* The library's own passes. */
#ifndef CORE_PASSES_PASSES_H
#define CORE_PASSES_PASSES_H

#include "onncc/pass.h"

#define PASS(pass_name, ...)                                         \
    {                                                                \
        .size = sizeof(onncc_pass), .name = (pass_name), __VA_ARGS__ \
    }

/* cleanup.c */
extern const onncc_pass remove_dead_pass, legalise_pass, inline_composites_pass,
    isolate_outputs_pass;
/* fold.c */
extern const onncc_pass fold_affine_pass, fold_padding_pass;
/* sink.c */
extern const onncc_pass sink_transposes_pass;

#endif
