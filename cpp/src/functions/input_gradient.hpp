// The derivatives of a fitted model by its input, in whichever form the model is.
#pragma once

#include "functions/model_state.hpp"

namespace mercer {

// As add_expansion_gradient, for the model's functions. X has been checked.
void add_function_gradient(Team& team, const ModelState& model, Targets targets, const Points& x,
                           double* out);

// Stores the derivatives of ModelState::predict, and checks X. Throws std::invalid_argument for a
// kernel that has none.
void predict_gradient(Team& team, const ModelState& model, const Points& x, double* out);

// Throws NumericalError unless so many derivatives are all finite.
void require_finite_gradient(const double* values, Index count);

}  // namespace mercer
