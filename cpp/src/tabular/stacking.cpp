#include "tabular/stacking.hpp"

#include <algorithm>

namespace mercer {

// Each step moves weight between two members, by an exact line search.
Vector stacking_weights(const std::vector<Matrix>& errors, const Vector& row_weights) {
    constexpr double prior_rows = 15;
    constexpr double least_weight = 0.03;  // A lighter member would only slow the predictions.
    const Index count = count_of(errors);
    Matrix products = Matrix::NullaryExpr(count, count, [&](Index a, Index b) {
        return row_weights.dot(at(errors, a).cwiseProduct(at(errors, b)).rowwise().sum());
    });
    products.diagonal().array() +=
        prior_rows * products.diagonal().minCoeff() / as_double(row_weights.size()) + 1e-300;
    Vector weights = Vector::Constant(count, 1 / as_double(count));
    for (int sweep = 0; sweep < 200; ++sweep) {
        for (Index a = 0; a < count; ++a) {
            for (Index b = 0; b < a; ++b) {
                const double slope = (products.col(a) - products.col(b)).dot(weights);
                const double curvature = products(a, a) - 2 * products(a, b) + products(b, b);
                const double moved =
                    curvature > 0 ? std::clamp(-slope / curvature, -weights[a], weights[b]) : 0;
                weights[a] += moved;
                weights[b] -= moved;
            }
        }
    }
    weights = (weights.array() < least_weight).select(0.0, weights);
    return weights / weights.sum();
}

}  // namespace mercer
