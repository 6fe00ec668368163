// A fitted model.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "mercer/detail/eigen.hpp"
#include "mercer/detail/export.hpp"
#include "mercer/execution.hpp"
#include "mercer/kernel.hpp"

namespace mercer {

// What a fit really did.
struct Summary {
    std::string solver;
    bool converged = false;  // residual <= tol
    int iterations = 0;      // for Cholesky, solves with the factor
    double residual = 0;     // relative, recomputed from the kernel; the worst of the targets
    Index rank = 0;          // of the factor
    double jitter = 0;       // added to the diagonal besides alpha; always 0 for exact ridge
    double seconds = 0;
};

namespace detail {

struct ModelState;

MERCER_API void predict(const ModelState& model, const ConstView& x, const View& out,
                        const Execution& execution);
MERCER_API ConstView dual_coef(const ModelState& model);
MERCER_API ConstView intercept(const ModelState& model);
MERCER_API ConstView rkhs_norm(const ModelState& model);

}  // namespace detail

// f(x) = sum_j c_j k(x, x_j) + b for each target. It is immutable and owns what it needs: copies
// are cheap, and many threads may predict at once.
class MERCER_API Model {
  public:
    // Holds no fit; using it throws std::invalid_argument.
    Model() = default;

    // X is m x d, and the result m x targets. It is computed in double, and rounded to float if X
    // is float. A model of a precomputed matrix takes the m x n kernel values instead of X.
    template <class X>
    [[nodiscard]] detail::MatrixFor<X> predict(const Eigen::DenseBase<X>& x,
                                               const Execution& execution = {}) const {
        detail::check_result_size(x.rows(), n_targets(), detail::precision_of<detail::Real<X>>,
                                  execution);
        detail::MatrixFor<X> out(x.rows(), n_targets());
        detail::predict(state(), detail::view(detail::stored(x)), detail::writable(out), execution);
        return out;
    }

    // c: n x targets.
    [[nodiscard]] Eigen::MatrixXd dual_coef() const {
        return detail::copy_of(detail::dual_coef(state()));
    }

    // b for each target; zero unless it was fitted.
    [[nodiscard]] Eigen::VectorXd intercept() const {
        return detail::copy_of(detail::intercept(state()));
    }

    // sqrt(c'Kc) for each target.
    [[nodiscard]] Eigen::VectorXd rkhs_norm() const {
        return detail::copy_of(detail::rkhs_norm(state()));
    }

    [[nodiscard]] Index n_features() const;
    [[nodiscard]] Index n_targets() const;
    [[nodiscard]] const Summary& summary() const;

    // For the library's own use.
    explicit Model(std::shared_ptr<const detail::ModelState> state) : state_(std::move(state)) {}
    [[nodiscard]] const detail::ModelState& state() const;

  private:
    std::shared_ptr<const detail::ModelState> state_;
};

namespace detail {

// A model from its parts, with no summary or norm. Without a kernel, `centers` is not read.
MERCER_API Model assemble_model(const Kernel* kernel, const ConstView& centers,
                                const ConstView& dual_coef, const ConstView& intercept);

}  // namespace detail
}  // namespace mercer
