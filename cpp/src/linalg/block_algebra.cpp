#include "linalg/block_algebra.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace mercer {
namespace {

constexpr Index solved_at_once = 6;  // It is a multiple of the thin products' tile of targets.

// Calls work(first, count) on parts of some rows, in parallel if that repays waking the threads.
template <class Work>
void in_parts(Team* team, Index rows, double flops, Work work) {
    constexpr Index step = 32;
    if (team == nullptr || flops < 1e6) {
        work(Index{0}, rows);
        return;
    }
    team->for_each({"", 8 * flops}, ceil_div(rows, step),
                   [&](Index task) { work(task * step, std::min(step, rows - task * step)); });
}

void add_product_rows(Matrix& c, const Matrix& a, const Matrix& b, Index top, Index rows) {
    microkernels<double>().multiply_transposed(a.cols(), rows, row_major(a.data() + top, a.rows()),
                                               b.cols(), read(b), write(c, top), nullptr);
}

// Within some rows of X: subtracts `depth` columns from `from` on, times `factors`, from the
// columns from `to` on.
template <class Factors>
void subtract_columns(Matrix& x, Index top, Index rows, Index from, Index to,
                      const Factors& factors) {
    if (factors.rows() > 0) {
        Scratch<> negated(factors.rows(), factors.cols());
        negated -= factors;
        microkernels<double>().multiply_transposed(
            factors.rows(), rows, row_major<const double>(&x(top, from), x.rows()), factors.cols(),
            {negated.data(), negated.rows()}, {&x(top, to), x.rows()}, nullptr);
    }
}

void scale(Index count, const double* factors, double* out) {
    for (Index i = 0; i < count; ++i) {
        out[i] *= factors[i];
    }
}

void add_scaled(Index count, const double* factors, const double* source, double* out) {
    for (Index i = 0; i < count; ++i) {
        out[i] += factors[i] * source[i];
    }
}

// Each of some columns of X becomes A, or A', times itself.
void multiply_columns(const Matrix& diagonals, bool transpose, Matrix& x, Index left, Index cols) {
    const Index n = x.rows();
    const Buffer<double> old(n);
    for (Index j = left; j < left + cols; ++j) {
        double* const column = &x(0, j);
        std::copy_n(column, diagonals.cols() > 1 ? n : 0, old.data());
        scale(n, diagonals.data(), column);
        for (Index k = 1; k < diagonals.cols(); ++k) {
            add_scaled(n - k, &diagonals(k, k), old.data() + (transpose ? k : 0),
                       column + (transpose ? 0 : k));
        }
    }
}

// The columns from `left` to `end` become those of X A', or of X A.
void combine_columns(const Matrix& diagonals, bool transpose, Matrix& x, Index left, Index end) {
    for (Index step = 0; step < end - left; ++step) {
        const Index j = transpose ? left + step : end - 1 - step;
        if (diagonals(j, 0) != 1) {
            x.col(j) *= diagonals(j, 0);
        }
        // The columns that are still to come are unchanged so far.
        for (Index k = 1; k < std::min(diagonals.cols(), end - left - step); ++k) {
            if (const double entry = diagonals(transpose ? j + k : j, k); entry != 0) {
                x.col(j) += entry * x.col(transpose ? j + k : j - k);
            }
        }
    }
}

// X becomes A X A', or A' X A. The tasks split the columns where no entry of A links two of them.
void multiply_both_sides(Team* team, const Matrix& diagonals, bool transpose, Matrix& x) {
    const Index n = x.cols();
    const Index width = diagonals.cols();
    const auto split_from = [&](Index j) {
        while (j < n && width > 1 && diagonals(j, 1) != 0) {
            ++j;
        }
        return j;
    };
    in_parts(team, n, times(20, x.size(), width), [&](Index first, Index count) {
        const Index left = split_from(first);
        const Index end = split_from(first + count);
        multiply_columns(diagonals, transpose, x, left, end - left);
        combine_columns(diagonals, transpose, x, left, end);
    });
}

}  // namespace

void add_product(Team* team, Matrix& c, const Matrix& a, const Matrix& b) {
    in_parts(team, a.rows(), times(2, a.size(), b.cols()),
             [&](Index top, Index rows) { add_product_rows(c, a, b, top, rows); });
}

Matrix product(Team* team, const Matrix& a, const Matrix& b) {
    Matrix c(a.rows(), b.cols());
    in_parts(team, a.rows(), times(2, a.size(), b.cols()), [&](Index top, Index rows) {
        c.middleRows(top, rows).setZero();
        add_product_rows(c, a, b, top, rows);
    });
    return c;
}

Matrix inner(Team* team, const Matrix& a, const Matrix& b) {
    Matrix c = Matrix::Zero(a.cols(), b.cols());
    in_parts(team, b.cols(), times(2, a.size(), b.cols()), [&](Index left, Index cols) {
        microkernels<double>().multiply(a.cols(), a.rows(), row_major(a.data(), a.rows()), cols,
                                        {&b(0, left), b.rows()}, {&c(0, left), c.rows()}, nullptr);
    });
    return c;
}

Matrix transposed(const Matrix& a) {
    Matrix result(a.cols(), a.rows());
    microkernels<double>().transpose(a.cols(), a.rows(), row_major(a.data(), a.rows()),
                                     row_major(result.data(), result.rows()));
    return result;
}

bool factor_block(Matrix& a, const Matrix& least_pivots) {
    const Index n = a.rows();
    for (Index first = 0; first < n; first += solved_at_once) {
        const Index end = std::min(first + solved_at_once, n);
        const Index top = first - first % 8;  // Whole vectors are faster, and the rest is not read.
        subtract_columns(a, top, n - top, 0, first,
                         a.block(first, 0, end - first, first).transpose());
        for (Index j = first; j < end; ++j) {
            for (Index k = first; k < j; ++k) {
                a.col(j).tail(n - j) -= a(j, k) * a.col(k).tail(n - j);
            }
            if (!(a(j, j) > least_pivots(j))) {
                return false;
            }
            a(j, j) = 1 / std::sqrt(a(j, j));
            a.col(j).tail(n - j - 1) *= a(j, j);
            a.col(j).head(j).setZero();
        }
    }
    return true;
}

void divide_by_transposed(Team* team, Matrix& x, const Matrix& l) {
    in_parts(team, x.rows(), times(3, x.size(), l.rows()), [&](Index top, Index rows) {
        const auto column = [&](Index j) { return x.col(j).segment(top, rows); };
        for (Index first = 0; first < l.rows(); first += solved_at_once) {
            const Index end = std::min(first + solved_at_once, l.rows());
            subtract_columns(x, top, rows, 0, first,
                             l.block(first, 0, end - first, first).transpose());
            for (Index j = first; j < end; ++j) {
                for (Index k = first; k < j; ++k) {
                    column(j) -= l(j, k) * column(k);
                }
                column(j) *= l(j, j);
            }
        }
    });
}

void divide_by_factor(Team* team, Matrix& x, const Matrix& l) {
    in_parts(team, x.rows(), times(3, x.size(), l.rows()), [&](Index top, Index rows) {
        const auto column = [&](Index j) { return x.col(j).segment(top, rows); };
        for (Index end = l.rows(); end > 0; end -= solved_at_once) {
            const Index first = std::max<Index>(end - solved_at_once, 0);
            subtract_columns(x, top, rows, end, first,
                             l.block(end, first, l.rows() - end, end - first));
            for (Index j = end - 1; j >= first; --j) {
                for (Index k = j + 1; k < end; ++k) {
                    column(j) -= l(k, j) * column(k);
                }
                column(j) *= l(j, j);
            }
        }
    });
}

// It goes by tiles, which stay in cache.
void symmetrize(Team* team, Matrix& x) {
    constexpr Index side = 16;
    in_parts(team, x.rows(), times(20, x.size()), [&](Index first, Index count) {
        for (Index top = first; top < first + count; top += side) {
            const Index bottom = std::min(top + side, first + count);
            for (Index j = 0; j < bottom; ++j) {
                for (Index i = std::max(top, j + 1); i < bottom; ++i) {
                    x(i, j) = x(j, i) = (x(i, j) + x(j, i)) / 2;
                }
            }
        }
    });
}

Matrix Banded::times(Matrix x) const {
    multiply_columns(diagonals, false, x, 0, x.cols());
    return x;
}

Matrix Banded::transposed_times(Matrix x) const {
    multiply_columns(diagonals, true, x, 0, x.cols());
    return x;
}

void Banded::carry(Team* team, Matrix& x) const { multiply_both_sides(team, diagonals, false, x); }

void Banded::carry_back(Team* team, Matrix& x) const {
    multiply_both_sides(team, diagonals, true, x);
}

}  // namespace mercer
