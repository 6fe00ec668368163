#include <pybind11/operators.h>

#include <algorithm>
#include <vector>

#include "bindings.hpp"
#include "mercer/kernel.hpp"

namespace mercer::bindings {
namespace {

using Scales = const std::vector<double>&;

py::array gram(const Kernel& kernel, const py::array& x, const std::optional<py::array>& z,
               const Resources& resources) {
    const Execution execution = resources.execution();
    const auto points = view_of(x);
    const auto others = view_of(z);
    const auto second = others.value_or(points);
    const Result out(points.rows, second.rows, std::max(points.precision, second.precision),
                     execution);
    {
        const WithoutGil released;
        detail::gram(kernel.node(), points, or_null(others), out.view, execution);
    }
    return out.array;
}

py::array diagonal(const Kernel& kernel, const py::array& x, const Resources& resources) {
    const Execution execution = resources.execution();
    const auto points = view_of(x);
    const Result out(points.rows, 1, points.precision, execution);
    {
        const WithoutGil released;
        detail::diagonal(kernel.node(), points, out.view, execution);
    }
    return out.array;
}

py::array matvec(const Kernel& kernel, const py::array& x, const py::array& z, const py::array& v,
                 const Resources& resources) {
    const Execution execution = resources.execution();
    const auto points = view_of(x);
    const auto others = view_of(z);
    const auto vectors = view_of(v);
    const Result out(points.rows, vectors.cols,
                     std::max({points.precision, others.precision, vectors.precision}), execution);
    {
        const WithoutGil released;
        detail::matvec(kernel.node(), points, others, vectors, out.view, execution);
    }
    return out.array;
}

}  // namespace

void bind_kernels(py::module_& module) {
    py::class_<Kernel>(module, "Kernel")
        .def("on_columns", &Kernel::on_columns)
        .def(py::self + py::self)
        .def(py::self * py::self)
        .def("gram", gram)
        .def("diagonal", diagonal)
        .def("matvec", matvec);

    module.def("rbf", [](Scales l) { return rbf(l); });
    module.def("matern", [](Scales l, double nu) { return matern(l, nu); });
    module.def("laplacian", [](Scales l) { return laplacian(l); });
    module.def("rational_quadratic",
               [](Scales l, double shape) { return rational_quadratic(l, shape); });
    module.def("periodic", [](Scales l, double period) { return periodic(l, period); });
    module.def("linear", linear);
    module.def("polynomial", polynomial);
    module.def("min_kernel", min_kernel);
    module.def("arc_cosine", arc_cosine);
    module.def("constant", constant);
}

}  // namespace mercer::bindings
