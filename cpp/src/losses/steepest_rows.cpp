#include "losses/steepest_rows.hpp"

#include <algorithm>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

namespace mercer {
namespace {

struct Candidate {
    bool operator<(const Candidate& other) const {
        return std::tie(score, tie) < std::tie(other.score, other.tie);
    }

    double score;
    std::uint32_t tie;  // a hash that breaks ties, since neighbouring rows tend to be alike
    Index row;
};

// Keeps the `count` least candidates whose scores are below a limit.
class Shortlist {
  public:
    Shortlist(Index count, double limit) : count_(count), bar_{limit, 0, 0} {}

    void offer(const Candidate& candidate) {
        if (candidate < bar_) {
            best_.push_back(candidate);
            if (count_of(best_) == 2 * count_) {
                trim();
            }
        }
    }

    [[nodiscard]] std::vector<Candidate> sorted() && {
        if (count_of(best_) > count_) {
            trim();
        }
        std::sort(best_.begin(), best_.end());
        return std::move(best_);
    }

  private:
    void trim() {
        std::nth_element(best_.begin(), best_.begin() + count_ - 1, best_.end());
        best_.resize(static_cast<std::size_t>(count_));
        bar_ = best_.back();
    }

    Index count_;
    Candidate bar_;
    std::vector<Candidate> best_;
};

}  // namespace

std::array<Indices, 2> steepest_rows(Team& team, const DualSlopes& slopes, Index count) {
    constexpr Index task_rows = 32768;
    const Index rows = slopes.values.size();
    const auto of_task = [&](Index task) {
        const bool rising = task % 2 == 0;
        const Vector& own = rising ? slopes.up : slopes.down;
        Shortlist list(count, rising ? slopes.most_down : -slopes.least_up);
        const Index top = task / 2 * task_rows;
        for (Index k = top; k < std::min(rows, top + task_rows); ++k) {
            const double slope = slopes.values[k] + own[k];
            list.offer({rising ? slope : -slope, static_cast<std::uint32_t>(k) * 2654435769U, k});
        }
        return std::move(list).sorted();
    };
    std::array<std::vector<Candidate>, 2> best;
    team.reduce({"solving", times(rows + 20 * count, 500)}, 2 * ceil_div(rows, task_rows), of_task,
                [&](Index task, const std::vector<Candidate>& more) {
                    std::vector<Candidate>& all = at(best, task % 2);
                    const auto middle = all.insert(all.end(), more.begin(), more.end());
                    std::inplace_merge(all.begin(), middle, all.end());
                    all.resize(std::min(all.size(), static_cast<std::size_t>(count)));
                });
    std::array<Indices, 2> steepest;
    for (Index side = 0; side < 2; ++side) {
        for (const Candidate& candidate : at(best, side)) {
            at(steepest, side).push_back(candidate.row);
        }
    }
    return steepest;
}

}  // namespace mercer
