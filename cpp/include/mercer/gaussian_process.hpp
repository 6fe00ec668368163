// Gaussian process regression: y = f(x) + noise, where f has the kernel as its covariance.
//
// Below, `kernel` is a Kernel or a FeatureMap, X is n x d and y is n x targets. The targets are
// independent, and share the kernel and the noise.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "mercer/ridge.hpp"

namespace mercer {

struct GaussianProcessOptions {
    // A variance, in the units of y; at least 0. A row of weight w has noise / w. If the system is
    // singular, the least power of ten that mends it is added, and reported as jitter.
    double noise = 1.0;

    // The prior mean is the weighted mean of y, or else zero.
    bool center_y = true;

    // The rest are as in RidgeOptions. Unless tol is set, a fit that aims for 1e-8 and ends within
    // 1e-6 has converged. Under Solver::cg the variance needs no n x n matrix either.
    Solver solver = Solver::automatic;
    Approximation approximation = Approximation::none;
    FeatureOptions features;
    std::optional<double> tol;
    std::optional<int> max_iter;
    bool require_convergence = true;
    Execution execution;
};

struct Likelihood {
    double value = 0;  // the logarithm, summed over the targets; under Nystrom, Titsias's bound

    // By the logarithm of each of Kernel::hyperparameters(), and last by that of the noise.
    std::vector<double> gradient;

    double jitter = 0;
};

namespace detail {

struct ProcessState;
using Process = std::shared_ptr<const ProcessState>;

MERCER_API Likelihood likelihood(const Basis& basis, const Data& data,
                                 const GaussianProcessOptions& options, bool with_gradient);

// Whether the state-space solver takes this kernel on points of this width.
MERCER_API bool has_chain(const Kernel& kernel, Index features);

// With the mean and the jitter that an earlier fit gave, nothing is solved.
MERCER_API Process condition(const Basis& basis, const Data& data,
                             const GaussianProcessOptions& options, const Model* mean = nullptr,
                             double jitter = 0);
MERCER_API Process extend(const ProcessState& process, const Data& more,
                          const Execution& execution);
MERCER_API const Model& mean(const ProcessState& process);
MERCER_API Data training_data(const ProcessState& process);

// `out` has z.rows entries, or that many squared.
MERCER_API void variance(const ProcessState& process, const ConstView& z, double* out,
                         const Execution& execution);
MERCER_API void covariance(const ProcessState& process, const ConstView& z, double* out,
                           const Execution& execution);

// A draw from the posterior is the mean, plus a draw from the prior, plus an update. That needs
// the prior draws at the anchors: a column for each. Under random features there are no anchors,
// and the update needs no prior draw beside it.
MERCER_API ConstView anchors(const ProcessState& process);
MERCER_API Model pathwise_update(const ProcessState& process, const ConstView& prior,
                                 std::uint64_t seed, const Execution& execution);

}  // namespace detail

// A posterior. It is immutable and owns a copy of its data: copies are cheap, and many threads may
// use one at once. Above 5,000 rows, or on features, the first variance computes a factor.
class MERCER_API GaussianProcess {
  public:
    // Holds no fit; using it throws std::invalid_argument.
    GaussianProcess() = default;

    // The posterior mean. It needs none of the rest, and may outlive it.
    [[nodiscard]] const Model& mean() const { return detail::mean(state()); }
    [[nodiscard]] const Summary& summary() const { return mean().summary(); }

    template <class Z>
    [[nodiscard]] detail::MatrixFor<Z> predict(const Eigen::DenseBase<Z>& z,
                                               const Execution& execution = {}) const {
        return mean().predict(z, execution);
    }

    // Of f at each row, without the noise. It is never negative, and the same for every target.
    template <class Z>
    [[nodiscard]] Eigen::VectorXd variance(const Eigen::DenseBase<Z>& z,
                                           const Execution& execution = {}) const {
        Eigen::VectorXd out(z.rows());
        detail::variance(state(), detail::view(detail::stored(z)), out.data(), execution);
        return out;
    }

    // Between the rows, and exactly symmetric.
    template <class Z>
    [[nodiscard]] Eigen::MatrixXd covariance(const Eigen::DenseBase<Z>& z,
                                             const Execution& execution = {}) const {
        detail::check_result_size(z.rows(), z.rows(), detail::Precision::float64, execution);
        Eigen::MatrixXd out(z.rows(), z.rows());
        detail::covariance(state(), detail::view(detail::stored(z)), out.data(), execution);
        return out;
    }

    // The posterior given these rows too. Where there is a factor, each row extends it in O(n^2).
    template <class X, class Y>
    [[nodiscard]] GaussianProcess extended(const Eigen::DenseBase<X>& x,
                                           const Eigen::DenseBase<Y>& y,
                                           const Execution& execution = {}) const {
        return GaussianProcess(detail::extend(state(), detail::Held(x, y), execution));
    }

    template <class X, class Y, class W>
    [[nodiscard]] GaussianProcess extended(const Eigen::DenseBase<X>& x,
                                           const Eigen::DenseBase<Y>& y,
                                           const Eigen::DenseBase<W>& sample_weight,
                                           const Execution& execution = {}) const {
        return GaussianProcess(
            detail::extend(state(), detail::Held(x, y, sample_weight), execution));
    }

    // For the library's own use.
    explicit GaussianProcess(detail::Process state) : state_(std::move(state)) {}
    [[nodiscard]] const detail::ProcessState& state() const;

  private:
    detail::Process state_;
};

template <class X, class Y>
[[nodiscard]] GaussianProcess fit_gaussian_process(const detail::Basis& kernel,
                                                   const Eigen::DenseBase<X>& x,
                                                   const Eigen::DenseBase<Y>& y,
                                                   const GaussianProcessOptions& options = {}) {
    return GaussianProcess(detail::condition(kernel, detail::Held(x, y), options));
}

template <class X, class Y, class W>
[[nodiscard]] GaussianProcess fit_gaussian_process(const detail::Basis& kernel,
                                                   const Eigen::DenseBase<X>& x,
                                                   const Eigen::DenseBase<Y>& y,
                                                   const Eigen::DenseBase<W>& sample_weight,
                                                   const GaussianProcessOptions& options = {}) {
    return GaussianProcess(detail::condition(kernel, detail::Held(x, y, sample_weight), options));
}

enum class Gradient : std::uint8_t { without, with };

// The exact value takes n^3 / 3 flops and 4 n^2 bytes; with the gradient, n^3 and 8 n^2, however
// many hyperparameters there are. It is O(n) by the state-space solver, and O(n m^2) on features.
// Nystrom's centres are held fixed in the gradient. Random features have no gradient.
template <class X, class Y>
[[nodiscard]] Likelihood log_marginal_likelihood(const detail::Basis& kernel,
                                                 const Eigen::DenseBase<X>& x,
                                                 const Eigen::DenseBase<Y>& y,
                                                 const GaussianProcessOptions& options = {},
                                                 Gradient gradient = Gradient::without) {
    return detail::likelihood(kernel, detail::Held(x, y), options, gradient == Gradient::with);
}

template <class X, class Y, class W>
[[nodiscard]] Likelihood log_marginal_likelihood(const detail::Basis& kernel,
                                                 const Eigen::DenseBase<X>& x,
                                                 const Eigen::DenseBase<Y>& y,
                                                 const Eigen::DenseBase<W>& sample_weight,
                                                 const GaussianProcessOptions& options = {},
                                                 Gradient gradient = Gradient::without) {
    return detail::likelihood(kernel, detail::Held(x, y, sample_weight), options,
                              gradient == Gradient::with);
}

}  // namespace mercer
