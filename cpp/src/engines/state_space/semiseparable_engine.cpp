#include "engines/state_space/semiseparable_engine.hpp"

#include "data/sorted_points.hpp"
#include "engines/alpha_path.hpp"
#include "engines/exact/system.hpp"
#include "engines/state_space/semiseparable_factor.hpp"
#include "linalg/tall_products.hpp"

namespace mercer {
namespace {

// K on sorted times. Its products do not use the factor, so they give a true residual.
class SemiseparableGram final : public KernelSource {
  public:
    SemiseparableGram(Semiseparable form, const Matrix& times)
        : KernelSource(compiled_plan(form.kernel, 1), Points(view(times))), form_(std::move(form)) {
        form_.column = 0;
    }

    Matrix multiply(Team& team, const Matrix& v) const override {
        Matrix values = large_matrix(v.rows(), v.cols());
        SemiseparableSums(team, form_, points(), v).evaluate(team, points(), {writable(values)});
        return values;
    }

  private:
    Semiseparable form_;
};

Matrix sorted_weights(Team& team, const SortedPoints& sorted, const RidgeProblem& problem) {
    return problem.weighted() ? sorted.sorted(team, problem.root_weights) : Matrix();
}

// Returns a function that multiplies by the inverse.
Preconditioner inverse_of(Team& team, const Series& series) {
    return with_shape(series.form.states, [&](auto shape) -> Preconditioner {
        Matrix none(series.size(), 0);
        const auto factor = std::make_shared<const SemiseparableFactor<decltype(shape)>>(
            team, shape, series, Keep::factor, none);
        return [&team, factor](const Matrix& r) {
            Matrix z = to_matrix(team, view(r));
            factor->whiten(team, z);
            factor->finish_solve(team, z);
            return z;
        };
    });
}

}  // namespace

Budget::Reservation reserve_state_space(Team& team, double bytes) {
    return team.budget().reserve(bytes, "The state-space solver", "Fit fewer rows or targets");
}

bool SemiseparableEngine::beats_cholesky() const {
    constexpr double setup_flops = 2e6;
    const double n = as_double(points().size());
    const double each = with_shape(form_.states, [](auto shape) {
        return shape.is_blocked ? 20'000 + times(shape.states(), 8 * shape.states() + 1000) : 5000;
    });
    return setup_flops + n * each < n * n * (n / 3 + plan()->flops_per_entry());
}

double SemiseparableEngine::factor_bytes(Keep keep, Index targets) const {
    return with_shape(form_.states, [&](auto shape) {
        return SemiseparableFactor<decltype(shape)>::bytes(shape, form_, points().size(), keep,
                                                           targets);
    });
}

double SemiseparableEngine::likelihood_bytes(bool with_gradient) const {
    return factor_bytes(with_gradient ? Keep::states : Keep::nothing, 1);
}

double SemiseparableEngine::bytes(Index targets, Solver /*solver*/) const {
    const Index n = points().size();
    return factor_bytes(Keep::factor, targets) + exact_system_bytes(n, targets) +
           times(n, targets + 4, sizeof(double)) + points().bytes_to_own() +
           2 * SemiseparableSums::bytes(form_, n, targets);
}

Fit SemiseparableEngine::solve(Team& team, const RidgeTargets& targets) const {
    const Index n = points().size();
    const auto reserved =
        reserve_state_space(team, bytes(targets.y.cols, targets.options.solver) -
                                      SemiseparableSums::bytes(form_, n, targets.y.cols));
    const SortedPoints sorted(team, points().column(form_.column).coordinates());
    const SemiseparableGram gram(form_, sorted.x);
    const auto solve_sorted = [&](const RidgeProblem& given) {
        RidgeProblem problem = given;
        const Matrix roots = sorted_weights(team, sorted, given);
        problem.root_weights = roots.reshaped();
        problem.targets = sorted.sorted(team, given.targets);
        RidgeSolution solution = solve_exact_system(
            team, gram, problem, inverse_of(team, {form_, sorted.x, roots, problem.alpha}), {},
            problem.refining());
        solution.summary.solver = "state_space";
        solution.summary.rank = n;
        require_regular(solution.summary);
        // This bounds the condition number that solve_by_factor estimates, and serves as that does.
        const double condition = problem.largest_entry(gram.diagonal(team)) / problem.alpha;
        solution.rounding_error = magnified_residual(solution.summary.residual, condition);
        sorted.restore_order(team, solution.dual_coef);
        return solution;
    };
    Fit fit(plan(), targets.solve(team, targets.options.tol.value_or(exact_tol), solve_sorted));
    fit.model.points = points().owned(team);
    fit.model.function = SemiseparableSums(team, form_, fit.model.points, fit.model.dual_coef);
    return fit;
}

LikelihoodTerms SemiseparableEngine::likelihood(Team& team, const RidgeProblem& problem,
                                                bool with_gradient) const {
    const Index targets = problem.targets.cols();
    const Keep keep = with_gradient ? Keep::states : Keep::nothing;
    const auto reserved = reserve_state_space(
        team, factor_bytes(keep, targets) + times(points().size(), targets + 6, sizeof(double)));
    const SortedPoints sorted(team, points().column(form_.column).coordinates());
    const Matrix roots = sorted_weights(team, sorted, problem);
    Matrix z = sorted.sorted(team, problem.targets);
    if (problem.weighted()) {
        z.array().colwise() *= roots.col(0).array();
    }
    LikelihoodTerms terms;
    with_shape(form_.states, [&](auto shape) {
        const SemiseparableFactor factor(team, shape, {form_, sorted.x, roots, problem.alpha}, keep,
                                         z);
        terms.log_determinant = times(targets, factor.log_determinant());
        if (with_gradient) {
            const Vector gradient = factor.gradient(team, z);
            terms.by_kernel = gradient.head(gradient.size() - 1);
            terms.by_noise = gradient[gradient.size() - 1];
        }
    });
    terms.quadratic = z.squaredNorm();
    terms.cross_products = inner_products(team, z.leftCols(problem.crossed_targets), z);
    return terms;
}

std::optional<Matrix> SemiseparableEngine::validation_errors(Team& team,
                                                             const RidgeProblem& problem,
                                                             const Vector& alphas,
                                                             const HeldOut* test) const {
    if (test != nullptr) {
        return std::nullopt;
    }
    const Index n = points().size();
    const Index targets = problem.targets.cols();
    const auto reserved = reserve_state_space(
        team, factor_bytes(Keep::factor, targets + 1) + times(n, 3 * targets + 12, sizeof(double)));
    const SortedPoints sorted(team, points().column(form_.column).coordinates());
    const Matrix roots = sorted.sorted(team, problem.scaled(Matrix::Ones(n, 1)));
    Matrix scaled(n, targets + (problem.fit_intercept ? 1 : 0));
    scaled.rightCols(1) = roots;
    scaled.leftCols(targets) = sorted.sorted(team, problem.scaled(problem.targets));
    Matrix errors = Matrix::Constant(alphas.size(), targets, infinite_error);
    for (Index a = 0; a < alphas.size(); ++a) {
        Matrix products = scaled;
        Vector diagonal(n);
        try {
            with_shape(form_.states, [&](auto shape) {
                const SemiseparableFactor factor(team, shape, {form_, sorted.x, roots, alphas[a]},
                                                 Keep::factor, products);
                factor.finish_solve(team, products);
                const auto keep_diagonal = [&](const auto& chunk, const auto&, const auto& inverse,
                                               const Generators&) {
                    const Index first = chunk.number * shape.length();
                    for (Index i = 0; i < std::min(shape.length(), n - first); ++i) {
                        diagonal[first + i] = inverse.own(i, i);
                    }
                };
                factor.invert(team, keep_diagonal, [](const Generators&) {});
            });
        } catch (const SingularError&) {
            continue;  // Its error stays infinite.
        }
        errors.row(a) =
            left_out_errors(roots, problem.fit_intercept, std::move(diagonal), std::move(products));
    }
    return errors;
}

}  // namespace mercer
