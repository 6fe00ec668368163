#include "tabular/batches.hpp"

namespace mercer {

Indices BatchSampler::draw(Team& team, const std::function<Matrix()>& points) {
    constexpr Index one_broad_in = 3;
    constexpr Index batches_per_cut = 20;
    if (drawn_++ % one_broad_in == 0 || rows_ < 2 * batch_rows_) {
        return random_.subset(rows_, batch_rows_);
    }
    if (leaves_.empty() || drawn_ >= drawn_at_last_cut_ + batches_per_cut) {
        drawn_at_last_cut_ = drawn_;
        leaves_ = partition_rows(team, points(), batch_rows_ * 5 / 4, 0).leaves;
    }
    std::vector<double> sizes;
    sizes.reserve(leaves_.size());
    for (const LeafRows& leaf : leaves_) {
        sizes.push_back(as_double(leaf.own.size()));
    }
    const auto chosen = leaves_.begin() + WeightedChoice(sizes).draw(random_);
    Indices batch = picked(chosen->own, random_.subset(count_of(chosen->own), batch_rows_));
    leaves_.erase(chosen);
    return batch;
}

}  // namespace mercer
