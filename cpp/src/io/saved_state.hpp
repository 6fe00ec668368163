// What a SavedModel holds.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/pipeline_steps.hpp"
#include "mercer/gaussian_process.hpp"
#include "mercer/saved_model.hpp"

namespace mercer {

struct detail::SavedState {
    enum class Purpose : std::uint8_t { regressor, process, classifier, transformer };

    // The columns of a regressor's predictions, or of a classifier's scores.
    [[nodiscard]] Index n_targets() const;

    std::string kind;
    Purpose purpose = Purpose::regressor;
    Index n_features = 0;
    std::vector<std::string> feature_names;
    PipelineSteps steps;
    std::vector<Scaler> target_steps;  // A regressor's predictions pass through these in turn.

    Model model;
    FeatureMap features;
    GaussianProcess process;
    std::optional<TabularModel> tabular;  // It takes the place of `model`.

    std::vector<std::string> labels;
    std::vector<double> label_values;  // It is empty unless the labels are numbers.
    bool logistic = false;
};

using detail::SavedState;
using Purpose = SavedState::Purpose;

}  // namespace mercer
