/* x86.product(left, right, [values, masks...]): a product of two tensors that are not weights, or a
 * whole attention. It reads heads by stride from wherever they were computed, and writes them to
 * where the transpose after it would. */
#include <math.h>

#include "fields.h"

enum { LEFT, RIGHT, VALUES, MASKS, ROLE_COUNT = MASKS + X86_MAX_MASKS, OUTPUT = ROLE_COUNT };

typedef struct {
    x86_products products;
    ptrdiff_t offsets[ROLE_COUNT];
    value *operands[ROLE_COUNT];
    onncc_type result;
} layer;

/* NOLINTBEGIN(bugprone-macro-parentheses): a member is no expression */
#define MATRIX_FIELDS(name, member)                                        \
    BRACED_FIELD(x86_products, name, member.batch, SIZES, X86_BATCH_AXES), \
        FIELD(x86_products, name "_strides", member.row, SIZES, 2)
/* NOLINTEND(bugprone-macro-parentheses) */

static const field product_fields[] = {
    BRACED_FIELD(x86_products, "batch", batch, SIZES, X86_BATCH_AXES),
    FIELD(x86_products, "sizes", rows, SIZES, 4),
    FIELD(x86_products, "scale", scale, REAL, 1),
    MATRIX_FIELDS("output", output),
    MATRIX_FIELDS("left", left),
    MATRIX_FIELDS("right", right),
    MATRIX_FIELDS("values", values),
    MATRIX_FIELDS("mask", masks[0]),
    MATRIX_FIELDS("other_mask", masks[1]),
    {0},
};
static const field offset_fields[] = {BRACED_FIELD(layer, "offsets", offsets, SIZES, ROLE_COUNT),
                                      {0}};

static x86_matrices *matrices_of(x86_products *p, int role)
{
    return (x86_matrices *[]){&p->left,     &p->right,    &p->values,
                              &p->masks[0], &p->masks[1], &p->output}[role];
}

/* The operator */

static bool read_product(const onncc_node *node, layer *l)
{
    *l = (layer){0};
    return get_operands(node, l->operands, ROLE_COUNT, &l->result) &&
           get_fields(node, product_fields, &l->products, "") &&
           get_fields(node, offset_fields, l, "");
}

static bool role_fits(layer *l, int role)
{
    const x86_products *p = &l->products;
    const x86_matrices *m = matrices_of(&l->products, role);
    const ptrdiff_t counts[] = {p->batch[0],
                                p->batch[1],
                                p->batch[2],
                                p->batch[3],
                                role == RIGHT    ? p->depth
                                : role == VALUES ? p->columns
                                                 : p->rows,
                                role == LEFT ? p->depth
                                : (role == VALUES || role == OUTPUT) && p->value_columns
                                    ? p->value_columns
                                    : p->columns};
    const ptrdiff_t strides[] = {m->batch[0], m->batch[1], m->batch[2],
                                 m->batch[3], m->row,      m->column};
    return (role == RIGHT || role == VALUES || m->column == 1) &&
           covers(role == OUTPUT ? onncc_type_elements(&l->result) : elements_of(l->operands[role]),
                  role == OUTPUT ? 0 : l->offsets[role], COUNT_OF(counts), counts, strides);
}

static bool fits_scratch(const x86_products *p)
{
    return !p->value_columns ||
           ((double)p->columns * (double)(p->depth + p->value_columns) < X86_MAX_SCRATCH &&
            x86_products_scratch(p) <= X86_MAX_SCRATCH);
}

static const char *infer(const onncc_node *node, onncc_type *result)
{
    layer l;
    bool fits = read_product(node, &l) && has_plain_inputs(node) && l.result.dtype == ONNCC_F32 &&
                l.operands[RIGHT] && !l.operands[VALUES] == !l.products.value_columns;
    for (int role = 0; fits && role <= OUTPUT; role++)
        fits = (role < OUTPUT && !l.operands[role]) || role_fits(&l, role);
    *result = l.result;
    return fits && fits_scratch(&l.products) ? NULL : MISFIT;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    static const char *const members[] = {"left", "right", "values", "masks[0]", "masks[1]"};
    onncc_job *job = onncc_node_job(node);
    layer l;
    read_product(node, &l);
    onncc_write_needs(w, FLOAT_FILES " products.c");
    onncc_write_line(w, "const x86_products layer = {");
    write_fields(w, job, product_fields, &l.products);
    for (int role = 0; role < ROLE_COUNT; role++)
        if (l.operands[role])
            onncc_write_line(w, "    .%s.data = %s,", members[role],
                             address_of(w, job, l.operands[role], l.offsets[role]));
    onncc_write_line(w, "    .output.data = %s};", address_of(w, job, result_of(node), 0));
    onncc_write_line(w, "x86_run_products(%s, &layer, %s);", onncc_write_state(w),
                     onncc_write_scratch(w, node));
}

static int64_t macs(const onncc_node *node)
{
    layer l;
    read_product(node, &l);
    const x86_products *p = &l.products;
    double count = (double)p->rows * (double)p->columns * (double)(p->depth + p->value_columns);
    for (int axis = 0; axis < X86_BATCH_AXES; axis++)
        count *= (double)p->batch[axis];
    return (int64_t)fmin(count, 0x1p62);
}

static size_t scratch_bytes(const onncc_node *node)
{
    layer l;
    read_product(node, &l);
    return (size_t)x86_products_scratch(&l.products);
}

const onncc_op_def product_op = {
    sizeof(onncc_op_def),          "x86.product", 2, ROLE_COUNT, infer, .emit = emit, .macs = macs,
    .scratch_bytes = scratch_bytes};

/* Building */

static bool has_dense_rows(const onncc_view *v)
{
    return v->dims[v->rank - 1] == 1 || v->strides[v->rank - 1] == 1;
}

/* `views` has those of the operands, with no base where there is none, and room for the output's.
 * Replaces `matmul`, or the transpose of its heads. */
static onncc_outcome replace_with_product(onncc_builder *b, onncc_node *matmul, onncc_view *views,
                                          double scale)
{
    onncc_node *user = onncc_value_only_user(result_of(matmul));
    const int rank = result_type(matmul)->rank;
    onncc_node *last =
        onncc_node_is(user, "transpose") && list_item(user, "order", rank - 1) == rank - 1 ? user
                                                                                           : matmul;
    layer l = {.result = *result_type(last)};
    const onncc_view written = onncc_view_of_type(&l.result);
    views[OUTPUT] = onncc_view_of_type(result_type(matmul));
    for (int axis = 0; last == user && axis < rank; axis++)
        views[OUTPUT].strides[list_item(user, "order", axis)] = written.strides[axis];
    x86_products *p = &l.products;
    *p = (x86_products){{1, 1, 1, 1},
                        views[LEFT].dims[views[LEFT].rank - 2],
                        views[LEFT].dims[views[LEFT].rank - 1],
                        views[RIGHT].dims[views[RIGHT].rank - 1],
                        views[VALUES].base ? last_dim(result_type(matmul)) : 0,
                        (float)scale};
    onncc_view batches[OUTPUT + 1];
    for (int role = 0; role <= OUTPUT; role++) {
        batches[role] = role < OUTPUT && !views[role].base ? views[OUTPUT] : views[role];
        batches[role].rank -= 2;
        onncc_view_broadcast(&batches[role],
                             (onncc_ints){(size_t)rank - 2, result_type(matmul)->dims});
    }
    const int axes = onncc_views_collapse(batches, OUTPUT + 1, rank - 2);
    if (axes > X86_BATCH_AXES || !fits_scratch(p))
        return ONNCC_UNCHANGED;
    for (int role = 0; role <= OUTPUT; role++) {
        const onncc_view *v = &views[role];
        x86_matrices *m = matrices_of(p, role);
        if (role < OUTPUT && !(l.operands[role] = v->base))
            continue;
        if (role < OUTPUT)
            l.offsets[role] = v->offset;
        m->row = v->strides[v->rank - 2];
        m->column = has_dense_rows(v) ? 1 : v->strides[v->rank - 1];
        for (int axis = 0; axis < axes; axis++)
            p->batch[axis] = batches[role].dims[axis], m->batch[axis] = batches[role].strides[axis];
    }
    attribute_list list = {onncc_node_job(matmul)};
    put_fields(&list, product_fields, p, "");
    put_fields(&list, offset_fields, &l, "");
    onncc_builder_absorb(b, last);
    return replace(last, build_with(b, "x86.product", l.operands, ROLE_COUNT, &l.result, &list));
}

static onncc_view trace_rows(value *x, onncc_tracer how)
{
    onncc_view v = onncc_view_trace(x, how);
    return has_dense_rows(&v) ? v : onncc_view_dense(x);
}

onncc_outcome claim_products(onncc_job *job, onncc_node *node)
{
    (void)job;
    if (!onncc_node_is(node, "matmul") || !is_claimable(node))
        return ONNCC_UNCHANGED;
    onncc_view views[OUTPUT + 1] = {trace_rows(onncc_node_input(node, 0), (onncc_tracer){0}),
                                    onncc_view_trace(onncc_node_input(node, 1), (onncc_tracer){0})};
    return replace_with_product(onncc_builder_before(node), node, views, 0);
}

/* Attention */

typedef struct {
    onncc_builder *b;
    const onncc_type *shape; /* of the softmax */
    onncc_view masks[X86_MAX_MASKS];
    int mask_count;
    double scale;
} scoring;

static bool take_mask(scoring *s, const onncc_node *add, size_t side)
{
    onncc_view mask = onncc_view_trace(onncc_node_input(add, side), (onncc_tracer){0});
    onncc_view_broadcast(&mask, shape_of(result_type(add)));
    if (s->scale != 1 || s->mask_count == X86_MAX_MASKS ||
        !onncc_view_reshape(&mask, shape_of(s->shape)) || !has_dense_rows(&mask))
        return false;
    s->masks[s->mask_count++] = mask;
    return true;
}

/* Goes back from the softmax's input, through masks and then scales, to the product of queries and
 * keys. */
static const onncc_node *find_scores(scoring *s, const value *x, int depth)
{
    enum { MAX_DEPTH = 8 };
    const onncc_node *node = onncc_value_producer(x);
    if (!node || !onncc_value_only_user(x) || elements_of(x) != onncc_type_elements(s->shape) ||
        depth == MAX_DEPTH)
        return NULL;
    const onncc_node *found =
        onncc_node_is(node, "matmul") && onncc_type_equal(result_type(node), s->shape) ? node
                                                                                       : NULL;
    double scale = 1;
    const value *inner = onncc_node_is(node, "reshape") ? onncc_node_input(node, 0)
                                                        : onncc_node_scaled_operand(node, &scale);
    const scoring before = *s;
    s->scale *= scale;
    if (inner)
        found = find_scores(s, inner, depth + 1);
    for (size_t side = 0; !found && onncc_node_is(node, "add") && side < 2; side++) {
        *s = before;
        found = take_mask(s, node, 1 - side)
                    ? find_scores(s, onncc_node_input(node, side), depth + 1)
                    : NULL;
    }
    if (found)
        onncc_builder_absorb(s->b, node);
    return found;
}

/* matmul(x, weights) + biases, which nothing but one attention reads. */
typedef struct {
    const onncc_node *matmul, *add;
    value *biases;
} projection;

static bool read_projection(const onncc_view *v, projection *p)
{
    *p = (projection){onncc_value_producer(v->base), sole_producer(v->base, "add")};
    if (p->add) {
        const size_t side = onncc_value_data(onncc_node_input(p->add, 0)) != NULL;
        p->matmul = sole_producer(onncc_node_input(p->add, side), "matmul");
        p->biases = onncc_node_input(p->add, 1 - side);
    }
    return !v->is_shared && onncc_node_is(p->matmul, "matmul") &&
           onncc_value_data(onncc_node_input(p->matmul, 1)) &&
           input_type(p->matmul, 1)->rank == 2 &&
           (!p->biases || is_constant_row(p->biases, result_type(p->matmul)));
}

/* Projections of one tensor become one wider product, and `views` are traced again to there. */
static void merge_projections(onncc_node *before, value *const *heads, onncc_view *views)
{
    projection found[MASKS];
    value *weights[MASKS];
    value *biases[MASKS];
    int first = MASKS;
    while (first > 0 && read_projection(&views[first - 1], &found[first - 1]) &&
           onncc_node_input(found[first - 1].matmul, 0) ==
               onncc_node_input(found[VALUES].matmul, 0))
        first--;
    if (first >= VALUES)
        return;
    onncc_builder *b = onncc_builder_before(before);
    for (int i = first; i < MASKS; i++) {
        const int64_t width = last_dim(result_type(found[i].matmul));
        onncc_builder_absorb(b, found[i].matmul);
        weights[i] = onncc_node_input(found[i].matmul, 1);
        biases[i] =
            found[i].biases
                ? build_broadcast(b,
                                  onncc_build_reshape(b, found[i].biases,
                                                      ONNCC_INTS(elements_of(found[i].biases))),
                                  ONNCC_INTS(width))
                : build_vector(b, ONNCC_F32, width, NULL);
    }
    const size_t count = (size_t)(MASKS - first);
    value *merged = build_binary(b, "matmul", onncc_node_input(found[VALUES].matmul, 0),
                                 onncc_build(b, "concat", (onncc_values){count, weights + first},
                                             ONNCC_ATTRS(ONNCC_INT_ATTR("axis", 1))));
    merged = build_binary(b, "add", merged,
                          onncc_build(b, "concat", (onncc_values){count, biases + first},
                                      ONNCC_ATTRS(ONNCC_INT_ATTR("axis", 0))));
    for (int64_t i = first, start = 0; merged && i < MASKS; i++) {
        onncc_view part = onncc_view_dense(merged);
        part.offset = start;
        start += part.dims[part.rank - 1] = last_dim(result_type(found[i].matmul));
        views[i] = (i == LEFT ? trace_rows : onncc_view_trace)(
            heads[i], (onncc_tracer){i != VALUES, views[i].base, &part});
    }
}

onncc_outcome claim_attention(onncc_job *job, onncc_node *node)
{
    const onncc_node *softmax =
        onncc_node_is(node, "matmul") ? sole_producer(onncc_node_input(node, 0), "softmax") : NULL;
    if (!softmax || !onncc_option_bool(job, "fuse") || !is_claimable(node) ||
        onncc_node_int(softmax, "mask", 0) != (int64_t)1 << (result_type(softmax)->rank - 1))
        return ONNCC_UNCHANGED;
    scoring s = {onncc_builder_before(node), result_type(softmax), .scale = 1};
    const onncc_node *scores = find_scores(&s, onncc_node_input(softmax, 0), 0);
    if (!scores || !is_claimable(scores))
        return ONNCC_UNCHANGED;
    onncc_builder_absorb(s.b, softmax);
    value *const heads[] = {onncc_node_input(scores, 0), onncc_node_input(scores, 1),
                            onncc_node_input(node, 1)};
    onncc_view views[OUTPUT + 1] = {trace_rows(heads[LEFT], (onncc_tracer){true}),
                                    onncc_view_trace(heads[RIGHT], (onncc_tracer){true}),
                                    onncc_view_trace(heads[VALUES], (onncc_tracer){0}), s.masks[0],
                                    s.masks[1]};
    merge_projections(node, heads, views);
    replace_with_product(s.b, node, views, s.scale * views[LEFT].scale * views[RIGHT].scale);
    return ONNCC_CHANGED;
}
