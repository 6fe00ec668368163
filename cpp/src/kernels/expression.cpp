#include "kernels/expression.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "runtime/checks.hpp"

namespace mercer {
namespace {

using detail::KernelKind;
using detail::KernelNode;

Kernel share(KernelNode node) {
    return Kernel(std::make_shared<const KernelNode>(std::move(node)));
}

KernelNode leaf(KernelKind kind, double parameter = 0) {
    KernelNode node;
    node.kind = kind;
    node.parameter = parameter;
    return node;
}

Kernel stationary(KernelKind kind, const LengthScale& length_scale, double parameter = 0) {
    require(!length_scale.values.empty(), "length_scale is empty");
    for (const double value : length_scale.values) {
        require_positive(value, "length_scale");
    }
    KernelNode node = leaf(kind, parameter);
    node.length_scale = length_scale.values;
    return share(std::move(node));
}

Kernel combine(KernelKind kind, const KernelNode& a, const KernelNode& b) {
    KernelNode node = leaf(kind);
    node.depth = 1 + std::max(a.depth, b.depth);
    node.leaves = a.leaves + b.leaves;
    require(node.depth <= detail::deepest_expression && node.leaves <= detail::most_leaves,
            "a kernel expression may nest at most ", detail::deepest_expression,
            " deep and hold at most ", detail::most_leaves, " kernels");
    node.left = std::make_shared<const KernelNode>(a);
    node.right = std::make_shared<const KernelNode>(b);
    return share(std::move(node));
}

KernelNode restrict_to(KernelNode node, const std::vector<Index>& columns) {
    if (node.left) {
        node.left = std::make_shared<const KernelNode>(restrict_to(*node.left, columns));
        node.right = std::make_shared<const KernelNode>(restrict_to(*node.right, columns));
    } else if (node.columns.empty()) {
        node.columns = columns;
    } else {
        for (Index& column : node.columns) {
            require(static_cast<std::size_t>(column) < columns.size(), "columns selects ",
                    columns.size(), " features, but the kernel reads feature ", column);
            column = columns[static_cast<std::size_t>(column)];
        }
    }
    return node;
}

}  // namespace

const char* KernelNode::name() const {
    constexpr std::array names{"RBF",       "Matern",        "Laplacian",  "RationalQuadratic",
                               "Periodic",  "Linear",        "Polynomial", "Min",
                               "ArcCosine", "FourierSeries", "Series",     "block",
                               "Constant",  "Sum",           "Product"};
    static_assert(names.size() == static_cast<std::size_t>(KernelKind::product) + 1);
    return names[static_cast<std::size_t>(kind)];
}

std::vector<Index> KernelNode::columns_among(Index features) const {
    std::vector<Index> chosen = columns.empty() ? first_indices(features) : columns;
    for (const Index column : chosen) {
        require(column < features, "columns names column ", column, ", but X has ", features,
                " features");
    }
    require(length_scale.size() <= 1 || length_scale.size() == chosen.size(), "length_scale has ",
            length_scale.size(), " values, but the kernel acts on ", chosen.size(), " features");
    require(chosen.size() == 1 || (kind != KernelKind::min && kind != KernelKind::fourier_series),
            "the ", name(), " kernel takes one feature, but got ", chosen.size(),
            "; choose one with columns");
    return chosen;
}

detail::Term detail::unscaled(const KernelNode& kernel) {
    if (kernel.kind == KernelKind::product) {
        const Term a = unscaled(*kernel.left);
        const Term b = unscaled(*kernel.right);
        if (a.node->kind == KernelKind::constant) {
            return {b.node, a.scale * a.node->parameter * b.scale};
        }
        if (b.node->kind == KernelKind::constant) {
            return {a.node, b.scale * b.node->parameter * a.scale};
        }
    }
    return {&kernel, 1};
}

const KernelNode& Kernel::node() const {
    require(node_ != nullptr, "this Kernel has been moved from");
    return *node_;
}

Kernel Kernel::on_columns(const std::vector<Index>& columns) const {
    require(!columns.empty(), "columns is empty");
    std::vector<Index> sorted = columns;
    std::sort(sorted.begin(), sorted.end());
    require(sorted.front() >= 0, "columns must not be negative, got ", sorted.front());
    require(std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(),
            "columns names a column twice");
    return share(restrict_to(node(), columns));
}

Kernel rbf(const LengthScale& length_scale) { return stationary(KernelKind::rbf, length_scale); }

Kernel matern(const LengthScale& length_scale, double nu) {
    require(nu == 0.5 || nu == 1.5 || nu == 2.5, "nu must be 0.5, 1.5 or 2.5, got ", nu,
            " (RBF is the limit of large nu)");
    return stationary(KernelKind::matern, length_scale, nu);
}

Kernel laplacian(const LengthScale& length_scale) {
    return stationary(KernelKind::laplacian, length_scale);
}

Kernel rational_quadratic(const LengthScale& length_scale, double shape) {
    require_positive(shape, "shape");
    return stationary(KernelKind::rational_quadratic, length_scale, shape);
}

Kernel periodic(const LengthScale& length_scale, double period) {
    require_positive(period, "period");
    return stationary(KernelKind::periodic, length_scale, period);
}

Kernel linear() { return share(leaf(KernelKind::linear)); }

Kernel polynomial(int degree, double gamma, double coef0) {
    require(degree >= 1, "degree must be at least 1, got ", degree);
    require_positive(gamma, "gamma");
    require_nonnegative(coef0, "coef0");
    KernelNode node = leaf(KernelKind::polynomial, gamma);
    node.degree = degree;
    node.coef0 = coef0;
    return share(std::move(node));
}

Kernel min_kernel() { return share(leaf(KernelKind::min)); }

Kernel arc_cosine(int order) {
    require(order == 0 || order == 1, "order must be 0 or 1, got ", order);
    KernelNode node = leaf(KernelKind::arc_cosine);
    node.degree = order;
    return share(std::move(node));
}

Kernel fourier_series(const std::vector<double>& penalties) {
    require(!penalties.empty(), "penalties is empty");
    KernelNode node = leaf(KernelKind::fourier_series);
    for (const double penalty : penalties) {
        require_positive(penalty, "penalties");
        node.spectrum.push_back((node.spectrum.empty() ? 1 : 2) / penalty);
    }
    return share(std::move(node));
}

Kernel detail::series(const std::vector<double>& eigenvalues, BasisFunction basis) {
    for (const double eigenvalue : eigenvalues) {
        require_nonnegative(eigenvalue, "eigenvalues");
    }
    require_positive(std::accumulate(eigenvalues.begin(), eigenvalues.end(), 0.0),
                     "the sum of the eigenvalues");
    KernelNode node = leaf(KernelKind::series);
    node.spectrum = eigenvalues;
    node.basis = std::make_shared<const BasisFunction>(std::move(basis));
    return share(std::move(node));
}

Kernel detail::block_kernel(BlockFunction function, Precision precision) {
    KernelNode node = leaf(KernelKind::block);
    node.precision = precision;
    node.block = std::make_shared<const BlockFunction>(std::move(function));
    return share(std::move(node));
}

Kernel constant(double value) {
    require_positive(value, "constant_value (a constant term or factor of a kernel)");
    return share(leaf(KernelKind::constant, value));
}

Kernel operator+(const Kernel& a, const Kernel& b) {
    return combine(KernelKind::sum, a.node(), b.node());
}

Kernel operator*(const Kernel& a, const Kernel& b) {
    return combine(KernelKind::product, a.node(), b.node());
}

}  // namespace mercer
