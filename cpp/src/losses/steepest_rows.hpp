// The rows whose dual coefficients most violate the optimality conditions.
#pragma once

#include <array>

#include "linalg/dense.hpp"
#include "runtime/threads.hpp"

namespace mercer {

// The dual's slope is values + up as a coefficient rises, and values + down as it falls.
struct DualSlopes {
    const Vector& values;
    const Vector& up;
    const Vector& down;
    double least_up;
    double most_down;
};

// Returns up to `count` rows that should rise, and as many that should fall, the steepest first.
std::array<Indices, 2> steepest_rows(Team& team, const DualSlopes& slopes, Index count);

}  // namespace mercer
