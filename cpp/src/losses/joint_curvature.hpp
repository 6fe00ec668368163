// The Hessian H of a joint loss by z, which has a block for each row.
//
// With d as that row's entries, the block is diag(d) for separate functions, and
// diag(d) - d d' / sum(d) for coupled ones. The latter is the Laplacian of a graph on the classes.
#pragma once

#include "linalg/dense.hpp"
#include "runtime/threads.hpp"

namespace mercer {

class JointCurvature {
  public:
    JointCurvature(Team& team, Matrix entries, bool coupled, bool fit_intercept);

    [[nodiscard]] const Matrix& entries() const { return entries_; }
    [[nodiscard]] bool coupled() const { return shares_.size() != 0; }

    // These give an entry of each row's block: (k, k), and minus (k, l) for coupled functions.
    [[nodiscard]] Vector diagonal(Index k) const;
    [[nodiscard]] Vector between(Index k, Index l) const {
        return entries_.col(k).cwiseProduct(shares_.col(l));
    }

    // H v, where `v` holds the rows from `top` on.
    [[nodiscard]] Matrix times(Matrix v, Index top = 0) const;

    // H = R R', where R' is diag(sqrt(d)) times this centring of each row.
    [[nodiscard]] Matrix centered(Matrix v, Index top) const;
    [[nodiscard]] Matrix centered_transposed(Matrix v, Index top) const;

    // The change in the intercepts that lowers the sums of the coefficients by `sums`, to first
    // order. It is zero without an intercept.
    [[nodiscard]] RowVector intercept_step(const RowVector& sums) const;

  private:
    Matrix entries_;
    Matrix shares_;  // the entries over their row's sum, if the functions are coupled
    // The pseudoinverse of the sum of the blocks. For separate functions it is only the diagonal.
    Matrix inverse_of_sum_;
};

}  // namespace mercer
