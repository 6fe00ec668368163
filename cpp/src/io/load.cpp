// Loading a model file in C++.
#include <array>
#include <utility>

#include "io/document.hpp"
#include "io/records.hpp"
#include "io/saved_state.hpp"
#include "io/version_1.hpp"
#include "tabular/model.hpp"

namespace mercer {
namespace {

struct Kind {
    std::string_view in_files;
    const char* python_class;
    Purpose purpose;
    bool tabular = false;
};

constexpr std::array kinds{
    Kind{"ridge", "KernelRidge", Purpose::regressor},
    Kind{"ridge_cv", "KernelRidgeCV", Purpose::regressor},
    Kind{"regressor", "KernelRegressor", Purpose::regressor},
    Kind{"classifier", "KernelClassifier", Purpose::classifier},
    Kind{"classifier_cv", "KernelClassifierCV", Purpose::classifier},
    Kind{"gaussian_process", "GaussianProcess", Purpose::process},
    Kind{"nystrom", "Nystrom", Purpose::transformer},
    Kind{"random_features", "RandomFeatures", Purpose::transformer},
    Kind{"polynomial_map", "PolynomialMap", Purpose::transformer},
    Kind{"tabular_regressor", "TabularRegressor", Purpose::regressor, true},
    Kind{"tabular_classifier", "TabularClassifier", Purpose::classifier, true}};

// Each step of a pipeline is one call deeper on the stack.
constexpr std::size_t most_steps = 32;

const Kind& kind_named(std::string_view name) {
    for (const Kind& kind : kinds) {
        if (kind.in_files == name) {
            return kind;
        }
    }
    refuse_unknown(name);
}

void restore_labels(const Field& root, SavedState& saved) {
    saved.labels = saved.tabular ? saved.tabular->labels() : root["labels"].texts();
    saved.label_values = root["label_values"].reals();
    saved.logistic = !saved.tabular && root["loss"].text() == "logistic";
    const Index classes = count_of(saved.labels);
    require(classes >= 2 && saved.n_targets() == (classes == 2 ? 1 : classes) &&
                (saved.label_values.empty() || count_of(saved.label_values) == classes),
            "the labels do not match the model");
}

void restore_kernel_model(Team& team, const Field& root, SavedState& saved) {
    if (root["foreign_kernel"].present()) {
        throw FormatError(text(
            "scikit-learn computes this model's kernel, \"", root["foreign_kernel"].text(),
            "\", so it loads only in Python. For C++, fit it with a kernel from mercer.kernels"));
    }
    const Field model = root["model"];
    expect(model.present(),
           "it holds a stream with no solution yet; add rows or raise alpha in Python, and save it "
           "again");
    const auto kernel =
        root["kernel"].present() ? std::optional(restore_kernel(root["kernel"])) : std::nullopt;
    const Plan plan = restore_plan(team, kernel, model);
    if (saved.purpose == Purpose::transformer) {
        saved.features = restore_features(team, plan, model);
        saved.n_features = saved.features.n_features();
    } else {
        saved.model = restore_function(team, plan, model);
        saved.n_features = saved.model.n_features();
    }
    if (saved.purpose == Purpose::process) {
        saved.process = restore_process(team, saved.model, model, root["process"]);
    }
}

// Restores an estimator or a transformer, apart from any steps around it.
void restore_alone(Team& team, const Field& root, SavedState& saved) {
    const Kind& kind = kind_named(root["kind"].text());
    saved.kind = kind.python_class;
    saved.purpose = kind.purpose;
    if (kind.tabular) {
        const TabularState& model =
            state_of(saved.tabular.emplace(restore_tabular(team, root["model"])));
        require(model.is_classifier() == (kind.purpose == Purpose::classifier),
                "the labels do not match the model");
        saved.n_features = count_of(model.encoding.columns);
    } else {
        restore_kernel_model(team, root, saved);
    }
    if (saved.purpose == Purpose::classifier) {
        restore_labels(root, saved);
    }
}

PipelineSteps::Step restore_step(Team& team, const Field& record) {
    if (record.type() == "imputer") {
        return Imputer(record);
    }
    if (record.type() == "scaler") {
        const Index width = record["dimension"].whole();
        require(width > 0, "dimension is not positive");
        team.budget().require(times(width, 4, sizeof(double)), "A scaler",
                              "Load it on a larger machine");
        return Scaler(record, width);
    }
    if (record.type() != "model") {
        refuse_unknown(record.type());
    }
    SavedState transformer;
    restore_alone(team, record, transformer);
    require(transformer.purpose == Purpose::transformer, "a ", transformer.kind,
            " is no step of a pipeline");
    return FeatureStep{transformer.features};
}

void restore_pipeline(Team& team, const Field& root, SavedState& saved) {
    restore_alone(team, root["last"], saved);
    const std::vector<Field> steps = root["steps"].items();
    require(steps.size() <= most_steps, "a pipeline may have at most ", most_steps, " steps");
    for (const Field& step : steps) {
        saved.steps.add(restore_step(team, step));
    }
    for (const Field& step : root["target_steps"].items()) {
        require(saved.purpose == Purpose::regressor || saved.purpose == Purpose::process,
                "only a regressor's target can be scaled");
        saved.target_steps.emplace_back(step, saved.n_targets());
    }
}

void restore_saved(Team& team, const Field& root, SavedState& saved) {
    if (root["kind"].text() == "pipeline") {
        restore_pipeline(team, root, saved);
    } else {
        restore_alone(team, root, saved);
        if (root["offsets"].present() || root["scales"].present()) {
            saved.steps.add(Scaler::of_model(root, saved.n_features));
        }
    }
    if (!saved.steps.empty()) {
        require(saved.steps.outputs() == saved.n_features, "the steps give ", saved.steps.outputs(),
                " features, but the model was fitted on ", saved.n_features);
        saved.n_features = saved.steps.inputs();
    }
    saved.feature_names = root["feature_names"].texts();
    require(saved.feature_names.empty() || count_of(saved.feature_names) == saved.n_features,
            "the names of the columns do not match the model");
}

SavedModel from_document(Team& team, Document document) {
    auto saved = std::make_shared<SavedState>();
    try {
        if (document.version == 1) {
            document.root = version_1::upgrade_root(Field(document.root));
        }
        restore_saved(team, Field(document.root), *saved);
    } catch (const std::invalid_argument& error) {
        throw FormatError(text("the file is malformed: ", error.what()));
    } catch (const NumericalError& error) {
        throw FormatError(text("the file is malformed: ", error.what()));
    }
    return detail::Access::make<SavedModel>(std::move(saved));
}

}  // namespace

SavedModel load(const std::string& path, const Execution& execution) {
    Team team(execution);
    try {
        return from_document(team, read_document(team, path));
    } catch (const FormatError& error) {
        throw FormatError(text(path, ": ", error.what()));
    }
}

SavedModel load_bytes(std::string_view bytes, const Execution& execution) {
    Team team(execution);
    return from_document(team, parse_document(team, bytes));
}

}  // namespace mercer
