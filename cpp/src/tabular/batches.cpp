#include "tabular/batches.hpp"

namespace mercer {

Indices BatchSampler::draw(Team& team, const std::function<Matrix()>& points) {
    constexpr Index one_broad_in = 3;
    constexpr Index batches_per_cut = 20;
    if (drawn_++ % one_broad_in == 0 || rows_ < 2 * batch_rows_) {
        return random_.subset(rows_, batch_rows_);
    }
    if (cells_.empty() || drawn_ >= drawn_at_last_cut_ + batches_per_cut) {
        drawn_at_last_cut_ = drawn_;
        cells_ = partition_rows(team, points(), batch_rows_ * 5 / 4, 0).cells;
    }
    std::vector<double> sizes;
    sizes.reserve(cells_.size());
    for (const CellRows& cell : cells_) {
        sizes.push_back(as_double(cell.own.size()));
    }
    const auto chosen = cells_.begin() + WeightedChoice(sizes).draw(random_);
    Indices batch = picked(chosen->own, random_.subset(count_of(chosen->own), batch_rows_));
    cells_.erase(chosen);
    return batch;
}

}  // namespace mercer
