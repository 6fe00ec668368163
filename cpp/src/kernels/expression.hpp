// The tree behind a Kernel.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "mercer/kernel.hpp"

namespace mercer::detail {

enum class KernelKind : std::uint8_t {
    rbf,
    matern,
    laplacian,
    rational_quadratic,
    periodic,
    linear,
    polynomial,
    min,
    arc_cosine,
    constant,
    sum,
    product,
};

constexpr int deepest_expression = 128;
constexpr int most_leaves = 1024;

// Checked when it is made, apart from what depends on the data's width.
struct KernelNode {
    KernelKind kind = KernelKind::constant;
    std::vector<double> length_scale;
    std::vector<Index> columns;  // empty for all of them
    double parameter = 0;        // nu, shape, period, gamma or the constant
    double coef0 = 0;
    int degree = 0;  // or the arc-cosine kernel's order

    std::shared_ptr<const KernelNode> left;
    std::shared_ptr<const KernelNode> right;
    int depth = 1;
    int leaves = 1;
};

}  // namespace mercer::detail
