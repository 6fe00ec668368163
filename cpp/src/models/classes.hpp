// From a classifier's scores to its classes and their probabilities.
#pragma once

#include "functions/model_state.hpp"

namespace mercer {

using detail::best_class;

// `scores` has a column for each class, or one column for two classes. `out` always has a column
// for each class.
void probabilities(Team& team, const ConstView& scores, const ModelState& model, bool logarithms,
                   const View& out);

// The same under a calibration alone.
void probabilities(Team& team, const ConstView& scores, const Calibration& calibration,
                   bool logarithms, const View& out);

// A model's scores, rounded to X's precision as they are in Python.
struct Scores {
    Scores(Team& team, const ModelState& model, const ConstView& x, Votes votes);

    Budget::Reservation reserved;
    Buffer<double> memory;
    ConstView values;
};

// Throws std::invalid_argument unless the model is logistic or calibrated.
void require_probabilities(const ModelState& model, bool logistic);
void predict_probabilities(Team& team, const ModelState& model, const ConstView& x,
                           const View& out);

}  // namespace mercer
