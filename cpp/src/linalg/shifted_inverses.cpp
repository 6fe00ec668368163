#include "linalg/shifted_inverses.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <utility>

namespace mercer {

using simd::Product;

double ShiftedInverses::bytes(Index size, Index width, Index shifts, Index targets) {
    return times(size + width, shifts + 2, 2 * width + targets, sizeof(double));
}

ShiftedInverses::ShiftedInverses(Team& team, const BandReduction& band, const Vector& shifts,
                                 const Matrix& y)
    : band_(band), targets_(y.cols()), factors_(static_cast<std::size_t>(shifts.size())) {
    const Index n = band.padded_size();
    const Index b = band.width();
    PanelMatrix<double> rotated(targets_, n);
    pack(view(y).transposed(), rotated.write());
    team.for_each({"factoring", times(2, n, n, targets_)}, ceil_div(targets_, b), [&](Index task) {
        band.rotate(team, std::min(b, targets_ - task * b), rotated.write(task * b));
    });
    const Stage stage{"factoring", times(6, n, b, b + targets_, shifts.size())};
    team.for_each(stage, shifts.size(), [&](Index s) {
        Factor& own = factors_[static_cast<std::size_t>(s)];
        factor(shifts[s], own);
        PanelMatrix<double> z(targets_, n);
        convert(targets_, n, rotated.read(), z.write());
        for (Index j = 0; own.regular && j < band.blocks(); ++j) {
            substitute(own, j, targets_, z.read(0, std::max<Index>(j - 1, 0) * b),
                       z.write(0, j * b));
        }
        own.targets = unpack(z.read(), targets_, n).transpose();
    });
}

void ShiftedInverses::factor(double shift, Factor& out) const {
    const auto& kernels = microkernels<double>();
    const Index b = band_.width();
    // The reduction spreads the rounding of the largest eigenvalue over all the pivots. Each must
    // keep three digits.
    double largest = 0;
    for (Index i = 0; i < band_.size(); ++i) {
        largest = std::max(largest, *from(band_.diagonal(i / b), i % b, i % b).data);
    }
    std::array<double, simd::block_multiple> least_pivots{};
    least_pivots.fill(1000 * std::numeric_limits<double>::epsilon() * largest);

    out.l = PanelMatrix<double>(band_.blocks() * b, 2 * b);
    for (Index j = 0; out.regular && j < band_.blocks(); ++j) {
        const Index rows = band_.extent(j);
        const Panels<double> beside = out.l.write(j * b);
        const Panels<double> diagonal = out.l.write(j * b, b);
        convert(rows, 2 * b, band_.beside(j), beside);
        for (Index i = 0; i < rows; ++i) {
            *from(diagonal, i, i).data += j * b + i < band_.size() ? shift : largest;
        }
        if (j > 0) {
            kernels.solve_forward(rows, b, out.l.read((j - 1) * b, b), beside);
            kernels.product(Product::subtract_abt, rows, rows, b, read_only(beside),
                            read_only(beside), diagonal);
        }
        out.regular = kernels.factor(rows, diagonal, least_pivots.data()) == rows;
    }
}

void ShiftedInverses::substitute(const Factor& factor, Index j, Index rows,
                                 Panels<const double> earlier, Panels<double> block) const {
    const auto& kernels = microkernels<double>();
    const Index b = band_.width();
    const Index height = round_up(rows, kernels.lanes);
    // The block beside the diagonal is upper triangular, so each strip of it skips its zeros.
    constexpr Index strip = simd::block_multiple / 2;
    for (Index top = 0; j > 0 && top < band_.extent(j); top += strip) {
        kernels.product(Product::subtract_abt, height, std::min(strip, band_.extent(j) - top),
                        b - top, from(earlier, 0, top), factor.l.read(j * b + top, top),
                        from(block, 0, top));
    }
    kernels.solve_forward(height, band_.extent(j), factor.l.read(j * b, b), block);
}

double ShiftedInverses::Rows::bytes(Index rows, Index width, Index shifts, Index targets) {
    return times(rows, shifts + 1, width + targets + 1, sizeof(double));
}

ShiftedInverses::Rows::Rows(const ShiftedInverses& inverses, Index count)
    : squares(Matrix::Zero(count, count_of(inverses.factors_))),
      products(Matrix::Zero(count, squares.cols() * inverses.targets_)),
      inverses_(inverses),
      next_(count, inverses.band_.width()) {
    while (count_of(last_) < squares.cols()) {
        last_.emplace_back(count, inverses.band_.width());
    }
}

void ShiftedInverses::Rows::take(Panels<const double> columns, Index count) {
    const auto& kernels = microkernels<double>();
    const Index rows = squares.rows();
    const Index targets = inverses_.targets_;
    const Index b = inverses_.band_.width();
    const Index end = block_ + ceil_div(count, b);
    for (Index s = 0; s < squares.cols(); ++s) {
        const Factor& factor = inverses_.at(s);
        PanelMatrix<double>& last = last_[static_cast<std::size_t>(s)];
        for (Index j = block_; factor.regular && j < end; ++j) {
            const Index cols = inverses_.band_.extent(j);
            convert(round_up(rows, kernels.lanes), cols, from(columns, 0, (j - block_) * b),
                    next_.write());
            inverses_.substitute(factor, j, rows, last.read(), next_.write());
            kernels.add_row_squares(rows, cols, next_.read(), &squares(0, s));
            kernels.multiply_transposed(cols, rows, transpose_of(next_.read()), targets,
                                        read(factor.targets, j * b),
                                        {&products(0, s * targets), rows});
            std::swap(last, next_);
        }
    }
    block_ = end;
}

}  // namespace mercer
