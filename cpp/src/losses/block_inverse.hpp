// The inverse of the joint Hessian I + F' H F on some features F, or of its diagonal blocks. It
// preconditions the steps of the joint Newton method.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "linalg/triangle.hpp"
#include "losses/joint_curvature.hpp"

namespace mercer {

// From the cheapest to the most accurate.
enum class Blocks : std::uint8_t {
    shared,    // one block, of the functions' mean curvature, serves them all
    separate,  // a block for each function, which is the whole Hessian unless they are coupled
    coupled,   // the blocks between the functions too
};

class BlockInverse {
  public:
    struct Normal {
        // Returns F' diag(weights) F, or an estimate of it. With an intercept, F ends with a column
        // of ones, which has no penalty.
        std::function<Triangle<double>(Team&, const Vector& weights)> compute;
        Index cols;
        // These are for one call. Without them, the calls never run side by side.
        double flops = 0;
        double bytes = 0;
    };

    // For an F of `cols` columns. `normal_flops` is the cost of one call of Normal.
    static double bytes(Blocks blocks, Index cols, Index functions);
    static double flops(Blocks blocks, Index cols, Index functions, double normal_flops);
    static double flops_to_apply(Blocks blocks, Index cols, Index functions);

    // `width` is the number of columns that have a penalty. Throws SingularError.
    BlockInverse(Team& team, const JointCurvature& curvature, Blocks blocks, Index width,
                 const Normal& normal);

    // `m` has a row for each column of F, and a column for each function.
    [[nodiscard]] Matrix solve(Team& team, Matrix m) const;

  private:
    std::vector<Triangle<double>> factors_;
    bool coupled_;
};

}  // namespace mercer
