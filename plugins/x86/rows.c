/* Layers that see a tensor as rows: x86.rows normalises each, x86.shuffle transposes or packs them,
 * and x86.join concatenates them. */
#include "target.h"

static int axis_attribute(const onncc_node *node, const char *name)
{
    int64_t axis = onncc_node_int(node, name, -1);
    return axis >= 0 && axis <= input_type(node, 0)->rank ? (int)axis : -1;
}

/* x86.rows {axis, softmax, epsilon}: a row is everything from the axis on. */

static const char *infer_rows(const onncc_node *node, onncc_type *result)
{
    *result = *input_type(node, 0);
    return has_plain_inputs(node) && axis_attribute(node, "axis") >= 0 ? NULL : MISFIT;
}

static void emit_rows(onncc_writer *w, const onncc_node *node)
{
    const onncc_type *type = result_type(node);
    int axis = axis_attribute(node, "axis");
    onncc_write_line(w, "x86_run_rows(%s, &(x86_rows){%s, %lld, %lld, %s, %s, %s});",
                     onncc_write_state(w),
                     onncc_node_int(node, "softmax", 0) ? "X86_SOFTMAX" : "X86_STANDARDISE",
                     (long long)product(type, 0, axis), (long long)product(type, axis, type->rank),
                     onncc_write_real(w, (float)onncc_node_real(node, "epsilon", 0)),
                     input_address(w, node, 0), result_address(w, node));
}

const onncc_op_def rows_op = {sizeof(onncc_op_def), "x86.rows",       1, 1,
                              infer_rows,           .emit = emit_rows};

static value *normalise(const onncc_node *node, onncc_builder *b)
{
    int64_t mask = onncc_node_int(node, "mask", 0);
    int axis = mask ? __builtin_ctzll((uint64_t)mask) : 0;
    if (mask != ((int64_t)1 << input_type(node, 0)->rank) - ((int64_t)1 << axis))
        return NULL;
    return onncc_build(
        b, "x86.rows", ONNCC_VALUES(onncc_node_input(node, 0)),
        ONNCC_ATTRS(ONNCC_INT_ATTR("axis", axis),
                    ONNCC_INT_ATTR("softmax", onncc_node_is(node, "softmax")),
                    ONNCC_REAL_ATTR("epsilon", onncc_node_real(node, "epsilon", 0))));
}

/* x86.shuffle {rows, columns, cell, pack}: the first axis of each. It swaps rows and columns, or
 * packs the columns in panels. */

static const char *infer_shuffle(const onncc_node *node, onncc_type *result)
{
    const onncc_type *type = input_type(node, 0);
    int rows = axis_attribute(node, "rows");
    int columns = axis_attribute(node, "columns");
    int cell = axis_attribute(node, "cell");
    bool packs = onncc_node_int(node, "pack", 0);
    if (!has_plain_inputs(node) || rows < 0 || columns <= rows || cell <= columns ||
        (packs && (columns + 1 != cell || cell != type->rank)))
        return MISFIT;
    *result = *type;
    for (int axis = rows; !packs && axis < cell; axis++)
        result->dims[axis] = type->dims[rows + (axis - rows + columns - rows) % (cell - rows)];
    if (packs)
        result->dims[columns] = padded_to_panels(type->dims[columns]);
    return NULL;
}

static void emit_shuffle(onncc_writer *w, const onncc_node *node)
{
    const onncc_type *type = input_type(node, 0);
    int rows = axis_attribute(node, "rows");
    int columns = axis_attribute(node, "columns");
    int cell = axis_attribute(node, "cell");
    onncc_write_line(
        w, "x86_run_shuffle(%s, &(x86_shuffle){%s, %lld, %lld, %lld, %lld, %s, %s});",
        onncc_write_state(w), onncc_node_int(node, "pack", 0) ? "X86_PACK" : "X86_TRANSPOSE",
        (long long)product(type, 0, rows), (long long)product(type, rows, columns),
        (long long)product(type, columns, cell), (long long)product(type, cell, type->rank),
        input_address(w, node, 0), result_address(w, node));
}

const onncc_op_def shuffle_op = {sizeof(onncc_op_def), "x86.shuffle",       1, 1,
                                 infer_shuffle,        .emit = emit_shuffle};

static value *shuffle(onncc_builder *b, value *x, int64_t rows, int64_t columns, int64_t cell,
                      bool pack)
{
    return onncc_build(b, "x86.shuffle", ONNCC_VALUES(x),
                       ONNCC_ATTRS(ONNCC_INT_ATTR("rows", rows), ONNCC_INT_ATTR("columns", columns),
                                   ONNCC_INT_ATTR("cell", cell), ONNCC_INT_ATTR("pack", pack)));
}

value *pack_at_run_time(onncc_builder *b, value *matrices)
{
    int rank = matrices ? onncc_value_type(matrices)->rank : 0;
    return shuffle(b, matrices, rank - 2, rank - 1, rank, true);
}

/* Takes the transposes that swap two neighbouring runs of axes. */
static value *transpose(const onncc_node *node, onncc_builder *b)
{
    onncc_ints order = onncc_node_ints(node, "order");
    int64_t rows = 0;
    int64_t cell = (int64_t)order.count;
    while (rows < cell && order.items[rows] == rows)
        rows++;
    while (rows < cell && order.items[cell - 1] == cell - 1)
        cell--;
    for (int64_t axis = rows; axis < cell; axis++)
        if (order.items[axis] != rows + (axis - rows + order.items[rows] - rows) % (cell - rows))
            return NULL;
    return rows < cell ? shuffle(b, onncc_node_input(node, 0), rows, order.items[rows], cell, false)
                       : NULL;
}

/* x86.join {axis} */

static const char *infer_join(const onncc_node *node, onncc_type *result)
{
    int axis = axis_attribute(node, "axis");
    *result = *input_type(node, 0);
    if (!has_plain_inputs(node) || axis < 0 || axis == result->rank)
        return MISFIT;
    for (size_t i = 1; i < onncc_node_input_count(node); i++) {
        onncc_type part = *input_type(node, i);
        part.dims[axis] = result->dims[axis] += part.dims[axis];
        if (!onncc_type_equal(&part, result))
            return MISFIT;
    }
    return NULL;
}

static void emit_join(onncc_writer *w, const onncc_node *node)
{
    size_t count = onncc_node_input_count(node);
    int axis = axis_attribute(node, "axis");
    onncc_write_line(w, "static const ptrdiff_t widths[] = {");
    for (size_t i = 0; i < count; i++)
        onncc_write_line(w, "    %lld,",
                         (long long)product(input_type(node, i), axis, result_type(node)->rank));
    onncc_write_line(w, "};");
    onncc_write_line(w, "const float *const parts[] = {");
    for (size_t i = 0; i < count; i++)
        onncc_write_line(w, "    %s,", input_address(w, node, i));
    onncc_write_line(w, "};");
    onncc_write_line(w, "x86_run_join(%s, &(x86_join){%lld, %zu, parts, widths, %s});",
                     onncc_write_state(w), (long long)product(result_type(node), 0, axis), count,
                     result_address(w, node));
}

const onncc_op_def join_op = {sizeof(onncc_op_def), "x86.join",       1, SIZE_MAX,
                              infer_join,           .emit = emit_join};

static value *join(const onncc_node *node, onncc_builder *b)
{
    size_t count = onncc_node_input_count(node);
    value **parts = onncc_alloc(onncc_node_job(node), count, sizeof(value *));
    for (size_t i = 0; i < count; i++)
        parts[i] = onncc_node_input(node, i);
    return onncc_build(b, "x86.join", (onncc_values){count, parts},
                       ONNCC_ATTRS(ONNCC_INT_ATTR("axis", onncc_node_int(node, "axis", 0))));
}

onncc_outcome claim_rows(onncc_job *job, onncc_node *node)
{
    (void)job;
    static const struct {
        const char *op;
        value *(*build)(const onncc_node *node, onncc_builder *b);
    } rules[] = {{"softmax", normalise},
                 {"standardise", normalise},
                 {"transpose", transpose},
                 {"concat", join}};
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (onncc_node_is(node, rules[i].op) && is_claimable(node))
            return replace(node, rules[i].build(node, onncc_builder_before(node)));
    return ONNCC_UNCHANGED;
}
