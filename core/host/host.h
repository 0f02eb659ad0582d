/* The processor that runs what no accelerator takes. */
#ifndef CORE_HOST_HOST_H
#define CORE_HOST_HOST_H

#include "onncc/pass.h"

/* One that is not this machine's: its bundles are cross-built, and their harness runs in QEMU. */
typedef struct {
    const char *name;
    const char *toolchain; /* the prefix of gcc and ar */
    const char *flags;
    const char *emulator;
    const char
        *board_flags;     /* where the emulated board has its memory, and how fast its clock is */
    const char *packages; /* Debian's, for all of that */
} host_cpu;

#define NATIVE_CPU "native"

/* The names, with NATIVE_CPU first, separated by spaces. */
const char *host_cpu_names(onncc_job *job);
/* NULL for any other name. */
const host_cpu *host_cpu_find(const char *name);

/* Fuses integer layers into packed_conv, and gives them and the pools channels last. */
extern const onncc_pass pack_host_layers_pass;

#endif
