// The exact model of several functions with a smooth loss, f = K a, by the joint Newton method.
//
// With H = R R' as the loss's curvature and c as the responses, a step changes a by R u, where
// (I + R'K R) u = R^-1 (c - a). With an intercept, u is projected so that the sums of a stay zero.
// The preconditioner puts F F' in place of K, for a pivoted Cholesky factor F that all the
// functions share, and inverts that by the Woodbury identity. Its rank grows whenever the
// iterations of one step cost more than the larger factor would.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "data/equal_rows.hpp"
#include "engines/exact/engine.hpp"
#include "engines/exact/shared_factor.hpp"
#include "linalg/passes.hpp"
#include "losses/curvature_root.hpp"
#include "losses/dual_block.hpp"
#include "losses/dual_solver.hpp"
#include "losses/joint_newton.hpp"

namespace mercer {
namespace {

// The most iterations for one step, where there is no better preconditioner to turn to.
constexpr int most_step_iterations = 1000;

// The curvature is at least this fraction of a coefficient's distance from its response. More would
// slow the last steps.
constexpr double least_curvature_share = 3e-3;

// A step's preconditioner may cost this fraction of the last step's iterations.
constexpr double preconditioner_share = 0.35;

// Below this tol, the errors of single-precision products would show in the gap.
constexpr double least_rough_tol = 1e-8;

// An error of this norm in K is small beside the identity in a step's equations.
double harmless_error(const JointProblem& problem) {
    return 0.05 / problem.shared.weights.maxCoeff();
}

class JointExpansions final : public JointSpace {
  public:
    JointExpansions(Team& team, const GramMatrix& gram, const JointProblem& problem)
        : team_(team),
          gram_(gram),
          problem_(problem),
          factor_(team, gram, problem),
          single_precision_(StoredGram::floats_serve(gram.size(), factor_.diagonal().maxCoeff(),
                                                     harmless_error(problem))
                                ? gram.single_precision_product(team, harmless_error(problem))
                                : nullptr),
          rough_(single_precision_ && problem.shared.tol >= least_rough_tol),
          a_(Matrix::Zero(gram.size(), problem.functions)),
          values_(a_) {
        if (factor_.diagonal().minCoeff() < 0) {
            throw_indefinite_kernel();
        }
    }

    [[nodiscard]] const Matrix& values() const override { return values_; }
    [[nodiscard]] RowVector squared_norms() const override { return norms_of(a_, values_); }

    RowVector estimate_gaps(const JointPoint& point) override {
        const Matrix c = candidate(point);
        // The distance from f is estimated with K's diagonal alone.
        return problem_.sums(team_, values_.rowwise() + point.intercept, c).gap +
               problem_.pooled(by_diagonal(c - a_)) / 2;
    }

    std::vector<LossSolution> certified(const JointPoint& point) override {
        rough_ = false;
        JointCandidate fit;
        fit.dual_coef = candidate(point);
        fit.values = checked_product(fit.dual_coef);
        fit.intercept = point.intercept;
        fit.squared_norms = norms_of(fit.dual_coef, fit.values);
        fit.distances = RowVector::Zero(problem_.functions);
        std::vector<LossSolution> solutions = certify_jointly(team_, problem_, fit);
        for (LossSolution& solution : solutions) {
            solution.rounding_error = expansion_rounding(factor_.diagonal(), solution.dual_coef);
        }
        return solutions;
    }

    Direction direction(const JointPoint& point, double tol) override {
        const Matrix shortfall = point.coefficients - a_;
        // Only curvature lets a step move a coefficient, so one that has far to go is given some.
        // That fades as the method converges.
        const JointCurvature curvature(
            team_,
            point.curvatures.cwiseMax(
                (least_curvature_share * shortfall.cwiseAbs())
                    .cwiseMin(problem_.shared.weights.replicate(1, problem_.functions))),
            problem_.coupled, problem_.shared.fit_intercept);
        const CurvatureRoot root(team_, curvature);
        precondition(curvature, preconditioner_share * std::max(7.0, last_iterations_) *
                                    flops_per_iteration());
        last_iterations_ = 0;

        // The residual bounds the step's error in the Hessian's norm. It must be small beside the
        // step itself, or else too small to matter.
        const Matrix target = root.project(root.solve(shortfall));
        const double negligible = 0.02 * problem_.shared.tol * point.objectives.minCoeff();
        LinearSystem system = system_for(root);
        system.b = target;
        Matrix u = Matrix::Zero(a_.rows(), a_.cols());
        Direction direction;
        for (double before = infinity;;) {
            const Index next = factor_.next_rank(factor_.rank());
            const double patience =
                next == 0 ? infinity : 10 + 3 * factor_.flops(next) / flops_per_iteration();
            const CgResult result = solve_joint_step(
                team_, problem_, system,
                {tol, static_cast<int>(std::min<double>(patience, most_step_iterations))});
            last_iterations_ += result.iterations;
            u += result.x;
            change_ = root.times(u);
            drifted_ = drifted_ || rough_;
            change_of_values_ = rough_ ? single_precision_(change_) : checked_product(change_);
            system.b = root.project(target - root.transposed_times_plus(change_of_values_, u));
            const double error = system.b.squaredNorm();
            const double descent = shortfall.cwiseProduct(change_of_values_).sum();
            if (result.outcome == CgOutcome::out_of_iterations && next > 0) {
                factor_.pivot(next, curvature);
                factor_.prepare(curvature);
                last_iterations_ = 0;
            } else if (error <= 0.5 * descent || error <= negligible || !(error < before / 2)) {
                rough_ = rough_ && error <= std::max(0.5 * descent, negligible);
                direction.whole = error <= negligible && descent <= 2 * negligible;
                break;
            } else {
                before = error;
                tol = std::clamp(std::sqrt(0.1 * std::max(descent, 0.0) / error), 0.03, 0.3);
            }
        }
        direction.intercept = curvature.intercept_step(
            (point.coefficients - curvature.times(change_of_values_)).colwise().sum());
        direction.values = change_of_values_.rowwise() + direction.intercept;
        direction.inner_product = change_.cwiseProduct(values_).sum();
        direction.squared_norm = norms_of(change_, change_of_values_).sum();
        return direction;
    }

    void move(double length) override {
        a_ += length * change_;
        values_ += length * change_of_values_;
        if (!rough_ && std::exchange(drifted_, false)) {
            values_ = checked_product(a_);
        }
    }

  private:
    [[nodiscard]] RowVector by_diagonal(const Matrix& c) const {
        return factor_.diagonal().transpose().lazyProduct(c.cwiseAbs2());
    }

    [[nodiscard]] RowVector norms_of(const Matrix& c, const Matrix& values) const {
        return column_dots(team_, c, values).cwiseMax(0.0);
    }

    // K c. Throws SingularError if that shows K to be indefinite.
    [[nodiscard]] Matrix checked_product(const Matrix& c) const {
        Matrix values = gram_.multiply(team_, c);
        for (Index k = 0; k < c.cols(); ++k) {
            checked_squared_norm(factor_.diagonal(), c.col(k), values.col(k));
        }
        return values;
    }

    // Rows that belong at a bound are put exactly there.
    [[nodiscard]] Matrix candidate(const JointPoint& point) const {
        return problem_.feasible(team_,
                                 (point.curvatures.array() > 0).select(a_, point.coefficients));
    }

    [[nodiscard]] double flops_per_iteration() const {
        return gram_.product_flops(problem_.functions) / (single_precision_ ? 2 : 1) +
               factor_.flops_to_apply() + times(2000, a_.size());
    }

    // Makes a step's preconditioner, of the highest rank that costs less than `flops`.
    void precondition(const JointCurvature& curvature, double flops) {
        Index rank = factor_.rank();
        for (Index next = factor_.next_rank(rank); next > 0 && factor_.flops(next) < flops;
             next = factor_.next_rank(rank)) {
            rank = next;
        }
        if (rank > factor_.rank()) {
            factor_.pivot(rank, curvature);
        }
        factor_.prepare(curvature);
    }

    [[nodiscard]] LinearSystem system_for(const CurvatureRoot& root) const {
        const auto with = [&root](GramMatrix::Product product) {
            return [&root, product = std::move(product)](const Matrix& u) {
                return root.project(root.transposed_times_plus(product(root.times(u)), u));
            };
        };
        LinearSystem system;
        system.multiply = with([this](const Matrix& c) { return checked_product(c); });
        if (single_precision_) {
            system.multiply_in_single_precision = with(single_precision_);
        }
        system.precondition =
            with([this](const Matrix& c) -> Matrix { return -factor_.explain(c); });
        return system;
    }

    Team& team_;
    const GramMatrix& gram_;
    const JointProblem& problem_;
    SharedFactor factor_;
    GramMatrix::Product single_precision_;
    // Whether the values are updated in single precision. That ends with the first certificate, or
    // with a step that it spoils.
    bool rough_;
    bool drifted_ = false;  // whether the values have the errors of such updates
    Matrix a_, values_, change_, change_of_values_;
    double last_iterations_ = 0;
};

// Every fit makes dozens of passes, so the values are stored if that fits and reading is cheaper.
std::optional<StoredGram::Form> form_to_store(Team& team, const KernelSource& source,
                                              const JointProblem& problem) {
    using Form = StoredGram::Form;
    const auto fits = [&](Form form) {  // The preconditioner needs some room too.
        return team.budget().allows(1.1 * StoredGram::bytes(source.size(), form));
    };
    if (source.flops_per_entry() <= 1.2 * StoredGram::flops_per_read || !fits(Form::floats)) {
        return std::nullopt;
    }
    if (!StoredGram::floats_serve(source.size(), source.diagonal(team).cwiseAbs().maxCoeff(),
                                  source.is_single() ? infinity : harmless_error(problem))) {
        return fits(Form::doubles) ? std::optional(Form::doubles) : std::nullopt;
    }
    return !source.is_single() && fits(Form::split) ? Form::split : Form::floats;
}

}  // namespace

double ExactEngine::joint_bytes(Index rows, Index functions) const {
    constexpr int matrices = 26;
    return joint_newton_bytes(rows, functions) + times(matrices, rows, functions, sizeof(double)) +
           1.5 * plan()->source_bytes(rows) +
           times(rows, plan()->is_given() ? 0 : plan()->packed_width(), sizeof(double));
}

bool ExactEngine::shares_passes(Team& team, const Indices& rows,
                                const JointProblem& problem) const {
    constexpr Index least_rows = 1000;
    // Merging equal rows saves more, and is done for one function at a time.
    return count_of(rows) >= least_rows &&
           (plan()->kernel() == nullptr ||
            !EqualRows::find(team, points().subset(rows), problem.shared.y, count_of(rows) / 2));
}

std::vector<LossSolution> ExactEngine::solve_jointly(Team& team, const Indices& rows,
                                                     const JointProblem& problem) const {
    const Index n = count_of(rows);
    const Source source =
        plan()->source(&team, n == points().size() ? points() : points().subset(rows));
    const std::optional<StoredGram::Form> form = form_to_store(team, *source, problem);
    const auto reserved = team.budget().claim(form ? StoredGram::bytes(n, *form) : 0);
    std::optional<StoredGram> stored;
    if (form) {
        stored.emplace(team, *source, *form);
    }
    const GramMatrix& computed = *source;
    JointExpansions space(team, stored ? *stored : computed, problem);
    return solve_joint_newton(team, space, problem);
}

}  // namespace mercer
