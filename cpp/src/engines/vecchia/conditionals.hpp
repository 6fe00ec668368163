// Vecchia's approximation: the density of y as the product of each site's, given its neighbours
// among the earlier sites. See https://rdrr.io/github/joeguinness/GpGp for its sources.
//
// A conditional has the standardised error z = u'y, with u = v / sqrt(its variance) in the terms of
// local_systems.hpp. Its log density has the derivative u' dC w, where
// w = z C_N^-1 y + (z^2 - 1) u / 2. So a gradient takes one more solve, and one pass over the
// pairs.
#pragma once

#include <cstdint>

#include "engines/engine.hpp"
#include "engines/vecchia/neighborhoods.hpp"

namespace mercer {

// A problem's rows merged into sites.
struct SiteTargets {
    SiteTargets(Team& team, const Sites& sites, const RidgeProblem& problem);

    Vector weights;
    Matrix means;
};

// The weights of the sites alone.
Vector site_weights(const Sites& sites, const Vector& root_weights);

// These throw SingularError if a site's conditional variance is lost in rounding.
LikelihoodTerms vecchia_likelihood(Team& team, const Kernel& kernel, const Neighborhoods& near,
                                   const RidgeProblem& problem, bool with_gradient);

struct Energies {
    Matrix sums;              // for each target, with c = C^-1 y: y'c, and beneath it c' W^-1 c
    double inverse_norm = 0;  // the largest u' W^-1 u, a lower bound on the weighted norm of C^-1
};

Energies vecchia_energies(Team& team, const Kernel& kernel, const Neighborhoods& near,
                          const SiteTargets& targets, double alpha);

// Turns standard normals into draws of f with that much noise, with a row for each site.
Matrix vecchia_draws(Team& team, const Kernel& kernel, const Neighborhoods& near, double noise,
                     Matrix normals);

}  // namespace mercer
