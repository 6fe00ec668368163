// Ordinary Eigen matrices inside the library, for vector algebra.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "linalg/panels.hpp"
#include "mercer/detail/eigen.hpp"
#include "runtime/views.hpp"

namespace mercer {

using detail::view;
using detail::writable;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double machine_epsilon = std::numeric_limits<double>::epsilon();
constexpr double single_epsilon = std::numeric_limits<float>::epsilon();

template <class T>
using MatrixOf = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using RowVector = Eigen::RowVectorXd;

// Returns an uninitialised matrix, on huge pages if it is large.
inline Matrix large_matrix(Index rows, Index cols) {
    Matrix matrix(rows, cols);
    advise_huge_pages(matrix.data(), static_cast<std::size_t>(matrix.size()) * sizeof(double));
    return matrix;
}

// A zeroed matrix in a Buffer, so that prediction can take it from an Arena. An Eigen matrix would
// always use the heap.
template <class T = double>
// NOLINTNEXTLINE(misc-multiple-inheritance): a base, so that it is made before the Map
class Scratch : private Buffer<T>, public Eigen::Map<MatrixOf<T>> {
  public:
    Scratch(Index height, Index width)
        : Buffer<T>(height * width), Eigen::Map<MatrixOf<T>>(Buffer<T>::data(), height, width) {
        this->setZero();
    }

    using Eigen::Map<MatrixOf<T>>::data;
    using Eigen::Map<MatrixOf<T>>::operator[];
};

Matrix to_matrix(const ConstView& source);
// Copies the chosen rows, in that order.
Matrix to_matrix(const ConstView& source, const Indices& rows);
// Copies the chosen columns of a view that may be sparse.
Matrix columns_of(const ConstView& source, const Indices& columns);

template <class T>
Matrix unpack(Panels<const T> panels, Index rows, Index cols) {
    Matrix matrix(rows, cols);
    for_each_entry(panels, rows, cols, [&](T value, Index i, Index j) { matrix(i, j) = value; });
    return matrix;
}

// These view a matrix from `row` on, as the thin products take it.
template <class T>
simd::Columns<const T> read(const MatrixOf<T>& matrix, Index row = 0) {
    return {matrix.data() + row, matrix.rows()};
}

template <class T>
simd::Columns<T> write(MatrixOf<T>& matrix, Index row = 0) {
    return {matrix.data() + row, matrix.rows()};
}

// Returns a scale for values up to `largest`. It is a power of two, so dividing by it is exact.
inline double power_of_two_near(double largest) {
    return largest > 0 ? std::ldexp(1.0, std::clamp(std::ilogb(largest), -1022, 1022)) : 1;
}

// A matrix in precision T. For float, each column is divided by a unit that brings it into range.
template <class T>
class InUnits {
    MatrixOf<T> rounded_;

  public:
    // A matrix of doubles must outlive this.
    explicit InUnits(const Matrix& matrix)
        : units(RowVector::Ones(matrix.cols())), values(convert(matrix)) {}
    InUnits(const InUnits&) = delete;
    InUnits& operator=(const InUnits&) = delete;
    ~InUnits() = default;

    RowVector units;
    const MatrixOf<T>& values;

  private:
    const MatrixOf<T>& convert(const Matrix& matrix) {
        if constexpr (std::is_same_v<T, double>) {
            return matrix;  // NOLINT(bugprone-return-const-ref-from-parameter): it outlives this
        } else {
            rounded_.resize(matrix.rows(), matrix.cols());
            for (Index t = 0; t < matrix.cols(); ++t) {
                units[t] = power_of_two_near(matrix.col(t).lpNorm<Eigen::Infinity>());
                rounded_.col(t) = (matrix.col(t) / units[t]).cast<T>();
            }
            return rounded_;
        }
    }
};

template <class T>
simd::Upcoming upcoming(const T* first, Index count) {
    return {reinterpret_cast<const char*>(first), reinterpret_cast<const char*>(first + count)};
}

}  // namespace mercer
