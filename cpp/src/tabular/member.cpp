#include "tabular/member.hpp"

#include "runtime/side_by_side.hpp"

namespace mercer {

Matrix EnsembleMember::evaluate(Team& team, const Eigen::Ref<const Matrix>& positions) const {
    const Matrix points = warped(team, warps, positions);
    std::vector<Indices> rows(leaves.size());
    for (Index i = 0; i < points.cols(); ++i) {
        at(rows, partition.leaf_of(points.col(i).data())).push_back(i);
    }
    const Indices occupied =
        indices_where(count_of(rows), [&](Index leaf) { return !at(rows, leaf).empty(); });
    const ModelState& first = state_of(leaves.front());
    const double flops = times(points.cols(), first.points.size(), first.plan->flops_per_entry());
    Matrix values(points.cols(), first.n_targets());
    side_by_side(team, count_of(occupied), flops / as_double(occupied.size()), 0,
                 [&](Team& own, Index task) {
                     const Indices& chosen = at(rows, at(occupied, task));
                     Matrix some(count_of(chosen), values.cols());
                     state_of(at(leaves, at(occupied, task)))
                         .evaluate(own, Points(view(points).transposed()).subset(chosen),
                                   {writable(some)});
                     values(chosen, Eigen::indexing::all) = some;
                 });
    return values;
}

}  // namespace mercer
