#include "tabular/partition.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

namespace mercer {
namespace {

// A row outside a leaf, after its distance beyond the leaf's faces.
using Outsider = std::pair<double, Index>;

class Cutter {
  public:
    Cutter(Team& team, const Matrix& points, Index most_rows, double margin)
        : team_(team), points_(points), most_rows_(most_rows), margin_(margin) {}

    // Returns a value for Split::below or Split::above.
    Index cut(Indices rows, std::vector<Outsider> outsiders) {
        team_.checkpoint();
        keep_nearest(outsiders, static_cast<Index>(margin_ * as_double(rows.size())));
        const auto split = count_of(rows) > most_rows_ ? choose_split(rows) : std::nullopt;
        if (!split) {
            LeafRows& leaf = result.leaves.emplace_back(LeafRows{std::move(rows), {}});
            for (const Outsider& each : outsiders) {
                leaf.margin.push_back(each.second);
            }
            return -count_of(result.leaves);
        }
        const Index number = count_of(result.partition.splits);
        result.partition.splits.push_back(*split);
        const Index below = cut_side(rows, outsiders, *split, false);
        const Index above = cut_side(rows, outsiders, *split, true);
        at(result.partition.splits, number) = {split->coordinate, split->threshold, below, above};
        return number;
    }

    PartitionedRows result;

  private:
    static void keep_nearest(std::vector<Outsider>& outsiders, Index count) {
        if (count < count_of(outsiders)) {
            std::nth_element(outsiders.begin(), outsiders.begin() + count, outsiders.end());
            outsiders.resize(static_cast<std::size_t>(count));
        }
    }

    Index cut_side(const Indices& rows, std::vector<Outsider> outsiders,
                   const Partition::Split& split, bool above) {
        const auto beyond = [&](Index row) {
            return (above ? -1 : 1) * (points_(split.coordinate, row) - split.threshold);
        };
        for (auto& [distance, row] : outsiders) {
            distance += std::max(beyond(row), 0.0);
        }
        Indices own;
        for (const Index row : rows) {
            if ((points_(split.coordinate, row) > split.threshold) == above) {
                own.push_back(row);
            } else if (margin_ > 0) {
                outsiders.emplace_back(beyond(row), row);
            }
        }
        return cut(std::move(own), std::move(outsiders));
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
        constexpr double infinity = std::numeric_limits<double>::infinity();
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

    Team& team_;
    const Matrix& points_;
    Index most_rows_;
    double margin_;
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
    Cutter cutter(team, points, most_rows, margin);
    cutter.cut(first_indices(points.cols()), {});
    return std::move(cutter.result);
}

}  // namespace mercer
