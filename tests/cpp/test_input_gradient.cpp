#include "mercer/mercer.hpp"
#include "support.hpp"

using namespace test;

namespace {

// In the layout of mercer::Gradients.
template <class Function>
MatrixXd central_differences(Function function, const MatrixXd& z) {
    constexpr double step = 1e-5;
    MatrixXd all(z.rows(), function(z).cols() * z.cols());
    for (Index j = 0; j < z.cols(); ++j) {
        MatrixXd above = z;
        MatrixXd below = z;
        above.col(j).array() += step;
        below.col(j).array() -= step;
        const MatrixXd slopes = (function(above) - function(below)) / (2 * step);
        for (Index t = 0; t < slopes.cols(); ++t) {
            all.col(t * z.cols() + j) = slopes.col(t);
        }
    }
    return all;
}

}  // namespace

TEST_CASE("a process's mean and variance have their finite differences' gradients") {
    const MatrixXd x = random_matrix(70, 3, 1);
    const MatrixXd z = random_matrix(19, 3, 2);
    const mercer::Kernel kernel =
        mercer::transformed(mercer::matern(0.8, 2.5) + mercer::arc_cosine(),
                            random_matrix(2, 3, 3)) *
            mercer::periodic(2.0, 3) +
        mercer::polynomial(2);
    for (const auto approximation : {mercer::Approximation::none, mercer::Approximation::nystrom}) {
        mercer::GaussianProcessOptions options;
        options.approximation = approximation;
        options.features.n_components = 30;
        const auto process =
            mercer::fit_gaussian_process(kernel, x, random_matrix(70, 2, 4), options);
        const auto mean = [&](const MatrixXd& at) { return process.predict(at); };
        const auto variance = [&](const MatrixXd& at) { return MatrixXd(process.variance(at)); };
        CHECK(max_error(process.predict_gradient(z), central_differences(mean, z)) < 1e-6);
        CHECK(max_error(process.variance_gradient(z), central_differences(variance, z)) < 1e-6);
    }
}

TEST_CASE("a transformed kernel lists its matrix after its inner kernel's hyperparameters") {
    const MatrixXd matrix = (MatrixXd(2, 2) << 1, -2, 0, 4).finished();
    const mercer::Kernel kernel = mercer::transformed(mercer::rbf(3.0), matrix);
    CHECK(kernel.hyperparameters() == std::vector<double>{3, 1, -2, 0, 4});
    const MatrixXd x = random_matrix(9, 2, 1);
    CHECK(max_error(kernel.with_hyperparameters({3, 1, 0, 0, -1})(x), mercer::rbf(3.0)(x)) < 1e-15);
    CHECK_THROWS_AS((void)kernel(random_matrix(2, 3, 1)), std::invalid_argument);
}
