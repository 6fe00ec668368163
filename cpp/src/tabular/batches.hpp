// The batches of rows that tune a member.
#pragma once

#include <algorithm>
#include <functional>

#include "runtime/random.hpp"
#include "tabular/partition.hpp"

namespace mercer {

// Rows from all over the table show its broad shape. Rows from one small leaf lie as close together
// as they will in the fit, so they show the fine detail that only a table of this size can resolve.
class BatchSampler {
  public:
    BatchSampler(Index rows, Index batch_rows, Random random)
        : rows_(rows), batch_rows_(std::min(batch_rows, rows)), random_(random) {}

    // `points` gives all the rows under the present metric. It is called every few batches.
    [[nodiscard]] Indices draw(Team& team, const std::function<Matrix()>& points);

  private:
    Index rows_;
    Index batch_rows_;
    Random random_;
    Index drawn_ = 0;
    Index drawn_at_last_cut_ = 0;
    std::vector<LeafRows> leaves_;  // These have not given a batch yet.
};

}  // namespace mercer
