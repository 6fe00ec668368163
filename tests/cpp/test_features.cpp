#include <cmath>
#include <stdexcept>
#include <thread>
#include <vector>

#include "mercer/mercer.hpp"
#include "support.hpp"

namespace test {
namespace {

using namespace mercer;

MatrixXd inner_products(const FeatureMap& map, const MatrixXd& x) {
    const MatrixXd features = map.transform(x);
    return features * features.transpose();
}

TEST_CASE("Nystrom is exact on its centres") {
    const MatrixXd x = random_matrix(200, 3, 1);
    const MatrixXd gram = plain_rbf(x, x, 0.5);
    for (const Centers centers : {Centers::uniform, Centers::rpcholesky}) {
        const FeatureMap map = nystrom(rbf(0.5), x, {110, centers});
        const MatrixXd products = inner_products(map, x);
        REQUIRE(map.center_indices().size() == 110);
        Index position = 0;
        for (const Index row : map.center_indices()) {
            CHECK(max_error(products.row(row), gram.row(row)) < 1e-12);
            CHECK(max_error(map.centers().row(position++), x.row(row)) == 0);
        }
    }
}

TEST_CASE("redundant centres give columns of zeros") {
    const MatrixXd x = random_matrix(3, 2, 1).replicate(10, 1);
    const FeatureMap map = nystrom_at(rbf(), x);
    CHECK(map.rank() == 3);
    CHECK(map.n_components() == 30);
    CHECK(map.transform(x.cast<float>()).rightCols(27).isZero(0));
    CHECK(max_error(inner_products(map, x), plain_rbf(x, x, 1)) < 1e-14);
}

TEST_CASE("random and polynomial features give their kernels") {
    const MatrixXd x = random_matrix(8, 3, 1);
    for (const Sampling sampling : {Sampling::iid, Sampling::orthogonal}) {
        const FeatureMap map = random_features(rbf(0.8), 3, {100'000, Centers::uniform, sampling});
        CHECK(max_error(inner_products(map, x), plain_rbf(x, x, 0.8)) < 0.013);
    }
    const MatrixXd cubes = (0.5 * (x * x.transpose()).array() + 2).cube();
    CHECK(max_error(inner_products(polynomial_map(3, 3, 0.5, 2), x), cubes) < 1e-13);
}

// tests/python/test_random_features.py has the same numbers. Saved models depend on them.
TEST_CASE("a seed gives the draws that it gives in Python") {
    const FeatureOptions options{4, Centers::uniform, Sampling::iid, 7};
    CHECK(max_error(random_features(matern(2.0), 2, options).transform(Eigen::RowVector2d(1, -2)),
                    Eigen::RowVector4d(0.19196464951912, 0.68055093368168, 0.24328472250697,
                                       -0.66393715349776)) < 1e-13);
    CHECK(nystrom(rbf(), VectorXd::LinSpaced(100, 0, 99), options).center_indices() ==
          std::vector<Index>{54, 6, 91, 7});
}

TEST_CASE("the series kernels match their formulas") {
    const MatrixXd x = random_matrix(70, 1, 1);
    const auto harmonics = [](const auto& a, const auto& b) {
        return 0.5 + 2 * std::cos(6.283185307179586 * (a[0] - b[0])) / 8;
    };
    CHECK(max_error(fourier_series({2, 8})(x), plain_gram(x, x, harmonics)) < 1e-14);
    const Kernel k = series({2, 3}, [](const MatrixXd& points) {
        return (MatrixXd(points.rows(), 2) << points, points.cwiseAbs()).finished();
    });
    CHECK(max_error(k(x), 2 * x * x.transpose() + 3 * (x * x.transpose()).cwiseAbs()) < 1e-14);
    CHECK(rbf(2.0).spectral_density(VectorXd::Zero(1))[0] == doctest::Approx(0.7978845608));
}

TEST_CASE("a block kernel serves everywhere, and only on the calling thread") {
    const auto caller = std::this_thread::get_id();
    bool elsewhere = false;
    const Kernel own = block_kernel([&](const MatrixXd& a, const MatrixXd& b) {
        elsewhere = elsewhere || std::this_thread::get_id() != caller;
        return plain_rbf(a, b, 0.7);
    });
    const Kernel mixed = 2.0 * own.on_columns({2, 0}) + linear();
    const Kernel native = 2.0 * rbf(0.7).on_columns({2, 0}) + linear();
    const MatrixXd x = random_matrix(450, 3, 1);
    const MatrixXd z = random_matrix(11, 3, 2);
    CHECK(max_error(mixed(x), native(x)) < 1e-14);
    CHECK(max_error(mixed.diag(x), native.diag(x)) < 1e-14);
    CHECK(max_error(mixed.matvec(z, x, x), native.matvec(z, x, x)) < 1e-12);
    for (const Approximation approximation : {Approximation::none, Approximation::nystrom}) {
        for (const Solver solver : {Solver::cholesky, Solver::cg}) {
            RidgeOptions options;
            options.approximation = approximation;
            options.features.n_components = 20;
            options.solver = solver;
            options.tol = 1e-11;
            CHECK(max_error(fit_ridge(mixed, x, x.col(1), options).predict(z),
                            fit_ridge(native, x, x.col(1), options).predict(z)) < 1e-8);
        }
    }
    CHECK_FALSE(elsewhere);
}

TEST_CASE("bad input to a feature map is refused") {
    const MatrixXd x = random_matrix(5, 2, 1);
    const Kernel misshapen = block_kernel([](const MatrixXd& a, const MatrixXd&) { return a; });
    const Kernel failing =
        series({1}, [](const MatrixXd&) -> MatrixXd { throw std::domain_error("mine"); });
    CHECK_INVALID(misshapen(x), "must have shape (5, 5)");
    CHECK_THROWS_AS((void)nystrom(failing, x), std::domain_error);
    CHECK_INVALID(random_features(misshapen, 2), "block kernel has no random features");
    CHECK_INVALID(random_features(min_kernel(), 1), "Min kernel has no random features");
    CHECK_INVALID(random_features(rbf(), 0), "n_features");
    CHECK_INVALID(random_features(rbf(), 3).transform(x), "X has 2 features");
    CHECK_INVALID(nystrom(rbf(), x, {0}), "n_components");
    CHECK_INVALID(nystrom(rbf(), x * NAN), "X contains NaN");
    CHECK_INVALID(nystrom_at(rbf(), MatrixXd(0, 2)), "centers is empty");
    CHECK_INVALID(FeatureMap().transform(x), "not fitted");
}

}  // namespace
}  // namespace test
