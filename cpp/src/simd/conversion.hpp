// Conversions between double and float, which may keep what the rounding drops.
#pragma once

#include "simd/vectors.hpp"

namespace mercer::simd {
namespace {

// Each has as many lanes as a vector of doubles.
using Remainders = std::int32_t __attribute__((vector_size(vector_bytes / 2)));
using SignedBits = std::int64_t __attribute__((vector_size(vector_bytes)));

// Calls visit(the double's offset, the float's offset, count) for runs of at most lanes<double>.
template <class Double, class Float, class Visit>
MERCER_INLINE void for_each_run(Index rows, Index cols, Layout<Double> wide, Layout<Float> thin,
                                Visit visit) {
    constexpr Index run = lanes<double>;
    const auto one = [&](Index i, Index v, Index count) {
        visit(i * wide.row_stride + v * wide.panel_stride,
              i * thin.row_stride + v / 2 * thin.panel_stride + v % 2 * run, count);
    };
    const Index whole = cols / run;
    if (wide.row_stride < wide.panel_stride) {
        for (Index v = 0; v < whole; ++v) {
            for (Index i = 0; i < rows; ++i) {
                one(i, v, run);
            }
        }
    } else {
        for (Index i = 0; i < rows; ++i) {
            for (Index v = 0; v + 1 < whole; v += 2) {
                one(i, v, run);
                one(i, v + 1, run);
            }
            if (whole % 2 == 1) {
                one(i, whole - 1, run);
            }
        }
    }
    for (Index i = 0; i < rows && whole * run < cols; ++i) {
        one(i, whole, cols % run);
    }
}

template <class V, class T>
MERCER_INLINE V load_some(const T* from, Index count) {
    V value = {};
    __builtin_memcpy(&value, from, static_cast<std::size_t>(count) * sizeof(T));
    return value;
}

template <class V, class T>
MERCER_INLINE void store_some(T* to, V value, Index count) {
    __builtin_memcpy(to, &value, static_cast<std::size_t>(count) * sizeof(T));
}

[[gnu::flatten]] inline void narrow(Index rows, Index cols, Layout<const double> in,
                                    Layout<float> out, std::int32_t* remainders) {
    for_each_run(rows, cols, in, out, [=](Index source, Index target, Index count) {
        auto exact = load_some<Doubles>(in.data + source, count);
        exact = abs<double>(exact) < 0x1p-126 ? Doubles{} : exact;
        const HalfFloats rounded = __builtin_convertvector(exact, HalfFloats);
        store_some(out.data + target, rounded, count);
        if (remainders != nullptr) {
            const auto steps = reinterpret_cast<SignedBits>(to_bits<double>(exact) -
                                                            to_bits<double>(widened(rounded)));
            store_some(remainders + target, __builtin_convertvector(steps, Remainders), count);
        }
    });
}

[[gnu::flatten]] inline void widen(Index rows, Index cols, Layout<const float> in,
                                   const std::int32_t* remainders, Layout<double> out) {
    for_each_run(rows, cols, out, in, [=](Index target, Index source, Index count) {
        auto bits = to_bits<double>(widened(load_some<HalfFloats>(in.data + source, count)));
        if (remainders != nullptr) {
            bits += reinterpret_cast<Bits<double>>(__builtin_convertvector(
                load_some<Remainders>(remainders + source, count), SignedBits));
        }
        store_some(out.data + target, bits, count);
    });
}

}  // namespace
}  // namespace mercer::simd
