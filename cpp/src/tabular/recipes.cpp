#include "tabular/recipes.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {
namespace {

// A factorisation costs the cube of a leaf's rows. So leaves shrink as the table grows, which holds
// the total steady, until they reach their least size. From there the cost is linear.
Index leaf_rows_for(Index rows, double effort) {
    constexpr double least = 1500;
    constexpr double most = 20'000;
    constexpr double rows_times_square = 6e11;
    const double usual = std::max(least, std::sqrt(rows_times_square / as_double(rows)));
    return static_cast<Index>(std::min(std::sqrt(effort) * usual, most));
}

}  // namespace

// The Laplacian on ranks suits what trees suit: steps, and effects that add. The smooth Matern
// suits physical measurements. On two dozen public tables, each of the four had most weight
// somewhere.
const std::vector<MemberRecipe>& member_recipes() {
    using Start = TermRecipe::Start;
    constexpr TermRecipe stepped{0, Start::ranks, 0.7, 0};
    static const std::vector<MemberRecipe> recipes{
        {"Laplacian + Matern 3/2", {stepped, {1.5, Start::standard_scores, 0.5, 8}}, 0.8},
        {"Laplacian", {stepped}, 1},
        {"Matern 5/2", {{2.5, Start::standard_scores, 0.2, 12}}, 0.7},
        {"Matern 1/2", {{0.5, Start::ranks, 1, 8}}, 0.5}};
    return recipes;
}

// Half of a change in effort goes to the number of steps, and half to their cubic cost.
Workload::Workload(Index rows, double effort)
    : steps(static_cast<Index>(std::max(80 * std::sqrt(effort), 15.0))),
      batch_rows(static_cast<Index>(320 * std::pow(effort, 1.0 / 6))),
      learning_rate(std::min(0.14 / std::pow(effort, 0.25), 0.3)),
      leaf_rows(leaf_rows_for(rows, effort)),
      importance_flops(5e9 * effort) {}

}  // namespace mercer
