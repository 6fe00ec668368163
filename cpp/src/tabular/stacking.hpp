// Stacking: the members' weights, from their errors on the held-out rows.
#pragma once

#include <vector>

#include "linalg/dense.hpp"

namespace mercer {

// Returns weights that are not negative and sum to 1. They minimise the weighted squared error of
// the combination, with a prior that draws them towards equal ones where there are few rows.
Vector stacking_weights(const std::vector<Matrix>& errors, const Vector& row_weights);

}  // namespace mercer
