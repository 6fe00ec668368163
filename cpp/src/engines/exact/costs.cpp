#include "engines/exact/costs.hpp"

#include <algorithm>
#include <cmath>

#include "engines/exact/system.hpp"
#include "engines/storage_costs.hpp"
#include "runtime/memory.hpp"

namespace mercer {
namespace {

// The cost of starting and joining the threads of one iteration's stages.
constexpr double flops_to_wake = 1.5e7;

// A stored triangle of K takes much memory, so it must save this fraction of the time.
constexpr double least_saving = 0.25;

// Below this fraction of the diagonal, alpha is lost in a single-precision factor's rounding.
constexpr double least_float_alpha = 3e-5;

}  // namespace

ExactCosts::ExactCosts(Team& team, const GramMatrix& gram, const RidgeProblem& problem)
    : gram_(gram),
      problem_(problem),
      n_(as_double(gram.size())),
      targets_(as_double(problem.targets.cols())),
      base_bytes_(exact_system_bytes(gram.size(), problem.targets.cols())),
      budget_(team.budget().available(base_bytes_ + most_bytes(gram.size()))) {}

void ExactCosts::learn(const Vector& diagonal, bool single_precision) {
    const Vector weighted = problem_.scaled(problem_.scaled(diagonal));
    largest_ = weighted.maxCoeff();
    trace_ = weighted.sum();
    single_precision_ = single_precision;
    floats_serve_ =
        gram_.flops_per_entry() >= least_flops_to_store &&
        StoredGram::floats_serve(gram_.size(), diagonal.maxCoeff(), 0.02 * problem_.alpha);
}

bool ExactCosts::fits(double bytes) const { return bytes <= budget_; }

// Adds the products with K, from the kernel or from a stored triangle, whichever is cheaper.
ExactStrategy ExactCosts::with_products(ExactStrategy strategy, double iterations) const {
    strategy.bytes += base_bytes_;
    if (!fits(strategy.bytes)) {
        strategy.flops = ExactStrategy().flops;
        return strategy;
    }
    using Form = StoredGram::Form;
    const double checks = gram_.is_single() ? 1 : 2;
    const double pairs = n_ * n_ / 2;
    const double product = gram_.product_flops(problem_.targets.cols());
    const double reading = pairs * (StoredGram::flops_per_read + 6 * targets_);
    double iteration = single_precision_ ? product / 2 : product;
    if (gram_.is_single()) {
        iteration = product - pairs * 3 * targets_;
    }
    double least = iterations * iteration + checks * product;
    const auto consider = [&](Form form, double each_iteration, double check) {
        const double bytes = StoredGram::bytes(gram_.size(), form);
        const double flops = pairs * gram_.flops_per_entry() + bytes * flops_per_byte +
                             iterations * each_iteration + checks * check;
        if (!strategy.stores_gram && flops < (1 - least_saving) * least &&
            fits(strategy.bytes + bytes)) {
            strategy.stores_gram = true;
            strategy.form = form;
            least = flops;
            iteration = each_iteration;
        }
    };
    if (gram_.is_single()) {
        consider(Form::floats, reading / 2, reading);
    } else if (floats_serve_) {
        consider(Form::split, reading / 2, reading);
        consider(Form::floats, reading / 2, product);
    } else {
        consider(Form::doubles, reading, reading);
    }
    strategy.flops += iterations * strategy.flops_per_iteration + least;
    strategy.flops_per_iteration += iteration;
    return strategy;
}

ExactStrategy ExactCosts::cholesky() const {
    ExactStrategy strategy;
    strategy.bytes = base_bytes_ + Triangle<double>::bytes(gram_.size());
    if (fits(strategy.bytes)) {
        strategy.flops = 1.1 * n_ * n_ * n_ / 3 +
                         n_ * n_ * (gram_.flops_per_entry() + 12 * flops_per_byte + 5 * targets_);
        // For a costly kernel, a stored copy saves computing its values again for the residual.
        const double saved =
            n_ * n_ / 2 *
            (gram_.flops_per_entry() - 2 * StoredGram::flops_per_read - 8 * flops_per_byte);
        const auto form = gram_.is_single() ? StoredGram::Form::floats : StoredGram::Form::doubles;
        if (saved > least_saving * strategy.flops &&
            fits(strategy.bytes + StoredGram::bytes(gram_.size(), form))) {
            strategy.stores_gram = true;
            strategy.form = form;
            strategy.flops -= saved;
        }
    }
    return strategy;
}

ExactStrategy ExactCosts::cholesky_in_float() const {
    ExactStrategy strategy;
    const double least = least_float_alpha * largest_;
    // A shifted factor makes a poor preconditioner, so it is used only when a double-precision
    // factor does not fit.
    if (problem_.alpha < least && (cholesky().possible() || problem_.alpha == 0)) {
        return strategy;
    }
    strategy.single_precision = true;
    strategy.shift = problem_.alpha < least ? least : 0;
    strategy.bytes = Triangle<float>::bytes(gram_.size());
    strategy.flops =
        1.1 * n_ * n_ * n_ / 6 + n_ * n_ / 2 * (gram_.flops_per_entry() + 8 * flops_per_byte);
    strategy.flops_per_iteration = n_ * n_ * (6 * flops_per_byte + targets_);
    return with_products(strategy, 2 + std::log10(1 + largest_ / problem_.alpha) +
                                       3 * std::sqrt(least / problem_.alpha));
}

ExactStrategy ExactCosts::low_rank(Index rank, double residual_trace, bool flat) const {
    const double r = as_double(std::max<Index>(rank, 1));
    ExactStrategy strategy;
    // The shift costs nothing while it is below what the pivots leave, and it must be above the
    // rounding of the preconditioner's largest entries.
    const double harmless = problem_.alpha + 0.5 * residual_trace / r;
    strategy.single_precision = 1e-6 * trace_ <= harmless;
    strategy.shift =
        std::max(0.0, (strategy.single_precision ? 1e-6 : 1e-14) * trace_ - problem_.alpha);
    const Index size = gram_.size();
    if (rank > 0) {
        strategy.bytes = PivotedCholesky::bytes(size, rank) +
                         (strategy.single_precision ? low_rank_factor_bytes<float>(size, rank)
                                                    : low_rank_factor_bytes<double>(size, rank));
    }
    const double bytes = strategy.single_precision ? 4 : 8;
    strategy.flops = n_ * r * (r * (1.1 + 1.1 * bytes / 8) + gram_.flops_per_entry() + 150);
    strategy.flops_per_iteration =
        2 * n_ * r * bytes * (flops_per_byte + targets_ / 3) + 300 * n_ * targets_ + flops_to_wake;
    // This forecast of the iterations is within a factor of 1.5 on real data, at a residual of
    // 1e-8.
    const double digits = std::log(std::min(problem_.tol, 0.1)) / std::log(1e-8);
    const double alpha = std::max(problem_.alpha, 1e-14 * trace_);
    // A flat spectrum leaves a condition number of about trace / (rank alpha), and conjugate
    // gradients take ten times its root.
    const double rate = flat ? std::min(0.4, 10 / std::sqrt(r)) : 0.4;
    return with_products(
        strategy,
        digits * (3 + (residual_trace > 0 ? rate * std::sqrt(residual_trace / alpha) : 0)));
}

Index ExactCosts::most_pivots() const {
    const Index size = gram_.size();
    // Past half the rows a full factor is cheaper, and past 20,000 pivots the pivoting itself is
    // too slow.
    Index rank = std::min<Index>(std::max(size / 2, std::min<Index>(size, 64)), 20'000);
    while (rank > 0 && !fits(base_bytes_ + PivotedCholesky::bytes(size, rank) +
                             low_rank_factor_bytes<float>(size, rank))) {
        rank = rank * 7 / 8;
    }
    return rank;
}

}  // namespace mercer
