// A Gram matrix that the dual solver reads a few columns at a time, on a changing set of rows.
#pragma once

#include <memory>

#include "evaluate/source.hpp"

namespace mercer {

// Cheap kernels are computed each time, which is faster than reading them from memory. Costly
// ones keep whole columns in a cache.
class GramColumns {
  public:
    // Some of the rows, ready to be multiplied.
    struct Rows {
        Indices numbers;  // increasing
        Source source;    // Exactly one of these two pointers is set.
        std::shared_ptr<const PointSet<float>> single_precision;
    };

    // The bytes that it needs for `size` rows, and those that its cache could use besides.
    static double least_bytes(const KernelPlan& plan, Index size);
    static double useful_cache_bytes(const KernelPlan& plan, Index size);

    // The points have been checked already.
    GramColumns(Team& team, const KernelPlan& plan, Points points, double cache_bytes);

    [[nodiscard]] Index size() const { return count_of(all_.numbers); }
    [[nodiscard]] const Vector& diagonal() const { return diagonal_; }
    [[nodiscard]] double bytes() const;

    // The cost of computing an entry, and of using one in a product, where it may be cached.
    [[nodiscard]] double flops_per_entry() const;
    [[nodiscard]] double flops_per_product_entry() const;

    [[nodiscard]] const Rows& all() const { return all_; }
    [[nodiscard]] Rows select(Team& team, Indices numbers, bool single_precision = false) const;

    // Whether select() can give rows in single precision, and they would be faster. Their products'
    // errors are unknown, and the products may not even be finite.
    [[nodiscard]] bool single_precision_pays() const;

    // K(rows, cols) times `coef`, which has an entry for each of `cols`.
    [[nodiscard]] Vector multiply(Team& team, const Rows& rows, const Indices& cols,
                                  const Vector& coef);

    // K(rows, :) times `coef`, which has an entry for every column. Zeros cost nothing.
    [[nodiscard]] Vector multiply(Team& team, const Rows& rows, const Vector& coef);

    // K(numbers, numbers).
    [[nodiscard]] Source square(const Indices& numbers) const {
        return all_.source->subset(numbers);
    }

    // Stores that matrix, and computes only the entries that are in no cached column.
    void store_square(Team& team, const Indices& numbers, double* out, Index stride) const;

    // If the cache is full, this evicts every column that is not in `cols`, which must be sorted.
    void prefer(const Indices& cols);

  private:
    [[nodiscard]] Points points_at(const Indices& numbers) const;
    void cache(Team& team, const Indices& cols);

    const KernelPlan& plan_;
    Rows all_;
    Vector diagonal_;
    Index capacity_;     // in columns
    Index touched_ = 0;  // the most slots that were ever in use
    Buffer<std::byte> memory_;
    View cache_;      // It has a row for each slot, of floats if the plan is single.
    Indices cached_;  // the column in each slot
    Indices slots_;   // the slot of each column, or -1
};

}  // namespace mercer
