/* requantise in the vector kernels' terms, which give the same integers: as the end of a window
 * layer, and as x86.narrow(x, [y]), which also rounds floats to bytes. */
#include <math.h>

#include "window.h"

/* Reading */

/* False for the types that requantise is not given. */
static bool read_integer(const value *constant, int64_t index, int64_t *number)
{
    const void *data = onncc_value_data(constant);
    index = elements_of(constant) > 1 ? index : 0;
    switch (data ? dtype_of(constant) : ONNCC_UNTYPED) {
    case ONNCC_U8:
        *number = ((const uint8_t *)data)[index];
        return true;
    case ONNCC_I8:
        *number = (int64_t)((const int8_t *)data)[index];
        return true;
    case ONNCC_I32:
        *number = ((const int32_t *)data)[index];
        return true;
    case ONNCC_I64:
        *number = ((const int64_t *)data)[index];
        return true;
    default:
        return false;
    }
}

static bool is_within(int64_t number, int bits)
{
    return bits > 0 && number < (int64_t)1 << bits && number > -((int64_t)1 << bits);
}

static bool read_narrowing(const onncc_node *requantise, x86_narrowing *n)
{
    const int64_t zero = onncc_node_int(requantise, "zero", 0);
    const int64_t min = onncc_node_int(requantise, "min", 0);
    const int64_t max = onncc_node_int(requantise, "max", 0);
    const int64_t least = result_type(requantise)->dtype == ONNCC_I8 ? INT8_MIN : 0;
    if (!is_byte(result_type(requantise)->dtype) || !is_within(zero, 14) || min < least ||
        min > max || max > least + UINT8_MAX)
        return false;
    *n = (x86_narrowing){(int32_t)(min - zero), (int32_t)(max - zero), (int32_t)zero,
                         rounding_of(requantise) == ONNCC_ROUND_HALF_EVEN};
    return true;
}

typedef struct {
    int64_t multipliers[2], offset, shift;
} rescaling;

/* As a rescaling that rounds down and shifts by `least` or more. Scaling every number by one power
 * of two changes no result. */
static bool read_rescaling(const onncc_node *requantise, int64_t filter, int64_t least,
                           rescaling *r)
{
    const bool adds_half = rounding_of(requantise) == ONNCC_ROUND_HALF_EVEN ||
                           rounding_of(requantise) == ONNCC_ROUND_HALF_UP;
    const value *second = onncc_node_input(requantise, RQ_Y_MULTIPLIER);
    *r = (rescaling){0};
    if (!read_integer(onncc_node_input(requantise, RQ_MULTIPLIER), filter, &r->multipliers[0]) ||
        (second && !read_integer(second, filter, &r->multipliers[1])) ||
        !read_integer(onncc_node_input(requantise, RQ_OFFSET), filter, &r->offset) ||
        !read_integer(onncc_node_input(requantise, RQ_SHIFT), filter, &r->shift) || r->shift < 0 ||
        r->shift > 62 ||
        (r->shift > 0 && !adds_half && rounding_of(requantise) != ONNCC_ROUND_DOWN))
        return false;
    const int by = (int)x86_max(0, least - r->shift);
    if (!is_within(r->multipliers[0], 31 - by) || !is_within(r->multipliers[1], 31 - by) ||
        !is_within(r->offset, 61 - by))
        return false;
    const int64_t factor = (int64_t)1 << by;
    *r = (rescaling){{r->multipliers[0] * factor, r->multipliers[1] * factor},
                     r->offset * factor + (adds_half ? (int64_t)1 << (r->shift + by - 1) : 0),
                     r->shift + by};
    return true;
}

/* With input `side` as the addition's x. The kernels see both inputs as unsigned. */
static bool read_addition(const onncc_node *requantise, size_t side, x86_addition *a)
{
    const bool has_two = onncc_node_input_count(requantise) > RQ_Y;
    rescaling r;
    for (size_t i = 0; i < onncc_node_input_count(requantise); i++)
        if (i == RQ_X || i == RQ_Y ? !is_byte(input_type(requantise, i)->dtype) ||
                                         elements_of(onncc_node_input(requantise, i)) !=
                                             elements_of(result_of(requantise))
                                   : elements_of(onncc_node_input(requantise, i)) != 1)
            return false;
    *a = (x86_addition){0};
    if (!read_narrowing(requantise, &a->narrowing) || !read_rescaling(requantise, 0, 16, &r))
        return false;
    for (size_t term = 0; term <= has_two; term++) {
        const size_t input = term ? RQ_Y : RQ_X;
        const bool is_signed = input_type(requantise, input)->dtype == ONNCC_I8;
        const int64_t low = (int16_t)(r.multipliers[term] & 0xffff);
        const int64_t high = (r.multipliers[term] - low) / 0x10000;
        if (high > INT16_MAX)
            return false;
        r.offset -= is_signed ? 128 * r.multipliers[term] : 0;
        a->low |= (int32_t)((uint32_t)(uint16_t)low << (input == side ? 16 : 0));
        a->high |= (int32_t)((uint32_t)(uint16_t)high << (input == side ? 16 : 0));
        a->flip |= is_signed && input != side ? 128 : 0;
    }
    a->low_offset = (int32_t)(r.offset & 0xffff);
    a->high_offset = (int32_t)((r.offset - a->low_offset) / 0x10000);
    a->shift = (int32_t)x86_min(r.shift - 16, 31);
    return is_within(r.offset, 46);
}

/* In a window layer */

bool absorb_rescaling(onncc_builder *b, layer *l, const onncc_node *requantise)
{
    x86_window *s = l->stages;
    if (onncc_node_input_count(requantise) > RQ_Y ||
        !read_narrowing(requantise, &s->finish.narrowing))
        return false;
    for (size_t i = RQ_MULTIPLIER; i <= RQ_SHIFT; i++) {
        const value *row = onncc_node_input(requantise, i);
        if (!is_constant_row(row, &l->result) ||
            (elements_of(row) > 1 && elements_of(row) != all_filters(s)))
            return false;
    }
    const ptrdiff_t plane = x86_table_plane(s);
    int32_t *tables = renew_tables(b, l, X86_PLANES);
    for (ptrdiff_t f = 0; f < all_filters(s); f++) {
        rescaling r;
        if (!tables || !read_rescaling(requantise, f, 32, &r))
            return false;
        tables[X86_MULTIPLIERS * plane + f] = (int32_t)r.multipliers[0];
        tables[X86_SHIFTS * plane + f] = (int32_t)r.shift - 32;
        tables[X86_LOW_OFFSETS * plane + f] = (int32_t)(uint32_t)r.offset;
        tables[X86_HIGH_OFFSETS * plane + f] = (int32_t)(r.offset >> 32);
    }
    s->finish.cell = s->finish.rescales = 1;
    return true;
}

bool absorb_addition(layer *l, const onncc_node *requantise, size_t side)
{
    x86_window *s = l->stages;
    if (!s->finish.rescales || l->operands[RESIDUAL] ||
        onncc_node_input_count(requantise) <= RQ_Y || (side != RQ_X && side != RQ_Y) ||
        !read_addition(requantise, side, &s->finish.addition))
        return false;
    s->finish.narrowing.zero += l->result.dtype == ONNCC_I8 ? 128 : 0;
    l->operands[RESIDUAL] = onncc_node_input(requantise, side == RQ_X ? RQ_Y : RQ_X);
    s->residual_pitch = all_filters(s);
    return true;
}

/* By itself */

static const field narrow_fields[] = {FIELD(x86_narrow, "count", count, SIZES, 1),
                                      FIELD(x86_narrow, "scale", scale, REAL, 1),
                                      FIELD(x86_narrow, "flip", flip, WORDS, 1),
                                      ADDITION_FIELDS(x86_narrow, addition),
                                      {0}};

static const char *infer(const onncc_node *node, onncc_type *result)
{
    x86_narrow n = {0};
    value *operands[2];
    bool fits = get_operands(node, operands, 2, result) &&
                get_fields(node, narrow_fields, &n, "") && is_byte(result->dtype) &&
                n.count == onncc_type_elements(result);
    for (size_t i = 0; fits && i < 2; i++)
        fits =
            !operands[i] ||
            (elements_of(operands[i]) == n.count &&
             (n.scale != 0 ? dtype_of(operands[i]) == ONNCC_F32 : is_byte(dtype_of(operands[i]))));
    return fits ? NULL : MISFIT;
}

static void emit(onncc_writer *w, const onncc_node *node)
{
    onncc_job *job = onncc_node_job(node);
    x86_narrow n = {0};
    get_fields(node, narrow_fields, &n, "");
    onncc_write_needs(w, BYTE_FILES);
    onncc_write_line(w, "const x86_narrow layer = {");
    write_fields(w, job, narrow_fields, &n);
    onncc_write_line(
        w, "    .x = %s, .y = %s, .output = %s};", address_of(w, job, onncc_node_input(node, 0), 0),
        address_of(w, job, onncc_node_input(node, 1), 0), address_of(w, job, result_of(node), 0));
    onncc_write_line(w, "x86_run_narrow(%s, &layer);", onncc_write_state(w));
}

static bool overwrites(const onncc_node *node, size_t input)
{
    (void)node, (void)input;
    return true;
}

const onncc_op_def narrow_op = {sizeof(onncc_op_def),    "x86.narrow", 1, 2, infer, .emit = emit,
                                .overwrites = overwrites};

static bool read_quantise(const onncc_node *node, x86_narrow *n)
{
    double scale = 0;
    int64_t zero = 0;
    const int64_t least = result_type(node)->dtype == ONNCC_I8 ? INT8_MIN : 0;
    if (!is_byte(result_type(node)->dtype) || input_type(node, 0)->dtype != ONNCC_F32 ||
        !read_scalar(onncc_node_input(node, 1), &scale) ||
        elements_of(onncc_node_input(node, 2)) != 1 ||
        !read_integer(onncc_node_input(node, 2), 0, &zero))
        return false;
    n->scale = (float)scale;
    n->addition.narrowing = (x86_narrowing){(int32_t)(least - zero),
                                            (int32_t)(least + UINT8_MAX - zero), (int32_t)zero};
    return scale != 0;
}

onncc_outcome claim_narrowing(onncc_job *job, onncc_node *node)
{
    x86_narrow n = {0};
    const bool adds = onncc_node_is(node, "requantise") && read_addition(node, RQ_X, &n.addition);
    if (!(adds || (onncc_node_is(node, "quantise") && read_quantise(node, &n))) ||
        !(n.count = elements_of(result_of(node))))
        return ONNCC_UNCHANGED;
    n.flip = input_type(node, RQ_X)->dtype == ONNCC_I8 ? 128 : 0;
    attribute_list list = {job};
    put_fields(&list, narrow_fields, &n, "");
    value *operands[] = {onncc_node_input(node, RQ_X), onncc_node_input(node, RQ_Y)};
    return replace(node, build_with(onncc_builder_before(node), "x86.narrow", operands, 2,
                                    result_type(node), &list));
}
