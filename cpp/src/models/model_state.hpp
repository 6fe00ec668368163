// What a Model holds.
#pragma once

#include <optional>

#include "kernels/point_set.hpp"
#include "linalg/dense.hpp"
#include "mercer/model.hpp"

namespace mercer::detail {

struct ModelState {
    // No centres means a precomputed kernel.
    ModelState(std::optional<PointSet<double>> centers, Eigen::MatrixXd coefficients,
               Eigen::VectorXd offsets);

    Eigen::MatrixXd dual_coef;
    Eigen::VectorXd intercept;
    Eigen::VectorXd rkhs_norm;
    Summary summary;

    // Either the centres with the packed coefficients, or, for a precomputed kernel, the
    // coefficients as points.
    std::optional<PackedColumns<double>> packed_coef;
    PointSet<double> points;
};

}  // namespace mercer::detail
