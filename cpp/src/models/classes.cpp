#include "models/classes.hpp"

#include <algorithm>
#include <cmath>

#include "evaluate/point_set.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

Index class_count(const ConstView& scores) { return std::max<Index>(scores.cols, 2); }

// Two classes share one column.
double score_of(const ConstView& scores, Index row, Index k) {
    return scores.cols > 1 ? entry(scores, row, k) : times(2 * k - 1, entry(scores, row, 0));
}

// The logarithm of a class's probability, up to a term that the classes share.
double log_chance(double score, bool is_logit) {
    return is_logit ? score : std::min(score, 0.0) - std::log1p(std::exp(-std::abs(score)));
}

// Unless the scores are logits or are calibrated, this normalises the one-against-the-rest
// sigmoids. It works in logarithms, so that a row which every class rejects still sums to 1.
void store_probabilities(Team& team, const ConstView& scores, const Calibration& calibration,
                         bool logits, bool logarithms, const View& out) {
    const Index classes = class_count(scores);
    const Buffer<double> values(classes);
    for (Index i = 0; i < scores.rows; ++i) {
        if (i % 1024 == 1023) {
            team.checkpoint();
        }
        for (Index k = 0; k < classes; ++k) {
            const double score = score_of(scores, i, k);
            if (calibration.is_set()) {
                values[k] = scores.cols == 1 && k == 0 ? 0 : calibration.logit(score);
            } else {
                values[k] = log_chance(score, logits);
            }
        }
        const Index best = best_class(scores, i);
        const double largest = values[best];
        double others = 0;
        for (Index k = 0; k < classes; ++k) {
            values[k] -= largest;
            others += k == best ? 0 : std::exp(values[k]);
        }
        for (Index k = 0; k < classes; ++k) {
            values[k] =
                logarithms ? values[k] - std::log1p(others) : std::exp(values[k]) / (1 + others);
        }
        RowSink{out}.write(i, one_row<const double>(values.data(), classes));
    }
}

}  // namespace

Index detail::best_class(const ConstView& scores, Index row) {
    Index best = 0;
    for (Index k = 1; k < class_count(scores); ++k) {
        best = score_of(scores, row, k) > score_of(scores, row, best) ? k : best;
    }
    return best;
}

void probabilities(Team& team, const ConstView& scores, const ModelState& model, bool logarithms,
                   const View& out) {
    const auto* const options = std::get_if<ClassifierOptions>(&model.settings);
    const bool logits =
        scores.cols > 1 && options != nullptr && options->multiclass == Multiclass::softmax;
    store_probabilities(team, scores, model.calibration, logits, logarithms, out);
}

void probabilities(Team& team, const ConstView& scores, const Calibration& calibration,
                   bool logarithms, const View& out) {
    store_probabilities(team, scores, calibration, false, logarithms, out);
}

Scores::Scores(Team& team, const ModelState& model, const ConstView& x, Votes votes)
    : reserved(team.budget().reserve(times(x.rows, model.n_targets(), sizeof(double)), "The scores",
                                     "Pass fewer rows at a time")),
      memory(x.rows * model.n_targets()),
      values{memory.data(), x.precision, x.rows, model.n_targets(), model.n_targets(), 1} {
    model.predict(team, Points(x),
                  {memory.data(), x.precision, x.rows, values.cols, values.cols, 1}, votes);
}

void require_probabilities(const ModelState& model, bool logistic) {
    require(
        logistic || model.calibration.is_set(),
        "only the logistic loss gives probabilities, unless the classifier was cross-validated");
}

void predict_probabilities(Team& team, const ModelState& model, const ConstView& x,
                           const View& out) {
    probabilities(team, Scores(team, model, x, Votes::margins).values, model, false, out);
}

}  // namespace mercer
