#include "tabular/warp.hpp"

#include <algorithm>

namespace mercer {

void Warp::apply(const double* positions, double* point) const {
    const Index count = count_of(features);
    for (Index f = 0; f < count; ++f) {
        const Vector& knots = at(values, f);
        const double position = positions[at(features, f)];
        const Index j = std::min(static_cast<Index>(position), knots.size() - 2);
        point[f] = knots[j] + (position - as_double(j)) * (knots[j + 1] - knots[j]);
    }
    if (directions.size() > 0) {
        std::fill_n(point + count, directions.cols(), 0.0);
        microkernels<double>().multiply(directions.cols(), count,
                                        row_major(directions.data(), count), 1, {point, 0},
                                        {point + count, 0}, nullptr);
    }
}

Matrix warped(Team& team, const std::vector<Warp>& warps,
              const Eigen::Ref<const Matrix>& positions) {
    Index width = 0;
    for (const Warp& warp : warps) {
        width += warp.width();
    }
    Matrix points = large_matrix(width, positions.cols());
    team.for_each_range(positions.cols(), 2 * width, [&](Index first, Index count) {
        for (Index i = first; i < first + count; ++i) {
            double* point = points.col(i).data();
            for (const Warp& warp : warps) {
                warp.apply(positions.col(i).data(), point);
                point += warp.width();
            }
        }
    });
    return points;
}

}  // namespace mercer
