/* Kernels that combine or order the elements along axes. Sums are kept in 64 bits. */
#include <math.h>

#include "element.h"
#include "walk.h"

/* What reducing no elements gives. */
static k_number identity(k_function function, k_dtype dtype)
{
    k_kind kind = k_dtype_kind(dtype);
    k_number number = {function == K_MUL};
    if (function == K_ADD || function == K_MUL)
        return k_convert(number, K_REAL, dtype);
    uint64_t largest = UINT64_MAX >> (64 - k_dtype_bits(dtype) + (kind == K_SIGNED));
    if (kind == K_REAL)
        number.real = function == K_MIN ? INFINITY : -INFINITY;
    else
        number.natural = function == K_MIN ? largest : kind == K_SIGNED ? ~largest : 0;
    return number;
}

/* Reduces for a run of results at once, so that each k_apply has a block to work on. */
static void reduce_run(const k_call *call, k_walk *reduced, k_run run, k_number *totals)
{
    k_dtype dtype = call->output.type->dtype;
    k_number block[K_BLOCK];
    k_number start = identity(call->function, dtype);
    for (int64_t i = 0; i < run.count; i++)
        totals[i] = start;
    do {
        for (int64_t i = 0; i < reduced->row.length; i++) {
            int64_t offset = run.offset + reduced->offsets[0] + i * reduced->row.strides[0];
            k_load(&call->inputs[0], (k_run){offset, run.stride, run.count}, block);
            k_apply(call->function, k_dtype_kind(dtype), run.count, totals, block);
        }
    } while (k_walk_next(reduced));
}

int k_reduce(const k_call *call)
{
    const k_type *type = call->inputs[0].type;
    int64_t mask = ((const k_reduce_params *)call->params)->mask;
    if (k_elements(type) == 0) {
        for (int64_t i = 0; i < k_elements(call->output.type); i++)
            k_set(&call->output, i, identity(call->function, type->dtype));
        return K_OK;
    }
    k_walk kept;
    k_walk reduced;
    k_walk_start(&kept);
    k_walk_start(&reduced);
    for (int axis = 0; axis < type->rank; axis++)
        k_walk_add(mask >> axis & 1 ? &reduced : &kept,
                   (k_loop){type->dims[axis], {k_product(type, axis + 1, type->rank)}});
    k_number totals[K_BLOCK];
    int64_t written = 0;
    do {
        int64_t stride = kept.row.strides[0];
        for (int64_t done = 0; done < kept.row.length; done += K_BLOCK) {
            int64_t count = k_min(K_BLOCK, kept.row.length - done);
            k_run run = {kept.offsets[0] + done * stride, stride, count};
            reduce_run(call, &reduced, run, totals);
            k_store(&call->output, (k_run){written, 1, count}, totals);
            written += count;
        }
    } while (k_walk_next(&kept));
    return K_OK;
}

/* A total order: NaN comes after everything else. */
static int compare(k_kind kind, k_number a, k_number b)
{
    if (kind == K_SIGNED)
        return (a.integer > b.integer) - (a.integer < b.integer);
    if (kind == K_UNSIGNED)
        return (a.natural > b.natural) - (a.natural < b.natural);
    if (isnan(a.real) || isnan(b.real))
        return !isnan(b.real) - !isnan(a.real);
    return (a.real > b.real) - (a.real < b.real);
}

int k_arg_reduce(const k_call *call)
{
    const k_tensor *input = &call->inputs[0];
    k_split split = k_split_at(input->type, ((const k_axis_params *)call->params)->axis);
    k_kind kind = k_dtype_kind(input->type->dtype);
    int better = call->function == K_MAX ? 1 : -1;
    for (int64_t line = 0; line < split.outer * split.inner; line++) {
        int64_t start = k_line_start(split, line);
        int64_t winner = 0;
        k_number best = k_get(input, start);
        for (int64_t i = 1; i < split.length; i++) {
            k_number number = k_get(input, start + i * split.inner);
            /* The first NaN wins either way. */
            int has_nan = kind == K_REAL && (isnan(number.real) || isnan(best.real));
            if (compare(kind, number, best) == (has_nan ? 1 : better)) {
                best = number;
                winner = i;
            }
        }
        ((int64_t *)call->output.data)[line] = winner;
    }
    return K_OK;
}

int k_accumulate(const k_call *call)
{
    const k_tensor *input = &call->inputs[0];
    k_dtype dtype = input->type->dtype;
    k_split split = k_split_at(input->type, ((const k_axis_params *)call->params)->axis);
    for (int64_t line = 0; line < split.outer * split.inner; line++) {
        k_number total = identity(call->function, dtype);
        for (int64_t i = 0; i < split.length; i++) {
            int64_t offset = k_line_start(split, line) + i * split.inner;
            k_number number = k_get(input, offset);
            k_apply(call->function, k_dtype_kind(dtype), 1, &total, &number);
            k_set(&call->output, offset, total);
        }
    }
    return K_OK;
}

/* One line being sorted. Heapsort needs no memory, and breaking ties by index makes it stable. */
typedef struct {
    const k_tensor *keys;
    int64_t *indices;
    int64_t start, stride;
    int direction;
} heap;

static int64_t *slot(const heap *line, int64_t position)
{
    return &line->indices[line->start + position * line->stride];
}

static int comes_after(const heap *line, int64_t left, int64_t right)
{
    int64_t a = *slot(line, left);
    int64_t b = *slot(line, right);
    int order = compare(k_dtype_kind(line->keys->type->dtype),
                        k_get(line->keys, line->start + a * line->stride),
                        k_get(line->keys, line->start + b * line->stride));
    return order ? order == line->direction : a > b;
}

static void swap(const heap *line, int64_t left, int64_t right)
{
    int64_t kept = *slot(line, left);
    *slot(line, left) = *slot(line, right);
    *slot(line, right) = kept;
}

static void sift_down(const heap *line, int64_t parent, int64_t length)
{
    for (int64_t child = 2 * parent + 1; child < length; parent = child, child = 2 * child + 1) {
        if (child + 1 < length && comes_after(line, child + 1, child))
            child++;
        if (!comes_after(line, child, parent))
            return;
        swap(line, parent, child);
    }
}

int k_sort(const k_call *call)
{
    const k_sort_params *params = call->params;
    k_split split = k_split_at(call->output.type, params->axis);
    for (int64_t number = 0; number < split.outer * split.inner; number++) {
        heap line = {&call->inputs[0], call->output.data, k_line_start(split, number), split.inner,
                     params->descending ? -1 : 1};
        for (int64_t i = 0; i < split.length; i++)
            *slot(&line, i) = i;
        for (int64_t i = split.length / 2; i-- > 0;)
            sift_down(&line, i, split.length);
        for (int64_t end = split.length - 1; end > 0; end--) {
            swap(&line, 0, end);
            sift_down(&line, 0, end);
        }
    }
    return K_OK;
}
