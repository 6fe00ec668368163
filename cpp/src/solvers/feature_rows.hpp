// The two sweeps over a problem's features Phi. With an intercept, Phi ends with a column of ones.
#pragma once

#include "features/feature_state.hpp"
#include "solvers/ridge_problem.hpp"

namespace mercer {

// In precision T.
template <class T>
class FeatureRows {
  public:
    // `factor` is the features' own, in this precision, or null. All of these outlive this.
    FeatureRows(Team& team, const FeatureState& features, const Triangle<T>* factor,
                const ConstView& x, const RidgeProblem& problem)
        : team_(team), features_(features), factor_(factor), x_(x), problem_(problem) {}

    [[nodiscard]] Index cols() const { return features_.width + (problem_.fit_intercept ? 1 : 0); }

    // Phi' W (Y - Phi V) for the raw features. Without targets, Y is zero.
    [[nodiscard]] Matrix correlate(const Matrix& v, const Matrix* targets) const;

    // Rows of S Phi, whitened, and summed with random signs into `buckets` rows. With a bucket for
    // each row that is S Phi itself. This gives `count` buckets, within one task.
    [[nodiscard]] PanelMatrix<T> sketch(Index buckets, Index first, Index count) const;

    // The sketch's transpose times itself: Phi' W Phi on average.
    [[nodiscard]] Triangle<T> normal(Index buckets) const;

  private:
    Team& team_;
    const FeatureState& features_;
    const Triangle<T>* factor_;
    ConstView x_;
    const RidgeProblem& problem_;
};

}  // namespace mercer
