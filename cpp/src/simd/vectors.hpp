// Vectors of MERCER_VECTOR_BYTES bytes, and the only intrinsics in the library.
//
// Everything in the micro-kernel headers has internal linkage: see table.hpp.
#pragma once

#include <cstdint>

#include "simd/table.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define MERCER_INLINE [[gnu::always_inline]] inline
#define MERCER_UNROLL _Pragma("GCC unroll 16")

namespace mercer::simd {
namespace {

constexpr int vector_bytes = MERCER_VECTOR_BYTES;

template <class T>
constexpr Index lanes = vector_bytes / static_cast<Index>(sizeof(T));

template <class T>
struct Native;

template <>
struct Native<double> {
    using Word = std::uint64_t;
    using Vector = double __attribute__((vector_size(vector_bytes)));
    using Bits = Word __attribute__((vector_size(vector_bytes)));
};

template <>
struct Native<float> {
    using Word = std::uint32_t;
    using Vector = float __attribute__((vector_size(vector_bytes)));
    using Bits = Word __attribute__((vector_size(vector_bytes)));
};

template <class T>
using Vector = typename Native<T>::Vector;
template <class T>
using Bits = typename Native<T>::Bits;

template <class T>
MERCER_INLINE Vector<T> load(const T* from) {
    Vector<T> value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
MERCER_INLINE void store(T* to, Vector<T> value) {
    __builtin_memcpy(to, &value, sizeof value);
}

template <class T>
MERCER_INLINE Vector<T> broadcast(T value) {
    return value - Vector<T>{};  // subtracting zero keeps -0, so the compiler drops it
}

template <class T>
MERCER_INLINE Bits<T> to_bits(Vector<T> value) {
    return reinterpret_cast<Bits<T>>(value);
}

template <class T>
MERCER_INLINE Vector<T> from_bits(Bits<T> bits) {
    return reinterpret_cast<Vector<T>>(bits);
}

using Doubles = Vector<double>;
using Floats = Vector<float>;
// It has as many lanes as a vector of doubles.
using HalfFloats = float __attribute__((vector_size(vector_bytes / 2)));

// GCC 12 would convert a wide vector in two halves.
MERCER_INLINE Doubles widened(HalfFloats values) {
#if MERCER_VECTOR_BYTES == 64 && defined(__AVX512F__)
    return _mm512_maskz_cvtps_pd(0xFF, values);
#elif MERCER_VECTOR_BYTES == 32 && defined(__FMA__)
    return _mm256_cvtps_pd(values);
#else
    return __builtin_convertvector(values, Doubles);
#endif
}

// The build forbids the compiler to contract products into FMAs, so that tiles of different shapes
// round alike.
// clang-format off
#if MERCER_VECTOR_BYTES == 64 && defined(__AVX512F__)
MERCER_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
MERCER_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
// The unmasked forms set off -Wuninitialized inside GCC 12's own header.
MERCER_INLINE Doubles sqrt(Doubles a) { return _mm512_maskz_sqrt_pd(0xFF, a); }
MERCER_INLINE Floats sqrt(Floats a) { return _mm512_maskz_sqrt_ps(0xFFFF, a); }
#define MERCER_TABLE_IN_REGISTERS
// Returns the entry that the lowest four bits of `key` select.
MERCER_INLINE Doubles look_up(const double (&table)[16], Doubles key) {
    return _mm512_permutex2var_pd(load(table), _mm512_castpd_si512(key), load(table + 8));
}
MERCER_INLINE Floats look_up(const float (&table)[16], Floats key) {
    return _mm512_maskz_permutexvar_ps(0xFFFF, _mm512_castps_si512(key), load(table));
}
// Returns a * 2^floor(power), or zero if the power is below `least`.
MERCER_INLINE Doubles times_power_of_two(Doubles a, Doubles power, double least) {
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(power, broadcast(least), _CMP_NLT_UQ), a, power);
}
MERCER_INLINE Floats times_power_of_two(Floats a, Floats power, float least) {
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(power, broadcast(least), _CMP_NLT_UQ), a, power);
}
#elif MERCER_VECTOR_BYTES == 32 && defined(__FMA__)
MERCER_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
MERCER_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
MERCER_INLINE Doubles sqrt(Doubles a) { return _mm256_sqrt_pd(a); }
MERCER_INLINE Floats sqrt(Floats a) { return _mm256_sqrt_ps(a); }
#elif MERCER_VECTOR_BYTES == 16 && defined(__aarch64__)
MERCER_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
MERCER_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
MERCER_INLINE Doubles sqrt(Doubles a) { return vsqrtq_f64(a); }
MERCER_INLINE Floats sqrt(Floats a) { return vsqrtq_f32(a); }
#else
#define MERCER_WITHOUT_FMA
MERCER_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return a * b + c; }
MERCER_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
#if MERCER_VECTOR_BYTES == 16 && defined(__x86_64__)
MERCER_INLINE Doubles sqrt(Doubles a) { return _mm_sqrt_pd(a); }
MERCER_INLINE Floats sqrt(Floats a) { return _mm_sqrt_ps(a); }
#else
MERCER_INLINE Doubles sqrt(Doubles a) {
    for (Index i = 0; i < lanes<double>; ++i) { a[i] = __builtin_sqrt(a[i]); }
    return a;
}
MERCER_INLINE Floats sqrt(Floats a) {
    for (Index i = 0; i < lanes<float>; ++i) { a[i] = __builtin_sqrtf(a[i]); }
    return a;
}
#endif
#endif

// If either argument is NaN, both return b. x86's instructions do the same, but GCC does not select
// them by itself.
template <class V> MERCER_INLINE V min(V a, V b) { return a < b ? a : b; }
template <class V> MERCER_INLINE V max(V a, V b) { return a > b ? a : b; }
#if MERCER_VECTOR_BYTES == 64 && defined(__AVX512F__)
MERCER_INLINE Doubles min(Doubles a, Doubles b) { return _mm512_maskz_min_pd(0xFF, a, b); }
MERCER_INLINE Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }
MERCER_INLINE Doubles max(Doubles a, Doubles b) { return _mm512_maskz_max_pd(0xFF, a, b); }
MERCER_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
#elif MERCER_VECTOR_BYTES == 32 && defined(__AVX2__)
MERCER_INLINE Doubles min(Doubles a, Doubles b) { return _mm256_min_pd(a, b); }
MERCER_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
MERCER_INLINE Doubles max(Doubles a, Doubles b) { return _mm256_max_pd(a, b); }
MERCER_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
#endif
// clang-format on

// Pins a value in a register at this point in the program. With all of AVX2's registers in use, GCC
// otherwise reorders the product's loop until it has to spill or reload.
template <class V>
MERCER_INLINE void pin([[maybe_unused]] V& value) {
#if MERCER_VECTOR_BYTES == 32 && defined(__AVX2__)
    asm volatile("" : "+x"(value));
#endif
}

// N vectors that are processed in lockstep. Each operation is issued for all N before the next,
// which hides its latency: one long dependency chain per vector would fill the scheduler and stall
// it.
template <class T, int N>
struct Vectors {
    Vector<T> v[N];

    Vectors() = default;
    MERCER_INLINE Vectors(T value) {  // NOLINT(misc-explicit-constructor): scalars broadcast
        MERCER_UNROLL
        for (int i = 0; i < N; ++i) {
            v[i] = broadcast(value);
        }
    }

    MERCER_INLINE static Vectors load_from(const Vector<T>* from) {
        Vectors result;
        MERCER_UNROLL
        for (int i = 0; i < N; ++i) {
            result.v[i] = from[i];
        }
        return result;
    }

    MERCER_INLINE void store_to(Vector<T>* to) const {
        MERCER_UNROLL
        for (int i = 0; i < N; ++i) {
            to[i] = v[i];
        }
    }

#define MERCER_EACH(expression)     \
    Vectors result;                 \
    MERCER_UNROLL                   \
    for (int i = 0; i < N; ++i) {   \
        result.v[i] = (expression); \
    }                               \
    return result

    using In = const Vectors&;
    MERCER_INLINE friend Vectors operator+(In a, In b) { MERCER_EACH(a.v[i] + b.v[i]); }
    MERCER_INLINE friend Vectors operator-(In a, In b) { MERCER_EACH(a.v[i] - b.v[i]); }
    MERCER_INLINE friend Vectors operator*(In a, In b) { MERCER_EACH(a.v[i] * b.v[i]); }
    MERCER_INLINE friend Vectors operator/(In a, In b) { MERCER_EACH(a.v[i] / b.v[i]); }
    MERCER_INLINE friend Vectors operator-(In a) { MERCER_EACH(-a.v[i]); }
    MERCER_INLINE friend Vectors fma(In a, In b, In c) { MERCER_EACH(fma(a.v[i], b.v[i], c.v[i])); }
    MERCER_INLINE friend Vectors sqrt(In a) { MERCER_EACH(sqrt(a.v[i])); }
    MERCER_INLINE friend Vectors min(In a, In b) { MERCER_EACH(min(a.v[i], b.v[i])); }
    MERCER_INLINE friend Vectors max(In a, In b) { MERCER_EACH(max(a.v[i], b.v[i])); }
    MERCER_INLINE friend Vectors if_less(In a, In b, In then, In otherwise) {
        MERCER_EACH(a.v[i] < b.v[i] ? then.v[i] : otherwise.v[i]);
    }
#undef MERCER_EACH
};

template <class T>
MERCER_INLINE Vector<T> abs(Vector<T> value) {
    return from_bits<T>(to_bits<T>(value) & ~to_bits<T>(broadcast(T(-0.0))));
}

// Adds the two halves until one lane is left.
template <class T, int Bytes = vector_bytes, class V>
MERCER_INLINE T sum_of_lanes(V value) {
    if constexpr (Bytes == 2 * sizeof(T)) {
        return value[0] + value[1];
    } else {
        // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias
        typedef T Half __attribute__((vector_size(Bytes / 2)));
        Half halves[2];
        __builtin_memcpy(halves, &value, Bytes);
        return sum_of_lanes<T, Bytes / 2>(halves[0] + halves[1]);
    }
}

// Lane j of the result is lane Pattern::source(j) of the concatenation of a and b.
template <class T, class Pattern, int... Lane>
MERCER_INLINE Vector<T> shuffle(Vector<T> a, Vector<T> b) {
    if constexpr (sizeof...(Lane) < lanes<T>) {
        return shuffle<T, Pattern, Lane..., sizeof...(Lane)>(a, b);
    } else {
#if defined(__clang__)
        return __builtin_shufflevector(a, b, Pattern::source(Lane)...);
#else
        return __builtin_shuffle(a, b, Bits<T>{Pattern::source(Lane)...});
#endif
    }
}

template <class T>
MERCER_INLINE bool any_bit_set(Bits<T> bits) {
    typename Native<T>::Word all = 0;
    for (Index i = 0; i < lanes<T>; ++i) {
        all |= bits[i];
    }
    return all != 0;
}

// The address of entry (r, c). The rest of that column of the panel follows it.
template <class T>
MERCER_INLINE T* address(Panels<T> m, Index r, Index c) {
    // The row is unsigned so that the division compiles to a shift.
    const auto row = static_cast<std::size_t>(r);
    constexpr auto width = static_cast<std::size_t>(lanes<T>);
    return m.data + static_cast<Index>(row / width) * m.stride + c * lanes<T> +
           static_cast<Index>(row % width);
}

template <class T>
MERCER_INLINE T* address(Layout<T> m, Index i, Index j) {
    return address(Panels<T>{m.data, m.panel_stride}, j, 0) + i * m.row_stride;
}

template <class T>
MERCER_INLINE Panels<T> from(Panels<T> m, Index r, Index c) {
    return {address(m, r, c), m.stride};
}

template <class T>
MERCER_INLINE Panels<const T> read_only(Panels<T> m) {
    return {m.data, m.stride};
}

template <int N>
struct Constant {
    static constexpr int value = N;
};

// Calls visit(size, first) for whole groups of Size, then for the rest one by one.
template <int Size, class Visit>
MERCER_INLINE void for_each_group(Index count, Visit visit) {
    Index first = 0;
    for (; first + Size <= count; first += Size) {
        visit(Constant<Size>{}, first);
    }
    for (; first < count; ++first) {
        visit(Constant<1>{}, first);
    }
}

constexpr Index smaller(Index a, Index b) { return a < b ? a : b; }

}  // namespace
}  // namespace mercer::simd
