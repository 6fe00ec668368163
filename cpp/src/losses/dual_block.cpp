#include "losses/dual_block.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/root.hpp"
#include "mercer/errors.hpp"

namespace mercer {
namespace {

// The cost of both scans for each coefficient, and the fixed cost of a step.
constexpr double flops_per_scanned = 150;
constexpr double flops_per_step = 15'000;

Index padded(Index rows) { return round_up(rows + 1, simd::pair_multiple); }

}  // namespace

void throw_indefinite_kernel() {
    throw SingularError(
        "the kernel is not positive semidefinite on X, so the objective has no minimum; "
        "use another kernel");
}

double DualBlock::bytes(Index most_rows) {
    return times(padded(most_rows), padded(most_rows) + 10, sizeof(double));
}

DualBlock::DualBlock(const LossProblem& problem, Index most_rows)
    : problem_(problem),
      kernel_(padded(most_rows) * padded(most_rows)),
      arrays_(4 * padded(most_rows)) {}

Slopes DualBlock::slopes(Index i, double c) const {
    return i < count_of(examples_) ? problem_.loss.slopes(at(examples_, i), c) : Slopes{0, 0, 0};
}

double DualBlock::next_breakpoint(Index i, bool up) const {
    if (i < count_of(examples_)) {
        return problem_.loss.next_breakpoint(at(examples_, i), c_[i], up);
    }
    return up ? infinity : -infinity;
}

void DualBlock::set(Index i, double c) {
    const Slopes there = slopes(i, c);
    c_[i] = c;
    up_[i] = there.up;
    down_[i] = there.down;
    // Next to a bound the logistic loss's curvature is huge, but it drops along a step that leads
    // away, so it is capped.
    const double room = i < count_of(examples_)
                            ? std::min(c - next_breakpoint(i, false), at(examples_, i).weight)
                            : infinity;
    curvature_[i] = row(i)[i] + std::min(there.curvature, 30 / room);
}

void DualBlock::load(Team& team, const GramColumns& gram, const Indices& rows, const Vector& values,
                     const Vector& c) {
    const Index count = count_of(rows);
    const Index size = padded(count);
    up_ = &arrays_[size];
    down_ = up_ + size;
    curvature_ = down_ + size;
    gram.store_square(team, rows, kernel_.data(), size);
    // The largest entry is on the diagonal, unless a constant was subtracted from the kernel.
    const double scale =
        std::max(gram.diagonal()(rows).cwiseAbs().maxCoeff(),
                 Eigen::Map<const Vector>(kernel_.data(), count).cwiseAbs().maxCoeff());
    search_ = {size, arrays_.data(), up_, down_, curvature_, scale > 0 ? 1e-13 * scale : 1e-100};

    for (Index i = 0; i < count; ++i) {
        std::fill(&kernel_[i * size + count], &kernel_[(i + 1) * size], 0.0);
    }
    std::fill_n(&kernel_[count * size], size, 0.0);
    std::fill(std::copy(values.begin(), values.end(), search_.values), up_, 0.0);
    std::fill_n(up_, size, infinity);
    std::fill_n(down_, size, -infinity);
    std::fill_n(curvature_, size, 0.0);

    examples_.resize(rows.size());
    std::transform(rows.begin(), rows.end(), examples_.begin(),
                   [this](Index i) { return problem_.example(i); });
    c_.resize(count + 1);
    for (Index i = 0; i < count; ++i) {
        set(i, c[i]);
    }
    if (!problem_.fit_intercept) {
        set(count, 0);
    }
}

// Returns the step's length.
double DualBlock::step(Index raised, Index lowered, double descent) {
    const double diagonal = row(raised)[raised] + row(lowered)[lowered];
    const double distance = diagonal - 2 * row(raised)[lowered];
    // Single-precision rounding cannot explain this.
    if (distance < -1e9 * search_.least_curvature) {
        throw_indefinite_kernel();
    }
    const double top = next_breakpoint(raised, true);
    const double bottom = next_breakpoint(lowered, false);
    const double high = c_[raised];
    const double low = c_[lowered];
    const double room = std::min(top - high, low - bottom);
    const auto raised_by = [&](double t) { return t < top - high ? std::min(high + t, top) : top; };
    const auto lowered_by = [&](double t) {
        return t < low - bottom ? std::max(low - t, bottom) : bottom;
    };

    // The curvature has a floor, because a longer step between equal rows would change f only by
    // rounding error.
    const double bend = std::max(distance, search_.least_curvature);
    const double difference = search_.values[raised] - search_.values[lowered];
    // This is the left derivative, so that a step which runs into a bound or a kink ends there.
    const auto derivative = [&](double t) {
        const double c_up = raised_by(t);
        const double c_down = lowered_by(t);
        const Slopes first = slopes(raised, c_up);
        const Slopes second = slopes(lowered, c_down);
        const double value = difference + bend * t + (c_up > high ? first.down : first.up) -
                             (c_down < low ? second.up : second.down);
        return ValueAndSlope{t == room ? std::max(value, 0.0) : value,
                             bend + first.curvature + second.curvature};
    };
    const double curvature = bend + (curvature_[raised] - row(raised)[raised]) +
                             (curvature_[lowered] - row(lowered)[lowered]);
    const double length = increasing_root(derivative, std::min(room, descent / curvature),
                                          {0, room, 1e-3 * descent + 1e-15});
    set(raised, raised_by(length));
    set(lowered, lowered_by(length));
    return length;
}

DualBlock::Progress DualBlock::solve(Team& team, const GramColumns& gram, const Indices& rows,
                                     const Vector& values, double reduction, Vector& c) {
    load(team, gram, rows, values, c);
    const auto& table = simd::active_table();
    const Index count = count_of(rows);
    const Index most_steps = std::max<Index>(8 * count, 4000);
    const double noise = 1e-15 * (1 + values.cwiseAbs().maxCoeff());

    // A partner is chosen for its gain, and need not be the steepest. So only the maximal violating
    // pair, found by an occasional full scan, can tell that the block is solved.
    const auto steepest = [&](Index raised) {
        using Array = Eigen::Map<const Eigen::ArrayXd>;
        return (Array(search_.values, count + 1) + Array(down_, count + 1)).maxCoeff() -
               (search_.values[raised] + up_[raised]);
    };
    Index raised = table.step_pair(search_, 0, row(0), row(0));
    const double enough = std::max(noise, reduction * steepest(raised));
    Index steps = 0;
    for (; steps < most_steps && up_[raised] < infinity; ++steps) {
        const Index lowered = table.best_partner(search_, raised, row(raised));
        const double descent =
            (search_.values[lowered] + down_[lowered]) - (search_.values[raised] + up_[raised]);
        if (!(descent > 0) || (descent <= enough && steps % 8 == 0 && steepest(raised) <= enough)) {
            break;
        }
        const double length = step(raised, lowered, descent);
        raised = table.step_pair(search_, length, row(raised), row(lowered));
    }

    double gain = 0;
    for (Index i = 0; i < count; ++i) {
        if (c_[i] != c[i]) {
            gain += problem_.loss.conjugate(at(examples_, i), c[i]) -
                    problem_.loss.conjugate(at(examples_, i), c_[i]) -
                    (c_[i] - c[i]) * (values[i] + search_.values[i]) / 2;
        }
    }
    c = c_.head(count);
    return {gain, times(count, count, gram.flops_per_entry()) +
                      times(steps, flops_per_step + times(count, flops_per_scanned))};
}

}  // namespace mercer
