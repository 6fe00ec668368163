#include "evaluate/gram_columns.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "evaluate/given_source.hpp"
#include "evaluate/linear_source.hpp"
#include "mercer/errors.hpp"

namespace mercer {
namespace {

constexpr double flops_per_read = StoredGram::flops_per_read;

// Caching pays only above this cost, because a cached column is computed for every row, needed or
// not, and its pages must be faulted in.
constexpr double least_flops_to_cache = 3 * flops_per_read;

Index bytes_per_value(const KernelPlan& plan) {
    return plan.is_single() ? sizeof(float) : sizeof(double);
}

// A linear kernel's product takes one pass over the sparse rows and a few over a weight for each
// column of X, however many columns of K it has. Unless X is very wide, that beats a cache.
bool multiplies_by_weights(const KernelPlan& plan, Index size) {
    const PointShape shape = plan.shape();
    return shape.nonzeros && shape.dimension >= least_wide_features &&
           as_double(shape.dimension) < times(size, 500) &&
           LinearForm::suits(node_of(*plan.kernel()));
}

}  // namespace

double GramColumns::least_bytes(const KernelPlan& plan, Index size) {
    // There are two sources, one for all the rows and one for the active ones. Packing one takes a
    // copy of its points for a while.
    constexpr int vectors = 8;
    const double copy =
        plan.is_given() ? 0 : times(size, plan.shape().numbers_per_row(), sizeof(double));
    return 2 * plan.source_bytes(size) + copy + times(vectors, size, sizeof(double));
}

double GramColumns::useful_cache_bytes(const KernelPlan& plan, Index size) {
    return plan.flops_per_entry() > least_flops_to_cache && !multiplies_by_weights(plan, size)
               ? times(size, size, bytes_per_value(plan))
               : 0;
}

GramColumns::GramColumns(Team& team, const KernelPlan& plan, Points points, double cache_bytes)
    : plan_(plan),
      all_{first_indices(points.size()), plan.source(&team, std::move(points)), nullptr},
      diagonal_(all_.source->diagonal(team)),
      capacity_(static_cast<Index>(cache_bytes / times(size(), bytes_per_value(plan)))),
      memory_(capacity_ * size() * bytes_per_value(plan)),
      cache_{memory_.data(), plan.is_single() ? Precision::float32 : Precision::float64,
             capacity_,      size(),
             size(),         1},
      slots_(all_.numbers.size(), -1) {}

double GramColumns::bytes() const {
    return least_bytes(plan_, size()) + times(touched_, size(), bytes_per_value(plan_));
}

double GramColumns::flops_per_entry() const {
    return plan_.is_given() ? 2 * flops_per_read : plan_.flops_per_entry();
}

double GramColumns::flops_per_product_entry() const {
    if (multiplies_by_weights(plan_, size())) {
        constexpr double typical_columns = 200;
        return all_.source->product_flops(1) / times(2, size(), typical_columns);
    }
    const bool in_memory = plan_.is_given() || count_of(cached_) < capacity_ || capacity_ == size();
    const double cached_share = in_memory ? 1 : as_double(capacity_) / as_double(size());
    return cached_share * flops_per_read + (1 - cached_share) * flops_per_entry();
}

Points GramColumns::points_at(const Indices& numbers) const {
    return all_.source->points().subset(numbers);
}

GramColumns::Rows GramColumns::select(Team& team, Indices numbers, bool single_precision) const {
    Rows rows{std::move(numbers), nullptr, nullptr};
    if (single_precision) {
        rows.single_precision = std::make_shared<const PointSet<float>>(
            plan_.in_single_precision(team, points_at(rows.numbers)));
    } else {
        rows.source = count_of(rows.numbers) == size() ? all_.source
                                                       : all_.source->subset(rows.numbers, &team);
    }
    return rows;
}

bool GramColumns::single_precision_pays() const {
    constexpr Index least_rows = 3000;  // With fewer, products are a small part of a fit.
    return plan_.has_single_precision() && !plan_.is_single() && capacity_ == 0 &&
           size() >= least_rows;
}

void GramColumns::cache(Team& team, const Indices& cols) {
    Indices missing;
    for (const Index col : cols) {
        if (at(slots_, col) < 0 && count_of(cached_) + count_of(missing) < capacity_) {
            missing.push_back(col);
        }
    }
    if (missing.empty()) {
        return;
    }
    with_entries(cache_, [&](auto values) {
        all_.source->store_cross(team, points_at(missing), &values(count_of(cached_), 0), size());
    });
    for (const Index col : missing) {
        at(slots_, col) = count_of(cached_);
        cached_.push_back(col);
    }
    touched_ = std::max(touched_, count_of(cached_));
}

void GramColumns::store_square(Team& team, const Indices& numbers, double* out,
                               Index stride) const {
    const Index count = count_of(numbers);
    const auto slot = [&](Index i) { return at(slots_, at(numbers, i)); };
    const Indices missing = indices_where(count, [&](Index i) { return slot(i) < 0; });
    // Reading scattered entries is slow too, so it must save most of the work.
    if (times(missing.size(), missing.size()) * flops_per_entry() >
        times(count, count, flops_per_entry() - 4 * flops_per_read)) {
        square(numbers)->store_whole(team, out, stride);
        return;
    }
    Eigen::Map<Matrix, 0, Eigen::OuterStride<>> block(out, count, count, stride);
    if (!missing.empty()) {
        square(picked(numbers, missing))->store_whole(team, out, stride);
    }
    // These go from the corner to their places. The last go first, so that none is overwritten.
    for (Index j = count_of(missing) - 1; j >= 0; --j) {
        for (Index i = count_of(missing) - 1; i >= 0; --i) {
            block(at(missing, i), at(missing, j)) = block(i, j);
        }
    }
    const Indices stored = indices_where(count, [&](Index i) { return slot(i) >= 0; });
    with_entries(cache_, [&](auto values) {
        team.for_each_range(count_of(stored), count, [&](Index first, Index cols) {
            for (Index k = first; k < first + cols; ++k) {
                const Index j = at(stored, k);
                const auto* const column = &values(slot(j), 0);
                for (Index i = 0; i < count; ++i) {
                    block(i, j) = column[at(numbers, i)];
                }
            }
        });
    });
    for (const Index j : missing) {
        for (const Index i : stored) {
            block(i, j) = block(j, i);
        }
    }
}

void GramColumns::prefer(const Indices& cols) {
    if (count_of(cached_) < capacity_ || capacity_ == size()) {
        return;
    }
    Index kept = 0;
    for (const Index col : std::exchange(cached_, {})) {
        const Index slot = std::exchange(at(slots_, col), -1);
        if (std::binary_search(cols.begin(), cols.end(), col)) {
            if (slot != kept) {
                with_entries(cache_, [&](auto values) {
                    std::copy_n(&values(slot, 0), size(), &values(kept, 0));
                });
            }
            at(slots_, col) = kept++;
            cached_.push_back(col);
        }
    }
}

Vector GramColumns::multiply(Team& team, const Rows& rows, const Indices& cols,
                             const Vector& coef) {
    Vector product = Vector::Zero(count_of(rows.numbers));
    if (rows.single_precision && !cols.empty()) {
        try {
            const PointSet<float> points(rows.single_precision->program(), points_at(cols));
            return points.multiply_vector(team, *rows.single_precision, coef);
        } catch (const NumericalError&) {
            return product.setConstant(std::numeric_limits<double>::infinity());
        }
    }
    cache(team, cols);
    Indices stored;  // positions in cols
    Indices computed;
    for (Index j = 0; j < count_of(cols); ++j) {
        (at(slots_, at(cols, j)) < 0 ? computed : stored).push_back(j);
    }
    if (!computed.empty()) {
        product =
            rows.source->multiply_columns(team, points_at(picked(cols, computed)), coef(computed));
    }
    if (!stored.empty()) {
        add_rows(team, {cache_.data, cache_.precision, capacity_, size(), size(), 1},
                 picked(slots_, picked(cols, stored)), coef(stored), rows.numbers, product);
    }
    return product;
}

Vector GramColumns::multiply(Team& team, const Rows& rows, const Vector& coef) {
    const Indices cols = indices_where(coef.size(), [&](Index j) { return coef[j] != 0; });
    return multiply(team, rows, cols, coef(cols));
}

}  // namespace mercer
