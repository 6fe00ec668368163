// The rows that a tabular model is fitted on, in an order that depends on their contents alone.
#pragma once

#include <cstdint>

#include "linalg/dense.hpp"
#include "tabular/cells.hpp"

namespace mercer {

struct TrainingRows {
    // `values` has each row's target, or with `classes` the position of its class. Rows of no
    // weight are dropped. Copies are merged, as in distinct_rows.
    TrainingRows(Team& team, const Table& x, const std::vector<double>& values, bool classes,
                 const std::vector<double>& sample_weight, std::uint64_t seed);

    [[nodiscard]] Index size() const { return count_of(numbers); }
    [[nodiscard]] Index first_held_out() const { return size() - held_out; }

    Indices numbers;  // in the table
    Vector y;
    Vector weights;  // Their median is 1.
    // The first rows tune the members, and the last ones judge them. Only in a tiny table do the
    // two overlap.
    Index tuning = 0;
    Index held_out = 0;
};

}  // namespace mercer
