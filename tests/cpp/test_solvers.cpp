#include <Eigen/QR>
#include <string>

#include "mercer/mercer.hpp"
#include "support.hpp"

namespace test {
namespace {

using namespace mercer;

void check_route(const std::string& route, const Kernel& kernel, Index rows, Index cols,
                 RidgeOptions options) {
    CAPTURE(route);
    const MatrixXd x = random_matrix(rows, cols, 1).cwiseAbs();
    const MatrixXd y = random_matrix(rows, 2, 2).array() + 3;
    const MatrixXd z = random_matrix(20, cols, 3).cwiseAbs();
    const VectorXd weights = (random_matrix(rows, 1, 4).array() + 0.8).max(0.0);
    options.fit_intercept = true;
    options.tol = 1e-10;
    const Model model = fit_ridge(kernel, x, y, weights, options);
    options.solver = Solver::cholesky;
    options.execution.max_memory = 0;
    const Model direct = fit_ridge(kernel, x, y, weights, options);
    CHECK(model.summary().solver == route);
    CHECK(model.summary().residual <= 1e-10);
    CHECK(max_error(model.predict(z), direct.predict(z)) < 1e-8);
    CHECK(max_error(options.alpha * model.dual_coef(), options.alpha * direct.dual_coef()) < 1e-8);
    CHECK(max_error(model.rkhs_norm().cwiseQuotient(direct.rkhs_norm()), VectorXd::Ones(2)) < 1e-7);
}

TEST_CASE("every exact route agrees with Cholesky") {
    RidgeOptions options;
    options.alpha = 0.01;
    check_route("primal", polynomial(2), 200, 3, options);
    check_route("cholesky_float32", laplacian(1.0), 2400, 6, options);
    for (const Kernel& kernel :
         {min_kernel(), matern(0.2, 0.5), 3.0 * matern(0.2), matern(0.2, 2.5)}) {
        check_route("state_space", kernel, 300, 1, options);
    }
    options.execution.max_memory = 1'500'000;
    check_route("cg", rbf(), 900, 3, options);
    options.execution.max_memory = 0;
    options.solver = Solver::cg;
    check_route("cg", matern(), 300, 3, options);
    check_route("cg", rbf(3.0), 300, 200, options);
}

TEST_CASE("a fit on features matches QR") {
    const MatrixXd x = random_matrix(1500, 3, 1);
    const MatrixXd y = random_matrix(1500, 2, 2) + x.leftCols(2);
    for (const Approximation approximation :
         {Approximation::nystrom, Approximation::random_features}) {
        RidgeOptions options;
        options.alpha = 0.01;
        options.fit_intercept = true;
        options.approximation = approximation;
        options.features.n_components = 60;
        options.tol = 1e-10;
        const FeatureMap map = approximation == Approximation::nystrom
                                   ? nystrom(matern(), x, options.features)
                                   : random_features(matern(), 3, options.features);
        MatrixXd stacked = MatrixXd::Zero(1560, 61);
        stacked.topRows(1500) << map.transform(x), VectorXd::Ones(1500);
        stacked.bottomRows(60).diagonal().setConstant(0.1);
        MatrixXd padded = MatrixXd::Zero(1560, 2);
        padded.topRows(1500) = y;
        const MatrixXd solution = stacked.householderQr().solve(padded);
        const MatrixXd expected = stacked.topRows(1500) * solution;

        for (const Solver solver : {Solver::cholesky, Solver::cg}) {
            options.solver = solver;
            const Model model = fit_ridge(matern(), x, y, options);
            CHECK(max_error(model.predict(x), expected) < 1e-8);
            CHECK(max_error(fit_ridge(map, x, y, options).predict(x), model.predict(x)) == 0);
            if (approximation == Approximation::nystrom) {
                CHECK(max_error(model.centers(), map.centers()) == 0);
                CHECK(model.coef().size() == 0);
            } else {
                CHECK(max_error(model.coef(), solution.topRows(60)) < 1e-7);
                CHECK(model.dual_coef().size() == 0);
            }
        }
    }
}

TEST_CASE("a solver that cannot serve says why") {
    const MatrixXd x = random_matrix(600, 6, 1);
    RidgeOptions options;
    options.solver = Solver::state_space;
    CHECK_INVALID(fit_ridge(matern(), x, x, options), "on one feature");
    options.solver = Solver::cg;
    options.max_iter = 2;
    CHECK_THROWS_WITH_AS((void)fit_ridge(matern(), x, x, options),
                         doctest::Contains("Raise max_iter"), ConvergenceError);
}

}  // namespace
}  // namespace test
