// Ordinary Eigen matrices inside the library, for vector algebra.
#pragma once

#include <Eigen/Core>

#include "mercer/detail/eigen.hpp"
#include "runtime/views.hpp"

namespace mercer {

using detail::view;
using detail::writable;

inline Eigen::MatrixXd to_matrix(const ConstView& source) {
    Eigen::MatrixXd matrix(source.rows, source.cols);
    with_entries(source, [&](auto entries) {
        matrix = Eigen::MatrixXd::NullaryExpr(
            source.rows, source.cols,
            [entries](Index i, Index j) { return static_cast<double>(entries(i, j)); });
    });
    return matrix;
}

}  // namespace mercer
