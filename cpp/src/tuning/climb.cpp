#include "tuning/climb.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace mercer {
namespace {

// The optimiser's variables are the logarithms of the parameters over their starts, so they have no
// units. A signed parameter's is its change over its typical size.
class Variables {
  public:
    Variables(const SearchSpace& space, Vector start, const Indices& tied)
        : space_(space),
          start_(std::move(start)),
          of_(static_cast<std::size_t>(start_.size()), -1) {
        Index count = tied.empty() ? 0 : 1;
        for (const Index k : tied) {
            at(of_, k) = 0;
        }
        stiffness_.setOnes(start_.size());
        for (Index k = 0; k < start_.size(); ++k) {
            at(of_, k) = at(of_, k) < 0 && space.is_free(k) ? count++ : at(of_, k);
            stiffness_[k] = space.stiffness(start_, k);
        }
        high = Vector::Constant(count, std::numeric_limits<double>::infinity());
        low = -high;
        for_each([&](Index k, Index v) {
            low[v] = std::max(low[v], variable(k, space.low[k]));
            high[v] = std::min(high[v], variable(k, space.high[k]));
        });
    }

    [[nodiscard]] Vector point(const Vector& x) const {
        Vector values = start_;
        for_each([&](Index k, Index v) {
            // A parameter on its bound gets that very number, which exp(log(x)) may miss.
            const bool least = x[v] == low[v] && x[v] == variable(k, space_.low[k]);
            const bool most = x[v] == high[v] && x[v] == variable(k, space_.high[k]);
            const double limit = least ? space_.low[k] : space_.high[k];
            values[k] = least || most ? limit : space_.moved(k, values[k], x[v] / stiffness_[k]);
        });
        return space_.clipped(values);
    }

    [[nodiscard]] Vector gradient(const Vector& by_logarithms) const {
        Vector sums = Vector::Zero(low.size());
        for_each([&](Index k, Index v) { sums[v] += by_logarithms[k] / stiffness_[k]; });
        return sums;
    }

    Vector low;
    Vector high;

  private:
    [[nodiscard]] double variable(Index k, double value) const {
        return stiffness_[k] * space_.change(k, start_[k], value);
    }

    template <class Visit>
    void for_each(Visit visit) const {
        for (Index k = 0; k < start_.size(); ++k) {
            if (at(of_, k) >= 0) {
                visit(k, at(of_, k));
            }
        }
    }

    const SearchSpace& space_;
    Vector start_;
    Indices of_;  // Each parameter has its variable here, or -1 if it is fixed.
    Vector stiffness_;
};

Summit climb_once(Evidence& evidence, const Vector& start, const ClimbOptions& options,
                  Curvature curvature) {
    const Variables variables(evidence.space(), start, options.tied);
    // For each value of y, the curvature is of order one whatever the number of rows.
    const double count = evidence.count();
    Evaluation best{start, -std::numeric_limits<double>::infinity(), Vector::Zero(start.size())};
    LbfgsOptions settings{variables.low, variables.high, options.least_gain / count,
                          options.most_iterations};
    const auto objective = [&](const Vector& x, Vector& gradient) {
        const Evaluation here = evidence.with_gradient(variables.point(x));
        gradient = -variables.gradient(here.gradient) / count;
        if (here.value > best.value) {
            best = here;
            settings.least_gain = std::max(options.least_gain, here.rounding) / count;
        }
        return -here.value / count;
    };
    if (options.is_enough) {
        settings.is_enough = [&](const Iterate&) { return options.is_enough(best); };
    }
    minimize(objective, Vector::Zero(variables.low.size()), settings, curvature);
    return {best, std::move(curvature)};
}

}  // namespace

Summit climb(Evidence& evidence, const Vector& start, const ClimbOptions& options,
             Curvature curvature) {
    const SearchSpace& space = evidence.space();
    Summit summit = climb_once(evidence, space.clipped(start), options, std::move(curvature));
    // The noise's variable may have sunk below where it is held, and cannot rise again from there.
    if (summit.noise_is_held && summit.by_noise > options.least_gain) {
        Vector again = summit.point;
        again[space.noise()] = 1.5 * summit.noise;
        const Summit other = climb_once(evidence, space.clipped(again), options, {});
        return other.value > summit.value ? other : summit;
    }
    return summit;
}

// A gradient g promises about g^2 / 2c nats, and the curvature c is of the order of the count of y.
bool is_stationary(const Evidence& evidence, const Evaluation& end, const Indices& tied) {
    constexpr double least_promise = 1e-2;
    const SearchSpace& space = evidence.space();
    Vector by_logarithms = end.gradient;
    if (end.noise_is_held) {
        by_logarithms[space.noise()] = std::max(end.by_noise, 0.0);
    }
    // A period shifts the fitted function itself, so its curvature grows with the signal over the
    // noise.
    const double signal = space.sample().variance() * space.sample().weight();
    const double noise = std::max(end.noise, 1e-14 * signal);
    for (const SearchSpace::Period& period : space.periods) {
        by_logarithms[period.parameter] /= std::max(1.0, std::sqrt(signal / noise));
    }
    const Variables variables(space, end.point, tied);
    const Vector gradient = variables.gradient(by_logarithms);
    const double tolerance = std::sqrt(2 * evidence.count() * (least_promise + 10 * end.rounding));
    for (Index v = 0; v < gradient.size(); ++v) {
        const double room = gradient[v] > 0 ? variables.high[v] : -variables.low[v];
        if (std::abs(gradient[v]) > tolerance && std::abs(gradient[v]) * room > least_promise) {
            return false;
        }
    }
    return std::isfinite(end.value);
}

Indices parameters_at_bounds(const SearchSpace& space, const Evaluation& end) {
    return indices_where(end.point.size(), [&](Index k) {
        const double value = end.point[k];
        const bool on_limit = value <= space.low[k] + 1e-6 * std::abs(space.low[k]) ||
                              value >= space.high[k] - 1e-6 * std::abs(space.high[k]);
        return space.is_free(k) && (on_limit || (k == space.noise() && end.noise_is_held));
    });
}

}  // namespace mercer
