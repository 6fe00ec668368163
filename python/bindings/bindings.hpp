// What the areas of the extension share: arrays as views, and calls without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstddef>
#include <optional>
#include <tuple>

#include "gil.hpp"
#include "mercer/detail/basis.hpp"
#include "mercer/execution.hpp"

namespace mercer::bindings {

namespace py = pybind11;

// An aligned float32 or float64 array; one of a single dimension is a column.
detail::ConstView view_of(const py::array& array);
std::optional<detail::ConstView> view_of(const std::optional<py::array>& array);

// An array over doubles that `owner` keeps alive, or without an owner a copy of them.
py::array array_of(const detail::ConstView& doubles, py::handle owner = {});

template <class T>
const T* or_null(const std::optional<T>& value) {
    return value ? &*value : nullptr;
}

// X, y and perhaps the weights.
using Rows = std::tuple<py::array, py::array, std::optional<py::array>>;
detail::Data data_of(const Rows& rows);

// A Kernel, a FeatureMap, or None where X is the Gram matrix.
detail::Basis basis_of(const py::object& basis);

// A new row-major array, within the memory budget.
struct Result {
    Result(Index rows, Index cols, detail::Precision precision, const Execution& execution);

    py::array array;
    detail::View view;
};

struct Resources {
    int n_jobs = 0;
    std::size_t max_memory = 0;
    py::object progress;  // None, or called with (stage, fraction)

    // Also answers Ctrl-C. Valid while this object lives.
    [[nodiscard]] Execution execution() const;
};

void bind_runtime(py::module_& module);
void bind_kernels(py::module_& module);
void bind_features(py::module_& module);
void bind_models(py::module_& module);
void bind_losses(py::module_& module);
void bind_processes(py::module_& module);
void bind_spectra(py::module_& module);
void bind_sums(py::module_& module);
void bind_files(py::module_& module);

}  // namespace mercer::bindings
