#include "engines/features/nystrom_rounding.hpp"

#include <algorithm>
#include <cmath>

#include "engines/features/feature_rows.hpp"
#include "runtime/random.hpp"

namespace mercer {

Matrix target_probes(const RowVector& sizes) {
    constexpr Index most_probes = 4;
    const Index targets = sizes.size();
    Matrix probes = Matrix::Identity(targets, std::min(targets, most_probes));
    if (targets > most_probes) {
        Random(0, 0).normals(probes.size(), probes.data());
        probes /= std::sqrt(as_double(targets));
    }
    const RowVector inverses = (sizes.array() > 0).select(sizes.cwiseInverse(), 0.0);
    return inverses.asDiagonal() * probes;
}

// Each term c_j k(x, x_j) is rounded, and is at most c_j sqrt(k(x, x) k(x_j, x_j)).
double cancellation_error(Team& team, const FeatureState& features, const Matrix& coef) {
    if (!features.factor) {
        return 0;
    }
    const Vector roots = features.kept_diagonal.cwiseSqrt();
    const Matrix terms = roots.asDiagonal() * whiten(team, features, Inverse::of_transposed, coef);
    return machine_epsilon * std::sqrt(features.kept_diagonal.mean()) *
           terms.colwise().stableNorm().maxCoeff();
}

double dropped_variance(const FeatureState& features) {
    return features.factor ? features.dropped_share * features.kept_diagonal.mean() : 0;
}

// The optimal function is sum_i c_i k(., x_i), projected on the span of the centres. At a centre
// the projection changes nothing, so what it takes away at a dropped one is what the fit lacks
// there.
DroppedSums dropped_sums(Team& team, const FeatureState& features, const Points& x,
                         const Vector& c) {
    if (!features.dropped) {
        return {};
    }
    const FeatureState& dropped = *features.dropped;
    const Matrix whole = weights_of_expansion(team, {dropped, x}, c);
    Matrix projected(dropped.width, 1);
    multiply_features(team, features, dropped.centers,
                      whiten(team, features, Inverse::of_transposed,
                             weights_of_expansion(team, {features, x}, c)),
                      {writable(projected)});
    return {whole - projected, c.squaredNorm()};
}

double dropped_centers_error(const FeatureState& features, const DroppedSums& sums) {
    if (sums.lack.size() == 0) {
        return 0;
    }
    // A direction that rounding erased from the kernel's values may leave no trace in either sum.
    const double unseen =
        machine_epsilon * features.kept_diagonal.mean() * std::sqrt(sums.squared_norm);
    // New points may lie further from the kept centres than any dropped one does.
    constexpr double margin = 10;
    return margin * sums.lack.cwiseAbs().maxCoeff() + unseen;
}

double loss_rounding_error(Team& team, const FeatureState& features, const Vector& coef,
                           double sum_of_magnitudes, const std::function<DroppedSums()>& dropped) {
    const bool dropped_matter =
        dropped_variance(features) * sum_of_magnitudes > most_rounding_error;
    return cancellation_error(team, features, coef) +
           (dropped_matter ? dropped_centers_error(features, dropped()) : 0);
}

}  // namespace mercer
