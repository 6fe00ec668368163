// Products and squared distances of points with many features, by the packed product.
//
// A squared distance is |x|^2 + |z|^2 - 2 x . z. Where that cancels enough to show in the kernel's
// value, the pair is computed again from its differences. Each pair's sum has one fixed order, and
// each pair alone decides whether it is redone, so no value depends on the rest of the block.
//
// Where a processor adds beside its multiply-add units, some features are paired as in Winograd's
// inner product, which trades one multiplication for two subtractions:
//
//   (x0 - z0)^2 + (x1 - z1)^2 = (x0 - x1)^2 + (z0 - z1)^2 - 2 (x0 - z1) (z0 - x1).
//
// The first two terms go into each point's "paired norm". That is at most twice its squared norm,
// and the error bound grows by as much. The form is symmetric in x and z to the last bit.
#pragma once

#include "simd/kernel_tile.hpp"
#include "simd/product.hpp"

namespace mercer::simd {
namespace {

// The features are taken in slices, so that a strip of z stays in cache while the rows of x pass.
// Narrower vectors can be fed from the second-level cache, and gain from fewer slices.
constexpr Index wide_depth = vector_bytes == 64 ? 256 : 1024;
// So much of a slice of x stays in the second-level cache while the strips of z pass.
constexpr Index slab_bytes = Index{8192} * vector_bytes;

// A pair of features keeps twice as many vectors of z in registers, so its tile is lower.
template <bool Paired>
constexpr int wide_tile_vectors = Paired ? 2 : product_tile_vectors;

// Of each so many features the first two form a pair, apart from those after the last whole run.
// That gives three multiplications for every two subtractions, which keeps both kinds of unit busy.
constexpr Index pair_period = 4;
constexpr Index whole_runs(Index features) { return features - features % product_tile_cols; }

// Adds the features p and p + 1 of Rows points x and Height vectors of points z.
template <class T, int Rows, int Height>
MERCER_INLINE void add_pair(Vector<T> (&sums)[Rows][Height], Panels<const T> z, Panels<const T> x,
                            Index p) {
    constexpr int group = Height < 2 ? Height : 2;
    MERCER_UNROLL
    for (int first = 0; first < Height; first += group) {
        Vector<T> z0[group];
        Vector<T> z1[group];
        MERCER_UNROLL
        for (int v = 0; v < group; ++v) {
            z0[v] = load(address(z, (first + v) * lanes<T>, p));
            z1[v] = load(address(z, (first + v) * lanes<T>, p + 1));
            pin(z0[v]);
            pin(z1[v]);
        }
        MERCER_UNROLL
        for (int r = 0; r < Rows; ++r) {
            const Vector<T> x0 = broadcast(*address(x, r, p));
            const Vector<T> x1 = broadcast(*address(x, r, p + 1));
            MERCER_UNROLL
            for (int v = 0; v < group; ++v) {
                sums[r][first + v] = fma(x0 - z1[v], z0[v] - x1, sums[r][first + v]);
                pin(sums[r][first + v]);
            }
        }
    }
}

template <class T, int Rows, int Height, bool Paired>
[[gnu::noinline, gnu::flatten]] void wide_tile(Index k, Panels<const T> z, Panels<const T> x,
                                               bool add, T* out, Index stride, Lookahead ahead) {
    ProductTile<T, Height, Rows> tile;
    if constexpr (Paired) {
        for (Index p = 0; p < whole_runs(k); p += pair_period) {
            if (p % product_tile_cols == 0) {
                ahead.advance();
            }
            add_pair<T>(tile.sums, from(z, 0, p), from(x, 0, p), 0);
            tile.add_abt_column(from(z, 0, p), from(x, 0, p), 2);
            tile.add_abt_column(from(z, 0, p), from(x, 0, p), 3);
        }
    } else {
        tile.add_abt(whole_runs(k), z, x, [&ahead] { ahead.advance(); });
    }
    for (Index p = whole_runs(k); p < k; ++p) {
        tile.add_abt_column(z, x, p);
    }
    MERCER_UNROLL
    for (int i = 0; i < Rows; ++i, out += stride) {
        MERCER_UNROLL
        for (int v = 0; v < Height; ++v) {
            T* const target = out + v * lanes<T>;
            store(target, add ? load(target) + tile.sums[i][v] : tile.sums[i][v]);
        }
    }
}

// Multiplies one slice of some tiles of x by all of z. `after` is the offset of the part of z that
// will be read next.
template <class T, bool Paired>
void wide_slab(Index k, Panels<const T> z, Index cols, Index after, Panels<const T> x, Index tiles,
               bool add, T* out, Index stride) {
    constexpr int height = wide_tile_vectors<Paired>;
    constexpr std::uintptr_t run_bytes = Index{product_tile_cols} * vector_bytes;
    const auto position = [](const T* first, Index offset) {
        return reinterpret_cast<std::uintptr_t>(first) +
               static_cast<std::uintptr_t>(offset) * sizeof(T);
    };
    for_each_strip<T, height>(0, cols, [&](auto vectors, Index j) {
        const Index below = j + height * lanes<T>;
        const Index next = below < cols ? below / lanes<T> * z.stride : after;
        for (Index t = 0; t < tiles; ++t) {
            // The first tiles of a strip each prefetch a quarter of a panel of the next strip. The
            // first strip prefetches some of the next tile of x too.
            const Index i = t * product_tile_cols;
            const bool fetch = t < 4 * Index{height};
            const Index piece = fetch ? next + t / 4 * z.stride + t % 4 * (k / 4) * lanes<T> : 0;
            Lookahead ahead{position(z.data, piece), position(z.data, piece) + vector_bytes, 0, 0};
            ahead.a_step = ahead.b_step = fetch ? run_bytes / 4 : 0;
            if (j == 0 && vector_bytes < 64) {
                ahead.b = position(x.data, (i + product_tile_cols) / lanes<T> * x.stride);
                ahead.b_step = 64;
            }
            wide_tile<T, product_tile_cols, vectors.value, Paired>(
                k, from(z, j, 0), from(x, i, 0), add, out + i * stride + j, stride, ahead);
        }
    });
}

template <class T, bool Paired>
void wide_products(const KernelBlock<T>& block, Index first, Index features, T* out, Index stride) {
    const Index slices = (features + wide_depth - 1) / wide_depth;
    const Index depth = ((features - 1) / (slices * product_tile_cols) + 1) * product_tile_cols;
    const Index cols = (block.cols + lanes<T> - 1) / lanes<T> * lanes<T>;
    const Index tiles = block.rows / product_tile_cols;
    const Index slab = slab_bytes / (depth * Index{sizeof(T)}) / 16 * 16 / product_tile_cols;
    for (Index done = 0; done < features; done += depth) {
        const Index k = smaller(depth, features - done);
        const Panels<const T> x = from(block.x, 0, first + done);
        const Panels<const T> z = from(block.z, 0, first + done);
        const Index next_slice =
            done + k < features ? k * lanes<T> : cols / lanes<T> * z.stride - done * lanes<T>;
        for (Index t = 0; t < tiles; t += slab) {
            const Index top = t * product_tile_cols;
            wide_slab<T, Paired>(k, z, cols, t + slab < tiles ? 0 : next_slice, from(x, top, 0),
                                 smaller(slab, tiles - t), done > 0, out + top * stride, stride);
        }
        // A row that is left over takes more vectors of z, which hide the latency of its sums.
        const auto here = reinterpret_cast<std::uintptr_t>(z.data);
        for (Index i = tiles * product_tile_cols; i < block.rows; ++i) {
            for (Index j = 0; j < cols; j += tile_vectors * lanes<T>) {
                wide_tile<T, 1, tile_vectors, Paired>(k, from(z, j, 0), from(x, i, 0), done > 0,
                                                      out + i * stride + j, stride,
                                                      {here, here, 0, 0});
            }
        }
    }
    for (Index i = 0; i < block.rows; ++i) {
        for (Index j = cols; j < stride; j += lanes<T>) {
            store(out + i * stride + j, Vector<T>{});
        }
    }
}

template <class T>
void paired_norms(Index features, const T* panel, T* out) {
    Vector<T> sums[pair_period] = {};
    for (Index p = 0; p < features; ++p) {
        Vector<T> value = load(panel + p * lanes<T>);
        const Index place = p % pair_period;
        if (place == 0 && p < whole_runs(features)) {
            ++p;
            value -= load(panel + p * lanes<T>);
        }
        sums[place] = fma(value, value, sums[place]);
    }
    store(out, (sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// Replaces the negative entries of a few rows by sums of squared differences.
template <class T, int Rows>
void redo_marked(const Step<T>& step, const KernelBlock<T>& block, Index row, T* out,
                 Index stride) {
    constexpr int width = Strip<T, Rows>::tile_cols;
    for (Index col = 0; col < block.cols; col += width * lanes<T>) {
        const auto entry = [=](int i) {
            return out + i % Rows * stride + col + i / Rows * lanes<T>;
        };
        Vector<T> least = {};
        for (int i = 0; i < Rows * width; ++i) {
            least = min(least, load(entry(i)));
        }
        if (sum_of_lanes<T>(least) < 0) {
            Vector<T> exact[Rows * width];
            apply_metric<T, Rows, width>(step, from(block.x, row, 0), from(block.z, col, 0), width,
                                         exact);
            for (int i = 0; i < Rows * width; ++i) {
                store(entry(i), load(entry(i)) < 0 ? exact[i] : load(entry(i)));
            }
        }
    }
}

template <class T, int Rows>
void distances_from_products(const Step<T>& step, WideFeatures features,
                             const KernelBlock<T>& block, Index row, T* out, Index stride) {
    const T rate = step.scale * static_cast<T>(cancellation_rate);
    const Vector<T> fewest = broadcast(static_cast<T>(least_cancellation<T>));
    const Vector<T> most = broadcast(static_cast<T>(most_cancellation));
    const Index norm = features.norm;
    const Index paired = features.paired_norm < 0 ? norm : features.paired_norm;
    Vector<T> least = {};
    for (int r = 0; r < Rows; ++r) {
        const T own = *address(block.x, row + r, norm);
        const T own_paired = *address(block.x, row + r, paired);
        for (Index col = 0; col < block.cols; col += lanes<T>) {
            T* const target = out + r * stride + col;
            const Vector<T> norms = load(address(block.z, col, norm)) + own;
            const Vector<T> square = fma(load(target), broadcast(T(-2)),
                                         load(address(block.z, col, paired)) + own_paired);
            // The comparison is false for a NaN, so a pair whose sums overflow is redone too.
            const Vector<T> margin =
                fma(square, Vector<T>{}, square) - norms * min(max(norms * rate, fewest), most);
            const Vector<T> marked = margin >= 0 ? square : broadcast(T(-1));
            least = min(least, marked);
            store(target, marked);
        }
    }
    if (sum_of_lanes<T>(least) < 0) {
        redo_marked<T, Rows>(step, block, row, out, stride);
    }
}

template <class T>
void wide_metric(const Step<T>& step, WideFeatures features, const KernelBlock<T>& block, T* out,
                 Index stride) {
    if (features.paired_norm < 0) {
        wide_products<T, false>(block, features.first_scaled, step.features, out, stride);
    } else {
        wide_products<T, true>(block, features.first_scaled, step.features, out, stride);
    }
    if (step.metric == Metric::squared_euclidean) {
        for_each_group<strip_rows>(block.rows, [&](auto rows, Index row) {
            distances_from_products<T, decltype(rows)::value>(step, features, block, row,
                                                              out + row * stride, stride);
        });
    }
}

}  // namespace
}  // namespace mercer::simd
