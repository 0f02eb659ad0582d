/* exp and its relatives on vectors, within 1e-6: relative for exp and log, and absolute for the
 * rest. NaN and the infinities give what they give in each function's defining formula. */
#ifndef X86_FUNCTIONS_H
#define X86_FUNCTIONS_H

#include <math.h>

#include "vector.h"

#define LOG2_E 1.44269504F

/* Highest power first. */
#define POLYNOMIAL(x, ...) \
    horner(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

INLINE vec horner(vec x, const float *coefficients, const size_t count)
{
    vec sum = splat(coefficients[0]);
    FOR_UNROLLED (size_t i = 1; i < count; i++)
        sum = multiply_add(sum, x, splat(coefficients[i]));
    return sum;
}

INLINE vec magnitude(vec x)
{
    return (vec)((bits)x & INT32_MAX);
}

INLINE vec with_sign_of(vec positive, vec x)
{
    return (vec)((bits)positive | ((bits)x & INT32_MIN));
}

INLINE vec power_of_two(bits exponent)
{
    return (vec)(((exponent + 127) & 0xff) << 23);
}

/* 2^n * exp(r), with |r| <= ln(2) / 2. Two factors make up 2^n, so that results which overflow or
 * are subnormal come out right. */
INLINE vec vector_exp(vec x)
{
    const vec rounder = splat(0x1.8p23F); /* adding it leaves a whole number in the low bits */
    x = clamp(x, splat(-104), splat(89));
    vec shifted = multiply_add(x, splat(LOG2_E), rounder);
    vec n = shifted - rounder;
    vec r = multiply_add(n, splat(2.12194440e-4F), multiply_add(n, splat(-0.693359375F), x));
    vec series =
        POLYNOMIAL(r, 1 / 5040.0F, 1 / 720.0F, 1 / 120.0F, 1 / 24.0F, 1 / 6.0F, 0.5F, 1, 1);
    bits exponent = ((bits)shifted & 0x7fffff) - 0x400000;
    return series * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
}

/* 2^x, in half the work of vector_exp, for where results that small may be 0. */
INLINE vec vector_exp2(vec x)
{
#define EXP2_OF_FRACTION(f) \
    POLYNOMIAL(f, 0.00132647387F, 0.00967151667F, 0.0555073375F, 0.24022242F, 0.693146978F, 1)
#if HAS_SCALING
    vec fraction = fraction_of(x);
    return scaled_by(EXP2_OF_FRACTION(fraction), x - fraction);
#else
    const vec rounder = splat(0x1.8p23F + 127);
    x = clamp(x, splat(-127), splat(128));
    vec shifted = x + rounder;
    return EXP2_OF_FRACTION(x - (shifted - rounder)) * (vec)((unsigned_bits)shifted << 23);
#endif
}

/* x = 2^n * m with m near 1, and log(m) is twice the inverse tanh of (m - 1) / (m + 1). */
INLINE vec vector_log(vec x)
{
    const vec tiny = splat(0x1p-126F);
    bits normal = (bits)magnitude(choose_less(x, tiny, x * 0x1p24F, x));
    bits n = (normal - 0x3f3504f3) >> 23;
    vec m = (vec)((unsigned_bits)normal - ((unsigned_bits)n << 23));
    vec s = (m - 1) / (m + 1);
    vec whole = __builtin_convertvector(n, vec) - choose_less(x, tiny, splat(24), splat(0));
    vec y = multiply_add(whole, splat(0.693147181F),
                         s * POLYNOMIAL(s * s, 2 / 9.0F, 2 / 7.0F, 2 / 5.0F, 2 / 3.0F, 2));
    y = choose_less(splat(0), x, y, choose_less(x, splat(0), splat(NAN), splat(-INFINITY)));
    return choose_less(x, splat(INFINITY), y, x);
}

/* The first-order term makes up for what rounding 1 + x loses. */
INLINE vec vector_log1p(vec x)
{
    vec u = 1 + x;
    return vector_log(u) + choose_less(magnitude(x), splat(0.5F), (x - (u - 1)) / u, splat(0));
}

INLINE vec vector_expm1(vec x)
{
    vec near = x * POLYNOMIAL(x, 1 / 720.0F, 1 / 120.0F, 1 / 24.0F, 1 / 6.0F, 0.5F, 1);
    return choose_less(magnitude(x), splat(0.25F), near, vector_exp2(x * LOG2_E) - 1);
}

INLINE vec vector_sigmoid(vec x)
{
    return 1 / (1 + vector_exp2(x * -LOG2_E));
}

/* Near zero the closed forms cancel, so the Taylor series take over. */
INLINE vec vector_tanh(vec x)
{
    vec size = magnitude(x);
    vec near = size * POLYNOMIAL(x * x, -1382 / 155925.0F, 62 / 2835.0F, -17 / 315.0F, 2 / 15.0F,
                                 -1 / 3.0F, 1);
    vec far = 1 - 2 / (vector_exp2(size * (2 * LOG2_E)) + 1);
    return with_sign_of(choose_less(size, splat(0.35F), near, far), x);
}

/* 1 - erf(x) for x >= 0, by formula 7.1.26 of Abramowitz and Stegun. */
INLINE vec erf_tail(vec x)
{
    vec t = 1 / multiply_add(x, splat(0.3275911F), splat(1));
    return vector_exp2(x * x * -LOG2_E) *
           POLYNOMIAL(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F, 0);
}

INLINE vec vector_erf(vec x)
{
    vec size = magnitude(x);
    vec near = size * 1.12837917F *
               POLYNOMIAL(x * x, -1 / 1320.0F, 1 / 216.0F, -1 / 42.0F, 1 / 10.0F, -1 / 3.0F, 1);
    return with_sign_of(choose_less(size, splat(0.5F), near, 1 - erf_tail(size)), x);
}

/* The polynomial is a minimax fit of the logarithm of the normal distribution's tail. It falls all
 * the way to infinity. */
INLINE vec vector_gelu(vec x)
{
    vec tail = vector_exp2(POLYNOMIAL(magnitude(x), -0.000495731731F, 0.00725309839F,
                                      -0.0522813513F, -0.459459868F, -1.15104704F, -1));
    return x * choose_less(x, splat(0), tail, 1 - tail);
}

#endif
