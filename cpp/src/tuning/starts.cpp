#include "tuning/starts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace mercer {
namespace {

using Scales = SearchSpace::Scales;
using Summand = SearchSpace::Summand;

double log_uniform(Random& random, double low, double high) {
    return low * std::pow(high / low, random.uniform());
}

// A length scale for one column alone, from about the gaps between its values to its whole range.
double column_scale(const SearchSpace& space, const Scales& scales, Index j, double level) {
    const double shortest = 6 / as_double(space.sample().searched().x.size());
    return scales.units[j] * std::min(shortest, 0.5) * std::pow(3 / std::min(shortest, 0.5), level);
}

// Gives the summands variances in proportion to share(), and sets the noise.
template <class Share>
Vector with_variances(Team& team, const SearchSpace& space, Vector point, double noise_ratio,
                      Share share) {
    const TuningSample& sample = space.sample();
    const double signal = sample.variance() / (1 + noise_ratio);
    double offset = 0;  // Summands such as a linear kernel far from the origin add this much.
    std::vector<const Summand*> constants;
    for (const Summand& summand : space.summands) {
        const auto [whole, varying] = space.variance_of(team, summand, point);
        const double wanted = share() * (summand.outermost ? signal : 1);
        if (summand.powers.size() > 0 && whole > 0) {
            const double factor = wanted / (varying > 0 ? varying : whole);
            SearchSpace::scale(summand, factor, point);
            if (summand.outermost && varying == 0) {
                constants.push_back(&summand);
            } else if (summand.outermost) {
                offset += factor * (whole - varying);
            }
        }
    }
    // A constant must be large enough to cancel that offset.
    for (const Summand* const summand : constants) {
        SearchSpace::scale(*summand, 1 + offset / signal, point);
    }
    point[space.noise()] = noise_ratio * signal * sample.weight();
    return space.clipped(point);
}

// The caller's values, apart from those whose units the data shows.
Vector typical_point(const SearchSpace& space, double level) {
    Vector point = space.typical;
    for (const Scales& scales : space.scales) {
        point(scales.parameters) = scales.at_level(level);
    }
    for (const SearchSpace::Period& period : space.periods) {
        point[period.parameter] = period.candidates.front();
    }
    for (const Index k : space.product_weights) {
        point[k] = 1 / space.product_size[k];
    }
    return point;
}

Vector drawn_point(Team& team, const SearchSpace& space, Random& random) {
    Vector point = typical_point(space, 0);
    for (const Scales& scales : space.scales) {
        point(scales.parameters) = scales.at_level(1.15 * random.uniform());
        if (scales.units.size() > 1 && random.uniform() < 0.7) {
            point(scales.parameters) = scales.at_level(0.8 + 0.5 * random.uniform());
            for (const Index j : scales.promising) {
                if (random.uniform() < 2 / as_double(scales.promising.size() + 1)) {
                    point[at(scales.parameters, j)] =
                        column_scale(space, scales, j, random.uniform());
                }
            }
        }
    }
    for (const SearchSpace::Period& period : space.periods) {
        const double skewed = random.uniform() * random.uniform();
        point[period.parameter] =
            at(period.candidates, static_cast<Index>(skewed * as_double(period.candidates.size())));
    }
    const double noise_ratio = log_uniform(random, 1e-6, 1);
    return with_variances(team, space, point, noise_ratio,
                          [&] { return log_uniform(random, 0.02, 1); });
}

void add_noises(Team& team, const SearchSpace& space, const Vector& shape,
                std::initializer_list<double> ratios, std::vector<Vector>& starts) {
    const Vector unit = with_variances(team, space, shape, 0, [] { return 1.0; });
    for (const double ratio : ratios) {
        Vector point = unit;
        point[space.noise()] = ratio * space.sample().variance() * space.sample().weight();
        point = space.clipped(space.is_scalable() ? space.scaled(point, 1 / (1 + ratio)) : point);
        if (starts.empty() || starts.back() != point) {
            starts.push_back(point);
        }
    }
}

bool holds(const Summand& summand, Index k) {
    return k >= summand.first && k < summand.first + summand.powers.size();
}

// Gives each summand in turn something new to explain: the noise, or a slow trend.
void add_new_roles(Team& team, const SearchSpace& space, const Vector& point,
                   std::vector<Vector>& jumps) {
    const double noise = point[space.noise()] / space.sample().weight();
    for (const Summand& summand : space.summands) {
        const auto [whole, variance] = space.variance_of(team, summand, point);
        // An amplitude that is far too large costs only its logarithm, and so falls too slowly.
        if (summand.outermost && whole > 30 * space.sample().variance()) {
            SearchSpace::scale(summand, space.sample().variance() / whole,
                               jumps.emplace_back(point));
        }
        if (!summand.outermost || summand.powers.size() == 0 || !(variance > 0)) {
            continue;
        }
        for (const double level : {0.0, -0.2, 0.25, 0.5, 0.75, 1.0}) {
            for (const double wanted : {noise, std::sqrt(noise * space.sample().variance())}) {
                Vector jump = point;
                bool moved = level == 0;
                for (const Scales& scales : space.scales) {
                    if (holds(summand, scales.parameters.front())) {
                        jump(scales.parameters) = scales.at_level(level);
                        moved = true;
                    }
                }
                SearchSpace::scale(summand, wanted / variance, jump);
                jump[space.noise()] /= 3;
                if (moved) {
                    jumps.push_back(jump);
                }
            }
        }
    }
}

// Two summands may each have taken the part of y that suits the other.
void add_swaps(Team& team, const SearchSpace& space, const Vector& point,
               std::vector<Vector>& jumps) {
    std::vector<std::pair<const Summand*, const Scales*>> terms;
    for (const Summand& summand : space.summands) {
        for (const Scales& scales : space.scales) {
            if (summand.outermost && holds(summand, scales.parameters.front())) {
                terms.emplace_back(&summand, &scales);
                break;
            }
        }
    }
    const auto shortest = [&](const Scales& scales) {
        return point(scales.parameters).cwiseQuotient(scales.at_level(1)).minCoeff();
    };
    for (std::size_t i = 1; i < terms.size(); ++i) {
        const auto [a, a_scales] = terms[i - 1];
        const auto [b, b_scales] = terms[i];
        const double lengths = shortest(*b_scales) / shortest(*a_scales);
        const double variances =
            space.variance_of(team, *b, point).whole / space.variance_of(team, *a, point).whole;
        if (std::isnormal(variances)) {
            Vector& jump = jumps.emplace_back(point);
            jump(a_scales->parameters) *= lengths;
            jump(b_scales->parameters) /= lengths;
            SearchSpace::scale(*a, variances, jump);
            SearchSpace::scale(*b, 1 / variances, jump);
        }
    }
}

// The columns to try: the promising ones, those in use, and those that the gradient asks for.
Indices columns_to_try(const Scales& scales, const Vector& point, const Vector& gradient) {
    if (scales.promising.empty() || scales.promising.size() == scales.parameters.size()) {
        return scales.promising;
    }
    Indices columns(scales.promising.begin(), scales.promising.begin() + 4);
    Vector wanted = -gradient(scales.parameters).array() *
                    (point(scales.parameters).array() / scales.units.array()).square();
    while (columns.size() < scales.promising.size()) {
        wanted(columns).setConstant(-std::numeric_limits<double>::infinity());
        wanted.maxCoeff(&columns.emplace_back());
    }
    return columns;
}

}  // namespace

std::vector<Vector> starts_from_data(Team& team, const SearchSpace& space) {
    std::vector<Vector> starts;
    const std::size_t parts = space.scales.size() + space.periods.size();
    Index levels = 1;
    for (const Scales& scales : space.scales) {
        const double range = scales.at_level(1)[0] / scales.at_level(0)[0];
        levels = std::max(levels, std::min<Index>(2 + std::lround(std::log(range) / 1.1), 10));
    }
    for (Index level = 0; level < levels; ++level) {
        const Vector shape =
            typical_point(space, as_double(level) / std::max(as_double(levels - 1), 1.0));
        add_noises(team, space, shape, {1e-9, 1e-5, 0.01, 0.5}, starts);
    }
    // A fast wave along one of many columns looks like noise until that column stands alone.
    for (const Scales& scales : space.scales) {
        for (const Index j : scales.promising) {
            for (const double level : {0.1, 0.4, 0.7}) {
                Vector shape = typical_point(space, 0.9);
                shape(scales.parameters) = 2 * scales.at_level(1);
                shape[at(scales.parameters, j)] = column_scale(space, scales, j, level);
                add_noises(team, space, shape, {0.1}, starts);
            }
        }
    }
    const bool by_column = !space.scales.empty() && space.scales.front().units.size() > 1;
    Random random(0, 2);
    const std::size_t draws =
        16 * std::min<std::size_t>(std::max<std::size_t>(parts, 1) - 1 + (by_column ? 1 : 0), 4) +
        (space.summands.size() > 1 ? 8 : 0);
    for (std::size_t draw = 0; draw < draws; ++draw) {
        starts.push_back(drawn_point(team, space, random));
    }
    return starts;
}

Vector random_start(Team& team, const SearchSpace& space, Random& random) {
    Vector point = drawn_point(team, space, random);
    for (Index k = 0; k < space.kernel().size(); ++k) {
        if (space.kernel().is_signed(k)) {
            point[k] += (random.uniform() - 0.5) / space.stiffness(point, k);
        } else if (at(space.kernel().bounds, k) && space.is_free(k)) {
            point[k] = log_uniform(random, space.low[k], space.high[k]);
        } else {
            point[k] *= log_uniform(random, 0.5, 2) / space.stiffness(point, k) + 1 -
                        1 / space.stiffness(point, k);
        }
    }
    return space.clipped(point);
}

Vector revived(const SearchSpace& space, const Vector& point) {
    return space.clipped(point.cwiseMax(space.flat_below).cwiseMin(space.flat_above));
}

std::vector<Vector> finer_scales(Team& team, const SearchSpace& space, const Vector& point) {
    constexpr Index most_columns = 16;
    const double noise_ratio =
        point[space.noise()] / (space.sample().variance() * space.sample().weight());
    std::vector<Vector> jumps;
    for (const Scales& scales : space.scales) {
        const bool shared = scales.parameters.size() == 1;
        for (const Index j : scales.units.size() <= most_columns
                                 ? first_indices(scales.units.size())
                                 : scales.promising) {
            for (const double level : {0.4, 0.6, 0.8}) {
                const Index k = at(scales.parameters, j);
                Vector jump = point;
                jump[k] =
                    shared ? scales.at_level(level)[0] : column_scale(space, scales, j, level);
                // A slow trend alone has a huge amplitude, which would not suit a short scale.
                if (jump[k] < point[k] / 10 || (shared && jump[k] < point[k] / 2)) {
                    add_noises(team, space, jump, {noise_ratio}, jumps);
                    jumps.push_back(space.clipped(jump));
                }
            }
        }
    }
    return jumps;
}

std::vector<Vector> jumps_from(Team& team, const SearchSpace& space, const Vector& point,
                               const Vector& gradient) {
    const Index noise = space.noise();
    std::vector<Vector> jumps{revived(space, point)};
    const auto add = [&](const Indices& parameters, const Vector& values, double noise_factor) {
        Vector& jump = jumps.emplace_back(point);
        jump(parameters) = values;
        jump[noise] *= noise_factor;
    };
    for (const Scales& scales : space.scales) {
        const Vector now = point(scales.parameters);
        add(scales.parameters, now / 2.5, 0.03);
        add(scales.parameters, now * 2.5, 10);
        for (const Index j : columns_to_try(scales, point, gradient)) {
            const Index k = at(scales.parameters, j);
            if (point[k] < space.flat_above[k]) {
                add({k}, Vector::Constant(1, space.flat_above[k]), 2);
                add({k}, Vector::Constant(1, point[k] / 3), 0.1);
            }
            for (const double level : {0.3, 0.65, 1.0}) {
                add({k}, Vector::Constant(1, column_scale(space, scales, j, level)), 0.3);
            }
        }
    }
    for (const SearchSpace::Period& period : space.periods) {
        const Index k = period.parameter;
        for (const double other : period.candidates) {
            add({k}, Vector::Constant(1, other), 1);
        }
        add({k}, Vector::Constant(1, point[k] / 2), 1);
    }
    if (space.summands.size() > 1) {
        add_new_roles(team, space, point, jumps);
        add_swaps(team, space, point, jumps);
    }
    for (Vector& jump : jumps) {
        jump = space.clipped(jump);
    }
    return jumps;
}

}  // namespace mercer
