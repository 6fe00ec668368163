#include "solvers/direct.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "linalg/cholesky.hpp"
#include "mercer/errors.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

using Eigen::MatrixXd;
using Eigen::RowVectorXd;
using Eigen::VectorXd;

// Refinement in the same precision gains all that it can in a step or two.
constexpr int most_solves = 3;

// A factor that cannot give two digits met a pivot that was only rounding error.
constexpr double singular_residual = 1e-2;

Triangle<double> factor_system(Team& team, const RidgeProblem& problem) {
    const Index n = problem.gram.size();
    const VectorXd& s = problem.root_weights;
    const bool weighted = (s.array() != 1).any();
    Triangle<double> system(n);
    system.fill(team, {"kernel matrix", times(n, n) * problem.gram.flops_per_entry() / 2},
                [&](Index row, Index rows, Index col, Index cols, Panels<double> tile) {
                    problem.gram.store_block(row, rows, col, cols, tile);
                    if (weighted) {
                        for_each_entry(tile, rows, cols, [&](double& value, Index i, Index j) {
                            value *= s[row + i] * s[col + j];
                        });
                    }
                    for (Index i = 0; row == col && i < rows; ++i) {
                        // A row of no weight must drop out even if alpha is zero.
                        double& diagonal = *from(tile, i, i).data;
                        diagonal += s[row + i] == 0 ? 1 : problem.alpha;
                        if (!std::isfinite(diagonal)) {
                            throw_kernel_overflow();
                        }
                    }
                });
    cholesky(team, system);
    return system;
}

void solve_in_place(Team& team, const Triangle<double>& factor, MatrixXd& columns) {
    PanelMatrix<double> rows(columns.cols(), factor.padded_size());
    pack(view(columns).transposed(), rows.write());
    cholesky_solve(team, factor, columns.cols(), rows);
    for_each_entry(rows.read(), columns.cols(), columns.rows(),
                   [&](double value, Index t, Index i) { columns(i, t) = value; });
}

}  // namespace

double direct_solver_bytes(Index rows, Index targets) {
    constexpr int arrays_like_y = 7;
    return Triangle<double>::bytes(rows) + times(arrays_like_y, rows, targets + 1, sizeof(double));
}

RidgeSolution solve_direct(Team& team, const RidgeProblem& problem) {
    const Triangle<double> factor = factor_system(team, problem);
    const VectorXd& s = problem.root_weights;
    const Index n = s.size();
    const Index targets = problem.targets.cols();

    // Solve for y less its mean, in units of its largest entry. The intercept takes the mean back,
    // and neither an offset nor the units of y can then cost digits or overflow.
    RowVectorXd mean = RowVectorXd::Zero(targets);
    if (problem.fit_intercept) {
        mean = (s / s.stableNorm()).cwiseAbs2().transpose() * problem.targets;
    }
    MatrixXd rhs = s.asDiagonal() * (problem.targets.rowwise() - mean);
    const RowVectorXd unit = rhs.cwiseAbs().colwise().maxCoeff().unaryExpr(
        [](double largest) { return largest > 0 ? largest : 1.0; });
    rhs.array().rowwise() /= unit.array();
    const RowVectorXd rhs_norm = rhs.colwise().norm().cwiseMax(1.0);  // below 1 only if it is 0

    MatrixXd u = MatrixXd::Zero(n, targets);
    RowVectorXd b = RowVectorXd::Zero(targets);
    MatrixXd fitted(n, targets);
    // The residual, then s, which gives the response of u to the intercept.
    MatrixXd step(n, targets + (problem.fit_intercept ? 1 : 0));
    auto residual = step.leftCols(targets);
    residual = rhs;

    RidgeSolution solution;
    solution.residual = std::numeric_limits<double>::infinity();
    for (bool improving = true;
         improving && solution.residual > problem.tol && solution.iterations < most_solves;) {
        if (problem.fit_intercept) {
            step.col(targets) = s;
        }
        solve_in_place(team, factor, step);
        ++solution.iterations;
        u += residual;
        if (problem.fit_intercept) {
            const RowVectorXd shift = s.transpose() * u / s.dot(step.col(targets));
            u.noalias() -= step.col(targets) * shift;
            b += shift;
        }
        solution.dual_coef = s.asDiagonal() * u;
        problem.gram.multiply(team, "checking", view(solution.dual_coef), writable(fitted));
        residual = rhs - s.asDiagonal() * (fitted.rowwise() + b) - problem.alpha * u;
        const double worst =
            residual.colwise().norm().cwiseQuotient(rhs_norm).maxCoeff<Eigen::PropagateNaN>();
        improving = worst < solution.residual / 2;
        solution.residual = worst;
    }
    if (solution.residual > std::max(singular_residual, problem.tol)) {
        throw SingularError(text("the matrix is singular to working precision (relative residual ",
                                 solution.residual, ")"));
    }

    const RowVectorXd squared_norm = solution.dual_coef.cwiseProduct(fitted).colwise().sum();
    // Only an indefinite matrix, which alpha hid from the factorisation, takes it far below zero.
    const RowVectorXd noise = 1e-6 * problem.alpha * u.colwise().squaredNorm();
    solution.rkhs_norm = (squared_norm.array() < -noise.array())
                             .select(NAN, squared_norm.cwiseMax(0.0).cwiseSqrt().cwiseProduct(unit))
                             .transpose();
    solution.intercept = (b.cwiseProduct(unit) + mean).transpose();
    solution.dual_coef.array().rowwise() *= unit.array();
    if (std::isnan(solution.residual) || !solution.dual_coef.allFinite() ||
        !solution.intercept.allFinite()) {
        throw NumericalError("the coefficients overflow; scale y down or raise alpha");
    }
    return solution;
}

}  // namespace mercer
