#include "linalg/conjugate_gradients.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "linalg/tall_products.hpp"
#include "runtime/random.hpp"

namespace mercer {
namespace {

// Single-precision products may reduce the residual by this factor before it is recomputed.
constexpr double first_single_precision_drop = 1e-4;

// The true residual is computed at least this often, so that a run which never converges still has
// good iterates to choose from.
constexpr int longest_unchecked_run = 100;

// The iterations aim this much below tol, so that the check seldom just misses it.
constexpr double margin = 0.8;

// The rounding floor is only an estimate, so a residual within this factor of it has reached it.
constexpr double floor_margin = 4;

// a / b, with zero for a column that has nothing left to solve.
RowVector ratios(const RowVector& a, const RowVector& b) {
    return (b.array() == 0).select(0.0, a.cwiseQuotient(b));
}

RowVector at_least(const RowVector& values, const RowVector& least) {
    return least.size() == 0 ? values : values.cwiseMax(least);
}

double worst_root(const RowVector& squares) {
    return squares.allFinite() ? std::sqrt(squares.cwiseAbs().maxCoeff()) : infinity;
}

// The mean square of this many Gaussian combinations is below a hundredth of its expectation with a
// probability of less than 1e-19.
constexpr Index probes = 24;
constexpr double probe_margin = 10;
constexpr Index least_probed_columns = 8 * probes;

// Returns a probabilistic bound on every column's relative residual, for the price of a few
// columns' products.
double probe(Team& team, const LinearSystem& system, const Matrix& x, bool energy) {
    const RowVector sizes =
        energy ? at_least(column_dots(team, system.b, x), system.least_energy)
               : at_least(column_dots(team, system.b, system.b), system.least_norm);
    const RowVector weights = ratios(RowVector::Ones(x.cols()), sizes.cwiseSqrt());
    Matrix mix(x.cols(), probes);
    Random(0, 0).normals(mix.size(), mix.data());
    mix.array().colwise() *= weights.transpose().array();
    const Matrix sums = combinations(team, x, mix);
    if (!sums.allFinite()) {
        return infinity;
    }
    const Matrix r = combinations(team, system.b, mix) - system.multiply(sums);
    const RowVector squares = column_dots(team, r, energy ? system.precondition(r) : r);
    return squares.allFinite() ? probe_margin * std::sqrt(squares.cwiseAbs().mean()) : infinity;
}

class Solver {
  public:
    // z is the preconditioner applied to b.
    Solver(Team& team, Team::Span& span, const LinearSystem& system, const CgOptions& options,
           Matrix z)
        : team_(team),
          system_(system),
          options_(options),
          span_(span),
          single_precision_(static_cast<bool>(system.multiply_in_single_precision)),
          x_(from_columns(team, z.rows(), z.cols(), [&](Index) { return Vector::Zero(z.rows()); })),
          r_(to_matrix(team, view(system.b))),
          z_(std::move(z)),
          b_norm_(at_least(column_dots(team_, r_, r_), system.least_norm)),
          b_energy_(at_least(column_dots(team_, r_, z_), system.least_energy)) {}

    CgResult run() {
        std::optional<CgOutcome> outcome;
        if (options_.direct) {
            copy(team_, view(z_), x_);
            iterations_ = 1;
            checked_ = infinity;
            outcome = check();
        }
        while (!outcome) {
            const bool stepped = step();
            if (stepped && options_.unchecked && error_ <= options_.tol) {
                outcome = CgOutcome::converged;
            } else if (stepped && options_.truncated && iterations_ >= options_.max_iter) {
                outcome = CgOutcome::out_of_iterations;
                best_error_ = error_;
            } else if (!stepped || error_ <= next_check() ||
                       (error_ > options_.tol && error_ <= rounding_floor() / 2) ||
                       iterations_ >= options_.max_iter ||
                       iterations_ % longest_unchecked_run == 0) {
                outcome = check(!stepped);
            } else if (too_slow()) {
                outcome = check().value_or(CgOutcome::too_slow);
            }
        }
        span_.finish();
        const bool converged = outcome == CgOutcome::converged;
        if (!converged && best_error_ < error_) {
            x_ = best_.size() == 0 ? Matrix::Zero(x_.rows(), x_.cols()) : std::move(best_);
            r_ = system_.residual(x_);
            error_ = best_error_;
        }
        return {std::move(x_), converged ? plain_error() : error_, iterations_, *outcome};
    }

  private:
    [[nodiscard]] double plain_error() const {
        return worst_root(ratios(column_dots(team_, r_, r_), b_norm_));
    }

    [[nodiscard]] double rounding_floor() const {
        return system_.rounding_floor
                   ? worst_root(ratios(system_.rounding_floor(x_).cwiseAbs2(), b_norm_))
                   : 0;
    }

    // The error at which the true residual is due. A check just short of tol would only be followed
    // by another.
    [[nodiscard]] double next_check() const {
        const double trusted = single_precision_ ? checked_ * drop_ : 0;
        return trusted > 5 * options_.tol ? trusted : margin * options_.tol;
    }

    void measure() {
        error_ = plain_error();
        preconditioned_ = false;
        if (options_.bound_energy) {
            precondition();
            error_ = std::max(error_, energy_);
        }
    }

    void precondition() {
        if (!std::exchange(preconditioned_, true)) {
            z_ = system_.precondition(r_);
            energy_ = worst_root(ratios(column_dots(team_, r_, z_), b_energy_));
        }
    }

    // Returns false if there was no step to take: A is not positive definite, or overflows.
    bool step() {
        precondition();
        energies_.push_back(energy_);
        // The flexible recurrence makes p conjugate to the last direction explicitly. So it stays
        // valid when the residual is replaced, and when the preconditioner works in single
        // precision.
        if (p_.size() == 0) {
            p_ = to_matrix(team_, view(z_));
        } else {
            const RowVector shares = ratios(column_dots(team_, z_, q_), curvature_);
            for_each_column(team_, p_,
                            [&](Index j) { p_.col(j) = z_.col(j) - p_.col(j) * shares[j]; });
        }
        q_ = single_precision_ ? system_.multiply_in_single_precision(p_) : system_.multiply(p_);
        curvature_ = column_dots(team_, p_, q_);
        ++iterations_;
        if (!curvature_.allFinite() || curvature_.minCoeff() < 0) {
            return false;
        }
        const RowVector length = ratios(column_dots(team_, p_, r_), curvature_);
        for_each_column(team_, x_, [&](Index j) {
            x_.col(j) += p_.col(j) * length[j];
            r_.col(j) -= q_.col(j) * length[j];
        });
        measure();
        span_.approach(error_, options_.tol);
        return std::isfinite(error_);
    }

    // Residual replacement: recomputes the true residual, and returns an outcome if it is time to
    // stop.
    std::optional<CgOutcome> check(bool broken = false) {
        const double claimed = error_;
        const bool finite = x_.allFinite();
        if (finite) {
            r_ = system_.residual(x_);
            measure();
        } else {
            error_ = infinity;
        }
        if (error_ <= options_.tol) {
            return CgOutcome::converged;
        }
        const bool misled = error_ > 1.2 * claimed;
        const bool stuck = broken || !std::isfinite(error_) || (misled && error_ > checked_ / 2);
        if (error_ < best_error_) {
            best_error_ = error_;
            best_ = x_;
        }
        if (finite && !single_precision_) {
            const double floor = rounding_floor();
            if ((stuck || floor > 2 * options_.tol) && error_ <= floor_margin * floor) {
                return CgOutcome::at_rounding_floor;
            }
        }
        if (stuck && (!single_precision_ || !finite)) {
            return CgOutcome::stalled;
        }
        if (iterations_ >= options_.max_iter) {
            return CgOutcome::out_of_iterations;
        }
        if (stuck || error_ > 3 * claimed) {
            drop_ = std::min(0.1, error_ / checked_);
            p_.resize(0, 0);
            energies_.clear();
        }
        single_precision_ = single_precision_ && !stuck;
        checked_ = error_;
        return std::nullopt;
    }

    // Forecasts the remaining iterations from the rate of convergence over the later half of those
    // so far.
    [[nodiscard]] bool too_slow() const {
        const std::size_t count = energies_.size();
        if (count < 6 || iterations_ < std::min(options_.iteration_budget / 6, 500.0)) {
            return false;
        }
        const std::size_t window = count / 2;
        const double rate = std::log(energies_[count - 1 - window] / energies_.back()) /
                            static_cast<double>(window);
        return std::log(error_ / options_.tol) > rate * options_.iteration_budget ||
               iterations_ > 2 * options_.iteration_budget;
    }

    Team& team_;
    const LinearSystem& system_;
    const CgOptions& options_;
    Team::Span& span_;
    bool single_precision_;
    bool preconditioned_ = true;  // whether z_ is up to date with r_
    Matrix x_, r_, z_, p_, q_, best_;
    RowVector b_norm_, b_energy_, curvature_;
    std::vector<double> energies_;
    double error_ = 1;
    double energy_ = 1;
    double checked_ = 1;  // the error at the last check
    double best_error_ = 1;
    double drop_ = first_single_precision_drop;
    int iterations_ = 0;
};

}  // namespace

CgResult conjugate_gradients(Team& team, const LinearSystem& system, const CgOptions& options) {
    Team::Span span(team, "solving");
    Matrix z = system.precondition(system.b);
    if (options.direct && system.accept_direct_solution && z.cols() >= least_probed_columns) {
        const double bound = probe(team, system, z, false);
        if (bound <= options.tol &&
            (!options.bound_energy || probe(team, system, z, true) <= options.tol) &&
            system.accept_direct_solution(z, bound)) {
            span.finish();
            return {std::move(z), bound, 1, CgOutcome::converged};
        }
    }
    return Solver(team, span, system, options, std::move(z)).run();
}

}  // namespace mercer
