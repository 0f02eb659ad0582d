/* Kernels that take quantised values from one scale to another, or through a function. */
#include "integer.h"
#include "walk.h"

/* Two bytes times 31-bit multipliers, and an offset of that size, stay below 2^42. */
enum { SUM_BITS = 41 };
enum { X, MULTIPLIER, OFFSET, SHIFT, Y, Y_MULTIPLIER };

static int is_byte_image(const k_tensor *tensor, const k_type *result)
{
    return (tensor->type->dtype == K_I8 || tensor->type->dtype == K_U8) &&
           k_elements(tensor->type) == k_elements(result);
}

/* One term of a sum of bytes. Flipping the top bit makes a signed byte unsigned. */
typedef struct {
    const uint8_t *bytes;
    int32_t flip, multiplier;
} byte_term;

static byte_term term_of(const k_tensor *operands)
{
    return (byte_term){operands[0].data, operands[0].type->dtype == K_I8 ? 128 : 0,
                       (int32_t)k_get_integer(&operands[1], 0)};
}

/* Between i8 and u8, where a module multiplies only one of them. */
static int flip_bytes(const k_call *call)
{
    const k_requantise_params *params = call->params;
    const k_tensor *in = call->inputs;
    if (!is_byte_image(&in[X], call->output.type) || !is_byte_image(&call->output, in[X].type) ||
        in[X].type->dtype == call->output.type->dtype || params->max - params->min != 255 ||
        k_get_integer(&in[MULTIPLIER], 0) != 1 || k_get_integer(&in[SHIFT], 0) != 0 ||
        k_get_integer(&in[OFFSET], 0) != (params->min ? -128 : 128) - params->zero)
        return 0;
    const uint8_t *from = in[X].data;
    uint8_t *to = call->output.data;
    for (const uint8_t *end = to + k_elements(call->output.type); to != end;)
        *to++ = *from++ ^ 128;
    return 1;
}

/* Residual additions: bytes in and out, one scale each, and a shift that leaves one word. */
static int requantise_bytes(const k_call *call)
{
    const k_requantise_params *params = call->params;
    const k_tensor *in = call->inputs;
    for (int i = 0; i < call->input_count; i++)
        if (i == X || i == Y ? !is_byte_image(&in[i], call->output.type)
                             : k_elements(in[i].type) != 1 ||
                                   (i != OFFSET && i != SHIFT && in[i].type->dtype != K_I32))
            return 0;
    int shift = (int)(k_get_integer(&in[SHIFT], 0) & 63);
    if (k_dtype_bytes(call->output.type->dtype) != 1 || shift < K_MIN_BYTE_SHIFT ||
        shift > SUM_BITS || (params->rounding != K_DOWN && params->rounding != K_HALF_UP))
        return 0;
    byte_term x = term_of(&in[X]);
    byte_term y = call->input_count > Y ? term_of(&in[Y]) : (byte_term){x.bytes, 0, 0};
    uint64_t offset = (uint64_t)k_get_integer(&in[OFFSET], 0) +
                      ((uint64_t)(params->rounding == K_HALF_UP) << (shift - 1)) -
                      (uint64_t)((int64_t)x.flip * x.multiplier + (int64_t)y.flip * y.multiplier);
    if (offset + ((uint64_t)1 << SUM_BITS) >= (uint64_t)2 << SUM_BITS)
        return 0;
    const int32_t min = (int32_t)(params->min - params->zero);
    const int32_t max = (int32_t)(params->max - params->zero);
    const int32_t zero = (int32_t)params->zero;
    uint8_t *out = call->output.data;
    for (const uint8_t *end = out + k_elements(call->output.type); out != end;) {
        int64_t sum = (int64_t)offset + (int64_t)(*x.bytes++ ^ x.flip) * x.multiplier +
                      (int64_t)(*y.bytes++ ^ y.flip) * y.multiplier;
        int32_t rounded = (int32_t)(sum >> K_MIN_BYTE_SHIFT) >> (shift - K_MIN_BYTE_SHIFT);
        *out++ = (uint8_t)((rounded < min ? min : rounded > max ? max : rounded) + zero);
    }
    return 1;
}

/* One tensor with one rescaling needs no walk. */
static int requantise_alike(const k_call *call)
{
    const k_tensor *in = call->inputs;
    if (call->input_count > Y || k_elements(in[MULTIPLIER].type) != 1 ||
        k_elements(in[OFFSET].type) != 1 || k_elements(in[SHIFT].type) != 1)
        return 0;
    if (flip_bytes(call))
        return 1;
    const uint64_t multiplier = (uint64_t)k_get_integer(&in[MULTIPLIER], 0);
    const uint64_t offset = (uint64_t)k_get_integer(&in[OFFSET], 0);
    const int64_t shift = k_get_integer(&in[SHIFT], 0);
    for (int64_t i = 0, count = k_elements(call->output.type); i < count; i++)
        k_set_integer(&call->output, i,
                      k_finish((uint64_t)k_get_integer(&in[X], i) * multiplier + offset, shift,
                               call->params));
    return 1;
}

/* Most operands are the same along a row, and are read once. */
static void requantise_row(const k_call *call, const k_walk *walk, int64_t first)
{
    uint64_t at[K_WALK_OPERANDS] = {0};
    int varying[K_WALK_OPERANDS];
    int count = 0;
    for (int k = 0; k < call->input_count; k++) {
        at[k] = (uint64_t)k_get_integer(&call->inputs[k], walk->offsets[k]);
        if (walk->row.strides[k])
            varying[count++] = k;
    }
    for (int64_t i = 0; i < walk->row.length; i++) {
        for (const int *k = varying; k < varying + count; k++)
            at[*k] = (uint64_t)k_get_integer(&call->inputs[*k],
                                             walk->offsets[*k] + i * walk->row.strides[*k]);
        uint64_t sum = at[X] * at[MULTIPLIER] + at[Y] * at[Y_MULTIPLIER] + at[OFFSET];
        k_set_integer(&call->output, first + i, k_finish(sum, (int64_t)at[SHIFT], call->params));
    }
}

int k_requantise(const k_call *call)
{
    if (k_elements(call->output.type) == 0 || requantise_bytes(call) || requantise_alike(call))
        return K_OK;
    k_walk walk;
    k_walk_broadcast(&walk, call);
    int64_t written = 0;
    do {
        requantise_row(call, &walk, written);
        written += walk.row.length;
    } while (k_walk_next(&walk));
    return K_OK;
}

int k_lookup(const k_call *call)
{
    const uint8_t *bytes = call->inputs[0].data;
    size_t count = (size_t)k_elements(call->output.type);
    if (k_dtype_bytes(call->output.type->dtype) == 1) {
        const uint8_t *entries = call->inputs[1].data;
        uint8_t *out = call->output.data;
        for (size_t i = 0; i < count; i++)
            out[i] = entries[bytes[i]];
        return K_OK;
    }
    if (k_dtype_bytes(call->output.type->dtype) == 4) {
        typedef uint32_t word __attribute__((may_alias)); /* it may be a float */
        const word *entries = call->inputs[1].data;
        word *out = call->output.data;
        for (size_t i = 0; i < count; i++)
            out[i] = entries[bytes[i]];
        return K_OK;
    }
    for (size_t i = 0; i < count; i++)
        k_set_integer(&call->output, (int64_t)i, k_get_integer(&call->inputs[1], bytes[i]));
    return K_OK;
}

int k_integer_softmax(const k_call *call)
{
    const k_tensor *input = &call->inputs[0];
    const uint32_t *powers = call->inputs[1].data;
    uint32_t *out = call->output.data;
    k_split split = k_split_at(input->type, ((const k_axis_params *)call->params)->axis);
    for (int64_t line = 0; line < split.outer * split.inner; line++) {
        int64_t start = k_line_start(split, line);
        int64_t end = start + split.length * split.inner;
        int64_t largest = INT8_MIN;
        for (int64_t at = start; at < end; at += split.inner)
            largest = k_max(largest, k_get_integer(input, at));
        uint64_t total = 0;
        for (int64_t at = start; at < end; at += split.inner)
            total += out[at] = powers[largest - k_get_integer(input, at)];
        for (int64_t at = start; total && at < end; at += split.inner)
            out[at] = (uint32_t)((((uint64_t)out[at] << K_SOFTMAX_BITS) + total / 2) / total);
    }
    return K_OK;
}
