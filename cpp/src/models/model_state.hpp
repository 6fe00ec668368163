// What a Model holds.
#pragma once

#include <functional>

#include "kernels/point_set.hpp"
#include "mercer/features.hpp"
#include "mercer/model.hpp"
#include "solvers/chain.hpp"
#include "solvers/ridge_problem.hpp"

namespace mercer::detail {

struct ModelState {
    explicit ModelState(RidgeSolution solution);
    ModelState(const ModelState&) = delete;  // `evaluate` points back here
    ModelState& operator=(const ModelState&) = delete;
    ~ModelState() = default;

    // One of these says how to predict. The first two use dual_coef, and the others coef.
    void use_centers(PointSet<double> points);
    void use_kernel_values();
    void use_features(FeatureMap features);
    void use_chain(Program<double> program, const Chain& chain, Matrix knots);

    RidgeSolution fit;
    Matrix centers;  // under Nystrom
    Index n_features = 0;
    bool coef_is_chain = false;

    // Checks X too.
    std::function<void(Team&, const ConstView& x, const RowSink&)> evaluate;
};

}  // namespace mercer::detail
