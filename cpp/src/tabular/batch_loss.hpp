// The loss that tunes a member on one batch of rows.
#pragma once

#include "linalg/dense.hpp"

namespace mercer {

// Returns the loss's derivatives by the entries of the batch's covariance C, noise included. With m
// rows, t targets, leave-one-out errors r and a share s, the loss is sqrt(t) / 2 times
//
//     (1 - s) (log det C + m log tr(y' C^-1 y)) + s m log sum(w r^2).
//
// The first part is the negative log marginal likelihood at the best amplitude. It is steady, but a
// kernel that does not suit the data misleads it. The second is noisier, but is what predictions
// are judged by. Targets that share their rows say less than t independent ones would, hence the
// root.
Matrix loss_slopes(Team& team, const Matrix& covariance, const Matrix& y, const Vector& weights,
                   double left_out_share);

}  // namespace mercer
