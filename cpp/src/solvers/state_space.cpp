// Three passes: a Kalman filter, its adjoint, and the chain driven by that adjoint. The third gives
// K c without the filter's covariances, so its residual is a true check.
//
// The innovation is carried as the change in y plus the previous error, because y less the filtered
// mean loses every digit at ties when alpha is tiny.
#include "solvers/state_space.hpp"

#include <cmath>
#include <limits>

namespace mercer {
namespace {

// One target, in sorted order.
struct Samples {
    const double* x;
    const double* root_weights;  // or null
    const double* y;             // null for all ones
    Index count;

    [[nodiscard]] double target(Index i) const { return y == nullptr ? 1 : y[i]; }
    [[nodiscard]] double root_weight(Index i) const {
        return root_weights == nullptr ? 1 : root_weights[i];
    }
};

struct Errors {
    double squared_residual = 0;
    double squared_target = 0;
    double squared_norm = 0;
};

template <int P>
class Smoother {
  public:
    Smoother(Team& team, const Chain& chain, const Samples& samples, double alpha)
        : team_(team), chain_(chain), samples_(samples), alpha_(alpha) {}

    // Calls visit(i, innovation, its weight, gain, 1 - gain[0]) for y - offset.
    template <class Visit>
    void filter(double offset, Visit visit) const {
        State<P> covariance[P] = {};
        State<P> mean{};
        double last_y = offset;
        double error = 0;
        sweep(true, [&](Index i, const Transition<P>& step) {
            State<P> half[P];
            for (int j = 0; j < P; ++j) {
                const State<P> column = step.forward(covariance[j]);
                for (int k = 0; k < P; ++k) {
                    half[k][j] = column[k];
                }
            }
            for (int j = 0; j < P; ++j) {
                covariance[j] = step.forward(half[j]);
                for (int k = j; k < P; ++k) {
                    covariance[j][k] += step.q(j, k);
                }
            }
            const double weight = samples_.root_weight(i) * samples_.root_weight(i);
            const double y = weight == 0 ? last_y : samples_.target(i);
            const double innovation = (y - last_y) + error - step.change(mean);
            const double total = weight * covariance[0][0] + alpha_;
            const double kept = alpha_ / total;
            const State<P> first = covariance[0];
            State<P> gain{};
            mean = step.forward(mean);
            for (int j = 0; j < P; ++j) {
                gain[j] = weight * first[j] / total;
                mean[j] += gain[j] * innovation;
                for (int k = j; k < P; ++k) {
                    covariance[k][j] = covariance[j][k] =
                        j == 0 ? kept * first[k] : covariance[j][k] - gain[j] * first[k];
                }
            }
            error = kept * innovation;
            mean[0] = (y - offset) - error;
            last_y = y;
            visit(i, innovation, weight * innovation / total, gain, kept);
        });
    }

    // Fills the coefficients and the knots' numbers.
    Errors solve(double offset, double* coef, double* numbers) const {
        filter(offset, [=](Index i, double, double weighted, const State<P>& gain, double kept) {
            coef[i] = weighted;
            std::copy_n(gain.v, P, numbers + i * 2 * P);
            numbers[i * 2 * P + P] = kept;
        });

        State<P> later{};
        sweep(false, [&](Index i, const Transition<P>& step) {
            double* const knot = numbers + i * 2 * P;
            double own = coef[i];
            for (int j = 1; j < P; ++j) {
                own -= knot[j] * later[j];
            }
            coef[i] = own - knot[0] * later[0];
            later[0] = own + knot[P] * later[0];  // adding coef[i] would cancel at ties
            std::copy_n(later.v, P, knot + P);
            later = step.backward(later);
        });

        Errors errors;
        State<P> state{};
        double lost = 0;  // in the running sum that gives f
        sweep(true, [&](Index i, const Transition<P>& step) {
            double* const knot = numbers + i * 2 * P;
            State<P> sums{};
            std::copy_n(knot + P, P, sums.v);
            const State<P> push = step.spread(sums);
            const double rise = (push[0] + lost) + step.change(state);
            const double f = state[0] + rise;
            lost = rise - (f - state[0]);
            state = step.forward(state);
            for (int j = 0; j < P; ++j) {
                knot[j] = state[j] = j == 0 ? f : state[j] + push[j];
                errors.squared_norm += sums[j] * push[j];
            }
            if (const double s = samples_.root_weight(i); s > 0) {
                const double residual = s * (samples_.y[i] - offset - f) - alpha_ * coef[i] / s;
                errors.squared_residual += residual * residual;
                errors.squared_target += s * samples_.y[i] * s * samples_.y[i];
            }
        });
        return errors;
    }

  private:
    // Calls visit(i, the transition that arrives at point i).
    template <class Visit>
    [[gnu::always_inline]] void sweep(bool forward, Visit visit) const {
        Crossings crossings{};
        const Index chunks = ceil_div(samples_.count, Crossings::most);
        for (Index chunk = 0; chunk < chunks; ++chunk) {
            team_.checkpoint();
            const Index first = (forward ? chunk : chunks - 1 - chunk) * Crossings::most;
            const Index count = std::min(Crossings::most, samples_.count - first);
            const double* const x = samples_.x + first;
            crossings.time[0] = x[0] - (first == 0 ? chain_.origin() : x[-1]);
            for (Index i = 1; i < count; ++i) {
                crossings.time[i] = x[i] - x[i - 1];
            }
            crossings.compute(chain_, count, forward);
            for (Index step = 0; step < count; ++step) {
                const Index i = forward ? step : count - 1 - step;
                visit(first + i, Transition<P>(crossings, i));
            }
        }
    }

    Team& team_;
    const Chain& chain_;
    Samples samples_;
    double alpha_;
};

template <int P>
[[gnu::flatten]] void solve_targets(Team& team, const Chain& chain, const SortedPoints& points,
                                    const RidgeProblem& problem, RidgeSolution& solution) {
    const Index n = points.x.size();
    const double alpha = problem.alpha / chain.variance;
    const Matrix sorted_targets =
        points.came_sorted() ? Matrix() : points.sorted(team, problem.targets);
    const Matrix& y = points.came_sorted() ? problem.targets : sorted_targets;
    const Matrix s = problem.weighted() ? points.sorted(team, problem.root_weights) : Matrix();
    const Samples samples{points.x.data(), problem.weighted() ? s.data() : nullptr, nullptr, n};

    // The intercept is the generalised least-squares fit of a constant, from the innovations.
    Vector of_ones(problem.fit_intercept ? n : 0);
    double ones_energy = 0;
    team.for_each({"solving", 0}, problem.fit_intercept ? 1 : 0, [&](Index) {
        Smoother<P>(team, chain, samples, alpha)
            .filter(0, [&](Index i, double innovation, double weighted, auto&&...) {
                of_ones[i] = weighted;
                ones_energy += weighted * innovation;
            });
    });
    RowVector residuals(y.cols());
    team.for_each({"solving", times(n, y.cols(), 2000)}, y.cols(), [&](Index t) {
        Samples own = samples;
        own.y = y.col(t).data();
        const Smoother<P> smoother(team, chain, own, alpha);
        double offset = 0;
        if (problem.fit_intercept) {
            smoother.filter(0, [&](Index i, double innovation, auto&&...) {
                offset += of_ones[i] * innovation;
            });
            offset /= ones_energy;
        }
        const Errors errors =
            smoother.solve(offset, solution.dual_coef.col(t).data(), solution.coef.col(t).data());
        solution.intercept[t] = offset;
        solution.rkhs_norm[t] = std::sqrt(std::abs(errors.squared_norm) / chain.variance);
        residuals[t] = errors.squared_target == 0
                           ? 0
                           : std::sqrt(errors.squared_residual / errors.squared_target);
    });
    solution.summary.residual = residuals.maxCoeff<Eigen::PropagateNaN>();
}

}  // namespace

double state_space_bytes(const Chain& chain, Index rows, Index targets) {
    return times(rows, 6 + targets * (4 + numbers_per_knot(chain)), sizeof(double));
}

RidgeSolution solve_state_space(Team& team, const Chain& chain, const SortedPoints& points,
                                const RidgeProblem& problem) {
    const Index n = points.x.size();
    const Index targets = problem.targets.cols();
    RidgeSolution solution{large_matrix(n, targets),
                           large_matrix(n * numbers_per_knot(chain), targets),
                           RowVector(targets),
                           RowVector(targets),
                           {"state_space", false, 1, 0, n}};
    chain.dispatch([&](auto states) {
        solve_targets<decltype(states)::value>(team, chain, points, problem, solution);
    });
    solution.summary.converged = solution.summary.residual <= problem.tol;
    if (chain.variance != 1) {
        solution.dual_coef /= chain.variance;
    }
    points.restore_order(team, solution.dual_coef);
    return solution;
}

Matrix evaluate_chain(const Chain& chain, const Matrix& knots, const Matrix& numbers,
                      const ConstView& x) {
    Matrix values(x.rows, numbers.cols());
    const Index n = knots.size();
    chain.dispatch([&](auto states) {
        constexpr int P = decltype(states)::value;
        const auto numbers_at = [&](Index position, Index t) {
            State<P> state{};
            std::copy_n(&numbers(position * P, t), P, state.v);
            return state;
        };
        Crossings crossings;  // NOLINT: too large to clear for one row
        for (Index i = 0; i < x.rows; ++i) {
            const double at = entry(x, i, 0);
            const Index next = std::upper_bound(knots.data(), knots.data() + n, at) - knots.data();
            crossings.time[0] = at - (next == 0 ? chain.origin() : knots(next - 1));
            crossings.time[1] = next == n ? 0 : knots(next) - at;
            crossings.compute(chain, 2, true);
            const Transition<P> arriving(crossings, 0);
            const Transition<P> leaving(crossings, 1);
            for (Index t = 0; t < numbers.cols(); ++t) {
                const double carried =
                    next == 0 ? 0 : arriving.forward(numbers_at(2 * next - 2, t))[0];
                const double pushed =
                    next == n ? 0
                              : arriving.spread(leaving.backward(numbers_at(2 * next + 1, t)))[0];
                values(i, t) = carried + pushed;
            }
        }
    });
    return values;
}

}  // namespace mercer
