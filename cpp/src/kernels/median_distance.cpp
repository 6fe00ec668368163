#include <algorithm>
#include <utility>
#include <vector>

#include "linalg/dense.hpp"
#include "mercer/kernel.hpp"
#include "runtime/checks.hpp"
#include "runtime/random.hpp"

namespace mercer::detail {

double median_distance(const ConstView& x, const ConstView* weights) {
    constexpr Index most_rows = 400;
    require_data(x, "X");
    Indices counted;
    if (weights != nullptr) {
        require_weights(*weights, x.rows);
        counted = positive_rows(*weights);
    }
    Indices rows = Random(0, 0).subset(counted.empty() ? x.rows : count_of(counted), most_rows);
    for (Index& row : rows) {
        row = counted.empty() ? row : at(counted, row);
    }
    Vector w = weights == nullptr ? Matrix::Ones(count_of(rows), 1) : to_matrix(*weights, rows);
    w /= power_of_two_near(w.maxCoeff());
    Matrix points = to_matrix(x, rows).transpose();
    const double unit = points.cwiseAbs().maxCoeff();  // keeps the squares in range
    points /= unit > 0 ? unit : 1;

    std::vector<std::pair<double, double>> pairs;  // distance and weight
    double total = 0;
    for (Index i = 0; i < points.cols(); ++i) {
        for (Index j = 0; j < i; ++j) {
            if (const double distance = (points.col(i) - points.col(j)).norm(); distance > 0) {
                total += pairs.emplace_back(distance, w[i] * w[j]).second;
            }
        }
    }
    // Bisects by selection, which is several times faster than sorting.
    auto first = pairs.begin();
    double below = 0;
    for (auto last = pairs.end(); last - first > 1;) {
        const auto middle = first + (last - first) / 2;
        std::nth_element(first, middle, last);
        double sum = below;
        std::for_each(first, middle, [&](const auto& pair) { sum += pair.second; });
        (sum > total / 2 ? last : first) = middle;
        below = sum > total / 2 ? below : sum;
    }
    return pairs.empty() ? 1 : unit * first->first;
}

}  // namespace mercer::detail
