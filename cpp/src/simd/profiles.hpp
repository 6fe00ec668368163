// The second half of a kernel term: from a distance or product to the kernel's value.
#pragma once

#include "simd/elementary.hpp"

namespace mercer::simd {
namespace {

// Four chains at a time fit in sixteen registers; eight spill, and measured slower.
constexpr int profile_width = 4;

template <class T, int N>
MERCER_INLINE Vectors<T, N> whole_power(const Vectors<T, N>& base, int degree) {
    Vectors<T, N> result = base;
    for (int bit = 30 - __builtin_clz(static_cast<unsigned>(degree)); bit >= 0; --bit) {
        result = result * result;
        if (((degree >> bit) & 1) != 0) {
            result = result * base;
        }
    }
    return result;
}

// In place, on a multiple of profile_width vectors.
template <class T>
[[gnu::noinline, gnu::flatten]] void apply_profile(const Step<T>& step, Index count,
                                                   Vector<T>* values) {
    using Group = Vectors<T, profile_width>;
    const auto map_group = [=](Index i, auto map) {
        map(Group::load_from(values + i)).store_to(values + i);
    };
    const auto sweep = [=](auto map) {
        for (Index i = 0; i < count; i += profile_width) {
            map_group(i, map);
        }
    };
    // The first map runs a group ahead. It keeps the divider busy while the second has the FMA
    // units, where one long chain would stall the scheduler.
    const auto sweep_both = [=](auto first, auto second) {
        map_group(0, first);
        for (Index i = 0; i < count; i += profile_width) {
            if (i + profile_width < count) {
                map_group(i + profile_width, first);
            }
            map_group(i, second);
        }
    };
    const T scale = step.scale;
    const T constant = step.constant;
    // exp(-r) is zero long before the cap on r, which keeps infinity times zero out.
    const auto roots = [=](const Group& t) { return sqrt(min(t * scale, T(1e6))); };
    switch (step.profile) {
        case Profile::identity:
            return;
        case Profile::exponential:
            return sweep([=](const Group& t) { return decay(t, scale); });
        case Profile::matern12:
            return sweep_both(roots, [](const Group& r) { return decay(r, T(1)); });
        case Profile::matern32:
            return sweep_both(roots, [](const Group& r) { return decay(r, T(1)) * (r + T(1)); });
        case Profile::matern52:
            return sweep_both(roots, [](const Group& r) {
                return decay(r, T(1)) * fma(fma(r, T(1) / 3, T(1)), r, T(1));
            });
        case Profile::rational_quadratic:
            return sweep_both(
                [=](const Group& t) { return log1p(min(t * scale, Constants<T>::largest)); },
                [=](const Group& logarithm) { return decay(logarithm, constant); });
        case Profile::power:
            return sweep([=, degree = step.degree](const Group& t) {
                return whole_power(fma(t, scale, constant), degree);
            });
    }
}

}  // namespace
}  // namespace mercer::simd
