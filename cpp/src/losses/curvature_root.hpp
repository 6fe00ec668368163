// The root R of a joint loss's Hessian H = R R', applied to a few rows in each task.
#pragma once

#include "losses/joint_curvature.hpp"

namespace mercer {

class CurvatureRoot {
  public:
    // The arguments must outlive it.
    CurvatureRoot(Team& team, const JointCurvature& curvature);

    // These give R u, R' v + u, and a u for which R u = v.
    [[nodiscard]] Matrix times(const Matrix& u) const;
    [[nodiscard]] Matrix transposed_times_plus(Matrix v, const Matrix& u) const;
    [[nodiscard]] Matrix solve(const Matrix& v) const;

    // The orthogonal projection that leaves each column of R u with a sum of zero.
    [[nodiscard]] Matrix project(Matrix u) const;

  private:
    struct Rows {
        template <class M>
        auto of(M& matrix) const {
            return matrix.middleRows(top, count);
        }

        Index top;
        Index count;
    };

    [[nodiscard]] Rows rows_of(Index task) const;
    template <class Body>
    void for_each_task(Body body) const;
    [[nodiscard]] Matrix times(const Matrix& u, Rows rows) const;
    [[nodiscard]] Matrix transposed_times(Matrix v, Rows rows) const;

    Team& team_;
    const JointCurvature& curvature_;
    Matrix roots_;
    Stage stage_;
    Index tasks_;
};

}  // namespace mercer
