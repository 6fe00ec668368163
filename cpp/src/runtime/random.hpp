// Random numbers that depend on the seed alone.
//
// The standard library's distributions differ between vendors, and its log and exp between
// processors. Saved models hold a seed in place of their draws, so none of this may ever change.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/views.hpp"

namespace mercer {

class Random {
  public:
    // Each stream of a seed is independent of the others.
    Random(std::uint64_t seed, std::uint64_t stream);

    std::uint64_t bits();
    Index below(Index bound);
    double sign() { return (bits() & 1U) == 0 ? 1 : -1; }
    double uniform();  // neither 0 nor 1
    double normal();
    void normals(Index count, double* out);  // the same numbers, faster
    double gamma(double shape);              // of scale 1

    // min(count, size) distinct numbers below `size`. A larger count keeps the earlier ones.
    Indices subset(Index size, Index count);

  private:
    template <int N>
    void store_normals(double* out);

    std::uint64_t state_;
};

// Draws a position with a chance in proportion to its weight. Weights may change between draws.
class WeightedChoice {
  public:
    explicit WeightedChoice(const std::vector<double>& weights);

    [[nodiscard]] double total() const { return sums_[1]; }
    [[nodiscard]] double weight(Index position) const;
    void set(Index position, double weight);

    // The total must be positive.
    Index draw(Random& random) const;

  private:
    std::vector<double> sums_;  // a binary tree from entry 1 on, whose second half is the weights
};

}  // namespace mercer
