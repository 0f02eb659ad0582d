/* Stands in for the types, intrinsics and annotations that AMD's compiler has built in.
 *
 * Everything has internal linkage, so that two bundles link into one program. */
#ifndef AIE_INTRINSICS_H
#define AIE_INTRINSICS_H

extern "C" {
#include "sim.h"
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
namespace
{

using int8 = int8_t;
using int32 = int32_t;

/* Types */

inline constexpr int simulated_bytes[] = {1, 1, 2, 4, 4, 4, 8, 16};

template <aie_element element, int lanes> struct simd {
    unsigned char bytes[simulated_bytes[element] * lanes];

    simd()
    {
        sim_declare(*this);
    }
    simd(const simd &other) : simd()
    {
        *this = other;
    }
    simd &operator=(const simd &other) // NOLINT(bugprone-unhandled-self-assignment)
    {
        sim_copy(*this, 0, other, 0, sizeof bytes);
        return *this;
    }
    operator sim_vector() const
    {
        return {const_cast<simd *>(this), element, lanes};
    }
};

template <class V> V zeros()
{
    V result;
    sim_clear(result);
    return result;
}

#define AIE_TYPE(name, element, lanes) \
    using name = simd<element, lanes>; \
    inline name undef_##name()         \
    {                                  \
        return {};                     \
    }                                  \
    inline name null_##name()          \
    {                                  \
        return zeros<name>();          \
    }

/* clang-format off */
AIE_TYPE(v16int8, AIE_INT8, 16)   AIE_TYPE(v32int8, AIE_INT8, 32)   AIE_TYPE(v64int8, AIE_INT8, 64)   AIE_TYPE(v128int8, AIE_INT8, 128)
AIE_TYPE(v16uint8, AIE_UINT8, 16) AIE_TYPE(v32uint8, AIE_UINT8, 32) AIE_TYPE(v64uint8, AIE_UINT8, 64) AIE_TYPE(v128uint8, AIE_UINT8, 128)
AIE_TYPE(v8int16, AIE_INT16, 8)   AIE_TYPE(v16int16, AIE_INT16, 16) AIE_TYPE(v32int16, AIE_INT16, 32) AIE_TYPE(v64int16, AIE_INT16, 64)
AIE_TYPE(v4int32, AIE_INT32, 4)   AIE_TYPE(v8int32, AIE_INT32, 8)   AIE_TYPE(v16int32, AIE_INT32, 16) AIE_TYPE(v32int32, AIE_INT32, 32)
AIE_TYPE(v4float, AIE_FLOAT, 4)   AIE_TYPE(v8float, AIE_FLOAT, 8)   AIE_TYPE(v16float, AIE_FLOAT, 16) AIE_TYPE(v32float, AIE_FLOAT, 32)
AIE_TYPE(v8acc48, AIE_ACC48, 8)   AIE_TYPE(v16acc48, AIE_ACC48, 16) AIE_TYPE(v4acc80, AIE_ACC80, 4)   AIE_TYPE(v8acc80, AIE_ACC80, 8)
AIE_TYPE(v8cint16, AIE_CINT16, 8) AIE_TYPE(v16cint16, AIE_CINT16, 16) AIE_TYPE(v4cacc48, AIE_ACC48, 8)
/* clang-format on */

/* The vector of so many bits. */
template <aie_element e, int bits> using sized = simd<e, bits / 8 / simulated_bytes[e]>;

/* Parts of vectors */

template <class Whole, class Part> Whole with_part(const Whole &whole, int index, const Part &part)
{
    Whole result;
    result = whole;
    sim_copy(result, index * sizeof part, part, 0, sizeof part);
    return result;
}

template <class Part, class Whole> Part part_of(const Whole &whole, int index)
{
    Part result;
    sim_copy(result, 0, whole, index * sizeof result, sizeof result);
    return result;
}

/* clang-format off */
#define AIE_ANY template <aie_element e, int n>
AIE_ANY simd<e, n> upd_w(const simd<e, n> &v, int i, const sized<e, 256> &w) { return with_part(v, i, w); }
AIE_ANY sized<e, 256> ext_w(const simd<e, n> &v, int i) { return part_of<sized<e, 256>>(v, i); }
AIE_ANY simd<e, 2 * n> xset_w(int i, const simd<e, n> &w) { return upd_w(simd<e, 2 * n>(), i, w); }
AIE_ANY simd<e, 4 * n> yset_w(int i, const simd<e, n> &w) { return upd_w(simd<e, 4 * n>(), i, w); }
AIE_ANY simd<e, n> upd_lo(const simd<e, n> &sum, const simd<e, n / 2> &half) { return with_part(sum, 0, half); }
AIE_ANY simd<e, n> upd_hi(const simd<e, n> &sum, const simd<e, n / 2> &half) { return with_part(sum, 1, half); }
AIE_ANY simd<e, n / 2> ext_lo(const simd<e, n> &sum) { return part_of<simd<e, n / 2>>(sum, 0); }
AIE_ANY simd<e, n / 2> ext_hi(const simd<e, n> &sum) { return part_of<simd<e, n / 2>>(sum, 1); }
/* clang-format on */

AIE_ANY simd<e, 2 * n> concat(const simd<e, n> &low, const simd<e, n> &high)
{
    static_assert(sizeof low >= AIE_REGISTER_BYTES, "parts of 128 bits are not modelled");
    return with_part(with_part(simd<e, 2 * n>(), 0, low), 1, high);
}

/* Multiplies. A side's arguments are its Start, Offsets, offsets_Hi, sTep and sQuare. */

/* clang-format off */
#define AIE_SO(p) int p##s, unsigned p##o
#define AIE_SOT(p) AIE_SO(p), int p##t
#define AIE_SOH(p) AIE_SO(p), unsigned p##h
#define AIE_SOTQ(p) AIE_SOT(p), unsigned p##q
#define AIE_SOHT(p) AIE_SOH(p), int p##t
#define AIE_SOHQ(p) AIE_SOH(p), unsigned p##q
#define AIE_SOHTQ(p) AIE_SOHT(p), unsigned p##q
#define AIE_SO_OF(p) aie_selection{p##s, p##o, 0, 0}
#define AIE_SOT_OF(p) aie_selection{p##s, p##o, p##t, 0}
#define AIE_SOH_OF(p) aie_selection{p##s, uint64_t{p##h} << 32 | p##o, 0, 0}
#define AIE_SOTQ_OF(p) aie_selection{p##s, p##o, p##t, p##q}
#define AIE_SOHT_OF(p) aie_selection{p##s, uint64_t{p##h} << 32 | p##o, p##t, 0}
#define AIE_SOHQ_OF(p) aie_selection{p##s, uint64_t{p##h} << 32 | p##o, 0, p##q}
#define AIE_SOHTQ_OF(p) aie_selection{p##s, uint64_t{p##h} << 32 | p##o, p##t, p##q}
/* clang-format on */

template <class Sum>
Sum multiplied(sim_vector sum, sim_vector x, aie_selection of_x, sim_vector z, aie_selection of_z)
{
    Sum result;
    sim_multiply(result, sum, x, of_x, z, of_z);
    return result;
}

#define AIE_MULTIPLY(mul, mac, Sum, X, x_form, Z, z_form)                              \
    template <int n>                                                                   \
    Sum mul(const simd<AIE_##X, n> &x, AIE_##x_form(x), const Z &z, AIE_##z_form(z))   \
    {                                                                                  \
        return multiplied<Sum>({}, x, AIE_##x_form##_OF(x), z, AIE_##z_form##_OF(z));  \
    }                                                                                  \
    template <int n>                                                                   \
    Sum mac(const Sum &sum, const simd<AIE_##X, n> &x, AIE_##x_form(x), const Z &z,    \
            AIE_##z_form(z))                                                           \
    {                                                                                  \
        return multiplied<Sum>(sum, x, AIE_##x_form##_OF(x), z, AIE_##z_form##_OF(z)); \
    }

#define AIE_MULTIPLY_BYTES(X, Z)                           \
    AIE_MULTIPLY(mul16, mac16, v16acc48, X, SOTQ, Z, SOTQ) \
    AIE_MULTIPLY(mul8, mac8, v8acc48, X, SOTQ, Z, SOTQ)

/* clang-format off */
AIE_MULTIPLY(fpmul, fpmac, v8float,  FLOAT,  SO,    v8float,  SO)
AIE_MULTIPLY(lmul8, lmac8, v8acc80,  INT32,  SO,    v8int32,  SO)
AIE_MULTIPLY(lmul4, lmac4, v4acc80,  INT32,  SOT,   v8int32,  SOT)
AIE_MULTIPLY(mul16, mac16, v16acc48, INT32,  SOH,   v16int16, SOH)
AIE_MULTIPLY(mul8,  mac8,  v8acc48,  INT32,  SOT,   v16int16, SOT)
AIE_MULTIPLY(lmul8, lmac8, v8acc80,  INT32,  SOT,   v16int16, SOT)
AIE_MULTIPLY(mul16, mac16, v16acc48, INT16,  SOH,   v8int32,  SOH)
AIE_MULTIPLY(mul8,  mac8,  v8acc48,  INT16,  SOT,   v8int32,  SOT)
AIE_MULTIPLY(mul16, mac16, v16acc48, INT16,  SOHQ,  v16int16, SOHT)
AIE_MULTIPLY(mul8,  mac8,  v8acc48,  INT16,  SOTQ,  v16int16, SOT)
AIE_MULTIPLY(mul16, mac16, v16acc48, INT16,  SOHTQ, v32int8,  SOHTQ)
AIE_MULTIPLY(mul16, mac16, v16acc48, INT16,  SOHTQ, v32uint8, SOHTQ)
AIE_MULTIPLY(mul4,  mac4,  v4cacc48, CINT16, SOT,   v8cint16, SOT)
AIE_MULTIPLY_BYTES(INT8, v32int8)  AIE_MULTIPLY_BYTES(INT8, v32uint8)
AIE_MULTIPLY_BYTES(UINT8, v32int8) AIE_MULTIPLY_BYTES(UINT8, v32uint8)
/* clang-format on */

/* Select, shuffle, min and max, on one buffer */

AIE_ANY sized<e, 512> chosen(sim_choice choice, unsigned mask, const simd<e, n> &buffer,
                             aie_selection x, aie_selection y)
{
    sized<e, 512> result;
    sim_choose(result, choice, mask, buffer, x, y);
    return result;
}

#define AIE_CHOICE(name, choice, mask, element, form, ...)                                        \
    template <int n>                                                                              \
    sized<element, 512> name(__VA_ARGS__ const simd<element, n> &v, AIE_##form(x), AIE_##form(y)) \
    {                                                                                             \
        return chosen(choice, mask, v, AIE_##form##_OF(x), AIE_##form##_OF(y));                   \
    }

#define AIE_CHOICES(lanes, element, form)                                                         \
    AIE_CHOICE(select##lanes, SIM_SELECT, mask, element, form, unsigned mask, )                   \
    AIE_CHOICE(max##lanes, SIM_MAX, 0, element, form, )                                           \
    AIE_CHOICE(min##lanes, SIM_MIN, 0, element, form, )                                           \
    template <int n> sized<element, 512> shuffle##lanes(const simd<element, n> &v, AIE_##form(x)) \
    {                                                                                             \
        return chosen(SIM_SELECT, 0, v, AIE_##form##_OF(x), AIE_##form##_OF(x));                  \
    }

AIE_CHOICES(16, AIE_INT32, SOH)
AIE_CHOICES(32, AIE_INT16, SOHQ)

#define AIE_FLOAT_CHOICE(name, choice)                                                        \
    template <int n> v8float name(const v8float &sum, const simd<AIE_FLOAT, n> &v, AIE_SO(x)) \
    {                                                                                         \
        v8float result;                                                                       \
        sim_choose_floats(result, choice, sum, v, AIE_SO_OF(x));                              \
        return result;                                                                        \
    }

AIE_FLOAT_CHOICE(fpmax, SIM_MAX)
AIE_FLOAT_CHOICE(fpmin, SIM_MIN)

/* Between accumulators and vectors */

#define AIE_SHIFT(name, how, From, To)          \
    inline To name(const From &from, int shift) \
    {                                           \
        To result;                              \
        sim_##how(result, from, shift);         \
        return result;                          \
    }

/* clang-format off */
AIE_SHIFT(bsrs, srs, v16acc48, v16int8) AIE_SHIFT(ubsrs, srs, v16acc48, v16uint8)
AIE_SHIFT(srs, srs, v16acc48, v16int16) AIE_SHIFT(srs, srs, v8acc48, v8int16)
AIE_SHIFT(srs, srs, v8acc80, v8int32)   AIE_SHIFT(srs, srs, v4acc80, v4int32)
AIE_SHIFT(lsrs, srs, v16acc48, v16int32) AIE_SHIFT(lsrs, srs, v8acc48, v8int32)
AIE_SHIFT(ups, ups, v16int16, v16acc48) AIE_SHIFT(ups, ups, v8int32, v8acc48)
AIE_SHIFT(lups, ups, v8int32, v8acc80)

enum { rnd_floor, rnd_ceil, rnd_pos_inf, rnd_neg_inf, rnd_sym_inf, rnd_sym_zero, rnd_conv_even, rnd_conv_odd };
inline void set_rnd(int rounding) { sim_set_rounding(rounding); }
inline void set_sat() { sim_set_saturation(true); }
inline void clr_sat() { sim_set_saturation(false); }
/* clang-format on */

/* Annotations. They show the simulator where kernels and the trips of loops begin and end. */

struct loop_trip {
    loop_trip(int line, int least, int most)
    {
        sim_begin_trip(line, least, most);
    }
    loop_trip(const loop_trip &) = delete;
    ~loop_trip()
    {
        sim_end_trip();
    }
};

enum { pin_wr0, pin_wr1, pin_wr2, pin_wr3, pin_wd0, pin_wd1, pin_wc0, pin_wc1 };

} // namespace

#define AIE_PASTED(a, b) a##b
#define AIE_UNIQUE(number) AIE_PASTED(aie_unique_, number)

#define chess_prepare_for_pipelining if (sim_ask_to_fold(); true)
#define chess_loop_range(least, most) \
    if (const loop_trip AIE_UNIQUE(__COUNTER__){__LINE__, least, most + 0}; true)
/* Between a type and a name with no initialiser, it declares a pointer first, which does the work.
 */
#define chess_storage(unit) \
    *AIE_UNIQUE(__COUNTER__) __attribute__((unused)) = (sim_pin(pin_##unit), nullptr),

#define event0()                    \
    static sim_profile aie_profile; \
    sim_begin_kernel(&aie_profile, __FUNCTION__)
#define event1() sim_end_kernel()
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
