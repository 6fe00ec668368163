// A table as it comes: named columns of numbers, dates and text, any of which may have gaps.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "mercer/detail/view.hpp"

namespace mercer {

// One entry of a row: a number, text, or a gap. A date is its seconds since 1970 in UTC, or text
// such as "2024-02-29" or "2024-02-29T13:05:00". A Boolean is 0 or 1.
struct Cell {
    Cell() = default;
    // NOLINTBEGIN(misc-explicit-constructor): a row is written as a plain list
    template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
    Cell(Number number) : value(static_cast<double>(number)) {}
    Cell(std::string text) : value(std::move(text)) {}
    Cell(const char* text) : value(std::string(text)) {}
    // NOLINTEND(misc-explicit-constructor)

    std::variant<double, std::string> value = std::numeric_limits<double>::quiet_NaN();
};

using Row = std::vector<Cell>;

// Either every column has a name of its own, or every name is empty and they go by position.
class Table {
  public:
    static constexpr double gap = std::numeric_limits<double>::quiet_NaN();

    enum class Kind : std::uint8_t {
        numbers,
        dates,
        text,
        categories,  // The same as text, but with no warning if they look like numbers or dates.
    };

    struct Column {
        std::string name;
        Kind kind = Kind::numbers;
        // For text and categories these are positions among the labels. A gap is NaN.
        std::vector<double> values;
        std::vector<std::string> labels;
    };

    Table& add(Column column) {
        columns_.push_back(std::move(column));
        return *this;
    }

    Table& add_numbers(std::string name, std::vector<double> values) {
        return add({std::move(name), Kind::numbers, std::move(values), {}});
    }

    Table& add_dates(std::string name, std::vector<double> seconds) {
        return add({std::move(name), Kind::dates, std::move(seconds), {}});
    }

    // The entries are strings, or optional strings where there are gaps.
    template <class Texts = std::vector<std::optional<std::string>>>
    Table& add_text(std::string name, const Texts& entries, Kind kind = Kind::text) {
        Column column{std::move(name), kind, {}, {}};
        std::unordered_map<std::string_view, double> positions;
        for (const auto& entry : entries) {
            const std::optional<std::string_view> text(entry);
            if (text && positions.emplace(*text, static_cast<double>(positions.size())).second) {
                column.labels.emplace_back(*text);
            }
            column.values.push_back(text ? positions[*text] : gap);
        }
        return add(std::move(column));
    }

    [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
    [[nodiscard]] Index rows() const {
        return columns_.empty() ? 0 : static_cast<Index>(columns_.front().values.size());
    }

  private:
    std::vector<Column> columns_;
};

}  // namespace mercer
