#include "data/neighbor_tree.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "data/sorted_points.hpp"

namespace mercer {
namespace {

constexpr Index most_exact_dimensions = 5;
constexpr Index visits_per_neighbor = 40;  // This bounds a search in more dimensions.

// The nodes from `first` on: a root, then its left subtree, then its right one.
struct Subtree {
    std::int32_t first;
    std::int32_t size;

    [[nodiscard]] Subtree child(int side) const {
        const std::int32_t left = size / 2;
        return side == 0 ? Subtree{first + 1, left} : Subtree{first + 1 + left, size - 1 - left};
    }
};

float coarse(double square) { return static_cast<float>(std::min(square, 1e38)); }

double squared_distance(const double* a, const double* b, Index dimension) {
    double even = 0;
    double odd = 0;
    Index j = 0;
    for (; j + 1 < dimension; j += 2) {
        even += (a[j] - b[j]) * (a[j] - b[j]);
        odd += (a[j + 1] - b[j + 1]) * (a[j + 1] - b[j + 1]);
    }
    return j < dimension ? even + odd + (a[j] - b[j]) * (a[j] - b[j]) : even + odd;
}

}  // namespace

class NeighborTree::Builder {
  public:
    explicit Builder(NeighborTree& tree)
        : x_(tree.coordinates_),
          nodes_(tree.nodes_.data()),
          keys_(tree.size()),
          moved_(large_matrix(x_.rows(), x_.cols())),
          fineness_(x_.cols(), 1),
          gaps_(x_.cols()) {}

    void build(Team& team) {
        constexpr std::size_t enough_tasks = 512;
        const Index n = x_.cols();
        for (Index i = 0; i < n; ++i) {
            nodes_[i].point = static_cast<std::int32_t>(i);
            gaps_[i] = 1e30F;
        }
        fineness_(0) = -2e38;
        const Stage stage{"ordering", times(n, 1000 + 100 * x_.rows())};
        std::vector<Subtree> level{{0, static_cast<std::int32_t>(n)}};
        while (level.size() < enough_tasks && level.back().size > 16) {
            team.for_each(stage, count_of(level), [&](Index task) {
                Scratch<> box(x_.rows(), 3);
                split(at(level, task), box);
            });
            std::vector<Subtree> next;
            for (const Subtree parent : level) {
                next.insert(next.end(), {parent.child(0), parent.child(1)});
            }
            level = std::move(next);
        }
        team.for_each({"ordering", 10 * stage.flops}, count_of(level), [&](Index task) {
            Scratch<> box(x_.rows(), 3);
            split_all(at(level, task), box);
        });
        // The sort is stable, so a parent precedes a child of the same fineness.
        const SortedPoints order(team, view(fineness_));
        team.for_each_range(n, 8, [&](Index first, Index count) {
            for (Index rank = first; rank < first + count; ++rank) {
                nodes_[order.came_sorted() ? rank : order.rows[rank]].rank =
                    static_cast<std::int32_t>(rank);
            }
        });
    }

  private:
    struct Key {
        double value;
        std::int32_t node;
        std::int32_t point;
    };

    void split_all(Subtree tree, Scratch<>& box) {
        if (tree.size > 1) {
            split(tree, box);
            split_all(tree.child(0), box);
            split_all(tree.child(1), box);
        }
    }

    [[nodiscard]] bool precedes(const Key& a, const Key& b) const {
        if (a.value != b.value) {
            return a.value < b.value;
        }
        const double* const own = &x_(0, a.node);
        const auto [mine, theirs] = std::mismatch(own, own + x_.rows(), &x_(0, b.node));
        return mine == own + x_.rows() ? a.point < b.point : *mine < *theirs;
    }

    [[nodiscard]] float distance(const double* a, const double* b) const {
        return std::sqrt(coarse(squared_distance(a, b, x_.rows())));
    }

    [[nodiscard]] Key key(double value, std::int32_t node) const {
        return {value, node, nodes_[node].point};
    }

    // Sets the box's columns to its low corner, its high one and its middle. Returns its longest
    // axis.
    Index measure(Subtree tree, Scratch<>& box) const {
        const Index d = x_.rows();
        double* const low = &box(0, 0);
        double* const high = &box(0, 1);
        std::fill_n(low, d, infinity);
        std::fill_n(high, d, -infinity);
        for (const double* x = &x_(0, tree.first); x != &x_(0, tree.first) + tree.size * d;
             x += d) {
            for (Index j = 0; j < d; ++j) {
                low[j] = std::min(low[j], x[j]);
                high[j] = std::max(high[j], x[j]);
            }
        }
        Index axis = 0;
        for (Index j = 0; j < d; ++j) {
            box(j, 2) = (low[j] + high[j]) / 2;
            axis = coarse(high[j] - low[j]) > coarse(high[axis] - low[axis]) ? j : axis;
        }
        return axis;
    }

    // The interval along an axis that the ancestors' splits leave to a node.
    [[nodiscard]] Interval cell_of(std::int32_t node, Index axis) const {
        Interval cell{-infinity, infinity};
        for (Subtree above{0, static_cast<std::int32_t>(x_.cols())}; above.first != node;) {
            const int side = node < above.child(1).first ? 0 : 1;
            cell = nodes_[above.first].axis == axis ? nodes_[above.first].children[side] : cell;
            above = above.child(side);
        }
        return cell;
    }

    void split(Subtree tree, Scratch<>& box) {
        const Index d = x_.rows();
        const Index axis = measure(tree, box);
        Key* const keys = &keys_[tree.first];
        Key best = key(infinity, tree.first);
        for (std::int32_t node = tree.first; node < tree.first + tree.size; ++node) {
            const float off_center = distance(&x_(0, node), &box(0, 2));
            const float gap = tree.first == 0 ? 0 : gaps_[nodes_[node].point];
            const Key own = key(off_center - gap, node);
            best = precedes(own, best) ? own : best;
            keys_[node] = key(x_(axis, node), node);
        }
        fineness_(tree.first) = std::max<double>(fineness_(tree.first), -gaps_[best.point]);
        std::swap(keys[0], keys_[best.node]);
        std::nth_element(keys + 1, keys + 1 + tree.child(0).size, keys + tree.size,
                         [this](const Key& a, const Key& b) { return precedes(a, b); });
        for (Index i = tree.first; i < tree.first + tree.size; ++i) {
            for (Index j = 0; j < d; ++j) {
                moved_(j, i) = x_(j, keys_[i].node);
            }
            nodes_[i].point = keys_[i].point;
            float& gap = gaps_[keys_[i].point];
            gap = std::min(gap, distance(&x_(0, keys_[i].node), &x_(0, best.node)));
        }
        std::copy_n(&moved_(0, tree.first), tree.size * d, &x_(0, tree.first));

        Node& node = nodes_[tree.first];
        node.axis = static_cast<std::int32_t>(axis);
        node.cell = cell_of(tree.first, axis);
        for (const int side : {0, 1}) {
            const Subtree child = tree.child(side);
            Interval span{infinity, -infinity};
            for (Index i = child.first; i < child.first + child.size; ++i) {
                span = {std::min(span.low, keys_[i].value), std::max(span.high, keys_[i].value)};
            }
            node.children[side] = span;
            if (child.size > 0) {
                // A child that is split later chooses its point, and sets this again.
                const double own = child.size == 1 ? -gaps_[nodes_[child.first].point] : -infinity;
                fineness_(child.first) = std::max(fineness_(tree.first), own);
            }
        }
    }

    Matrix& x_;
    Node* nodes_;
    Buffer<Key> keys_;
    Matrix moved_;
    Matrix fineness_;     // It is minus each node's gap, or its parent's fineness if that is more.
    Buffer<float> gaps_;  // Each point's distance to the nearest point of the nodes above it.
};

// A branch's bound is the squared distance to its cell, which changes along one axis at a time
// (Arya and Mount's incremental distance).
template <bool BestFirst>
class NeighborTree::Search {
  public:
    Search(const NeighborTree& tree, const double* query, Index count, Neighbor least,
           Neighbor* out)
        : tree_(tree), query_(query), count_(count), least_(least), out_(out) {}

    Index run(Index ranks) {
        constexpr Index deepest = 32;
        const Index most_visits = visits_per_neighbor * std::max<Index>(count_, 8);
        const Buffer<Branch> memory(deepest + (BestFirst ? most_visits : 0));
        Branch* const waiting = memory.data();
        Index queued = 0;
        Index visits = 0;
        waiting[queued++] = {0, {0, static_cast<std::int32_t>(tree_.size())}};
        while (queued > 0 && (!BestFirst || visits < most_visits)) {
            if constexpr (BestFirst) {
                std::pop_heap(waiting, waiting + queued);
            }
            Branch here = waiting[--queued];
            while (here.bound <= reach_ && tree_.rank(here.nodes.first) < ranks) {
                ++visits;
                offer(here.nodes.first);
                if (here.nodes.size == 1) {
                    break;
                }
                const auto [near, far] = children_of(here);
                if (far.bound <= reach_ && far.nodes.size > 0) {
                    waiting[queued++] = far;
                    if constexpr (BestFirst) {
                        std::push_heap(waiting, waiting + queued);
                    }
                }
                here = near;
            }
        }
        return found_;
    }

  private:
    struct Branch {
        double bound;
        Subtree nodes;

        // The heap's greatest is the nearest.
        bool operator<(const Branch& other) const {
            return coarse(bound) != coarse(other.bound) ? bound > other.bound
                                                        : nodes.first > other.nodes.first;
        }
    };

    [[nodiscard]] std::pair<Branch, Branch> children_of(const Branch& parent) const {
        const Node& node = tree_.nodes_[parent.nodes.first];
        const auto square_to = [along = query_[node.axis]](Interval span) {
            const double gap = std::max({span.low - along, along - span.high, 0.0});
            return gap * gap;
        };
        const double rest = parent.bound - square_to(node.cell);
        const Branch both[] = {{rest + square_to(node.children[0]), parent.nodes.child(0)},
                               {rest + square_to(node.children[1]), parent.nodes.child(1)}};
        const int near = coarse(both[1].bound) < coarse(both[0].bound) ? 1 : 0;
        return {both[near], both[1 - near]};
    }

    void offer(std::int32_t node) {
        const double square = squared_distance(query_, tree_.coordinates(node), tree_.dimension());
        if (square > reach_) {
            return;
        }
        float rounded = coarse(square);
        std::uint32_t bits = 0;
        std::memcpy(&bits, &rounded, sizeof bits);
        const Neighbor neighbor = Neighbor{bits} << 32U | static_cast<std::uint32_t>(node);
        if (neighbor < least_ || (found_ == count_ && neighbor > out_[count_ - 1])) {
            return;
        }
        Index place = found_ == count_ ? count_ - 1 : found_++;
        for (; place > 0 && out_[place - 1] > neighbor; --place) {
            out_[place] = out_[place - 1];
        }
        out_[place] = neighbor;
        if (found_ == count_) {
            bits = static_cast<std::uint32_t>(out_[count_ - 1] >> 32U);
            std::memcpy(&rounded, &bits, sizeof bits);
            reach_ =
                double{rounded} * (1 + 1e-6);  // A point that ties as a float is still in reach.
        }
    }

    const NeighborTree& tree_;
    const double* query_;
    Index count_;
    Neighbor least_;
    Neighbor* out_;
    Index found_ = 0;
    double reach_ = infinity;
};

double NeighborTree::bytes(Index points, Index dimension) {
    constexpr int numbers_to_build = 9;
    return times(points, sizeof(Node)) +
           times(points, 2 * dimension + numbers_to_build, sizeof(double));
}

NeighborTree::NeighborTree(Team& team, Matrix coordinates) : coordinates_(std::move(coordinates)) {
    const Arena suspended;
    nodes_ = Buffer<Node>(size());
    Team::Span span(team, "ordering");
    Builder(*this).build(team);
    span.finish();
}

double NeighborTree::flops_per_neighbor() const {
    return dimension() <= most_exact_dimensions
               ? times(2000, dimension())
               : times(visits_per_neighbor, 1000 + 30 * dimension());
}

Index NeighborTree::nearest(const double* query, Index ranks, Index count, Neighbor least,
                            Neighbor* out) const {
    if (count == 0) {
        return 0;
    }
    return dimension() <= most_exact_dimensions
               ? Search<false>(*this, query, count, least, out).run(ranks)
               : Search<true>(*this, query, count, least, out).run(ranks);
}

}  // namespace mercer
