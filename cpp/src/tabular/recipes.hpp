// The members of the ensemble, and how much work goes into each.
#pragma once

#include <vector>

#include "mercer/kernel.hpp"
#include "runtime/views.hpp"

namespace mercer {

// A member's kernel is a sum of terms, each on a warp of its own.
struct TermRecipe {
    enum class Start : std::uint8_t { ranks, standard_scores };

    [[nodiscard]] Kernel kernel() const { return manhattan() ? laplacian() : matern(1.0, nu); }
    [[nodiscard]] bool manhattan() const { return nu == 0; }

    double nu;  // This is a Matern kernel's smoothness, or 0 for the Laplacian.
    Start start;
    double bending;    // This is the prior's spread of the logarithm of a warp's slope.
    Index directions;  // The metric has so many that are oblique to the columns.
};

struct MemberRecipe {
    const char* name;
    std::vector<TermRecipe> terms;
    double left_out_share;  // See loss_slopes.
};

const std::vector<MemberRecipe>& member_recipes();

// What an effort allows on a table of so many rows.
struct Workload {
    Workload(Index rows, double effort);

    Index steps;
    Index batch_rows;
    double learning_rate;
    Index leaf_rows;
    double importance_flops;
};

}  // namespace mercer
