// Chooses a fit's representation: features, a chain, or the kernel against every point.
#include "mercer/ridge.hpp"

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <numeric>
#include <utility>

#include "kernels/given_gram.hpp"
#include "linalg/cholesky.hpp"
#include "models/model_state.hpp"
#include "models/ridge_targets.hpp"
#include "runtime/memory.hpp"
#include "solvers/exact_solver.hpp"
#include "solvers/feature_solver.hpp"
#include "solvers/state_space.hpp"

namespace mercer::detail {
namespace {

using Clock = std::chrono::steady_clock;
using Fitted = std::shared_ptr<ModelState>;

constexpr double exact_tol = 1e-8;
constexpr double feature_tol = 1e-6;

void reserve_exact(const ConstView& x, const RidgeTargets& targets, double held) {
    const bool direct = targets.options.solver == Solver::cholesky;
    check_memory(
        least_exact_bytes(targets.options.solver, x.rows, targets.y.cols) + held,
        text("An exact fit of ", x.rows, " rows", direct ? " by Cholesky" : "").c_str(),
        direct ? "Memory grows with the square of the rows: let the solver be chosen, or fit fewer"
               : "Fit fewer rows or targets",
        targets.options.execution);
}

RidgeSolution solve_gram(Team& team, const GramMatrix& gram, const RidgeTargets& targets,
                         double held) {
    return targets.solve(targets.options.tol.value_or(exact_tol), [&](const RidgeProblem& problem) {
        return solve_exact(team, gram, problem, held);
    });
}

Fitted fit_precomputed(Team& team, const ConstView& gram, const RidgeTargets& targets) {
    reserve_exact(gram, targets, 0);
    auto model = std::make_shared<ModelState>(solve_gram(team, GivenGram(team, gram), targets, 0));
    model->use_kernel_values();
    return model;
}

Fitted fit_chain(Team& team, Program<double> program, const Chain& chain, const ConstView& x,
                 const RidgeTargets& targets) {
    check_memory(state_space_bytes(chain, x.rows, targets.y.cols), "The state-space solver",
                 "Fit fewer rows or targets", team.execution());
    program.check(x, "X");
    SortedPoints points(team, subview(x, 0, chain.column, x.rows, 1));
    auto model = std::make_shared<ModelState>(
        targets.solve(targets.options.tol.value_or(exact_tol), [&](const RidgeProblem& problem) {
            return solve_state_space(team, chain, points, problem);
        }));
    model->use_chain(std::move(program), chain, std::move(points.x));
    return model;
}

// The exact model of a kernel with few exact features.
Fitted fit_primal(Team& team, const Kernel& kernel, const ConstView& x,
                  const RidgeTargets& targets) {
    const FeatureMap features = exact_features(kernel, x.cols, team.execution());
    features.state().program.check(x, "X");
    FeatureSolver solver(team, features.state(), x, targets.many_alphas());
    auto model = std::make_shared<ModelState>(targets.solve(
        targets.options.tol.value_or(exact_tol),
        [&](const RidgeProblem& problem) { return solver.solve_with_dual(problem); }));
    model->fit.summary.solver = "primal";
    model->use_features(features);
    return model;
}

Fitted fit_exact(Team& team, const Kernel& kernel, const ConstView& x,
                 const RidgeTargets& targets) {
    Program<double> program(kernel.node(), x.cols);
    const Solver solver = targets.options.solver;
    const bool choose = solver == Solver::automatic && targets.least_alpha() > 0;
    const std::optional<Chain> chain = Chain::of(kernel.node(), x.cols);
    if (solver == Solver::state_space) {
        require(
            chain.has_value(),
            "the state_space solver takes a Min or Matern kernel, scaled or not, on one feature");
        require(targets.least_alpha() > 0, "the state_space solver takes a positive alpha");
    }
    if (chain && (choose || solver == Solver::state_space)) {
        return fit_chain(team, std::move(program), *chain, x, targets);
    }
    const double width = exact_feature_count(kernel.node(), x.cols);
    const double unknowns = width + (targets.options.fit_intercept ? 1 : 0);
    if (targets.least_alpha() == 0 && unknowns < times(targets.counted_rows())) {
        program.check(x, "X");
        throw SingularError(
            text("With alpha = 0 the system is singular, since the kernel's rank is at most ",
                 width, ". Raise alpha."));
    }
    if (choose && width <= times(0.5, x.rows)) {
        constexpr Index arrays_like_y = 6;
        const double bytes = FeatureSolver::bytes(team, x.rows, static_cast<Index>(width),
                                                  arrays_like_y * targets.y.cols);
        if (affordable(bytes, team.execution()) == bytes) {
            return fit_primal(team, kernel, x, targets);
        }
    }

    // Half as much again for the copy in float.
    const double held =
        PointSet<double>::bytes(program, x.rows) * (solver == Solver::cholesky ? 1 : 1.5);
    reserve_exact(x, targets, held);
    program.check(x, "X");
    PointSet<double> points(std::move(program), x);
    auto model = std::make_shared<ModelState>(
        solve_gram(team, KernelGram(kernel.node(), points, x), targets, held));
    model->use_centers(std::move(points));
    return model;
}

// A Nystrom fit becomes an expansion over the centres that were kept, in the order they came in.
void expand_over_centers(Team& team, const FeatureState& features, const Triangle<double>& factor,
                         ModelState& model) {
    Indices order(features.kept.size());
    std::iota(order.begin(), order.end(), 0);
    const Index* const kept = features.kept.data();
    std::sort(order.begin(), order.end(), [kept](Index a, Index b) { return kept[a] < kept[b]; });
    const Matrix coef =
        solve(team, factor, Inverse::of_transposed, std::exchange(model.fit.coef, {}));
    require_finite_coefficients(coef);
    model.fit.dual_coef = to_matrix(view(coef), order);
    model.centers = to_matrix(view(to_matrix(view(features.centers), features.kept)), order);
    model.use_centers({features.program, view(model.centers)});
}

void reserve_features(const Team& team, Index width, double held, const ConstView& x,
                      const RidgeTargets& targets) {
    require(targets.options.solver != Solver::state_space,
            "the state_space solver gives the exact model, and takes no approximation");
    check_memory(FeatureSolver::bytes(team, x.rows, width, targets.y.cols) + held,
                 text("A fit with ", width, " features").c_str(), "Lower n_components",
                 team.execution());
}

Fitted fit_features(Team& team, const FeatureMap& map, const ConstView& x,
                    const RidgeTargets& targets) {
    const FeatureState& features = map.state();
    reserve_features(team, features.width, features.bytes, x, targets);
    features.program.check(x, "X");
    FeatureSolver solver(team, features, x, targets.many_alphas());
    auto model = std::make_shared<ModelState>(
        targets.solve(targets.options.tol.value_or(feature_tol),
                      [&](const RidgeProblem& problem) { return solver.solve(problem); }));
    if (features.factor) {
        expand_over_centers(team, features, *features.factor, *model);
    } else {
        model->use_features(map);
    }
    return model;
}

Fitted fit_kernel(Team& team, const Kernel* kernel, const ConstView& x,
                  const RidgeTargets& targets) {
    const RidgeOptions& options = targets.options;
    if (kernel == nullptr) {
        require(
            options.approximation == Approximation::none && options.solver != Solver::state_space,
            "a precomputed kernel takes neither an approximation nor the state_space solver");
        return fit_precomputed(team, x, targets);
    }
    if (options.approximation == Approximation::none) {
        return fit_exact(team, *kernel, x, targets);
    }
    if (options.approximation == Approximation::random_features) {
        return fit_features(team,
                            random_features(*kernel, x.cols, options.features, options.execution),
                            x, targets);
    }
    // Before the centres are chosen and factored, which takes a while.
    const Index centers = std::clamp<Index>(options.features.n_components, 1, x.rows);
    reserve_features(team, centers, nystrom_bytes({kernel->node(), x.cols}, centers), x, targets);
    return fit_features(team,
                        nystrom(*kernel, x, targets.weights, options.features, options.execution),
                        x, targets);
}

template <class Fit>
Model checked_fit(const ConstView& x, const RidgeTargets& targets, Fit fit) {
    const auto start = Clock::now();
    require_nonempty(x, "X");
    targets.check(x.rows);
    Team team(targets.options.execution);
    const Fitted model = fit(team);
    Summary& summary = model->fit.summary;
    if (!summary.converged && targets.options.require_convergence) {
        throw ConvergenceError(explain_shortfall(summary, targets.options));
    }
    summary.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return Model(model);
}

}  // namespace

std::string explain_shortfall(const Summary& summary, const RidgeOptions& options) {
    const char* advice =
        "The system is ill-conditioned. Raise alpha or tol, or scale the features.";
    if (summary.iterations == options.max_iter) {
        advice = "Raise max_iter, max_memory, alpha or tol.";
    } else if (summary.solver == "cg" && options.solver == Solver::automatic) {
        advice =
            "The system is ill-conditioned, and there is no room for a factor. Raise alpha, "
            "max_memory or tol.";
    }
    return text("The solver \"", summary.solver, "\" missed tol: the relative residual is ",
                std::setprecision(2), summary.residual, " after iteration ", summary.iterations,
                ". ", advice);
}

double check_ridge_problem(Index rows, const ConstView& y, const ConstView* weights,
                           const RidgeOptions& options) {
    RidgeTargets{y, weights, options}.check(rows);
    return least_exact_bytes(options.solver, rows, y.cols);
}

Model fit_ridge(const Kernel* kernel, const ConstView& x, const ConstView& y,
                const ConstView* weights, const RidgeOptions& options) {
    const RidgeTargets targets{y, weights, options};
    return checked_fit(x, targets,
                       [&](Team& team) { return fit_kernel(team, kernel, x, targets); });
}

Model fit_ridge(const FeatureMap* features, const ConstView& x, const ConstView& y,
                const ConstView* weights, const RidgeOptions& options) {
    const RidgeTargets targets{y, weights, options};
    return checked_fit(x, targets,
                       [&](Team& team) { return fit_features(team, *features, x, targets); });
}

}  // namespace mercer::detail
