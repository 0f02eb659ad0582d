/* x86.rows(x, [scales, shifts]): softmax, layer normalisation and reductions. */
#include "fields.h"

enum { INPUT, SCALES, SHIFTS, ROLE_COUNT };

static const choice kinds[] = {{"softmax", "X86_SOFTMAX"},    {"standardise", "X86_STANDARDISE"},
                               {"reduce_add", "X86_SUM"},     {"reduce_mean", "X86_MEAN"},
                               {"reduce_max", "X86_LARGEST"}, {"reduce_min", "X86_LEAST"}};

static const field rows_fields[] = {CHOICE_FIELD(x86_rows, "kind", kind, kinds),
                                    FIELD(x86_rows, "along_rows", along_rows, WORDS, 1),
                                    FIELD(x86_rows, "sizes", outer, SIZES, 3),
                                    FIELD(x86_rows, "epsilon", epsilon, REAL, 1),
                                    {0}};

/* The elements at the start of x that it leaves out. */
static int64_t skipped(const onncc_node *node)
{
    return onncc_node_int(node, "skipped", 0);
}

static const char *infer(const onncc_node *node, onncc_type *result)
{
    x86_rows r = {0};
    value *operands[ROLE_COUNT];
    if (!has_plain_inputs(node) || !get_operands(node, operands, ROLE_COUNT, result) ||
        !get_fields(node, rows_fields, &r, "") || r.outer < 1 || r.rows < 1 || skipped(node) < 0 ||
        (double)skipped(node) + (double)r.outer * (double)r.rows * (double)r.columns !=
            (double)elements_of(operands[INPUT]))
        return MISFIT;
    const bool normalises = r.kind <= X86_STANDARDISE;
    const int64_t kept =
        r.outer * (r.along_rows ? r.rows : 1) * (normalises || !r.along_rows ? r.columns : 1);
    return result->dtype == ONNCC_F32 && onncc_type_elements(result) == kept &&
                   (r.along_rows || !normalises) &&
                   elements_of(operands[SCALES]) == elements_of(operands[SHIFTS]) &&
                   (!operands[SCALES] || elements_of(operands[SCALES]) == r.columns)
               ? NULL
               : MISFIT;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    x86_rows r = {0};
    get_fields(node, rows_fields, &r, "");
    onncc_write_needs(w, FLOAT_FILES " layers.c");
    onncc_write_line(w, "const x86_rows layer = {");
    write_fields(w, job, rows_fields, &r);
    onncc_write_line(w, "    .input = %s, .output = %s,",
                     address_of(w, job, onncc_node_input(node, INPUT), skipped(node)),
                     address_of(w, job, result_of(node), 0));
    onncc_write_line(w, "    .scales = %s, .shifts = %s};",
                     address_of(w, job, onncc_node_input(node, SCALES), 0),
                     address_of(w, job, onncc_node_input(node, SHIFTS), 0));
    onncc_write_line(w, "x86_run_rows(%s, &layer);", onncc_write_state(w));
}

static bool overwrites(const onncc_node *node, size_t input)
{
    return input == INPUT && !skipped(node);
}

const onncc_op_def rows_op = {
    sizeof(onncc_op_def), "x86.rows", 1, ROLE_COUNT, infer, .emit = emit, .overwrites = overwrites};

static value *build_rows(onncc_builder *b, onncc_job *job, const x86_rows *r,
                         value *const *operands, const onncc_type *result)
{
    attribute_list list = {job};
    put_fields(&list, rows_fields, r, "");
    return build_with(b, "x86.rows", operands, ROLE_COUNT, result, &list);
}

/* Of the last run of the mask's axes, which is then taken out of it. Axes of length 1 join any run.
 * `type` becomes that of the reduced tensor. */
static x86_rows take_last_run(int64_t *mask, onncc_type *type, x86_summary kind)
{
    int end = type->rank;
    while (end > 0 && !(*mask >> (end - 1) & 1))
        end--;
    int first = end;
    while (first > 0 && (*mask >> (first - 1) & 1 || type->dims[first - 1] == 1))
        first--;
    const int64_t sizes[] = {elements_between(type, 0, first), elements_between(type, first, end),
                             elements_between(type, end, type->rank)};
    *mask &= ((int64_t)1 << first) - 1;
    for (int axis = first; axis < end; axis++)
        type->dims[axis] = 1;
    return sizes[2] == 1 ? (x86_rows){kind, 1, 1, sizes[0], sizes[1]}
                         : (x86_rows){kind, 0, sizes[0], sizes[1], sizes[2]};
}

/* If an `op` with a constant for each column is all that reads `*last`, moves on to that node and
 * returns the constant. */
static value *take_next(onncc_builder *b, onncc_node **last, const char *op, int64_t columns)
{
    onncc_node *user = onncc_value_only_user(result_of(*last));
    if (!onncc_node_is(user, op))
        return NULL;
    value *row = onncc_node_input(user, onncc_node_input(user, 0) == result_of(*last));
    if (!is_constant_row(row, result_type(*last)) || elements_of(row) != columns)
        return NULL;
    onncc_builder_absorb(b, *last = user);
    return row;
}

static onncc_outcome normalise(onncc_job *job, onncc_node *node, x86_summary kind)
{
    int64_t mask = onncc_node_int(node, "mask", 0);
    onncc_type reduced = *input_type(node, 0);
    x86_rows r = take_last_run(&mask, &reduced, kind);
    if (mask || !r.along_rows)
        return ONNCC_UNCHANGED;
    r.epsilon = (float)onncc_node_real(node, "epsilon", 0);
    onncc_builder *b = onncc_builder_before(node);
    onncc_node *last = node;
    value *operands[ROLE_COUNT] = {onncc_node_input(node, 0)};
    if (kind == X86_STANDARDISE && onncc_option_bool(job, "fuse") &&
        (operands[SCALES] = take_next(b, &last, "mul", r.columns)) &&
        !(operands[SHIFTS] = take_next(b, &last, "add", r.columns)))
        operands[SHIFTS] = build_vector(b, ONNCC_F32, r.columns, NULL);
    return replace(last, build_rows(b, job, &r, operands, result_type(node)));
}

/* A few columns are combined element-wise, since a row must fill a vector to pay. */
static value *combine_columns(onncc_builder *b, value *x, const x86_rows *r,
                              const onncc_type *result)
{
    const char *op = r->kind == X86_SUM ? "add" : r->kind == X86_LARGEST ? "max" : "min";
    x = onncc_build_reshape(b, x, ONNCC_INTS(r->rows, r->columns));
    value *total = build_stretch(b, x, 1, 0, 1);
    for (int64_t column = 1; column < r->columns; column++)
        total = build_binary(b, op, total, build_stretch(b, x, 1, column, 1));
    return onncc_build_reshape(b, total, shape_of(result));
}

static onncc_outcome reduce(onncc_job *job, onncc_node *node, x86_summary kind)
{
    enum { FEW = 4 };
    onncc_builder *b = onncc_builder_before(node);
    onncc_type type = *input_type(node, 0);
    value *x = onncc_node_input(node, 0);
    for (int64_t mask = onncc_node_int(node, "mask", 0); mask;) {
        x86_rows r = take_last_run(&mask, &type, kind);
        x = r.along_rows && r.columns <= FEW && kind != X86_MEAN
                ? combine_columns(b, x, &r, &type)
                : build_rows(b, job, &r, (value *[ROLE_COUNT]){x}, &type);
    }
    return replace(node, x);
}

onncc_outcome claim_rows(onncc_job *job, onncc_node *node)
{
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        if (onncc_node_is(node, kinds[kind].attribute) && is_claimable(node))
            return (kind <= X86_STANDARDISE ? normalise : reduce)(job, node, (x86_summary)kind);
    return ONNCC_UNCHANGED;
}

/* The squeeze of squeeze-and-excite is left with a mean for each row, in place of the image. */
onncc_outcome fuse_squeeze(onncc_job *job, onncc_node *node)
{
    x86_rows r = {0};
    if (!onncc_node_is(node, "x86.rows") || !onncc_option_bool(job, "fuse") ||
        !get_fields(node, rows_fields, &r, "") || r.kind != X86_MEAN || r.along_rows)
        return ONNCC_UNCHANGED;
    value *both = take_row_means(onncc_node_input(node, INPUT), r.outer, r.rows, r.columns);
    if (!both)
        return ONNCC_UNCHANGED;
    const int64_t pixels = r.outer * r.rows;
    attribute_list list = {job, 1, {ONNCC_INT_ATTR("skipped", pixels * r.columns)}};
    r.rows = (elements_of(both) / r.columns - pixels) / r.outer;
    put_fields(&list, rows_fields, &r, "");
    onncc_stat_add(job, "fused_squeezes", 1);
    return replace(node, build_with(onncc_builder_before(node), "x86.rows", &both, 1,
                                    result_type(node), &list));
}
