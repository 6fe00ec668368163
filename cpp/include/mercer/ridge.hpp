// Kernel ridge regression: minimise sum_i w_i (y_i - f(x_i) - b)^2 + alpha |f|^2.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mercer/detail/basis.hpp"
#include "mercer/detail/eigen.hpp"
#include "mercer/detail/export.hpp"
#include "mercer/execution.hpp"
#include "mercer/features.hpp"
#include "mercer/kernel.hpp"
#include "mercer/model.hpp"

namespace mercer {

// A solver changes the cost, never the problem.
enum class Solver : std::uint8_t {
    automatic,    // the fastest that fits in memory, changing course if it turns out slow
    cholesky,     // in double: n^3 / 3 flops and 4 n^2 bytes, or up to 2 n m^2 flops on m features
    cg,           // preconditioned conjugate gradients: no n x n matrix is needed
    state_space,  // O(n), for the exact model of one feature with a scaled Min or Matern kernel
};

// Nothing approximates the model unless this asks for it.
enum class Approximation : std::uint8_t { none, nystrom, random_features };

struct RidgeOptions {
    // The penalty, as in scikit-learn; at least 0. Larger is smoother and better conditioned.
    double alpha = 1.0;

    // If not empty, one alpha for each target instead. Each distinct value costs a factorisation.
    std::vector<double> alpha_per_target;

    // Solve for an unpenalised b together with f. That is not the same as centring y.
    bool fit_intercept = false;

    Solver solver = Solver::automatic;

    // Fit on these features instead, in memory that does not grow with n times their number.
    Approximation approximation = Approximation::none;
    FeatureOptions features;

    // The relative residual to reach; by default 1e-8, or 1e-6 on features.
    std::optional<double> tol;

    // The most iterations of one solver; by default 10,000.
    std::optional<int> max_iter;

    // If the residual stays above tol: throw ConvergenceError, or else return the model with
    // summary().converged false.
    bool require_convergence = true;

    Execution execution;
};

namespace detail {

// Without a kernel, x is the Gram matrix. `weights` may be null.
MERCER_API Model fit_ridge(const Kernel* kernel, const ConstView& x, const ConstView& y,
                           const ConstView* weights, const RidgeOptions& options);

MERCER_API Model fit_ridge(const FeatureMap* features, const ConstView& x, const ConstView& y,
                           const ConstView* weights, const RidgeOptions& options);

// The part of fit_ridge's checks that needs no points, for callers who have a Gram matrix to
// compute first. Returns the least bytes that an exact fit needs.
MERCER_API double check_ridge_problem(Index rows, const ConstView& y, const ConstView* weights,
                                      const RidgeOptions& options);

// Why a fit missed tol, and what to change. `alpha` is the caller's name for that.
MERCER_API std::string explain_shortfall(const Summary& summary, const RidgeOptions& options,
                                         const char* alpha = "alpha");

constexpr const Kernel* precomputed = nullptr;

template <class Basis, class X, class Y, class W>
Model fit_weighted_ridge(const Basis* basis, const X& x, const Y& y, const W& sample_weight,
                         const RidgeOptions& options) {
    const auto& held = stored(sample_weight);
    const ConstView weights = view(held);
    return fit_ridge(basis, view(stored(x)), view(stored(y)), &weights, options);
}

}  // namespace detail

// X is n x d and y is n x targets. The fit is in double, whatever their type.
// Throws SingularError if the system has no unique solution, which takes an alpha at or near 0.
template <class X, class Y>
[[nodiscard]] Model fit_ridge(const Kernel& kernel, const Eigen::DenseBase<X>& x,
                              const Eigen::DenseBase<Y>& y, const RidgeOptions& options = {}) {
    return detail::fit_ridge(&kernel, detail::view(detail::stored(x)),
                             detail::view(detail::stored(y)), nullptr, options);
}

// With a column of n weights: none negative, and not all zero.
template <class X, class Y, class W>
[[nodiscard]] Model fit_ridge(const Kernel& kernel, const Eigen::DenseBase<X>& x,
                              const Eigen::DenseBase<Y>& y,
                              const Eigen::DenseBase<W>& sample_weight,
                              const RidgeOptions& options = {}) {
    return detail::fit_weighted_ridge(&kernel, x, y, sample_weight, options);
}

// The same on features that you have made, such as Nystrom's at centres of your own.
// options.approximation and options.features are not read.
template <class X, class Y>
[[nodiscard]] Model fit_ridge(const FeatureMap& features, const Eigen::DenseBase<X>& x,
                              const Eigen::DenseBase<Y>& y, const RidgeOptions& options = {}) {
    return detail::fit_ridge(&features, detail::view(detail::stored(x)),
                             detail::view(detail::stored(y)), nullptr, options);
}

template <class X, class Y, class W>
[[nodiscard]] Model fit_ridge(const FeatureMap& features, const Eigen::DenseBase<X>& x,
                              const Eigen::DenseBase<Y>& y,
                              const Eigen::DenseBase<W>& sample_weight,
                              const RidgeOptions& options = {}) {
    return detail::fit_weighted_ridge(&features, x, y, sample_weight, options);
}

// The exact model from a symmetric n x n Gram matrix.
template <class K, class Y>
[[nodiscard]] Model fit_ridge_precomputed(const Eigen::DenseBase<K>& gram,
                                          const Eigen::DenseBase<Y>& y,
                                          const RidgeOptions& options = {}) {
    return detail::fit_ridge(detail::precomputed, detail::view(detail::stored(gram)),
                             detail::view(detail::stored(y)), nullptr, options);
}

template <class K, class Y, class W>
[[nodiscard]] Model fit_ridge_precomputed(const Eigen::DenseBase<K>& gram,
                                          const Eigen::DenseBase<Y>& y,
                                          const Eigen::DenseBase<W>& sample_weight,
                                          const RidgeOptions& options = {}) {
    return detail::fit_weighted_ridge(detail::precomputed, gram, y, sample_weight, options);
}

}  // namespace mercer
