// Random and exact feature maps. This file shares a map's columns among the terms of a kernel.
//
// A term with an exact map takes the columns that it needs. The stationary terms are sampled as one
// mixture, and each other term by itself, since its magnitude is unknown. These sampled groups
// share the remaining columns evenly.
#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "features/drawn_features.hpp"
#include "features/maps.hpp"
#include "features/monomials.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

constexpr Index most_components = std::numeric_limits<int>::max();

struct Terms {
    std::vector<Term> exact;
    std::vector<std::vector<Term>> sampled{1};  // the first group is the stationary one
    double most_factors = 0;

    void add(const KernelNode& kernel, double outer_scale, Sampling sampling) {
        const Term term = unscaled(kernel);
        const KernelNode& node = *term.node;
        const double scale = outer_scale * term.scale;
        if (node.is_sum()) {
            add(*node.left, scale, sampling);
            add(*node.right, scale, sampling);
        } else if (Monomials::suits(node)) {
            exact.push_back({&node, scale});
        } else {
            const LeafCounts leaves(node, sampling);
            const bool stationary = leaves.factors == 0 && leaves.stationary > 0;
            (stationary ? sampled.front() : sampled.emplace_back()).push_back({&node, scale});
            most_factors = std::max(most_factors, leaves.factors);
        }
    }
};

template <class T>
using DrawnGroups = std::shared_ptr<const std::vector<DrawnFeatures<T>>>;
using ExactGroups = std::shared_ptr<const std::vector<Monomials>>;

template <class T>
DrawnGroups<T> packed_draws(Team& team, const std::vector<Draws>& draws) {
    const auto drawn = std::make_shared<std::vector<DrawnFeatures<T>>>();
    for (const Draws& group : draws) {
        drawn->emplace_back(team, group);
    }
    return drawn;
}

auto gradient_of(const DrawnGroups<double>& drawn, const ExactGroups& exact) {
    return [drawn, exact](const ConstView& x, const Matrix& weights, Targets targets, double* out) {
        Index first = 0;
        const auto add = [&](const auto& part) {
            part.add_gradient(x, weights.middleRows(first, part.width()), targets, out);
            first += part.width();
        };
        std::for_each(drawn->begin(), drawn->end(), add);
        std::for_each(exact->begin(), exact->end(), add);
    };
}

template <class T>
StoreFeatures<T> side_by_side(const DrawnGroups<T>& drawn, const ExactGroups& exact, bool spare) {
    return [drawn, exact, spare](Team& team, const Points& points, T* out, Index stride) {
        const Points gathered = points.gathered();
        const ConstView& x = gathered.coordinates();
        for (const DrawnFeatures<T>& part : *drawn) {
            part.store(team, x, out, stride);
            out += part.width();
        }
        for (const Monomials& part : *exact) {
            part.store(x, out, stride);
            out += part.width();
        }
        for (Index i = 0; spare && i < x.rows; ++i) {
            out[i * stride] = 0;
        }
    };
}

double count_monomials(const KernelNode& kernel, Index dimension) {
    const KernelNode& node = *unscaled(kernel).node;
    if (node.is_sum()) {
        return count_monomials(*node.left, dimension) + count_monomials(*node.right, dimension);
    }
    const bool exact =
        Monomials::suits(node) && Monomials::degree_of(node) <= Monomials::highest_degree;
    return exact ? Monomials::count(node, dimension) : std::numeric_limits<double>::infinity();
}

FeatureMap make_map(Team& team, FeatureState::Kind kind, const Plan& plan,
                    const FeatureOptions& options) {
    const Index m = options.n_components;
    const Index dimension = plan->dimension();
    require(plan->kernel() != nullptr, "this kernel has no random features; use Nystrom's");
    require(m > 0 && m <= most_components, "n_components must be at least 1 and below 2^31, got ",
            m);
    Terms terms;
    terms.add(node_of(*plan->kernel()), 1, options.sampling);
    if (terms.sampled.front().empty()) {
        terms.sampled.erase(terms.sampled.begin());
    }
    FeatureState state(kind, plan);
    state.options = options;

    double exact_width = 0;
    for (const Term& term : terms.exact) {
        exact_width += Monomials::count(*term.node, dimension);
    }
    const Index groups = count_of(terms.sampled);
    require(exact_width <= most_components, "the polynomial has ", exact_width,
            " features, but the limit is 2^31. Lower the degree, or use Nystrom's features");
    const Index least = static_cast<Index>(exact_width) + 2 * groups - (groups > 0 ? 1 : 0);
    require(m >= least, "n_components is ", m, ", but this kernel needs at least ", least,
            ": its linear and polynomial terms take ", exact_width, " columns");
    const Index random_width = groups == 0 ? 0 : m - static_cast<Index>(exact_width);
    // Each direction is kept in both precisions, and once more while it is drawn.
    state.bytes =
        times(random_width, dimension + 1, 20, terms.most_factors + 0.5) + 64 * exact_width;
    team.budget().require(state.bytes, "The feature map",
                          groups == 0 ? "Lower the degree" : "Lower n_components");

    // One column stays zero if using it would split a cosine from its sine, which would spoil the
    // exact diagonal.
    const bool spare = m % 2 == 0 && random_width % 2 == 1 && random_width > 2 * groups;
    std::vector<Draws> draws;
    for (Index group = 0, left = random_width - (spare ? 1 : 0); group < groups; ++group) {
        const Index width = group + 1 == groups ? left : (left + 1) / (groups - group) / 2 * 2;
        draws.push_back(draw_features(team, at(terms.sampled, group), dimension, width, options,
                                      static_cast<std::uint64_t>(group) + 1));
        left -= width;
    }
    const auto exact = std::make_shared<std::vector<Monomials>>();
    for (const Term& term : terms.exact) {
        exact->emplace_back(*term.node, dimension, term.scale);
    }

    state.width = state.n_components = state.rank = random_width + static_cast<Index>(exact_width);
    // A sparse entry reads its coordinates of the directions from memory.
    const std::optional<double> nonzeros = plan->shape().nonzeros;
    const double depth = nonzeros ? 8 * *nonzeros : as_double(dimension);
    state.flops_per_entry = groups == 0 ? 60 : 45 + depth + terms.most_factors * (2 * depth + 60);
    const DrawnGroups<double> drawn = packed_draws<double>(team, draws);
    state.add_gradient = gradient_of(drawn, exact);
    std::get<0>(state.store) = side_by_side<double>(drawn, exact, spare);
    if (!plan->calls_back()) {
        std::get<1>(state.store) =
            side_by_side<float>(packed_draws<float>(team, draws), exact, spare);
    }
    return share(std::move(state));
}

}  // namespace

FeatureMap random_features(Team& team, const Plan& plan, const FeatureOptions& options) {
    return make_map(team, FeatureState::Kind::random, plan_for_features(plan, options), options);
}

double exact_feature_count(const KernelPlan& plan) {
    return plan.kernel() == nullptr ? std::numeric_limits<double>::infinity()
                                    : count_monomials(node_of(*plan.kernel()), plan.dimension());
}

FeatureMap exact_features(Team& team, const Plan& plan) {
    FeatureOptions options;
    options.n_components = most_components;
    return make_map(team, FeatureState::Kind::exact, plan->in(Precision::float64), options);
}

}  // namespace mercer
