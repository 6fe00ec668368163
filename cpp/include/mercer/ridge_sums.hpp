// Ridge regression on features, for rows that come in parts: from a stream, or from many machines.
#pragma once

#include <memory>
#include <utility>

#include "mercer/ridge.hpp"

namespace mercer {
namespace detail {

struct SumsState;

}  // namespace detail

// All that a ridge fit needs of some rows: 8 m^2 bytes for m features, however many rows there are.
// It is immutable, and holds its features. Sums add up: a + b is the sums of the rows of both.
class MERCER_API RidgeSums {
  public:
    // Of no rows, on no features yet. It adds to any other.
    RidgeSums() = default;

    // For the library's own use.
    explicit RidgeSums(std::shared_ptr<const detail::SumsState> state) : state_(std::move(state)) {}
    [[nodiscard]] const detail::SumsState* state() const { return state_.get(); }

  private:
    std::shared_ptr<const detail::SumsState> state_;
};

// Both must come from one FeatureMap, or its copies.
MERCER_API RidgeSums operator+(const RidgeSums& a, const RidgeSums& b);

// The model that fit_ridge(features, X, y, options) gives on all the rows, by a direct solve.
// options.solver, options.approximation and options.features are not read.
MERCER_API Model fit_ridge(const RidgeSums& sums, const RidgeOptions& options = {});

namespace detail {

MERCER_API RidgeSums sum_rows(const FeatureMap& features, const Data& data,
                              const Execution& execution);

// For callers who know that the two maps are equal.
MERCER_API RidgeSums merge(const RidgeSums& a, const RidgeSums& b, const Execution& execution);

// With z a row's whitened features followed by its targets: the weighted mean of z, as a column,
// and the weighted sum of the products of the features with z, about those means.
struct SumsParts {
    double weight;
    ConstView means;
    ConstView products;
};
MERCER_API SumsParts parts(const RidgeSums& sums);
MERCER_API RidgeSums assemble_sums(const FeatureMap& features, const SumsParts& parts);

}  // namespace detail

// X is n x d and y is n x targets. It takes up to 2 n m^2 flops. There may be no rows.
template <class X, class Y>
[[nodiscard]] RidgeSums ridge_sums(const FeatureMap& features, const Eigen::DenseBase<X>& x,
                                   const Eigen::DenseBase<Y>& y, const Execution& execution = {}) {
    return detail::sum_rows(features, detail::Held(x, y), execution);
}

// With a column of n weights, none negative.
template <class X, class Y, class W>
[[nodiscard]] RidgeSums ridge_sums(const FeatureMap& features, const Eigen::DenseBase<X>& x,
                                   const Eigen::DenseBase<Y>& y,
                                   const Eigen::DenseBase<W>& sample_weight,
                                   const Execution& execution = {}) {
    return detail::sum_rows(features, detail::Held(x, y, sample_weight), execution);
}

}  // namespace mercer
