#include "tabular/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/checks.hpp"

namespace mercer {
namespace {

const char* kind_title(ColumnKind kind) {
    if (has_labels(kind)) {
        return "categories";
    }
    return kind == ColumnKind::dates ? "dates" : "numbers";
}

[[noreturn]] void refuse_text(const ColumnCoding& coding, Index position,
                              const std::string& label) {
    const bool dates = coding.kind == ColumnKind::dates;
    const bool stored_as_text = !dates && parse_number(label);
    throw std::invalid_argument(text(column_title(coding.name, position), " held ",
                                     kind_title(coding.kind), " in the fit, but now holds ",
                                     stored_as_text ? "numbers stored as text" : "text",
                                     ", such as '", label, "'. Convert it to ",
                                     dates ? "dates, or write them as 2024-02-29" : "numbers",
                                     ", and make any other entries gaps"));
}

// Returns the table's column for each of the encoding's.
std::vector<const TableColumn*> matched_columns(const Encoding& encoding, const Table& x) {
    std::map<std::string_view, const TableColumn*> by_name;
    std::vector<const TableColumn*> in_order;
    for (const TableColumn& column : x.columns()) {
        by_name[column.name] = in_order.emplace_back(&column);
    }
    const auto is_named = [](const auto& column) { return !column.name.empty(); };
    if (std::none_of(x.columns().begin(), x.columns().end(), is_named) ||
        std::none_of(encoding.columns.begin(), encoding.columns.end(), is_named)) {
        require(in_order.size() == encoding.columns.size(), "X has ", in_order.size(),
                " columns, but the model was fitted on ", encoding.columns.size());
        return in_order;
    }
    std::vector<const TableColumn*> matched;
    std::string missing;
    for (const ColumnCoding& coding : encoding.columns) {
        if (matched.emplace_back(by_name[coding.name]) == nullptr) {
            missing += text(missing.empty() ? "'" : ", '", coding.name, "'");
        }
    }
    require(missing.empty(),
            "X is missing these columns, which the model was fitted on: ", missing);
    return matched;
}

}  // namespace

Index ColumnCoding::code_of(const std::string& label) const {
    const auto found = std::lower_bound(categories.begin(), categories.end(), label);
    return found != categories.end() && *found == label ? found - categories.begin()
                                                        : unseen_code();
}

double EncodedFeature::position(double value) const {
    const double* const inner = knots.data() + 1;
    const Index j = std::upper_bound(inner, inner + segments() - 1, value) - inner;
    const double within = std::clamp(value, knots[j], knots[j + 1]);
    // Halves cannot overflow, and whole differences cannot vanish.
    const double unit = std::isfinite(knots[j + 1] - knots[j]) ? 1 : 0.5;
    return as_double(j) +
           (unit * within - unit * knots[j]) / (unit * knots[j + 1] - unit * knots[j]);
}

ColumnReader::ColumnReader(const ColumnCoding& coding, const TableColumn& column, Index position)
    : coding_(coding), column_(column), of_labels_(column.labels.size(), Table::gap) {
    for (const double value : column.values) {
        if (std::isnan(value)) {
            continue;
        }
        if (!has_labels(column.kind)) {
            // Numbers may name categories.
            if (column.kind != coding.kind &&
                (column.kind == ColumnKind::dates || !has_labels(coding.kind))) {
                throw std::invalid_argument(
                    text(column_title(coding.name, position), " held ", kind_title(coding.kind),
                         " in the fit, but now holds ", kind_title(column.kind)));
            }
            return;
        }
        double& known = at(of_labels_, static_cast<Index>(value));
        const std::string& label = at(column.labels, static_cast<Index>(value));
        if (std::isnan(known) && has_labels(coding.kind)) {
            known = as_double(coding.code_of(label));
        } else if (std::isnan(known)) {
            known = coding.kind == ColumnKind::dates ? parse_date(label).value_or(Table::gap)
                                                     : Table::gap;
        }
        if (std::isnan(known)) {
            refuse_text(coding, position, label);
        }
    }
}

Index ColumnReader::code(Index row) const {
    const double value = at(column_.values, row);
    if (std::isnan(value)) {
        return coding_.gap_code();
    }
    return has_labels(column_.kind) ? static_cast<Index>(at(of_labels_, static_cast<Index>(value)))
                                    : coding_.code_of(label_of(value));
}

void ColumnReader::store_parts(Index row, double* out) const {
    if (has_labels(coding_.kind)) {
        std::copy_n(coding_.codes.col(code(row)).data(), coding_.parts(), out);
        return;
    }
    double value = at(column_.values, row);
    out[coding_.parts() - 1] = std::isnan(value) ? 1 : 0;
    if (std::isnan(value)) {
        value = coding_.fill;
    } else if (has_labels(column_.kind)) {
        value = at(of_labels_, static_cast<Index>(value));
    }
    if (coding_.kind == ColumnKind::dates) {
        store_date_parts(value, out);
    } else {
        out[0] = value;
    }
}

TableReader::TableReader(const Encoding& encoding, const Table& x) : encoding_(encoding) {
    check_table(x);
    const std::vector<const TableColumn*> matched = matched_columns(encoding, x);
    for (const EncodedFeature& feature : encoding.features) {
        if (const Index j = feature.column; used_.empty() || used_.back().column != j) {
            used_.push_back({j, at(matched, j), {at(encoding.columns, j), *at(matched, j), j}});
        }
    }
}

Matrix TableReader::positions(Team& team, Index top, Index count) const {
    Matrix result(encoding_.size(), count);
    team.for_each_range(count, 4 * encoding_.size(), [&](Index first, Index rows) {
        Index begin = 0;
        for (const Used& each : used_) {
            Index end = begin;
            while (end < encoding_.size() && at(encoding_.features, end).column == each.column) {
                ++end;
            }
            Vector parts(at(encoding_.columns, each.column).parts());
            for (Index i = first; i < first + rows; ++i) {
                each.reader.store_parts(top + i, parts.data());
                for (Index f = begin; f < end; ++f) {
                    const EncodedFeature& feature = at(encoding_.features, f);
                    result(f, i) = feature.position(parts[feature.part]);
                }
            }
            begin = end;
        }
    });
    return result;
}

}  // namespace mercer
