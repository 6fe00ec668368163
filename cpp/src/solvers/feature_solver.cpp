#include "solvers/feature_solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "linalg/cholesky.hpp"
#include "linalg/normal_matrix.hpp"
#include "runtime/random.hpp"
namespace mercer {
namespace {

// The direct solve has no surprises, so the other must promise to be this much faster.
constexpr double least_gain = 1.25;

}  // namespace

double FeatureSolver::bytes(const Team& team, Index rows, Index features, Index targets,
                            bool many_alphas) {
    const Index cols = features + 1;
    const double vectors = times(rows, targets + 1) + times(14, cols, targets);
    return normal_matrix_bytes<double>(team, rows, cols) +
           (many_alphas ? 2 : 1) * Triangle<double>::bytes(cols) + vectors * sizeof(double);
}

template <class T>
FeatureRows<T> FeatureSolver::rows(const RidgeProblem& problem, const ConstView& x) const {
    const auto& factor =
        std::get<const std::optional<Triangle<T>>&>(std::tie(features_.factor, rough_factor_));
    return {team_, features_, factor ? &*factor : nullptr, x, problem};
}

// Costs are in flops of the packed product in double.
FeatureSolver::Route FeatureSolver::route(const RidgeProblem& problem, Index buckets, bool rough,
                                          bool direct) const {
    const double m = times(features_.width);
    const double targets = times(problem.targets.cols());
    const double speed = rough ? 0.5 : 1;
    const double sweep = times(x_.rows, m, features_.flops_per_entry + 10 + 6 * targets);
    const double iteration =
        speed * sweep + m * m * (features_.factor ? 2 : 1) * (40 + 2 * targets);
    // Each iteration gains the root of the buckets over the directions that alpha leaves free.
    const double gain = std::log(times(buckets) / (0.6 * m)) / 2;
    const double digits = -std::log(std::min(problem.tol, 0.1));
    const double iterations = buckets == x_.rows ? (rough ? 3 : 0) : 1 + digits / gain;
    const double setup =
        speed * (sweep + times(buckets, m, m, features_.factor ? 2 : 1) + m * m * m / 3);
    return {buckets, rough, direct, setup + iterations * iteration + 2.5 * sweep, iteration};
}

FeatureSolver::Route FeatureSolver::best_iterative_route(const RidgeProblem& problem,
                                                         bool rough) const {
    Route best = route(problem, x_.rows, rough, false);
    for (Index buckets = round_up(3 * features_.width / 2 + 1, normal_chunk_rows);
         buckets < x_.rows; buckets = round_up(buckets + buckets / 4, normal_chunk_rows)) {
        const Route other = route(problem, buckets, rough, false);
        best = other.flops < best.flops ? other : best;
    }
    return best;
}

// Compares the two precisions on a sample of rows. What float adds to the normal matrix must be
// small beside alpha.
bool FeatureSolver::float_suffices(const RidgeProblem& problem) {
    if (!std::get<StoreFeatures<float>>(features_.store)) {
        return false;
    }
    if (features_.factor && !rough_factor_) {
        rough_factor_.emplace(team_, *features_.factor);
    }
    const Matrix sample = to_matrix(x_, Random(0, 0).subset(x_.rows, 48));
    const Index count = sample.rows();
    const RidgeProblem unweighted;
    const auto whitened = [&](auto precision) {
        return unpack(
            rows<decltype(precision)>(unweighted, view(sample)).sketch(count, 0, count).read(),
            count, features_.width);
    };
    try {
        const Matrix exact = whitened(0.0);
        const double rounding =
            (whitened(0.0F) - exact).squaredNorm() +
            std::numeric_limits<float>::epsilon() / 4 * exact.colwise().squaredNorm().maxCoeff();
        const double weight =
            problem.weighted() ? problem.root_weights.squaredNorm() : times(x_.rows);
        const bool in_range = problem.alpha > 1e-15 && problem.alpha < 1e15;
        return in_range && rounding * weight / times(count) < 0.25 * problem.alpha;
    } catch (const NumericalError&) {
        return false;
    }
}

template <class T>
Triangle<T> FeatureSolver::factor_normal_matrix(const RidgeProblem& problem, Index buckets) {
    if (!std::holds_alternative<Triangle<T>>(normal_) || normal_buckets_ != buckets) {
        normal_ = std::monostate{};
        normal_ = rows<T>(problem, x_).normal(buckets);
        normal_buckets_ = buckets;
    }
    Triangle<T>& kept = std::get<Triangle<T>>(normal_);
    Triangle<T> factor = many_alphas_ ? Triangle<T>(team_, kept) : std::move(kept);
    normal_buckets_ = many_alphas_ ? buckets : 0;
    normal_trace_ = 0;
    for (Index i = 0; i < factor.size(); ++i) {
        normal_trace_ += factor.at(i, i);
    }
    for (Index i = 0; i < features_.width; ++i) {
        if (!std::isfinite(factor.at(i, i) += static_cast<T>(problem.alpha))) {
            throw_kernel_overflow();
        }
    }
    cholesky(team_, factor);
    return factor;
}

template <class T>
RidgeSolution FeatureSolver::follow(const RidgeProblem& problem, const Route& route,
                                    CgOptions options) {
    const Triangle<T> factor = factor_normal_matrix<T>(problem, route.buckets);
    const Index m = features_.width;
    const auto whiten = [&](Inverse inverse, Matrix columns) {
        return features_.factor
                   ? mercer::solve(team_, *features_.factor, inverse, std::move(columns))
                   : columns;
    };
    // b - A w, or without the targets -A w.
    const auto residual = [&](auto precision, const Matrix& w, const Matrix* targets) {
        Matrix r =
            whiten(Inverse::of_factor, rows<decltype(precision)>(problem, x_)
                                           .correlate(whiten(Inverse::of_transposed, w), targets));
        r.topRows(m) -= problem.alpha * w.topRows(m);
        return r;
    };
    LinearSystem system;
    system.b = residual(T(), Matrix::Zero(factor.size(), problem.targets.cols()), &problem.targets);
    // A hundredth of the b that random targets of this size would give.
    system.least_norm = 1e-4 * normal_trace_ / times(x_.rows) * problem.squared_target_norms();
    system.least_energy = system.least_norm / (normal_trace_ + problem.alpha);
    system.residual = [&](const Matrix& w) { return residual(0.0, w, &problem.targets); };
    system.multiply = [&](const Matrix& w) -> Matrix { return -residual(0.0, w, nullptr); };
    if (route.rough) {
        system.multiply_roughly = [&](const Matrix& w) -> Matrix {
            return -residual(T(), w, nullptr);
        };
    }
    system.precondition = [&](const Matrix& r) {
        return mercer::solve(team_, factor, Inverse::of_matrix, r);
    };
    options.bound_energy = true;
    const CgResult result = conjugate_gradients(team_, system, options);

    RidgeSolution solution;
    solution.coef = result.x.topRows(m);
    solution.intercept =
        problem.fit_intercept ? RowVector(result.x.row(m)) : RowVector::Zero(result.x.cols());
    solution.rkhs_norm = solution.coef.colwise().stableNorm();
    solution.summary = summarise(route.direct ? "cholesky" : "cg", result, features_.rank);
    // In double, only rounding stalls it. That can happen to the energy when alpha is tiny.
    solution.summary.converged |=
        !route.rough && result.outcome == CgOutcome::stalled && result.residual <= problem.tol;
    return solution;
}

RidgeSolution FeatureSolver::solve(const RidgeProblem& problem) {
    const Route direct = route(problem, x_.rows, false, true);
    const bool forced = problem.solver == Solver::cg;
    const auto pays = [&](const Route& other) {
        return forced ||
               (problem.solver == Solver::automatic && least_gain * other.flops < direct.flops);
    };
    const auto out_of_iterations = [&](const RidgeSolution& solution) {
        return forced && solution.summary.iterations == problem.max_iter;
    };
    CgOptions options = problem.iterating();

    if (const Route rough = best_iterative_route(problem, true);
        pays(rough) && float_suffices(problem)) {
        options.patience = 2 * rough.flops / rough.flops_per_iteration;
        try {
            RidgeSolution solution = follow<float>(problem, rough, options);
            if (solution.summary.converged || out_of_iterations(solution)) {
                return solution;
            }
        } catch (const NumericalError&) {  // NOLINT(bugprone-empty-catch): double is next
        }
    }
    rough_factor_.reset();
    if (const Route exact = best_iterative_route(problem, false); pays(exact)) {
        options.patience = forced ? CgOptions().patience : direct.flops / exact.flops_per_iteration;
        try {
            RidgeSolution solution = follow<double>(problem, exact, options);
            if (solution.summary.converged || forced) {
                return solution;
            }
        } catch (const SingularError&) {
            if (forced) {
                throw;
            }
        }
    }
    RidgeSolution solution = follow<double>(problem, direct, problem.refining());
    require_regular(solution.summary);
    return solution;
}

}  // namespace mercer
