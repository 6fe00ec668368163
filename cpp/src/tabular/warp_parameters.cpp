#include "tabular/warp_parameters.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/median.hpp"
#include "linalg/tall_products.hpp"

namespace mercer {
namespace {

// The share of the rows at each knot, where a row between two is split between them.
Vector knot_masses(const EncodedRows& rows, Index f) {
    constexpr Index most_rows = 20'000;
    const Index segments = at(rows.encoding.features, f).segments();
    const Index count = std::min(rows.positions.cols(), most_rows);
    Vector masses = Vector::Constant(segments + 1, 1e-3);
    for (Index i = 0; i < count; ++i) {
        const double position = rows.positions(f, i);
        const Index j = std::min(static_cast<Index>(position), segments - 1);
        masses[j] += as_double(j + 1) - position;
        masses[j + 1] += position - as_double(j);
    }
    return masses / masses.sum();
}

Vector mid_ranks(const Vector& masses) {
    Vector ranks(masses.size());
    double below = 0;
    for (Index j = 0; j < masses.size(); below += masses[j++]) {
        ranks[j] = below + masses[j] / 2;
    }
    return ranks;
}

// They are linear within a few robust deviations of the middle, and logarithmic beyond.
Vector standard_scores(const Vector& knots) {
    constexpr double linear_reach = 4;
    const Vector scaled = knots / power_of_two_near(knots.cwiseAbs().maxCoeff());
    const Vector offsets = scaled.array() - median(scaled);
    const double spread = std::max(1.5 * median(offsets.cwiseAbs()), 1e-300);
    return (offsets / spread).unaryExpr([](double score) {
        const double size = std::abs(score);
        return size < linear_reach
                   ? score
                   : std::copysign(linear_reach + std::log1p(size - linear_reach), score);
    });
}

Vector first_rises(const TermRecipe& recipe, const EncodedRows& rows, Index f) {
    const Vector masses = knot_masses(rows, f);
    const Vector values = recipe.start == TermRecipe::Start::ranks
                              ? mid_ranks(masses)
                              : standard_scores(at(rows.encoding.features, f).knots);
    const Index segments = values.size() - 1;
    const double spread =
        std::sqrt(masses.dot((values.array() - masses.dot(values)).square().matrix()));
    // A rare indicator is not blown up to a unit variance.
    const double unit = std::max(spread, (values[segments] - values[0]) / (segments == 1 ? 2 : 30));
    return (values.tail(segments) - values.head(segments)) / unit;
}

}  // namespace

WarpParameters::WarpParameters(const TermRecipe& recipe, const EncodedRows& rows)
    : recipe_(recipe),
      features_(rows.encoding.size()),
      directions_(features_ > 1 ? std::min(recipe.directions, features_) : 0),
      first_feature_(first_column + count_of(rows.encoding.columns)),
      first_direction_(first_feature_ + features_) {
    const double count = as_double(features_);
    // Typical rows start about one length scale apart.
    const double scale = 1 / (recipe.manhattan() ? count : std::sqrt(2 * count));
    for (Index f = 0; f < features_; ++f) {
        column_of_.push_back(at(rows.encoding.features, f).column);
        rises_.emplace_back(scale * first_rises(recipe, rows, f));
        first_rise_.push_back(first_direction_);
        first_direction_ += rises_.back().size();
    }
}

Vector WarpParameters::start(Random& random) const {
    Vector parameters = Vector::Zero(size());
    // At zero the directions would have no gradient.
    random.normals(features_ * directions_, parameters.data() + first_direction_);
    parameters.tail(features_ * directions_) *= 0.3 / std::sqrt(as_double(features_));
    return parameters;
}

Vector WarpParameters::prior_spreads() const {
    Vector spreads(size());
    spreads[whole_scale] = 10;
    spreads[axes_scale] = directions_ > 0 ? 3 : 0;
    spreads.segment(first_column, first_feature_ - first_column).setConstant(1);
    spreads.segment(first_feature_, features_).setConstant(0.7);
    for (Index f = 0; f < features_; ++f) {
        const Index segments = at(rises_, f).size();
        spreads.segment(at(first_rise_, f), segments)
            .setConstant(segments > 1 ? recipe_.bending : 0);
    }
    spreads.tail(features_ * directions_).setConstant(0.7 / std::sqrt(as_double(features_)));
    return spreads;
}

Vector WarpParameters::step_sizes() const {
    Vector sizes = Vector::Ones(size());
    sizes.segment(first_column, first_feature_ + features_ - first_column).setConstant(0.7);
    sizes.tail(features_ * directions_).setConstant(1 / std::sqrt(as_double(features_)));
    return sizes;
}

Warp WarpParameters::warp_at(const Eigen::Ref<const Vector>& parameters) const {
    Warp warp{first_indices(features_), {}, {}};
    const double shared = parameters[whole_scale] + parameters[axes_scale];
    for (Index f = 0; f < features_; ++f) {
        const Vector& rises = at(rises_, f);
        const double scale =
            shared + parameters[first_column + at(column_of_, f)] + parameters[first_feature_ + f];
        Vector& values = warp.values.emplace_back(Vector::Zero(rises.size() + 1));
        for (Index j = 0; j < rises.size(); ++j) {
            values[j + 1] =
                values[j] + rises[j] * std::exp(scale + parameters[at(first_rise_, f) + j]);
        }
    }
    warp.directions =
        Eigen::Map<const Matrix>(parameters.data() + first_direction_, features_, directions_) *
        std::exp(-parameters[axes_scale]);
    return warp;
}

Vector WarpParameters::pull_back(const Warp& warp, const Eigen::Ref<const Vector>& parameters,
                                 const Matrix& positions, const Eigen::Ref<const Matrix>& points,
                                 const Matrix& by_points) const {
    Vector gradient = Vector::Zero(size());
    const auto values = points.topRows(features_);
    const Matrix by_projections = by_points.bottomRows(directions_);
    Matrix by_values = by_points.topRows(features_);
    gradient[axes_scale] = by_values.cwiseProduct(values).sum();
    if (directions_ > 0) {
        const auto& kernels = microkernels<double>();
        const Matrix transposed = by_projections.transpose() * std::exp(-parameters[axes_scale]);
        kernels.multiply_transposed(directions_, features_,
                                    row_major(warp.directions.data(), features_), points.cols(),
                                    read(by_projections), write(by_values), nullptr);
        kernels.multiply_transposed(
            points.cols(), features_, row_major(points.data(), points.outerStride()), directions_,
            read(transposed), {&gradient[first_direction_], features_}, nullptr);
    }
    for (Index f = 0; f < features_; ++f) {
        const Vector& knots = at(warp.values, f);
        const Index segments = knots.size() - 1;
        Vector by_knots = Vector::Zero(segments + 1);
        for (Index i = 0; i < positions.cols(); ++i) {
            const Index j = std::min(static_cast<Index>(positions(f, i)), segments - 1);
            by_knots[j] += by_values(f, i) * (as_double(j + 1) - positions(f, i));
            by_knots[j + 1] += by_values(f, i) * (positions(f, i) - as_double(j));
        }
        // A rise lifts all the knots after it.
        double after = 0;
        for (Index j = segments - 1; j >= 0; --j) {
            after += by_knots[j + 1];
            gradient[at(first_rise_, f) + j] = after * (knots[j + 1] - knots[j]);
        }
        const double by_scale = gradient.segment(at(first_rise_, f), segments).sum();
        gradient[first_feature_ + f] = by_scale;
        gradient[first_column + at(column_of_, f)] += by_scale;
        gradient[whole_scale] += by_scale;
    }
    return gradient;
}

}  // namespace mercer
