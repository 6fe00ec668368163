#include "engines/features/solver.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "engines/features/nystrom_rounding.hpp"
#include "linalg/passes.hpp"
#include "linalg/symmetric_product.hpp"
#include "runtime/random.hpp"

namespace mercer {
namespace {

// The direct solve's cost is predictable, so an iterative one must promise to be this much faster.
constexpr double least_gain = 1.25;

bool always_accept(const Matrix& /*x*/, double /*bound*/) { return true; }

Index unknowns(const FeatureState& features, const RidgeProblem& problem) {
    return features.width + (problem.fit_intercept ? 1 : 0);
}

// A sketch with few buckets for each effective dimension has some eigenvalues that are far too
// small, and a larger alpha lifts them. The diagonal bounds that dimension from above, and closely
// if the features are whitened.
double shrinking_alpha(const Vector& diagonal, double alpha, Index buckets, Index rows) {
    const double dimension = (diagonal.array() / (diagonal.array() + alpha)).sum();
    return alpha * (1 + 3 * dimension * (1 / as_double(buckets) - 1 / as_double(rows)));
}

}  // namespace

double FeatureSolver::bytes(Index rows, Index features, Index targets) {
    const Index cols = features + 1;
    const double vectors = times(rows, targets + 2) + times(14, cols, targets);
    return normal_matrix_bytes<double>(rows, cols, targets) + 2 * Triangle<double>::bytes(cols) +
           vectors * sizeof(double);
}

bool FeatureSolver::float_suffices(const RidgeProblem& problem) {
    return float_suffices(problem, rows_.totals(problem).weight);
}

// Compares the two precisions on a sample of rows. The error that single precision adds to the
// normal matrix must be small beside alpha.
bool FeatureSolver::float_suffices(const RidgeProblem& problem, double weight) {
    const FeatureSource& source = local_.source;
    if (!std::get<StoreFeatures<float>>(features_.store) &&
        source.form() == FeatureSource::Form::computed) {
        return false;
    }
    center(problem, false);
    const FeatureSource sample = source.subset(Random(0, 0).subset(source.size(), 48));
    const Index count = sample.size();
    const RidgeProblem unweighted;
    const auto whitened = [&](auto precision) {
        using T = decltype(precision);
        const FeatureRows<T> phi(team_, sample, local_.factor<T>(), unweighted, offsets_);
        return unpack(phi.sketch(count, 0, count).read(), count, features_.width);
    };
    try {
        const Matrix exact = whitened(0.0);
        const double rounding = (whitened(0.0F) - exact).squaredNorm() +
                                single_epsilon / 4 * exact.colwise().squaredNorm().maxCoeff();
        const bool in_range = problem.alpha > 1e-15 && problem.alpha < 1e15;
        return in_range && rounding * weight / as_double(count) < 0.25 * problem.alpha;
    } catch (const NumericalError&) {
        return false;
    }
}

// Features far from zero, such as a timestamp's, are nearly parallel to the intercept's column of
// ones, so they are centred. That costs a tenth of a pass, so the sketches skip it and leave such
// data to the strategy that takes every row.
void FeatureSolver::center(const RidgeProblem& problem, bool wanted) {
    if (problem.fit_intercept && wanted == (offsets_.size() == 0)) {
        offsets_ = wanted ? rows_.typical_features(problem) : Vector();
        normal_buckets_ = 0;
    }
}

template <class T>
Triangle<T> FeatureSolver::factor_with_alpha(double alpha, Triangle<T> normal) {
    normal_trace_ = 0;
    for (Index i = 0; i < normal.size(); ++i) {
        normal_trace_ += normal.at(i, i);
        normal.at(i, i) += i < features_.width ? static_cast<T>(alpha) : 0;
    }
    if (!std::isfinite(normal_trace_)) {
        throw_kernel_overflow();
    }
    cholesky(team_, normal);
    return normal;
}

// A pass that takes every row in double gives the right side `b` too. So does a sketch of many
// rows, while its partial sums take no more room than the targets do, or than a chunk of it does.
template <class T>
Triangle<T> FeatureSolver::factor_sketch(const RidgeProblem& problem, Index buckets, Matrix& b) {
    if (!std::holds_alternative<Triangle<T>>(normal_) || normal_buckets_ != buckets) {
        normal_ = std::monostate{};
        const double partial_sums =
            times(ceil_div(buckets, normal_chunk_rows), problem.targets.cols());
        const double room = std::max(
            times(rows_.size(), problem.targets.cols()) / as_double(unknowns(features_, problem)),
            as_double(normal_chunk_rows));
        RightSide form = RightSide::none;
        if (!problem.is_step() && std::is_same_v<T, double> && buckets == rows_.size()) {
            form = RightSide::of_whitened_features;
        } else if (!problem.is_step() && partial_sums <= room) {
            form = RightSide::of_raw_features;
        }
        normal_ = rows_.normal({problem, offsets_, std::is_same_v<T, float>}, buckets, form, b);
        if (form == RightSide::of_raw_features) {
            b = whiten(team_, features_, Inverse::of_factor, std::move(b));
        }
    }
    auto& kept = std::get<Triangle<T>>(normal_);
    normal_buckets_ = many_alphas_ ? buckets : 0;
    // A factor in double also measures the condition number, so it keeps the true alpha.
    const double alpha =
        std::is_same_v<T, float> && features_.factor
            ? shrinking_alpha(kept.diagonal(), problem.alpha, buckets, rows_.size())
            : problem.alpha;
    return factor_with_alpha(alpha, many_alphas_ ? Triangle<T>(team_, kept) : std::move(kept));
}

// Each product is one pass over the raw features, with the whitening applied to the vectors before
// and after. `b` comes from such a pass too, unless it is known already.
template <class T>
LinearSystem FeatureSolver::streamed_system(const RidgeProblem& problem, Matrix b) const {
    // b - A w, or without the targets -A w.
    const auto residual = [this, &problem](auto precision, const Matrix& w, const Matrix* targets) {
        const Matrix raw = whiten(team_, features_, Inverse::of_transposed, w);
        const RowPasses::Pass pass{problem, offsets_, std::is_same_v<decltype(precision), float>};
        Matrix r = whiten(team_, features_, Inverse::of_factor,
                          rows_.residual_product(pass, raw, targets != nullptr));
        r.topRows(features_.width) -= problem.alpha * w.topRows(features_.width);
        if (targets != nullptr && problem.is_step()) {
            r += problem.right_side;
        }
        return r;
    };
    const Matrix* const y = &problem.targets;
    LinearSystem system;
    system.b = std::move(b);
    if (system.b.size() == 0) {
        system.b = problem.is_step()
                       ? problem.right_side
                       : residual(T(), Matrix::Zero(unknowns(features_, problem), y->cols()), y);
    }
    system.residual = [=](const Matrix& w) { return residual(0.0, w, y); };
    system.multiply = [=](const Matrix& w) -> Matrix { return -residual(0.0, w, nullptr); };
    if (!features_.factor) {  // whitening magnifies b's rounding, which only `residual` sees
        system.accept_direct_solution = always_accept;
    }
    if constexpr (std::is_same_v<T, float>) {
        system.multiply_in_single_precision = [=](const Matrix& w) -> Matrix {
            return -residual(T(), w, nullptr);
        };
    }
    return system;
}

template <class T>
RidgeSolution FeatureSolver::iterate(const RidgeProblem& problem, LinearSystem system,
                                     const Triangle<T>& factor, CgOptions options) {
    // Residuals are relative to at least a hundredth of the b that random targets of this size
    // would give.
    system.least_norm = 1e-4 * normal_trace_ / as_double(rows_.size()) * totals_.weighted_squares;
    system.least_energy = system.least_norm / (normal_trace_ + problem.alpha);
    system.precondition = [&](const Matrix& r) {
        return mercer::solve(team_, factor, Inverse::of_matrix, r);
    };
    options.bound_energy = true;
    options.unchecked = problem.unchecked;
    const CgResult result = conjugate_gradients(team_, system, options);

    const Index m = features_.width;
    RidgeSolution solution;
    solution.coef = result.x.topRows(m);
    solution.intercept =
        problem.fit_intercept ? RowVector(result.x.row(m)) : RowVector::Zero(result.x.cols());
    if (offsets_.size() != 0) {
        solution.intercept -=
            column_dots(team_, offsets_.replicate(1, result.x.cols()),
                        whiten(team_, features_, Inverse::of_transposed, solution.coef));
    }
    solution.rkhs_norm = solution.coef.colwise().stableNorm();
    solution.summary.solver = options.direct ? "cholesky" : "cg";
    solution.summary.rank = features_.rank;
    summarise(result, solution);
    if constexpr (std::is_same_v<T, double>) {
        if (!problem.is_step()) {
            solution.condition = scaled_condition(team_, factor, problem.alpha);
        }
    }
    return solution;
}

template <class T>
RidgeSolution FeatureSolver::by_sketch(const RidgeProblem& problem, Index buckets,
                                       const CgOptions& options) {
    if (problem.is_step() && normal_buckets_ > 0 && std::holds_alternative<Triangle<T>>(normal_)) {
        buckets = normal_buckets_;
    }
    center(problem, std::is_same_v<T, double> && buckets == rows_.size());
    Matrix b;
    const Triangle<T> factor = factor_sketch<T>(problem, buckets, b);
    return iterate(problem, streamed_system<T>(problem, std::move(b)), factor, options);
}

// Whitening a sum of raw rows magnifies its rounding, where the centres are nearly redundant.
// Here both sides of the equations come from the same whitened rows.
RidgeSolution FeatureSolver::by_whitened_rows(const RidgeProblem& problem,
                                              const CgOptions& options) {
    center(problem, true);
    normal_ = std::monostate{};
    LinearSystem system;
    const auto normal = std::get<Triangle<double>>(rows_.normal(
        {problem, offsets_, false}, rows_.size(), RightSide::of_whitened_features, system.b));
    if (problem.is_step()) {
        system.b = problem.right_side;
    }
    system.multiply = [&](const Matrix& w) {
        Matrix product = multiply_symmetric(team_, "", normal, w);
        product.topRows(features_.width) += problem.alpha * w.topRows(features_.width);
        return product;
    };
    system.residual = [&](const Matrix& w) -> Matrix { return system.b - system.multiply(w); };
    system.accept_direct_solution = always_accept;
    return iterate(problem, system,
                   factor_with_alpha(problem.alpha, Triangle<double>(team_, normal)), options);
}

RidgeSolution FeatureSolver::by_every_row(const RidgeProblem& problem) {
    // If the caller asked for CG, the full factor serves as its preconditioner.
    CgOptions options = problem.refining();
    options.direct = problem.solver != Solver::cg;
    RidgeSolution solution;
    if (problem.is_step()) {
        normal_buckets_ = 0;  // its weights may have changed
    }
    // by_sketch keeps its normal matrix, so many alphas can share it.
    if (!features_.factor || (many_alphas_ && !problem.is_step())) {
        solution = by_sketch<double>(problem, rows_.size(), options);
    }
    if (features_.factor && !solution.summary.converged) {
        solution = by_whitened_rows(problem, options);
    }
    require_regular(solution.summary);
    return solution;
}

double FeatureSolver::rounding_error(const RidgeProblem& problem,
                                     const RidgeSolution& solution) const {
    // The normal equations square the features' condition number. Many rows of like weight still
    // pin down the function wherever they lie, but a few rows, or a few heavy ones, do not.
    const double rows = totals_.rows;
    const bool uneven = totals_.largest_weight >= 1e6 * totals_.least_weight;
    const bool few = uneven || are_few_rows(rows, features_);
    double error = 0;
    if (uneven) {
        error = error_at_light_rows(solution.condition);
    } else if (few) {
        error = machine_epsilon * solution.condition;
    }
    if (!features_.factor) {
        return error;
    }

    const Matrix probes = target_probes((totals_.squares / rows).cwiseSqrt());
    const Matrix coef = solution.coef.lazyProduct(probes);
    error += cancellation_error(team_, features_, coef) * (few ? magnification_by_few_rows : 1);
    if (!features_.dropped ||
        dropped_variance(features_) * totals_.weight <= most_rounding_error * problem.alpha) {
        return error;
    }

    const Matrix raw = whiten(team_, features_, Inverse::of_transposed, coef);
    double worst = 0;
    for (Index k = 0; k < probes.cols(); ++k) {
        const double intercept = solution.intercept.dot(probes.col(k));
        const FitErrors errors = rows_.errors(problem, probes.col(k), raw.col(k), intercept);
        // At the training rows, more centres cannot gain more than the fit's errors. Elsewhere a
        // dropped direction can grow to the kernel's own size.
        const double most = std::sqrt(errors.squared_norm / (rows * features_.dropped_share));
        const double first_order = dropped_centers_error(features_, errors.dropped);
        worst = std::max(worst,
                         first_order < most * problem.alpha ? first_order / problem.alpha : most);
    }
    // Beside heavy rows, the fit at light ones is an extrapolation.
    return error + worst * (uneven ? magnification_by_few_rows : 1);
}

RidgeSolution FeatureSolver::solve(const RidgeProblem& problem) {
    totals_ = rows_.totals(problem);
    RidgeSolution solution = by_cheapest_strategy(problem);
    if (!problem.is_step()) {
        solution.rounding_error = rounding_error(problem, solution);
    }
    return solution;
}

void FeatureSolver::store_if_it_pays(const RidgeProblem& problem) {
    FeatureSource& source = local_.source;
    if (elsewhere_ || source.form() != FeatureSource::Form::computed || problem.is_step()) {
        return;
    }
    const FeatureSource::Form form = source.form_to_store(team_);
    if (form == FeatureSource::Form::computed) {
        return;
    }
    const auto flops = [&](FeatureSource::Form each) {
        return iterative_strategy(source, rows_.size(), problem, true, each).flops;
    };
    const double direct = direct_strategy(source, rows_.size(), problem).flops;
    if (least_gain * flops(form) < std::min(direct, flops(source.form()))) {
        stored_bytes_.emplace(team_.budget(), source.bytes(form));
        source = source.stored(team_, form);
    }
}

RidgeSolution FeatureSolver::by_cheapest_strategy(const RidgeProblem& problem) {
    const FeatureSource& source = local_.source;
    if (problem.solver != Solver::cholesky) {
        store_if_it_pays(problem);
    }
    const bool forced = problem.solver == Solver::cg;
    const double alternative = forced ? std::numeric_limits<double>::infinity()
                                      : direct_strategy(source, rows_.size(), problem).flops;
    const auto pays = [&](const FeatureStrategy& strategy) {
        return problem.solver != Solver::cholesky && least_gain * strategy.flops < alternative;
    };
    // If the caller asked for CG and it used up max_iter, no other strategy is tried.
    const auto settled = [&](const RidgeSolution& solution) {
        return solution.summary.converged ||
               (forced && solution.summary.iterations == problem.max_iter);
    };

    if (const FeatureStrategy single_precision =
            iterative_strategy(source, rows_.size(), problem, true, source.form());
        pays(single_precision) && float_suffices(problem, totals_.weight)) {
        try {
            const double iteration_budget =
                2 * single_precision.flops / single_precision.flops_per_iteration;
            RidgeSolution solution = by_sketch<float>(problem, single_precision.buckets,
                                                      problem.iterating(iteration_budget));
            if (settled(solution)) {
                return solution;
            }
        } catch (const NumericalError&) {  // NOLINT(bugprone-empty-catch): double is next
        }
    }
    local_.free_single_precision_factor();
    if (const FeatureStrategy exact =
            iterative_strategy(source, rows_.size(), problem, false, source.form());
        pays(exact)) {
        try {
            const double iteration_budget = alternative / exact.flops_per_iteration;
            RidgeSolution solution =
                by_sketch<double>(problem, exact.buckets, problem.iterating(iteration_budget));
            if (settled(solution)) {
                return solution;
            }
        } catch (const SingularError&) {  // NOLINT(bugprone-empty-catch): every row is next
        }
    }
    return by_every_row(problem);
}

RidgeSolution FeatureSolver::solve_with_dual(const RidgeProblem& problem) {
    const FeatureSource& source = local_.source;
    totals_ = rows_.totals(problem);
    center(problem, true);
    Matrix b;
    const Triangle<double> factor = factor_sketch<double>(problem, rows_.size(), b);
    CgOptions options = problem.refining();
    options.tol = std::min(problem.tol, 1e-14);  // the dual divides the error by alpha
    RidgeSolution solution =
        iterate(problem, streamed_system<double>(problem, std::move(b)), factor, options);
    solution.summary.converged = solution.summary.residual <= problem.tol;
    require_regular(solution.summary);

    const auto evaluate = [&](const Matrix& coef, const RowVector& intercept) {
        Matrix values(rows_.size(), coef.cols());
        multiply_features(team_, features_, source.points(), coef,
                          {writable(values), intercept.data()});
        return values;
    };
    // The dual coefficients are c = W e. K magnifies the rounding error in e, so one refinement
    // step corrects the part of it in K's range, by enforcing Phi' c = w.
    const Index m = features_.width;
    Matrix e = (problem.targets - evaluate(solution.coef, solution.intercept)) / problem.alpha;
    Matrix excess = FeatureRows<double>(team_, source, nullptr, problem, offsets_)
                        .residual_product(Matrix::Zero(factor.size(), e.cols()), &e);
    excess.topRows(m) -= solution.coef;
    const Matrix step = mercer::solve(team_, factor, Inverse::of_matrix, excess);
    RowVector shift = RowVector::Zero(e.cols());
    if (problem.fit_intercept) {
        shift = step.row(m) - column_dots(team_, offsets_.replicate(1, e.cols()), step.topRows(m));
    }
    e -= evaluate(step.topRows(m), shift);
    solution.dual_coef = problem.scaled(problem.scaled(std::move(e)));
    return solution;
}

}  // namespace mercer
