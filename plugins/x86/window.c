#include "window.h"

#include <math.h>
#include <string.h>

static const choice methods[] = {
    {"direct", "X86_DIRECT"},         {"winograd_2", "X86_WINOGRAD_2"},
    {"winograd_4", "X86_WINOGRAD_4"}, {"depthwise", "X86_DEPTHWISE"},
    {"max_pool", "X86_MAX_POOL"},     {"sum_pool", "X86_SUM_POOL"},
    {"avg_pool", "X86_AVG_POOL"},
};
static const choice functions[] = FUNCTION_CHOICES;

static const field stage_fields[] = {
    CHOICE_FIELD(x86_window, "method", method, methods),
    FIELD(x86_window, "sizes", batch, SIZES, 4),
    BRACED_FIELD(x86_window, "y", y, SIZES, 8),
    BRACED_FIELD(x86_window, "x", x, SIZES, 8),
    FIELD(x86_window, "pitches", input_pitch, SIZES, 3),
    FIELD(x86_window, "scaled", prologue.is_scaled, WORDS, 2),
    FIELD(x86_window, "scaled_min", prologue.min, REAL, 1),
    FIELD(x86_window, "scaled_max", prologue.max, REAL, 1),
    FIELD(x86_window, "encoding", prologue.flip, WORDS, 2),
    CHOICE_FIELD(x86_window, "activation", finish.activation.function, functions),
    FIELD(x86_window, "first", finish.activation.first, REAL, 1),
    FIELD(x86_window, "second", finish.activation.second, REAL, 1),
    FIELD(x86_window, "cell", finish.cell, WORDS, 2),
    BRACED_FIELD(x86_window, "narrowing", finish.narrowing, WORDS, 4),
    ADDITION_FIELDS(x86_window, finish.addition),
    FIELD(x86_window, "averages_rows", averages_rows, WORDS, 1),
    {0},
};
static const field piece_fields[] = {FIELD(x86_window, "", chunk, SIZES, 4), {0}};
static const field layer_fields[] = {FIELD(layer, "stages", stage_count, SIZES, 1),
                                     FIELD(layer, "offsets", image_offset, SIZES, 3),
                                     {0}};
static const char *const suffixes[X86_MAX_STAGES] = {"", "_1", "_2", "_3"};

value *build_layer(onncc_builder *b, const layer *l)
{
    attribute_list list = {l->job, 1, {ONNCC_INT_ATTR("macs", l->macs)}};
    put_fields(&list, layer_fields, l, "");
    for (int i = 0; i < l->stage_count; i++) {
        if (!l->operands[TABLES + 2 * i] ||
            (l->stages[i].method <= X86_DEPTHWISE && !l->operands[WEIGHTS + 2 * i]))
            return NULL; /* one was too large, which has been reported */
        put_fields(&list, stage_fields, &l->stages[i], suffixes[i]);
    }
    return build_with(b, "x86.window", l->operands, ROLE_COUNT, &l->result, &list);
}

bool read_layer(const onncc_node *node, layer *l)
{
    if (!onncc_node_is(node, "x86.window"))
        return false;
    *l = (layer){onncc_node_job(node), .macs = onncc_node_int(node, "macs", 0)};
    bool valid = get_operands(node, l->operands, ROLE_COUNT, &l->result) &&
                 get_fields(node, layer_fields, l, "") && l->stage_count >= 1 &&
                 l->stage_count <= X86_MAX_STAGES;
    for (int i = 0; valid && i < l->stage_count; i++)
        valid = get_fields(node, stage_fields, &l->stages[i], suffixes[i]);
    return valid;
}

ptrdiff_t weight_index(const x86_window *stage, int cell, ptrdiff_t filter, ptrdiff_t step)
{
    ptrdiff_t chunk =
        stage->method == X86_DEPTHWISE ? stage->filters : x86_chunk_for(stage->filters);
    ptrdiff_t own = filter % stage->filters;
    ptrdiff_t first = own / chunk * chunk;
    return x86_chunk_start(stage, cell, filter / stage->filters, first) +
           step * x86_round_up(x86_min(chunk, stage->filters - first), X86_PANEL) + own - first;
}

void *renew_tables(onncc_builder *b, layer *l, int planes)
{
    const value *old = l->operands[TABLES];
    void *words = NULL;
    l->operands[TABLES] = build_vector(b, input_cell(l) == 1 ? ONNCC_I32 : ONNCC_F32,
                                       planes * x86_table_plane(l->stages), &words);
    if (words && old)
        memcpy(words, onncc_value_data(old), (size_t)x86_table_plane(l->stages) * X86_WORD);
    return words;
}

/* The shape rule, which holds IR text to what the runtime can take */

static bool is_sound(const x86_axis *axis)
{
    return axis->input > 0 && axis->output > 0 && axis->taps > 0 && axis->stride > 0 &&
           axis->dilation > 0 && axis->before >= 0 && axis->counted_before >= 0 &&
           axis->counted_after >= 0 &&
           (double)axis->output * (double)axis->stride +
                   (double)axis->taps * (double)axis->dilation <
               0x1p40;
}

static bool is_constant_words(const value *x, int64_t count)
{
    return x && onncc_value_data(x) &&
           (int64_t)onncc_type_bytes(onncc_value_type(x)) == count * X86_WORD;
}

static bool stage_fits(const layer *l, int number)
{
    const x86_window *s = &l->stages[number];
    const int cell = input_cell(l);
    const double filters = (double)s->groups * (double)s->filters;
    if (!is_sound(&s->y) || !is_sound(&s->x) ||
        x86_min(x86_min(s->batch, s->groups), x86_min(s->channels, s->filters)) < 1 ||
        filters * (double)s->channels * (double)s->y.taps * (double)s->x.taps > 0x1p56 ||
        filters * (double)s->batch * (double)s->y.output * (double)s->x.output > (double)MAX_SIZE)
        return false;
    const bool is_3x3 = s->y.taps == 3 && s->x.taps == 3 && s->y.stride == 1 && s->x.stride == 1 &&
                        s->y.dilation == 1 && s->x.dilation == 1;
    return (!s->averages_rows || (can_average_rows(l) && number == l->stage_count - 1)) &&
           (s->method < X86_DEPTHWISE || (s->groups == 1 && s->channels == s->filters)) &&
           (!x86_tile_size(s) || (is_3x3 && cell == X86_WORD && l->stage_count == 1)) &&
           (s->method == X86_DIRECT && number == 0 ? s->input_pitch || !s->prologue.is_scaled
                                                   : s->input_pitch && !s->prologue.is_scaled) &&
           (s->method > X86_DEPTHWISE ||
            is_constant_words(l->operands[WEIGHTS + 2 * number], weight_words(s, cell))) &&
           is_constant_words(l->operands[TABLES + 2 * number],
                             (s->finish.rescales ? X86_PLANES : 1) * x86_table_plane(s));
}

static bool follows(const x86_window *s, const x86_window *before, int cell)
{
    return (s->method >= X86_DEPTHWISE || is_pointwise(s)) && s->batch == before->batch &&
           s->y.input == before->y.output && s->x.input == before->x.output &&
           all_channels(s) == all_filters(before) && s->input_pitch == all_channels(s) &&
           before->output_pitch == s->input_pitch && before->finish.cell == cell;
}

static bool ends_fit(layer *l)
{
    const x86_window *first = l->stages;
    const x86_window *last = last_stage(l);
    const ptrdiff_t inputs[] = {first->batch, first->y.input, first->x.input, all_channels(first)};
    const ptrdiff_t outputs[] = {output_pixels(last) +
                                     (last->averages_rows ? last->batch * last->y.output : 0),
                                 all_filters(last)};
    const ptrdiff_t pitch = first->input_pitch ? first->input_pitch : all_channels(first);
    if (pitch < 1 || (double)inputs[1] * (double)inputs[2] * (double)pitch > 0x1p50 ||
        last->finish.cell != cell_of(l->result.dtype))
        return false;
    const value *residual = l->operands[RESIDUAL];
    return covers(elements_of(l->operands[IMAGE]), l->image_offset, 4, inputs,
                  (ptrdiff_t[]){inputs[1] * inputs[2] * pitch, inputs[2] * pitch, pitch, 1}) &&
           covers(onncc_type_elements(&l->result), l->output_offset, 2, outputs,
                  (ptrdiff_t[]){last->output_pitch, 1}) &&
           (!residual ||
            (cell_of(dtype_of(residual)) == input_cell(l) && last->finish.cell == input_cell(l) &&
             covers(elements_of(residual), l->residual_offset, 2, outputs,
                    (ptrdiff_t[]){last->residual_pitch, 1}))) &&
           (!l->operands[WHOLE] ||
            onncc_type_equal(onncc_value_type(l->operands[WHOLE]), &l->result)) &&
           (!first->prologue.is_scaled ||
            (elements_of(l->operands[SCALES]) ==
                 inputs[3] * (first->prologue.has_scales_per_image ? first->batch : 1) &&
             dtype_of(l->operands[SCALES]) == ONNCC_F32 &&
             is_constant_words(l->operands[SHIFTS], inputs[3])));
}

static const char *infer(const onncc_node *node, onncc_type *result)
{
    layer l;
    if (!read_layer(node, &l))
        return MISFIT;
    *result = l.result;
    bool fits = dtype_of(l.operands[IMAGE]) == ONNCC_F32 ? result->dtype == ONNCC_F32
                                                         : is_byte(dtype_of(l.operands[IMAGE]));
    for (int i = 0; fits && i < l.stage_count; i++)
        fits = stage_fits(&l, i) &&
               (i == 0 || follows(&l.stages[i], &l.stages[i - 1], input_cell(&l)));
    return fits && ends_fit(&l) && plan_pieces(&l) <= X86_MAX_SCRATCH ? NULL : MISFIT;
}

/* The rest of the operator */

static void emit(onncc_writer *w, const onncc_node *node)
{
    layer l;
    read_layer(node, &l);
    plan_pieces(&l);
    onncc_job *job = l.job;
    const bool takes_bytes = input_cell(&l) == 1;
    onncc_write_needs(w, takes_bytes ? BYTE_FILES : FLOAT_FILES);
    onncc_write_line(w, "static const x86_window stages[] = {{");
    for (int i = 0; i < l.stage_count; i++) {
        write_fields(w, job, stage_fields, &l.stages[i]);
        write_fields(w, job, piece_fields, &l.stages[i]);
        onncc_write_line(w, "%s", i + 1 < l.stage_count ? "}, {" : "}};");
    }
    const int64_t offsets[] = {[IMAGE] = l.image_offset, [RESIDUAL] = l.residual_offset};
    onncc_write_line(w, "const x86_windows layer = {stages, %td,", l.stage_count);
    for (int role = IMAGE; role <= RESIDUAL; role++)
        onncc_write_line(w, "    %s,", address_of(w, job, l.operands[role], offsets[role]));
    onncc_write_line(w, "    %s,", address_of(w, job, result_of(node), l.output_offset));
    onncc_write_line(w, "    %s,", onncc_write_scratch(w, node));
    for (int i = 0; i < l.stage_count; i++)
        onncc_write_line(w, "    .weights[%d] = %s, .tables[%d] = %s,", i,
                         address_of(w, job, l.operands[WEIGHTS + 2 * i], 0), i,
                         address_of(w, job, l.operands[TABLES + 2 * i], 0));
    onncc_write_line(w, "};");
    write_carry_over(w, node, l.operands[WHOLE]);
    onncc_write_line(w, "x86_run_windows(%s, &x86_%s(%s)->windows, &layer);", onncc_write_state(w),
                     takes_bytes ? "bytes" : "floats", onncc_write_state(w));
}

static int64_t macs(const onncc_node *node)
{
    return onncc_node_int(node, "macs", 0);
}

static size_t scratch_bytes(const onncc_node *node)
{
    layer l;
    read_layer(node, &l);
    return (size_t)plan_pieces(&l);
}

/* Each result is written after its own residual is read. What the layer reads of the whole lies in
 * other channels than what it writes. */
static bool overwrites(const onncc_node *node, size_t input)
{
    layer l;
    if (!read_layer(node, &l))
        return false;
    const value *x = onncc_node_input(node, input);
    return l.operands[WHOLE]
               ? x == l.operands[WHOLE]
               : x == l.operands[RESIDUAL] && x != l.operands[IMAGE] && x != l.operands[SCALES] &&
                     l.residual_offset == l.output_offset &&
                     last_stage(&l)->residual_pitch == last_stage(&l)->output_pitch;
}

const onncc_op_def window_op = {sizeof(onncc_op_def),
                                "x86.window",
                                1,
                                ROLE_COUNT,
                                infer,
                                .emit = emit,
                                .macs = macs,
                                .scratch_bytes = scratch_bytes,
                                .overwrites = overwrites};
