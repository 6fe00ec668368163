// Explicit features phi, whose inner products phi(x) . phi(z) approximate a kernel.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "mercer/detail/eigen.hpp"
#include "mercer/detail/export.hpp"
#include "mercer/execution.hpp"
#include "mercer/kernel.hpp"

namespace mercer {

// How Nystrom chooses its centres among the rows.
enum class Centers : std::uint8_t {
    uniform,     // at no cost
    rpcholesky,  // where the earlier centres explain least; up to about n m^2 flops
};

// How random features draw their directions.
enum class Sampling : std::uint8_t {
    iid,
    orthogonal,  // in orthogonal blocks, for less variance; only for rotation-invariant kernels
};

struct FeatureOptions {
    // The number of centres or features. More are closer to the kernel, and cost more.
    Index n_components = 1000;

    Centers centers = Centers::uniform;
    Sampling sampling = Sampling::iid;

    // The same seed gives the same draws on any number of threads and any instruction set.
    std::uint64_t seed = 0;
};

namespace detail {

struct FeatureState;

// `out` is row-major.
MERCER_API void transform(const FeatureState& features, const ConstView& x, const View& out,
                          const Execution& execution);
MERCER_API ConstView centers(const FeatureState& features);

}  // namespace detail

// Immutable: copies are cheap, and many threads may use one at once.
class MERCER_API FeatureMap {
  public:
    template <class X>
    using Result = Eigen::Matrix<detail::Real<X>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

    // Holds no features; using it throws std::invalid_argument.
    FeatureMap() = default;

    // X is n x d, and the result n x n_components(). It is computed in double, and rounded to
    // float if X is float.
    template <class X>
    [[nodiscard]] Result<X> transform(const Eigen::DenseBase<X>& x,
                                      const Execution& execution = {}) const {
        detail::check_result_size(x.rows(), n_components(), detail::precision_of<detail::Real<X>>,
                                  execution);
        Result<X> out(x.rows(), n_components());
        detail::transform(state(), detail::view(detail::stored(x)), detail::writable(out),
                          execution);
        return out;
    }

    [[nodiscard]] Index n_features() const;
    [[nodiscard]] Index n_components() const;

    // The columns from this one on are zero, because Nystrom found the other centres redundant.
    [[nodiscard]] Index rank() const;

    // Nystrom's centres, redundant ones included, and their rows in X unless they were given.
    [[nodiscard]] Eigen::MatrixXd centers() const {
        return detail::copy_of(detail::centers(state()));
    }
    [[nodiscard]] const std::vector<Index>& center_indices() const;

    // For the library's own use.
    explicit FeatureMap(std::shared_ptr<const detail::FeatureState> state)
        : state_(std::move(state)) {}
    [[nodiscard]] const detail::FeatureState& state() const;

  private:
    std::shared_ptr<const detail::FeatureState> state_;
};

namespace detail {

// Rows of no weight are never centres. `weights` may be null.
MERCER_API FeatureMap nystrom(const Kernel& kernel, const ConstView& x, const ConstView* weights,
                              const FeatureOptions& options, const Execution& execution);
MERCER_API FeatureMap nystrom_at(const Kernel& kernel, const ConstView& centers,
                                 const Execution& execution);

// A Nystrom map's parts, and a map from them: the positions of the centres that it kept, and the
// lower Cholesky factor of the kernel between those.
MERCER_API const std::vector<Index>& kept_centers(const FeatureState& features);
MERCER_API void copy_factor(const FeatureState& features, const View& out);
MERCER_API FeatureMap assemble_nystrom(const Kernel& kernel, const ConstView& kept,
                                       const ConstView& factor, Index n_components);

// For a sum of linear, polynomial and constant kernels. Any other has infinitely many.
MERCER_API double exact_feature_count(const KernelNode& kernel, Index features);
MERCER_API FeatureMap exact_features(const Kernel& kernel, Index n_features,
                                     const Execution& execution);

}  // namespace detail

// Nystrom features, for any kernel, on min(n, n_components) centres from the rows of X.
template <class X>
[[nodiscard]] FeatureMap nystrom(const Kernel& kernel, const Eigen::DenseBase<X>& x,
                                 const FeatureOptions& options = {},
                                 const Execution& execution = {}) {
    return detail::nystrom(kernel, detail::view(detail::stored(x)), nullptr, options, execution);
}

// The same on centres of your own, one in each row.
template <class Z>
[[nodiscard]] FeatureMap nystrom_at(const Kernel& kernel, const Eigen::DenseBase<Z>& centers,
                                    const Execution& execution = {}) {
    return detail::nystrom_at(kernel, detail::view(detail::stored(centers)), execution);
}

// Features whose inner product is the kernel on average, for points of `n_features` coordinates.
// Linear, polynomial and constant terms take their exact maps; a kernel of nothing else has only
// those columns. Throws std::invalid_argument for the Min kernel and block kernels.
MERCER_API FeatureMap random_features(const Kernel& kernel, Index n_features,
                                      const FeatureOptions& options = {},
                                      const Execution& execution = {});

// The exact features of the polynomial kernel: its monomials, scaled, by rising degree.
MERCER_API FeatureMap polynomial_map(Index n_features, int degree, double gamma = 1.0,
                                     double coef0 = 1.0, const Execution& execution = {});

}  // namespace mercer
