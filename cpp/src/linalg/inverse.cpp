#include "linalg/inverse.hpp"

#include <algorithm>

namespace mercer {
namespace {

using simd::Product;

// Strips of a diagonal tile skip the zeros to their left.
constexpr Index strip_rows = 96;

// Computes strip number `task` of U's rows: each is a row of the identity, put through a forward
// substitution. part(j) gives the place for its columns in tile j. Returns the number of rows.
template <class Part>
Index store_strip(Team& team, const Triangle<double>& l, Index task, Part part) {
    const auto& kernels = microkernels<double>();
    const Index edge = l.edge();
    const Index i = task * strip_rows / edge;
    const Index top = task * strip_rows % edge;
    const Index rows = std::min(strip_rows, l.extent(i) - top);
    for (Index j = i; j < l.tiles(); ++j) {
        const Panels<double> strip = part(j);
        fill_zeros(rows, edge, strip);
        for (Index r = 0; j == i && r < rows; ++r) {
            *from(strip, r, top + r).data = 1;
        }
        for (Index k = i; k < j; ++k) {
            team.checkpoint();
            const Index skip = k == i ? top : 0;
            kernels.product(Product::subtract_abt, rows, l.extent(j), edge - skip,
                            from(read_only(part(k)), 0, skip), from(l.read(j, k), 0, skip), strip);
        }
        const Index skip = j == i ? top : 0;
        kernels.solve_forward(rows, l.extent(j) - skip, from(l.read(j, j), skip, skip),
                              from(strip, 0, skip));
    }
    return rows;
}

}  // namespace

InverseFactor::InverseFactor(Team& team, const Triangle<double>& l) : upper_(l.size()) {
    const Stage stage{"inverting", times(l.size(), l.size(), l.size()) / 3};
    team.for_each(stage, ceil_div(l.padded_size(), strip_rows), [&](Index task) {
        const Index top = task * strip_rows;
        store_strip(team, l, task, [&](Index j) {
            return from(upper_.write(j, top / l.edge()), top % l.edge(), 0);
        });
    });
}

Vector inverse_diagonal(Team& team, const Triangle<double>& l, Index first) {
    const Index skipped = first / strip_rows;
    const Index size = l.padded_size() - skipped * strip_rows;
    Vector squares = Vector::Zero(size);
    team.for_each({"inverting", times(size, size, size) / 3}, ceil_div(size, strip_rows),
                  [&](Index task) {
                      const Index tile = (skipped + task) * strip_rows / l.edge();
                      const Index cols = (l.tiles() - tile) * l.edge();
                      PanelMatrix<double> strip(strip_rows, cols);
                      const Index rows = store_strip(team, l, skipped + task, [&](Index j) {
                          return strip.write(0, (j - tile) * l.edge());
                      });
                      microkernels<double>().add_row_squares(rows, cols, strip.read(),
                                                             &squares[task * strip_rows]);
                  });
    return squares.segment(first - skipped * strip_rows, l.size() - first);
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
