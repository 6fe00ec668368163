#include "tabular/training_rows.hpp"

#include <algorithm>

#include "linalg/median.hpp"
#include "runtime/checks.hpp"
#include "runtime/random.hpp"
#include "tabular/distinct_rows.hpp"

namespace mercer {
namespace {

constexpr Index most_held_out = 4000;
constexpr Index least_rows_to_split = 40;

// Moves `count` of the rows to the end, so that each class has its share among them.
Indices stratified(const Indices& rows, const std::vector<double>& labels, Index count) {
    Indices by_class = first_indices(count_of(rows));
    std::stable_sort(by_class.begin(), by_class.end(), [&](Index a, Index b) {
        return at(labels, at(rows, a)) < at(labels, at(rows, b));
    });
    Indices is_last(rows.size(), 0);
    for (Index k = 0; k < count; ++k) {
        at(is_last, at(by_class, (2 * k + 1) * count_of(rows) / (2 * count))) = 1;
    }
    return picked(rows, sorting_order(is_last));
}

}  // namespace

TrainingRows::TrainingRows(Team& team, const Table& x, const std::vector<double>& values,
                           bool classes, const std::vector<double>& sample_weight,
                           std::uint64_t seed) {
    require(count_of(values) == x.rows(), "y has ", values.size(), " rows, but X has ", x.rows());
    require_data(one_row(values.data(), x.rows()).transposed(), "y");
    Vector all_weights = Vector::Ones(x.rows());
    if (!sample_weight.empty()) {
        const ConstView given = one_row(sample_weight.data(), count_of(sample_weight)).transposed();
        require_weights(given, x.rows());
        all_weights = to_matrix(given);
        all_weights /= power_of_two_near(all_weights.maxCoeff());
    }
    numbers = distinct_rows(team, x, values, all_weights);
    numbers = picked(numbers, Random(seed, 0).subset(size(), size()));
    held_out = tuning = size();
    if (size() >= least_rows_to_split) {
        held_out = std::min(size() / 4, most_held_out);
        tuning = size() - held_out;
        numbers = classes ? stratified(numbers, values, held_out) : numbers;
    }
    y = Eigen::Map<const Vector>(values.data(), x.rows())(numbers);
    weights = all_weights(numbers);
    weights /= median(weights);  // A few heavy rows must not make noise of the rest.
}

}  // namespace mercer
