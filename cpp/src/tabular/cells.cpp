#include "tabular/cells.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <set>
#include <sstream>

#include "runtime/checks.hpp"

namespace mercer {
namespace {

constexpr double seconds_per_day = 86'400;

std::istringstream stream_of(const std::string& text) {
    std::istringstream stream(text);
    stream.imbue(std::locale::classic());
    return stream;
}

void check_entries(const TableColumn& column, Index position) {
    const double labels = as_double(column.labels.size());
    for (const double value : column.values) {
        if (std::isinf(value)) {
            throw std::invalid_argument(
                text(column_title(column.name, position),
                     " contains infinity; replace it by a gap (NaN), or by a large number"));
        }
        if (has_labels(column.kind) &&
            (value < 0 || value >= labels || value > std::floor(value))) {
            throw std::invalid_argument(
                text(column_title(column.name, position), " has no label number ", value));
        }
    }
}

}  // namespace

std::string column_title(const std::string& name, Index position) {
    return name.empty() ? text("column ", position) : text("column '", name, "'");
}

void check_table(const Table& x) {
    require(x.rows() > 0, "X has no rows, or no columns");
    std::set<std::string_view> names;
    const bool named = std::any_of(x.columns().begin(), x.columns().end(),
                                   [](const TableColumn& each) { return !each.name.empty(); });
    for (Index j = 0; j < count_of(x.columns()); ++j) {
        const TableColumn& column = at(x.columns(), j);
        if (count_of(column.values) != x.rows()) {
            throw std::invalid_argument(text(column_title(column.name, j), " has ",
                                             column.values.size(), " rows, but the first has ",
                                             x.rows()));
        }
        require(!named || names.insert(column.name).second, "X has two columns named '",
                column.name, "'");
        check_entries(column, j);
    }
}

std::string label_of(double number) {
    std::array<char, 32> digits{};
    char* const end = digits.data() + digits.size();
    const bool whole = number == std::floor(number) && std::abs(number) < 0x1p63;
    return {digits.data(),
            whole ? std::to_chars(digits.data(), end, static_cast<std::int64_t>(number)).ptr
                  : std::to_chars(digits.data(), end, number).ptr};
}

std::optional<double> parse_number(const std::string& text) {
    std::istringstream stream = stream_of(text);
    double number = 0;
    return stream >> number && (stream >> std::ws).eof() ? std::optional(number) : std::nullopt;
}

std::optional<double> parse_date(const std::string& text) {
    constexpr std::size_t date_length = 10;
    std::istringstream stream = stream_of(text + '\n');  // With this, no reading stops at the end.
    const auto take = [&](char letter) {
        return stream.peek() == letter && stream.get() == letter;
    };
    std::tm date{};
    std::tm offset{};
    double seconds = 0;
    int sign = 0;
    stream >> std::get_time(&date, "%Y-%m-%d");
    if (take('T') || take(' ')) {
        stream >> std::get_time(&date, "%H:%M");
        if (take(':')) {
            stream >> seconds;
        }
        sign = static_cast<int>(take('+'));
        sign -= static_cast<int>(sign == 0 && take('-'));
        if (sign != 0) {
            stream >> std::get_time(&offset, "%H:%M");
        }
        take('Z');
    }
    const int day = date.tm_mday;
    // This carries a day that the month lacks into the next month.
    const std::time_t whole =
        timegm(&date) - std::time_t{sign} * 60 * (60 * offset.tm_hour + offset.tm_min);
    if (!take('\n') || text.size() < date_length || date.tm_mday != day || seconds < 0 ||
        seconds >= 61) {
        return std::nullopt;
    }
    return (as_double(whole) * 1e6 + std::round(seconds * 1e6)) / 1e6;  // as from any other unit
}

void store_date_parts(double seconds, double* out) {
    const double day = std::floor(std::clamp(seconds, -1e15, 1e15) / seconds_per_day);
    const auto midnight = static_cast<std::time_t>(day * seconds_per_day);
    std::tm date{};
    gmtime_r(&midnight, &date);
    out[0] = seconds;
    out[1] = (date.tm_wday + 6) % 7;  // From Monday on, the weekend is in one piece.
    out[2] = seconds - day * seconds_per_day;
    out[3] = date.tm_yday;
    out[4] = date.tm_mday;
}

}  // namespace mercer
