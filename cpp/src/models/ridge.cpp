#include "mercer/ridge.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>
#include <utility>

#include "mercer/errors.hpp"
#include "models/model_state.hpp"
#include "runtime/checks.hpp"
#include "runtime/memory.hpp"
#include "solvers/direct.hpp"

namespace mercer::detail {
namespace {

constexpr double default_tol = 1e-8;

void check_weights(const ConstView& weights, Index rows) {
    require(weights.rows == rows && weights.cols == 1,
            "sample_weight must hold one weight for each of the ", rows,
            " rows, but its shape is (", weights.rows, ", ", weights.cols, ")");
    require_data(weights, "sample_weight");
    if (const auto found = find_outside(weights, 0, std::numeric_limits<double>::max())) {
        throw std::invalid_argument(text("sample_weight must not be negative, got ",
                                         entry(weights, found->first, 0), " in row ",
                                         found->first));
    }
    require(find_outside(weights, 0, 0).has_value(),
            "sample_weight is all zero: at least one weight must be positive");
}

// Targets with the same alpha share a factorisation.
std::map<double, std::vector<Index>> targets_by_alpha(const RidgeOptions& options, Index targets) {
    std::map<double, std::vector<Index>> groups;
    const std::vector<double>& each = options.alpha_per_target;
    for (Index t = 0; t < targets; ++t) {
        groups[each.empty() ? options.alpha : each[static_cast<std::size_t>(t)]].push_back(t);
    }
    return groups;
}

RidgeSolution solve(Team& team, const GramMatrix& gram, const ConstView& y,
                    const ConstView* weights, const RidgeOptions& options, double tol) {
    RidgeProblem problem{gram, Eigen::VectorXd::Ones(y.rows), {}, 0, options.fit_intercept, tol};
    if (weights != nullptr) {
        problem.root_weights = to_matrix(*weights).cwiseSqrt();
    }
    // A group's columns start as its targets, and end as its coefficients.
    RidgeSolution all{to_matrix(y), Eigen::VectorXd(y.cols), Eigen::VectorXd(y.cols)};
    for (const auto& [alpha, columns] : targets_by_alpha(options, y.cols)) {
        problem.alpha = alpha;
        problem.targets = all.dual_coef(Eigen::indexing::all, columns);
        try {
            const RidgeSolution group = solve_direct(team, problem);
            all.dual_coef(Eigen::indexing::all, columns) = group.dual_coef;
            all.intercept(columns) = group.intercept;
            all.rkhs_norm(columns) = group.rkhs_norm;
            all.residual = std::max(all.residual, group.residual);
            all.iterations = std::max(all.iterations, group.iterations);
        } catch (const SingularError& error) {
            throw SingularError(text("With alpha = ", alpha, ", ", error.what(), ". Raise alpha."));
        }
    }
    return all;
}

}  // namespace

double check_ridge_problem(Index rows, const ConstView& y, const ConstView* weights,
                           const RidgeOptions& options) {
    require_data(y, "y");
    require(y.rows == rows, "y has ", y.rows, " rows, but X has ", rows);
    if (weights != nullptr) {
        check_weights(*weights, rows);
    }
    const auto alphas = static_cast<Index>(options.alpha_per_target.size());
    require(alphas == 0 || alphas == y.cols, "alpha has ", alphas, " values, but y has ", y.cols,
            " targets");
    require_nonnegative(options.alpha, "alpha");
    for (const double alpha : options.alpha_per_target) {
        require_nonnegative(alpha, "alpha");
    }
    require_positive(options.tol.value_or(default_tol), "tol");
    return direct_solver_bytes(rows, y.cols) + times(2, rows, y.cols, sizeof(double));
}

Model fit_ridge(const Kernel* kernel, const ConstView& x, const ConstView& y,
                const ConstView* weights, const RidgeOptions& options) {
    const auto start = std::chrono::steady_clock::now();
    require_nonempty(x, "X");
    const double solver_bytes = check_ridge_problem(x.rows, y, weights, options);
    const auto reserve = [&](double point_bytes) {
        check_memory(solver_bytes + point_bytes,
                     text("An exact fit of ", x.rows, " rows by Cholesky").c_str(),
                     "Memory grows with the square of the rows: fit fewer", options.execution);
    };
    const double tol = options.tol.value_or(default_tol);

    Team team(options.execution);
    std::optional<PointSet<double>> points;
    RidgeSolution solution;
    if (kernel != nullptr) {
        Program<double> program(kernel->node(), x.cols);
        reserve(PointSet<double>::bytes(program, x.rows));
        program.check(x, "X");
        solution = solve(team, KernelGram(points.emplace(std::move(program), x), x), y, weights,
                         options, tol);
    } else {
        reserve(0);
        solution = solve(team, GivenGram(team, x), y, weights, options, tol);
    }
    const bool converged = solution.residual <= tol;
    if (!converged && options.require_convergence) {
        throw ConvergenceError(text("the relative residual is ", solution.residual,
                                    ", above tol = ", tol,
                                    ", because the system is ill-conditioned. Raise alpha or ",
                                    "tol, or scale the features."));
    }

    auto state = std::make_shared<ModelState>(std::move(points), std::move(solution.dual_coef),
                                              std::move(solution.intercept));
    state->rkhs_norm = std::move(solution.rkhs_norm);
    Summary& summary = state->summary;
    summary.solver = "cholesky";
    summary.converged = converged;
    summary.iterations = solution.iterations;
    summary.residual = solution.residual;
    summary.rank = x.rows;
    summary.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return Model(std::move(state));
}

}  // namespace mercer::detail
