#include "bindings.hpp"
#include "mercer/ridge_sums.hpp"

namespace mercer::bindings {

void bind_sums(py::module_& module) {
    py::class_<RidgeSums>(module, "RidgeSums")
        .def("parts",
             [](const py::object& sums) {
                 const auto [weight, means, products] =
                     detail::parts(sums.cast<const RidgeSums&>());
                 return py::make_tuple(weight, array_of(means, sums), array_of(products, sums));
             })
        .def("merged",
             [](const RidgeSums& a, const RidgeSums& b, const Resources& resources) {
                 const Execution execution = resources.execution();
                 const WithoutGil released;
                 return detail::merge(a, b, execution);
             })
        .def("solve", [](const RidgeSums& sums, RidgeOptions options, const Resources& resources) {
            options.execution = resources.execution();
            const WithoutGil released;
            return fit_ridge(sums, options);
        });

    module.def("sum_rows",
               [](const FeatureMap& features, const Rows& rows, const Resources& resources) {
                   const Execution execution = resources.execution();
                   const detail::Data data = data_of(rows);
                   const WithoutGil released;
                   return detail::sum_rows(features, data, execution);
               });
    module.def("assemble_sums", [](const FeatureMap& features, double weight,
                                   const py::array& means, const py::array& products) {
        return detail::assemble_sums(features, {weight, view_of(means), view_of(products)});
    });
}

}  // namespace mercer::bindings
