// Computing with a model that was loaded from a file.
#include "mercer/saved_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "features/maps.hpp"
#include "functions/input_gradient.hpp"
#include "io/saved_state.hpp"
#include "models/classes.hpp"
#include "models/process.hpp"
#include "tabular/model.hpp"

namespace mercer {
namespace {

using detail::Output;

const SavedState& state_of(const SavedModel& model) {
    const auto& state = detail::Access::state(model);
    require(state != nullptr, "this SavedModel is empty; get one from load");
    return *state;
}

void store_classes(const SavedState& saved, Output output, const ConstView& scores,
                   const View& out) {
    for (Index i = 0; i < scores.rows; ++i) {
        const Index best = best_class(scores, i);
        const double value =
            output == Output::positions ? as_double(best) : at(saved.label_values, best);
        require(out.precision == Precision::float64 || std::abs(value) <= 0x1p24,
                "float cannot hold this model's labels; use predict_labels");
        RowSink{out}.write(i, one_row(&value, 1));
    }
}

void compute_tabular(Team& team, const SavedState& saved, const TabularState& model, Output output,
                     const ConstView& x, const View& out) {
    const auto reserved =
        team.budget().reserve(times(x.rows, x.cols + saved.n_targets(), sizeof(double)),
                              "Copying X", "Pass fewer rows at a time");
    const Table table = table_of(model, x);
    Scratch<> values(x.rows, saved.n_targets());
    model.predict(team, TableReader(model.encoding, table), writable(values));
    if (output == Output::probabilities) {
        probabilities(team, view(values), model.calibration, false, out);
    } else if (model.is_classifier() && output != Output::scores) {
        store_classes(saved, output, view(values), out);
    } else {
        RowSink{out}.write(0, view(values));
    }
}

// X has been through the pipeline's steps.
void compute_last(Team& team, const SavedState& saved, Output output, const ConstView& x,
                  const View& out) {
    if (saved.tabular) {
        compute_tabular(team, saved, state_of(*saved.tabular), output, x, out);
    } else if (output == Output::features) {
        transform(team, state_of(saved.features), Points(x), out);
    } else if (output == Output::variance) {
        variance(team, state_of(saved.process), Points(x), static_cast<double*>(out.data));
    } else if (output == Output::covariance) {
        covariance(team, state_of(saved.process), Points(x), static_cast<double*>(out.data));
    } else if (output == Output::probabilities) {
        predict_probabilities(team, state_of(saved.model), x, out);
    } else if (saved.purpose == Purpose::classifier && output != Output::scores) {
        store_classes(saved, output, Scores(team, state_of(saved.model), x, Votes::counts).values,
                      out);
    } else {
        state_of(saved.model).predict(team, Points(x), out);
    }
}

// The target's steps multiply its changes by this.
double target_slope(const SavedState& saved, Index target) {
    double slope = 1;
    for (const Scaler& step : saved.target_steps) {
        slope *= step.slope(target);
    }
    return slope;
}

// The rows go a few at a time, since a step's derivatives may be much wider than the result.
void compute_gradient(Team& team, const SavedState& saved, Output output, const ConstView& x,
                      const View& out) {
    const bool of_variance = output == Output::variance_gradient;
    const Index targets = of_variance ? 1 : saved.n_targets();
    const Index numbers = targets * std::max(x.cols, saved.steps.widest());
    const Index step = std::min(x.rows, (Index{1} << 20) / numbers + 1);
    const auto reserved = team.budget().reserve(times(3, step, numbers, sizeof(double)),
                                                "The gradient", "Pass fewer rows at a time");
    const auto of_model = [&](const ConstView& rows) {
        Matrix values(targets * rows.cols, rows.rows);
        if (of_variance) {
            variance_gradient(team, state_of(saved.process), Points(rows), values.data());
        } else {
            predict_gradient(team, state_of(saved.model), Points(rows), values.data());
        }
        return values;
    };
    const Vector slopes = Vector::NullaryExpr(
        out.cols, [&](Index k) { return of_variance ? 1 : target_slope(saved, k / x.cols); });
    for (Index top = 0; top < x.rows; top += step) {
        const Matrix values =
            saved.steps.gradient(team, rows_of(x, top, std::min(step, x.rows - top)), of_model);
        RowSink{out, nullptr, slopes.data()}.write(top, view(values).transposed());
    }
}

void compute_row(const SavedModel& model, Output output, const double* row, double* out) {
    const View result = one_row(out, detail::output_width(model, output, 1));
    on_the_stack(
        [&] { detail::compute(model, output, one_row(row, model.n_features()), result, {}); });
}

}  // namespace

Index SavedState::n_targets() const {
    return tabular ? state_of(*tabular).offsets.size() : model.n_targets();
}

Index detail::output_width(const SavedModel& saved, Output output, Index rows) {
    const SavedState& model = state_of(saved);
    const auto needs = [&](bool condition, const char* what) {
        require(condition, "this model is a ", model.kind, ", which gives no ", what);
    };
    const bool classifier = model.purpose == Purpose::classifier;
    switch (output) {
        case Output::predictions:
            needs(model.purpose != Purpose::transformer, "predictions; use transform");
            require(!classifier || !model.label_values.empty(),
                    "this model's labels are not numbers; use predict_labels");
            return classifier ? 1 : model.n_targets();
        case Output::scores:
            needs(classifier, "scores; use predict");
            return model.n_targets();
        case Output::probabilities:
            needs(classifier, "probabilities");
            if (!model.tabular) {
                require_probabilities(state_of(model.model), model.logistic);
            }
            return count_of(model.labels);
        case Output::positions:
            needs(classifier, "labels");
            return 1;
        case Output::features:
            needs(model.purpose == Purpose::transformer, "features; use predict");
            return model.features.n_components();
        case Output::gradient:
            needs(model.purpose != Purpose::transformer && !model.tabular, "gradients");
            return model.n_targets() * model.n_features;
        case Output::variance:
        case Output::covariance:
        case Output::variance_gradient:
            break;
    }
    needs(model.purpose == Purpose::process, "variances");
    if (output == Output::variance_gradient) {
        return model.n_features;
    }
    return output == Output::variance ? 1 : rows;
}

void detail::compute(const SavedModel& saved, Output output, const ConstView& x, const View& out,
                     const Execution& execution) {
    const SavedState& model = state_of(saved);
    Team team(execution);
    reserve_result(team.budget(), out.rows, out.cols, out.precision);
    const bool gradient = output == Output::gradient || output == Output::variance_gradient;
    if (gradient || !model.steps.empty()) {
        require_nonempty(x, "X");
        require(x.cols == model.n_features, "X has ", x.cols, " features, but ", model.n_features,
                " were expected");
    }
    if (gradient) {
        compute_gradient(team, model, output, x, out);
        return;
    }
    const auto last = [&](const ConstView& rows) { compute_last(team, model, output, rows, out); };
    model.steps.apply(team, x, std::cref(last));
    for (std::size_t k = 0; output == Output::predictions && k < model.target_steps.size(); ++k) {
        model.target_steps[k].apply_in_place(out);
    }
}

const TabularModel& SavedModel::tabular() const {
    const SavedState& saved = state_of(*this);
    if (!saved.tabular || !saved.steps.empty() || !saved.target_steps.empty()) {
        throw std::invalid_argument(text("this model is a ", saved.kind,
                                         saved.tabular ? " in a pipeline" : "",
                                         ", which takes a matrix and not a table"));
    }
    return *saved.tabular;
}

const std::string& SavedModel::kind() const { return state_of(*this).kind; }
Index SavedModel::n_features() const { return state_of(*this).n_features; }
const std::vector<std::string>& SavedModel::feature_names() const {
    return state_of(*this).feature_names;
}
const std::vector<std::string>& SavedModel::labels() const { return state_of(*this).labels; }

Index SavedModel::n_outputs() const {
    return state_of(*this).purpose == Purpose::transformer ? state_of(*this).features.n_components()
                                                           : state_of(*this).n_targets();
}

double SavedModel::variance_unit(std::optional<Index> target) const {
    detail::output_width(*this, Output::variance, 1);  // It refuses any model but a process.
    const SavedState& saved = state_of(*this);
    const double unit = detail::variance_unit(saved.process, target);
    const double slope = target_slope(saved, target.value_or(0));
    for (Index t = 0; !target && t < saved.n_targets(); ++t) {
        require(target_slope(saved, t) == slope,
                "each target is scaled, and so has its own variance; name one, as in "
                "variance_of_target");
    }
    return unit * slope * slope;
}

double SavedModel::noise() const { return noise_of_target(std::nullopt); }

double SavedModel::noise_of_target(std::optional<Index> target) const {
    require(state_of(*this).purpose == Purpose::process, "this model is a ", kind(),
            ", which has no noise");
    return state_of(state_of(*this).process).options.noise * variance_unit(target);
}

void SavedModel::predict(const double* row, double* out) const {
    compute_row(*this, Output::predictions, row, out);
}

const std::string& SavedModel::predict_label(const double* row) const {
    double position = 0;
    compute_row(*this, Output::positions, row, &position);
    return at(labels(), static_cast<Index>(position));
}

void SavedModel::decision_function(const double* row, double* out) const {
    compute_row(*this, Output::scores, row, out);
}

void SavedModel::predict_proba(const double* row, double* out) const {
    compute_row(*this, Output::probabilities, row, out);
}

void SavedModel::transform(const double* row, double* out) const {
    compute_row(*this, Output::features, row, out);
}

}  // namespace mercer
