#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "mercer/kernel.hpp"
#include "simd/dispatch.hpp"
#include "support.hpp"

namespace test {
namespace {

using mercer::simd::microkernels;

template <class T>
double ulps(T actual, long double exact) {
    const long double unit =
        std::ldexp(static_cast<long double>(std::numeric_limits<T>::epsilon()), std::ilogb(exact));
    const auto error = static_cast<double>(std::abs(actual - exact) / unit);
    return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

template <class T>
std::vector<T> uniform(double radius, Index count) {
    const MatrixXd values = radius * random_matrix(count, 1, 1);
    return {values.data(), values.data() + count};
}

template <class T>
double worst_sincos(const std::vector<T>& x) {
    std::vector<T> sines(x.size());
    std::vector<T> cosines(x.size());
    microkernels<T>().sincos(static_cast<Index>(x.size()), x.data(), sines.data(), cosines.data());
    double worst = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
        const long double angle = x[i];
        worst =
            std::max({worst, ulps(sines[i], std::sin(angle)), ulps(cosines[i], std::cos(angle))});
    }
    return worst;
}

TEST_CASE_TEMPLATE("exp is within 2 ulp", T, double, float) {
    for (const double radius : {1e-8, 1.0, 20.0, sizeof(T) == 8 ? 707.0 : 86.0}) {
        const std::vector<T> x = uniform<T>(radius, 50'001);
        std::vector<T> y(x.size());
        microkernels<T>().exp(static_cast<Index>(x.size()), x.data(), y.data());
        double worst = 0;
        for (std::size_t i = 0; i < x.size(); ++i) {
            worst = std::max(worst, ulps(y[i], std::exp(static_cast<long double>(x[i]))));
        }
        CHECK(worst < 2);
    }
}

TEST_CASE_TEMPLATE("the kernel tile's own exp errs no more than its argument's rounding", T, double,
                   float) {
    const Eigen::Matrix<T, Eigen::Dynamic, 1> x =
        (40 * random_matrix(50'001, 1, 1).array().cube()).abs().cast<T>();
    const auto values = mercer::laplacian()(x, x.head(1) * 0);
    double worst = 0;
    for (Index i = 0; i < x.size(); ++i) {
        worst = std::max(worst, ulps(values(i), std::exp(-static_cast<long double>(x[i]))) - x[i]);
    }
    CHECK(worst < 2);
}

TEST_CASE_TEMPLATE("exp at the ends of its range", T, double, float) {
    constexpr T unbounded = std::numeric_limits<T>::infinity();
    const T top = sizeof(T) == 8 ? T(709.78) : T(88.72);
    const T subnormal = sizeof(T) == 8 ? T(-720) : T(-95);
    const std::vector<T> x{0, -unbounded, T(-1e30), subnormal, top, top + T(0.01), unbounded, NAN};
    std::vector<T> y(x.size());
    microkernels<T>().exp(8, x.data(), y.data());
    CHECK(y[0] == 1);
    CHECK(y[1] == 0);
    CHECK(y[2] == 0);
    CHECK(y[3] == 0);
    CHECK(ulps(y[4], std::exp(static_cast<long double>(top))) < 2);
    CHECK(y[5] == unbounded);
    CHECK(y[6] == unbounded);
    CHECK(std::isnan(y[7]));
}

TEST_CASE_TEMPLATE("sincos is within 2 ulp, at any size of angle", T, double, float) {
    for (const double radius : {1e-8, 4.0, 100.0, 7e3, 1.2e6, 1e18}) {
        CAPTURE(radius);
        CHECK(worst_sincos(uniform<T>(radius, 30'001)) < 2);
    }
}

TEST_CASE_TEMPLATE("sincos is within 2 ulp beside its zeros", T, double, float) {
    std::vector<T> x;
    for (int n = 1; n < 700'000; n += n < 5000 ? 1 : 37) {
        x.push_back(static_cast<T>(n * 1.57079632679489661923L));
    }
    CHECK(worst_sincos(x) < 2);
}

}  // namespace
}  // namespace test
