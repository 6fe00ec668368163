#include "tabular/batch_loss.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.hpp"
#include "linalg/inverse.hpp"
#include "linalg/products.hpp"

namespace mercer {
namespace {

constexpr double tiny = 1e-100;  // A batch's targets may all be zero.

Matrix dense_inverse(Team& team, const Triangle<double>& factor) {
    const InverseFactor inverse(team, factor);
    const Index m = factor.size();
    const Index edge = factor.edge();
    Matrix whole(m, m);
    for (Index i = 0; i < factor.tiles(); ++i) {
        for (Index j = 0; j <= i; ++j) {
            PanelMatrix<double> tile(factor.extent(i), factor.extent(j));
            inverse.add_tile(team, i, j, tile.write());
            for_each_entry(tile.read(), std::min(edge, m - i * edge), std::min(edge, m - j * edge),
                           [&](double value, Index r, Index c) {
                               whole(i * edge + r, j * edge + c) =
                                   whole(j * edge + c, i * edge + r) = value;
                           });
        }
    }
    return whole;
}

// This adds A B' to `out`.
void add_outer(const Matrix& a, const Matrix& b, Matrix& out) {
    const Matrix transposed = b.transpose();
    microkernels<double>().multiply_transposed(a.cols(), a.rows(), row_major(a.data(), a.rows()),
                                               b.rows(), read(transposed), write(out), nullptr);
}

Matrix times_own_transpose(const Matrix& a, Index padded) {
    PanelMatrix<double> packed(padded, padded);
    pack(view(a), packed.write());
    PanelMatrix<double> square(padded, padded);
    microkernels<double>().product(simd::Product::add_abt_lower, padded, padded, padded,
                                   packed.read(), packed.read(), square.write());
    mirror_lower(square.write(), a.rows());
    return unpack(square.read(), a.rows(), a.rows());
}

}  // namespace

Matrix loss_slopes(Team& team, const Matrix& covariance, const Matrix& y, const Vector& weights,
                   double left_out_share) {
    Triangle<double> factor(y.rows());
    factor.fill(team, {"", 0},
                [&](Index row, Index height, Index col, Index width, Panels<double> tile) {
                    pack(subview(view(covariance), row, col, height, width), tile);
                });
    cholesky(team, factor);
    const Matrix inverse = dense_inverse(team, factor);
    const Matrix u = solve(team, factor, Inverse::of_matrix, y);
    const double m = as_double(y.rows());

    Matrix slopes = (1 - left_out_share) * inverse;
    add_outer(u, -(1 - left_out_share) * m / (u.cwiseProduct(y).sum() + tiny) * u, slopes);

    // An error is u_i over the inverse's diagonal entry, and both of those move with C.
    const Matrix errors = inverse.diagonal().cwiseInverse().asDiagonal() * u;
    const Vector squares = errors.rowwise().squaredNorm();
    const Vector factors = left_out_share * m / (weights.dot(squares) + tiny) *
                           weights.cwiseQuotient(inverse.diagonal());
    const Matrix v = -solve(team, factor, Inverse::of_matrix, factors.asDiagonal() * errors);
    add_outer(v, u, slopes);
    add_outer(u, v, slopes);
    slopes +=
        2 * times_own_transpose(inverse * factors.cwiseProduct(squares).cwiseSqrt().asDiagonal(),
                                factor.padded_size());
    return std::sqrt(as_double(y.cols())) / 2 * slopes;
}

}  // namespace mercer
