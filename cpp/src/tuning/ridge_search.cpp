#include "tuning/ridge_search.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>

#include "kernels/finest_scale.hpp"
#include "models/fits.hpp"
#include "models/target_scales.hpp"
#include "tuning/data_scales.hpp"
#include "tuning/unlike_columns.hpp"

namespace mercer {
namespace {

// A grid stops growing once a step lowers the error by less than these shares.
constexpr double least_gain_of_scale = 1e-4;
constexpr double least_gain_of_alpha = 1e-8;
// Automatic alphas are the unit times 10 to half of each step. These are the first grid's.
constexpr int lowest_step = -16;
constexpr int highest_step = 6;

std::vector<double> alphas_at_steps(double unit, int first, int last) {
    std::vector<double> alphas;
    for (int step = first; step <= last; ++step) {
        alphas.push_back(unit * std::pow(10.0, step / 2.0));
    }
    return alphas;
}

int step_of(double alpha, double unit) {
    return static_cast<int>(std::lround(2 * (std::log10(alpha) - std::log10(unit))));
}

double total_weight(const Dataset& data) {
    return data.weights ? to_matrix(*data.weights).sum() : as_double(data.y.rows);
}

// The power of two that brings the kernel's free length scales near the distances between rows.
int octave_of_data(const TunableKernel& kernel, const Dataset& data) {
    const Points x = data.x.subset(some_counted_rows(data, 200)).gathered();
    for (Index k = 0; k < kernel.size(); ++k) {
        const Hyperparameter& each = at(kernel.hyperparameters, k);
        if (each.parameter->role == Role::length_scale && kernel.is_free(k)) {
            Points seen = x;
            for (const KernelNode* const transform : each.transforms) {
                seen =
                    mapped({std::make_shared<const InputMap>(*transform, seen.dimension())}, seen);
            }
            const Indices columns = each.leaf->columns_among(seen.dimension());
            const Vector lengths = Vector::NullaryExpr(count_of(columns), [&](Index j) {
                return each.leaf->length_scale(static_cast<std::size_t>(j));
            });
            const double diameter = distances_among(seen.coordinates(), columns, lengths).diameter;
            return std::isnormal(diameter) ? std::ilogb(diameter) - 1 : 0;
        }
    }
    return 0;
}

}  // namespace

void check_search(const TunableKernel& kernel, const SearchOptions& search) {
    for (const double alpha : search.alphas) {
        require_positive(alpha, "each of alphas");
    }
    for (const double scale : search.length_scales) {
        require_positive(scale, "each of length_scales");
        require(scale == 1 || kernel.has_free_length_scale(),
                "length_scales has nothing to scale: the kernel has no free one");
    }
}

RidgeSearch::RidgeSearch(Team& team, const TunableKernel& kernel, const Dataset& data,
                         const Folds& folds, const RidgeCvOptions& options)
    : team_(team),
      kernel_(kernel),
      data_(data),
      folds_(folds),
      options_(options),
      grid_(options.alpha_per_target) {
    require_nonempty(data.x, "X");
    RidgeOptions shared = options.ridge;
    shared.alpha = 1;
    shared.alpha_per_target.clear();
    check_ridge_problem(data.x.size(), data.y, data.weights_or_null(), shared);
    check_search(kernel, options.search);
    team.budget().require(times(data.x.size(), 6 + data.y.cols, sizeof(double)),
                          "Choosing the alphas", "Fit fewer rows");
    variance_ = mean_square(view(centered_targets(team, data, options.ridge.fit_intercept)),
                            data.weights_or_null());
    rows_ = as_double(counted_rows(data).size());
    measure_kernel();
}

void RidgeSearch::measure_kernel() {
    const Plan own = kernel_.plan_at(kernel_.scaled_by(1), data_.x);
    const KernelPlan& plan = *own;
    plan.check_training(team_, data_.x);
    const double weight = total_weight(data_);
    const Vector diagonal = plan.diagonal(team_, data_.x).cwiseAbs();
    const double average =
        data_.weights ? diagonal.dot(Vector(to_matrix(*data_.weights) / weight)) : diagonal.mean();
    const double mean = average > 0 ? average : 1;
    unit_ = mean * std::pow(10.0, std::round(std::log10(weight / rows_ / 2)));
    faintest_ = std::numeric_limits<double>::infinity();
    if (plan.kernel() != nullptr) {
        const ColumnMoments columns =
            column_moments(team_, data_.x.coordinates(), data_.weights_or_null());
        faintest_ = 1e-2 * weight * finest_scale(node_of(*plan.kernel()), columns);
    }
    rounding_ = 1e-9 * mean * weight;
    if (options_.ridge.approximation == Approximation::nystrom) {
        const Index centers = kernel_.centers
                                  ? kernel_.centers->size()
                                  : std::min(options_.ridge.features.n_components, data_.x.size());
        lost_ = least_pivot_share(Precision::float64, centers) * mean * weight;
    }
}

// The usual grid goes further down if it would hide a column.
std::vector<double> RidgeSearch::first_alphas() const {
    constexpr int most_extra_steps = 200;
    const double lowest = alphas_at_steps(unit_, lowest_step, lowest_step).front();
    const double decades =
        faintest_ < lowest ? 8 + std::log10(lowest) - std::log10(std::max(faintest_, 1e-290)) : 0;
    const int extra = std::min(static_cast<int>(std::ceil(2 * decades)), most_extra_steps);
    return alphas_at_steps(unit_, lowest_step - extra, highest_step);
}

void RidgeSearch::evaluate(double scale, const std::vector<double>& alphas) {
    const Vector values = kernel_.scaled_by(scale);
    const auto errors_of = [&](const Dataset& train, const Dataset* test) {
        return validation_errors(team_, kernel_.basis_at(team_, values, train.x), train, test,
                                 alphas, options_.ridge);
    };
    const Budget before = team_.budget();
    Matrix errors = Matrix::Zero(count_of(alphas), data_.y.cols);
    if (folds_.are_given()) {
        double weight = 0;
        folds_.for_each(team_, *kernel_.plan, data_,
                        [&](const Dataset& train, const Dataset& test) {
                            const double share = total_weight(test) / total_weight(data_);
                            errors += share * errors_of(train, &test);
                            weight += share;
                            return true;
                        });
        errors /= weight;
    } else {
        errors = errors_of(data_, nullptr);
    }
    team_.budget() = before;
    for (Index a = 0; a < errors.rows(); ++a) {
        grid_.set(scale, at(alphas, a), errors.row(a));
    }
}

bool RidgeSearch::grow_scales(const Choice& best) {
    const std::vector<double> scales = grid_.scales();
    const auto is_beyond = [&](double scale) {
        return scale < scales.front() || scale > scales.back();
    };
    const auto add = [&](double scale) {
        if (!grid_.has(scale) && kernel_.scaled_by(scale) != kernel_.scaled_by(best.scale)) {
            evaluate(scale, grid_.alphas());
        }
    };
    // Far from the data's own scale the error is flat, and shows no way to go.
    if (!tried_scale_of_data_ &&
        (is_beyond(best.scale / 2) || is_beyond(best.scale * 2) || best.error > 0.9 * variance_)) {
        tried_scale_of_data_ = true;
        const int octave = octave_of_data(kernel_, data_);
        for (int offset = -4; offset <= 2 && is_beyond(std::ldexp(1.0, octave)); offset += 2) {
            add(std::ldexp(1.0, octave + offset));
        }
    }
    for (const double step : {0.5, 2.0}) {
        const double behind = best.scale / step;
        const bool flat = grid_.has(behind) &&
                          grid_.best_at(behind).error <= best.error * (1 + least_gain_of_scale);
        if (!flat || !is_beyond(best.scale * step)) {
            add(best.scale * step);
        }
    }
    return grid_.scales().size() > scales.size();
}

// The largest share of its error that a target gained by the last step to that edge of the alphas.
double RidgeSearch::gain_at_edge(const Choice& best, bool lower) const {
    const std::vector<double> alphas = grid_.alphas();
    const double edge = lower ? alphas.front() : alphas.back();
    const RowVector at_edge = grid_.errors(best.scale, edge);
    const RowVector inside = grid_.errors(best.scale, alphas[lower ? 1 : alphas.size() - 2]);
    double gain = 0;
    for (Index t = 0; t < at_edge.size(); ++t) {
        if (at(best.alpha, t) == edge && inside[t] > 0) {
            gain = std::max(gain, 1 - at_edge[t] / inside[t]);
        }
    }
    return gain;
}

// A path of many alphas costs little more than one, so the grid grows by many at once.
bool RidgeSearch::grow_alphas(const Choice& best) {
    const std::vector<double> alphas = grid_.alphas();
    std::vector<double> more;
    if (gain_at_edge(best, true) > least_gain_of_alpha) {
        // The kernel matrix's own rounding sets the first limit. The coefficients grow as the
        // errors over alpha, and past the second limit their rounding would spoil the final fit.
        const double least = std::max(1e-15 * std::max(rows_, 30.0),
                                      1e-9 * std::sqrt(rows_ * best.error / variance_));
        more = alphas_at_steps(unit_, static_cast<int>(std::ceil(2 * std::log10(least))),
                               step_of(alphas.front(), unit_) - 1);
    }
    if (more.empty() && gain_at_edge(best, false) > least_gain_of_alpha) {
        const int step = step_of(alphas.back(), unit_);
        more = alphas_at_steps(unit_, step + 1, step + 12);
    }
    for (const double scale : more.empty() ? more : grid_.scales()) {
        evaluate(scale, more);
    }
    return !more.empty();
}

Choice RidgeSearch::run(const std::vector<int>& octaves) {
    constexpr int most_rounds = 60;
    const SearchOptions& given = options_.search;
    const bool free_scales = given.length_scales.empty() && kernel_.has_free_length_scale();
    std::vector<double> scales = given.length_scales;
    for (const int octave : free_scales ? octaves : std::vector<int>(scales.empty() ? 1 : 0)) {
        scales.push_back(std::ldexp(1.0, octave));
    }
    const std::vector<double> alphas = given.alphas.empty() ? first_alphas() : given.alphas;
    for (const double scale : scales) {
        evaluate(scale, alphas);
    }
    for (int round = 0; round < most_rounds && variance_ > 0; ++round) {
        const Choice best = grid_.best();
        if (!(given.alphas.empty() && grow_alphas(best)) && !(free_scales && grow_scales(best))) {
            break;
        }
    }
    return grid_.best();
}

std::vector<std::string> RidgeSearch::warnings(const Choice& best) const {
    const std::vector<double> alphas = grid_.alphas();
    const double chosen = *std::min_element(best.alpha.begin(), best.alpha.end());
    double highest_failed = 0;
    double highest_lost = 0;
    for (const double alpha : alphas) {
        const bool failed = alpha < rounding_ && !grid_.errors(best.scale, alpha).allFinite();
        highest_failed = failed ? alpha : highest_failed;
        highest_lost = failed || alpha < lost_ ? alpha : highest_lost;
    }
    if (highest_lost > faintest_) {
        return {text("Alphas up to ", std::setprecision(3), highest_lost,
                     " are lost in the rounding of the kernel's values, and larger ones hide the "
                     "columns of X that have small units. Scale the features to like units.")};
    }
    const bool automatic = options_.search.alphas.empty();
    if (automatic && best.error < 1e-4 * variance_) {  // A smaller alpha has little left to gain.
        return {};
    }
    const auto lowest_solved = std::upper_bound(alphas.begin(), alphas.end(), highest_failed);
    if (highest_failed > 0 && (lowest_solved == alphas.end() || chosen <= *lowest_solved)) {
        return {text("The best alpha, ", std::setprecision(3), chosen,
                     ", borders on alphas that are too small for the system to be solved. One of "
                     "those may be better: scale the features to like units, or narrow the range "
                     "of any weights.")};
    }
    // A search of the length scales has tried the cure already, which is a rougher kernel.
    if (automatic && grid_.scales().size() == 1 && gain_at_edge(best, true) > 0.05) {
        return {text("The best of the automatic alphas, ", std::setprecision(3), chosen,
                     ", is on the edge of the grid, because rounding would spoil a smaller one. "
                     "Scale the features to like units, or try a rougher kernel.")};
    }
    return {};
}

// One length scale hides the columns that have small units. This tries them all in like units, on a
// few rows, and speaks only if that is clearly better.
std::optional<std::string> RidgeSearch::advice_on_columns() const {
    constexpr Index most_rows = 300;
    if (!options_.search.length_scales.empty() || !kernel_.has_free_length_scale() ||
        !team_.budget().allows(4 * RowSubset::bytes(*kernel_.plan, data_, most_rows) + 1e7)) {
        return std::nullopt;
    }
    const Indices rows = some_counted_rows(data_, most_rows);
    const RowSubset subset(*kernel_.plan, data_, rows, rows);
    const auto unlike = find_unlike_columns(kernel_, subset.x.coordinates());
    if (!unlike || rows.size() < 10) {
        return std::nullopt;
    }
    RidgeCvOptions exact;
    exact.ridge.fit_intercept = options_.ridge.fit_intercept;
    const auto error_of = [&](const TunableKernel& each) {
        return RidgeSearch(team_, {each.plan, each.bounds}, subset.data(), Folds(), exact)
            .run({-4, -2, 0, 2})
            .error;
    };
    if (error_of(unlike->mended) > 0.7 * error_of(kernel_) - 0.01 * variance_) {
        return std::nullopt;
    }
    return text("The columns of X share one length scale, but their spreads differ by a factor of ",
                std::setprecision(2), unlike->ratio,
                ", and in like units they give a far better model. Scale the features, as "
                "StandardScaler does.");
}

double RidgeSearch::largest_good_alpha() const {
    const Choice best = grid_.best();
    const std::vector<double> alphas = grid_.alphas();
    return *std::find_if(alphas.rbegin(), alphas.rend(), [&](double alpha) {
        return grid_.errors(best.scale, alpha).mean() <= 1.1 * best.error;
    });
}

Selection RidgeSearch::selection() const {
    const Choice best = grid_.best();
    Selection result = grid_.selection(options_.search, best);
    if (variance_ > 0) {
        result.warnings = warnings(best);
    }
    // A fit that is nearly exact, or that has its warning already, needs no more advice.
    if (result.warnings.empty() && best.error > 0.01 * variance_) {
        if (const auto advice = advice_on_columns()) {
            result.warnings.push_back(*advice);
        }
    }
    return result;
}

Selected<Model> select_ridge(Team& team, const TunableKernel& kernel, const Dataset& data,
                             const Folds& folds, const RidgeCvOptions& options,
                             bool least_squares) {
    RidgeSearch search(team, kernel, data, folds, options);
    const Choice best = search.run({-4, -3, -2, -1, 0, 1, 2, 3, 4});
    RidgeOptions ridge = options.ridge;
    ridge.alpha = best.alpha.front();
    ridge.alpha_per_target = best.alpha.size() > 1 ? best.alpha : std::vector<double>();
    const ModelBasis basis =
        kernel.basis_at(team, kernel.scaled_by(best.scale), data.x, options.ridge.precision);
    // At the grid's smallest alphas, rounding alone leaves a residual above the default tol.
    Selected<Model> selected{fit_ridge(team, basis, data, ridge, {least_squares, true}),
                             search.selection()};
    selected.selection.kernel = kernel_in(*basis.plan);
    return selected;
}

}  // namespace mercer
