// Ridge regression on explicit features: (Phi' W Phi + alpha I) w = Phi' W y.
//
// Nystrom's features are whitened before they are multiplied, because the normal equations of the
// raw ones square the condition number. Directly, that costs 2 n m^2 flops. Conjugate gradients
// need only a sketch of the rows for a preconditioner, and can do most of their work in float.
#pragma once

#include <optional>
#include <variant>

#include "solvers/feature_rows.hpp"

namespace mercer {

class FeatureSolver {
  public:
    // All of these outlive it. With `many_alphas` it keeps the normal matrix between solves.
    FeatureSolver(Team& team, const FeatureState& features, const ConstView& x, bool many_alphas)
        : team_(team), features_(features), x_(x), many_alphas_(many_alphas) {}

    // With the features' own factor.
    static double bytes(const Team& team, Index rows, Index features, Index targets,
                        bool many_alphas);

    // Gives `coef`, for the whitened features. Problems may differ in alpha and targets alone.
    // Throws SingularError.
    RidgeSolution solve(const RidgeProblem& problem);

  private:
    struct Route {
        Index buckets;
        bool rough;  // in float
        bool direct;
        double flops;
        double flops_per_iteration;
    };

    template <class T>
    [[nodiscard]] FeatureRows<T> rows(const RidgeProblem& problem, const ConstView& x) const;
    [[nodiscard]] Route route(const RidgeProblem& problem, Index buckets, bool rough,
                              bool direct) const;
    [[nodiscard]] Route best_iterative_route(const RidgeProblem& problem, bool rough) const;
    bool float_suffices(const RidgeProblem& problem);
    template <class T>
    Triangle<T> factor_normal_matrix(const RidgeProblem& problem, Index buckets);
    template <class T>
    RidgeSolution follow(const RidgeProblem& problem, const Route& route, CgOptions options);

    Team& team_;
    const FeatureState& features_;
    ConstView x_;
    bool many_alphas_;
    std::optional<Triangle<float>> rough_factor_;
    std::variant<std::monostate, Triangle<float>, Triangle<double>> normal_;
    Index normal_buckets_ = 0;
    double normal_trace_ = 0;
};

}  // namespace mercer
