// Householder reflections reduce the matrix to a tridiagonal one. The implicit QR algorithm then
// finds its eigenvalues. Its rotations are saved in batches, and applied to strips of rows in
// parallel.
#include "linalg/symmetric_eigen.hpp"

#include <Eigen/Householder>
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "linalg/tridiagonal.hpp"

namespace mercer {
namespace {

constexpr Index rows_per_strip = 16;

using Strip = Eigen::Matrix<double, rows_per_strip, Eigen::Dynamic>;

void rotate(Team& team, const std::vector<Rotation>& rotations, std::vector<Strip>& strips) {
    const Stage stage{"", times(rotations.size(), strips.size(), rows_per_strip, 30)};
    team.for_each(stage, count_of(strips), [&](Index task) {
        Strip& strip = at(strips, task);
        for (const auto [k, c, s] : rotations) {
            const Eigen::Matrix<double, rows_per_strip, 1> left = strip.col(k);
            strip.col(k) = c * left + s * strip.col(k + 1);
            strip.col(k + 1) = c * strip.col(k + 1) - s * left;
        }
    });
}

// Reduces the lower triangle in place, and returns each reflection's coefficient. Its vector, less
// the leading 1, is left below the subdiagonal. Eigen's own reduction cannot be cancelled.
Vector tridiagonalize(Team& team, Matrix& a) {
    const Index n = a.rows();
    Vector coefficients(n - 1);
    for (Index k = 0; k + 1 < n; ++k) {
        team.checkpoint();
        auto v = a.col(k).tail(n - k - 1);
        auto rest = a.bottomRightCorner(v.size(), v.size()).selfadjointView<Eigen::Lower>();
        double subdiagonal = 0;
        v.makeHouseholderInPlace(coefficients[k], subdiagonal);
        v[0] = 1;
        Vector w = rest * (coefficients[k] * v);
        w -= (coefficients[k] / 2 * w.dot(v)) * v;
        rest.rankUpdate(v, w, -1);
        v[0] = subdiagonal;
    }
    return coefficients;
}

}  // namespace

SymmetricEigen symmetric_eigen(Team& team, const Matrix& a) {
    const Index n = a.rows();
    const double unit = power_of_two_near(a.cwiseAbs().maxCoeff());
    Matrix reduced = a / unit;
    const Vector coefficients = tridiagonalize(team, reduced);
    std::vector<Strip> strips(static_cast<std::size_t>(ceil_div(n, rows_per_strip)));
    team.for_each({"", times(n, n, n, 20)}, count_of(strips), [&](Index task) {
        Strip& strip = at(strips, task) = Strip::Zero(rows_per_strip, n);
        strip.rightCols(n - task * rows_per_strip).setIdentity();
        Eigen::Matrix<double, rows_per_strip, 1> workspace;
        for (Index k = 0; k + 1 < n; ++k) {
            strip.rightCols(n - k - 1).applyHouseholderOnTheRight(
                reduced.col(k).tail(n - k - 2), coefficients[k], workspace.data());
        }
    });

    Tridiagonal t{reduced.diagonal(), reduced.diagonal(-1)};
    t.diagonalize([&](const std::vector<Rotation>& rotations) { rotate(team, rotations, strips); });

    Indices order = first_indices(n);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index i, Index j) { return t.diagonal[i] > t.diagonal[j]; });
    return {unit * t.diagonal(order), Matrix::NullaryExpr(n, n, [&](Index i, Index j) {
                return at(strips, i / rows_per_strip)(i % rows_per_strip, at(order, j));
            })};
}

}  // namespace mercer
