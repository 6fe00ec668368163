// Telling copies of a row, as a join or oversampling leaves them, from rows that agree by chance.
//
// A copy among the training rows would predict its held-out twin perfectly, and so hide the error.
#pragma once

#include "linalg/dense.hpp"
#include "tabular/cells.hpp"

namespace mercer {

// Returns the rows of positive weight, in an order that depends on their contents alone. Of each
// set of copies it keeps one, whose weight becomes their total.
Indices distinct_rows(Team& team, const Table& x, const std::vector<double>& y, Vector& weights);

}  // namespace mercer
