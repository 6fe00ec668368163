// Nystrom features: phi(x) = L^-1 k(C, x) for centres C, where L L' = k(C, C). The centres are the
// caller's, or are chosen uniformly or by randomly pivoted Cholesky.
#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "features/maps.hpp"
#include "kernels/finest_scale.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/pivoted_cholesky.hpp"
#include "mercer/errors.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

Budget::Reservation reserve_map(Team& team, const KernelPlan& plan, Index pivoted_rows,
                                Index centers) {
    return team.budget().reserve(
        PivotedCholesky::bytes(pivoted_rows, centers) + nystrom_bytes(plan, centers),
        text("A Nystrom map with ", centers, " centres"), "Lower n_components");
}

// The kernel between the centres is in double even under single precision. But whitening divides
// the rounding of each feature by the root of its pivot, so a tiny pivot needs double throughout.
// Dropping its centre instead would change the model away from the other centres.
bool pivots_suit_single(const FeatureState& state) {
    return state.factor && state.factor->size() > 0 &&
           (state.factor->diagonal().array().square() >=
            single_epsilon * state.kept_diagonal.array())
               .all();
}

// Makes the raw features the kernel against these centres.
void use_centers(Team& making, const Points& centers, FeatureState& state) {
    state.width = centers.size();
    const Plan in_double = state.plan->in(Precision::float64);
    state.flops_per_entry = in_double->flops_per_entry();
    std::get<0>(state.store) = [source = Source(in_double->source(&making, centers))](
                                   Team& team, const Points& x, double* out, Index stride) {
        source->store_rows(team, x, row_major(out, stride));
    };
    if (state.plan->has_single_precision()) {
        const auto packed = std::make_shared<const PointSet<float>>(
            state.plan->in_single_precision(making, centers));
        std::get<1>(state.store) = [packed](Team& team, const Points& x, float* out, Index stride) {
            packed->store_rows(team, x, row_major(out, stride));
        };
    }
}

// Completes a map that has its centres, those kept with their diagonal, and the factor. `dropped`
// is a sample of the points that pivoting found redundant, if those are known.
FeatureMap finish_map(Team& team, FeatureState state, const std::optional<Points>& dropped) {
    state.rank = count_of(state.kept);
    const Plan in_double = state.plan->in(Precision::float64);
    if (state.plan->is_single() && !pivots_suit_single(state)) {
        state.plan = in_double;
    }
    state.spans_kernel = as_double(state.rank) >= exact_feature_count(*state.plan);
    if (state.rank > 0 && state.rank < state.n_components && !state.spans_kernel &&
        (!dropped || dropped->size() > 0)) {
        state.dropped_share = least_pivot_share(in_double->precision(), state.n_components);
        if (dropped) {
            FeatureState raw(FeatureState::Kind::nystrom, state.plan);
            raw.centers = *dropped;
            use_centers(team, raw.centers, raw);
            state.dropped = std::make_shared<const FeatureState>(std::move(raw));
        }
    }
    if (state.kept.empty()) {  // The kernel is zero at every centre, and so is this one feature.
        state.kept = {0};
        state.kept_diagonal.setZero(1);
        state.factor = Triangle<double>::with_capacity(1);
        state.factor->grow(1);
    }
    state.bytes = nystrom_bytes(*state.plan, state.centers.size());
    state.options.n_components = state.n_components;
    use_centers(team, state.centers.subset(state.kept), state);
    return share(std::move(state));
}

// Cholesky without pivoting is several times faster, and serves if pivoting would have dropped no
// centre. Its pivots do not show that. The trace of the inverse, scaled to a unit diagonal, does
// bound the least eigenvalue, and is estimated from random probes (Hutchinson's estimator).
std::optional<Triangle<double>> factor_in_order(Team& team, const GramMatrix& gram,
                                                const MatrixEntries& entries) {
    const Index m = gram.size();
    Triangle<double> factor = gram.triangle<double>(team);
    try {
        cholesky(team, factor);
    } catch (const SingularError&) {
        return std::nullopt;
    }
    constexpr Index probes = 8;
    Random random(0, 0);
    const Matrix scaled = Matrix::NullaryExpr(m, probes, [&](Index i, Index) {
        return std::sqrt(entries.diagonal[i]) * random.normal();
    });
    const double inverse_trace =
        solve(team, factor, Inverse::of_factor, scaled).squaredNorm() / probes;
    return inverse_trace * least_pivot_share(entries.precision, m) < 0.1
               ? std::optional(std::move(factor))
               : std::nullopt;
}

void factor_centers(Team& team, FeatureState& state) {
    const Index count = state.centers.size();
    const Source gram = state.plan->in(Precision::float64)->source(&team, state.centers);
    const MatrixEntries entries = gram->entries(team);
    state.n_components = count;
    state.kept = first_indices(count);
    state.factor = factor_in_order(team, *gram, entries);
    if (!state.factor) {
        // Pivots are drawn by their residual relative to the diagonal, so that a large row's
        // rounding error does not outweigh a small row.
        const Vector importance =
            (entries.diagonal.array() > 1e-300).select(entries.diagonal.cwiseInverse(), 0.0);
        PivotedCholesky pivoted(entries, importance, count, 0);
        pivoted.extend(team, count);
        state.kept = pivoted.pivots();
        state.factor = std::move(pivoted.factor());
    }
    state.kept_diagonal = entries.diagonal(state.kept);
}

// A few of the points other than `kept`, among those of positive weight if there are `weights`.
// Copies of a kept point are left out, since dropping one loses nothing.
Points sample_of_others(const Points& points, const Indices& kept, Vector weights = {}) {
    constexpr Index most_rows = 48;
    if (weights.size() == 0) {
        weights.setOnes(points.size());
    }
    weights(kept).setZero();
    const Indices others = positive_rows(view(weights));
    Indices chosen;
    for (const Index k : Random(0, 0).subset(count_of(others), 8 * most_rows)) {
        const auto is_copy = [&](Index row) { return points.same(row, at(others, k)); };
        if (count_of(chosen) < most_rows && std::none_of(kept.begin(), kept.end(), is_copy)) {
            chosen.push_back(at(others, k));
        }
    }
    return points.subset(chosen).gathered();
}

Indices uniform_rows(Index rows, const Vector& allowed, const FeatureOptions& options) {
    const Indices candidates = positive_rows(view(allowed));
    const Index count = candidates.empty() ? rows : count_of(candidates);
    Indices chosen = count <= options.n_components
                         ? first_indices(count)
                         : Random(options.seed, 0).subset(count, options.n_components);
    for (Index& row : chosen) {
        row = candidates.empty() ? row : at(candidates, row);
    }
    return chosen;
}

}  // namespace

FeatureMap nystrom(Team& team, const Plan& plan, const Points& x, const ConstView* weights,
                   const FeatureOptions& options) {
    require(options.n_components > 0, "n_components must be at least 1, got ",
            options.n_components);
    FeatureState state(FeatureState::Kind::nystrom, plan_for_features(plan, options));
    state.options = options;
    const Index m = std::min(x.size(), options.n_components);
    const bool uniform = options.centers == Centers::uniform;
    const auto reserved = reserve_map(team, *plan, uniform ? m : x.size(), m);
    plan->check(x, "X");

    Vector allowed;
    if (weights != nullptr) {
        require_weights(*weights, x.size());
        allowed = (to_matrix(*weights).array() > 0).cast<double>();
    }
    Points dropped;
    if (uniform) {
        state.center_indices = uniform_rows(x.size(), allowed, options);
        state.centers = x.subset(state.center_indices).gathered();
        factor_centers(team, state);
        dropped = sample_of_others(state.centers, state.kept);
    } else {
        const Plan in_double = plan->in(Precision::float64);
        const MatrixEntries entries = in_double->entries(team, x);
        PivotedCholesky pivoted(entries, allowed, m, options.seed);
        pivoted.extend(team, m);
        state.center_indices = pivoted.pivots().empty() ? Indices{0} : pivoted.pivots();
        state.centers = x.subset(state.center_indices).gathered();
        state.n_components = m;
        state.kept = first_indices(count_of(pivoted.pivots()));
        state.kept_diagonal = entries.diagonal(pivoted.pivots());
        state.factor = std::move(pivoted.factor());
        dropped = sample_of_others(x, pivoted.pivots(), allowed);
    }
    return finish_map(team, std::move(state), dropped);
}

FeatureMap nystrom_at(Team& team, const Plan& plan, const Points& centers) {
    FeatureState state(FeatureState::Kind::nystrom, plan->suited_to(centers));
    const auto reserved = reserve_map(team, *state.plan, centers.size(), centers.size());
    plan->check(centers, "centers");
    state.centers = centers.subset(first_indices(centers.size())).gathered();
    factor_centers(team, state);
    const Points dropped = sample_of_others(state.centers, state.kept);
    return finish_map(team, std::move(state), dropped);
}

FeatureMap assemble_nystrom(Team& team, const Plan& plan, const Points& kept, const Indices& rows,
                            const ConstView& factor, Index n_components) {
    const Index m = kept.size();
    require_data(factor, "the factor");
    require(factor.rows == m && factor.cols == m && count_of(rows) == m && m <= n_components,
            "the factor does not match the centres");
    for (Index i = 0; i < m; ++i) {
        require_positive(entry(factor, i, i), "the factor's diagonal");
    }
    FeatureState state(FeatureState::Kind::nystrom, plan->suited_to(kept));
    const auto reserved = reserve_map(team, *state.plan, m, m);
    plan->check(kept, "centers");

    // The centres are listed by their rows, which is the order that a model on them will have.
    const Indices order = sorting_order(rows);
    state.centers = kept.subset(order).gathered();
    state.center_indices = picked(rows, order);
    state.kept = sorting_order(order);
    state.n_components = n_components;
    state.factor.emplace(m).fill(
        team, {"copying", 0},
        [&](Index row, Index height, Index col, Index width, Panels<double> tile) {
            pack(subview(factor, row, col, height, width), tile);
        });
    state.kept_diagonal = state.factor->squared_row_norms();
    return finish_map(team, std::move(state), std::nullopt);
}

bool may_have_lost_a_column(Team& team, const FeatureState& features) {
    const Kernel* const kernel = features.plan->kernel();
    const Index count = features.centers.size();
    if (kernel == nullptr || features.rank == 0 || features.rank >= count ||
        features.spans_kernel) {
        return false;
    }
    const double rounding = least_pivot_share(Precision::float64, count) *
                            features.plan->diagonal(team, features.centers).mean();
    return finest_scale(node_of(*kernel),
                        column_moments(team, features.centers.coordinates(), nullptr)) < rounding;
}

}  // namespace mercer
