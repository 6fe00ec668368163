// A round picks the rows that most violate the optimality conditions, solves for their coefficients
// by SMO, and updates f on the active rows by one fused product. Shrinking removes rows that have
// settled at a bound from the active set, until the next certificate (the duality gap over all the
// rows) checks them again.
//
// Up to the first certificate, the products may be in single precision. Each is compared with the
// block's own values, and that certificate comes early if their errors begin to matter.
#include "losses/dual_solver.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "losses/dual_block.hpp"
#include "losses/steepest_rows.hpp"

namespace mercer {
namespace {

// With its slack coefficient, a block of this many rows about fills a second-level cache.
constexpr Index most_block_rows = simd::most_pair_entries - 1;
constexpr Index least_block_rows = 127;

// The cost of scanning and choosing in one round, for each active row.
constexpr double flops_per_active_row = 2000;

// Rounds may spend this fraction of the alternative's flops before their rate of convergence is
// judged.
constexpr double exploration_share = 0.3;

// The state of the active rows.
struct KktState {
    double least_up = infinity;    // the least f + h' over the coefficients that can rise
    double most_down = -infinity;  // the greatest f + h' over those that can fall
    double intercept = 0;
    double gap = 0;
    Index free = 0;
    Index unsettled = 0;
};

class DualSolver {
  public:
    DualSolver(Team& team, GramColumns& gram, const LossProblem& problem, LossSolution start)
        : team_(team),
          gram_(gram),
          problem_(problem),
          span_(team, "solving"),
          block_(problem, std::min(problem.size(), most_block_rows)),
          rounds_(start.iterations),
          solution_(std::move(start)) {}

    LossSolution run(const Alternative& alternative) {
        const Index most_rounds = problem_.max_iter.value_or(std::numeric_limits<int>::max());
        for (bool going = true, single_precision = rounds_ == 0 && gram_.single_precision_pays();
             going; single_precision = false) {
            activate_all(single_precision);
            // Shrinking may have dropped a row wrongly, so all the rows are checked whenever the
            // gap has fallen a hundredfold.
            const double target = std::max(0.7 * problem_.tol, 1e-2 * solution_.relative_gap());
            const int first_round = rounds_;
            for (;;) {
                const KktState now = kkt_state();
                const double gap = now.gap / (dual_ + now.gap);
                if (rounds_ > first_round && !(gap > target)) {
                    break;
                }
                record(gap);
                if (rounds_ >= most_rounds || stalled() || (rounds_ % 8 == 0 && cancels()) ||
                    (alternative && too_slow(alternative(now.free, level_)))) {
                    going = false;
                    break;
                }
                shrink(now);
                if (!improve(choose(now))) {
                    going = single_precision || rounds_ > first_round + 1;
                    break;
                }
                if (single_precision &&
                    !(30 * std::sqrt(squared_drift_) < now.most_down - now.least_up)) {
                    break;
                }
            }
            active_ = {};  // makes room for the certificate's points
            solution_ = certify_expansion(team_, gram_, problem_, make_feasible(problem_, c_),
                                          solution_.intercept);
            going = going && solution_.relative_gap() > problem_.tol;
        }
        span_.finish();
        solution_.iterations = rounds_;
        solution_.solver = "dual";
        return std::move(solution_);
    }

  private:
    void activate_all(bool single_precision) {
        c_ = solution_.dual_coef;
        values_ = solution_.values;
        flops_ += times((c_.array() != 0).count(), c_.size(), gram_.flops_per_product_entry());
        dual_ = std::max(0.0, solution_.capped_objective - solution_.gap);
        level_ = solution_.relative_gap();
        active_ = gram_.select(team_, gram_.all().numbers, single_precision);
        team_.checkpoint();
        up_.resize(c_.size());
        down_.resize(c_.size());
        for (Index i = 0; i < c_.size(); ++i) {
            set_slopes(i);
        }
        working_.clear();
    }

    void set_slopes(Index position) {
        const Index row = at(active_.numbers, position);
        const Slopes slopes = problem_.loss.slopes(problem_.example(row), c_[row]);
        up_[position] = slopes.up;
        down_[position] = slopes.down;
    }

    [[nodiscard]] bool is_free(Index position) const { return up_[position] == down_[position]; }

    // Whether row k is free, or forms a violating pair with some other row.
    [[nodiscard]] bool is_unsettled(Index k, const KktState& now) const {
        return is_free(k) || values_[k] + up_[k] <= now.most_down ||
               values_[k] + down_[k] >= now.least_up;
    }

    [[nodiscard]] KktState kkt_state() const {
        KktState now;
        constexpr Index task_rows = 4096;
        team_.reduce(
            {"solving", times(values_.size(), 300)}, ceil_div(values_.size(), task_rows),
            [&](Index task) {
                const auto rows = Eigen::seqN(
                    task * task_rows, std::min(task_rows, values_.size() - task * task_rows));
                return std::pair((values_(rows) + up_(rows)).minCoeff(),
                                 (values_(rows) + down_(rows)).maxCoeff());
            },
            [&](Index, const std::pair<double, double>& own) {
                now.least_up = std::min(now.least_up, own.first);
                now.most_down = std::max(now.most_down, own.second);
            });
        const auto [sum, total, free] = sum_over_rows<3>(team_, values_.size(), [&](Index k) {
            // Rows are weighted by |c|, since a coefficient near zero says little about the
            // intercept.
            const double size = std::abs(c_[at(active_.numbers, k)]);
            return is_free(k) ? std::array{size * (values_[k] + up_[k]), size, 1.0}
                              : std::array<double, 3>{};
        });
        now.free = static_cast<Index>(free);
        if (!problem_.fit_intercept) {
            now.least_up = std::min(now.least_up, 0.0);
            now.most_down = std::max(now.most_down, 0.0);
        } else if (total > 0) {
            now.intercept = -sum / total;
        } else {
            const double middle = -(now.least_up + now.most_down) / 2;
            now.intercept = std::isfinite(middle) ? middle : solution_.intercept;
        }
        const auto [gap, unsettled] = sum_over_rows<2>(team_, values_.size(), [&](Index k) {
            const double z = values_[k] + now.intercept;
            const Index row = at(active_.numbers, k);
            const bool off = z + up_[k] < 0 || z + down_[k] > 0;
            return std::array{off ? problem_.loss.gap(problem_.example(row), c_[row], z) : 0,
                              is_unsettled(k, now) ? 1.0 : 0.0};
        });
        now.gap = gap;
        now.unsettled = static_cast<Index>(unsettled);
        return now;
    }

    // Drops the rows that have settled.
    void shrink(const KktState& now) {
        if (as_double(now.unsettled) > times(0.85, values_.size()) || now.unsettled < 2) {
            return;
        }
        const Indices kept =
            indices_where(values_.size(), [&](Index k) { return is_unsettled(k, now); });
        Indices still_working;
        for (const Index position : working_) {
            const auto found = std::lower_bound(kept.begin(), kept.end(), position);
            if (found != kept.end() && *found == position) {
                still_working.push_back(found - kept.begin());
            }
        }
        working_ = std::move(still_working);
        for (Vector* each : {&values_, &up_, &down_}) {
            *each = (*each)(kept).eval();
        }
        active_ =
            gram_.select(team_, picked(active_.numbers, kept), active_.single_precision != nullptr);
        gram_.prefer(active_.numbers);
    }

    // Chooses the working set: the steepest rows in each direction, then the free rows of the last
    // working set. Keeping those stops successive rounds from undoing each other.
    [[nodiscard]] Indices choose(const KktState& now) const {
        const Index wanted = std::max(now.free, values_.size() / 64);
        const Index size = std::clamp(round_up(wanted, simd::pair_multiple) - 1, least_block_rows,
                                      most_block_rows);
        if (values_.size() <= size) {
            return first_indices(values_.size());
        }
        const std::array<Indices, 2> steepest =
            steepest_rows(team_, {values_, up_, down_, now.least_up, now.most_down}, size / 2);

        Indices chosen;
        std::vector<bool> taken(static_cast<std::size_t>(values_.size()));
        const auto take = [&](Index position) {
            if (count_of(chosen) < size && !taken[static_cast<std::size_t>(position)]) {
                taken[static_cast<std::size_t>(position)] = true;
                chosen.push_back(position);
            }
        };
        const auto take_steepest = [&](Index from, Index to) {
            for (Index rank = from; rank < to; ++rank) {
                for (const Indices& side : steepest) {
                    if (rank < count_of(side)) {
                        take(at(side, rank));
                    }
                }
            }
        };
        take_steepest(0, size / 4);
        for (const Index position : working_) {
            if (is_free(position)) {
                take(position);
            }
        }
        take_steepest(size / 4, size / 2);
        return chosen;
    }

    // Returns whether anything changed.
    bool improve(Indices positions) {
        ++rounds_;
        working_ = std::move(positions);
        if (working_.empty()) {
            return false;
        }
        const Indices rows = picked(active_.numbers, working_);
        // Solving a block accurately is wasted if rows outside it will undo that. A block that
        // holds the whole problem is solved to tol, and a tiny one to the last digit, which costs
        // little.
        double reduction = count_of(rows) < values_.size() ? 0.1 : 1e-2;
        if (count_of(rows) == c_.size()) {
            reduction = c_.size() <= least_block_rows / 2 ? 0 : problem_.tol / 10;
        }
        Vector c = c_(rows);
        const DualBlock::Progress progress =
            block_.solve(team_, gram_, rows, values_(working_), reduction, c);

        const Vector change = c - c_(rows);
        const Indices changed = indices_where(c.size(), [&](Index j) { return change[j] != 0; });
        c_(rows) = c;
        for (const Index j : changed) {
            set_slopes(at(working_, j));
        }
        values_ += gram_.multiply(team_, active_, picked(rows, changed), change(changed));
        if (active_.single_precision) {
            const Vector errors = values_(working_) - block_.values();
            squared_drift_ += errors.cwiseAbs2().maxCoeff<Eigen::PropagateNaN>();
        }
        dual_ += progress.gain;
        flops_ +=
            progress.flops +
            times(values_.size(),
                  flops_per_active_row + times(count_of(changed), gram_.flops_per_product_entry()));
        return !changed.empty();
    }

    void record(double gap) {
        level_ = std::min(level_, gap);
        history_.emplace_back(flops_, level_);
        span_.approach(level_, problem_.tol);
    }

    // The logarithm of the factor by which the gap fell over the latest fraction `share` of the
    // work.
    [[nodiscard]] double recent_fall(double share) const {
        const auto then = std::lower_bound(history_.begin(), history_.end(),
                                           std::pair((1 - share) * history_.back().first, 0.0));
        return std::log(then->second / level_);
    }

    [[nodiscard]] bool too_slow(double alternative) const {
        // The gap often hovers until the coefficients have grown, and then drops.
        const double fall = std::max(2 * recent_fall(0.5), 5 * recent_fall(0.2));
        return flops_ > exploration_share * alternative && history_.size() > 3 &&
               std::log(level_ / problem_.tol) * flops_ > fall * alternative;
    }

    // Even the slowest convergence that is worth waiting for halves the gap as the work doubles.
    [[nodiscard]] bool stalled() const {
        return !problem_.max_iter && count_of(history_) > 200 + c_.size() / 4 &&
               recent_fall(0.5) < std::log(2.0);
    }

    // Whether the terms of f are so large that their sum is nothing but rounding error.
    [[nodiscard]] bool cancels() const {
        return c_.cwiseAbs().dot(gram_.diagonal().cwiseAbs()) > 1e16 * largest_target_;
    }

    Team& team_;
    GramColumns& gram_;
    const LossProblem& problem_;
    Team::Span span_;
    DualBlock block_;
    double largest_target_ = problem_.y.cwiseAbs().maxCoeff();
    int rounds_;
    LossSolution solution_;  // at the last check
    Vector c_;
    GramColumns::Rows active_;
    Vector values_, up_, down_;  // f and the slopes of h, for each active row
    Indices working_;            // positions among the active rows, the newest first
    double dual_ = 0;
    double squared_drift_ = 0;  // the squared error in f from single-precision products
    double flops_ = 0;
    double level_ = 1;                                // the least relative gap since the last check
    std::vector<std::pair<double, double>> history_;  // flops_ and level_ at each round
};

}  // namespace

double dual_solver_bytes(Index rows) {
    constexpr int vectors = 20;
    return DualBlock::bytes(std::min(rows, most_block_rows)) + times(vectors, rows, sizeof(double));
}

LossSolution solve_dual(Team& team, GramColumns& gram, const LossProblem& problem,
                        LossSolution start, const Alternative& alternative) {
    return DualSolver(team, gram, problem, std::move(start)).run(alternative);
}

double checked_squared_norm(const Vector& diagonal, const Vector& c, const Vector& values) {
    const double squared_norm = c.dot(values);
    // Single-precision rounding cannot make the squared norm this negative.
    if (squared_norm < -1e-4 * c.cwiseAbs2().dot(diagonal.cwiseAbs()) - 1e-9 * c.lpNorm<1>()) {
        throw_indefinite_kernel();
    }
    return std::max(squared_norm, 0.0);
}

double expansion_rounding(const Vector& diagonal, const Vector& c) {
    const Vector sizes = diagonal.cwiseAbs();
    return std::numeric_limits<double>::epsilon() * std::sqrt(sizes.mean()) *
           c.cwiseProduct(sizes.cwiseSqrt()).stableNorm();
}

LossSolution certify_expansion(Team& team, GramColumns& gram, const LossProblem& problem, Vector c,
                               double intercept) {
    LossSolution solution;
    solution.values = gram.multiply(team, gram.all(), c);
    solution.squared_norm = checked_squared_norm(gram.diagonal(), c, solution.values);
    solution.dual_coef = std::move(c);
    solution.intercept = intercept;
    certify(team, problem, 0, solution);
    return solution;
}

}  // namespace mercer
