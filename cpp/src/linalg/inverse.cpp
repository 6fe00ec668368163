#include "linalg/inverse.hpp"

#include <algorithm>

namespace mercer {
namespace {

using simd::Product;

// Strips of a diagonal tile skip the zeros to their left.
constexpr Index strip_rows = 96;

}  // namespace

// Each row of U is a row of the identity, put through a forward substitution.
InverseFactor::InverseFactor(Team& team, const Triangle<double>& l) : upper_(l.size()) {
    const auto& kernels = microkernels<double>();
    const Index edge = l.edge();
    const Stage stage{"inverting", times(l.size(), l.size(), l.size()) / 3};
    team.for_each(stage, ceil_div(l.padded_size(), strip_rows), [&](Index task) {
        const Index i = task * strip_rows / edge;
        const Index top = task * strip_rows % edge;
        const Index rows = std::min(strip_rows, l.extent(i) - top);
        for (Index j = i; j < l.tiles(); ++j) {
            const Panels<double> strip = from(upper_.write(j, i), top, 0);
            fill_zeros(rows, edge, strip);
            for (Index r = 0; j == i && r < rows; ++r) {
                *from(strip, r, top + r).data = 1;
            }
            for (Index k = i; k < j; ++k) {
                team.checkpoint();
                const Index skip = k == i ? top : 0;
                kernels.product(Product::subtract_abt, rows, l.extent(j), edge - skip,
                                from(upper_.read(k, i), top, skip), from(l.read(j, k), 0, skip),
                                strip);
            }
            const Index skip = j == i ? top : 0;
            kernels.solve_forward(rows, l.extent(j) - skip, from(l.read(j, j), skip, skip),
                                  from(strip, 0, skip));
        }
    });
}

void InverseFactor::add_tile(Team& team, Index i, Index j, Panels<double> out) const {
    const auto& kernels = microkernels<double>();
    const Index rows = upper_.extent(i);
    const Index cols = upper_.extent(j);
    for (Index top = 0; top < rows; top += simd::block_multiple) {
        kernels.product(Product::add_abt, std::min(simd::block_multiple, rows - top), cols,
                        rows - top, from(upper_.read(i, i), top, top),
                        from(upper_.read(i, j), 0, top), from(out, top, 0));
    }
    for (Index k = i + 1; k < upper_.tiles(); ++k) {
        team.checkpoint();
        kernels.product(i == j ? Product::add_abt_lower : Product::add_abt, rows, cols,
                        upper_.extent(k), upper_.read(k, i), upper_.read(k, j), out);
    }
    if (i == j) {
        mirror_lower(out, rows);
    }
}

}  // namespace mercer
