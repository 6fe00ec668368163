#include "tabular/importances.hpp"

#include <algorithm>
#include <numeric>

namespace mercer {

std::vector<double> permutation_importances(Team& team, const TabularState& model,
                                            const Matrix& positions, double flops) {
    constexpr double least_rows = 24;
    constexpr double most_rows = 1000;
    const std::vector<EncodedFeature>& features = model.encoding.features;
    std::vector<double> shares(model.encoding.columns.size());
    double flops_per_row = 1;
    for (const EnsembleMember& member : model.members) {
        const ModelState& cell = state_of(member.cells.front());
        flops_per_row += times(shares.size(), cell.points.size(),
                               cell.plan->flops_per_entry() + times(2, cell.n_targets()));
    }
    const Index count =
        std::min(positions.cols(),
                 static_cast<Index>(std::clamp(flops / flops_per_row, least_rows, most_rows)));
    const auto rows = positions.rightCols(count);

    Team::Span span(team, "importances");
    const Matrix usual = model.evaluate(team, rows);
    for (Index first = 0, end = 0; first < count_of(features); first = end) {
        const Index column = at(features, first).column;
        while (end < count_of(features) && at(features, end).column == column) {
            ++end;
        }
        span.cover(as_double(first) / as_double(features.size()),
                   as_double(first) / as_double(features.size()));
        Matrix shuffled = rows;
        for (Index i = 0; i < count; ++i) {
            shuffled.col(i).segment(first, end - first) =
                rows.col((i + 1) % count).segment(first, end - first);
        }
        at(shares, column) = (model.evaluate(team, shuffled) - usual).squaredNorm();
    }
    span.finish();
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) {
        share = total > 0 ? share / total : 0;
    }
    return shares;
}

}  // namespace mercer
