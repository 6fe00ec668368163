// Views of Eigen objects. This code is compiled with the caller's flags.
#pragma once

#include <Eigen/Core>
#include <type_traits>
#include <utility>

#include "mercer/detail/sparse.hpp"
#include "mercer/detail/view.hpp"

namespace mercer {

// The type of a result: float if every input is float, else double.
template <class... Inputs>
using ScalarFor =
    std::conditional_t<(std::is_same_v<typename Inputs::Scalar, float> && ...), float, double>;

template <class... Inputs>
using MatrixFor = Eigen::Matrix<ScalarFor<Inputs...>, Eigen::Dynamic, Eigen::Dynamic>;

// Derivatives by the input, with a row for each point. Each target in turn has a column for each
// column of X.
using Gradients = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

}  // namespace mercer

namespace mercer::detail {

// For memory that the library addresses itself. Eigen::MatrixXd is row-major under
// EIGEN_DEFAULT_TO_ROW_MAJOR.
using ColumnMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;

// Eigen 3.4 flags a strided slice as direct access, yet gives it no data().
template <class Derived, class = void>
constexpr bool lies_in_memory = false;
template <class Derived>
inline constexpr bool
    lies_in_memory<Derived, std::void_t<decltype(std::declval<const Derived&>().data())>> =
        (Derived::Flags & Eigen::DirectAccessBit) != 0;

template <class Derived>
constexpr bool is_dense = std::is_base_of_v<Eigen::DenseBase<Derived>, Derived>;

// The matrix itself if it lies in memory as float or double, else an evaluated copy.
template <class Derived>
decltype(auto) stored(const Eigen::EigenBase<Derived>& matrix) {
    if constexpr (!is_dense<Derived>) {
        return sparse_rows<ScalarFor<Derived>>(matrix.derived());
    } else if constexpr (lies_in_memory<Derived> &&
                         std::is_same_v<typename Derived::Scalar, ScalarFor<Derived>>) {
        return matrix.derived();
    } else {
        return MatrixFor<Derived>(matrix.derived().template cast<ScalarFor<Derived>>());
    }
}

template <class Matrix>
ConstView view(const Matrix& m) {
    return {m.data(),     precision_of<typename Matrix::Scalar>, m.rows(), m.cols(), m.rowStride(),
            m.colStride()};
}

template <class Matrix>
View writable(Matrix& m) {
    return {m.data(),     precision_of<typename Matrix::Scalar>, m.rows(), m.cols(), m.rowStride(),
            m.colStride()};
}

// Copies a view that the library owns, which is sparse or else of doubles.
inline Eigen::MatrixXd copy_of(const ConstView& from) {
    using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
    using Size = Eigen::Index;  // EIGEN_DEFAULT_DENSE_INDEX_TYPE can make it narrower than ours
    if (from.is_sparse()) {
        Eigen::MatrixXd dense =
            Eigen::MatrixXd::Zero(static_cast<Size>(from.rows), static_cast<Size>(from.cols));
        for (Size i = 0; i < dense.rows(); ++i) {
            for (std::int32_t e = from.starts[i]; e < from.starts[i + 1]; ++e) {
                dense(i, from.columns[e]) = from.precision == Precision::float32
                                                ? double{static_cast<const float*>(from.data)[e]}
                                                : static_cast<const double*>(from.data)[e];
            }
        }
        return dense;
    }
    return Eigen::Map<const ColumnMajor, Eigen::Unaligned, Stride>(
        static_cast<const double*>(from.data), static_cast<Size>(from.rows),
        static_cast<Size>(from.cols),
        Stride(static_cast<Size>(from.col_stride), static_cast<Size>(from.row_stride)));
}

}  // namespace mercer::detail
