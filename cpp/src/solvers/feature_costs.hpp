// What each route to a fit on features would cost, in flops of the packed product in double.
#pragma once

#include "features/feature_state.hpp"
#include "solvers/ridge_problem.hpp"

namespace mercer {

struct FeatureRoute {
    Index buckets;  // of the sketch that is factored
    double flops;
    double flops_per_iteration;
};

FeatureRoute direct_route(const FeatureState& features, const RidgeProblem& problem);

// With the cheapest sketch. A rough route works in float.
FeatureRoute iterative_route(const FeatureState& features, const RidgeProblem& problem, bool rough);

}  // namespace mercer
