// What a Gaussian process's fit and its likelihood share: the ridge problem, and jitter.
#pragma once

#include <functional>

#include "mercer/gaussian_process.hpp"
#include "models/representation.hpp"

namespace mercer {

// Of the ridge fit that gives the mean, once y is centred.
RidgeOptions as_ridge(const GaussianProcessOptions& options);

// Calls attempt(noise + jitter) until it throws no SingularError, and returns the jitter.
double with_jitter(Team& team, const Representation& how, const ConstView& x,
                   const RidgeProblem& problem, const std::function<void(double)>& attempt);

}  // namespace mercer
