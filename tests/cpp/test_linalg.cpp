#include <Eigen/Cholesky>
#include <limits>

#include "linalg/cholesky.hpp"
#include "mercer/detail/eigen.hpp"
#include "mercer/errors.hpp"
#include "support.hpp"

namespace test {
namespace {

using namespace mercer;
using detail::view;

template <class T>
constexpr double eps = std::numeric_limits<T>::epsilon();

template <class T>
PanelMatrix<T> packed(const MatrixXd& matrix, Index cols) {
    PanelMatrix<T> panels(matrix.rows(), cols);
    pack(view(matrix), panels.write());
    return panels;
}

template <class T>
MatrixXd unpacked(Panels<const T> panels, Index rows, Index cols) {
    MatrixXd matrix(rows, cols);
    for_each_entry(panels, rows, cols, [&](T value, Index i, Index j) { matrix(i, j) = value; });
    return matrix;
}

template <class T>
Triangle<T> factored(const MatrixXd& matrix, int n_jobs = 0) {
    const Execution execution{n_jobs, 0, {}};
    Team team(execution);
    Triangle<T> triangle(matrix.rows());
    triangle.fill(team, {"", 0}, [&](Index row, Index rows, Index col, Index cols, Panels<T> tile) {
        pack(subview(view(matrix), row, col, rows, cols), tile);
    });
    cholesky(team, triangle);
    return triangle;
}

template <class T>
MatrixXd lower_factor(const Triangle<T>& triangle) {
    const Index n = triangle.size();
    const Index edge = triangle.edge();
    MatrixXd lower = MatrixXd::Zero(n, n);
    for (Index j = 0; j < n; ++j) {
        for (Index i = j; i < n; ++i) {
            lower(i, j) = *from(triangle.read(i / edge, j / edge), i % edge, j % edge).data;
        }
    }
    return lower;
}

// Its eigenvalues lie between 1 and 4.
MatrixXd positive_definite(Index n) {
    const MatrixXd noise = random_matrix(n, n, 7) / std::sqrt(static_cast<double>(n));
    return 2.5 * MatrixXd::Identity(n, n) + (noise + noise.transpose()) / 2;
}

TEST_CASE_TEMPLATE("the packed product matches Eigen's", T, double, float) {
    const auto& kernels = microkernels<T>();
    for (const Index vectors : {1, 2, 3, 4, 5, 25, 50}) {
        const Index m = vectors * kernels.lanes;
        const Index n = 5 * kernels.tile_cols;
        const Index k = 48;
        const MatrixXd a = random_matrix(m, k, 1);
        const MatrixXd b = random_matrix(k, n, 2);
        const MatrixXd c = random_matrix(m, n, 3);
        const auto run = [&](simd::Product kind, const MatrixXd& operand) {
            PanelMatrix<T> result = packed<T>(c, n);
            kernels.product(kind, m, n, k, packed<T>(a, k).read(),
                            packed<T>(operand, operand.cols()).read(), result.write());
            return unpacked(result.read(), m, n);
        };
        const MatrixXd product = a * b;
        CHECK(max_error(run(simd::Product::add_ab, b), c + product) < k * eps<T>);
        CHECK(max_error(run(simd::Product::subtract_ab, b), c - product) < k * eps<T>);
        CHECK(max_error(run(simd::Product::subtract_abt, b.transpose()), c - product) < k * eps<T>);
    }
}

TEST_CASE_TEMPLATE("Cholesky and its solves match Eigen's at every edge", T, double, float) {
    const Execution execution;
    Team team(execution);
    for (const Index n :
         {1, 2, 3, 4, 5, 11, 12, 13, 23, 24, 25, 47, 48, 49, 95, 96, 97, 191, 192, 193, 500}) {
        CAPTURE(n);
        const MatrixXd a = positive_definite(n);
        const Eigen::LLT<MatrixXd> oracle(a);
        const Triangle<T> factor = factored<T>(a);
        CHECK(max_error(lower_factor(factor), MatrixXd(oracle.matrixL())) < 20 * eps<T>);
        for (const Index count : {1, 5, 17, 97}) {
            const MatrixXd b = random_matrix(count, n, 4);
            PanelMatrix<T> x = packed<T>(b, factor.padded_size());
            cholesky_solve(team, factor, count, x);
            const MatrixXd expected = oracle.solve(b.transpose());
            CHECK(max_error(unpacked(x.read(), count, n), expected.transpose()) < 40 * eps<T>);
        }
    }
}

TEST_CASE_TEMPLATE("the factor does not depend on the number of threads", T, double, float) {
    const MatrixXd a = positive_definite(700);
    CHECK(max_error(lower_factor(factored<T>(a, 1)), lower_factor(factored<T>(a, 2))) == 0);
}

TEST_CASE_TEMPLATE("a bad pivot is reported with its row, and stops every thread", T, double,
                   float) {
    MatrixXd a = positive_definite(700);
    SUBCASE("indefinite") { a(301, 301) = -1; }
    SUBCASE("a repeated row") {
        a.row(301) = a.row(7);
        a.col(301) = a.col(7);
    }
    SUBCASE("NaN") { a(301, 5) = NAN; }
    CHECK_THROWS_WITH_AS(factored<T>(a), doctest::Contains("row 301"), SingularError);
}

TEST_CASE("the caller's floating-point mode is left alone") {
    (void)factored<double>(positive_definite(50));
    const volatile double tiny = std::numeric_limits<double>::min();
    CHECK(tiny / 4 > 0);
}

}  // namespace
}  // namespace test
