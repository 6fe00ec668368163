#include "tabular/distinct_rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace mercer {
namespace {

// A column's entries as numbers that sort, with labels in alphabetical order and gaps last.
class SortKeys {
  public:
    explicit SortKeys(const TableColumn& column) : column_(&column) {
        Indices order = first_indices(count_of(column.labels));
        std::sort(order.begin(), order.end(),
                  [&](Index a, Index b) { return at(column.labels, a) < at(column.labels, b); });
        ranks_ = sorting_order(order);
    }

    double operator()(Index row) const {
        const double value = at(column_->values, row);
        if (std::isnan(value)) {
            return std::numeric_limits<double>::infinity();
        }
        return has_labels(column_->kind) ? as_double(at(ranks_, static_cast<Index>(value))) : value;
    }

    [[nodiscard]] std::vector<double> sorted(const Indices& rows) const {
        std::vector<double> keys(rows.size());
        std::transform(rows.begin(), rows.end(), keys.begin(),
                       [&](Index row) { return (*this)(row); });
        std::sort(keys.begin(), keys.end());
        return keys;
    }

    // An identifier has text or whole numbers, and differs in every row.
    [[nodiscard]] bool is_identifier(const Indices& rows) const {
        const auto is_whole = [&](Index row) { return (*this)(row) == std::floor((*this)(row)); };
        if (column_->kind == ColumnKind::dates ||
            !std::all_of(rows.begin(), rows.end(), is_whole)) {
            return false;
        }
        const std::vector<double> keys = sorted(rows);
        return std::adjacent_find(keys.begin(), keys.end()) == keys.end();
    }

  private:
    const TableColumn* column_;
    Indices ranks_;
};

int compare(const std::vector<SortKeys>& columns, Index a, Index b) {
    for (const SortKeys& key : columns) {
        if (const double first = key(a), second = key(b); first != second) {
            return first < second ? -1 : 1;
        }
    }
    return 0;
}

// For each of some distinct rows, how many would equal it if the columns were independent. A
// fraction is a measurement, which could have taken many more values than the table shows.
Vector expected_matches(Team& team, const std::vector<SortKeys>& columns, const Indices& rows) {
    const double count = as_double(rows.size());
    Vector expected = Vector::Constant(count_of(rows), count);
    for (const SortKeys& key : columns) {
        team.checkpoint();
        const std::vector<double> keys = key.sorted(rows);
        for (Index i = 0; i < expected.size(); ++i) {
            const double own = key(at(rows, i));
            const auto [first, end] = std::equal_range(keys.begin(), keys.end(), own);
            const double share = as_double(end - first) / count;
            expected[i] *= own == std::floor(own) ? share : share * share;
        }
    }
    return expected;
}

}  // namespace

Indices distinct_rows(Team& team, const Table& x, const std::vector<double>& y, Vector& weights) {
    constexpr double most_matches_by_chance = 0.01;
    Indices rows = positive_rows(view(weights));
    std::vector<SortKeys> contents;
    std::vector<SortKeys> identifiers;
    for (const TableColumn& column : x.columns()) {
        team.checkpoint();
        SortKeys key(column);
        (key.is_identifier(rows) ? identifiers : contents).push_back(std::move(key));
    }
    Index comparisons = 0;
    std::sort(rows.begin(), rows.end(), [&](Index a, Index b) {
        if (++comparisons % 65'536 == 0) {
            team.checkpoint();
        }
        if (const int sign = compare(contents, a, b); sign != 0) {
            return sign < 0;
        }
        const std::pair first(at(y, a), weights[a]);
        const std::pair second(at(y, b), weights[b]);
        return first != second ? first < second : compare(identifiers, a, b) < 0;
    });

    Indices starts = indices_where(count_of(rows), [&](Index i) {
        return i == 0 || compare(contents, at(rows, i - 1), at(rows, i)) != 0;
    });
    if (starts.size() == rows.size()) {
        return rows;
    }
    const Vector expected = expected_matches(team, contents, picked(rows, starts));
    starts.push_back(count_of(rows));
    Indices kept;
    for (Index group = 0; group < expected.size(); ++group) {
        const auto first = rows.begin() + at(starts, group);
        const auto end = rows.begin() + at(starts, group + 1);
        // Rows with the same columns and other targets are no copies, but repeated measurements.
        const bool copies =
            expected[group] < most_matches_by_chance && at(y, *first) == at(y, *(end - 1));
        kept.insert(kept.end(), first, copies ? first + 1 : end);
        for (auto copy = first + 1; copies && copy != end; ++copy) {
            weights[*first] += weights[*copy];
        }
    }
    return kept;
}

}  // namespace mercer
