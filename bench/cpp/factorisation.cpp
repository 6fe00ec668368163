// The Cholesky factorisation alone, which the API does not expose. Called through ctypes.
#include <cmath>
#include <memory>

#include "linalg/cholesky.hpp"

namespace {

using mercer::Index;

std::unique_ptr<mercer::Triangle<double>> triangle;

}  // namespace

extern "C" MERCER_API void load_matrix(const double* matrix, Index n) {
    const mercer::Execution execution;
    mercer::Team team(execution);
    const mercer::ConstView source{matrix, mercer::Precision::float64, n, n, n, 1};
    triangle = std::make_unique<mercer::Triangle<double>>(n);
    triangle->fill(team, {"copying", 0},
                   [&](Index row, Index rows, Index col, Index cols, mercer::Panels<double> tile) {
                       mercer::pack(mercer::subview(source, row, col, rows, cols), tile);
                   });
}

extern "C" MERCER_API void factor() {
    const mercer::Execution execution;
    mercer::Team team(execution);
    mercer::cholesky(team, *triangle);
}

extern "C" MERCER_API double log_determinant() {
    const Index edge = triangle->edge();
    double sum = 0;
    for (Index i = 0; i < triangle->size(); ++i) {
        sum += 2 *
               std::log(*mercer::from(triangle->read(i / edge, i / edge), i % edge, i % edge).data);
    }
    return sum;
}
