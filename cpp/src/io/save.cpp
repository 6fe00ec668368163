// Saving the models that C++ fits.
#include <string>
#include <utility>

#include "io/document.hpp"
#include "io/records.hpp"
#include "mercer/min_kernel_ridge.hpp"
#include "mercer/saved_model.hpp"

namespace mercer {
namespace {

// record(team) gives the model's own record, and `more` has the root's other fields.
template <class Record>
void write_model(const char* kind, const KernelPlan& plan, Record record, Value::Fields more,
                 const std::string& path) {
    const Execution execution;
    Team team(execution);
    Value root = Value::record("model", {{"kind", kind}});
    root.add("kernel", plan.kernel() == nullptr ? Value() : kernel_record(*plan.kernel()));
    root.add("model", record(team));
    root.add(more);
    write_document(team, root, path);
}

void write_function(const char* kind, const Model& model, Value::Fields more,
                    const std::string& path) {
    write_model(
        kind, *state_of(model).plan, [&](Team& team) { return function_record(team, model); }, more,
        path);
}

const char* kind_of(const FeatureState& features) {
    switch (features.kind) {
        case FeatureState::Kind::nystrom:
            return "nystrom";
        case FeatureState::Kind::random:
            return "random_features";
        case FeatureState::Kind::exact:
            break;
    }
    return "polynomial_map";
}

}  // namespace

void save(const Model& model, const std::string& path) {
    const bool robust = std::holds_alternative<RegressorOptions>(state_of(model).settings);
    write_function(robust ? "regressor" : "ridge", model, {}, path);
}

void save(const Classifier& classifier, const std::string& path) {
    const std::vector<int>& classes = classifier.classes();
    std::vector<std::string> labels;
    labels.reserve(classes.size());
    for (const int label : classes) {
        labels.push_back(std::to_string(label));
    }
    ClassifierOptions options;
    options.loss = classifier.loss();
    const bool calibrated = state_of(classifier.model()).calibration.is_set();
    write_function(calibrated ? "classifier_cv" : "classifier", classifier.model(),
                   {{"loss", Field(settings_record(options))["loss"].value()},
                    {"labels", labels},
                    {"label_values", std::vector<double>(classes.begin(), classes.end())}},
                   path);
}

void save(const GaussianProcess& process, const std::string& path) {
    write_function("gaussian_process", process.mean(), {{"process", process_record(process)}},
                   path);
}

void save(const FeatureMap& features, const std::string& path) {
    const FeatureState& state = state_of(features);
    write_model(
        kind_of(state), *state.plan, [&](Team& team) { return features_record(team, features); },
        {}, path);
}

void save(const TabularModel& model, const std::string& path) {
    const Execution execution;
    Team team(execution);
    const std::vector<std::string> names = model.feature_names();
    Value root = Value::record(
        "model", {{"kind", model.labels().empty() ? "tabular_regressor" : "tabular_classifier"},
                  {"feature_names",
                   names.front().empty() && names.back().empty() ? Value() : Value(names)}});
    root.add("model", tabular_record(team, model));
    write_document(team, root, path);
}

void save(const PiecewiseLinear& function, const std::string& path) {
    save(detail::Access::make<Model>(detail::Access::state(function)), path);
}

}  // namespace mercer
