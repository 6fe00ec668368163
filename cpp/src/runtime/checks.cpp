#include "runtime/checks.hpp"

#include <cmath>
#include <cstdlib>
#include <limits>

namespace mercer {
namespace {

constexpr double largest = std::numeric_limits<double>::max();

}  // namespace

void require_positive(double value, const char* name) {
    require(value > 0 && value <= largest, name, " must be positive and finite, got ", value);
}

void require_nonnegative(double value, const char* name) {
    require(value >= 0 && value <= largest, name, " must be finite and not negative, got ", value);
}

std::optional<std::pair<Index, Index>> find_outside(const ConstView& view, double low,
                                                    double high) {
    // Read in the order of memory.
    const bool by_columns =
        view.cols == 1 || (view.rows > 1 && std::abs(view.row_stride) < std::abs(view.col_stride));
    const ConstView lines = by_columns ? view.transposed() : view;
    std::optional<std::pair<Index, Index>> found;
    with_entries(lines, [&](auto entries) {
        for (Index i = 0; i < lines.rows; ++i) {
            for (Index j = 0; j < lines.cols; ++j) {
                if (!(entries(i, j) >= low && entries(i, j) <= high)) {
                    found = by_columns ? std::pair(j, i) : std::pair(i, j);
                    return;
                }
            }
        }
    });
    return found;
}

bool all_finite(const ConstView& view) { return !find_outside(view, -largest, largest); }

void require_nonempty(const ConstView& view, const char* name) {
    require(view.rows > 0 && view.cols > 0, name, " is empty: its shape is (", view.rows, ", ",
            view.cols, ")");
}

void require_data(const ConstView& view, const char* name) {
    require_nonempty(view, name);
    if (const auto found = find_outside(view, -largest, largest)) {
        const auto [row, col] = *found;
        throw std::invalid_argument(text(name, " contains ",
                                         std::isnan(entry(view, row, col)) ? "NaN" : "infinity",
                                         " in row ", row, ", column ", col));
    }
}

}  // namespace mercer
