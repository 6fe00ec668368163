// Several functions on the same rows with a smooth loss, which are solved together so that each
// pass over the kernel serves them all. Matrices have a column for each function.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "losses/loss_problem.hpp"

namespace mercer {

// Minus the loss's derivatives by z, and the entries of its JointCurvature.
struct JointResponses {
    Matrix coefficients;
    Matrix curvatures;
};

// Sums over the rows, for each function.
struct JointSums {
    RowVector loss;
    RowVector capped_loss;
    RowVector gap;
};

class JointProblem {
  public:
    JointProblem(LossProblem first, Index count, bool couples)
        : shared(std::move(first)), functions(count), coupled(couples) {}
    JointProblem(const JointProblem&) = delete;
    JointProblem& operator=(const JointProblem&) = delete;
    virtual ~JointProblem() = default;

    [[nodiscard]] virtual JointResponses respond(Team& team, const Matrix& z) const = 0;
    [[nodiscard]] virtual JointSums sums(Team& team, const Matrix& z, const Matrix& c) const = 0;

    // Returns the b that minimises the loss of values + b, or zeros without an intercept.
    [[nodiscard]] virtual RowVector best_intercept(Team& team, const Matrix& values,
                                                   RowVector start) const = 0;

    // Returns nearby coefficients at which the dual objective is finite.
    [[nodiscard]] virtual Matrix feasible(Team& team, Matrix c) const = 0;

    // Coupled functions have one objective and one gap, and each takes an equal share of them.
    [[nodiscard]] RowVector pooled(const RowVector& parts) const {
        return coupled ? RowVector::Constant(functions, parts.mean()) : parts;
    }

    LossProblem shared;  // the first function's, whose weights and options are those of all
    Index functions;
    bool coupled;  // whether a row's loss is other than a sum over the functions
};

// Problems with equal weights and options, whose loss needs no smoothing.
std::unique_ptr<const JointProblem> separate_problems(std::vector<LossProblem> problems);

// A solution before its certificate. The members are as in LossSolution.
struct JointCandidate {
    Matrix dual_coef;
    Matrix values;
    RowVector intercept;
    RowVector squared_norms;
    RowVector distances;  // as in certify()
};

// Computes each function's best intercept, objective and duality gap. Throws NumericalError.
std::vector<LossSolution> certify_jointly(Team& team, const JointProblem& problem,
                                          const JointCandidate& candidate);

}  // namespace mercer
