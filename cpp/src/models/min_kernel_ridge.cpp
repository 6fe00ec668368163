#include "mercer/min_kernel_ridge.hpp"

#include <algorithm>
#include <cmath>

#include "mercer/errors.hpp"
#include "runtime/checks.hpp"
#include "runtime/memory.hpp"
#include "solvers/brownian.hpp"

namespace mercer::detail {

struct Knots {
    Index count;
    Buffer<double> points;
    Buffer<double> values;

    [[nodiscard]] double at(double x) const {
        const Index next =
            std::upper_bound(points.data(), points.data() + count, x) - points.data();
        if (next == count) {
            return values[count - 1];
        }
        const double left = next == 0 ? 0 : points[next - 1];
        const double left_value = next == 0 ? 0 : values[next - 1];
        const double share = (x - left) / (points[next] - left);
        return (1 - share) * left_value + share * values[next];
    }
};

namespace {

constexpr Index chunk = Index{1} << 16;
constexpr double flops_per_cache_miss = 200;

// Calls use(i) for i below `count`, in parallel.
template <class Use>
void for_each_index(Team& team, const char* stage, Index count, Use use) {
    team.for_each({stage, times(count, flops_per_cache_miss)}, ceil_div(count, chunk),
                  [&](Index task) {
                      for (Index i = task * chunk; i < std::min(count, (task + 1) * chunk); ++i) {
                          use(i);
                      }
                  });
}

}  // namespace

std::shared_ptr<const Knots> min_kernel_ridge(const ConstView& points, const ConstView& targets,
                                              double regularization, double* coefficients,
                                              const Execution& execution) {
    const Index n = points.rows;
    require(n > 0 && points.cols == 1 && targets.rows == n && targets.cols == 1,
            "matching nonempty sample vectors required");
    const bool in_range = !find_outside(points, 0, 1);
    require((in_range || all_finite(points)) && all_finite(targets) &&
                std::isfinite(regularization) && regularization > 0,
            "finite data and positive regularization required");
    require(in_range, "sample points must lie in [0,1]");
    check_memory(times(n, sizeof(Sample) + 3 * sizeof(double)), "min_kernel_ridge",
                 "Use fewer points", execution);

    Team team(execution);
    const Buffer<Sample> samples = sort_samples(team, points, targets);
    auto knots = std::make_shared<const Knots>(Knots{n, Buffer<double>(n), Buffer<double>(n)});
    solve_brownian(team, samples.data(), n, regularization, knots->points.data(),
                   knots->values.data());
    advise_huge_pages(coefficients, static_cast<std::size_t>(n) * sizeof(double));
    for_each_index(team, "solving", n, [&](Index i) {
        if (!std::isfinite(samples[i].y) || !std::isfinite(knots->values[i])) {
            throw NumericalError("nonfinite kernel coefficients");
        }
        coefficients[samples[i].row] = samples[i].y;
    });
    return knots;
}

void interpolate(const Knots* knots, const ConstView& points, double* out,
                 const Execution& execution) {
    require(knots != nullptr, "this function is not fitted yet; get one from min_kernel_ridge");
    require(!find_outside(points, 0, 1), "prediction point must lie in [0,1]");
    Team team(execution);
    for_each_index(team, "predicting", points.rows * points.cols, [&](Index i) {
        out[i] = knots->at(entry(points, i % points.rows, i / points.rows));
    });
}

}  // namespace mercer::detail
