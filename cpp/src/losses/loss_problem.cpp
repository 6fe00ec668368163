#include "losses/loss_problem.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "linalg/root.hpp"
#include "mercer/errors.hpp"

namespace mercer {
namespace {

// The rounding error of a sum, as a fraction of the sum of its terms' magnitudes.
constexpr double rounding = 1e-14;

// A row whose coefficient is the same at both ends of the bracket is not evaluated again, so
// bisecting down to a corner takes O(n) in all.
class OpenRows {
  public:
    OpenRows(Team& team, const LossProblem& problem, const Vector& values,
             const ProximalTerm& proximal)
        : team_(team), problem_(problem), values_(values), proximal_(proximal) {}

    std::array<double, 3> operator()(double b, bool was_low) {
        // Newton's method finds most roots in a few steps, which would not repay the lists. Where
        // there is no slope, the search can only bisect.
        constexpr int steps_on_all_rows = 6;
        if (!listed_ && had_slope_ && ++steps_ <= steps_on_all_rows) {
            const auto sums =
                sum_over_rows<3>(team_, values_.size(), [&](Index i) { return terms(i, b); });
            last_b_ = b;
            had_slope_ = sums[2] != 0;
            return sums;
        }
        if (!listed_) {
            open_all();
            // The last point may stay an end of the bracket for many steps.
            sum_open(last_b_);
        }
        settle(was_low);
        return sum_open(b);
    }

  private:
    struct Open {
        Index number;
        double at_low;
        double at_high;
        double latest;
    };

    [[nodiscard]] std::array<double, 3> terms(Index i, double b) const {
        const double anchor = proximal_.proximal_weight > 0 ? proximal_.anchor[i] : 0;
        const auto [c, curvature] = problem_.loss.proximal_step(problem_.example(i), values_[i] + b,
                                                                anchor, proximal_.proximal_weight);
        return {c, std::abs(c), curvature};
    }

    std::array<double, 3> sum_open(double b) {
        const auto [sum, size, slope] = sum_over_rows<3>(team_, count_of(open_), [&](Index k) {
            Open& row = at(open_, k);
            const std::array<double, 3> own = terms(row.number, b);
            row.latest = own[0];
            return own;
        });
        return {settled_ + sum, settled_size_ + size, slope};
    }

    void open_all() {
        constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
        listed_ = true;
        open_.reserve(static_cast<std::size_t>(values_.size()));
        for (Index i = 0; i < values_.size(); ++i) {
            open_.push_back({i, unknown, unknown, 0});
        }
    }

    void settle(bool was_low) {
        auto kept = open_.begin();
        for (Open row : open_) {
            (was_low ? row.at_low : row.at_high) = row.latest;
            if (row.at_low == row.at_high) {
                settled_ += row.latest;
                settled_size_ += std::abs(row.latest);
            } else {
                *kept++ = row;
            }
        }
        open_.erase(kept, open_.end());
    }

    Team& team_;
    const LossProblem& problem_;
    const Vector& values_;
    const ProximalTerm& proximal_;
    int steps_ = 0;
    double last_b_ = 0;
    bool had_slope_ = true;
    bool listed_ = false;
    std::vector<Open> open_;
    double settled_ = 0;
    double settled_size_ = 0;
};

struct InterceptRoot {
    double b;
    bool is_flat;
};

// Finds a root of the objective's derivative by b. Where the derivative is lost in rounding, `flat`
// takes its place.
InterceptRoot intercept_root(const InterceptSums& sums, double start, double resolution,
                             double flat) {
    ValueAndSlope last{};
    const auto derivative = [&](double b) {
        const auto [sum, size, slope] = sums(b, last.value < 0);
        last = {std::abs(sum) <= rounding * size ? flat : -sum, slope};
        return last;
    };
    RootSearch search;
    search.resolution = resolution;
    search.reach = 0.02;
    const double b = increasing_root(derivative, start, search);
    return {b, last.value == 0 && last.slope == 0};
}

bool is_inside(const LossProblem& problem, Index i, double c) {
    return c != problem.loss.next_breakpoint(problem.example(i), c, c > 0);
}

}  // namespace

InterceptSums intercept_sums(Team& team, const LossProblem& problem, const Vector& values,
                             const ProximalTerm& proximal) {
    return OpenRows(team, problem, values, proximal);
}

double best_intercept(const InterceptSums& sums, double start) {
    return intercept_root(sums, start, 1e-16, 0).b;
}

double middle_intercept(const std::function<InterceptSums()>& search, double start) {
    const auto [b, is_flat] = intercept_root(search(), start, 1e-16, 0);
    if (!is_flat) {
        return b;
    }
    constexpr double resolution = 1e-14;
    const double low = intercept_root(search(), b, resolution, 1).b;
    const double high = intercept_root(search(), b, resolution, -1).b;
    return high - low > 4 * resolution ? (low + high) / 2 : b;
}

double smoothed_intercept(Team& team, const LossProblem& problem, const Vector& values,
                          const ProximalTerm& proximal, double start) {
    return problem.fit_intercept
               ? best_intercept(intercept_sums(team, problem, values, proximal), start)
               : 0;
}

LossSums loss_sums(Team& team, const LossProblem& problem, const LossSolution& solution) {
    return sum_over_rows<3>(team, problem.size(), [&](Index i) {
        const double z = solution.values[i] + solution.intercept;
        return std::array{problem.loss.value(problem.example(i), z), problem.capped_loss(i, z),
                          problem.loss.gap(problem.example(i), solution.dual_coef[i], z)};
    });
}

void set_objective(const LossSums& sums, double distance, LossSolution& solution) {
    const auto [loss, capped, gap] = sums;
    solution.objective = loss + solution.squared_norm / 2;
    solution.capped_objective = capped + solution.squared_norm / 2;
    bound_gap(gap + distance / 2, solution);
}

void certify(Team& team, const LossProblem& problem, double distance, LossSolution& solution) {
    const ProximalTerm none;
    const auto search = [&] { return intercept_sums(team, problem, solution.values, none); };
    solution.intercept = problem.fit_intercept ? middle_intercept(search, solution.intercept) : 0;
    set_objective(loss_sums(team, problem, solution), distance, solution);
}

void bound_gap(double gap, LossSolution& solution) {
    if (!std::isfinite(solution.objective)) {
        throw NumericalError("the objective overflows; scale the kernel down, or raise alpha");
    }
    // The optimum is not negative, so the objective itself bounds the gap.
    solution.gap = std::min(solution.objective, gap);
}

CoefficientSums clip_coefficients(const LossProblem& problem, Vector& c) {
    CoefficientSums sums{};
    for (Index i = 0; i < c.size(); ++i) {
        c[i] = problem.loss.clip(problem.example(i), c[i]);
        if (problem.fit_intercept && c[i] != 0) {
            sums[c[i] > 0 ? 1 : 2] += c[i];
            sums[c[i] > 0 ? 3 : 4] += is_inside(problem, i, c[i]) ? c[i] : 0;
        }
    }
    sums[0] = problem.fit_intercept ? c.sum() : 0;
    return sums;
}

// Shrinking towards zero keeps within the bounds. Coefficients at a bound stay there if the others
// can absorb the excess.
void cancel_excess(const LossProblem& problem, const CoefficientSums& sums, Vector& c) {
    const double excess = sums[0];
    const double all = sums[excess > 0 ? 1 : 2];
    const double inside = sums[excess > 0 ? 3 : 4];
    if (std::abs(excess) <= 2 * rounding * std::abs(all)) {
        return;
    }
    const bool only_inside = std::abs(inside) >= std::abs(excess);
    const double share = std::min(1.0, excess / (only_inside ? inside : all));
    for (Index i = 0; i < c.size(); ++i) {
        if (c[i] * excess > 0 && (!only_inside || is_inside(problem, i, c[i]))) {
            c[i] -= share * c[i];
        }
    }
}

Vector make_feasible(const LossProblem& problem, Vector c) {
    cancel_excess(problem, clip_coefficients(problem, c), c);
    return c;
}

}  // namespace mercer
