/* x86.resample(x, sources, [weights]): one axis of a Resize, or any gather of constant indices. */
#include "fields.h"

enum { INPUT, SOURCES, WEIGHTS, ROLE_COUNT };

static const field resample_fields[] = {FIELD(x86_resampling, "sizes", outer, SIZES, 5), {0}};

static const char *infer(const onncc_node *node, onncc_type *result)
{
    x86_resampling r = {0};
    value *operands[ROLE_COUNT];
    if (!get_operands(node, operands, ROLE_COUNT, result) ||
        !get_fields(node, resample_fields, &r, "") || !operands[SOURCES])
        return MISFIT;
    const double lines = r.outer > 0 && r.columns > 0 ? (double)r.outer * (double)r.columns : 0;
    const int32_t *sources =
        dtype_of(operands[SOURCES]) == ONNCC_I32 ? onncc_value_data(operands[SOURCES]) : NULL;
    bool fits = sources && dtype_of(operands[INPUT]) == ONNCC_F32 && result->dtype == ONNCC_F32 &&
                r.taps > 0 &&
                lines * (double)r.source_rows == (double)elements_of(operands[INPUT]) &&
                lines * (double)r.rows == (double)onncc_type_elements(result) &&
                (double)r.rows * (double)r.taps == (double)elements_of(operands[SOURCES]) &&
                (!operands[WEIGHTS] || (dtype_of(operands[WEIGHTS]) == ONNCC_F32 &&
                                        elements_of(operands[WEIGHTS]) == r.rows * r.taps));
    for (ptrdiff_t i = 0; fits && i < r.rows * r.taps; i++)
        fits = sources[i] >= 0 && sources[i] < r.source_rows;
    return fits ? NULL : MISFIT;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    x86_resampling r = {0};
    get_fields(node, resample_fields, &r, "");
    onncc_write_needs(w, FLOAT_FILES " layers.c");
    onncc_write_line(w, "const x86_resampling layer = {");
    write_fields(w, job, resample_fields, &r);
    onncc_write_line(w, "    .input = %s, .output = %s,",
                     address_of(w, job, onncc_node_input(node, INPUT), 0),
                     address_of(w, job, result_of(node), 0));
    onncc_write_line(w, "    .sources = %s, .weights = %s};",
                     address_of(w, job, onncc_node_input(node, SOURCES), 0),
                     address_of(w, job, onncc_node_input(node, WEIGHTS), 0));
    onncc_write_line(w, "x86_run_resampling(%s, &layer);", onncc_write_state(w));
}

const onncc_op_def resample_op = {sizeof(onncc_op_def), "x86.resample", 2,
                                  ROLE_COUNT,           infer,          .emit = emit};

/* An index that is out of range is left for the portable kernel to report when it runs. */
onncc_outcome claim_resampling(onncc_job *job, onncc_node *node)
{
    const bool gathers = onncc_node_is(node, "gather");
    if (!(gathers || onncc_node_is(node, "resample")) || result_type(node)->dtype != ONNCC_F32 ||
        !elements_of(result_of(node)))
        return ONNCC_UNCHANGED;
    const onncc_type *type = input_type(node, INPUT);
    const int axis = (int)onncc_node_int(node, "axis", 0);
    const int64_t *indices = input_type(node, SOURCES)->dtype == ONNCC_I64
                                 ? onncc_value_data(onncc_node_input(node, SOURCES))
                                 : NULL;
    const int64_t count = elements_of(onncc_node_input(node, SOURCES));
    if (!indices || count < 2 || type->dims[axis] > INT32_MAX)
        return ONNCC_UNCHANGED;
    x86_resampling r = {elements_between(type, 0, axis), 0,
                        elements_between(type, axis + 1, type->rank), type->dims[axis],
                        gathers ? 1 : last_dim(input_type(node, SOURCES))};
    r.rows = count / r.taps;
    onncc_builder *b = onncc_builder_before(node);
    int32_t *sources = NULL;
    value *operands[ROLE_COUNT] = {onncc_node_input(node, INPUT),
                                   build_vector(b, ONNCC_I32, count, &sources)};
    for (int64_t i = 0; i < count; i++) {
        if (!sources || indices[i] >= r.source_rows || indices[i] < (gathers ? -r.source_rows : 0))
            return ONNCC_UNCHANGED;
        sources[i] = (int32_t)(indices[i] < 0 ? indices[i] + r.source_rows : indices[i]);
    }
    if (!gathers)
        operands[WEIGHTS] = build_cast_to_f32(b, onncc_node_input(node, WEIGHTS));
    attribute_list list = {job};
    put_fields(&list, resample_fields, &r, "");
    return replace(node,
                   build_with(b, "x86.resample", operands, ROLE_COUNT, result_type(node), &list));
}
