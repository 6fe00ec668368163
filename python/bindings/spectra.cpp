#include <cstdint>
#include <optional>

#include "bindings.hpp"
#include "mercer/spectrum.hpp"

namespace mercer::bindings {

void bind_spectra(py::module_& module) {
    module.attr("least_eigenvalue") = detail::least_eigenvalue;
    module.def("spectrum", [](const Kernel& kernel, const py::array& x, const py::array& weights,
                              Index count, double tol, const Resources& resources) {
        SpectrumOptions options;
        options.n_components = count;
        options.tol = tol;
        options.execution = resources.execution();
        const auto points = view_of(x);
        const auto shares = view_of(weights);
        const WithoutGil released;
        return detail::spectrum(kernel, points, &shares, options);
    });

    module.def("information_gains", [](const Kernel& kernel, const py::array& x, double noise,
                                       const Resources& resources) {
        const Execution execution = resources.execution();
        const auto points = view_of(x);
        py::array_t<double> gains(points.rows);
        double* const out = gains.mutable_data();
        {
            const WithoutGil released;
            detail::information_gains(kernel, points, noise, out, execution);
        }
        return gains;
    });

    module.def("greedy_design", [](const Kernel& kernel, const py::array& x, Index count,
                                   double noise, bool repeats, const Resources& resources) {
        const Execution execution = resources.execution();
        const auto points = view_of(x);
        const WithoutGil released;
        return detail::greedy_design(kernel, points, count, noise, repeats, execution);
    });
}

}  // namespace mercer::bindings
