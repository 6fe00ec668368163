#include "tabular/model.hpp"

#include <algorithm>
#include <limits>

#include "runtime/checks.hpp"

namespace mercer {
namespace {

// Among plain numbers, a date can only be its seconds.
ColumnKind kind_of_number(const ColumnCoding& coding) {
    return coding.kind == ColumnKind::dates ? ColumnKind::dates : ColumnKind::numbers;
}

}  // namespace

const TabularState& state_of(const TabularModel& model) {
    const auto& state = detail::Access::state(model);
    require(state != nullptr,
            "this TabularModel is not fitted yet; get one from fit_tabular_regressor");
    return *state;
}

Matrix TabularState::evaluate(Team& team, const Eigen::Ref<const Matrix>& positions) const {
    Matrix sum = Matrix::Zero(positions.cols(), offsets.size());
    for (const EnsembleMember& member : members) {
        sum += member.weight * member.evaluate(team, positions);
    }
    return sum;
}

void TabularState::predict(Team& team, const TableReader& reader, const View& out) const {
    const double bytes_each = times(3 * encoding.size() + 4 * offsets.size() + 64, sizeof(double));
    const Index step =
        std::min(out.rows, static_cast<Index>(team.budget().available(64e6) / bytes_each) + 1);
    const auto reserved =
        team.budget().reserve(times(step - 1, bytes_each), "Predicting", "Raise max_memory");
    const RowVector scales = RowVector::Constant(offsets.size(), scale);
    Team::Span span(team, "predicting");
    for (Index top = 0; top < out.rows; top += step) {
        span.cover(as_double(top) / as_double(out.rows), as_double(top) / as_double(out.rows));
        const Matrix values =
            evaluate(team, reader.positions(team, top, std::min(step, out.rows - top)));
        RowSink{out, offsets.data(), scales.data()}.write(top, view(values));
    }
    span.finish();
}

// This is split conformal prediction. The new row counts as one more, whose error could be the
// largest. It has the mean weight of a row that is drawn in proportion to its weight.
double TabularState::half_width(double coverage) const {
    require(coverage > 0 && coverage < 1, "coverage must be between 0 and 1, got ", coverage);
    const auto weights = residuals.col(1);
    const double new_weight = weights.squaredNorm() / weights.sum();
    double left = coverage * (weights.sum() + new_weight) - 1e-9 * new_weight;
    for (Index i = 0; i < residuals.rows(); ++i) {
        left -= weights[i];
        if (left <= 0) {
            return residuals(i, 0);
        }
    }
    return std::numeric_limits<double>::infinity();
}

Table table_of(const TabularState& model, const Row& row) {
    const std::vector<ColumnCoding>& columns = model.encoding.columns;
    require(row.size() == columns.size(), "the row has ", row.size(),
            " cells, but the model was fitted on ", columns.size(), " columns");
    Table table;
    for (std::size_t j = 0; j < row.size(); ++j) {
        if (const auto* const label = std::get_if<std::string>(&row[j].value)) {
            table.add({{}, ColumnKind::text, {0}, {*label}});
        } else {
            table.add({{}, kind_of_number(columns[j]), {std::get<double>(row[j].value)}, {}});
        }
    }
    return table;
}

Table table_of(const TabularState& model, const ConstView& x) {
    const std::vector<ColumnCoding>& columns = model.encoding.columns;
    require_nonempty(x, "X");
    require(x.cols == count_of(columns), "X has ", x.cols, " columns, but the model was fitted on ",
            columns.size());
    Table table;
    for (Index j = 0; j < x.cols; ++j) {
        const Vector values = columns_of(x, {j});
        table.add({{}, kind_of_number(at(columns, j)), {values.begin(), values.end()}, {}});
    }
    return table;
}

}  // namespace mercer
