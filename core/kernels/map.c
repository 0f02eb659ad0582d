/* Element-wise functions, with broadcasting. Every input has a defined result: integer division by
 * zero gives zero, and integers wrap. */
#include <math.h>

#include "element.h"
#include "walk.h"

#define EACH(result, operand, expression)  \
    for (int64_t i = 0; i < count; i++) {  \
        const operand a = left[i].MEMBER;  \
        const operand b = right[i].MEMBER; \
        (void)b;                           \
        left[i].result = (expression);     \
    }                                      \
    return

static double floored_remainder(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double (*const library_functions[K_CAST])(double) = {
    [K_ABS] = fabs,    [K_FLOOR] = floor, [K_CEIL] = ceil, [K_ROUND] = nearbyint, [K_SQRT] = sqrt,
    [K_EXP] = exp,     [K_EXPM1] = expm1, [K_LOG] = log,   [K_LOG1P] = log1p,     [K_ERF] = erf,
    [K_SIN] = sin,     [K_COS] = cos,     [K_TAN] = tan,   [K_ASIN] = asin,       [K_ACOS] = acos,
    [K_ATAN] = atan,   [K_SINH] = sinh,   [K_COSH] = cosh, [K_TANH] = tanh,       [K_ASINH] = asinh,
    [K_ACOSH] = acosh, [K_ATANH] = atanh,
};

static void apply_real(k_function function, int64_t count, k_number *left, const k_number *right)
{
#define MEMBER real
    /* clang-format off */
    switch (function) {
    case K_NEG: EACH(real, double, -a);
    case K_SIGN: EACH(real, double, a > 0 ? 1 : a < 0 ? -1 : a);
    case K_ADD: EACH(real, double, a + b);
    case K_SUB: EACH(real, double, a - b);
    case K_MUL: EACH(real, double, a * b);
    case K_DIV: EACH(real, double, a / b);
    case K_REM: EACH(real, double, fmod(a, b));
    case K_MOD: EACH(real, double, floored_remainder(a, b));
    case K_POW: EACH(real, double, b == 2 ? a * a : pow(a, b));
    case K_MIN: EACH(real, double, isnan(b) || b < a ? b : a);
    case K_MAX: EACH(real, double, isnan(b) || b > a ? b : a);
    case K_EQUAL: EACH(natural, double, a == b);
    case K_LESS: EACH(natural, double, a < b);
    case K_LESS_EQUAL: EACH(natural, double, a <= b);
    default: EACH(real, double, library_functions[function](a));
    }
    /* clang-format on */
#undef MEMBER
}

static uint64_t power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

static void apply_unsigned(k_function function, int64_t count, k_number *left,
                           const k_number *right)
{
#define MEMBER natural
    /* clang-format off */
    switch (function) {
    case K_NEG: EACH(natural, uint64_t, 0 - a);
    case K_SIGN: EACH(natural, uint64_t, a != 0);
    case K_ADD: EACH(natural, uint64_t, a + b);
    case K_SUB: EACH(natural, uint64_t, a - b);
    case K_MUL: EACH(natural, uint64_t, a * b);
    case K_DIV: EACH(natural, uint64_t, b ? a / b : 0);
    case K_REM: case K_MOD: EACH(natural, uint64_t, b ? a % b : 0);
    case K_POW: EACH(natural, uint64_t, power(a, b));
    case K_MIN: EACH(natural, uint64_t, b < a ? b : a);
    case K_MAX: EACH(natural, uint64_t, b > a ? b : a);
    case K_AND: EACH(natural, uint64_t, a & b);
    case K_OR: EACH(natural, uint64_t, a | b);
    case K_XOR: EACH(natural, uint64_t, a ^ b);
    case K_SHL: EACH(natural, uint64_t, b < 64 ? a << b : 0);
    case K_SHR: EACH(natural, uint64_t, b < 64 ? a >> b : 0);
    case K_EQUAL: EACH(natural, uint64_t, a == b);
    case K_LESS: EACH(natural, uint64_t, a < b);
    case K_LESS_EQUAL: EACH(natural, uint64_t, a <= b);
    default: return;
    }
    /* clang-format on */
#undef MEMBER
}

static int64_t negate(int64_t a)
{
    return a == INT64_MIN ? a : -a;
}

static int64_t signed_remainder(int64_t a, int64_t b, int floored)
{
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return floored && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static uint64_t signed_power(int64_t a, int64_t b)
{
    return b >= 0 || a == 1 || a == -1 ? power((uint64_t)a, (uint64_t)b) : 0;
}

static int64_t shift_right(int64_t a, int64_t b)
{
    int64_t distance = b < 0 || b > 63 ? 63 : b;
    return a < 0 ? ~(~a >> distance) : a >> distance;
}

static void apply_signed(k_function function, int64_t count, k_number *left, const k_number *right)
{
#define MEMBER integer
    /* clang-format off */
    switch (function) {
    case K_ABS: EACH(integer, int64_t, a < 0 ? negate(a) : a);
    case K_SIGN: EACH(integer, int64_t, (a > 0) - (a < 0));
    case K_DIV: EACH(integer, int64_t, b == 0 ? 0 : b == -1 ? negate(a) : a / b);
    case K_REM: case K_MOD: EACH(integer, int64_t, signed_remainder(a, b, function == K_MOD));
    case K_POW: EACH(natural, int64_t, signed_power(a, b));
    case K_MIN: EACH(integer, int64_t, b < a ? b : a);
    case K_MAX: EACH(integer, int64_t, b > a ? b : a);
    case K_SHR: EACH(integer, int64_t, shift_right(a, b));
    case K_LESS: EACH(natural, int64_t, a < b);
    case K_LESS_EQUAL: EACH(natural, int64_t, a <= b);
    default: apply_unsigned(function, count, left, right);
    }
    /* clang-format on */
#undef MEMBER
}

void k_apply(k_function function, k_kind kind, int64_t count, k_number *left, const k_number *right)
{
    if (kind == K_REAL)
        apply_real(function, count, left, right);
    else if (kind == K_SIGNED)
        apply_signed(function, count, left, right);
    else
        apply_unsigned(function, count, left, right);
}

/* Leaves the results in the first block. */
static void map_block(const k_call *call, int64_t count, k_number (*blocks)[K_BLOCK])
{
    k_kind kind = k_dtype_kind(call->inputs[0].type->dtype);
    if (call->function == K_SELECT) {
        for (int64_t i = 0; i < count; i++)
            blocks[0][i] = blocks[blocks[0][i].natural ? 1 : 2][i];
    } else if (call->function == K_CAST) {
        for (int64_t i = 0; i < count; i++)
            blocks[0][i] = k_convert(blocks[0][i], kind, call->output.type->dtype);
    } else {
        k_apply(call->function, kind, count, blocks[0], blocks[call->input_count - 1]);
    }
}

int k_map(const k_call *call)
{
    if (k_elements(call->output.type) == 0)
        return K_OK;
    k_walk walk;
    k_walk_broadcast(&walk, call);
    k_number blocks[3][K_BLOCK] = {{{0}}};
    int64_t written = 0;
    do {
        for (int64_t done = 0; done < walk.row.length; done += K_BLOCK) {
            int64_t count = k_min(K_BLOCK, walk.row.length - done);
            for (int i = 0; i < call->input_count; i++) {
                int64_t stride = walk.row.strides[i];
                k_run run = {walk.offsets[i] + done * stride, stride, count};
                k_load(&call->inputs[i], run, blocks[i]);
            }
            map_block(call, count, blocks);
            k_store(&call->output, (k_run){written, 1, count}, blocks[0]);
            written += count;
        }
    } while (k_walk_next(&walk));
    return K_OK;
}
