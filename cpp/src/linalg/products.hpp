// The packed product, for matrices that are larger than a tile.
#pragma once

#include <algorithm>

#include "linalg/triangle.hpp"

namespace mercer {

// Within one task: C (m x n) += A B', for a few rows m. n and k are multiples of tile_cols.
inline void add_product(Team& team, Index m, Index n, Index k, Panels<const double> a,
                        Panels<const double> b, Panels<double> c) {
    const auto& kernels = microkernels<double>();
    constexpr Index edge = Triangle<double>::largest_edge;
    for (Index depth = 0; depth < k; depth += edge) {
        team.checkpoint();
        for (Index j = 0; j < n; j += edge) {
            kernels.product(simd::Product::add_abt, round_up(m, kernels.lanes),
                            std::min(edge, n - j), std::min(edge, k - depth), from(a, 0, depth),
                            from(b, j, depth), from(c, 0, j));
        }
    }
}

}  // namespace mercer
