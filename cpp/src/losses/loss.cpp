#include "losses/loss.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/dense.hpp"

namespace mercer {
namespace {

// Every loss but the logistic one, in conjugate form: the maximum of
// u (y - z) - kink |u| - quadratic u^2 / 2 over u = c / C between two bounds.
class PiecewiseQuadratic final : public LossFunction {
  public:
    struct Shape {
        double low;
        double high;
        double kink = 0;
        double quadratic = 0;
        bool times_label = false;  // the bounds are on y u
    };

    explicit PiecewiseQuadratic(const Shape& shape) : shape_(shape) {}

    [[nodiscard]] double value(Example example, double z) const override {
        const double c = proximal_step(example, z, 0, 0).coefficient;
        return c * (example.y - z) - cost(example, c);
    }

    [[nodiscard]] double conjugate(Example example, double c) const override {
        return cost(example, c) - c * example.y;
    }

    [[nodiscard]] Slopes slopes(Example example, double c) const override {
        const auto [low, high] = bounds(example);
        const double curvature = shape_.quadratic / example.weight;
        const double smooth = curvature * c - example.y;
        const double below = c > 0 ? shape_.kink : -shape_.kink;
        const double above = c < 0 ? -shape_.kink : shape_.kink;
        return {c > low ? smooth + below : -infinity, c < high ? smooth + above : infinity,
                curvature};
    }

    [[nodiscard]] double clip(Example example, double c) const override {
        const auto [low, high] = bounds(example);
        return std::clamp(c, low, high);
    }

    [[nodiscard]] double next_breakpoint(Example example, double c, bool up) const override {
        if (shape_.kink > 0 && (up ? c < 0 : c > 0)) {
            return 0;
        }
        return clip(example, up ? infinity : -infinity);
    }

    [[nodiscard]] ProximalStep proximal_step(Example example, double z, double anchor,
                                             double proximal_weight) const override {
        const double unclamped =
            example.y - z + (proximal_weight > 0 ? proximal_weight * anchor / example.weight : 0);
        const double past_kink = unclamped - std::clamp(unclamped, -shape_.kink, shape_.kink);
        const double stiffness = shape_.quadratic + proximal_weight;
        if (stiffness == 0) {
            return {past_kink == 0 ? 0 : clip(example, past_kink * infinity), 0};
        }
        const double curvature = example.weight / stiffness;
        const double c = clip(example, curvature * past_kink);
        const bool free = c == curvature * past_kink && std::abs(unclamped) >= shape_.kink;
        return {c, free ? curvature : 0};
    }

    [[nodiscard]] double unit_proximal_weight() const override {
        return std::max(0.0, 1 / (shape_.high - shape_.low) - shape_.quadratic);
    }

    // In this form an outlier at its bound gives exactly zero, and not the rounding error of its
    // large loss.
    [[nodiscard]] double gap(Example example, double c, double z) const override {
        const double best = proximal_step(example, z, 0, 0).coefficient;
        return std::max(0.0,
                        (best - c) * (example.y - z) + (cost(example, c) - cost(example, best)));
    }

  private:
    [[nodiscard]] std::pair<double, double> bounds(Example example) const {
        const double low = example.weight * shape_.low;
        const double high = example.weight * shape_.high;
        return shape_.times_label && example.y < 0 ? std::pair(-high, 0 - low)
                                                   : std::pair(low, high);
    }

    [[nodiscard]] double cost(Example example, double c) const {
        const double bend = shape_.quadratic > 0 ? shape_.quadratic * (c / example.weight) * c : 0;
        return shape_.kink * std::abs(c) + bend / 2;
    }

    Shape shape_;
};

// With p = y c / C, the probability of the other label, h is C (p log p + (1 - p) log(1 - p)).
class Logistic final : public LossFunction {
  public:
    [[nodiscard]] double value(Example example, double z) const override {
        const double margin = example.y * z;
        return example.weight * (std::log1p(std::exp(-std::abs(margin))) - std::min(margin, 0.0));
    }

    [[nodiscard]] double conjugate(Example example, double c) const override {
        const double p = example.y * c / example.weight;
        return p > 0 && p < 1 ? example.weight * (p * std::log(p) + (1 - p) * std::log1p(-p)) : 0;
    }

    // The slopes are kept finite next to the bounds, so that a row whose probability is lost in
    // rounding can stay at its bound.
    [[nodiscard]] Slopes slopes(Example example, double c) const override {
        const double p = std::clamp(example.y * c / example.weight, 1e-20, 1 - 0x1p-52);
        const double slope = example.y * std::log(p / (1 - p));
        return {c > clip(example, -infinity) ? slope : -infinity,
                c < clip(example, infinity) ? slope : infinity, 1 / (example.weight * p * (1 - p))};
    }

    [[nodiscard]] double clip(Example example, double c) const override {
        return example.y * std::clamp(example.y * c, 0.0, example.weight);
    }

    [[nodiscard]] double next_breakpoint(Example example, double /*c*/, bool up) const override {
        return clip(example, up ? infinity : -infinity);
    }

    [[nodiscard]] ProximalStep proximal_step(Example example, double z, double /*anchor*/,
                                             double /*proximal_weight*/) const override {
        const double margin = example.y * z;
        const double odds = std::exp(-std::abs(margin));
        const double likelier = 1 / (1 + odds);
        return {example.y * example.weight * (margin > 0 ? odds * likelier : likelier),
                example.weight * odds * likelier * likelier};
    }

    [[nodiscard]] double unit_proximal_weight() const override { return 0; }

    [[nodiscard]] double gap(Example example, double c, double z) const override {
        return std::max(0.0, value(example, z) + conjugate(example, c) + c * z);
    }
};

ScaledLoss piecewise(const PiecewiseQuadratic::Shape& shape, double factor_per_unit = 1) {
    return {std::make_unique<PiecewiseQuadratic>(shape), factor_per_unit};
}

}  // namespace

ScaledLoss make_loss(Loss loss, double parameter, double unit) {
    const double length = std::min(parameter / unit, 1e100);  // A larger value changes nothing.
    switch (loss) {
        case Loss::squared:
            return piecewise({-infinity, infinity, 0, 1}, unit);
        case Loss::huber:
            return piecewise({-length, length, 0, 1}, unit);
        case Loss::epsilon_insensitive:
            return piecewise({-1, 1, length});
        case Loss::quantile:
            return piecewise({parameter - 1, parameter});
        case Loss::hinge:
            return piecewise({0, 1, 0, 0, true});
        case Loss::squared_hinge:
            return piecewise({0, infinity, 0, 0.5, true});
        case Loss::logistic:
            break;
    }
    return {std::make_unique<Logistic>(), 1};
}

}  // namespace mercer
