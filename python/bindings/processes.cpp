#include <cstdint>
#include <tuple>
#include <utility>

#include "bindings.hpp"
#include "mercer/gaussian_process.hpp"

namespace mercer::bindings {
namespace {

// Python fills in one kind of options for every model.
GaussianProcessOptions for_process(const RidgeOptions& ridge, const Resources& resources) {
    return {ridge.alpha,          ridge.fit_intercept, ridge.solver,   ridge.approximation,
            ridge.features,       ridge.tol,           ridge.max_iter, ridge.require_convergence,
            resources.execution()};
}

GaussianProcess condition(const py::object& kernel, const Rows& rows, const RidgeOptions& ridge,
                          const Model* mean, double jitter, const Resources& resources) {
    const GaussianProcessOptions options = for_process(ridge, resources);
    const detail::Basis basis = basis_of(kernel);
    const detail::Data data = data_of(rows);
    const WithoutGil released;
    return GaussianProcess(detail::condition(basis, data, options, mean, jitter));
}

auto likelihood(const py::object& kernel, const Rows& rows, const RidgeOptions& ridge,
                bool with_gradient, const Resources& resources) {
    const GaussianProcessOptions options = for_process(ridge, resources);
    const detail::Basis basis = basis_of(kernel);
    const detail::Data data = data_of(rows);
    const WithoutGil released;
    Likelihood result = detail::likelihood(basis, data, options, with_gradient);
    return std::tuple(result.value, std::move(result.gradient), result.jitter);
}

Rows share_rows(const py::object& process) {
    const detail::Data data = detail::training_data(process.cast<const GaussianProcess&>().state());
    return {array_of(data.x, process), array_of(data.y, process),
            data.weights ? std::optional(array_of(*data.weights, process)) : std::nullopt};
}

template <bool Joint>
py::array spread(const GaussianProcess& process, const py::array& z, const Resources& resources) {
    const Execution execution = resources.execution();
    const auto points = view_of(z);
    const Result out(points.rows, Joint ? points.rows : 1, detail::Precision::float64, execution);
    {
        const WithoutGil released;
        (Joint ? detail::covariance : detail::variance)(
            process.state(), points, static_cast<double*>(out.view.data), execution);
    }
    return out.array;
}

GaussianProcess extended(const GaussianProcess& process, const Rows& more,
                         const Resources& resources) {
    const Execution execution = resources.execution();
    const detail::Data data = data_of(more);
    const WithoutGil released;
    return GaussianProcess(detail::extend(process.state(), data, execution));
}

Model pathwise_update(const GaussianProcess& process, const py::array& prior, std::uint64_t seed,
                      const Resources& resources) {
    const Execution execution = resources.execution();
    const auto draws = view_of(prior);
    const WithoutGil released;
    return detail::pathwise_update(process.state(), draws, seed, execution);
}

}  // namespace

void bind_processes(py::module_& module) {
    py::class_<GaussianProcess>(module, "Process")
        .def("mean", [](const GaussianProcess& process) { return process.mean(); })
        .def("rows", share_rows)
        .def("anchors",
             [](const GaussianProcess& process) {
                 return array_of(detail::anchors(process.state()));
             })
        .def("variance", spread<false>)
        .def("covariance", spread<true>)
        .def("extended", extended)
        .def("pathwise_update", pathwise_update);

    module.def("has_chain", detail::has_chain);
    module.def("condition", condition);
    module.def("likelihood", likelihood);
}

}  // namespace mercer::bindings
