// The linear system of exact ridge regression, apart from how it is solved.
//
// With S = sqrt(W) and c = S u, it is (S K S + alpha I) u + b s = S y, where s is S's diagonal.
// With an intercept s'u = 0; without one b = 0. In this form weights may be zero.
#pragma once

#include "kernels/gram_matrix.hpp"
#include "linalg/dense.hpp"

namespace mercer {

struct RidgeProblem {
    const GramMatrix& gram;
    Eigen::VectorXd root_weights;  // s
    Eigen::MatrixXd targets;       // y, n x t
    double alpha;
    bool fit_intercept;
    double tol;
};

struct RidgeSolution {
    Eigen::MatrixXd dual_coef;  // c, n x t
    Eigen::VectorXd intercept;
    Eigen::VectorXd rkhs_norm;
    double residual = 0;  // the worst of the targets
    int iterations = 0;
};

}  // namespace mercer
