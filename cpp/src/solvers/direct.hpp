// Exact ridge regression by Cholesky.
#pragma once

#include "solvers/ridge_problem.hpp"

namespace mercer {

// What solve_direct allocates.
double direct_solver_bytes(Index rows, Index targets);

// Throws SingularError. A residual above tol is for the caller to judge.
RidgeSolution solve_direct(Team& team, const RidgeProblem& problem);

}  // namespace mercer
