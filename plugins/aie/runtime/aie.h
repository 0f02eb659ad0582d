/* The AI Engine runtime: what a bundle's layers call on the host. */
#ifndef AIE_AIE_H
#define AIE_AIE_H

#include "aie_layer.h"

typedef struct {
    char unused;
} aie_state;

/* aie_host.c */

RUNTIME_API int aie_open(aie_state *state);
RUNTIME_API int aie_use_threads(aie_state *state, int threads);
RUNTIME_API void aie_close(aie_state *state);
RUNTIME_API void aie_host_work(uint64_t cycles);
RUNTIME_API uint64_t aie_cycles(void);

/* aie_jobs.c. `stages` has room for one for each core, or two if there are more tiles than cores.
 */
RUNTIME_API void aie_run_layer(const aie_layer *layer, const void *const *inputs,
                               const void *weights, void *result, void *stages);

/* aie_copy.c. `first` is where the tile begins, which may be outside an input. */

RUNTIME_API void aie_gather(const aie_view *view, const char *tensor, const int32_t *first,
                            char *tile);
RUNTIME_API void aie_scatter(const aie_view *view, char *tensor, const int32_t *first,
                             const char *tile);
RUNTIME_API void aie_gather_matrix(const aie_layer *layer, const aie_slot *slots,
                                   const char *tensor, int32_t first_filter, char *block);
RUNTIME_API void aie_fill(char *tile, int32_t bytes, int32_t element, int32_t element_bytes);

/* graph.cpp */

RUNTIME_API void aie_start_graph(void);
RUNTIME_API void aie_stop_graph(void);
/* These two return at once. */
RUNTIME_API void aie_send(int core, const void *from, size_t bytes);
RUNTIME_API void aie_receive(int core, void *to, size_t bytes);
RUNTIME_API void aie_wait(int core);

#endif
