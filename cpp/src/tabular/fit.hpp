// Fitting a tabular model.
#pragma once

#include "tabular/model.hpp"

namespace mercer {

// With `labels`, y holds each row's position among them, and the model keeps those that have any
// weight. Their positions go to `kept`, unless that is null.
TabularModel fit_tabular(Team& team, const Table& x, const std::vector<double>& y,
                         const std::vector<std::string>& labels, const TabularOptions& options,
                         Indices* kept = nullptr);

}  // namespace mercer
