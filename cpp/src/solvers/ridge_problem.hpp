// Ridge regression at one alpha, apart from how it is solved.
//
// With S = sqrt(W) and c = S u, the exact system is (S K S + alpha I) u + b s = S y, where s is S's
// diagonal. With an intercept s'u = 0; without one b = 0. In this form weights may be zero.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "linalg/conjugate_gradients.hpp"
#include "linalg/dense.hpp"
#include "mercer/errors.hpp"
#include "mercer/ridge.hpp"
#include "runtime/checks.hpp"

namespace mercer {

// The default tolerances.
constexpr double exact_tol = 1e-8;
constexpr double feature_tol = 1e-6;

// For a solver, in units where the largest weight and the largest target are about 1.
struct RidgeProblem {
    static constexpr int most_iterations = 10'000;

    Vector root_weights;  // s; empty for all ones
    Matrix targets;       // y, n x t
    double alpha = 0;
    bool fit_intercept = false;
    Solver solver = Solver::automatic;
    double tol = 0;
    std::optional<int> max_iter;

    // For a step of Newton's method on features: it stands in for Phi' W y, and the targets are
    // zero. So is its entry for the intercept.
    Matrix right_side = {};  // NOLINT(readability-redundant-member-init): lists may omit it

    [[nodiscard]] bool is_step() const { return right_side.size() != 0; }
    [[nodiscard]] bool weighted() const { return root_weights.size() != 0; }
    [[nodiscard]] double root_weight(Index row) const { return weighted() ? root_weights[row] : 1; }

    [[nodiscard]] Index counted_rows() const {
        return weighted() ? (root_weights.array() > 0).count() : targets.rows();
    }

    // S m
    [[nodiscard]] Matrix scaled(Matrix m) const {
        if (weighted()) {
            m.array().colwise() *= root_weights.array();
        }
        return m;
    }

    // Of each column of S y.
    [[nodiscard]] RowVector squared_target_norms() const {
        return RowVector::NullaryExpr(targets.cols(), [this](Index t) {
            return weighted() ? targets.col(t).cwiseProduct(root_weights).squaredNorm()
                              : targets.col(t).squaredNorm();
        });
    }

    // `patience` is what the next solver would cost, in iterations. The caller's own max_iter is
    // run to its end, but nobody should wait for the default one if it will not be enough.
    [[nodiscard]] CgOptions iterating(double patience) const {
        CgOptions options{tol, max_iter.value_or(most_iterations)};
        options.patience = max_iter ? patience : std::min<double>(patience, most_iterations);
        return options;
    }

    // Refinement in the same precision gains all that it can in a few steps.
    [[nodiscard]] CgOptions refining() const {
        return {tol, std::min(max_iter.value_or(8), 8), true};
    }
};

// A column for each target.
struct RidgeSolution {
    Matrix dual_coef;
    Matrix coef;  // of explicit features, or the states of a chain
    RowVector intercept;
    RowVector rkhs_norm;
    Summary summary;
    bool stalled = false;  // more iterations would not have helped
};

inline void summarise(const CgResult& result, RidgeSolution& solution) {
    solution.summary.converged = result.outcome == CgOutcome::converged;
    solution.summary.iterations = result.iterations;
    solution.summary.residual = result.residual;
    solution.stalled = result.outcome == CgOutcome::stalled;
}

inline void require_finite_coefficients(const Eigen::Ref<const Matrix>& values) {
    if (std::isnan((values * 0).sum())) {
        throw NumericalError("the coefficients overflow; scale y down or raise alpha");
    }
}

// A factor, or iterations that stall, short of two digits.
inline void require_regular(const Summary& summary) {
    if (!summary.converged && summary.residual > 1e-2) {
        throw SingularError(text("the matrix is indefinite, or singular to working precision ",
                                 "(relative residual ", summary.residual, ")"));
    }
}

}  // namespace mercer
