// A k-d tree that cuts a member's points into leaves, each small enough for an exact model.
#pragma once

#include <vector>

#include "linalg/dense.hpp"

namespace mercer {

struct Partition {
    // A point goes to `above` if its coordinate is above the threshold, and else to `below`. Each
    // is a later split, or else -1 minus the number of a leaf.
    struct Split {
        Index coordinate;
        double threshold;
        Index below;
        Index above;
    };

    [[nodiscard]] Index leaf_count() const { return count_of(splits) + 1; }
    [[nodiscard]] Index leaf_of(const double* point) const;

    std::vector<Split> splits;
};

struct LeafRows {
    Indices own;
    Indices margin;  // These lie just outside, so that the leaf's model is good up to its edge.
};

struct PartitionedRows {
    Partition partition;
    std::vector<LeafRows> leaves;
};

// `points` has a column for each row, in a random order. A leaf has at most `most_rows` of its own,
// unless they are all equal, and up to `margin` times as many from outside.
PartitionedRows partition_rows(Team& team, const Matrix& points, Index most_rows, double margin);

}  // namespace mercer
