/* Cutting the layers that see a tensor as [outer, rows, columns] into items for the thread pool. */
#include "state.h"

void x86_run_chain(x86_state *state, const x86_chain *layer)
{
    ptrdiff_t items =
        layer->outer * x86_divide_up(layer->rows, x86_chain_rows(layer)) * x86_chain_pieces(layer);
    double elements = (double)(layer->outer * layer->rows * layer->columns);
    x86_parallel(state, (x86_job){x86_floats(state)->chain, layer, items,
                                  elements * layer->step_count / 8, NULL});
}

void x86_run_rows(x86_state *state, const x86_rows *layer)
{
    ptrdiff_t items =
        layer->outer *
        (layer->along_rows ? layer->rows : x86_divide_up(layer->columns, X86_COLUMN_BLOCK));
    double elements = (double)(layer->outer * layer->rows * layer->columns);
    x86_parallel(state, (x86_job){x86_floats(state)->rows, layer, items, elements / 4, NULL});
}

void x86_run_resampling(x86_state *state, const x86_resampling *layer)
{
    ptrdiff_t items = layer->outer * layer->rows;
    x86_parallel(state,
                 (x86_job){x86_floats(state)->resample, layer, items,
                           (double)(items * layer->taps) * ((double)layer->columns / 8 + 2), NULL});
}
