#include "tabular/fit.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "models/classes.hpp"
#include "tabular/fit_member.hpp"
#include "tabular/importances.hpp"
#include "tabular/recipes.hpp"
#include "tabular/stacking.hpp"
#include "tabular/table_warnings.hpp"
#include "tuning/calibrate.hpp"

namespace mercer {
namespace {

// Renumbers the rows' classes among those that are present, and returns their old positions.
Indices keep_present_classes(Index count, TrainingRows& rows) {
    Indices new_positions(static_cast<std::size_t>(count), -1);
    for (const double label : rows.y) {
        require(label >= 0 && label < as_double(count), "y has no class number ", label);
        at(new_positions, static_cast<Index>(label)) = 0;
    }
    const Indices kept = indices_where(count, [&](Index k) { return at(new_positions, k) == 0; });
    require(kept.size() > 1, "y needs at least two classes with some weight, but has 1 class");
    for (Index k = 0; k < count_of(kept); ++k) {
        at(new_positions, at(kept, k)) = k;
    }
    for (double& label : rows.y) {
        label = as_double(at(new_positions, static_cast<Index>(label)));
    }
    return kept;
}

// Sets the model's offsets and scale, and returns the targets in those units. A class's target is 1
// for its own rows and -1 for the rest, and two classes share the second one's.
Matrix standard_targets(Team& team, const TrainingRows& rows, TabularState& model) {
    const Index classes = count_of(model.labels);
    const Index width = classes > 2 ? classes : 1;
    team.budget()
        .reserve(times(rows.size() + 4 * rows.held_out, 4 * width + 4, sizeof(double)),
                 text("Fitting ", width, " targets"), "Fit fewer rows or classes")
        .keep();
    const double unit = model.is_classifier() ? 1 : power_of_two_near(rows.y.cwiseAbs().maxCoeff());
    Matrix targets = rows.y / unit;
    if (model.is_classifier()) {
        targets = Matrix::NullaryExpr(rows.size(), width, [&](Index i, Index k) {
            return rows.y[i] == as_double(classes == 2 ? 1 : k) ? 1.0 : -1.0;
        });
    }
    // Offsets from the first row are exactly zero for a constant y.
    const RowVector first = targets.row(0);
    targets.rowwise() -= first;
    const RowVector means = rows.weights.transpose().lazyProduct(targets) / rows.weights.sum();
    targets.rowwise() -= means;
    const double spread =
        std::sqrt(rows.weights.dot(targets.rowwise().squaredNorm()) / rows.weights.sum());
    model.offsets = unit * (first + means);
    model.scale = unit * spread;
    return targets / (spread > 0 ? spread : 1);
}

class TabularFit {
  public:
    TabularFit(Team& team, const Table& x, const TrainingRows& rows, const TabularOptions& options,
               TabularState& model)
        : team_(team),
          rows_(rows),
          options_(options),
          model_(model),
          targets_(standard_targets(team, rows, model)),
          encoded_(fit_encoding(team, x, rows, targets_)),
          held_weights_(rows.weights.tail(rows.held_out)),
          held_values_(Matrix::Zero(rows.held_out, targets_.cols())) {
        team.budget().claim(times(encoded_.positions.size(), sizeof(double))).keep();
    }

    void run() {
        model_.encoding = encoded_.encoding;
        const Workload work(rows_.size(), options_.effort);
        if (model_.scale > 0 && model_.encoding.size() > 0) {
            add_members(learn_kernels(team_, encoded_, rows_, targets_, work, options_.seed),
                        work.leaf_rows);
        }
        judge();
        warn_if_nothing_was_learnt();
        model_.importances =
            permutation_importances(team_, model_, encoded_.positions, work.importance_flops);
    }

  private:
    void add_members(const std::vector<LearntKernel>& kernels, Index leaf_rows) {
        std::vector<FittedMember> fitted;
        std::vector<Matrix> errors;
        Team::Span span(team_, "fitting");
        for (const LearntKernel& learnt : kernels) {
            const double done = as_double(fitted.size()) / as_double(kernels.size());
            span.cover(done, done);
            fitted.push_back(
                fit_member(team_, learnt, {encoded_.positions, rows_, targets_}, leaf_rows));
            errors.emplace_back(fitted.back().held_out - targets_.bottomRows(rows_.held_out));
        }
        span.finish();
        const Vector weights = stacking_weights(errors, held_weights_);
        for (Index k = 0; k < weights.size(); ++k) {
            auto& [member, values] = at(fitted, k);
            model_.summary.members.push_back(
                {at(member_recipes(), k).name, weights[k], error_of(values)});
            held_values_ += weights[k] * values;
            member.weight = weights[k];
            if (weights[k] > 0) {
                model_.members.push_back(std::move(member));
            }
        }
    }

    // Squared errors judge classes too, since a rare class can be well ranked and never be the
    // best.
    void warn_if_nothing_was_learnt() {
        constexpr double rows_gained_by_chance = 2;
        const auto y = targets_.bottomRows(rows_.held_out);
        const double before = held_weights_.dot(y.rowwise().squaredNorm());
        const double after = held_weights_.dot((held_values_ - y).rowwise().squaredNorm());
        const bool judged = rows_.tuning < rows_.size() || model_.members.empty();
        if (judged && before > 0 &&
            after >= before * (1 - rows_gained_by_chance / as_double(rows_.held_out))) {
            model_.summary.warnings.push_back(text(
                "On the held-out rows the model is no better than ",
                model_.is_classifier() ? "the commonest class" : "the mean", ". ", likely_cure()));
        }
    }

    [[nodiscard]] std::string likely_cure() const {
        const Index few = ceil_div(rows_.size(), 200);
        const auto is_mostly_in_few = [&](Vector values) {
            std::nth_element(values.begin(), values.end() - few, values.end());
            return values.tail(few).sum() > values.sum() / 2;
        };
        if (model_.encoding.size() == 0) {
            return "Every column is constant, empty, or has a category of its own for each row. "
                   "Add other columns, or the rows that these summarise.";
        }
        if (is_mostly_in_few(rows_.weights)) {
            return text("Most of the weight is in ", few,
                        " of the rows. Make the weights more even.");
        }
        if (!model_.is_classifier() &&
            is_mostly_in_few(rows_.weights.cwiseProduct(targets_.rowwise().squaredNorm()))) {
            return text("Most of the variance of y is in ", few,
                        " of its rows. Correct or drop any outliers, or fit the logarithm of y.");
        }
        return "Check that the rows of X and y are in the same order, or add columns that say more "
               "about y.";
    }

    [[nodiscard]] Matrix predictions(const Matrix& values) const {
        return (model_.scale * values).rowwise() + model_.offsets;
    }

    [[nodiscard]] double error_of(const Matrix& values) const {
        const Matrix predicted = predictions(values);
        const auto y = rows_.y.tail(rows_.held_out);
        const Vector shares = held_weights_ / held_weights_.sum();
        if (!model_.is_classifier()) {
            return Vector((predicted.col(0) - y).cwiseProduct(shares.cwiseSqrt())).stableNorm();
        }
        return shares.dot(Vector::NullaryExpr(y.size(), [&](Index i) {
            return as_double(best_class(view(predicted), i)) == y[i] ? 0.0 : 1.0;
        }));
    }

    void judge() {
        TabularSummary& summary = model_.summary;
        summary.held_out_rows = rows_.held_out;
        summary.error = error_of(held_values_);
        summary.baseline_error = error_of(0 * held_values_);
        const Matrix predicted = predictions(held_values_);
        const auto y = rows_.y.tail(rows_.held_out);
        if (model_.is_classifier()) {
            std::vector<HeldOutRow> held;
            for (Index i = 0; i < y.size(); ++i) {
                Vector margins = Vector::Zero(count_of(model_.labels));
                margins.tail(predicted.cols()) = predicted.row(i).transpose();
                held.push_back({std::move(margins), static_cast<Index>(y[i]), held_weights_[i]});
            }
            Team::Span span(team_, "calibrating");
            model_.calibration = calibrate(team_, held).calibration;
            span.finish();
        } else {
            const Vector sizes = (predicted.col(0) - y).cwiseAbs();
            Indices order = first_indices(y.size());
            std::stable_sort(order.begin(), order.end(),
                             [&](Index a, Index b) { return sizes[a] < sizes[b]; });
            model_.residuals.resize(y.size(), 2);
            model_.residuals << sizes(order), held_weights_(order);
        }
    }

    Team& team_;
    const TrainingRows& rows_;
    const TabularOptions& options_;
    TabularState& model_;
    Matrix targets_;  // They are standardised.
    EncodedRows encoded_;
    Vector held_weights_;
    Matrix held_values_;  // This is the members' weighted sum at the held-out rows.
};

}  // namespace

TabularModel fit_tabular(Team& team, const Table& x, const std::vector<double>& y,
                         const std::vector<std::string>& labels, const TabularOptions& options,
                         Indices* kept) {
    require(options.effort >= 0.01 && options.effort <= 100,
            "effort must be from 0.01 to 100, got ", options.effort);
    check_table(x);
    const auto reserved = team.budget().reserve(times(x.rows(), 8, sizeof(double)),
                                                "Ordering the rows", "Fit fewer rows");
    TrainingRows rows(team, x, y, !labels.empty(), options.sample_weight, options.seed);
    auto model = std::make_shared<TabularState>();
    const Indices classes =
        labels.empty() ? Indices() : keep_present_classes(count_of(labels), rows);
    for (const Index k : classes) {
        model->labels.push_back(at(labels, k));
    }
    if (kept != nullptr) {
        *kept = classes;
    }
    model->summary.warnings = warnings_for_fit(x);
    TabularFit(team, x, rows, options, *model).run();
    model->summary.seconds = team.seconds();
    return detail::Access::make<TabularModel>(std::move(model));
}

}  // namespace mercer
