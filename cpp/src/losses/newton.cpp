#include "losses/newton.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/root.hpp"
#include "losses/stall_watch.hpp"
#include "mercer/errors.hpp"

namespace mercer {
namespace {

// The solver stops after this many consecutive steps that gain nothing. A step that is lost in
// rounding counts as several.
constexpr int most_idle_steps = 48;
constexpr int idleness_of_rounding = 8;

constexpr int most_newton_steps = 2000;

class NewtonSolver {
  public:
    NewtonSolver(Team& team, NewtonSpace& space, const LossProblem& problem,
                 const LossSolution& start)
        : space_(space),
          problem_(problem),
          rows_(space.rows()),
          span_(team, "solving"),
          steps_(start.iterations) {
        const NewtonRows::Start first = rows_.start();
        condition_scale_ = first.largest_weight * space.largest_kernel_value();
        proximal_weight_ = first_proximal_weight(start.gap, first.free_size);
        least_proximal_weight_ = std::min(proximal_weight_, 1e-11 * condition_scale_);
        now_.intercept = start.intercept;
    }

    LossSolution run() {
        const int last_step = problem_.max_iter.value_or(steps_ + most_newton_steps);
        for (bool solved = false;;) {
            proximal_step();
            if (solved && now_.smoothing_gap > 0.3 * problem_.tol * now_.objective) {
                update_multipliers();
            }
            const double gap = space_.estimate_gap(now_);
            span_.approach(gap / now_.objective, problem_.tol);
            watch_.record(gap, now_.objective, problem_.tol);
            const bool last =
                watch_.idle_steps() >= most_idle_steps || stuck_ || steps_ >= last_step;
            if (last || gap <= problem_.tol * now_.objective) {
                LossSolution solution = space_.certified(now_);
                if (last || solution.relative_gap() <= problem_.tol) {
                    span_.finish();
                    solution.iterations = steps_;
                    solution.solver = "newton";
                    return solution;
                }
            }
            solved = step();
        }
    }

  private:
    // From a cold start, the weight must be large enough to keep the steps well conditioned. Near
    // the optimum, the smoothing need be no wider than the errors in f.
    [[nodiscard]] double first_proximal_weight(double gap, double free_size) const {
        if (problem_.loss.unit_proximal_weight() == 0) {
            return 0;
        }
        const double widest = std::max(problem_.loss.unit_proximal_weight(), condition_scale_ / 30);
        return free_size > 0 ? std::clamp(3 * gap / free_size, 1e-6 * widest, widest) : widest;
    }

    void proximal_step() {
        now_.intercept =
            problem_.fit_intercept
                ? best_intercept(rows_.intercept_sums(proximal_weight_), now_.intercept)
                : 0;
        const auto [loss, smoothing_gap, proximal_value] =
            rows_.respond(proximal_weight_, now_.intercept);
        now_.objective = loss + space_.squared_norm() / 2;
        now_.smoothing_gap = smoothing_gap;
        now_.proximal_value = proximal_value;
    }

    // The augmented Lagrangian update. It lowers the proximal weight faster when the last
    // subproblem took few Newton steps.
    void update_multipliers() {
        const int steps = std::exchange(steps_at_this_width_, 0);
        const double factor = std::clamp(18.0 / steps, 1.5, 5.0);
        rows_.move_anchor();
        proximal_weight_ = std::max(least_proximal_weight_, proximal_weight_ / factor);
        proximal_step();
    }

    // Takes one Newton step with a line search. Returns whether the subproblem is solved well
    // enough.
    bool step() {
        ++steps_;
        ++steps_at_this_width_;
        rows_.choose_curvatures();
        NewtonSpace::Direction direction;
        try {
            direction = space_.direction(now_);
        } catch (const SingularError&) {
            least_proximal_weight_ = proximal_weight_ *= 100;
            stuck_ = proximal_weight_ == 0 || proximal_weight_ > 1e4 * (1 + condition_scale_);
            return false;
        }
        const auto [product, size, flat_rows] = rows_.aim(direction.intercept);
        // A full step puts the coefficients of rows with no curvature exactly at their bounds, so
        // the search goes no further if there are any.
        const double longest = flat_rows > 0 ? 1 : 4;
        const auto derivative = [&](double t) {
            const std::array<double, 2> sums = rows_.along(t);
            const double value = direction.inner_product + t * direction.squared_norm - sums[0];
            return ValueAndSlope{t == longest ? std::max(value, 0.0) : value,
                                 direction.squared_norm + sums[1]};
        };
        const double descent = product - direction.inner_product;
        const double noise = 1e-14 * size + 1e-15 * now_.objective;
        const RootSearch search{0, longest, 0.1 * descent, 1e-12};
        double length = descent < -noise ? 0 : 1;
        if (descent > noise) {
            length = increasing_root(derivative, 1, search);
        }
        rows_.move(length);
        space_.move(length);
        watch_.add_idle_steps(descent <= noise ? idleness_of_rounding : 0);
        now_.intercept += length * direction.intercept;
        return proximal_weight_ > 0 && descent <= 0.7 * now_.proximal_value + noise;
    }

    NewtonSpace& space_;
    const LossProblem& problem_;
    NewtonRows& rows_;
    Team::Span span_;
    double condition_scale_;  // about the condition number of a step, at a proximal_weight of 1
    double proximal_weight_;
    double least_proximal_weight_;
    Responses now_;
    int steps_;
    int steps_at_this_width_ = 0;
    StallWatch watch_;
    bool stuck_ = false;
};

}  // namespace

double newton_bytes(Index rows) {
    constexpr int vectors = 16;
    return times(vectors, rows, sizeof(double));
}

LossSolution solve_newton(Team& team, NewtonSpace& space, const LossProblem& problem,
                          const LossSolution& start) {
    return NewtonSolver(team, space, problem, start).run();
}

}  // namespace mercer
