// Where an increasing function of one variable crosses zero.
#pragma once

#include <cmath>
#include <limits>

namespace mercer {

struct ValueAndSlope {
    double value;
    double slope;
};

struct RootSearch {
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();
    double enough = 0;      // a value this near zero will do
    double resolution = 0;  // and so will an interval this short
    double reach = 1;       // the first step towards an infinite end, where there is no slope
};

// By Newton's steps from x while they shrink, and else by bisection. So f may have steps, corners
// and flat parts. Its last call is with the x that is returned.
template <class Function>
double increasing_root(Function f, double x, RootSearch search) {
    constexpr int most_steps = 300;
    double last_step = search.high - search.low;
    double step_before = last_step;
    for (int step = 1;; ++step) {
        const ValueAndSlope at = f(x);
        if (!(std::abs(at.value) > search.enough) || step == most_steps) {
            return x;
        }
        (at.value < 0 ? search.low : search.high) = x;
        const double width = search.high - search.low;
        const double newton = at.value / at.slope;
        if (std::abs(newton) <= search.resolution || width <= search.resolution) {
            return x;
        }
        double next = x - newton;
        const bool inside = next > search.low && next < search.high;  // and so not NaN
        if (std::isinf(width)) {
            next =
                std::abs(newton) < search.reach ? next : x - std::copysign(search.reach, at.value);
            search.reach *= 4;
        } else if (!inside || std::abs(newton) > step_before / 2) {
            next = search.low + width / 2;
        }
        if (next == search.low || next == search.high) {
            return x;
        }
        step_before = last_step;
        last_step = std::abs(next - x);
        x = next;
    }
}

}  // namespace mercer
