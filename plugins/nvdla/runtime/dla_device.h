/* What a bundle needs of a DLA. The emulator supplies it, or on a board NVIDIA's runtime does. */
#ifndef NVDLA_DLA_DEVICE_H
#define NVDLA_DLA_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#include "symbols.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A loadable that is ready to run, with a buffer bound to each input and output. */
typedef struct dla_program dla_program;

/* NULL on failure. `file` outlives the program. Only the emulator needs `config`. */
RUNTIME_API dla_program *dla_device_load(const void *file, size_t bytes, const char *config);
RUNTIME_API void *dla_device_input(dla_program *program, size_t index);
RUNTIME_API const void *dla_device_output(dla_program *program, size_t index);
/* Runs every task. Zero means success. */
RUNTIME_API int dla_device_submit(dla_program *program);
RUNTIME_API void dla_device_unload(dla_program *program);

/* The emulator's clock, for this thread: the cycles of all that was submitted, and the host's. */
RUNTIME_API uint64_t dla_device_cycles(void);
RUNTIME_API void dla_device_host_work(uint64_t cycles);

#ifdef __cplusplus
}
#endif

#endif
