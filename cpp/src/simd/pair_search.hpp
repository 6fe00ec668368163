// The two scans of second-order working-set selection, which choose the pair of coefficients for
// one SMO step. See losses/dual_block.hpp.
#pragma once

#include "simd/vectors.hpp"

namespace mercer::simd {
namespace {

// The scans keep this many independent chains of comparisons, to hide their latency.
constexpr int search_chains = 4;
using Chains = Vectors<double, search_chains>;
constexpr Index search_step = search_chains * lanes<double>;
static_assert(pair_multiple % search_step == 0);

MERCER_INLINE Chains load_chains(const double* from) {
    return Chains::load_from(reinterpret_cast<const Doubles*>(from));
}

MERCER_INLINE double greatest(const Chains& values) {
    const Doubles all = max(max(values.v[0], values.v[1]), max(values.v[2], values.v[3]));
    double most = all[0];
    MERCER_UNROLL
    for (Index lane = 1; lane < lanes<double>; ++lane) {
        most = max(all[lane], most);
    }
    return most;
}

// Returns the index of the greatest value. `starts` has the offset of the loop iteration in which
// each lane found its own greatest.
MERCER_INLINE Index greatest_of(const Chains& values, const Chains& starts) {
    Chains positions;
    MERCER_UNROLL
    for (int c = 0; c < search_chains; ++c) {
        MERCER_UNROLL
        for (Index lane = 0; lane < lanes<double>; ++lane) {
            positions.v[c][lane] = static_cast<double>(c * lanes<double> + lane);
        }
    }
    return static_cast<Index>(
        -greatest(-if_less(values, greatest(values), __builtin_inf(), positions + starts)));
}

Index step_pair(const PairSearch& search, double length, const double* raised,
                const double* lowered) {
    Chains least = __builtin_inf();
    Chains starts = 0.0;
    Chains start = 0.0;
    for (Index k = 0; k < search.size; k += search_step, start = start + double{search_step}) {
        const Chains values = fma(load_chains(raised + k) - load_chains(lowered + k), length,
                                  load_chains(search.values + k));
        values.store_to(reinterpret_cast<Doubles*>(search.values + k));
        const Chains slope = values + load_chains(search.up + k);
        starts = if_less(slope, least, start, starts);
        least = min(slope, least);
    }
    return greatest_of(-least, starts);
}

// Each gain is a fraction. A double's bits are nearly linear in its logarithm, so subtracting them
// divides to within 13%, which is close enough to choose by. The lowest bits then carry the index,
// and one maximum finds both.
Index best_partner(const PairSearch& search, Index first, const double* row) {
    constexpr std::uint64_t index_mask = most_pair_entries - 1;
    const double level = search.values[first] + search.up[first];
    const double own = row[first];
    Bits<double> tags = to_bits<double>(broadcast(1.0));
    for (Index lane = 0; lane < lanes<double>; ++lane) {
        tags[lane] += static_cast<std::uint64_t>(lane);
    }
    Chains best = 0.0;
    for (Index k = 0; k < search.size; k += search_step) {
        const Chains excess =
            max(load_chains(search.values + k) + load_chains(search.down + k) - level, 0.0);
        const Chains square = excess * excess;
        const Chains curvature =
            max(fma(load_chains(row + k), -2.0, load_chains(search.curvature + k) + own),
                search.least_curvature);
        MERCER_UNROLL
        for (int c = 0; c < search_chains; ++c, tags += lanes<double>) {
            const auto gain = to_bits<double>(square.v[c]) - to_bits<double>(curvature.v[c]);
            best.v[c] = max(from_bits<double>((gain & ~index_mask) + tags), best.v[c]);
        }
    }
    return static_cast<Index>(__builtin_bit_cast(std::uint64_t, greatest(best)) & index_mask);
}

}  // namespace
}  // namespace mercer::simd
