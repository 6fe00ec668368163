// A kernel's continuous parameters as one list.
#include <utility>

#include "kernels/expression.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

using detail::KernelKind;
using detail::KernelNode;

void append_values(const KernelNode& node, std::vector<double>& values) {
    if (node.left) {
        append_values(*node.left, values);
        append_values(*node.right, values);
        return;
    }
    values.insert(values.end(), node.length_scale.begin(), node.length_scale.end());
    if (node.kind == KernelKind::rational_quadratic || node.kind == KernelKind::periodic ||
        node.kind == KernelKind::polynomial || node.kind == KernelKind::constant) {
        values.push_back(node.parameter);
    }
    if (node.kind == KernelKind::polynomial) {
        values.push_back(node.coef0);
    }
    for (std::size_t m = 0; m < node.spectrum.size(); ++m) {
        const double penalty = (m == 0 ? 1 : 2) / node.spectrum[m];
        values.push_back(node.kind == KernelKind::series ? node.spectrum[m] : penalty);
    }
}

// Through the factories, which check the values.
Kernel leaf_with(const KernelNode& node, const std::vector<double>& values) {
    const std::vector<double> scales(values.begin(), values.begin() + count_of(node.length_scale));
    switch (node.kind) {
        case KernelKind::rbf:
            return rbf(scales);
        case KernelKind::matern:
            return matern(scales, node.parameter);
        case KernelKind::laplacian:
            return laplacian(scales);
        case KernelKind::rational_quadratic:
            return rational_quadratic(scales, values.back());
        case KernelKind::periodic:
            return periodic(scales, values.back());
        case KernelKind::polynomial:
            return polynomial(node.degree, values.front(), values.back());
        case KernelKind::fourier_series:
            return fourier_series(values);
        case KernelKind::series:
            return detail::series(values, *node.basis);
        default:
            return constant(values.front());
    }
}

Kernel rebuild(const KernelNode& node, const double* values) {
    if (node.left) {
        const Kernel a = rebuild(*node.left, values);
        const Kernel b = rebuild(*node.right, values + node.left->hyperparameter_count());
        return node.kind == KernelKind::sum ? a + b : a * b;
    }
    if (node.hyperparameter_count() == 0) {
        return Kernel(std::make_shared<const KernelNode>(node));
    }
    const Kernel leaf = leaf_with(node, {values, values + node.hyperparameter_count()});
    return node.columns.empty() ? leaf : leaf.on_columns(node.columns);
}

}  // namespace

Index KernelNode::hyperparameter_count() const {
    std::vector<double> values;
    append_values(*this, values);
    return count_of(values);
}

std::vector<double> Kernel::hyperparameters() const {
    std::vector<double> values;
    append_values(node(), values);
    return values;
}

Kernel Kernel::with_hyperparameters(const std::vector<double>& values) const {
    require(count_of(values) == node().hyperparameter_count(), "the kernel has ",
            node().hyperparameter_count(), " hyperparameters, but got ", values.size(), " values");
    return rebuild(node(), values.data());
}

}  // namespace mercer
