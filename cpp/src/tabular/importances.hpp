// How much each column of a table matters to a model.
#pragma once

#include "tabular/model.hpp"

namespace mercer {

// Returns each column's share of the mean squared change in the predictions, when it takes its
// entry from another row. That estimates its total Sobol index, and reads no target. `positions`
// are the training rows', in a random order.
std::vector<double> permutation_importances(Team& team, const TabularState& model,
                                            const Matrix& positions, double flops);

}  // namespace mercer
