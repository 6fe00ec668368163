// Learns a surface from noisy samples, and checks the fit on new points.
#include <Eigen/Core>
#include <cmath>
#include <exception>
#include <iostream>
#include <mercer/mercer.hpp>

namespace {

Eigen::VectorXd surface(const Eigen::MatrixXd& points) {
    return 10 + (3 * points.col(0)).array().sin() * points.col(1).array();
}

double test_error() {
    const Eigen::MatrixXd x = Eigen::MatrixXd::Random(2000, 2);
    const Eigen::VectorXd y = surface(x) + 0.1 * Eigen::VectorXd::Random(x.rows());

    mercer::RidgeOptions options;
    options.alpha = 1e-2;
    options.fit_intercept = true;
    const mercer::Kernel kernel = 2.0 * mercer::matern({1, 3}, 2.5) + mercer::linear();
    const mercer::Model model = mercer::fit_ridge(kernel, x, y, options);

    const mercer::Summary& summary = model.summary();
    std::cout << "fitted " << x.rows() << " points by " << summary.solver << " on "
              << mercer::config().isa << " in " << summary.seconds << " s, residual "
              << summary.residual << '\n';

    const Eigen::MatrixXd z = Eigen::MatrixXd::Random(1000, 2);
    const Eigen::MatrixXd predictions = model.predict(z);
    return std::sqrt((predictions - surface(z)).array().square().mean());
}

}  // namespace

int main() {
    try {
        const double error = test_error();
        std::cout << "test RMSE " << error << '\n';
        return error < 0.02 ? 0 : 1;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
