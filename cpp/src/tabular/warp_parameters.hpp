// The parameters of a Warp as one vector for an optimiser, with their prior and their chain rule.
#pragma once

#include "runtime/random.hpp"
#include "tabular/fit_encoding.hpp"
#include "tabular/recipes.hpp"
#include "tabular/warp.hpp"

namespace mercer {

// A feature's scale is the product of a shared factor, its column's, and its own. Each segment's
// rise has a factor too. The vector has the logarithms of those, and then the directions.
class WarpParameters {
  public:
    WarpParameters(const TermRecipe& recipe, const EncodedRows& rows);

    [[nodiscard]] Index size() const { return first_direction_ + features_ * directions_; }
    [[nodiscard]] Vector start(Random& random) const;
    // These are the prior's standard deviations about zero, which are zero for what is not learnt.
    [[nodiscard]] Vector prior_spreads() const;
    // An optimiser's steps should be in proportion to these.
    [[nodiscard]] Vector step_sizes() const;

    [[nodiscard]] Warp warp_at(const Eigen::Ref<const Vector>& parameters) const;

    // Returns the derivatives by the parameters, from those by some points that the warp gave.
    [[nodiscard]] Vector pull_back(const Warp& warp, const Eigen::Ref<const Vector>& parameters,
                                   const Matrix& positions, const Eigen::Ref<const Matrix>& points,
                                   const Matrix& by_points) const;

  private:
    // The first two parameters scale the whole point, and its part that is not along the
    // directions.
    static constexpr Index whole_scale = 0;
    static constexpr Index axes_scale = 1;
    static constexpr Index first_column = 2;

    TermRecipe recipe_;
    Index features_;
    Index directions_;
    Indices column_of_;
    std::vector<Vector> rises_;  // They are those of each feature's function at the start.
    Index first_feature_;
    Indices first_rise_;
    Index first_direction_;
};

}  // namespace mercer
