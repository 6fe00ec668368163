// Fourier features: the kernel tile's products, turned into cosines and sines.
#pragma once

#include "simd/kernel_tile.hpp"

namespace mercer::simd {
namespace {

template <class T, int Half>
struct Interleave {
    static constexpr int source(int j) {
        return j / 2 + static_cast<int>(lanes<T>) / 2 * Half + j % 2 * static_cast<int>(lanes<T>);
    }
};

template <class T>
MERCER_INLINE void store_some(T* to, Vector<T> value, Index count) {
    if (count >= lanes<T>) {
        store(to, value);
        return;
    }
    for (Index lane = 0; lane < count; ++lane) {
        to[lane] = value[lane];
    }
}

template <class T, int Rows>
bool store_wave_rows(const KernelBlock<T>& block, Index row, T amplitude, Index width,
                     Layout<T> out) {
    Bits<T> nonfinite = {};
    Strip<T, Rows> strip;
    for (Index col = 0; col < block.cols; col += strip.cols) {
        const Vector<T>* angles = strip.evaluate(block, row, col);
        const Index end = smaller(width, 2 * (col + strip.cols));
        for (Index j = 2 * col; j < end; j += 2 * lanes<T>, angles += Rows) {
            Vectors<T, Rows> sine;
            Vectors<T, Rows> cosine;
            sincos_of_quarter_turns(Vectors<T, Rows>::load_from(angles), sine, cosine);
            sine = sine * amplitude;
            cosine = cosine * amplitude;
            MERCER_UNROLL
            for (int r = 0; r < Rows; ++r) {
                nonfinite |= nonfinite_lanes<T>(cosine.v[r]);
                T* const target = address(out, row + r, j);
                store_some(target, shuffle<T, Interleave<T, 0>>(cosine.v[r], sine.v[r]), end - j);
                store_some(target + out.panel_stride,
                           shuffle<T, Interleave<T, 1>>(cosine.v[r], sine.v[r]),
                           end - j - lanes<T>);
            }
        }
    }
    return !any_bit_set<T>(nonfinite);
}

template <class T>
bool wave_store(const KernelBlock<T>& block, T amplitude, Index width, Layout<T> out) {
    bool finite = true;
    for_each_group<strip_rows>(block.rows, [&](auto rows, Index row) {
        finite &= store_wave_rows<T, decltype(rows)::value>(block, row, amplitude, width, out);
    });
    return finite;
}

}  // namespace
}  // namespace mercer::simd
