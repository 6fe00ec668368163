// A low-rank factor K ~ F F' by randomly pivoted Cholesky, which preconditions all the functions of
// a joint Newton step. With an intercept, F ends with a column of ones.
#pragma once

#include <optional>

#include "evaluate/gram_matrix.hpp"
#include "losses/block_inverse.hpp"
#include "losses/joint_problem.hpp"

namespace mercer {

class SharedFactor {
  public:
    // It starts with no pivots. The arguments must outlive it.
    SharedFactor(Team& team, const GramMatrix& gram, const JointProblem& problem);

    [[nodiscard]] const Vector& diagonal() const { return entries_.diagonal; }
    [[nodiscard]] Index rank() const { return rank_; }

    // The rank to try after `rank`, or 0 if none would help and fit in memory.
    [[nodiscard]] Index next_rank(Index rank) const;

    // The cost of one step's preconditioner, and that of each use of it.
    [[nodiscard]] double flops(Index rank) const;
    [[nodiscard]] double flops_to_apply() const;

    // Takes new pivots, among the rows that have most curvature now. Throws SingularError if the
    // kernel is indefinite.
    void pivot(Index rank, const JointCurvature& curvature);

    // Factors I + F'H F for one step.
    void prepare(const JointCurvature& curvature);

    // F (I + F'H F)^-1 F' m, or zero if there is no factor.
    [[nodiscard]] Matrix explain(const Matrix& m) const;

  private:
    [[nodiscard]] Index cols() const { return rank_ + (problem_.shared.fit_intercept ? 1 : 0); }
    [[nodiscard]] double bytes(Index rank) const;
    [[nodiscard]] double normal_flops(Index rank) const;
    [[nodiscard]] Triangle<double> normal(Team& team, const Indices& rows,
                                          const Vector& weights) const;

    Team& team_;
    const JointProblem& problem_;
    MatrixEntries entries_;
    Index size_;
    Blocks blocks_;
    double normal_rows_;  // the mean number of rows in a block of the last preconditioner
    Index rank_ = 0;
    bool complete_ = false;  // More pivots would not help.
    std::optional<Budget::Reservation> reserved_;
    Matrix f_;  // a padded column for each row of F
    std::optional<BlockInverse> inverse_;
};

}  // namespace mercer
