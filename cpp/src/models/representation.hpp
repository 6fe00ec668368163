// How a model is held: as features, as a chain, or as the kernel against every point.
#pragma once

#include <memory>
#include <optional>

#include "models/model_state.hpp"
#include "models/ridge_targets.hpp"

namespace mercer {

struct Representation {
    // Checks the targets and X too.
    static Representation choose(Team& team, const detail::Basis& basis, const ConstView& x,
                                 const RidgeTargets& targets);

    [[nodiscard]] const Kernel* kernel_or_null() const { return kernel ? &*kernel : nullptr; }

    // Whether there is a coefficient for each row.
    [[nodiscard]] bool exact() const { return !features || primal; }

    std::optional<Kernel> kernel;  // none if X is the Gram matrix
    std::optional<FeatureMap> features;
    bool primal = false;  // the features are the kernel's exact ones
    std::optional<Chain> chain;
};

// The ridge fit, whether or not it converged.
std::shared_ptr<detail::ModelState> fit_represented(Team& team, const Representation& how,
                                                    const ConstView& x,
                                                    const RidgeTargets& targets);

// Makes a model of `coef`, the weights of the whitened features, able to predict.
void use_feature_weights(Team& team, const FeatureMap& features, detail::ModelState& model);

}  // namespace mercer
