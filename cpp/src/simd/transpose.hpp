// Transposing a block of a large array, to mirror a symmetric matrix.
#pragma once

#include "simd/vectors.hpp"

namespace mercer::simd {
namespace {

// Lane j of a step that swaps the off-diagonal Side x Side blocks of a pair of rows.
template <class T, int Side, bool Second>
constexpr int source_lane(int j) {
    const int other = static_cast<int>(lanes<T>) - Side;
    return ((j & Side) == 0 ? j : j + other) + (Second ? Side : 0);
}

template <class T, int Side, bool Second, int... Lane>
MERCER_INLINE Vector<T> blend_blocks(Vector<T> a, Vector<T> b) {
    if constexpr (sizeof...(Lane) < lanes<T>) {
        return blend_blocks<T, Side, Second, Lane..., sizeof...(Lane)>(a, b);
    } else {
#if defined(__clang__)
        return __builtin_shufflevector(a, b, source_lane<T, Side, Second>(Lane)...);
#else
        return __builtin_shuffle(a, b, Bits<T>{source_lane<T, Side, Second>(Lane)...});
#endif
    }
}

template <class T, int Side = 1>
MERCER_INLINE void transpose_square(Vector<T>* rows) {
    if constexpr (Side < lanes<T>) {
        MERCER_UNROLL
        for (int i = 0; i < lanes<T>; ++i) {
            if ((i & Side) == 0) {
                const Vector<T> first = blend_blocks<T, Side, false>(rows[i], rows[i + Side]);
                rows[i + Side] = blend_blocks<T, Side, true>(rows[i], rows[i + Side]);
                rows[i] = first;
            }
        }
        transpose_square<T, 2 * Side>(rows);
    }
}

template <class T>
void transpose(Index rows, Index cols, const T* in, T* out, Index stride) {
    constexpr Index side = lanes<T>;
    for (Index j = 0; j < cols; j += side) {
        // The target is seldom in cache, so its next rows are asked for early.
        const Index ahead = j + 3 * side <= cols ? 2 * side * stride : 0;
        Index i = 0;
        for (; i + side <= rows; i += side) {
            Vector<T> square[side];
            MERCER_UNROLL
            for (Index r = 0; r < side; ++r) {
                square[r] = load(in + (i + r) * stride + j);
            }
            transpose_square<T>(square);
            MERCER_UNROLL
            for (Index c = 0; c < side; ++c) {
                T* const target = out + (j + c) * stride + i;
                __builtin_prefetch(target + ahead, 1);
                store(target, square[c]);
            }
        }
        for (; i < rows; ++i) {
            for (Index c = 0; c < side; ++c) {
                out[(j + c) * stride + i] = in[i * stride + j + c];
            }
        }
    }
}

}  // namespace
}  // namespace mercer::simd
