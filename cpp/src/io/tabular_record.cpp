// The record of a tabular model.
#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <utility>

#include "io/records.hpp"
#include "tabular/model.hpp"

namespace mercer {
namespace {

constexpr std::array column_kinds{"numbers", "dates", "text", "categories"};

template <class Items, class Make>
Value list_of(const Items& items, Make make) {
    Value list(Indices{});
    for (const auto& item : items) {
        list.items.push_back(make(item));
    }
    return list;
}

Matrix finite_matrix(const Field& field, const char* name) {
    require_data(field.matrix(), name);
    return to_matrix(field.matrix());
}

Vector finite_vector(const Field& field, const char* name) {
    return finite_matrix(field, name).reshaped();
}

Index whole_below(const Field& field, Index end, const char* name) {
    const Index number = field.whole();
    require(number >= 0 && number < end, "there is no ", name, " ", number);
    return number;
}

ColumnCoding restore_column(const Field& record) {
    const auto* const kind =
        std::find(column_kinds.begin(), column_kinds.end(), record["kind"].text());
    if (kind == column_kinds.end()) {
        refuse_unknown(record["kind"].text());
    }
    ColumnCoding coding{std::string(record["name"].text()),
                        static_cast<ColumnKind>(kind - column_kinds.begin()),
                        finite_vector(record["fill"], "a column's fill")[0],
                        record["categories"].texts(),
                        {},
                        record["unseen_share"].real()};
    if (has_labels(coding.kind)) {
        coding.codes = finite_matrix(record["codes"], "a column's codes");
        require(coding.codes.cols() == coding.unseen_code() + 1 &&
                    std::is_sorted(coding.categories.begin(), coding.categories.end()),
                "a column's codes do not match its categories");
    }
    return coding;
}

Encoding restore_encoding(const Field& record) {
    Encoding encoding;
    for (const Field& column : record["columns"].items()) {
        encoding.columns.push_back(restore_column(column));
    }
    require(!encoding.columns.empty(), "the table has no columns");
    for (const Field& feature : record["features"].items()) {
        const Index column = whole_below(feature["column"], count_of(encoding.columns), "column");
        Vector knots = finite_vector(feature["knots"], "a feature's knots");
        require(knots.size() > 1 &&
                    std::adjacent_find(knots.begin(), knots.end(), std::greater_equal()) ==
                        knots.end() &&
                    (encoding.features.empty() || encoding.features.back().column <= column),
                "the features, or their knots, are out of order");
        encoding.features.push_back(
            {column, whole_below(feature["part"], at(encoding.columns, column).parts(), "part"),
             std::move(knots)});
    }
    return encoding;
}

Warp restore_warp(const Field& record, const Encoding& encoding) {
    Warp warp{record["features"].indices(), {}, {}};
    const std::vector<Field> values = record["values"].items();
    require(values.size() == warp.features.size(), "a warp needs values for each of its features");
    for (std::size_t f = 0; f < values.size(); ++f) {
        const Index feature = warp.features[f];
        const Vector& own = warp.values.emplace_back(finite_vector(values[f], "a warp's values"));
        require(feature >= 0 && feature < encoding.size() &&
                    own.size() == at(encoding.features, feature).knots.size(),
                "a warp does not match the features");
    }
    if (record["directions"].present()) {
        warp.directions = finite_matrix(record["directions"], "a warp's directions");
        require(warp.directions.rows() == count_of(values),
                "a warp's directions do not match its features");
    }
    return warp;
}

// Each split leads only to later ones, so every path ends.
Partition restore_partition(const Field& list, Index width) {
    Partition partition;
    const std::vector<Field> splits = list.items();
    for (const Field& split : splits) {
        const Index below = split["below"].whole();
        const Index above = split["above"].whole();
        for (const Index next : {below, above}) {
            require(next >= -1 - count_of(splits) && next < count_of(splits) &&
                        (next < 0 || next > count_of(partition.splits)),
                    "a split leads nowhere");
        }
        partition.splits.push_back({whole_below(split["coordinate"], width, "coordinate"),
                                    split["threshold"].real(), below, above});
    }
    return partition;
}

EnsembleMember restore_member(Team& team, const Field& record, const TabularState& model) {
    EnsembleMember member;
    member.weight = record["weight"].real();
    Index width = 0;
    for (const Field& warp : record["warps"].items()) {
        width += member.warps.emplace_back(restore_warp(warp, model.encoding)).width();
    }
    member.partition = restore_partition(record["splits"], width);
    const std::vector<Field> leaves = record["cells"].items();
    require(count_of(leaves) == member.partition.leaf_count(),
            "a member's leaves do not match its splits");
    const Plan plan = restore_plan(team, restore_kernel(record["kernel"]), leaves.front());
    for (const Field& leaf : leaves) {
        const ModelState& state =
            state_of(member.leaves.emplace_back(restore_function(team, plan, leaf)));
        require(plan->dimension() == width && state.voting_classes == 0 &&
                    state.n_targets() == model.offsets.size() &&
                    std::holds_alternative<Expansion>(state.function),
                "a member's leaf does not match the model");
    }
    return member;
}

Value member_record(Team& team, const EnsembleMember& member, const Value::Owner& holder) {
    const auto warp_record = [&](const Warp& warp) {
        return Value::record("warp",
                             {{"features", Value::indices(warp.features)},
                              {"values", list_of(warp.values,
                                                 [&](const Vector& values) {
                                                     return Value::vector(view(values), holder);
                                                 })},
                              {"directions", Value::matrix(view(warp.directions), holder)}});
    };
    const auto split_record = [](const Partition::Split& split) {
        return Value::record("split", {{"coordinate", split.coordinate},
                                       {"threshold", split.threshold},
                                       {"below", split.below},
                                       {"above", split.above}});
    };
    return Value::record(
        "member", {{"weight", member.weight},
                   {"warps", list_of(member.warps, warp_record)},
                   {"splits", list_of(member.partition.splits, split_record)},
                   {"kernel", kernel_record(*state_of(member.leaves.front()).plan->kernel())},
                   {"cells", list_of(member.leaves, [&](const Model& leaf) {
                        return function_record(team, leaf);
                    })}});
}

Value tabular_summary_record(const TabularSummary& summary) {
    const auto member = [](const TabularSummary::Member& each) {
        return Value::record("member",
                             {{"name", each.name}, {"weight", each.weight}, {"error", each.error}});
    };
    return Value::record("summary", {{"members", list_of(summary.members, member)},
                                     {"error", summary.error},
                                     {"baseline_error", summary.baseline_error},
                                     {"held_out_rows", summary.held_out_rows},
                                     {"seconds", summary.seconds},
                                     {"warnings", summary.warnings}});
}

TabularSummary restore_tabular_summary(const Field& record) {
    TabularSummary summary{{},
                           record["error"].real(),
                           record["baseline_error"].real(),
                           record["held_out_rows"].whole(),
                           record["seconds"].real(),
                           record["warnings"].texts()};
    for (const Field& member : record["members"].items()) {
        summary.members.push_back(
            {std::string(member["name"].text()), member["weight"].real(), member["error"].real()});
    }
    return summary;
}

}  // namespace

Value tabular_record(Team& team, const TabularModel& model) {
    const TabularState& state = state_of(model);
    const Value::Owner holder = detail::Access::state(model);
    const auto column_record = [&](const ColumnCoding& column) {
        return Value::record("column",
                             {{"name", column.name},
                              {"kind", column_kinds.at(static_cast<std::size_t>(column.kind))},
                              {"fill", column.fill},
                              {"categories", column.categories},
                              {"codes", Value::matrix(view(column.codes), holder)},
                              {"unseen_share", column.unseen_share}});
    };
    const auto feature_record = [&](const EncodedFeature& feature) {
        return Value::record("feature", {{"column", feature.column},
                                         {"part", feature.part},
                                         {"knots", Value::vector(view(feature.knots), holder)}});
    };
    return Value::record("tabular",
                         {{"columns", list_of(state.encoding.columns, column_record)},
                          {"features", list_of(state.encoding.features, feature_record)},
                          {"members", list_of(state.members,
                                              [&](const EnsembleMember& each) {
                                                  return member_record(team, each, holder);
                                              })},
                          {"offsets", Value::vector(view(state.offsets).transposed(), holder)},
                          {"scale", state.scale},
                          {"labels", state.labels},
                          {"calibration", Value::matrix(view(state.calibration.knots), holder)},
                          {"residuals", Value::matrix(view(state.residuals), holder)},
                          {"importances", state.importances},
                          {"summary", tabular_summary_record(state.summary)}});
}

TabularModel restore_tabular(Team& team, const Field& record) {
    auto model = std::make_shared<TabularState>();
    model->encoding = restore_encoding(record);
    model->offsets = finite_vector(record["offsets"], "offsets").transpose();
    model->scale = record["scale"].real();
    model->labels = record["labels"].texts();
    const Index classes = count_of(model->labels);
    require(classes != 1 && model->offsets.size() == (classes > 2 ? classes : 1),
            "the labels do not match the model");
    if (model->is_classifier()) {
        model->calibration = restore_calibration(record["calibration"]);
    } else {
        model->residuals = finite_matrix(record["residuals"], "the residuals");
        require(model->residuals.cols() == 2, "each residual needs its weight");
    }
    for (const Field& member : record["members"].items()) {
        model->members.push_back(restore_member(team, member, *model));
    }
    model->importances = record["importances"].reals();
    model->summary = restore_tabular_summary(record["summary"]);
    return detail::Access::make<TabularModel>(std::move(model));
}

}  // namespace mercer
