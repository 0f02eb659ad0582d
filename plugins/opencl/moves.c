/* Layers that read neighbours or other places along an axis, and that no view can express. */
#include "target.h"

enum { MAX_PARTS = 16 };

/* Concatenation */

/* A panel divides every part's run, so no vector has elements of two parts. */
static value *join_few(onncc_builder *b, onncc_job *job, onncc_values parts, int axis)
{
    onncc_type result = *onncc_value_type(parts.items[0]);
    const int64_t inner = elements_between(&result, axis + 1, result.rank);
    int64_t panel = OPENCL_MAX_LANES;
    result.dims[axis] = 0;
    for (size_t i = 0; i < parts.count; i++) {
        result.dims[axis] += onncc_value_type(parts.items[i])->dims[axis];
        panel = common_divisor(panel, onncc_value_type(parts.items[i])->dims[axis] * inner);
    }
    kernel k = start_kernel(job, OPENCL_MAP, &result, result.dims[axis] * inner);
    k.panel = panel;
    const char *choice = "";
    for (long long i = 0, start = 0; i < (long long)parts.count; i++) {
        const long long run = onncc_value_type(parts.items[i])->dims[axis] * inner;
        const char *load = onncc_format(job, "LOAD(%s + ((row) * %lld + (column) - %lld))",
                                        add_operand(&k, parts.items[i]), run, start);
        start += run;
        choice = start == k.columns
                     ? onncc_format(job, "%s%s", choice, load)
                     : onncc_format(job, "%s(column) < %lld ? %s : ", choice, start, load);
    }
    onncc_text_add(&k.definitions, "#define SOURCE(row, column) FROM_%s(%s)\n",
                   element_of(result.dtype)->name, choice);
    return build_kernel(b, &k);
}

static value *join(onncc_builder *b, onncc_job *job, onncc_values parts, int axis)
{
    if (parts.count <= MAX_PARTS)
        return parts.count == 1 ? parts.items[0] : join_few(b, job, parts, axis);
    const size_t share = (parts.count + MAX_PARTS - 1) / MAX_PARTS;
    value *joined[MAX_PARTS];
    size_t count = 0;
    for (size_t first = 0; first < parts.count; first += share) {
        const size_t rest = parts.count - first;
        joined[count] =
            join(b, job, (onncc_values){rest < share ? rest : share, parts.items + first}, axis);
        if (!joined[count++])
            return NULL;
    }
    return join_few(b, job, (onncc_values){count, joined}, axis);
}

static value *build_concat(onncc_builder *b, const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    value **parts = onncc_alloc(job, onncc_node_input_count(node), sizeof(value *));
    size_t count = 0;
    for (size_t i = 0; i < onncc_node_input_count(node); i++)
        if (elements_of(onncc_node_input(node, i)))
            parts[count++] = onncc_node_input(node, i);
    return count ? join(b, job, (onncc_values){count, parts}, (int)onncc_node_int(node, "axis", 0))
                 : NULL;
}

/* Windows of one tap, and of squares */

/* Three axes at a time, from the last one that is padded. */
static value *build_pad(onncc_builder *b, const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    value *x = onncc_node_input(node, 0);
    const value *fill = onncc_node_input(node, 1);
    if (!onncc_value_data(fill) || !elements_of(x))
        return NULL;
    onncc_type type = *onncc_value_type(x);
    for (int last = type.rank - 1; last >= 0; last--) {
        if (type.dims[last] == result_type(node)->dims[last])
            continue;
        window w = plain_window();
        for (int axis = last; axis >= 0 && axis > last - SPATIAL_AXES; axis--) {
            const int64_t padded = result_type(node)->dims[axis];
            w.axes[SPATIAL_AXES - 1 - (last - axis)] =
                (window_axis){type.dims[axis], padded, 1, 1, 1, list_item(node, "before", axis)};
            type.dims[axis] = padded;
        }
        x = build_window(b,
                         start_window(job, &w, &type, elements_between(&type, last + 1, type.rank)),
                         x, literal_text(job, fill), "term");
    }
    return x;
}

static value *build_channel_squares(onncc_builder *b, const onncc_node *node)
{
    const onncc_type *type = result_type(node);
    const int64_t before = onncc_node_int(node, "before", 0);
    window w = plain_window();
    w.axes[2] = (window_axis){
        type->dims[1], type->dims[1], before + 1 + onncc_node_int(node, "after", 0), 1, 1, before};
    if (!window_fits(&w))
        return NULL;
    return build_window(
        b, start_window(onncc_node_job(node), &w, type, elements_between(type, 2, type->rank)),
        onncc_node_input(node, 0), "0", "sum + term * term");
}

/* Tables of rows */

/* NULL if one is out of range, or is not known yet: only the host can report that. */
static value *build_sources(onncc_builder *b, const value *indices, int64_t length, bool wraps)
{
    int32_t *sources = NULL;
    value *table = onncc_value_data(indices) && elements_of(indices) <= MAX_ELEMENTS
                       ? build_vector(b, ONNCC_I32, elements_of(indices), &sources)
                       : NULL;
    for (int64_t i = 0; table && i < elements_of(indices); i++) {
        const double index = onncc_value_element(indices, i);
        if (index < (wraps ? (double)-length : 0) || index >= (double)length)
            return NULL;
        sources[i] = (int32_t)(index < 0 ? index + (double)length : index);
    }
    return table;
}

static value *build_resampling(onncc_builder *b, const onncc_node *node)
{
    const bool is_weighted = onncc_node_is(node, "resample");
    const onncc_type *input = input_type(node, 0);
    const int axis = (int)onncc_node_int(node, "axis", 0);
    value *sources = build_sources(b, onncc_node_input(node, 1), input->dims[axis], !is_weighted);
    if (!sources || !elements_of(sources) || !suits_device(onncc_node_input(node, 0)) ||
        (is_weighted &&
         (input->dtype != ONNCC_F32 || !onncc_value_data(onncc_node_input(node, 2)))))
        return NULL;
    kernel k = start_kernel(onncc_node_job(node), OPENCL_RESAMPLE, result_type(node),
                            elements_between(input, axis + 1, input->rank));
    k.planes = elements_between(input, 0, axis);
    k.rows /= k.planes;
    add_input(&k, onncc_node_input(node, 0), 0);
    add_operand(&k, sources);
    if (is_weighted)
        add_operand(&k, build_cast_to_f32(b, onncc_node_input(node, 2)));
    define_number(&k, "IS_WEIGHTED", is_weighted);
    define_number(&k, "INPUT_ROWS", input->dims[axis]);
    define_number(&k, "TAPS", elements_of(sources) / k.rows);
    return build_kernel(b, &k);
}

onncc_outcome claim_moves(onncc_job *job, onncc_node *node)
{
    (void)job;
    static const struct {
        const char *op;
        value *(*build)(onncc_builder *b, const onncc_node *node);
    } moves[] = {{"concat", build_concat},
                 {"pad", build_pad},
                 {"channel_squares", build_channel_squares},
                 {"gather", build_resampling},
                 {"resample", build_resampling}};
    for (size_t i = 0; i < COUNT_OF(moves); i++)
        if (onncc_node_is(node, moves[i].op) && !onncc_node_is_view(node) &&
            suits_device(result_of(node)))
            return replace(node, moves[i].build(onncc_builder_before(node), node));
    return ONNCC_UNCHANGED;
}
