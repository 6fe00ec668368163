#include "tabular/partition.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace mercer {
namespace {

// A row outside a leaf, after its distance beyond the leaf's faces.
using Outsider = std::pair<double, Index>;

struct TreeNode {
    Indices rows;
    std::vector<Outsider> outsiders;
    std::optional<Partition::Split> split;  // Its sides are positions among the nodes.
};

class Cutter {
  public:
    Cutter(const Matrix& points, Index most_rows, double margin)
        : points_(points), most_rows_(most_rows), margin_(margin) {}

    // The tree grows a level at a time, with a task for each new node.
    PartitionedRows cut(Team& team) {
        constexpr double flops_per_row = 2000;
        nodes_.push_back(make_node(first_indices(points_.cols()), {}));
        for (Index first = 0; first < count_of(nodes_);) {
            const Index end = count_of(nodes_);
            Indices parents;
            for (Index k = first; k < end; ++k) {
                if (std::optional<Partition::Split>& split = at(nodes_, k).split) {
                    split->below = end + 2 * count_of(parents);
                    split->above = split->below + 1;
                    parents.push_back(k);
                }
            }
            nodes_.resize(nodes_.size() + 2 * parents.size());
            team.for_each(
                {"", times(points_.cols(), flops_per_row)}, 2 * count_of(parents), [&](Index task) {
                    const TreeNode& parent = at(nodes_, at(parents, task / 2));
                    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a parent has it
                    at(nodes_, end + task) = side_of(parent, *parent.split, task % 2 == 1);
                });
            for (const Index k : parents) {
                at(nodes_, k) = {{}, {}, at(nodes_, k).split};
            }
            first = end;
        }
        PartitionedRows result;
        collect(nodes_.front(), result);
        return result;
    }

  private:
    // Numbers the splits and the leaves depth first. Returns a value for Split::below or above.
    Index collect(TreeNode& node, PartitionedRows& result) {
        if (!node.split) {
            LeafRows& leaf = result.leaves.emplace_back(LeafRows{std::move(node.rows), {}});
            for (const Outsider& each : node.outsiders) {
                leaf.margin.push_back(each.second);
            }
            return -count_of(result.leaves);
        }
        Partition::Split split = *node.split;
        const Index number = count_of(result.partition.splits);
        result.partition.splits.push_back(split);
        split.below = collect(at(nodes_, split.below), result);
        split.above = collect(at(nodes_, split.above), result);
        at(result.partition.splits, number) = split;
        return number;
    }

    [[nodiscard]] TreeNode make_node(Indices rows, std::vector<Outsider> outsiders) const {
        const auto nearest = static_cast<Index>(margin_ * as_double(rows.size()));
        if (nearest < count_of(outsiders)) {
            std::nth_element(outsiders.begin(), outsiders.begin() + nearest, outsiders.end());
            outsiders = {outsiders.begin(), outsiders.begin() + nearest};
        }
        const auto split = count_of(rows) > most_rows_ ? choose_split(rows) : std::nullopt;
        return {std::move(rows), std::move(outsiders), split};
    }

    [[nodiscard]] TreeNode side_of(const TreeNode& parent, const Partition::Split& split,
                                   bool above) const {
        const auto beyond = [&](Index row) {
            return (above ? -1 : 1) * (points_(split.coordinate, row) - split.threshold);
        };
        std::vector<Outsider> outsiders = parent.outsiders;
        for (auto& [distance, row] : outsiders) {
            distance += std::max(beyond(row), 0.0);
        }
        Indices own;
        for (const Index row : parent.rows) {
            if ((points_(split.coordinate, row) > split.threshold) == above) {
                own.push_back(row);
            } else if (margin_ > 0) {
                outsiders.emplace_back(beyond(row), row);
            }
        }
        return make_node(std::move(own), std::move(outsiders));
    }

    // The coordinate with the largest mean deviation is cut. A sample usually shows which that is.
    [[nodiscard]] std::optional<Partition::Split> choose_split(const Indices& rows) const {
        for (const Index count : {std::min<Index>(512, count_of(rows)), count_of(rows)}) {
            Vector mean = Vector::Zero(points_.rows());
            Vector deviation = mean;
            // Offsets from one row are exactly zero where the rows agree.
            const auto offset = [&](Index k) {
                return points_.col(at(rows, k)) - points_.col(rows.front());
            };
            for (Index k = 0; k < count; ++k) {
                mean += offset(k) / as_double(count);
            }
            for (Index k = 0; k < count; ++k) {
                deviation += (offset(k) - mean).cwiseAbs();
            }
            if (Index widest = 0; deviation.maxCoeff(&widest) > 0) {
                return Partition::Split{widest, threshold_for(rows, widest), 0, 0};
            }
        }
        return std::nullopt;
    }

    // Each side is to hold a whole number of full leaves. Equal values stay together, so the cut is
    // on whichever side of them comes nearer to that.
    [[nodiscard]] double threshold_for(const Indices& rows, Index coordinate) const {
        Vector values = points_(coordinate, rows);
        const Index leaves = ceil_div(values.size(), most_rows_);
        const Index wanted = values.size() * (leaves / 2) / leaves;
        std::nth_element(values.begin(), values.begin() + wanted, values.end());
        const double middle = values[wanted];
        const Index before = (values.array() < middle).count();
        const Index through = (values.array() <= middle).count();
        const bool cut_before =
            through == values.size() || (before > 0 && wanted - before <= through - wanted);
        const double low =
            cut_before ? (values.array() < middle).select(values, -infinity).maxCoeff() : middle;
        const double high =
            cut_before ? middle : (values.array() > middle).select(values, infinity).minCoeff();
        const double half_way = low + (high - low) / 2;
        return half_way < high ? half_way : low;
    }

    const Matrix& points_;
    Index most_rows_;
    double margin_;
    std::vector<TreeNode> nodes_;
};

}  // namespace

Index Partition::leaf_of(const double* point) const {
    Index next = splits.empty() ? -1 : 0;
    while (next >= 0) {
        const Split& split = at(splits, next);
        next = point[split.coordinate] > split.threshold ? split.above : split.below;
    }
    return -1 - next;
}

PartitionedRows partition_rows(Team& team, const Matrix& points, Index most_rows, double margin) {
    return Cutter(points, most_rows, margin).cut(team);
}

}  // namespace mercer
