#include "losses/joint_newton.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/root.hpp"
#include "losses/joint_curvature.hpp"
#include "losses/stall_watch.hpp"

namespace mercer {
namespace {

// The solver stops after this many consecutive steps that gain nothing.
constexpr int most_idle_joint_steps = 6;

constexpr int most_joint_steps = 500;

double dot(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b).sum(); }

class JointNewton {
  public:
    JointNewton(Team& team, JointSpace& space, const JointProblem& problem)
        : team_(team), space_(space), problem_(problem), span_(team, "solving") {
        now_.intercept = RowVector::Zero(problem.functions);
    }

    std::vector<LossSolution> run() {
        const double tol = problem_.shared.tol;
        const auto within_tol = [tol](const LossSolution& each) {
            return each.relative_gap() <= tol;
        };
        for (int steps = 0;; ++steps) {
            respond();
            const RowVector gaps = space_.estimate_gaps(now_);
            const double gap =
                (gaps.array() == 0).select(0.0, gaps.cwiseQuotient(now_.objectives)).maxCoeff();
            span_.approach(gap, tol);
            watch_.record(gap, now_.objectives.sum(), tol);
            const bool last = watch_.idle_steps() >= most_idle_joint_steps || !std::isfinite(gap) ||
                              steps >= problem_.shared.max_iter.value_or(most_joint_steps);
            if (last || gap <= tol) {
                std::vector<LossSolution> solutions = space_.certified(now_);
                if (last || std::all_of(solutions.begin(), solutions.end(), within_tol)) {
                    span_.finish();
                    for (LossSolution& solution : solutions) {
                        solution.iterations = steps;
                        solution.solver = "newton";
                    }
                    return solutions;
                }
            }
            search_along(space_.direction(now_, step_tol(gap)));
        }
    }

  private:
    void respond() {
        now_.intercept = problem_.best_intercept(team_, space_.values(), now_.intercept);
        z_ = space_.values().rowwise() + now_.intercept;
        static_cast<JointResponses&>(now_) = problem_.respond(team_, z_);
        now_.objectives = problem_.sums(team_, z_, now_.coefficients).capped_loss +
                          problem_.pooled(space_.squared_norms()) / 2;
    }

    // The forcing term. It is loose while the curvature is still changing, until the accuracy that
    // the gap needs is within reach.
    [[nodiscard]] double step_tol(double gap) const {
        const double needed = 0.5 * std::sqrt(problem_.shared.tol / gap);
        const double paced = std::min(0.25, std::pow(gap, 0.25));
        return std::clamp(needed > paced / 10 ? needed : paced, 1e-3, 0.3);
    }

    void search_along(const JointSpace::Direction& direction) {
        constexpr double longest = 4;
        const Matrix& change = direction.values;
        const auto derivative = [&](double t) {
            JointResponses there = problem_.respond(team_, z_ + t * change);
            const JointCurvature curvature(team_, std::move(there.curvatures), problem_.coupled,
                                           false);
            const double value = direction.inner_product + t * direction.squared_norm -
                                 dot(there.coefficients, change);
            return ValueAndSlope{t == longest ? std::max(value, 0.0) : value,
                                 direction.squared_norm + dot(change, curvature.times(change))};
        };
        const double descent = dot(now_.coefficients, change) - direction.inner_product;
        const double noise = 1e-14 * now_.coefficients.cwiseProduct(change).cwiseAbs().sum() +
                             1e-15 * now_.objectives.sum();
        double length = direction.whole || descent >= -noise ? 1 : 0;
        if (!direction.whole && descent > noise) {
            length = increasing_root(derivative, 1, {0, longest, 0.1 * descent, 1e-12});
        }
        if (length > 0) {
            space_.move(length);
            now_.intercept += length * direction.intercept;
        }
    }

    Team& team_;
    JointSpace& space_;
    const JointProblem& problem_;
    Team::Span span_;
    JointPoint now_;
    Matrix z_;  // the values with their intercepts
    StallWatch watch_;
};

}  // namespace

double joint_newton_bytes(Index rows, Index functions) {
    constexpr int matrices = 12;
    return times(matrices, rows + functions, functions + 1, sizeof(double));
}

std::vector<LossSolution> solve_joint_newton(Team& team, JointSpace& space,
                                             const JointProblem& problem) {
    return JointNewton(team, space, problem).run();
}

CgResult solve_joint_step(Team& team, const JointProblem& problem, const LinearSystem& system,
                          CgOptions options) {
    const Index rows = system.b.rows();
    const Index unknowns = problem.coupled ? system.b.size() : rows;
    const auto with_rows = [](const Matrix& m, Index count) -> Matrix {
        return Eigen::Map<const Matrix>(m.data(), count, m.size() / count);
    };
    const auto stacked = [&](const LinearSystem::Operator& apply) -> LinearSystem::Operator {
        if (!apply) {
            return nullptr;
        }
        return [&](const Matrix& x) { return with_rows(apply(with_rows(x, rows)), unknowns); };
    };
    LinearSystem whole;
    whole.b = with_rows(system.b, unknowns);
    whole.multiply = stacked(system.multiply);
    whole.multiply_in_single_precision = stacked(system.multiply_in_single_precision);
    whole.precondition = stacked(system.precondition);
    whole.residual = [&](const Matrix& x) -> Matrix { return whole.b - whole.multiply(x); };
    options.unchecked = options.truncated = true;
    CgResult result = conjugate_gradients(team, whole, options);
    result.x = with_rows(result.x, rows);
    return result;
}

}  // namespace mercer
