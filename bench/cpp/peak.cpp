// The processor's float64 peak: independent multiply-adds on the widest registers it has.
#include <algorithm>
#include <chrono>

#include "mercer/detail/export.hpp"

namespace {

#if defined(__AVX512F__)
constexpr int lanes = 8;
#elif defined(__AVX__)
constexpr int lanes = 4;
#else
constexpr int lanes = 2;
#endif
using Vector = double __attribute__((vector_size(8 * lanes)));

constexpr int chains = 12;
constexpr int rounds = 10'000'000;

volatile double opaque = 1e-9;  // keeps the compiler from working the loop out

void multiply_and_add() {
    Vector sums[chains];
    for (Vector& sum : sums) {
        sum = Vector{} + opaque;
    }
    const Vector factor = Vector{} + opaque;
    for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
        for (Vector& sum : sums) {
            sum = sum * factor + factor;
        }
    }
    for (const Vector& sum : sums) {
        for (int lane = 0; lane < lanes; ++lane) {
            opaque = sum[lane];
        }
    }
}

}  // namespace

extern "C" MERCER_API double peak_flops_per_core() {
    double best = 0;
    for (int trial = 0; trial < 20; ++trial) {
        const auto start = std::chrono::steady_clock::now();
        multiply_and_add();
        const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
        best = std::max(best, 2.0 * lanes * chains * rounds / seconds.count());
    }
    return best;
}
