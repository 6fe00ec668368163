#include "losses/joint_curvature.hpp"

#include <limits>
#include <utility>

#include "linalg/symmetric_eigen.hpp"
#include "linalg/tall_products.hpp"

namespace mercer {
namespace {

Vector inverses_above(const Vector& values, double least) {
    return (values.array() > least).select(values.cwiseInverse(), 0.0);
}

constexpr double least_sum = 1e3 * std::numeric_limits<double>::min();

}  // namespace

JointCurvature::JointCurvature(Team& team, Matrix entries, bool coupled, bool fit_intercept)
    : entries_(std::move(entries)) {
    if (coupled) {
        shares_ = inverses_above(entries_.rowwise().sum(), least_sum).asDiagonal() * entries_;
    }
    if (!fit_intercept) {
        return;
    }
    if (!coupled) {
        inverse_of_sum_ = inverses_above(entries_.colwise().sum(), least_sum);
        return;
    }
    // The diagonal is summed from the rest, since its own formula cancels. It is then scaled to 1,
    // so that a class of little weight is not taken for rounding error.
    Matrix sum = -inner_products(team, entries_, shares_);
    sum.diagonal().setZero();
    const Vector degrees = -sum.rowwise().sum();
    sum.diagonal() = degrees;
    const Vector scales = inverses_above(degrees, least_sum).cwiseSqrt();
    const SymmetricEigen eigen =
        symmetric_eigen(team, scales.asDiagonal() * sum * scales.asDiagonal());
    const Matrix half = scales.asDiagonal() * eigen.vectors *
                        inverses_above(eigen.values, 1e-13).cwiseSqrt().asDiagonal();
    inverse_of_sum_ = combinations(team, half, half.transpose());
}

Vector JointCurvature::diagonal(Index k) const {
    return coupled() ? Vector(entries_.col(k) - between(k, k)).cwiseMax(0.0).eval()
                     : Vector(entries_.col(k));
}

Matrix JointCurvature::times(Matrix v, Index top) const {
    v = centered(std::move(v), top);
    v.array() *= entries_.middleRows(top, v.rows()).array();
    return v;
}

Matrix JointCurvature::centered(Matrix v, Index top) const {
    if (coupled()) {
        v.colwise() -= Vector(v.cwiseProduct(shares_.middleRows(top, v.rows())).rowwise().sum());
    }
    return v;
}

Matrix JointCurvature::centered_transposed(Matrix v, Index top) const {
    if (coupled()) {
        v -= Vector(v.rowwise().sum()).asDiagonal() * shares_.middleRows(top, v.rows());
    }
    return v;
}

RowVector JointCurvature::intercept_step(const RowVector& sums) const {
    if (inverse_of_sum_.size() == 0) {
        return RowVector::Zero(sums.size());
    }
    return coupled() ? RowVector(sums.lazyProduct(inverse_of_sum_))
                     : RowVector(sums.cwiseProduct(inverse_of_sum_.transpose()));
}

}  // namespace mercer
