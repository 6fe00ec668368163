// Another kernel after a linear map of the points: k(A x, A z).
//
// To the rest of an expression it is one leaf. Its own parameters are the entries of A, row by row,
// and the number of those rows.
#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kernels/families.hpp"

namespace mercer {
namespace {

struct TransformedFamily final : Family {
    TransformedFamily()
        : Family("transformed", "Transformed",
                 {{"matrix", Role::matrix_entry, Range::finite, true},
                  {"rows", Role::fixed, Range::whole}}) {}

    void check(const KernelNode& leaf) const override {
        require(leaf.inner != nullptr, "a Transformed kernel needs its inner kernel");
        const double rows = leaf.value(1);
        require(rows >= 1 && std::fmod(as_double(leaf.values(0).size()), rows) == 0,
                "matrix does not fill its ", rows, " rows");
    }

    Lowering lower(const KernelNode& /*leaf*/, Precision /*precision*/) const override {
        throw std::logic_error("a transformed kernel is lowered through its inner kernel");
    }

    LogDensity log_density(const KernelNode& /*leaf*/) const override {
        refuse_density("take that of its inner kernel, in the transformed coordinates");
    }
};

}  // namespace

const Family& transformed_family() {
    static const TransformedFamily family;
    return family;
}

Kernel detail::transformed(const Kernel& kernel, const ConstView& matrix) {
    require_data(matrix, "matrix");
    const Matrix transposed = to_matrix(matrix.transposed());
    return make_leaf(
        transformed_family(),
        {{transposed.data(), transposed.data() + transposed.size()}, {as_double(matrix.rows)}}, {},
        &kernel);
}

}  // namespace mercer
