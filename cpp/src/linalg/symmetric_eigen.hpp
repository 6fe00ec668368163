// Every eigenpair of a small dense matrix. Most of the work is in the vectors, whose rows do not
// depend on each other, so the threads share those.
#pragma once

#include "linalg/dense.hpp"
#include "runtime/threads.hpp"

namespace mercer {

struct SymmetricEigen {
    Vector values;  // the largest first
    Matrix vectors;
};

// `a` is symmetric and finite.
SymmetricEigen symmetric_eigen(Team& team, const Matrix& a);

}  // namespace mercer
