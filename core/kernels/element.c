/* Loading, storing and converting elements. One codec serves every float narrower than 32 bits. */
#include "element.h"

#include <math.h>

#define DTYPE_ROW(id, number, name, bytes, bits, kind) [K_##id] = {bits, kind},
static const struct {
    unsigned char bits, kind;
} dtypes[K_DTYPE_LIMIT] = {K_DTYPES(DTYPE_ROW)};

int k_dtype_bits(k_dtype dtype)
{
    return dtypes[dtype].bits;
}

k_kind k_dtype_kind(k_dtype dtype)
{
    return (k_kind)dtypes[dtype].kind;
}

typedef struct {
    int mantissa_bits, bias;
    unsigned sign;     /* the sign bit */
    unsigned largest;  /* the largest finite magnitude */
    unsigned overflow; /* what anything larger becomes */
    unsigned nan;      /* equal to `sign` in formats that have no negative zero */
} minifloat;

static const minifloat minifloats[K_DTYPE_LIMIT] = {
    [K_F16] = {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7e00},
    [K_BF16] = {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fc0},
    [K_F8E4M3FN] = {3, 7, 0x80, 0x7e, 0x7f, 0x7f},
    [K_F8E4M3FNUZ] = {3, 8, 0x80, 0x7f, 0x80, 0x80},
    [K_F8E5M2] = {2, 15, 0x80, 0x7b, 0x7c, 0x7e},
    [K_F8E5M2FNUZ] = {2, 16, 0x80, 0x7f, 0x80, 0x80},
    [K_F4E2M1] = {1, 1, 0x8, 0x7, 0x7, 0x8},
};

static double decode(k_dtype dtype, unsigned code)
{
    if (dtype == K_F8E8M0)
        return code == 0xff ? NAN : ldexp(1, (int)code - 127);
    const minifloat *format = &minifloats[dtype];
    unsigned magnitude = code & (format->sign - 1);
    if (code == format->nan && dtype != K_F4E2M1)
        return NAN;
    double sign = code & format->sign ? -1 : 1;
    if (magnitude > format->largest)
        return magnitude == format->overflow && magnitude != format->nan ? sign * INFINITY : NAN;
    unsigned one = 1U << format->mantissa_bits;
    int exponent = (int)(magnitude >> format->mantissa_bits);
    unsigned mantissa = exponent ? one + magnitude % one : magnitude;
    return sign * ldexp(mantissa, (exponent ? exponent : 1) - format->bias - format->mantissa_bits);
}

static unsigned encode_power_of_two(double real)
{
    if (!(real >= 0) || isinf(real))
        return 0xff;
    int exponent = 0;
    double fraction = frexp(real, &exponent);
    int code = real == 0 ? 0 : exponent + 126 + (fraction >= 0.75);
    return code < 0 ? 0 : code > 0xff ? 0xff : (unsigned)code;
}

static unsigned encode(k_dtype dtype, double real)
{
    if (dtype == K_F8E8M0)
        return encode_power_of_two(real);
    const minifloat *format = &minifloats[dtype];
    if (isnan(real))
        return format->nan;
    unsigned sign = signbit(real) ? format->sign : 0;
    if (isinf(real))
        return sign | format->overflow;
    int exponent = real == 0 ? 1 : ilogb(real) + format->bias;
    if (exponent < 1)
        exponent = 1;
    /* A mantissa that rounds up to the next power of two carries into the exponent. */
    double mantissa = nearbyint(ldexp(fabs(real), format->mantissa_bits + format->bias - exponent));
    unsigned magnitude = ((unsigned)(exponent - 1) << format->mantissa_bits) + (unsigned)mantissa;
    if (magnitude > format->largest)
        return sign | format->overflow;
    if (magnitude == 0 && format->nan == format->sign && dtype != K_F4E2M1)
        return 0;
    return sign | magnitude;
}

#define LOAD(ctype, member, expression)                                            \
    for (int64_t i = 0; i < run.count; i++) {                                      \
        ctype stored = ((const ctype *)tensor->data)[run.offset + i * run.stride]; \
        numbers[i].member = (expression);                                          \
    }                                                                              \
    return

void k_load(const k_tensor *tensor, k_run run, k_number *numbers)
{
    k_dtype dtype = tensor->type->dtype;
    /* clang-format off */
    switch (dtype) {
    case K_F32: LOAD(float, real, stored);
    case K_F64: LOAD(double, real, stored);
    case K_F16: case K_BF16: LOAD(uint16_t, real, decode(dtype, stored));
    case K_BOOL: LOAD(uint8_t, natural, stored != 0);
    case K_I2: case K_I4: case K_I8: LOAD(int8_t, integer, (int64_t)stored);
    case K_U2: case K_U4: case K_U8: LOAD(uint8_t, natural, stored);
    case K_I16: LOAD(int16_t, integer, stored);
    case K_U16: LOAD(uint16_t, natural, stored);
    case K_I32: LOAD(int32_t, integer, stored);
    case K_U32: LOAD(uint32_t, natural, stored);
    case K_I64: case K_U64: LOAD(uint64_t, natural, stored);
    default: LOAD(uint8_t, real, decode(dtype, stored));
    }
    /* clang-format on */
}

#define STORE(ctype, expression)                                                    \
    for (int64_t i = 0; i < run.count; i++) {                                       \
        k_number number = numbers[i];                                               \
        ((ctype *)tensor->data)[run.offset + i * run.stride] = (ctype)(expression); \
    }                                                                               \
    return

void k_store(const k_tensor *tensor, k_run run, const k_number *numbers)
{
    k_dtype dtype = tensor->type->dtype;
    /* clang-format off */
    switch (dtype) {
    case K_F32: STORE(float, number.real);
    case K_F64: STORE(double, number.real);
    case K_F16: case K_BF16: STORE(uint16_t, encode(dtype, number.real));
    case K_BOOL: STORE(uint8_t, number.natural != 0);
    case K_U2: STORE(uint8_t, number.natural & 3);
    case K_I2: STORE(uint8_t, ((number.natural & 3) ^ 2) - 2);
    case K_U4: STORE(uint8_t, number.natural & 15);
    case K_I4: STORE(uint8_t, ((number.natural & 15) ^ 8) - 8);
    case K_I8: case K_U8: STORE(uint8_t, number.natural);
    case K_I16: case K_U16: STORE(uint16_t, number.natural);
    case K_I32: case K_U32: STORE(uint32_t, number.natural);
    case K_I64: case K_U64: STORE(uint64_t, number.natural);
    default: STORE(uint8_t, encode(dtype, number.real));
    }
    /* clang-format on */
}

static k_number truncate_real(double real, k_kind to)
{
    k_number number = {0};
    if (isnan(real))
        number.integer = 0;
    else if (real >= 0x1p63 && to == K_UNSIGNED)
        number.natural = real >= 0x1p64 ? UINT64_MAX : (uint64_t)real;
    else
        number.integer = real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : (int64_t)real;
    return number;
}

k_number k_convert(k_number number, k_kind from, k_dtype to)
{
    k_kind kind = k_dtype_kind(to);
    if (from == K_REAL && to == K_BOOL)
        number.natural = number.real != 0;
    else if (from == K_REAL && kind != K_REAL)
        number = truncate_real(number.real, kind);
    else if (from != K_REAL && kind == K_REAL)
        number.real = from == K_SIGNED ? (double)number.integer : (double)number.natural;
    return number;
}

double k_get_real(const k_tensor *tensor, int64_t offset)
{
    if (tensor->type->dtype == K_F32)
        return ((const float *)tensor->data)[offset];
    return k_convert(k_get(tensor, offset), k_dtype_kind(tensor->type->dtype), K_F64).real;
}

void k_set_real(const k_tensor *tensor, int64_t offset, double real)
{
    k_number number = {real};
    k_set(tensor, offset, k_convert(number, K_REAL, tensor->type->dtype));
}
