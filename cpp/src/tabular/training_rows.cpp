#include "tabular/training_rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/checks.hpp"
#include "runtime/random.hpp"

namespace mercer {
namespace {

constexpr Index most_held_out = 4000;
constexpr Index least_rows_to_split = 80;
// More copies than this are a cell of a table of few distinct rows, which new rows will fall in
// too.
constexpr Index most_merged_copies = 8;

// Compares rows column by column, with labels in sorted order and gaps last.
class RowOrder {
  public:
    explicit RowOrder(const Table& x) : x_(x) {
        for (const TableColumn& column : x.columns()) {
            Indices order = first_indices(count_of(column.labels));
            std::sort(order.begin(), order.end(), [&](Index a, Index b) {
                return at(column.labels, a) < at(column.labels, b);
            });
            ranks_.push_back(sorting_order(order));
        }
    }

    [[nodiscard]] int compare(Index a, Index b) const {
        for (Index j = 0; j < count_of(ranks_); ++j) {
            if (const double first = key(a, j), second = key(b, j); first != second) {
                return first < second ? -1 : 1;
            }
        }
        return 0;
    }

  private:
    [[nodiscard]] double key(Index row, Index j) const {
        const TableColumn& column = at(x_.columns(), j);
        const double value = at(column.values, row);
        if (std::isnan(value)) {
            return std::numeric_limits<double>::infinity();
        }
        return has_labels(column.kind) ? as_double(at(at(ranks_, j), static_cast<Index>(value)))
                                       : value;
    }

    const Table& x_;
    std::vector<Indices> ranks_;
};

// Returns the rows of positive weight in sorted order. A merged row's weight becomes the total.
Indices distinct_rows(Team& team, const Table& x, const std::vector<double>& y, Vector& weights) {
    const RowOrder order(x);
    Indices rows = positive_rows(view(weights));
    Index comparisons = 0;
    std::sort(rows.begin(), rows.end(), [&](Index a, Index b) {
        if (++comparisons % 65'536 == 0) {
            team.checkpoint();
        }
        const int sign = order.compare(a, b);
        return sign != 0 ? sign < 0
                         : std::pair(at(y, a), weights[a]) < std::pair(at(y, b), weights[b]);
    });
    Indices kept;
    for (auto first = rows.begin(); first != rows.end();) {
        const auto end = std::find_if(first + 1, rows.end(),
                                      [&](Index row) { return order.compare(*first, row) != 0; });
        // Rows with the same columns and other targets are no copies, but repeated measurements.
        const bool copies = end - first <= most_merged_copies && at(y, *first) == at(y, *(end - 1));
        kept.insert(kept.end(), first, copies ? first + 1 : end);
        for (auto copy = first + 1; copies && copy != end; ++copy) {
            weights[*first] += weights[*copy];
        }
        first = end;
    }
    return kept;
}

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
    weights /= weights.mean();
}

}  // namespace mercer
