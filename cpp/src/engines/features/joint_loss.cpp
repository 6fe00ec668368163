// Several functions with a smooth loss on explicit features, f = Phi w, by the joint Newton method.
//
// A step solves (I + Phi' H Phi) v = Phi' c - w, with one pass over the features for each product.
// The preconditioner factors CountSketches of the rows that have most curvature. It is kept from
// step to step, and made anew, as well as can be afforded, once the iterations have cost as much.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "engines/features/engine.hpp"
#include "engines/features/nystrom_rounding.hpp"
#include "engines/features/solver.hpp"
#include "losses/block_inverse.hpp"
#include "losses/joint_newton.hpp"
#include "runtime/random.hpp"

namespace mercer {
namespace {

// The most iterations for one step, where there is no better preconditioner to turn to.
constexpr int most_step_iterations = 500;

// About `count` rows, and weights that make their sums unbiased. A row is drawn in proportion to
// its weight, or for certain if that is above a threshold.
std::pair<Indices, Vector> weighted_sample(const Vector& weights, Index count, double negligible) {
    double threshold = count < weights.size() ? weights.sum() / as_double(count) : 0;
    for (double before = std::numeric_limits<double>::infinity();
         threshold < 0.9 * before && threshold > negligible;) {
        const auto light = weights.array() < threshold;
        const Index places = std::max<Index>(1, count - (weights.size() - light.count()));
        before = std::exchange(threshold, light.select(weights, 0.0).sum() / as_double(places));
    }
    threshold = std::min(std::max(threshold, negligible), weights.maxCoeff());
    Random random(0, 0);
    Indices rows = indices_where(
        weights.size(), [&](Index i) { return !(weights[i] < threshold * random.uniform()); });
    Vector raised = weights(rows).cwiseMax(threshold);
    return {std::move(rows), std::move(raised)};
}

class JointWeights final : public JointSpace {
  public:
    JointWeights(Team& team, FeatureSource source, const JointProblem& problem, bool exact)
        : team_(team),
          source_(std::move(source)),
          features_(source_.features()),
          x_(source_.points()),
          problem_(problem),
          exact_(exact),
          largest_(features_.plan->diagonal(team, x_).maxCoeff()),
          w_(Matrix::Zero(features_.width, problem.functions)),
          values_(Matrix::Zero(x_.size(), problem.functions)) {
        unweighted_.fit_intercept = problem.shared.fit_intercept;
        if (exact && problem.shared.fit_intercept) {  // They may be far from zero.
            offsets_ = typical_features(team, features_, x_, unweighted_);
        }
    }

    [[nodiscard]] const Matrix& values() const override { return values_; }
    [[nodiscard]] RowVector squared_norms() const override { return w_.colwise().squaredNorm(); }

    RowVector estimate_gaps(const JointPoint& point) override {
        descent_ = weights_of_expansion(team_, source_, point.coefficients) - w_;
        const RowVector distances = descent_.colwise().norm();
        // This estimates the rise in the loss if the dual expansion replaced f.
        const RowVector rise =
            (exact_ ? std::sqrt(largest_) : 0) *
            distances.cwiseProduct(point.coefficients.cwiseAbs().colwise().sum());
        return problem_.pooled(distances.cwiseAbs2() / 2 + rise);
    }

    std::vector<LossSolution> certified(const JointPoint& point) override {
        JointCandidate fit;
        fit.dual_coef = problem_.feasible(team_, point.coefficients);
        fit.values = values_of_weights(team_, source_, w_);
        fit.intercept = point.intercept;
        fit.squared_norms = squared_norms();
        fit.distances =
            (weights_of_expansion(team_, source_, fit.dual_coef) - w_).colwise().squaredNorm();
        std::vector<LossSolution> solutions = certify_jointly(team_, problem_, fit);
        values_ = std::move(fit.values);
        for (Index k = 0; k < problem_.functions; ++k) {
            LossSolution& solution = at(solutions, k);
            solution.coef = w_.col(k);
            solution.rounding_error = loss_rounding_error(
                team_, features_, solution.coef, solution.dual_coef.lpNorm<1>(),
                [&] { return dropped_sums(team_, features_, x_, solution.dual_coef); });
        }
        return solutions;
    }

    Direction direction(const JointPoint& point, double tol) override {
        const JointCurvature curvature(team_, point.curvatures, problem_.coupled,
                                       problem_.shared.fit_intercept);
        if (!reserved_ || spent_ >= flops(blocks_)) {
            precondition(curvature, std::max(spent_, 4 * flops_per_iteration()));
        }
        CgResult result = solve_step(curvature, tol);
        while (result.outcome != CgOutcome::converged && (!fresh_ || better_blocks())) {
            precondition(curvature, fresh_ ? flops(better_blocks().value_or(blocks_)) : spent_);
            result = solve_step(curvature, tol);
        }
        fresh_ = false;

        change_ = result.x.topRows(features_.width);
        change_of_values_ = values_of_weights(team_, source_, change_);
        Direction direction;
        direction.intercept = curvature.intercept_step(
            (point.coefficients - curvature.times(change_of_values_)).colwise().sum());
        direction.values = change_of_values_.rowwise() + direction.intercept;
        direction.inner_product = change_.cwiseProduct(w_).sum();
        direction.squared_norm = change_.squaredNorm();
        return direction;
    }

    void move(double length) override {
        w_ += length * change_;
        values_ += length * change_of_values_;
    }

  private:
    [[nodiscard]] Index cols() const {
        return features_.width + (unweighted_.fit_intercept ? 1 : 0);
    }
    [[nodiscard]] Index sampled_rows() const {
        return std::min(x_.size(), std::max<Index>(16 * cols(), 4000));
    }
    [[nodiscard]] Index buckets_for(Index rows) const {
        return std::min(rows, round_up(std::max<Index>(3 * cols(), 1000), normal_chunk_rows));
    }

    // The cost of getting an entry of the features, and doing `more` flops with it.
    [[nodiscard]] double flops_per_entry(double more) const {
        return single_precision_ ? source_.flops_per_entry<float>(source_.form()) + more / 2
                                 : source_.flops_per_entry<double>(source_.form()) + more;
    }

    [[nodiscard]] double flops(Blocks blocks) const {
        const Index rows = sampled_rows();
        const double products = times(buckets_for(rows), cols(), features_.factor ? 2 : 1);
        const double sketch = times(rows, cols(), flops_per_entry(10 + products / as_double(rows)));
        return BlockInverse::flops(blocks, cols(), problem_.functions,
                                   sketch + times(1000, x_.size()));
    }

    [[nodiscard]] double flops_per_iteration() const {
        return times(x_.size(), cols(), flops_per_entry(times(6, problem_.functions))) +
               times(300, values_.size()) +
               BlockInverse::flops_to_apply(blocks_, cols(), problem_.functions);
    }

    // What the blocks need beyond a shared one, which every fit has room for.
    [[nodiscard]] double more_bytes(Blocks blocks) const {
        return BlockInverse::bytes(blocks, cols(), problem_.functions) -
               BlockInverse::bytes(Blocks::shared, cols(), problem_.functions);
    }

    [[nodiscard]] std::optional<Blocks> better_blocks() const {
        const Blocks next = blocks_ == Blocks::shared ? Blocks::separate : Blocks::coupled;
        const bool exists = blocks_ != (problem_.coupled ? Blocks::coupled : Blocks::separate);
        return exists && team_.budget().allows(more_bytes(next) - more_bytes(blocks_))
                   ? std::optional(next)
                   : std::nullopt;
    }

    // Makes the best preconditioner that costs at most `most_flops`, and no worse a kind than the
    // last.
    void precondition(const JointCurvature& curvature, double most_flops) {
        inverse_.reset();
        for (auto next = better_blocks(); next && flops(*next) <= most_flops;
             next = better_blocks()) {
            blocks_ = *next;
            reserved_.reset();
            reserved_.emplace(team_.budget(), more_bytes(blocks_));
        }
        if (!reserved_) {
            reserved_.emplace(team_.budget(), 0);
        }
        single_precision_ = !exact_ && float_suffices(curvature);
        if (!(single_precision_ && factor<float>(curvature))) {
            single_precision_ = false;
            factor<double>(curvature);
        }
        spent_ = 0;
        fresh_ = true;
    }

    [[nodiscard]] bool float_suffices(const JointCurvature& curvature) const {
        Vector largest = Vector::Zero(x_.size());
        for (Index k = 0; k < problem_.functions; ++k) {
            const Vector own = curvature.diagonal(k);
            largest = own.sum() > largest.sum() ? own : largest;
        }
        return largest.maxCoeff() > 0 &&
               FeatureSolver(team_, source_, false)
                   .float_suffices(step_problem(largest, largest.maxCoeff(), false, 0));
    }

    // Returns whether it succeeded.
    template <class T>
    bool factor(const JointCurvature& curvature) {
        std::optional<Triangle<T>> rounded;  // NOLINT(misc-const-correctness): float sets it
        const Triangle<T>* whitening = nullptr;
        if constexpr (std::is_same_v<T, double>) {
            whitening = features_.factor_or_null();
        } else if (features_.factor) {
            whitening = &rounded.emplace(team_, *features_.factor);
        }
        const auto normal = [&](Team& team, const Vector& weights) {
            const auto [rows, raised] =
                weighted_sample(weights, sampled_rows(), 1e-2 / times(largest_, x_.size()));
            const double unit = power_of_two_near(raised.maxCoeff());
            const RidgeProblem step = step_problem(raised, unit, unweighted_.fit_intercept, 0);
            Triangle<double> sum(
                team, FeatureRows<T>(team, source_.subset(rows), whitening, step, offsets_)
                          .normal(buckets_for(count_of(rows))));
            sum.scale(unit);
            return sum;
        };
        try {
            inverse_.emplace(team_, curvature, blocks_, features_.width,
                             BlockInverse::Normal{normal, cols()});
        } catch (const NumericalError&) {
            return false;
        }
        return true;
    }

    template <class T>
    [[nodiscard]] Matrix hessian_times(const JointCurvature& curvature, const Matrix& v) const {
        const auto respond = [&](Index top, Index rows, MatrixOf<T>& values) {
            values.topRows(rows) =
                curvature.times(values.topRows(rows).template cast<double>(), top)
                    .template cast<T>();
        };
        Matrix product =
            whiten(team_, features_, Inverse::of_factor,
                   FeatureRows<T>(team_, source_, nullptr, unweighted_, offsets_)
                       .round_trip(whiten(team_, features_, Inverse::of_transposed, v), respond));
        product.topRows(features_.width) += v.topRows(features_.width);
        return product;
    }

    CgResult solve_step(const JointCurvature& curvature, double tol) {
        // The intercepts are at their best already, so their part of the gradient is zero.
        const double unit = power_of_two_near(descent_.cwiseAbs().maxCoeff());
        LinearSystem system;
        system.b = Matrix::Zero(cols(), problem_.functions);
        system.b.topRows(features_.width) = descent_ / unit;
        system.multiply = [&](const Matrix& v) { return hessian_times<double>(curvature, v); };
        if (single_precision_) {
            system.multiply_in_single_precision = [&](const Matrix& v) {
                return hessian_times<float>(curvature, v);
            };
        }
        system.precondition = [&](const Matrix& r) {
            return inverse_ ? inverse_->solve(team_, r) : r;
        };
        const std::optional<Blocks> next = fresh_ ? better_blocks() : blocks_;
        const double patience =
            next ? 20 + 2 * flops(*next) / flops_per_iteration() : most_step_iterations;
        CgOptions options{tol, static_cast<int>(std::min<double>(patience, most_step_iterations))};
        options.bound_energy = true;
        CgResult result = solve_joint_step(team_, problem_, system, options);
        spent_ += times(result.iterations, flops_per_iteration());
        result.x *= unit;
        return result;
    }

    Team& team_;
    FeatureSource source_;
    const FeatureState& features_;
    const Points& x_;
    const JointProblem& problem_;
    bool exact_;
    double largest_;
    RidgeProblem unweighted_;
    Vector offsets_;               // subtracted from the raw features within a step
    Matrix w_, descent_, change_;  // descent_ is minus the gradient
    Matrix values_, change_of_values_;

    Blocks blocks_ = Blocks::shared;
    std::optional<Budget::Reservation> reserved_;
    std::optional<BlockInverse> inverse_;
    bool single_precision_ = false;
    bool fresh_ = false;  // whether the preconditioner was made for this step
    double spent_ = 0;    // the flops of the iterations since it was made
};

}  // namespace

double FeatureEngine::joint_bytes(Index rows, Index functions) const {
    constexpr int matrices = 8;
    const Index width = features().width;
    return loss_memory(rows).least + Triangle<double>::bytes(width + 1) +
           joint_newton_bytes(rows, functions) +
           times(functions, matrices * rows + 20 * width, sizeof(double));
}

// One function's direct steps suit few features better, and a kernel's exact ones, which are cheap.
bool FeatureEngine::shares_passes(Team& team, const Indices& rows,
                                  const JointProblem& problem) const {
    constexpr Index least_rows = 1000;
    constexpr Index least_width = 64;
    return !exact_ && features().width >= least_width && count_of(rows) >= least_rows &&
           team.budget().allows(
               BlockInverse::bytes(Blocks::separate, features().width + 1, problem.functions));
}

std::vector<LossSolution> FeatureEngine::solve_jointly(Team& team, const Indices& rows,
                                                       const JointProblem& problem) const {
    const FeatureSource all(features(), points());
    const FeatureSource source = count_of(rows) == all.size() ? all : all.subset(rows);
    FeatureSource::Form form{};
    {
        // A block for each function saves more than stored features do, so it keeps its room.
        const double blocks =
            BlockInverse::bytes(Blocks::separate, features().width + 1, problem.functions);
        const auto kept = team.budget().claim(team.budget().allows(blocks) ? blocks : 0);
        form = source.form_to_store(team);
    }
    const auto reserved = team.budget().claim(source.bytes(form));
    JointWeights space(team, source.stored(team, form), problem, exact_);
    return solve_joint_newton(team, space, problem);
}

}  // namespace mercer
