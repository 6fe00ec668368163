#include "tabular/importances.hpp"

#include <algorithm>
#include <numeric>

namespace mercer {
namespace {

// Row i of the pool takes a column's entry from this one.
Index donor(Index i, Index pool) { return (i + 1) % pool; }

// Systematic sampling: each row is drawn in proportion to its size.
Indices drawn_by_size(const Vector& sizes, Index count) {
    const double step = sizes.sum() / as_double(count);
    Indices drawn;
    double reached = 0;
    for (Index i = 0; i < sizes.size(); ++i) {
        reached += sizes[i];
        while (count_of(drawn) < count && (as_double(drawn.size()) + 0.5) * step < reached) {
            drawn.push_back(i);
        }
    }
    return drawn;
}

Index affordable_rows(const TabularState& model, double flops) {
    constexpr double least_rows = 24;
    constexpr double most_rows = 1000;
    double flops_per_row = 1;
    for (const EnsembleMember& member : model.members) {
        const ModelState& leaf = state_of(member.leaves.front());
        flops_per_row += times(2 * model.encoding.columns.size(), leaf.points.size(),
                               leaf.plan->flops_per_entry() + times(2, leaf.n_targets()));
    }
    return static_cast<Index>(std::clamp(flops / flops_per_row, least_rows, most_rows));
}

}  // namespace

// Only a few rows can be predicted for each column, and a rare entry may matter most. So this is
// importance sampling, of the rows whose points the exchange moves furthest.
std::vector<double> permutation_importances(Team& team, const TabularState& model,
                                            const Matrix& positions, double flops) {
    constexpr Index most_in_pool = 4000;
    const std::vector<EncodedFeature>& features = model.encoding.features;
    std::vector<double> shares(model.encoding.columns.size());
    if (model.members.empty()) {
        return shares;
    }
    const Index pool = std::min(positions.cols(), most_in_pool);
    const Index count = std::min(pool, affordable_rows(model, flops));
    const auto reserved =
        team.budget().reserve(times(pool + 4 * count, positions.rows() + 16, sizeof(double)),
                              "The importances", "Fit fewer columns");
    const auto heaviest = std::max_element(
        model.members.begin(), model.members.end(),
        [](const EnsembleMember& a, const EnsembleMember& b) { return a.weight < b.weight; });
    const Matrix points = warped(team, {heaviest->warps.front()}, positions.leftCols(pool));

    Team::Span span(team, "importances");
    for (Index first = 0, end = 0; first < count_of(features); first = end) {
        const Index column = at(features, first).column;
        while (end < count_of(features) && at(features, end).column == column) {
            ++end;
        }
        span.cover(as_double(first) / as_double(features.size()),
                   as_double(first) / as_double(features.size()));
        const auto own = points.middleRows(first, end - first);
        const Vector moves = Vector::NullaryExpr(
            pool, [&](Index i) { return (own.col(i) - own.col(donor(i, pool))).lpNorm<1>(); });
        const Indices drawn = drawn_by_size(moves, count);
        const Index m = count_of(drawn);
        if (m == 0) {
            continue;
        }
        Matrix rows = positions(Eigen::indexing::all, drawn).replicate(1, 2);
        for (Index k = 0; k < m; ++k) {
            rows.col(k).segment(first, end - first) =
                positions.col(donor(at(drawn, k), pool)).segment(first, end - first);
        }
        const Matrix values = model.evaluate(team, rows);
        const Vector changes = (values.topRows(m) - values.bottomRows(m)).rowwise().squaredNorm();
        at(shares, column) = moves.sum() * changes.cwiseQuotient(moves(drawn)).mean();
    }
    span.finish();
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) {
        share = total > 0 ? share / total : 0;
    }
    return shares;
}

}  // namespace mercer
