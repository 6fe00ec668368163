// What rounding costs a Nystrom fit beyond what its residual or duality gap can show.
//
// Those certify the fit on the features as they were computed. But the kernel's values have only 16
// digits, so a direction far smaller than k(x, x) is either dropped with a redundant centre, or
// carried by huge coefficients that cancel. Columns in very different units make such directions.
// Each error here is zero for other features than Nystrom's.
#pragma once

#include <functional>

#include "features/feature_state.hpp"

namespace mercer {

// Returns a few combinations of the targets, in units of their `sizes`, whose errors represent
// those of all. With few targets these are the targets themselves. With many they are random
// combinations, which estimate the root mean square error.
Matrix target_probes(const RowVector& sizes);

// The rounding error of a prediction, for the worst column of the whitened features' weights.
double cancellation_error(Team& team, const FeatureState& features, const Matrix& coef);

// A fit that all but interpolates its rows magnifies their rounding between and beyond them.
constexpr double magnification_by_few_rows = 100;

// Bounds the error of the Nystrom approximation of k(c, c) at a dropped centre c.
double dropped_variance(const FeatureState& features);

// What a fit lacks at the dropped centres, from the dual coefficient c of each row of x. For ridge
// regression c is the row's weighted error over alpha. Both members add up over sets of rows.
struct DroppedSums {
    Vector lack;
    double squared_norm = 0;  // of c
};
DroppedSums dropped_sums(Team& team, const FeatureState& features, const Points& x,
                         const Vector& c);

// How much the fit would change at the dropped centres if they were kept, to first order.
double dropped_centers_error(const FeatureState& features, const DroppedSums& sums);

// The sum of both errors, for one function with a convex loss. `sum_of_magnitudes` is that of its
// dual coefficients. `dropped` takes a pass, and is called only if its result may matter.
double loss_rounding_error(Team& team, const FeatureState& features, const Vector& coef,
                           double sum_of_magnitudes, const std::function<DroppedSums()>& dropped);

}  // namespace mercer
