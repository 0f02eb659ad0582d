// Finds which elements published calls select, by calling them on vectors with a single 1.
// vectors.awk writes rows.inc from a table of such calls. It prints each row that agrees.
#include <adf.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

namespace
{

enum { ANY = -1, MAX_PRODUCTS = 128, MAX_ELEMENTS = 128 };

/* Numbers, or stars, by lane and then by column. */
struct indices {
    int items[MAX_PRODUCTS] = {};

    explicit indices(const char *text)
    {
        for (int i = 0; *text; i++) {
            items[i] = *text == '*' ? ANY : (int)strtol(text, nullptr, 10);
            text += strcspn(text, ",;");
            text += *text != '\0';
        }
    }
};

/* A complex element gets it as its real part. */
template <aie_element e, int n> void set(simd<e, n> &v, int index, int number)
{
    const float real = (float)number;
    memcpy(v.bytes + index * simulated_bytes[e], e == AIE_FLOAT ? (const void *)&real : &number,
           simulated_bytes[e]);
}

template <aie_element e, int n> int get(const simd<e, n> &v, int index)
{
    float real = 0;
    memcpy(&real, v.bytes + index * simulated_bytes[e], e == AIE_FLOAT ? sizeof real : 0);
    return e == AIE_FLOAT ? (int)real : v.bytes[index * simulated_bytes[e]];
}

template <aie_element e, int n> constexpr int length(const simd<e, n> &)
{
    return n;
}

/* Each lane must have as many products as columns, and among them every pair that is given. */
template <class X, class Z, class Call>
bool multiplies(int lanes, int columns, const indices &of_x, const indices &of_z, Call call)
{
    int totals[AIE_MAX_LANES] = {};
    bool found[MAX_PRODUCTS] = {};
    for (int pair = 0; pair < length(X()) * length(Z()); pair++) {
        X x = zeros<X>();
        Z z = zeros<Z>();
        const int i = pair / length(z);
        const int j = pair % length(z);
        set(x, i, 1);
        set(z, j, 1);
        const auto sum = call(x, z);
        for (int lane = 0; lane < lanes; lane++) {
            const int count = get(sum, lane * (length(sum) / lanes));
            totals[lane] += count;
            for (int k = lane * columns; count && k < (lane + 1) * columns; k++)
                found[k] |= (of_x.items[k] == ANY || of_x.items[k] == i) &&
                            (of_z.items[k] == ANY || of_z.items[k] == j);
        }
    }
    for (int k = 0; k < lanes * columns; k++)
        if (!found[k] || totals[k / columns] != columns)
            return false;
    return true;
}

template <class X, class Call>
bool selects(int lanes, const indices &of_x, const indices &of_y, Call call)
{
    X x;
    for (int i = 0; i < length(x); i++)
        set(x, i, i);
    const auto result = call(x);
    for (int lane = 0; lane < lanes; lane++)
        if (get(result, lane) != (of_x.items[lane] == ANY ? of_y : of_x).items[lane])
            return false;
    return true;
}

} // namespace

#define MULTIPLY(id, X, Z, lanes, columns, of_x, of_z, ...)                   \
    if (multiplies<X, Z>(lanes, columns, indices(of_x), indices(of_z),        \
                         [](const X &x, const Z &z) { return __VA_ARGS__; })) \
        puts(id);
#define SELECT(id, X, lanes, of_x, of_y, ...)                                                    \
    if (selects<X>(lanes, indices(of_x), indices(of_y), [](const X &x) { return __VA_ARGS__; })) \
        puts(id);

int main()
{
#if __has_include("rows.inc")
#include "rows.inc"
#endif
    return 0;
}
