#include "mercer/ridge_sums.hpp"
#include "support.hpp"

using namespace test;

TEST_CASE("sums in any grouping give the fit on all rows") {
    const MatrixXd x = random_matrix(500, 3, 1);
    const MatrixXd y = x.leftCols(2).array().sin() + 100;
    const VectorXd weights = random_matrix(500, 1, 2).cwiseMax(0.0);
    mercer::RidgeOptions options;
    options.alpha_per_target = {0.01, 1};
    options.features.n_components = 60;
    options.tol = 1e-12;
    const mercer::Kernel k = mercer::matern(1.0);
    for (const auto& map : {mercer::nystrom(k, x, options.features),
                            mercer::random_features(k, 3, options.features)}) {
        const auto part = [&](Index top, Index rows) {
            return mercer::ridge_sums(map, x.middleRows(top, rows), y.middleRows(top, rows),
                                      weights.segment(top, rows));
        };
        const mercer::RidgeSums sums =
            (part(201, 299) + part(0, 0)) + (part(0, 1) + part(1, 200)) + mercer::RidgeSums();
        for (const bool intercept : {false, true}) {
            options.fit_intercept = intercept;
            const mercer::Model whole = mercer::fit_ridge(map, x, y, weights, options);
            const mercer::Model summed = mercer::fit_ridge(sums, options);
            CHECK(max_error(summed.predict(x), whole.predict(x)) < 1e-8);
            CHECK(max_error(summed.rkhs_norm(), whole.rkhs_norm()) < 1e-7);
        }
    }
}

TEST_CASE("sums that do not belong together are refused") {
    const MatrixXd x = random_matrix(20, 2, 1);
    const mercer::FeatureMap map = mercer::nystrom_at(mercer::rbf(1.0), x.topRows(5));
    const mercer::RidgeSums sums = mercer::ridge_sums(map, x, x);
    CHECK_INVALID(
        sums + mercer::ridge_sums(mercer::nystrom_at(mercer::rbf(2.0), x.topRows(5)), x, x),
        "one FeatureMap");
    CHECK_INVALID(sums + mercer::ridge_sums(map, x, x.col(0)), "y has 1 targets");
    CHECK_INVALID(mercer::ridge_sums(map, x, x, -VectorXd::Ones(20)), "negative");
    CHECK_INVALID(mercer::fit_ridge(mercer::RidgeSums()), "no rows");
    CHECK_INVALID(mercer::fit_ridge(mercer::ridge_sums(map, x, x, VectorXd::Zero(20))), "all zero");
}
