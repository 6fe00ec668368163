#include "losses/curvature_root.hpp"

#include <algorithm>
#include <utility>

namespace mercer {
namespace {

constexpr Index rows_per_task = 512;

}  // namespace

CurvatureRoot::Rows CurvatureRoot::rows_of(Index task) const {
    const Index top = task * rows_per_task;
    return {top, std::min(rows_per_task, roots_.rows() - top)};
}

template <class Body>
void CurvatureRoot::for_each_task(Body body) const {
    team_.for_each(stage_, tasks_, [&](Index task) { body(rows_of(task)); });
}

CurvatureRoot::CurvatureRoot(Team& team, const JointCurvature& curvature)
    : team_(team),
      curvature_(curvature),
      roots_(curvature.entries().rows(), curvature.entries().cols()),
      stage_{"solving", mercer::times(150, roots_.size())},
      tasks_(ceil_div(roots_.rows(), rows_per_task)) {
    for_each_task([&](Rows rows) { rows.of(roots_) = rows.of(curvature.entries()).cwiseSqrt(); });
}

Matrix CurvatureRoot::times(const Matrix& u, Rows rows) const {
    return curvature_.centered_transposed(rows.of(u).cwiseProduct(rows.of(roots_)), rows.top);
}

// Here `v` holds only those rows.
Matrix CurvatureRoot::transposed_times(Matrix v, Rows rows) const {
    v = curvature_.centered(std::move(v), rows.top);
    v.array() *= rows.of(roots_).array();
    return v;
}

Matrix CurvatureRoot::times(const Matrix& u) const {
    Matrix product(u.rows(), u.cols());
    for_each_task([&](Rows rows) { rows.of(product) = times(u, rows); });
    return product;
}

Matrix CurvatureRoot::transposed_times_plus(Matrix v, const Matrix& u) const {
    for_each_task([&](Rows rows) { rows.of(v) = transposed_times(rows.of(v), rows) + rows.of(u); });
    return v;
}

Matrix CurvatureRoot::solve(const Matrix& v) const {
    return (roots_.array() > 0).select(v.cwiseQuotient(roots_), 0.0);
}

Matrix CurvatureRoot::project(Matrix u) const {
    RowVector sums = RowVector::Zero(u.cols());
    team_.reduce(
        stage_, tasks_,
        [&](Index task) -> RowVector { return times(u, rows_of(task)).colwise().sum(); },
        [&](Index, const RowVector& own) { sums += own; });
    const RowVector shift = curvature_.intercept_step(sums);
    for_each_task(
        [&](Rows rows) { rows.of(u) -= transposed_times(shift.replicate(rows.count, 1), rows); });
    return u;
}

}  // namespace mercer
