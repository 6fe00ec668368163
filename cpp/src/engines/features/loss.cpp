// A convex loss on explicit features, by Newton's method.
#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "engines/features/engine.hpp"
#include "engines/features/weight_rows.hpp"
#include "losses/newton.hpp"

namespace mercer {
namespace {

// f = Phi w, for the whitened features. The objective's gradient is w - Phi' c.
class WeightSpace final : public NewtonSpace {
  public:
    WeightSpace(WeightRows& rows, Index width, const LossProblem& problem, bool exact)
        : rows_(rows),
          problem_(problem),
          exact_(exact),
          largest_(rows.largest_kernel_value()),
          w_(Vector::Zero(width)) {}

    [[nodiscard]] NewtonRows& rows() override { return rows_.newton(); }
    [[nodiscard]] double squared_norm() const override { return w_.squaredNorm(); }
    [[nodiscard]] double largest_kernel_value() const override { return largest_; }
    [[nodiscard]] double sum_of_magnitudes() const { return expansion_.sum_of_magnitudes; }

    double estimate_gap(const Responses& responses) override {
        expansion_ = rows_.expand();
        const double distance = (expansion_.weights - w_).norm();
        // This estimates the rise in the loss if the dual expansion replaced f.
        const double rise = exact_ ? distance * std::sqrt(largest_) * sum_of_magnitudes() : 0;
        return responses.smoothing_gap + distance * distance / 2 + rise;
    }

    LossSolution certified(const Responses& responses) override {
        expansion_ = rows_.refresh(w_);
        LossSolution solution;
        solution.coef = w_;
        solution.squared_norm = squared_norm();
        solution.intercept = responses.intercept;
        rows_.certify((expansion_.weights - w_).squaredNorm(), solution);
        return solution;
    }

    Direction direction(const Responses& responses) override {
        Direction direction;
        change_ = expansion_.weights - w_;
        const double size = change_.stableNorm();
        if (const WeightRows::Curvature curvature = rows_.curvature();
            curvature.rows > 0 && size > 0) {
            // A solver keeps its sketch of the rows, which serves until their curvatures drift.
            constexpr double most_drift = 0.25;
            if (!solver_ || curvature.drift > most_drift * curvature.sum) {
                solver_.reset();
                solver_ = rows_.new_solver();
                unit_ = curvature.largest;
            }
            RidgeProblem step = rows_.step(unit_, step_tol(responses, size));
            step.right_side = Matrix::Zero(w_.size() + (problem_.fit_intercept ? 1 : 0), 1);
            step.right_side.topRows(w_.size()) = change_ / size;
            const RidgeSolution solution = solver_->solve(step);
            change_ = solution.coef * (size / unit_);
            direction.intercept = solution.intercept[0] * (size / unit_);
        }
        rows_.set_direction(change_);
        direction.inner_product = change_.dot(w_);
        direction.squared_norm = change_.squaredNorm();
        return direction;
    }

    void move(double length) override { w_ += length * change_; }

  private:
    // The forcing term of an inexact Newton method. It is loose while the curvature is still
    // changing, until the accuracy that the gap needs is within reach.
    double step_tol(const Responses& responses, double gradient) {
        if (exact_) {
            return feature_tol;
        }
        first_gradient_ = std::max(first_gradient_, gradient);
        const double needed = 0.5 * std::sqrt(problem_.tol * responses.objective) / gradient;
        const double paced = 0.3 * std::sqrt(gradient / first_gradient_);
        return std::clamp(needed > paced / 10 ? needed : paced, 1e-3, 0.1);
    }

    WeightRows& rows_;
    const LossProblem& problem_;
    bool exact_;
    double largest_;
    Vector w_, change_;
    WeightRows::Expansion expansion_{};
    std::unique_ptr<FeatureSolver> solver_;
    double unit_ = 1;
    double first_gradient_ = 0;
};

}  // namespace

LossSolution solve_feature_loss(Team& team, const FeatureState& features, WeightRows& rows,
                                const LossProblem& problem, bool exact) {
    WeightSpace space(rows, features.width, problem, exact);
    LossSolution solution = solve_newton(team, space, problem, LossSolution::zero(0));
    solution.rounding_error =
        loss_rounding_error(team, features, solution.coef, space.sum_of_magnitudes(),
                            [&] { return rows.dropped_sums(); });
    return solution;
}

LossMemory FeatureEngine::loss_memory(Index rows) const {
    return {FeatureSolver::bytes(rows, features().width, 1) + newton_bytes(rows) +
                times(2, rows, points().numbers_per_row() + 2, sizeof(double)),
            0, 0, features().width};
}

LossFunctionSolver FeatureEngine::loss_solver(LossSolver /*solver*/, double /*cache_bytes*/) const {
    return [this](Team& team, const Indices& rows, const LossProblem& problem) {
        const auto reserved = team.budget().claim(loss_memory(count_of(rows)).least);
        const FeatureSource source = chosen_rows({features(), points()}, rows);
        // The pairs of a vote may run side by side, so none of them can claim the spare memory.
        const auto form = source.size() == points().size() && !exact_
                              ? source.form_to_store(team)
                              : FeatureSource::Form::computed;
        const auto stored = team.budget().claim(source.bytes(form));
        LocalWeightRows local(team, source.stored(team, form), problem);
        return solve_feature_loss(team, features(), local, problem, exact_);
    };
}

}  // namespace mercer
