// The derivatives of a kernel expansion by its input, fused as its values are.
#pragma once

#include <cstdint>

#include "data/points.hpp"
#include "mercer/kernel.hpp"

namespace mercer {

// Which columns of some coefficients a point's derivatives are wanted for.
enum class Targets : std::uint8_t {
    all,
    own,  // Point i takes column i alone.
};

inline Index targets_per_point(const Matrix& coefficients, Targets targets) {
    return targets == Targets::all ? coefficients.cols() : 1;
}

// Adds the derivatives by x of sum_j c_jt k(x, z_j) to `out`. That has X's columns for each target,
// and those for each point in turn. No point's result depends on the other points.
void add_expansion_gradient(Team& team, const Kernel& kernel, const Points& z, const Matrix& c,
                            Targets targets, const Points& x, double* out);

}  // namespace mercer
