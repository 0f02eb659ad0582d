/* exp and its relatives on vectors, within about 2e-7: relative for exp, absolute for the rest. NaN
 * gives NaN, and the infinities give the limits. */
#ifndef X86_FUNCTIONS_H
#define X86_FUNCTIONS_H

#include "vector.h"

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
    vec shifted = multiply_add(x, splat(1.44269504F), rounder);
    vec n = shifted - rounder;
    vec r = multiply_add(n, splat(2.12194440e-4F), multiply_add(n, splat(-0.693359375F), x));
    vec series =
        POLYNOMIAL(r, 1 / 5040.0F, 1 / 720.0F, 1 / 120.0F, 1 / 24.0F, 1 / 6.0F, 0.5F, 1, 1);
    bits exponent = ((bits)shifted & 0x7fffff) - 0x400000;
    return series * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
}

INLINE vec vector_sigmoid(vec x)
{
    return 1 / (1 + vector_exp(-x));
}

/* Near zero the closed forms cancel, so the Taylor series take over. */
INLINE vec vector_tanh(vec x)
{
    vec size = magnitude(x);
    vec near = size * POLYNOMIAL(x * x, -1382 / 155925.0F, 62 / 2835.0F, -17 / 315.0F, 2 / 15.0F,
                                 -1 / 3.0F, 1);
    vec far = 1 - 2 / (vector_exp(size + size) + 1);
    return with_sign_of(choose(size < 0.35F, near, far), x);
}

/* 1 - erf(x) for x >= 0, by formula 7.1.26 of Abramowitz and Stegun. */
INLINE vec erf_tail(vec x)
{
    vec t = 1 / multiply_add(x, splat(0.3275911F), splat(1));
    return vector_exp(-(x * x)) *
           POLYNOMIAL(t, 1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F, 0);
}

INLINE vec vector_erf(vec x)
{
    vec size = magnitude(x);
    vec near = size * 1.12837917F *
               POLYNOMIAL(x * x, -1 / 1320.0F, 1 / 216.0F, -1 / 42.0F, 1 / 10.0F, -1 / 3.0F, 1);
    return with_sign_of(choose(size < 0.5F, near, 1 - erf_tail(size)), x);
}

INLINE vec vector_gelu(vec x)
{
    vec below = 0.5F * erf_tail(magnitude(x) * 0.707106781F);
    return x * choose(x < 0, below, 1 - below);
}

#endif
