#include "tabular/table_warnings.hpp"

#include <algorithm>
#include <cmath>
#include <locale>
#include <map>
#include <optional>

#include "runtime/checks.hpp"

namespace mercer {
namespace {

constexpr Index most_rows_examined = 500;

// Calls visit(row) on some rows that are not gaps, from all over the column.
template <class Visit>
void for_some_entries(const TableColumn& column, Visit visit) {
    const Indices present = indices_where(
        count_of(column.values), [&](Index i) { return !std::isnan(at(column.values, i)); });
    const Index count = std::min(count_of(present), most_rows_examined);
    for (Index k = 0; k < count; ++k) {
        visit(at(present, k * count_of(present) / count));
    }
}

std::string label_at(const TableColumn& column, Index row) {
    const double value = at(column.values, row);
    return has_labels(column.kind) ? at(column.labels, static_cast<Index>(value)) : label_of(value);
}

std::optional<std::string> stored_as_text(const TableColumn& column, Index position) {
    double seen = 0;
    double numbers = 0;
    double dates = 0;
    std::string example;
    std::string other;
    for_some_entries(column, [&](Index row) {
        const std::string label = label_at(column, row);
        const bool is_number = parse_number(label).has_value();
        const bool is_date = !is_number && parse_date(label);
        ++seen;
        numbers += is_number ? 1 : 0;
        dates += is_date ? 1 : 0;
        (is_number || is_date ? example : other) = label;
    });
    // Two values have no order to lose.
    if (column.labels.size() <= 2 || std::max(numbers, dates) <= seen / 2) {
        return std::nullopt;
    }
    const char* const kind = numbers > dates ? "numbers" : "dates";
    return text("In X, ", column_title(column.name, position), " holds ", kind,
                " stored as text, such as '", example, "'",
                other.empty() ? "" : text(", beside entries such as '", other, "'"),
                ". They are taken as categories, which have no order. Convert them to ", kind,
                ", or make the column categorical if they are only names.");
}

// Labels that differ only in letter case, spaces or the spelling of a number have the same form.
std::string plain_form(const std::string& label) {
    if (const std::optional<double> number = parse_number(label)) {
        return label_of(*number);
    }
    std::string form;
    for (const char letter : label) {
        if (!std::isspace(letter, std::locale::classic())) {
            form += std::tolower(letter, std::locale::classic());
        }
    }
    return form;
}

std::optional<std::string> unseen_categories(const ColumnCoding& coding,
                                             const TableReader::Used& column) {
    constexpr double least_unseen_rows = 5;
    double seen = 0;
    double unseen = 0;
    std::string example;
    std::map<std::string, std::string> by_form;
    for_some_entries(*column.entries, [&](Index row) {
        ++seen;
        if (column.reader.code(row) == coding.unseen_code()) {
            ++unseen;
            example = label_at(*column.entries, row);
            by_form.emplace(plain_form(example), example);
        }
    });
    if (unseen == 0 || unseen <= coding.unseen_share * seen) {
        return std::nullopt;
    }
    const std::string start =
        text("In X, ", std::lround(100 * unseen / seen), "% of the entries of ",
             column_title(coding.name, column.column), " are categories unseen in the fit");
    for (const std::string& known : coding.categories) {
        if (const auto found = by_form.find(plain_form(known)); found != by_form.end()) {
            return text(start, ". '", found->second, "' differs from the fit's '", known,
                        "' only in ",
                        parse_number(known) ? "how the number is written" : "letter case or spaces",
                        ". Spell the categories as in the fit.");
        }
    }
    if (unseen < least_unseen_rows || unseen < (0.5 + coding.unseen_share / 2) * seen) {
        return std::nullopt;
    }
    return text(start, ", such as '", example,
                "', so the model can make little use of them. Check their spelling, or fit again "
                "on rows that have them.");
}

}  // namespace

std::vector<std::string> warnings_for_fit(const Table& x) {
    std::vector<std::string> warnings;
    for (Index j = 0; j < count_of(x.columns()); ++j) {
        const TableColumn& column = at(x.columns(), j);
        if (const auto found =
                column.kind == ColumnKind::text ? stored_as_text(column, j) : std::nullopt) {
            warnings.push_back(*found);
        }
    }
    return warnings;
}

std::vector<std::string> warnings_for_prediction(const Encoding& encoding,
                                                 const TableReader& reader) {
    std::vector<std::string> warnings;
    for (const TableReader::Used& column : reader.used()) {
        const ColumnCoding& coding = at(encoding.columns, column.column);
        if (const auto found =
                has_labels(coding.kind) ? unseen_categories(coding, column) : std::nullopt) {
            warnings.push_back(*found);
        }
    }
    return warnings;
}

}  // namespace mercer
