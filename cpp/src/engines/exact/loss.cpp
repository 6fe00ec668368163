// The exact model with a convex loss. The dual solver finds which coefficients are at a bound, and
// often finishes too. Where the free ones are ill-conditioned it converges slowly, and Newton's
// method takes over.
#include <algorithm>
#include <cmath>
#include <utility>

#include "data/equal_rows.hpp"
#include "engines/exact/costs.hpp"
#include "engines/exact/engine.hpp"
#include "engines/exact/solver.hpp"
#include "losses/dual_block.hpp"
#include "losses/dual_solver.hpp"
#include "losses/newton.hpp"

namespace mercer {
namespace {

// f = sum_i a_i k(., x_i). A full step makes a equal to the responses c, to first order:
// the change in a is c - a - D (the change in z), where D is the curvature.
class Expansions final : public NewtonSpace {
  public:
    Expansions(Team& team, GramColumns& gram, const LossProblem& problem, const LossSolution& start)
        : team_(team),
          gram_(gram),
          problem_(problem),
          rows_(team, problem, start),
          a_(start.dual_coef) {}

    [[nodiscard]] NewtonRows& rows() override { return rows_; }
    [[nodiscard]] double squared_norm() const override {
        return std::max(0.0, a_.dot(rows_.values));
    }
    [[nodiscard]] double largest_kernel_value() const override {
        return gram_.diagonal().maxCoeff();
    }

    double estimate_gap(const Responses& responses) override {
        const Vector c = candidate();
        const double gap = sum_over_rows<1>(team_, c.size(), [&](Index i) {
            const double z = rows_.values[i] + responses.intercept;
            return std::array{problem_.loss.gap(problem_.example(i), c[i], z)};
        })[0];
        // The distance from f is estimated with K's diagonal alone, as if the changed rows were
        // unrelated.
        return gap + (c - a_).cwiseAbs2().dot(gram_.diagonal()) / 2;
    }

    LossSolution certified(const Responses& responses) override {
        LossSolution solution =
            certify_expansion(team_, gram_, problem_, candidate(), responses.intercept);
        if (solution.dual_coef == a_) {
            // This discards the rounding error that the steps have added up.
            rows_.values = solution.values;
        }
        return solution;
    }

    Direction direction(const Responses& /*responses*/) override {
        const Vector& all_curvatures = rows_.step_curvatures();
        const Vector shortfall = rows_.coefficients() - a_;
        const double negligible = 1e-2 / times(largest_kernel_value(), a_.size());
        const Indices curved =
            indices_where(a_.size(), [&](Index i) { return all_curvatures[i] > negligible; });
        Direction direction;
        change_ = shortfall;
        if (!curved.empty()) {
            // The ridge solver's coefficients sum to zero, so the rows with curvature first absorb
            // the sum of the others.
            const Vector curvatures = all_curvatures(curved);
            change_(curved).setZero();
            const double spread =
                problem_.fit_intercept ? -(a_ + change_).sum() / curvatures.sum() : 0;
            change_(curved) = spread * curvatures;
            const Vector targets = (shortfall(curved) - change_(curved)).cwiseQuotient(curvatures) -
                                   gram_.multiply(team_, gram_.select(team_, curved), change_);
            const RidgeSolution step = solve_step(curved, curvatures, targets);
            change_(curved) += step.dual_coef;
            direction.intercept = step.intercept[0];
        }
        rows_.direction = gram_.multiply(team_, gram_.all(), change_);
        direction.inner_product = change_.dot(rows_.values);
        direction.squared_norm = std::max(0.0, change_.dot(rows_.direction));
        return direction;
    }

    void move(double length) override { a_ += length * change_; }

  private:
    // Returns feasible coefficients to certify. Rows that belong at a bound or a kink are put
    // exactly there, which removes what is left of the earlier steps.
    [[nodiscard]] Vector candidate() const {
        return make_feasible(problem_,
                             (rows_.curvatures().array() > 0).select(a_, rows_.coefficients()));
    }

    [[nodiscard]] RidgeSolution solve_step(const Indices& rows, const Vector& curvatures,
                                           const Vector& targets) const {
        constexpr double tol = 1e-4;
        RidgeProblem step =
            step_problem(curvatures, curvatures.maxCoeff(), problem_.fit_intercept, tol);
        const double unit = power_of_two_near(targets.cwiseAbs().maxCoeff());
        step.targets = targets / unit;
        const auto reserved = team_.budget().claim(gram_.bytes());
        RidgeSolution solution = solve_exact(team_, *gram_.square(rows), step);
        solution.dual_coef *= unit;
        solution.intercept *= unit;
        return solution;
    }

    Team& team_;
    GramColumns& gram_;
    const LossProblem& problem_;
    LocalNewtonRows rows_;
    Vector a_, change_;
};

// Forecasts the cost of Newton's method. A step factors the rows that have curvature or, if they
// are many, iterates. Far from the optimum it takes more steps, and more rows lie near the corners.
double newton_flops(const GramColumns& gram, const LossFunction& loss, Index free, double gap) {
    const bool corners = loss.unit_proximal_weight() > 0;
    const double steps = corners ? 14 + 15 * std::cbrt(gap) : 4;
    const double m = as_double(free) + times(std::sqrt(gap) / 2, gram.size() - free);
    const double factor = 0.3 * m * m * m + 4 * m * m * gram.flops_per_entry();
    const double iterations = 1e6 * m + (corners ? 12 : 6) * m * m * gram.flops_per_entry();
    const double rest = times(gram.size(), 5000 + 2 * m * gram.flops_per_product_entry());
    return steps * (std::min(factor, iterations) + rest + 3e6);
}

LossSolution solve_exact_loss(Team& team, GramColumns& gram, const LossProblem& problem,
                              LossSolver solver) {
    if (gram.diagonal().minCoeff() < 0) {
        // With an intercept, subtracting a constant from the kernel leaves the dual unchanged, so a
        // negative diagonal need not be an error.
        if (!problem.fit_intercept || solver == LossSolver::newton) {
            throw_indefinite_kernel();
        }
        solver = LossSolver::dual;
    }
    LossSolution best = LossSolution::zero(problem.size());
    const auto unfinished = [&] {
        return best.relative_gap() > problem.tol && best.iterations != problem.max_iter;
    };
    if (solver != LossSolver::newton) {
        const Alternative newton = [&](Index free, double gap) {
            return newton_flops(gram, problem.loss, free, gap);
        };
        best = solve_dual(team, gram, problem, std::move(best),
                          solver == LossSolver::automatic ? newton : nullptr);
    }
    const auto keep_better = [&](LossSolution other) {
        best.iterations = other.iterations;
        if (solver == LossSolver::newton || other.gap < best.gap) {
            best = std::move(other);
        }
    };
    if (solver == LossSolver::newton || (solver == LossSolver::automatic && unfinished())) {
        const auto reserved = team.budget().claim(newton_bytes(problem.size()));
        Expansions space(team, gram, problem, best);
        keep_better(solve_newton(team, space, problem, best));
    }
    if (solver == LossSolver::automatic && unfinished()) {
        keep_better(solve_dual(team, gram, problem, best, nullptr));
    }
    best.rounding_error = expansion_rounding(gram.diagonal(), best.dual_coef);
    return best;
}

// Solves one function after another. Those on the same rows share the cache of columns.
class ExactLossSolver {
  public:
    ExactLossSolver(const Engine& engine, LossSolver solver, double cache_bytes)
        : engine_(engine), solver_(solver), cache_bytes_(cache_bytes) {}

    // Copies of a row make the kernel matrix singular, and the dual solver shuffles weight among
    // them. So they are solved as one, and then share its coefficient by their weights.
    LossSolution solve(Team& team, const Indices& rows, const LossProblem& problem) {
        const std::optional<EqualRows> equal =
            engine_.plan()->kernel() == nullptr
                ? std::nullopt
                : EqualRows::find(team, engine_.points().subset(rows), problem.y,
                                  count_of(rows) / 2);
        if (!equal) {
            return solve_distinct(team, rows, problem);
        }
        LossProblem merged = problem;
        merged.y = problem.y(equal->firsts);
        merged.weights = equal->sums(problem.weights);
        merged.weight_cap *= as_double(count_of(rows)) / as_double(merged.size());
        LossSolution solution = solve_distinct(team, picked(rows, equal->firsts), merged);
        const Vector per_weight = solution.dual_coef.cwiseQuotient(merged.weights);
        solution.dual_coef = per_weight(equal->groups).cwiseProduct(problem.weights);
        return solution;
    }

  private:
    LossSolution solve_distinct(Team& team, const Indices& rows, const LossProblem& problem) {
        if (!gram_ || rows != rows_) {
            const Points& all = engine_.points();
            rows_ = rows;
            gram_.reset();
            gram_.emplace(team, *engine_.plan(),
                          count_of(rows) == all.size() ? all : all.subset(rows), cache_bytes_);
        }
        return solve_exact_loss(team, *gram_, problem, solver_);
    }

    const Engine& engine_;
    LossSolver solver_;
    double cache_bytes_;
    Indices rows_;
    std::optional<GramColumns> gram_;
};

}  // namespace

LossMemory ExactEngine::loss_memory(Index rows) const {
    const double solvers =
        std::max(dual_solver_bytes(rows),
                 newton_bytes(rows) + least_exact_bytes(Solver::automatic, rows, 1));
    return {GramColumns::least_bytes(*plan(), rows) + solvers,
            GramColumns::useful_cache_bytes(*plan(), rows), ExactCosts::most_bytes(rows)};
}

LossFunctionSolver ExactEngine::loss_solver(LossSolver solver, double cache_bytes) const {
    return [own = std::make_shared<ExactLossSolver>(*this, solver, cache_bytes)](
               Team& team, const Indices& rows, const LossProblem& problem) {
        return own->solve(team, rows, problem);
    };
}

}  // namespace mercer
