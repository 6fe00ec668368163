// The packed product: matrix multiplication (GEMM) in the Goto/BLIS style, by a register-tile
// micro-kernel inside loops that are blocked for the caches. Unlike BLIS, it does not pack its
// operands on each call, because they are stored as Panels already.
//
// BLIS describes its micro-kernels in https://github.com/flame/blis, docs/KernelsHowTo.md.
#pragma once

#include "simd/vectors.hpp"

namespace mercer::simd {
namespace {

// The register tile, in vectors by columns: 12 of AVX2's 16 registers, 24 of AVX-512's 32.
constexpr int product_tile_vectors = vector_bytes == 16 ? 2 : 3;
constexpr int product_tile_cols = vector_bytes == 64 ? 8 : 4;
template <class T>
constexpr Index product_tile_rows = product_tile_vectors * lanes<T>;

// AVX-512's 24 multiplications hide the loop's overhead, and unrolling makes GCC spill registers.
#if MERCER_VECTOR_BYTES == 64
#define MERCER_UNROLL_DEPTH _Pragma("GCC unroll 1")
#else
#define MERCER_UNROLL_DEPTH MERCER_UNROLL
#endif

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

// Prefetches the next tiles' operands into the second-level cache, a line at a time, between the
// multiplications. It runs past an operand's end, where the next tile of a Triangle's row lies.
// Anywhere else that is harmless, since a prefetch never faults.
struct Lookahead {
    std::uintptr_t a;
    std::uintptr_t b;
    std::uintptr_t a_step;
    std::uintptr_t b_step;

    MERCER_INLINE void advance() {
        // NOLINTBEGIN(performance-no-int-to-ptr): a pointer may not leave its array
        __builtin_prefetch(reinterpret_cast<const void*>(a), 0, 2);
        __builtin_prefetch(reinterpret_cast<const void*>(b), 0, 2);
        // NOLINTEND(performance-no-int-to-ptr)
        a += a_step;
        b += b_step;
    }
};

// Prefetches product_tile_cols columns of a panel.
template <class T>
MERCER_INLINE void prefetch_columns(const T* first) {
    for (Index i = 0; i < product_tile_cols * lanes<T>; i += 64 / Index{sizeof(T)}) {
        __builtin_prefetch(first + i);
    }
}

template <class T, int Height, int Cols = product_tile_cols>
struct ProductTile {
    Vector<T> sums[Cols][Height] = {};

    // sums += A B' over k columns, a multiple of product_tile_cols. b is at the tile's first row.
    template <class Between>
    MERCER_INLINE void add_abt(Index k, Panels<const T> a, Panels<const T> b, Between between) {
        constexpr Index run = product_tile_cols;
        for (const T* const end = a.data + k * lanes<T>; a.data != end;) {
            between();
            MERCER_UNROLL_DEPTH
            for (Index p = 0; p < run; ++p) {
                add_abt_column(a, b, p);
            }
            a = from(a, 0, run);
            b = from(b, 0, run);
        }
    }

    // The same for column p alone.
    MERCER_INLINE void add_abt_column(Panels<const T> a, Panels<const T> b, Index p) {
        add_column(a, p, [&](int j) { return *address(b, j, p); });
    }

    // sums += A B over k columns, a multiple of the lanes. b is at the tile's first column.
    template <class Between>
    MERCER_INLINE void add_ab(Index k, Panels<const T> a, Panels<const T> b, Between between) {
        for (const T* const end = a.data + k * lanes<T>; a.data != end;) {
            between();
            // This access cuts across B's panels, which the hardware prefetcher does not predict.
            prefetch_columns(address(b, 0, 2 * product_tile_cols));
            MERCER_UNROLL_DEPTH
            for (Index p = 0; p < lanes<T>; ++p) {
                add_column(a, p, [&](int j) { return b.data[j * lanes<T> + p]; });
            }
            a = from(a, 0, lanes<T>);
            b = from(b, lanes<T>, 0);
        }
    }

    // The same for a single column of A and row of B.
    MERCER_INLINE void add_ab_row(Panels<const T> a, const T* b) {
        add_column(a, 0, [&](int j) { return b[j * lanes<T>]; });
    }

    // Applies change(sum, entry's address) to each vector of the tile.
    template <class Entry, class Change>
    MERCER_INLINE void each(Panels<Entry> c, Change change) {
        MERCER_UNROLL
        for (int i = 0; i < Height; ++i) {
            MERCER_UNROLL
            for (int j = 0; j < Cols; ++j) {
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
            pin(column[i]);
        }
        MERCER_UNROLL
        for (int j = 0; j < Cols; ++j) {
            const Vector<T> factor = broadcast(b_entry(j));
            MERCER_UNROLL
            for (int i = 0; i < Height; ++i) {
                sums[j][i] = fma(column[i], factor, sums[j][i]);
                pin(sums[j][i]);
            }
        }
    }
};

// Calls visit(height, row) for strips of whole register tiles, then for any shorter last strip.
template <class T, int Height = product_tile_vectors, class Visit>
MERCER_INLINE void for_each_strip(Index first, Index end, Visit visit) {
    Index row = first;
    for (; row + Height * lanes<T> <= end; row += Height * lanes<T>) {
        visit(Constant<Height>{}, row);
    }
    if (end - row == lanes<T>) {
        visit(Constant<1>{}, row);
    } else if (row < end) {
        visit(Constant<2>{}, row);
    }
}

template <class T, int Height, bool Transposed>
[[gnu::noinline, gnu::flatten]] void update_tile(T sign, Index k, Panels<const T> a,
                                                 Panels<const T> b, Panels<T> c,
                                                 Lookahead& shared) {
    Lookahead ahead = shared;
    const auto look_ahead = [&ahead] { ahead.advance(); };
    ProductTile<T, Height> tile;
    if constexpr (Transposed) {
        tile.add_abt(k, a, b, look_ahead);
    } else {
        tile.add_ab(k, a, b, look_ahead);
    }
    tile.each(c, [sign](Vector<T> sum, T* entry) {
        store(entry, fma(sum, broadcast(sign), load(entry)));
    });
    shared.b = ahead.b;
}

// A strip of A stays in the first-level cache, and a slab of B passes by it from the second. B is
// the narrower operand of a tile, so this order moves a third of the bytes that the other would.
template <class T, bool Transposed>
void update(T sign, bool lower, Index m, Index n, Index k, Panels<const T> a, Panels<const T> b,
            Panels<T> c) {
    constexpr Index slab = 96;
    constexpr Index height = product_tile_rows<T>;
    constexpr Index run = Transposed ? product_tile_cols : lanes<T>;  // columns between prefetches
    // Prefetching is paced so that a strip fetches the next strip, and a slab the next slab. Each
    // tile of a strip fetches one piece of one panel.
    constexpr Index pieces = slab / product_tile_cols / product_tile_vectors;
    constexpr Index a_step = run * vector_bytes / pieces;
    constexpr Index tile_bytes = product_tile_cols * run * Index{sizeof(T)};
    const Index b_step = Transposed ? smaller(64, (tile_bytes * height + m - 1) / m) : 0;
    const auto position = [](Panels<const T> of, Index row) {
        return reinterpret_cast<std::uintptr_t>(of.data) +
               static_cast<std::uintptr_t>(row / lanes<T> * of.stride) * sizeof(T);
    };
    for (Index left = 0; left < n; left += slab) {
        const Index right = smaller(n, left + slab);
        Lookahead ahead{0, position(b, Transposed ? right : 0), a_step,
                        static_cast<std::uintptr_t>(b_step)};
        for_each_strip<T>(lower ? left : 0, m, [&](auto vectors, Index i) {
            const Index next_strip = i + height < m || right == n ? i + height : 0;
            const Index end = lower ? smaller(right, i + height) : right;
            for (Index j = left, tile = 0; j < end; j += product_tile_cols, ++tile) {
                ahead.a =
                    position(a, next_strip + tile % product_tile_vectors * lanes<T>) +
                    static_cast<std::uintptr_t>(tile / product_tile_vectors * k / run * a_step);
                // C is prefetched here, because update_tile has no registers to spare for the
                // addresses.
                for (Index panel = 0; panel < vectors.value; ++panel) {
                    prefetch_columns(address(c, i + panel * lanes<T>, j));
                }
                update_tile<T, vectors.value, Transposed>(
                    sign, k, from(a, i, 0), Transposed ? from(b, j, 0) : from(b, 0, j),
                    from(c, i, j), ahead);
            }
        });
    }
}

template <class T>
void product(Product kind, Index m, Index n, Index k, Panels<const T> a, Panels<const T> b,
             Panels<T> c) {
    [[maybe_unused]] const FlushSubnormals flush;
    if (kind == Product::subtract_ab || kind == Product::add_ab) {
        update<T, false>(kind == Product::add_ab ? 1 : -1, false, m, n, k, a, b, c);
    } else {
        const bool lower = kind == Product::subtract_abt_lower || kind == Product::add_abt_lower;
        const bool add = kind == Product::add_abt || kind == Product::add_abt_lower;
        update<T, true>(add ? 1 : -1, lower, m, n, k, a, b, c);
    }
}

}  // namespace
}  // namespace mercer::simd
