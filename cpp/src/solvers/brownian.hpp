// Ridge regression with the Min kernel, the covariance of Brownian motion, in O(n).
#pragma once

#include "solvers/sorted_samples.hpp"

namespace mercer {

// `samples` is sorted, and no x is negative. Fills `knots` with each x and `values` with the fit
// there, and replaces each sample's y by its coefficient. Its x is left as scratch.
void solve_brownian(Team& team, Sample* samples, Index count, double alpha, double* knots,
                    double* values);

}  // namespace mercer
