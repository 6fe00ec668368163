// The public functions for tables.
#include <algorithm>

#include "api/arguments.hpp"
#include "models/classes.hpp"
#include "tabular/fit.hpp"
#include "tabular/table_warnings.hpp"

namespace mercer {
namespace {

// Returns a row-major array with a row for each of X's.
std::vector<double> values_of(const TabularModel& model, bool of_classifier, const Table& x,
                              const Execution& execution) {
    const TabularState& state = state_of(model);
    require(state.is_classifier() == of_classifier,
            of_classifier ? "this model is a regressor; use predict"
                          : "this model is a classifier; use predict_labels or predict_proba");
    const TableReader reader(state.encoding, x);
    const Index width = state.offsets.size();
    TeamBeside team(execution, x.rows(), 3 * width);
    std::vector<double> values(static_cast<std::size_t>(x.rows() * width));
    state.predict(team, reader, {values.data(), Precision::float64, x.rows(), width, width, 1});
    return values;
}

ConstView margins_in(const std::vector<double>& values, const Table& x) {
    const Index width = count_of(values) / std::max<Index>(x.rows(), 1);
    return {values.data(), Precision::float64, x.rows(), width, width, 1};
}

}  // namespace

TabularModel fit_tabular_regressor(const Table& x, const std::vector<double>& y,
                                   const TabularOptions& options) {
    Team team(options.execution);
    return fit_tabular(team, x, y, {}, options);
}

TabularModel fit_tabular_classifier(const Table& x, const std::vector<std::string>& labels,
                                    const TabularOptions& options) {
    std::vector<std::string> classes = labels;
    std::sort(classes.begin(), classes.end());
    classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
    std::vector<double> positions;
    positions.reserve(labels.size());
    for (const std::string& label : labels) {
        positions.push_back(
            as_double(std::lower_bound(classes.begin(), classes.end(), label) - classes.begin()));
    }
    Team team(options.execution);
    return fit_tabular(team, x, positions, classes, options);
}

std::vector<double> TabularModel::predict(const Table& x, const Execution& execution) const {
    return values_of(*this, false, x, execution);
}

std::vector<Interval> TabularModel::predict_interval(const Table& x, double coverage,
                                                     const Execution& execution) const {
    const std::vector<double> values = predict(x, execution);
    const double half = state_of(*this).half_width(coverage);
    std::vector<Interval> intervals;
    intervals.reserve(values.size());
    for (const double value : values) {
        intervals.push_back({value - half, value + half});
    }
    return intervals;
}

std::vector<std::string> TabularModel::predict_labels(const Table& x,
                                                      const Execution& execution) const {
    const std::vector<double> margins = values_of(*this, true, x, execution);
    std::vector<std::string> chosen;
    chosen.reserve(static_cast<std::size_t>(x.rows()));
    for (Index i = 0; i < x.rows(); ++i) {
        chosen.push_back(at(labels(), best_class(margins_in(margins, x), i)));
    }
    return chosen;
}

std::vector<double> TabularModel::predict_proba(const Table& x, const Execution& execution) const {
    const std::vector<double> margins = values_of(*this, true, x, execution);
    const Index classes = count_of(labels());
    std::vector<double> chances(static_cast<std::size_t>(x.rows() * classes));
    Team team(execution);
    probabilities(team, margins_in(margins, x), state_of(*this).calibration, false,
                  {chances.data(), Precision::float64, x.rows(), classes, classes, 1});
    return chances;
}

std::vector<std::string> TabularModel::warnings_for(const Table& x) const {
    const Encoding& encoding = state_of(*this).encoding;
    return warnings_for_prediction(encoding, TableReader(encoding, x));
}

double TabularModel::predict(const Row& row) const {
    return predict(table_of(state_of(*this), row), {1, 0, {}}).front();
}

Interval TabularModel::predict_interval(const Row& row, double coverage) const {
    return predict_interval(table_of(state_of(*this), row), coverage, {1, 0, {}}).front();
}

std::string TabularModel::predict_label(const Row& row) const {
    return predict_labels(table_of(state_of(*this), row), {1, 0, {}}).front();
}

std::vector<double> TabularModel::predict_proba(const Row& row) const {
    return predict_proba(table_of(state_of(*this), row), {1, 0, {}});
}

std::vector<std::string> TabularModel::warnings_for(const Row& row) const {
    return warnings_for(table_of(state_of(*this), row));
}

std::vector<std::string> TabularModel::feature_names() const {
    std::vector<std::string> names;
    for (const ColumnCoding& column : state_of(*this).encoding.columns) {
        names.push_back(column.name);
    }
    return names;
}

const std::vector<std::string>& TabularModel::labels() const { return state_of(*this).labels; }
const std::vector<double>& TabularModel::feature_importances() const {
    return state_of(*this).importances;
}
const TabularSummary& TabularModel::summary() const { return state_of(*this).summary; }

}  // namespace mercer
