#include <Eigen/Cholesky>
#include <cmath>

#include "mercer/mercer.hpp"
#include "support.hpp"

using namespace test;

TEST_CASE("the Min kernel's eigenpairs on midpoints are the known ones") {
    constexpr Index n = 300;
    constexpr double pi = 3.141592653589793;
    const VectorXd x = VectorXd::LinSpaced(n, 0.5 / n, 1 - 0.5 / n);
    mercer::SpectrumOptions options;
    options.n_components = 5;
    const mercer::Spectrum spectrum = mercer::spectrum(mercer::min_kernel(), x, options);
    const MatrixXd functions = spectrum.eigenfunctions.predict(x);
    for (Index i = 0; i < 5; ++i) {
        const double frequency = (static_cast<double>(i) + 0.5) * pi;
        CHECK(spectrum.eigenvalues[i] * frequency * frequency == doctest::Approx(1).epsilon(1e-3));
        const VectorXd sine = std::sqrt(2.0) * (frequency * x.array()).sin();
        CHECK(max_error(functions.col(i).cwiseAbs(), sine.cwiseAbs()) < 1e-4);
    }
    const VectorXd weights = VectorXd::Ones(n);
    CHECK(max_error(mercer::spectrum(mercer::min_kernel(), x, weights, options).eigenvalues / n,
                    spectrum.eigenvalues) < 1e-12);
    options.max_iter = 1;
    CHECK_THROWS_AS((void)mercer::spectrum(mercer::min_kernel(), x, options),
                    mercer::ConvergenceError);
}

TEST_CASE("every eigenvalue of a few points sums to the trace") {
    for (const Index n : {1, 7, 30}) {
        mercer::SpectrumOptions options;
        options.n_components = n;
        const MatrixXd x = random_matrix(n, 2, 1);
        CHECK(mercer::spectrum(mercer::rbf(1.0), x, options).eigenvalues.sum() ==
              doctest::Approx(1).epsilon(1e-11));
        options.n_components = n + 1;
        CHECK_INVALID(mercer::spectrum(mercer::rbf(1.0), x, options), "n_components");
    }
}

TEST_CASE("a kernel of low rank takes few products") {
    const mercer::Spectrum spectrum = mercer::spectrum(mercer::linear(), random_matrix(400, 2, 1));
    CHECK(spectrum.eigenfunctions.summary().rank == 2);
    CHECK(spectrum.eigenfunctions.summary().iterations <= 8);
}

TEST_CASE("the information gain is half a log determinant") {
    const MatrixXd x = random_matrix(110, 2, 1);
    const Eigen::LLT<MatrixXd> dense(MatrixXd::Identity(110, 110) + plain_rbf(x, x, 0.5) / 0.1);
    const VectorXd gains = mercer::information_gain_curve(mercer::rbf(0.5), x, 0.1);
    CHECK(gains[109] == doctest::Approx(dense.matrixLLT().diagonal().array().log().sum()));
    CHECK(mercer::greedy_design(mercer::min_kernel(), Eigen::Vector3d(0.9, 1, 0.4), 2, 0.01) ==
          std::vector<Index>{1, 2});
    CHECK(gains[0] == doctest::Approx(std::log(11) / 2));
}
