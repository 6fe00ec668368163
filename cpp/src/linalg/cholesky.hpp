// Parallel Cholesky factorisation and its solves. Results do not depend on the number of threads.
#pragma once

#include "linalg/triangle.hpp"

namespace mercer {

// A becomes L, with A = L L'. Throws SingularError at a pivot that is lost in rounding error.
template <class T>
void cholesky(Team& team, Triangle<T>& a);

// Each of the `count` rows of b, of length l.padded_size(), is replaced by A^-1 times itself.
template <class T>
void cholesky_solve(Team& team, const Triangle<T>& l, Index count, PanelMatrix<T>& b);

}  // namespace mercer
