// Tells when Newton's method has stopped gaining.
#pragma once

#include <algorithm>
#include <limits>

namespace mercer {

class StallWatch {
  public:
    // A step gains if it clearly lowers the gap, or lowers the objective by a tenth of `tol`.
    void record(double gap, double objective, double tol) {
        const bool gained =
            gap < 0.7 * least_gap_ || objective < (1 - 0.1 * tol - 1e-13) * least_objective_;
        if (gained) {
            least_gap_ = std::min(least_gap_, gap);
            least_objective_ = std::min(least_objective_, objective);
        }
        idle_steps_ = gained ? 0 : idle_steps_ + 1;
    }

    void add_idle_steps(int steps) { idle_steps_ += steps; }
    [[nodiscard]] int idle_steps() const { return idle_steps_; }

  private:
    int idle_steps_ = 0;  // since the last gain
    double least_gap_ = std::numeric_limits<double>::infinity();
    double least_objective_ = std::numeric_limits<double>::infinity();
};

}  // namespace mercer
