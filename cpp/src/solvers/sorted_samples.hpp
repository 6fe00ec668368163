// Samples of one variable, in order.
#pragma once

#include "runtime/buffer.hpp"
#include "runtime/threads.hpp"
#include "runtime/views.hpp"

namespace mercer {

struct Sample {
    double x;
    double y;
    Index row;  // in the caller's order
};

// Sorts two finite columns by x, in parallel, keeping ties in the caller's order. Linear time
// unless x is very unevenly spread, and O(n log n) at worst.
Buffer<Sample> sort_samples(Team& team, const ConstView& x, const ConstView& y);

}  // namespace mercer
