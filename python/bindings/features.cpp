#include "mercer/features.hpp"

#include <cstdint>

#include "bindings.hpp"

namespace mercer::bindings {
namespace {

py::array transform(const FeatureMap& map, const py::array& x, const Resources& resources) {
    const Execution execution = resources.execution();
    const auto points = view_of(x);
    const Result out(points.rows, map.n_components(), points.precision, execution);
    {
        const WithoutGil released;
        detail::transform(map.state(), points, out.view, execution);
    }
    return out.array;
}

py::array factor(const FeatureMap& map, const Resources& resources) {
    const auto side = static_cast<Index>(detail::kept_centers(map.state()).size());
    const Result out(side, side, detail::Precision::float64, resources.execution());
    detail::copy_factor(map.state(), out.view);
    return out.array;
}

void bind_options(const py::module_& module) {
    py::enum_<Centers>(module, "Centers")
        .value("uniform", Centers::uniform)
        .value("rpcholesky", Centers::rpcholesky);
    py::enum_<Sampling>(module, "Sampling")
        .value("iid", Sampling::iid)
        .value("orthogonal", Sampling::orthogonal);
    py::class_<FeatureOptions>(module, "FeatureOptions")
        .def(py::init<Index, Centers, Sampling, std::uint64_t>());
}

}  // namespace

void bind_features(py::module_& module) {
    bind_options(module);
    py::class_<FeatureMap>(module, "FeatureMap")
        .def("transform", transform)
        .def("n_components", &FeatureMap::n_components)
        .def("rank", &FeatureMap::rank)
        .def("centers",
             [](const FeatureMap& map) { return array_of(detail::centers(map.state())); })
        .def("center_indices", &FeatureMap::center_indices)
        .def("kept", [](const FeatureMap& map) { return detail::kept_centers(map.state()); })
        .def("factor", factor);

    module.def("nystrom", [](const Kernel& kernel, const py::array& x,
                             const std::optional<py::array>& sample_weight,
                             const FeatureOptions& options, const Resources& resources) {
        const Execution execution = resources.execution();
        const auto points = view_of(x);
        const auto weights = view_of(sample_weight);
        const WithoutGil released;
        return detail::nystrom(kernel, points, or_null(weights), options, execution);
    });
    module.def("nystrom_at",
               [](const Kernel& kernel, const py::array& z, const Resources& resources) {
                   const Execution execution = resources.execution();
                   const auto centers = view_of(z);
                   const WithoutGil released;
                   return detail::nystrom_at(kernel, centers, execution);
               });
    module.def("assemble_nystrom", [](const Kernel& kernel, const py::array& kept,
                                      const py::array& lower, Index n_components) {
        return detail::assemble_nystrom(kernel, view_of(kept), view_of(lower), n_components);
    });
    module.def("random_features", [](const Kernel& kernel, Index n_features,
                                     const FeatureOptions& options, const Resources& resources) {
        const Execution execution = resources.execution();
        const WithoutGil released;
        return random_features(kernel, n_features, options, execution);
    });
    module.def("exact_feature_count", [](const Kernel& kernel, Index n_features) {
        return detail::exact_feature_count(kernel.node(), n_features);
    });
    module.def("exact_features",
               [](const Kernel& kernel, Index n_features, const Resources& resources) {
                   return detail::exact_features(kernel, n_features, resources.execution());
               });
}

}  // namespace mercer::bindings
