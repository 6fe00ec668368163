// Ridge regression at one alpha, apart from how it is solved.
//
// With S = sqrt(W) and c = S u, the exact system is (S K S + alpha I) u + b s = S y, where s is S's
// diagonal. With an intercept s'u = 0; without one b = 0. In this form weights may be zero.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "linalg/conjugate_gradients.hpp"
#include "linalg/dense.hpp"
#include "mercer/errors.hpp"
#include "mercer/ridge.hpp"
#include "runtime/checks.hpp"

namespace mercer {

// The default tolerances.
constexpr double exact_tol = 1e-8;
constexpr double feature_tol = 1e-6;
constexpr double single_tol = 1e-4;

// The problem that a solver gets, scaled so that the largest weight and the largest target are
// about 1.
struct RidgeProblem {
    static constexpr int most_iterations = 10'000;

    Vector root_weights;  // s; empty for all ones
    Matrix targets;       // y, n x t
    double alpha = 0;
    bool fit_intercept = false;
    Solver solver = Solver::automatic;
    double tol = 0;
    std::optional<int> max_iter;

    // If set, it replaces Phi' W y as the right-hand side on features, as in a step of Newton's
    // method. The targets must then be zero, and so must its entry for the intercept.
    Matrix right_side = {};  // NOLINT(readability-redundant-member-init): lists may omit it

    // The caller checks the result in its own way, so the solver need not recompute the residual.
    bool unchecked = false;

    // A likelihood also gives the products of so many of the first targets with every target.
    Index crossed_targets = 0;

    // The same problem with more targets in front, which are crossed.
    [[nodiscard]] RidgeProblem crossing(const Matrix& front) const {
        RidgeProblem both{root_weights, Matrix(targets.rows(), front.cols() + targets.cols()),
                          alpha,        false,
                          solver,       tol,
                          max_iter};
        both.targets.leftCols(front.cols()) = front;
        both.targets.rightCols(targets.cols()) = targets;
        both.crossed_targets = front.cols();
        return both;
    }

    [[nodiscard]] bool is_step() const { return right_side.size() != 0; }
    [[nodiscard]] bool weighted() const { return root_weights.size() != 0; }
    [[nodiscard]] double root_weight(Index row) const { return weighted() ? root_weights[row] : 1; }

    [[nodiscard]] Index counted_rows() const {
        return weighted() ? (root_weights.array() > 0).count() : targets.rows();
    }

    // The largest weight over the least positive one.
    [[nodiscard]] double weight_range() const {
        if (!weighted()) {
            return 1;
        }
        const double most = root_weights.maxCoeff();
        return std::pow(most / (root_weights.array() > 0).select(root_weights, most).minCoeff(), 2);
    }

    // S m
    [[nodiscard]] Matrix scaled(Matrix m) const {
        if (weighted()) {
            m.array().colwise() *= root_weights.array();
        }
        return m;
    }

    // The largest entry of S K S, from the diagonal of K.
    [[nodiscard]] double largest_entry(const Vector& diagonal) const {
        return scaled(scaled(diagonal)).maxCoeff();
    }

    // The squared norm of each column of S y.
    [[nodiscard]] RowVector squared_target_norms() const {
        return RowVector::NullaryExpr(targets.cols(), [this](Index t) {
            return weighted() ? targets.col(t).cwiseProduct(root_weights).squaredNorm()
                              : targets.col(t).squaredNorm();
        });
    }

    // Returns the options for conjugate gradients. `iteration_budget` is what the next solver would
    // cost, in iterations. A max_iter that the caller set may be used up, but the default one is
    // abandoned early if it will not be enough.
    [[nodiscard]] CgOptions iterating(double iteration_budget) const {
        CgOptions options{tol, max_iter.value_or(most_iterations)};
        options.iteration_budget =
            max_iter ? iteration_budget : std::min<double>(iteration_budget, most_iterations);
        return options;
    }

    // Returns the options for iterative refinement, which gains all that it can in a few steps.
    [[nodiscard]] CgOptions refining() const {
        return {tol, std::min(max_iter.value_or(8), 8), true};
    }
};

// The ridge problem of a Newton step, with zero targets, and with its weights in units of `unit`.
inline RidgeProblem step_problem(const Vector& curvatures, double unit, bool fit_intercept,
                                 double tol) {
    RidgeProblem step;
    step.root_weights = (curvatures / unit).cwiseSqrt();
    step.targets = Matrix::Zero(curvatures.size(), 1);
    step.alpha = 1 / unit;
    step.fit_intercept = fit_intercept;
    step.tol = tol;
    step.unchecked = true;
    return step;
}

// A column for each target.
struct RidgeSolution {
    // Returns a solution with no coefficients, which has not converged.
    static RidgeSolution zero(Index targets) {
        RidgeSolution solution;
        solution.intercept = solution.rkhs_norm = RowVector::Zero(targets);
        return solution;
    }

    Matrix dual_coef;
    Matrix coef;  // of explicit features, or the states of a chain
    RowVector intercept;
    RowVector rkhs_norm;
    Summary summary;
    bool stalled = false;  // more iterations would not have helped

    // The condition number of the matrix that was factored, as scaled_condition estimates it.
    double condition = 1;

    // What rounding may have cost the predictions, relative to y, where the residual cannot show
    // it.
    double rounding_error = 0;
};

inline void summarise(const CgResult& result, RidgeSolution& solution) {
    solution.summary.converged = result.outcome == CgOutcome::converged;
    solution.summary.iterations = result.iterations;
    solution.summary.residual = result.residual;
    solution.stalled =
        result.outcome == CgOutcome::stalled || result.outcome == CgOutcome::at_rounding_floor;
    if (result.outcome == CgOutcome::at_rounding_floor) {
        solution.summary.rounding = RoundingLimit::residual;
    }
}

// A fit must keep three digits of y through rounding, unless the caller's tol asks for fewer.
constexpr double most_rounding_error = 1e-3;

// The residual is the error at the training points. Away from them, a nearly singular system
// magnifies it by up to the root of the condition number. Returns 0 for any other system.
inline double magnified_residual(double residual, double condition) {
    return condition * machine_epsilon > most_rounding_error ? residual * std::sqrt(condition) : 0;
}

// Marks a finished fit as not converged if its rounding error is too large. A fit with a large
// residual is left alone, since that already shows what is wrong.
inline void judge_rounding(double error, std::optional<double> tol, Summary& summary) {
    if ((summary.converged || summary.residual <= most_rounding_error) &&
        !(error <= std::max(most_rounding_error, tol.value_or(0)))) {
        summary.converged = false;
        summary.rounding = RoundingLimit::predictions;
        summary.residual = error < 1 ? error : 1;
    }
}

// Accepts a residual up to 1e-6 if no tol was given. It serves processes and tuned models, whose
// alpha is often so small that rounding alone leaves a residual above the default tol.
inline void accept_small_residual(std::optional<double> tol, Summary& summary) {
    summary.converged = summary.converged || (!tol && summary.residual <= 1e-6 &&
                                              summary.rounding != RoundingLimit::single_precision);
}

inline void require_finite_coefficients(const Eigen::Ref<const Matrix>& values) {
    if (std::isnan((values * 0).sum())) {
        throw NumericalError("the coefficients overflow; scale y down or raise alpha");
    }
}

// Returns false if a solve failed to reach two digits, which is taken as a sign of a singular
// system.
inline bool is_regular(const Summary& summary) {
    return summary.converged || !(summary.residual > 1e-2);
}

inline void require_regular(const Summary& summary) {
    if (!is_regular(summary)) {
        throw SingularError(text("the matrix is indefinite, or singular to working precision ",
                                 "(relative residual ", summary.residual, ")"));
    }
}

}  // namespace mercer
