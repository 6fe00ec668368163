// The pairs of classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
// A pair's function is positive for its second class.
#pragma once

#include "mercer/detail/view.hpp"

namespace mercer {

constexpr Index pair_count(Index classes) { return classes * (classes - 1) / 2; }

// Calls visit(pair, first class, second class).
template <class Visit>
void for_each_pair(Index classes, Visit visit) {
    Index pair = 0;
    for (Index first = 0; first < classes; ++first) {
        for (Index second = first + 1; second < classes; ++second) {
            visit(pair++, first, second);
        }
    }
}

// Where a row of class `own` keeps its coefficient against `other`.
constexpr Index column_against(Index own, Index other) { return other < own ? other : other - 1; }

}  // namespace mercer
