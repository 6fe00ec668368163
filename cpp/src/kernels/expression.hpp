// The tree behind a Kernel.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "mercer/block_kernel.hpp"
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
    fourier_series,
    series,
    block,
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

    std::vector<double> spectrum;  // the weight of each harmonic, or the eigenvalues
    std::shared_ptr<const BasisFunction> basis;
    std::shared_ptr<const BlockFunction> block;
    Precision precision = Precision::float64;  // of the block function's values

    std::shared_ptr<const KernelNode> left;
    std::shared_ptr<const KernelNode> right;
    int depth = 1;
    int leaves = 1;

    // The name of its Python class, for messages.
    [[nodiscard]] const char* name() const;

    // The columns that a leaf reads. Throws std::invalid_argument unless it suits that width.
    [[nodiscard]] std::vector<Index> columns_among(Index features) const;

    [[nodiscard]] Index hyperparameter_count() const;

    // For the j-th of those columns.
    [[nodiscard]] double scale(std::size_t j) const {
        return length_scale[j % length_scale.size()];
    }
};

// scale * node
struct Term {
    const KernelNode* node;
    double scale;
};

// A kernel with its outer constant factors taken out.
Term unscaled(const KernelNode& kernel);

}  // namespace mercer::detail
