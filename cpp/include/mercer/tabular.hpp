// Regression and classification on a raw table, with nothing to encode, scale or tune.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "mercer/detail/access.hpp"
#include "mercer/detail/export.hpp"
#include "mercer/execution.hpp"
#include "mercer/table.hpp"

namespace mercer {

struct TabularOptions {
    // From 0.01 to 100. The work is about in proportion to it, and never depends on a clock.
    double effort = 1;
    // It is empty, or has a weight for each row: none negative, and not all zero.
    std::vector<double> sample_weight;
    std::uint64_t seed = 0;
    Execution execution;
};

// An error is on the held-out rows: the root mean square, or the share of wrong classes.
struct TabularSummary {
    struct Member {
        std::string name;
        double weight = 0;
        double error = 0;
    };

    std::vector<Member> members;
    double error = 0;           // of the whole model
    double baseline_error = 0;  // of the mean, or of the commonest class
    Index held_out_rows = 0;
    double seconds = 0;
    // Each says what looks wrong in the table or the fit, and what to do about it.
    std::vector<std::string> warnings;
};

struct Interval {
    double lower;
    double upper;
};

namespace detail {

struct TabularState;

}  // namespace detail

// It is immutable: copies are cheap, and many threads may use one at once.
//
// A Table's columns are matched by name, and any others are ignored. A Row has a Cell for each of
// feature_names(), and gives the same bits as in a Table. A missing column, or one that holds
// another kind of entry than in the fit, throws std::invalid_argument. So does a method that is not
// for this kind of model.
class MERCER_API TabularModel {
  public:
    // Holds no fit; using it throws std::invalid_argument.
    TabularModel() = default;

    // These are a regressor's. The interval is conformal: it holds the y of a new row with that
    // chance. Its ends are infinite if too few rows were held out to tell.
    [[nodiscard]] std::vector<double> predict(const Table& x,
                                              const Execution& execution = {}) const;
    [[nodiscard]] double predict(const Row& row) const;
    [[nodiscard]] std::vector<Interval> predict_interval(const Table& x, double coverage = 0.9,
                                                         const Execution& execution = {}) const;
    [[nodiscard]] Interval predict_interval(const Row& row, double coverage = 0.9) const;

    // These are a classifier's. Each row in turn has a probability for each of labels().
    [[nodiscard]] std::vector<std::string> predict_labels(const Table& x,
                                                          const Execution& execution = {}) const;
    [[nodiscard]] std::string predict_label(const Row& row) const;
    [[nodiscard]] std::vector<double> predict_proba(const Table& x,
                                                    const Execution& execution = {}) const;
    [[nodiscard]] std::vector<double> predict_proba(const Row& row) const;

    // Predictions take an unseen category as a rare one. These say where that looks like a mistake.
    [[nodiscard]] std::vector<std::string> warnings_for(const Table& x) const;
    [[nodiscard]] std::vector<std::string> warnings_for(const Row& row) const;

    // They are empty strings if the columns had no names.
    [[nodiscard]] std::vector<std::string> feature_names() const;
    // There are none for a regressor.
    [[nodiscard]] const std::vector<std::string>& labels() const;
    // Each column's share of the change in the predictions when it is shuffled.
    [[nodiscard]] const std::vector<double>& feature_importances() const;
    [[nodiscard]] const TabularSummary& summary() const;

  private:
    friend detail::Access;

    std::shared_ptr<const detail::TabularState> state_;
};

[[nodiscard]] MERCER_API TabularModel fit_tabular_regressor(const Table& x,
                                                            const std::vector<double>& y,
                                                            const TabularOptions& options = {});

// The model's labels() are those that have any weight, in sorted order.
[[nodiscard]] MERCER_API TabularModel fit_tabular_classifier(const Table& x,
                                                             const std::vector<std::string>& labels,
                                                             const TabularOptions& options = {});

}  // namespace mercer
