#include "tabular/table_warnings.hpp"

#include <algorithm>
#include <cmath>
#include <locale>
#include <map>
#include <optional>
#include <set>

#include "runtime/checks.hpp"

namespace mercer {
namespace {

// Calls visit(row) on at most so many rows that are not gaps, from all over the column.
template <class Visit>
void for_some_entries(const TableColumn& column, Index most_rows, Visit visit) {
    const Indices present = indices_where(
        count_of(column.values), [&](Index i) { return !std::isnan(at(column.values, i)); });
    const Index count = std::min(count_of(present), most_rows);
    for (Index k = 0; k < count; ++k) {
        visit(at(present, k * count_of(present) / count));
    }
}

// Local ways to write an amount or a date, such as 1,200.50, 12% or 03/01/2024, have this in
// common.
bool has_only_digits_and_marks(const std::string& label) {
    return label.find_first_not_of("0123456789 .,:/+-%$") == std::string::npos &&
           label.find_first_of("0123456789") != std::string::npos;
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
    for_some_entries(column, 500, [&](Index row) {
        const std::string label = label_at(column, row);
        // A few such labels are more likely ranges, such as 18-24.
        const bool local = column.labels.size() > 20 && has_only_digits_and_marks(label);
        const bool is_date =
            parse_date(label) || (local && std::count(label.begin(), label.end(), '/') == 2);
        const bool is_number = !is_date && (local || parse_number(label));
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
    const std::map<std::string, std::string> booleans{{"false", "0"}, {"true", "1"}};
    const auto found = booleans.find(form);
    return found == booleans.end() ? form : found->second;
}

std::optional<std::string> unseen_categories(const ColumnCoding& coding,
                                             const TableReader::Used& column) {
    constexpr double least_unseen_rows = 5;
    constexpr Index most_examples = 500;
    double seen = 0;
    double unseen = 0;
    std::string example;
    std::set<std::string> examples;
    std::map<std::string, std::string> by_form;
    for_some_entries(*column.entries, count_of(column.entries->values), [&](Index row) {
        ++seen;
        if (column.reader.code(row) == coding.unseen_code()) {
            ++unseen;
            example = label_at(*column.entries, row);
            if (count_of(examples) < most_examples && examples.insert(example).second) {
                by_form.emplace(plain_form(example), example);
            }
        }
    });
    if (unseen == 0 || unseen <= coding.unseen_share * seen) {
        return std::nullopt;
    }
    const std::string start =
        text("In X, ", std::ceil(100 * unseen / seen), "% of the entries of ",
             column_title(coding.name, column.column), " are categories unseen in the fit");
    for (const std::string& known : coding.categories) {
        if (const auto found = by_form.find(plain_form(known)); found != by_form.end()) {
            return text(
                start, ". '", found->second, "' differs from the fit's '", known, "' only in ",
                parse_number(found->first) ? "how the value is written" : "letter case or spaces",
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
