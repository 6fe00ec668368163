#include "solvers/feature_costs.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/normal_matrix.hpp"

namespace mercer {
namespace {

FeatureRoute route(const FeatureState& features, const RidgeProblem& problem, Index buckets,
                   bool rough) {
    const Index rows = problem.targets.rows();
    const double m = times(features.width);
    const double targets = times(problem.targets.cols());
    const double speed = rough ? 0.5 : 1;
    const double factors = features.factor ? 2 : 1;
    const double sweep = times(rows, m, features.flops_per_entry + 10 + 6 * targets);
    const double iteration = speed * sweep + m * m * factors * (40 + 2 * targets);
    // Each iteration gains the root of the buckets over the directions that alpha leaves free.
    const double gain = std::log(times(buckets) / (0.6 * m)) / 2;
    const double digits = -std::log(std::min(problem.tol, 0.1));
    const double refinements = rough ? 3 : 0;
    const double iterations = buckets == rows ? refinements : 1 + digits / gain;
    const double setup = speed * (sweep + times(buckets, m, m, factors) + m * m * m / 3);
    return {buckets, setup + iterations * iteration + 2.5 * sweep, iteration};
}

}  // namespace

FeatureRoute direct_route(const FeatureState& features, const RidgeProblem& problem) {
    return route(features, problem, problem.targets.rows(), false);
}

FeatureRoute iterative_route(const FeatureState& features, const RidgeProblem& problem,
                             bool rough) {
    const Index rows = problem.targets.rows();
    FeatureRoute best = route(features, problem, rows, rough);
    for (Index buckets = round_up(3 * features.width / 2 + 1, normal_chunk_rows); buckets < rows;
         buckets = round_up(buckets + buckets / 4, normal_chunk_rows)) {
        const FeatureRoute other = route(features, problem, buckets, rough);
        best = other.flops < best.flops ? other : best;
    }
    return best;
}

}  // namespace mercer
