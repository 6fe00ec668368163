#include <algorithm>
#include <vector>

#include "linalg/dense.hpp"
#include "mercer/kernel.hpp"
#include "runtime/checks.hpp"
#include "runtime/random.hpp"

namespace mercer::detail {

double median_distance(const ConstView& x) {
    constexpr Index most_rows = 400;
    require_data(x, "X");
    Matrix points = to_matrix(x, Random(0, 0).subset(x.rows, most_rows)).transpose();
    const double unit = points.cwiseAbs().maxCoeff();  // keeps the squares in range
    points /= unit > 0 ? unit : 1;
    std::vector<double> distances;
    for (Index i = 0; i < points.cols(); ++i) {
        for (Index j = 0; j < i; ++j) {
            if (const double distance = (points.col(i) - points.col(j)).norm(); distance > 0) {
                distances.push_back(distance);
            }
        }
    }
    if (distances.empty()) {
        return 1;
    }
    const auto middle = distances.begin() + count_of(distances) / 2;
    std::nth_element(distances.begin(), middle, distances.end());
    return unit * *middle;
}

}  // namespace mercer::detail
