// Tables, and the models that are fitted to them.
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "bindings.hpp"
#include "models/classes.hpp"
#include "tabular/fit.hpp"
#include "tabular/table_warnings.hpp"

namespace mercer::bindings {
namespace {

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

std::vector<double> vector_of(const Doubles& values) {
    return {values.data(), values.data() + values.size()};
}

// In Python a column is its name, its kind, its values and its labels, which may be numbers.
Table table_from(const py::list& columns) {
    Table table;
    for (const py::handle each : columns) {
        auto [name, kind, values, labels] =
            each.cast<std::tuple<std::string, ColumnKind, Doubles, py::list>>();
        TableColumn column{std::move(name), kind, vector_of(values), {}};
        for (const py::handle label : labels) {
            column.labels.push_back(py::isinstance<py::float_>(label)
                                        ? label_of(label.cast<double>())
                                        : std::string(py::str(label)));
        }
        table.add(std::move(column));
    }
    return table;
}

// Returns the predictions or the margins, and any warnings.
py::tuple predict_table(const TabularModel& model, const py::list& columns,
                        const Resources& resources) {
    const TabularState& state = state_of(model);
    const Table table = table_from(columns);
    Call call(resources);
    const Result out = call.result(table.rows(), state.offsets.size());
    const auto warnings = call.run([&](Team& team) {
        const TableReader reader(state.encoding, table);
        state.predict(team, reader, out.view);
        return warnings_for_prediction(state.encoding, reader);
    });
    return py::make_tuple(out.array, warnings);
}

py::tuple fit_table(const py::list& columns, const Doubles& y,
                    const std::vector<std::string>& labels, const std::optional<Doubles>& weights,
                    double effort, std::uint64_t seed, const Resources& resources) {
    const Table table = table_from(columns);
    const std::vector<double> values = vector_of(y);
    const TabularOptions options{
        effort, weights ? vector_of(*weights) : std::vector<double>(), seed, {}};
    Indices kept;
    const TabularModel model = Call(resources).run(
        [&](Team& team) { return fit_tabular(team, table, values, labels, options, &kept); });
    return py::make_tuple(model, kept);
}

}  // namespace

void bind_tabular(py::module_& module) {
    using Tabular = const TabularModel&;
    py::enum_<ColumnKind>(module, "ColumnKind")
        .value("numbers", ColumnKind::numbers)
        .value("dates", ColumnKind::dates)
        .value("text", ColumnKind::text)
        .value("categories", ColumnKind::categories);
    py::class_<TabularModel>(module, "TabularModel")
        .def("predict", predict_table)
        .def("half_width",
             [](Tabular model, double coverage) { return state_of(model).half_width(coverage); })
        .def("probabilities",
             [](Tabular model, const py::array& values, bool logarithms,
                const Resources& resources) {
                 const auto margins = view_of(values);
                 Call call(resources);
                 const Result out = call.result(margins.rows, count_of(model.labels()));
                 call.run([&](Team& team) {
                     probabilities(team, margins, state_of(model).calibration, logarithms,
                                   out.view);
                 });
                 return out.array;
             })
        .def("record", [](Tabular model) {
            const Execution execution;
            Team team(execution);
            return to_python(tabular_record(team, model));
        });
    module.def("fit_tabular", fit_table);
    module.def("restore_tabular", [](const py::tuple& record, const Resources& resources) {
        const Value value = to_value(record);
        return Call(resources).run([&](Team& team) { return restore_tabular(team, Field(value)); });
    });
}

}  // namespace mercer::bindings
