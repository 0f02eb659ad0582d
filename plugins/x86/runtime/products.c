/* Products of two tensors that may both be strided, and attention, whose scores never leave the
 * cache. The right operands are packed into scratch as weights are. */
#include <string.h>

#include "state.h"

typedef struct {
    const x86_products *layer;
    const x86_float_kernels *kernels;
    ptrdiff_t parts; /* of each matrix's rows */
} plan;

static float *element(const x86_products *layer, const x86_matrices *m, ptrdiff_t number,
                      ptrdiff_t row, ptrdiff_t column)
{
    ptrdiff_t at = row * m->row + column * m->column;
    for (int axis = X86_BATCH_AXES - 1; axis >= 0; number /= layer->batch[axis--])
        at += number % layer->batch[axis] * m->batch[axis];
    return (float *)m->data + at;
}

/* The padding is cleared, since whatever lay there might be slow to multiply. */
static void pack_chunk(float *to, const float *from, const x86_matrices *m, ptrdiff_t rows,
                       ptrdiff_t columns)
{
    ptrdiff_t pitch = x86_round_up(columns, X86_PANEL);
    if (pitch > columns)
        memset(to, 0, (size_t)(rows * pitch) * sizeof *to);
    x86_copy_plane((char *)to, (const char *)from, (x86_run){rows, m->row, pitch},
                   (x86_run){columns, m->column, 1}, sizeof *to);
}

/* An item is one chunk of columns, for one part of the rows of one matrix. */
static void multiply_items(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    const plan *whole = work;
    const x86_products *layer = whole->layer;
    const ptrdiff_t chunk = x86_chunk_for(layer->columns);
    const ptrdiff_t chunks = x86_divide_up(layer->columns, chunk);
    for (ptrdiff_t item = first; item < end; item++) {
        ptrdiff_t column = item % chunks * chunk;
        ptrdiff_t part = item / chunks % whole->parts;
        ptrdiff_t number = item / chunks / whole->parts;
        ptrdiff_t top = layer->rows * part / whole->parts;
        for (ptrdiff_t k = 0; k < layer->depth; k += X86_DEPTH_BLOCK) {
            x86_product p = x86_plain_product(
                layer->rows * (part + 1) / whole->parts - top,
                x86_min(X86_DEPTH_BLOCK, layer->depth - k), x86_min(chunk, layer->columns - column),
                element(layer, &layer->left, number, top, k), layer->left.row * X86_WORD, scratch);
            pack_chunk(scratch, element(layer, &layer->right, number, k, column), &layer->right,
                       p.steps, p.columns);
            p.sink = x86_plain_sink(element(layer, &layer->output, number, top, column),
                                    layer->output.row * X86_WORD);
            p.sink.residual = k ? p.sink.output : NULL;
            p.sink.residual_pitch = p.sink.output_pitch;
            whole->kernels->windows.multiply(&p);
        }
    }
}

/* A whole matrix in scratch, chunk after chunk. */
typedef struct {
    float *data;
    ptrdiff_t rows, columns;
} packed;

static packed pack(float *to, const float *from, const x86_matrices *m, ptrdiff_t rows,
                   ptrdiff_t columns)
{
    const ptrdiff_t chunk = x86_chunk_for(columns);
    for (ptrdiff_t column = 0; column < columns; column += chunk)
        pack_chunk(to + column * rows, from + column * m->column, m, rows,
                   x86_min(chunk, columns - column));
    return (packed){to, rows, columns};
}

static void multiply_packed(const plan *whole, ptrdiff_t rows, const float *left,
                            ptrdiff_t left_row, const packed *right, float *output,
                            ptrdiff_t output_row)
{
    const ptrdiff_t chunk = x86_chunk_for(right->columns);
    for (ptrdiff_t column = 0; column < right->columns; column += chunk) {
        x86_product p =
            x86_plain_product(rows, right->rows, x86_min(chunk, right->columns - column), left,
                              left_row * X86_WORD, right->data + column * right->rows);
        p.sink = x86_plain_sink(output + column, output_row * X86_WORD);
        whole->kernels->windows.multiply(&p);
    }
}

/* An item is one part of the queries of one head. */
static void attend_items(const void *work, ptrdiff_t first, ptrdiff_t end, void *scratch)
{
    const plan *whole = work;
    const x86_products *layer = whole->layer;
    float *rows = scratch;
    float *rest = rows + x86_packed_words(X86_SCORE_ROWS, layer->columns);
    x86_scores scores = {
        rows, rows, 0, layer->columns, x86_packed_words(1, layer->columns), .scale = layer->scale};
    for (ptrdiff_t item = first; item < end; item++) {
        ptrdiff_t head = item / whole->parts;
        packed keys = pack(rest, element(layer, &layer->right, head, 0, 0), &layer->right,
                           layer->depth, layer->columns);
        packed values = pack(rest + x86_packed_words(keys.rows, keys.columns),
                             element(layer, &layer->values, head, 0, 0), &layer->values,
                             layer->columns, layer->value_columns);
        ptrdiff_t bottom = layer->rows * (item % whole->parts + 1) / whole->parts;
        for (ptrdiff_t top = layer->rows * (item % whole->parts) / whole->parts; top < bottom;
             top += scores.rows) {
            scores.rows = x86_divide_up(bottom - top, x86_divide_up(bottom - top, X86_SCORE_ROWS));
            for (int i = 0; i < X86_MAX_MASKS && layer->masks[i].data; i++) {
                scores.masks[i] = element(layer, &layer->masks[i], head, top, 0);
                scores.mask_pitches[i] = layer->masks[i].row;
            }
            multiply_packed(whole, scores.rows, element(layer, &layer->left, head, top, 0),
                            layer->left.row, &keys, rows, scores.pitch);
            whole->kernels->softmax(&scores);
            multiply_packed(whole, scores.rows, rows, scores.pitch, &values,
                            element(layer, &layer->output, head, top, 0), layer->output.row);
        }
    }
}

void x86_run_products(x86_state *state, const x86_products *layer, void *scratch)
{
    ptrdiff_t items = 1;
    for (int axis = 0; axis < X86_BATCH_AXES; axis++)
        items *= layer->batch[axis];
    double cycles = (double)items * (double)(layer->rows + 8) * (double)layer->columns *
                    (double)(layer->depth + layer->value_columns) / X86_PANEL;
    if (!layer->value_columns)
        items *= x86_divide_up(layer->columns, x86_chunk_for(layer->columns));
    const ptrdiff_t threads = x86_threads_for(state, cycles);
    plan whole = {layer, x86_floats(state),
                  items % threads && items < 8 * threads ? x86_min(threads, layer->rows) : 1};
    x86_parallel(state, (x86_job){layer->value_columns ? attend_items : multiply_items, &whole,
                                  items * whole.parts, cycles, scratch});
}
