#include "tabular/fit_member.hpp"

#include <algorithm>
#include <utility>

#include "engines/exact/engine.hpp"
#include "engines/exact/preconditioners.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/inverse.hpp"
#include "runtime/side_by_side.hpp"

namespace mercer {
namespace {

constexpr double bytes_per_model = 4000;  // A Model takes so much beside its rows.

// Even the heaviest row keeps enough noise for the system to be factored.
double alpha_for(const LearntKernel& learnt, const Vector& weights, const Plan& plan, Team& team,
                 const Points& x) {
    return std::max(learnt.noise,
                    1e-9 * weights.maxCoeff() * plan->diagonal(team, x.range(0, 1))[0]);
}

// Fits the rows, whose last `judged` are held-out ones, and stores the leave-one-out values of
// those. With A u = S y, a row's error without its own target is u_i / (s_i (A^-1)_ii). The
// diagonal's last entries need only the factor's last rows, so they cost little beside the fit.
Model fit_leaf(Team& team, const Plan& plan, const Points& all, const MemberData& data,
               double alpha, const Indices& rows, Index judged, Matrix& held_out) {
    const Index n = count_of(rows);
    const auto reserved = reserve_factor(
        team, *plan, all.subset(rows),
        Triangle<double>::bytes(n) + times(n, 200 + 4 * data.targets.cols(), sizeof(double)),
        "Lower effort");
    RidgeProblem problem;
    problem.root_weights = data.rows.weights(rows).cwiseSqrt();
    problem.targets = data.targets(rows, Eigen::indexing::all);
    problem.alpha = alpha;
    const Source source = plan->source(&team, all.subset(rows).gathered());
    Triangle<double> factor = system_triangle<double>(team, *source, problem);
    cholesky(team, factor);
    const Matrix u = solve(team, factor, Inverse::of_matrix, problem.scaled(problem.targets));
    const Vector diagonal = judged > 0 ? inverse_diagonal(team, factor, n - judged) : Vector();
    for (Index k = 0, i = n - judged; i < n; ++k, ++i) {
        held_out.row(at(rows, i) - data.rows.first_held_out()) =
            problem.targets.row(i) - u.row(i) / (problem.root_weights[i] * diagonal[k]);
    }
    RidgeSolution solution = RidgeSolution::zero(u.cols());
    solution.dual_coef = problem.scaled(u);
    return share(expansion_over(source, std::move(solution)).model);
}

// Rows at one point are one row, with their total weight and their mean target.
Model fit_point(Team& team, const Plan& plan, const Points& all, const MemberData& data,
                double alpha, const Indices& rows, Matrix& held_out) {
    const Points point = all.subset({rows.front()}).gathered();
    const double prior_variance = plan->diagonal(team, point)[0];
    double weight = alpha / prior_variance;
    RowVector sum = RowVector::Zero(data.targets.cols());
    for (const Index row : rows) {
        weight += data.rows.weights[row];
        sum += data.rows.weights[row] * data.targets.row(row);
    }
    for (const Index row : rows) {
        if (const double own = data.rows.weights[row]; row >= data.rows.first_held_out()) {
            held_out.row(row - data.rows.first_held_out()) =
                (sum - own * data.targets.row(row)) / (weight - own);
        }
    }
    RidgeSolution solution = RidgeSolution::zero(sum.size());
    solution.dual_coef = sum / (weight * prior_variance);
    return share(expansion_over(plan->source(&team, point), std::move(solution)).model);
}

}  // namespace

FittedMember fit_member(Team& team, const LearntKernel& learnt, const MemberData& data,
                        Index most_rows) {
    const Index n = data.rows.size();
    const Matrix points = warped(team, learnt.warps, data.positions);
    const Points all(view(points).transposed());
    const Plan plan = compiled_plan(learnt.kernel, all.shape());
    // A leaf also takes the nearest rows outside it, so that it predicts well at its faces.
    const double margin = n > most_rows ? 0.4 : 0;
    const auto most_own = static_cast<Index>(as_double(most_rows) / (1 + margin));
    team.budget()
        .reserve(
            (1 + margin) * (plan->source_bytes(n) +
                            times(n, points.rows() + 2 * data.targets.cols(), sizeof(double))) +
                times(2 * ceil_div(n, most_own), plan->source_bytes(1) + bytes_per_model),
            "Keeping the members", "Fit fewer rows")
        .keep();
    const auto reserved = team.budget().reserve(times(n, points.rows() + 8, sizeof(double)),
                                                "Fitting a member", "Fit fewer rows");
    PartitionedRows parts = partition_rows(team, points, most_own, margin);
    FittedMember fitted{
        {learnt.warps, std::move(parts.partition), std::vector<Model>(parts.leaves.size())},
        Matrix::Zero(data.rows.held_out, data.targets.cols())};
    const double alpha = alpha_for(learnt, data.rows.weights, plan, team, all);
    const Index size = std::min(n, most_rows);
    side_by_side(
        team, count_of(parts.leaves), times(size, size, size) / 3,
        2 * Triangle<double>::bytes(size) + plan->source_bytes(size), [&](Team& own, Index k) {
            const LeafRows& leaf = at(parts.leaves, k);
            // Only a leaf whose rows are all at one point can be left too large.
            if (count_of(leaf.own) > most_own) {
                at(fitted.member.leaves, k) =
                    fit_point(own, plan, all, data, alpha, leaf.own, fitted.held_out);
                return;
            }
            Indices rows = leaf.margin;
            std::sort(rows.begin(), rows.end());
            rows.insert(rows.end(), leaf.own.begin(), leaf.own.end());
            const Index judged = leaf.own.end() - std::lower_bound(leaf.own.begin(), leaf.own.end(),
                                                                   data.rows.first_held_out());
            at(fitted.member.leaves, k) =
                fit_leaf(own, plan, all, data, alpha, rows, judged, fitted.held_out);
        });
    return fitted;
}

}  // namespace mercer
