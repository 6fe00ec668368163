// An intercept is handled by projected conjugate gradients: u is sought among the vectors
// orthogonal to s, and b takes the part of the residual along s.
#include "engines/exact/system.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "linalg/cholesky.hpp"
#include "linalg/passes.hpp"

namespace mercer {
namespace {

// Estimates the norm of each column of S K S from a sample of the rows. These give the rounding
// floor, since the rounding errors of the terms of S K S u add up like independent ones.
Vector sampled_column_norms(Team& team, const GramMatrix& gram, const Vector& roots) {
    constexpr Index task_cols = 1024;
    const Index n = gram.size();
    const MatrixEntries entries = gram.entries(team);
    const Indices rows = Random(0, 0).subset(n, 32);
    const Index count = count_of(rows);
    Vector norms(n);
    const Stage stage{"solving", times(count, n, gram.flops_per_entry())};
    team.for_each(stage.serial_if(gram.calls_back()), ceil_div(n, task_cols), [&](Index task) {
        const Index left = task * task_cols;
        Indices cols(static_cast<std::size_t>(std::min(task_cols, n - left)));
        std::iota(cols.begin(), cols.end(), left);
        PanelMatrix<double> block(count, count_of(cols));
        entries.gather(rows, cols, block.write());
        norms.segment(left, count_of(cols)) =
            (roots(rows).asDiagonal() * unpack(block.read(), count, count_of(cols)))
                .colwise()
                .norm();
    });
    return norms.cwiseProduct(roots) * std::sqrt(as_double(n) / as_double(count));
}

}  // namespace

double exact_system_bytes(Index rows, Index targets) {
    constexpr int arrays_like_y = 15;
    return times(rows, arrays_like_y * targets + 6, sizeof(double));
}

RidgeSolution solve_exact_system(Team& team, const GramMatrix& gram, const RidgeProblem& problem,
                                 const Preconditioner& inverse,
                                 const GramMatrix::Product& single_precision,
                                 const CgOptions& options) {
    const Vector roots = problem.scaled(Vector::Ones(gram.size()));
    const Vector s = roots * (problem.fit_intercept ? 1 : 0);
    const auto scaled = [&](const Matrix& m) {
        return from_columns(team, m.rows(), m.cols(),
                            [&](Index t) { return roots.cwiseProduct(m.col(t)); });
    };
    const Vector response = problem.fit_intercept ? Vector(inverse(s)) : s;
    // Takes as much of `direction` from each column as makes it orthogonal to s.
    const auto project = [&](Matrix& m, const Vector& direction) {
        RowVector amounts = RowVector::Zero(m.cols());
        if (problem.fit_intercept) {
            const double whole = s.dot(direction);
            for_each_column(team, m, [&](Index t) {
                amounts[t] = s.dot(m.col(t)) / whole;
                m.col(t) -= direction * amounts[t];
            });
        }
        return amounts;
    };
    const auto system_with = [&](GramMatrix::Product product) {
        return [&, product = std::move(product)](const Matrix& u) {
            Matrix result = product(scaled(u));
            for_each_column(team, u, [&](Index t) {
                result.col(t) = roots.cwiseProduct(result.col(t)) + problem.alpha * u.col(t);
            });
            project(result, s);
            return result;
        };
    };

    RidgeSolution solution;
    RowVector squared_norm;
    LinearSystem system;
    system.b = scaled(problem.targets);
    project(system.b, s);
    system.multiply = system_with([&](const Matrix& c) { return gram.multiply(team, c); });
    if (single_precision) {
        system.multiply_in_single_precision = system_with(single_precision);
    }
    system.precondition = [&](const Matrix& r) {
        Matrix z = inverse(r);
        project(z, response);
        return z;
    };
    system.residual = [&](const Matrix& u) {
        solution.dual_coef = scaled(u);
        Matrix r = gram.multiply(team, solution.dual_coef);
        squared_norm = column_dots(team, solution.dual_coef, r);
        for_each_column(team, r, [&](Index t) {
            r.col(t) =
                roots.cwiseProduct(problem.targets.col(t) - r.col(t)) - problem.alpha * u.col(t);
        });
        solution.intercept = project(r, s);
        return r;
    };
    // The equations give the RKHS norm without a product with K. That is used only if their
    // residual leaves it six digits.
    system.accept_direct_solution = [&](const Matrix& u, double bound) {
        const RowVector sizes = column_dots(team, u, u);
        squared_norm = column_dots(team, u, system.b) - problem.alpha * sizes;
        const RowVector doubt =
            bound * sizes.cwiseProduct(column_dots(team, system.b, system.b)).cwiseSqrt();
        if (!(1e6 * doubt.array() <= squared_norm.array()).all()) {
            return false;
        }
        solution.dual_coef = scaled(u);
        solution.intercept.setZero(u.cols());
        if (problem.fit_intercept) {
            const Vector shares = s.cwiseAbs2() / s.squaredNorm();
            const Vector means = gram.multiply(team, shares);
            solution.intercept = shares.transpose().lazyProduct(problem.targets) -
                                 means.transpose().lazyProduct(solution.dual_coef);
        }
        return true;
    };
    if (!options.direct && !problem.unchecked) {
        system.rounding_floor = [column_norms =
                                     sampled_column_norms(team, gram, roots)](const Matrix& u) {
            return RowVector::NullaryExpr(u.cols(),
                                          [&](Index t) {
                                              return 2 * machine_epsilon *
                                                     column_norms.cwiseProduct(u.col(t)).norm();
                                          })
                .eval();
        };
    }
    const CgResult result = conjugate_gradients(team, system, options);
    if (!std::isfinite(result.residual)) {
        throw NumericalError(
            "the solution overflows; scale the data or the kernel down, or raise alpha");
    }

    // The squared norm is far below zero only for an indefinite K, which alpha hid from the solver.
    const RowVector noise = 1e-6 * problem.alpha * column_dots(team, result.x, result.x);
    solution.rkhs_norm = (squared_norm.array() < -noise.array() && noise.array() > 0)
                             .select(std::numeric_limits<double>::quiet_NaN(),
                                     squared_norm.cwiseMax(0.0).cwiseSqrt());
    summarise(result, solution);
    return solution;
}

RidgeSolution solve_by_factor(Team& team, const GramMatrix& gram, const RidgeProblem& problem,
                              const Triangle<double>& factor, double factors_alpha) {
    const auto inverse = [&](const Matrix& r) {
        return solve(team, factor, Inverse::of_matrix, to_matrix(team, view(r)));
    };
    RidgeSolution solution =
        solve_exact_system(team, gram, problem, inverse, {}, problem.refining());
    solution.summary.solver = "cholesky";
    solution.summary.rank = factor.size();
    require_regular(solution.summary);
    if (!problem.unchecked) {
        solution.condition = scaled_condition(team, factor, factors_alpha);
    }
    solution.rounding_error = magnified_residual(solution.summary.residual, solution.condition);
    return solution;
}

}  // namespace mercer
