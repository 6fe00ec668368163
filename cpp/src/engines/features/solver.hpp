// Ridge regression on explicit features: (Phi' W Phi + alpha I) w = Phi' W y.
//
// Nystrom's features are whitened before they are multiplied, because the normal equations of the
// raw ones square the condition number. Directly, that costs 2 n m^2 flops. Conjugate gradients
// need only a sketch of the rows for a preconditioner, and can do most of their work in single
// precision.
//
// Falkon (https://github.com/FalkonML/falkon) also solves the Nystrom problem by preconditioned
// conjugate gradients. The preconditioner here differs: it factors a CountSketch of all the rows,
// and does not come from the centres alone.
#pragma once

#include <memory>
#include <optional>

#include "engines/features/costs.hpp"
#include "engines/features/row_passes.hpp"
#include "linalg/cholesky.hpp"

namespace mercer {

// Normal equations lose the digits of their condition number. Where the weights differ widely, all
// of that error falls on the light rows, at which it can be several times its mean.
constexpr double error_at_light_rows(double condition) { return 10 * machine_epsilon * condition; }

inline bool are_few_rows(double rows, const FeatureState& features) {
    return rows < times(4, features.width);
}

class FeatureSolver {
  public:
    // `team` must outlive it. With `many_alphas` it keeps the normal matrix between solves. It may
    // store features that are not stored yet. If the rows are `elsewhere`, then the source and each
    // problem hold only a sample of them.
    FeatureSolver(Team& team, FeatureSource source, bool many_alphas,
                  std::unique_ptr<RowPasses> elsewhere = nullptr)
        : team_(team),
          local_(team, std::move(source)),
          elsewhere_(std::move(elsewhere)),
          rows_(elsewhere_ ? *elsewhere_ : local_),
          features_(local_.source.features()),
          many_alphas_(many_alphas) {}

    // The bytes that it needs, including the features' own factor.
    static double bytes(Index rows, Index features, Index targets);

    // Gives `coef`, for the whitened features. Successive problems may differ only in alpha and
    // targets, but Newton's steps may differ a little in their weights too. Throws SingularError.
    RidgeSolution solve(const RidgeProblem& problem);

    // Solves directly, and gives `dual_coef` too. It needs a kernel's exact features, a positive
    // alpha, and the rows in this process.
    RidgeSolution solve_with_dual(const RidgeProblem& problem);

    // Whether features in single precision are accurate enough for this problem's iterations.
    bool float_suffices(const RidgeProblem& problem);

  private:
    bool float_suffices(const RidgeProblem& problem, double weight);
    void center(const RidgeProblem& problem, bool wanted);
    template <class T>
    Triangle<T> factor_with_alpha(double alpha, Triangle<T> normal);
    template <class T>
    Triangle<T> factor_sketch(const RidgeProblem& problem, Index buckets, Matrix& b);
    template <class T>
    [[nodiscard]] LinearSystem streamed_system(const RidgeProblem& problem, Matrix b) const;
    template <class T>
    RidgeSolution iterate(const RidgeProblem& problem, LinearSystem system,
                          const Triangle<T>& factor, CgOptions options);
    template <class T>
    RidgeSolution by_sketch(const RidgeProblem& problem, Index buckets, const CgOptions& options);
    RidgeSolution by_whitened_rows(const RidgeProblem& problem, const CgOptions& options);
    RidgeSolution by_every_row(const RidgeProblem& problem);
    void store_if_it_pays(const RidgeProblem& problem);
    RidgeSolution by_cheapest_strategy(const RidgeProblem& problem);
    [[nodiscard]] double rounding_error(const RidgeProblem& problem,
                                        const RidgeSolution& solution) const;

    Team& team_;
    LocalPasses local_;
    std::unique_ptr<RowPasses> elsewhere_;
    RowPasses& rows_;
    RowTotals totals_;  // of the current problem
    const FeatureState& features_;
    std::optional<Budget::Reservation> stored_bytes_;
    bool many_alphas_;
    Vector offsets_;  // subtracted from the raw features; the intercept compensates
    NormalMatrix normal_;
    Index normal_buckets_ = 0;
    double normal_trace_ = 0;
};

}  // namespace mercer
