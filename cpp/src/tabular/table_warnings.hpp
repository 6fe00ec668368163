// What looks like a mistake in a table, though it can be fitted or predicted from.
#pragma once

#include <string>
#include <vector>

#include "tabular/encoding.hpp"

namespace mercer {

// Finds the columns of text that hold numbers or dates.
std::vector<std::string> warnings_for_fit(const Table& x);

// Finds the columns whose categories are mostly unseen, or are spelt otherwise than in the fit.
std::vector<std::string> warnings_for_prediction(const Encoding& encoding,
                                                 const TableReader& reader);

}  // namespace mercer
