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
[[gnu::noinline]] void apply_profile(const Step<T>& step, Index count, Vector<T>* values) {
    using Group = Vectors<T, profile_width>;
    const auto sweep = [=](auto map) {
        for (Vector<T>* group = values; group != values + count; group += profile_width) {
            map(Group::load_from(group)).store_to(group);
        }
    };
    const T scale = step.scale;
    const T constant = step.constant;
    // Roots and logarithms get a sweep of their own: one long chain would stall the scheduler.
    // exp(-r) is zero long before the cap on r, which keeps infinity times zero out.
    const auto roots = [=](const Group& t) { return sqrt(min(t * scale, T(1e6))); };
    switch (step.profile) {
        case Profile::identity:
            return;
        case Profile::exponential:
            return sweep([=](const Group& t) { return decay(t, scale); });
        case Profile::matern12:
            sweep(roots);
            return sweep([](const Group& r) { return decay(r, T(1)); });
        case Profile::matern32:
            sweep(roots);
            return sweep([](const Group& r) { return decay(r, T(1)) * (r + T(1)); });
        case Profile::matern52:
            sweep(roots);
            return sweep([](const Group& r) {
                return decay(r, T(1)) * fma(fma(r, T(1) / 3, T(1)), r, T(1));
            });
        case Profile::rational_quadratic:
            sweep([=](const Group& t) { return log1p(min(t * scale, Constants<T>::largest)); });
            return sweep([=](const Group& logarithm) { return decay(logarithm, constant); });
        case Profile::power:
            return sweep([=, degree = step.degree](const Group& t) {
                return whole_power(fma(t, scale, constant), degree);
            });
    }
}

}  // namespace
}  // namespace mercer::simd
