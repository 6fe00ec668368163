// The largest eigenvalues of a positive semidefinite operator, from its products with blocks.
//
// The block is wider than the number wanted, so that a repeated eigenvalue is found as often as it
// occurs. Each new block is orthogonalised against the whole basis, which restarts from its best
// vectors when it is full. Residuals come from the products themselves, not from a recurrence.
#pragma once

#include <cstdint>
#include <functional>

#include "linalg/dense.hpp"
#include "runtime/threads.hpp"

namespace mercer {

struct EigenProblem {
    Index size;
    Index wanted;
    std::function<Matrix(const Matrix&)> multiply;
    double flops_per_entry;  // of the operator, besides the product itself
    double tol;
    int max_iter;
    std::uint64_t seed;
};

struct EigenPairs {
    Vector values;  // in falling order
    Matrix vectors;
    double least_value = 0;  // that was seen; far below zero, the operator is indefinite
    double residual = 0;     // the worst, over its eigenvalue or the rounding of the first
    int iterations = 0;
};

double block_lanczos_bytes(Index size, Index wanted);

// A residual above tol is for the caller to judge.
EigenPairs block_lanczos(Team& team, const EigenProblem& problem);

}  // namespace mercer
