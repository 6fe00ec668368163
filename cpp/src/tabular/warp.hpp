// The learnt map from a row's features to the point that a member's kernel sees.
#pragma once

#include <vector>

#include "linalg/dense.hpp"

namespace mercer {

// Each feature that it reads goes through an increasing, piecewise linear function, whose size is
// the feature's inverse length scale. The point is those values, followed by a few linear
// combinations of them, which give the metric directions that are oblique to the columns.
struct Warp {
    [[nodiscard]] Index width() const { return count_of(features) + directions.cols(); }

    // Within one task: `positions` are one row's. No point depends on any other row.
    void apply(const double* positions, double* point) const;

    Indices features;
    std::vector<Vector> values;  // Each function has its value at each of the feature's knots.
    Matrix directions;           // There is a row for each of the features.
};

// Returns the warps' points one after another, with a column for each of the positions' columns.
Matrix warped(Team& team, const std::vector<Warp>& warps,
              const Eigen::Ref<const Matrix>& positions);

}  // namespace mercer
