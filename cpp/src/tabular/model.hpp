// A fitted tabular model as data, and predicting from it.
#pragma once

#include <string>
#include <vector>

#include "mercer/tabular.hpp"
#include "tabular/encoding.hpp"
#include "tabular/member.hpp"

namespace mercer {

struct detail::TabularState {
    [[nodiscard]] bool is_classifier() const { return !labels.empty(); }

    // The weighted sum of the members, with a row for each of the positions' columns.
    [[nodiscard]] Matrix evaluate(Team& team, const Eigen::Ref<const Matrix>& positions) const;
    // Stores a regressor's predictions, or a classifier's margins as in models/classes.hpp.
    void predict(Team& team, const TableReader& reader, const View& out) const;
    // The half-width of a regressor's conformal interval. Throws std::invalid_argument.
    [[nodiscard]] double half_width(double coverage) const;

    Encoding encoding;
    std::vector<EnsembleMember> members;
    // A prediction is offsets + scale * evaluate().
    RowVector offsets;
    double scale = 1;

    std::vector<std::string> labels;
    Calibration calibration;
    // A regressor has a row for each held-out row, with its absolute error and its weight, by
    // increasing error.
    Matrix residuals;

    std::vector<double> importances;
    TabularSummary summary;
};

using detail::TabularState;

const TabularState& state_of(const TabularModel& model);

// The table of one row, and the table whose columns are a matrix's.
Table table_of(const TabularState& model, const Row& row);
Table table_of(const TabularState& model, const ConstView& x);

}  // namespace mercer
