// The packed matrix product.
#pragma once

#include "simd/vectors.hpp"

namespace mercer::simd {
namespace {

// The register tile, in vectors by columns: 12 of AVX2's 16 registers, 24 of AVX-512's 32.
constexpr int product_tile_vectors = vector_bytes == 16 ? 2 : 3;
constexpr int product_tile_cols = vector_bytes == 64 ? 8 : 4;
template <class T>
constexpr Index product_tile_rows = product_tile_vectors * lanes<T>;

// Flushes subnormal results to zero while it lives. Products of a kernel's far tails underflow all
// through a factorisation, and x86 processors take many times longer over each one.
class FlushSubnormals {
#if defined(__x86_64__)
  public:
    FlushSubnormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
    ~FlushSubnormals() { _mm_setcsr(saved_); }
    FlushSubnormals(const FlushSubnormals&) = delete;
    FlushSubnormals& operator=(const FlushSubnormals&) = delete;

  private:
    unsigned saved_ = _mm_getcsr();
#endif
};

template <class T, int Height>
struct ProductTile {
    Vector<T> sums[product_tile_cols][Height] = {};

    // sums += A B' over k columns. b points at the tile's first row of B.
    MERCER_INLINE void add_abt(Index k, Panels<const T> a, Panels<const T> b) {
        _Pragma("GCC unroll 4") for (Index p = 0; p < k; ++p) {
            add_column(a, p, [&](int j) { return *address(b, j, p); });
        }
    }

    // sums += A B over k columns, a multiple of the lanes. b points at the tile's first column.
    MERCER_INLINE void add_ab(Index k, Panels<const T> a, Panels<const T> b) {
        for (Index first = 0; first < k; first += lanes<T>) {
            const T* const panel = address(b, first, 0);
            _Pragma("GCC unroll 4") for (Index p = 0; p < lanes<T>; ++p) {
                add_column(a, first + p, [&](int j) { return panel[j * lanes<T> + p]; });
            }
        }
    }

    // The same for a single column of A and row of B.
    MERCER_INLINE void add_ab_row(Panels<const T> a, const T* b) {
        add_column(a, 0, [&](int j) { return b[j * lanes<T>]; });
    }

    // Applies change(sum, entry's address) to each vector of the tile.
    template <class Change>
    MERCER_INLINE void each(Panels<T> c, Change change) {
        MERCER_UNROLL
        for (int i = 0; i < Height; ++i) {
            MERCER_UNROLL
            for (int j = 0; j < product_tile_cols; ++j) {
                change(sums[j][i], address(c, i * lanes<T>, j));
            }
        }
    }

  private:
    template <class Entry>
    MERCER_INLINE void add_column(Panels<const T> a, Index p, Entry b_entry) {
        Vector<T> column[Height];
        MERCER_UNROLL
        for (int i = 0; i < Height; ++i) {
            column[i] = load(address(a, i * lanes<T>, p));
        }
        MERCER_UNROLL
        for (int j = 0; j < product_tile_cols; ++j) {
            const Vector<T> factor = broadcast(b_entry(j));
            MERCER_UNROLL
            for (int i = 0; i < Height; ++i) {
                sums[j][i] = fma(column[i], factor, sums[j][i]);
            }
        }
    }
};

template <int N>
struct Constant {
    static constexpr int value = N;
};

// Calls visit(height, row) for strips of whole register tiles, then for the lower strip left over.
template <class T, class Visit>
MERCER_INLINE void for_each_strip(Index first, Index end, Visit visit) {
    Index row = first;
    for (; row + product_tile_rows<T> <= end; row += product_tile_rows<T>) {
        visit(Constant<product_tile_vectors>{}, row);
    }
    if (end - row == lanes<T>) {
        visit(Constant<1>{}, row);
    } else if (row < end) {
        visit(Constant<2>{}, row);
    }
}

template <class T, int Height, bool Transposed>
[[gnu::noinline]] void update_tile(T sign, Index k, Panels<const T> a, Panels<const T> b,
                                   Panels<T> c) {
    ProductTile<T, Height> tile;
    tile.each(c, [](Vector<T>, const T* entry) { __builtin_prefetch(entry); });
    if constexpr (Transposed) {
        tile.add_abt(k, a, b);
    } else {
        tile.add_ab(k, a, b);
    }
    tile.each(c, [sign](Vector<T> sum, T* entry) {
        store(entry, fma(sum, broadcast(sign), load(entry)));
    });
}

#ifndef MC
#define MC 96
#endif
template <class T, bool Transposed>
void update(T sign, bool lower, Index m, Index n, Index k, Panels<const T> a, Panels<const T> b,
            Panels<T> c) {
    // A slab of A stays in the second-level cache while B passes through the first.
    constexpr Index slab = MC;
    for (Index top = 0; top < m; top += slab) {
        const Index bottom = smaller(m, top + slab);
        for (Index j = 0; j < (lower ? smaller(n, bottom) : n); j += product_tile_cols) {
            const Panels<const T> columns = Transposed ? from(b, j, 0) : from(b, 0, j);
            const Index first = lower && j > top ? j - j % product_tile_rows<T> : top;
            for_each_strip<T>(first, bottom, [&](auto height, Index i) {
                update_tile<T, height.value, Transposed>(sign, k, from(a, i, 0), columns,
                                                         from(c, i, j));
            });
        }
    }
}

template <class T>
void product(Product kind, Index m, Index n, Index k, Panels<const T> a, Panels<const T> b,
             Panels<T> c) {
    [[maybe_unused]] const FlushSubnormals flush;
    if (kind == Product::subtract_abt || kind == Product::subtract_abt_lower) {
        update<T, true>(-1, kind == Product::subtract_abt_lower, m, n, k, a, b, c);
    } else {
        update<T, false>(kind == Product::add_ab ? 1 : -1, false, m, n, k, a, b, c);
    }
}

}  // namespace
}  // namespace mercer::simd
