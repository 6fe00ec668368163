// Vector exp, log1p, atan and sincos.
//
// Each reduces its argument to a short interval and evaluates a polynomial there by Horner's rule.
// exp and sincos use Cody-Waite range reduction. The coefficients interpolate the stated remainder
// at Chebyshev nodes, in 80-digit arithmetic, highest power first.
#pragma once

#include "simd/vectors.hpp"

namespace mercer::simd {
namespace {

template <class T>
struct Constants;

template <>
struct Constants<double> {
    static constexpr int mantissa_bits = 52;
    static constexpr double largest = 0x1.fffffffffffffp1023;
    // Adding this rounds to a whole number and leaves it in the lowest bits.
    static constexpr double rounder = 0x1.8p52;
    static constexpr double least_power = -1021;
    static constexpr double greatest_exponent = 709.782712893384;
    static constexpr double greatest_angle = 1e6;
    // Cody-Waite splits: each leading part has so few bits that its integer multiples are exact,
    // with or without FMA.
    static constexpr double ln2[] = {0x1.62e42ffp-1, -0x1.718432a1b0e26p-35};
    static constexpr double half_pi[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                         0x1.b839a252049c1p-104};
    // (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2
    static constexpr double exp[] = {2.5100472505694996e-08, 2.7620201591031547e-07,
                                     2.7557268276905696e-06, 2.4801521057868204e-05,
                                     0.00019841269863171557, 0.0013888888917367081,
                                     0.008333333333330039,   0.041666666666623824,
                                     0.16666666666666669,    0.5000000000000001};
    // (2^r - 1) / r for |r| <= 1/2
    static constexpr double exp2[] = {
        4.4549794711760616e-10, 7.072621356539349e-09, 1.0178062351388103e-07,
        1.3215442410711872e-06, 1.525273382999124e-05, 0.0001540353044202707,
        0.0013333558146416842,  0.009618129107606715,  0.0555041086648216,
        0.24022650695910097,    0.6931471805599453};
    // (2^r - 1) / r for |r| <= 1/32, and then the table of 2^(j / 16)
    static constexpr double short_exp2[] = {0.00015403723980749256, 0.0013333781576784268,
                                            0.009618129106919537,   0.0555041086566393,
                                            0.24022650695910075,    0.6931471805599457};
    static constexpr double sixteenths[] = {1.0,
                                            1.0442737824274138,
                                            1.0905077326652577,
                                            1.1387886347566916,
                                            1.189207115002721,
                                            1.241857812073484,
                                            1.2968395546510096,
                                            1.3542555469368927,
                                            1.4142135623730951,
                                            1.4768261459394993,
                                            1.5422108254079407,
                                            1.6104903319492543,
                                            1.681792830507429,
                                            1.7562521603732995,
                                            1.8340080864093424,
                                            1.9152065613971474};
    // (sin r - r) / r^3 and (cos r - 1 + r^2 / 2) / r^4, in r^2, for |r| <= pi / 4
    static constexpr double sin[] = {1.59175674789068e-10,   -2.505112403138208e-08,
                                     2.7557316064986773e-06, -0.00019841269836686008,
                                     0.008333333333330901,   -0.16666666666666666};
    static constexpr double cos[] = {-1.1382280957702634e-11, 2.0876141380294955e-09,
                                     -2.7557317248229367e-07, 2.480158729872029e-05,
                                     -0.0013888888888887367,  0.041666666666666664};
    // 2 (atanh s - s) / s^3, in s^2, for |s| <= 3 - sqrt 8
    static constexpr double atanh[] = {0.14617807153417325, 0.15331611722055008, 0.1818289243253687,
                                       0.22222211089379496, 0.28571428626253836, 0.3999999999989889,
                                       0.666666666666667};
    // (atan t - t) / t^3, in t^2, for |t| <= tan(pi / 8)
    static constexpr double atan[] = {
        -0.019162068915902577, 0.03921955253255129, -0.05085030492810941, 0.058580687568615106,
        -0.06664502215671447,  0.07692182535116648, -0.09090904549884611, 0.11111111014561013,
        -0.14285714284657894,  0.1999999999999548,  -0.3333333333333333};
};

template <>
struct Constants<float> {
    static constexpr int mantissa_bits = 23;
    static constexpr float largest = 0x1.fffffep127F;
    static constexpr float rounder = 0x1.8p23F;
    static constexpr float least_power = -125;
    static constexpr float greatest_exponent = 88.72283F;
    static constexpr float greatest_angle = 6000.0F;
    static constexpr float ln2[] = {0x1.62ep-1F, 0x1.0bfbe8p-15F};
    static constexpr float half_pi[] = {0x1.922p+0F, -0x1.2aep-18F, -0x1.deap-31F, 0x1.184698p-44F};
    static constexpr float exp[] = {0.001392625F, 0.008363233F, 0.041666552F, 0.16666576F, 0.5F};
    static constexpr float exp2[] = {0.00015453262F, 0.0013390979F, 0.009618082F,
                                     0.05550357F,    0.2402265F,    0.6931472F};
    static constexpr float short_exp2[] = {0.055505086F, 0.24023356F, 0.6931472F};
    static constexpr float sixteenths[] = {1.0F,       1.0442737F, 1.0905077F, 1.1387886F,
                                           1.1892071F, 1.2418578F, 1.2968396F, 1.3542556F,
                                           1.4142135F, 1.4768262F, 1.5422108F, 1.6104903F,
                                           1.6817929F, 1.7562522F, 1.8340081F, 1.9152066F};
    static constexpr float sin[] = {-0.00019586882F, 0.008332743F, -0.16666664F};
    static constexpr float cos[] = {2.4546931e-05F, -0.0013888298F, 0.041666664F};
    static constexpr float atanh[] = {0.29580986F, 0.3998876F, 0.66666687F};
    static constexpr float atan[] = {-0.06449835F, 0.107430995F, -0.14263897F, 0.19999538F,
                                     -0.3333333F};
};

template <class T>
constexpr T pi = static_cast<T>(3.14159265358979323846);
template <class T>
constexpr T log2_e = static_cast<T>(1.44269504088896340736);

template <class T, int N, int Terms>
MERCER_INLINE Vectors<T, N> horner(const Vectors<T, N>& x, const T (&coefficients)[Terms]) {
    Vectors<T, N> sum = coefficients[0];
    MERCER_UNROLL
    for (int i = 1; i < Terms; ++i) {
        sum = fma(sum, x, coefficients[i]);
    }
    return sum;
}

// Second-order Horner's rule: the odd and even powers form two dependency chains of half the
// length.
template <class T, int N, int Terms>
MERCER_INLINE Vectors<T, N> split_horner(const Vectors<T, N>& x, const T (&coefficients)[Terms]) {
    const auto square = x * x;
    Vectors<T, N> chains[2] = {coefficients[0], coefficients[1]};
    MERCER_UNROLL
    for (int i = 2; i < Terms; ++i) {
        chains[i % 2] = fma(chains[i % 2], square, coefficients[i]);
    }
    return fma(chains[Terms % 2], x, chains[1 - Terms % 2]);
}

// Returns value * 2^n, where `rounded` is n + rounder, or zero if that might be subnormal.
template <class T, int N>
MERCER_INLINE Vectors<T, N> shift_exponent(Vectors<T, N> value, const Vectors<T, N>& rounded) {
    using C = Constants<T>;
    MERCER_UNROLL
    for (int i = 0; i < N; ++i) {
        value.v[i] =
            from_bits<T>(to_bits<T>(value.v[i]) + (to_bits<T>(rounded.v[i]) << C::mantissa_bits));
    }
    return if_less(rounded, C::rounder + C::least_power, T(0), value);
}

// x must be at most greatest_exponent, and may be minus infinity.
template <class T, int N>
MERCER_INLINE Vectors<T, N> exp(const Vectors<T, N>& x) {
    using C = Constants<T>;
    const auto rounded = fma(x, log2_e<T>, C::rounder);
    const auto n = rounded - C::rounder;
    const auto r = fma(n, -C::ln2[1], fma(n, -C::ln2[0], x));
    return shift_exponent(fma(split_horner(r, C::exp), r * r, r) + T(1), rounded);
}

// exp(-rate t) for t >= 0. Folding log2(e) into the rate rounds no worse than forming rate * t
// would, and saves the Cody-Waite reduction.
template <class T, int N>
MERCER_INLINE Vectors<T, N> decay(const Vectors<T, N>& t, T rate) {
    using C [[maybe_unused]] = Constants<T>;
    [[maybe_unused]] const T factor = -rate * log2_e<T>;
#if defined(MERCER_WITHOUT_FMA)
    return exp(t * -rate);  // unfused, the shorter form would err by more than 2 ulp
#elif defined(MERCER_TABLE_IN_REGISTERS)
    // A table of 2^(j / 16) shortens the interval, which halves the polynomial's degree.
    const auto rounded = fma(t, factor, C::rounder / 16);
    const auto n = rounded - C::rounder / 16;
    const auto r = fma(t, factor, -n);
    auto value = horner(r, C::short_exp2) * r;
    MERCER_UNROLL
    for (int i = 0; i < N; ++i) {
        const Vector<T> step = look_up(C::sixteenths, rounded.v[i]);
        value.v[i] = times_power_of_two(fma(value.v[i], step, step), n.v[i], C::least_power);
    }
    return value;
#else
    const auto rounded = fma(t, factor, C::rounder);
    const auto r = fma(t, factor, C::rounder - rounded);
    // Splitting float's short polynomial costs an operation and spills registers.
    const auto slope = sizeof(T) == 4 ? horner(r, C::exp2) : split_horner(r, C::exp2);
    return shift_exponent(fma(slope, r, T(1)), rounded);
#endif
}

// x must be finite and not negative.
template <class T, int N>
MERCER_INLINE Vectors<T, N> log1p(const Vectors<T, N>& x) {
    using C = Constants<T>;
    const auto sum = x + T(1);
    // sum = 2^n m, with m between sqrt(1/2) and sqrt 2
    Vectors<T, N> n;
    Vectors<T, N> m;
    MERCER_UNROLL
    for (int i = 0; i < N; ++i) {
        const auto bits = to_bits<T>(sum.v[i]);
        const auto power =
            (bits - to_bits<T>(broadcast(T(0.7071067811865476)))) >> C::mantissa_bits;
        m.v[i] = from_bits<T>(bits - (power << C::mantissa_bits));
        n.v[i] = from_bits<T>(power + to_bits<T>(broadcast(C::rounder))) - C::rounder;
    }
    // Where n is zero, x itself has the digits that 1 + x rounded away.
    const auto f = if_less(n, T(0.5), x, m - T(1));
    const auto s = f / (f + T(2));
    const auto square = s * s;
    return fma(n, T(0.6931471805599453), s * fma(horner(square, C::atanh), square, T(2)));
}

// y and x must not be negative, nor both zero.
template <class T, int N>
MERCER_INLINE Vectors<T, N> atan2(const Vectors<T, N>& y, const Vectors<T, N>& x) {
    const auto low = min(x, y);
    const auto high = max(x, y);
    const auto limit = high * T(0.41421356237309503);
    const auto t = if_less(low, limit, low, low - high) / if_less(low, limit, high, low + high);
    const auto square = t * t;
    const auto angle = fma(horner(square, Constants<T>::atan) * square, t, t) +
                       if_less(low, limit, T(0), pi<T> / 4);
    return if_less(x, y, pi<T> / 2 - angle, angle);
}

// Advances the angle whose sine is s and cosine is c by n quarter turns, where `rounded` is
// n + rounder.
template <class T, int N>
MERCER_INLINE void turn(const Vectors<T, N>& rounded, const Vectors<T, N>& s,
                        const Vectors<T, N>& c, Vectors<T, N>& sine, Vectors<T, N>& cosine) {
    constexpr int second_bit_to_sign = 8 * sizeof(T) - 2;
    MERCER_UNROLL
    for (int i = 0; i < N; ++i) {
        const auto quadrant = to_bits<T>(rounded.v[i]);
        const auto swap = -(quadrant & 1) & (to_bits<T>(s.v[i]) ^ to_bits<T>(c.v[i]));
        sine.v[i] =
            from_bits<T>(to_bits<T>(s.v[i]) ^ swap ^ ((quadrant & 2) << second_bit_to_sign));
        cosine.v[i] =
            from_bits<T>(to_bits<T>(c.v[i]) ^ swap ^ (((quadrant + 1) & 2) << second_bit_to_sign));
    }
}

// Range reduction is exact in units of quarter turns, so this takes any finite angle.
template <class T, int N>
MERCER_INLINE void sincos_of_quarter_turns(const Vectors<T, N>& x, Vectors<T, N>& sine,
                                           Vectors<T, N>& cosine) {
    using C = Constants<T>;
    const auto rounded = x + C::rounder;
    // The clamp acts only on angles too large to have a fraction. It propagates a NaN.
    const auto r = max(T(-0.5), min(T(0.5), x - (rounded - C::rounder))) * (pi<T> / 2);
    const auto square = r * r;
    turn(rounded, fma(horner(square, C::sin) * square, r, r),
         fma(square, fma(horner(square, C::cos), square, T(-0.5)), T(1)), sine, cosine);
}

// |x| must be at most greatest_angle.
template <class T, int N>
MERCER_INLINE void sincos(const Vectors<T, N>& x, Vectors<T, N>& sine, Vectors<T, N>& cosine) {
    using C = Constants<T>;
    const auto rounded = fma(x, 2 / pi<T>, C::rounder);
    const auto n = rounded - C::rounder;
    // x - n pi / 2 = r + tail; the tail gathers what each subtraction rounds away.
    const auto first = fma(n, -C::half_pi[0], x);
    const auto second = fma(n, -C::half_pi[1], first);
    const auto r = fma(n, -C::half_pi[2], second);
    const auto tail =
        fma(n, -C::half_pi[3],
            fma(n, -C::half_pi[1], first - second) + fma(n, -C::half_pi[2], second - r));
    const auto square = r * r;
    const auto s = r + fma(horner(square, C::sin) * square, r, tail);
    const auto c = fma(square, fma(horner(square, C::cos), square, T(-0.5)), -(r * tail)) + T(1);
    turn(rounded, s, c, sine, cosine);
}

}  // namespace
}  // namespace mercer::simd
