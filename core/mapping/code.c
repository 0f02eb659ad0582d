/* What a bundle's code takes of a main memory that holds it. The sizes are a little above those of
 * GCC 12 at -O2 for RV32IMC. */
#include "mapping/arrays/arrange.h"
#include "mapping/passes.h"
#include "mapping/work.h"
#include "memory/plan.h"
#include "passes/passes.h"

enum { TILED_LAYER_BYTES = 660, HOST_LAYER_BYTES = 400, KERNEL_FILE_BYTES = 7 * 1024 };
/* Doubles in software, and the mathematical library. */
enum { FLOAT_LIBRARY_BYTES = 32 * 1024 };

typedef struct {
    onncc_job *job;
    table files;
    size_t bytes;
} census;

static void count_code(onncc_node *node, void *context)
{
    census *c = context;
    if (is_layer(node))
        c->bytes += node->op == &tiled_op ? TILED_LAYER_BYTES : HOST_LAYER_BYTES;
    c->bytes += node->op == &arrange_op ? arrange_code_bytes(node) : 0;
    const char *files = node_kernel(node) ? node_kernel(node)->files : "";
    for (const char *file; (file = text_next_word(c->job, &files));) {
        if (!table_get(&c->files, file))
            c->bytes += text_equal(file, "map.c") ? FLOAT_LIBRARY_BYTES : KERNEL_FILE_BYTES;
        table_put(c->job, &c->files, file, c);
    }
}

static onncc_outcome estimate_code(onncc_job *job)
{
    census c = {job, .bytes = job->platform->chip.system_bytes};
    if (c.bytes)
        graph_walk(job->module->graph, count_code, &c);
    job->memories->code_bytes = c.bytes;
    return c.bytes ? ONNCC_CHANGED : ONNCC_UNCHANGED;
}

const onncc_pass estimate_code_pass = PASS("estimate-code", .on_module = estimate_code);
