// The entries of a table: checking them, and reading one kind as another.
#pragma once

#include <optional>
#include <string>

#include "mercer/table.hpp"
#include "runtime/views.hpp"

namespace mercer {

using TableColumn = Table::Column;
using ColumnKind = Table::Kind;

inline bool has_labels(ColumnKind kind) {
    return kind == ColumnKind::text || kind == ColumnKind::categories;
}

// Messages call a column by this.
std::string column_title(const std::string& name, Index position);

// Throws std::invalid_argument for a table that is empty or ragged, or whose names repeat.
void check_table(const Table& x);

// A number that names a category has this label. So 3 and 3.0 are both "3".
std::string label_of(double number);

std::optional<double> parse_number(const std::string& text);
// Returns the seconds since 1970 of a date in ISO 8601's form, with or without a time. That is in
// UTC unless it has an offset.
std::optional<double> parse_date(const std::string& text);

// A date's parts are itself, its day of the week, its time of day, its day of the year, and its day
// of the month.
constexpr Index date_parts = 5;
void store_date_parts(double seconds, double* out);

}  // namespace mercer
