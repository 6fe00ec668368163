#include "evaluate/sparse_term.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "data/sparse_rows.hpp"
#include "evaluate/program.hpp"

namespace mercer {
namespace {

using simd::Metric;

struct Weights {
    double operator()(Index column) const { return each == nullptr ? 1 : each[column]; }

    const double* each;
};

template <class T>
Weights weights_of(const SparseTerm<T>& term) {
    return {term.weights ? term.weights->data() : nullptr};
}

bool is_angle(Metric metric) { return metric == Metric::arc_step || metric == Metric::arc_ramp; }

template <class T>
Index entry_count(const Slice<T>& points, Index i) {
    const std::int32_t* const start = points.sparse->storage().starts + points.row(i);
    return start[1] - start[0];
}

// A few rows as a dense table. A hash table with linear probing gives each column's line. Most
// columns that are asked for are absent, and a bit for each finer hash turns those away.
template <class T>
class ScatteredRows {
  public:
    ScatteredRows(const Slice<T>& rows, Index entries, Weights weights)
        : width_(round_up(rows.count, lanes<T>())),
          most_lines_(std::min(entries, rows.sparse->dimension())),
          bits_(std::min(std::ilogb(as_double(most_lines_ + 1)) + 2, 32 - finer_bits)),
          buckets_(Index{1} << bits_),
          marks_(Index{1} << bits_),
          lines_((most_lines_ + 1) * width_),
          weights_(weights) {
        std::fill_n(buckets_.data(), Index{1} << bits_, Bucket{-1, 0});
        std::fill_n(marks_.data(), Index{1} << bits_, 0);
        std::fill_n(lines_.data(), width_, T(0));
        std::int32_t used = 1;
        for (Index i = 0; i < rows.count; ++i) {
            for_each_nonzero(rows.sparse->storage(), rows.row(i), [&](Index column, double value) {
                const auto key = static_cast<std::int32_t>(column);
                Bucket& bucket = find(key);
                if (bucket.column < 0) {
                    bucket = {key, used++};
                    marks_[hash(key) >> finer_bits] |= 1U << (hash(key) % 32);
                    std::fill_n(&lines_[bucket.line * width_], width_, T(0));
                }
                lines_[bucket.line * width_ + i] = static_cast<T>(value * weights(column));
            });
        }
    }

    // Stores the products of these rows with another. `lines` and `values` are working space.
    void multiply(const ConstView& matrix, Index row, bool manhattan, std::int32_t* lines,
                  T* values, T* out) const {
        Index count = 0;
        with_values(matrix, [&](const auto* entries) {
            for (Index first = matrix.starts[row], end = matrix.starts[row + 1]; first < end;
                 first += 64) {
                const std::int32_t* const columns = matrix.columns + first;
                for (std::uint64_t left = marked(columns, std::min<Index>(64, end - first));
                     left != 0; left &= left - 1) {
                    const int e = __builtin_ctzll(left);
                    lines[count] = find(columns[e]).line;
                    values[count++] = static_cast<T>(entries[first + e] * weights_(columns[e]));
                }
            }
        });
        kernels_.sparse_product({count, lines, values}, {lines_.data(), width_, kernels_.lanes},
                                vectors_, manhattan, out);
    }

  private:
    static constexpr int finer_bits = 5;  // They choose a bit in a bucket's marks.

    // An empty bucket has the column -1, and line 0, which is all zeros.
    struct Bucket {
        std::int32_t column;
        std::int32_t line;
    };

    // This is Fibonacci hashing.
    [[nodiscard]] std::uint32_t hash(std::int32_t column) const {
        return static_cast<std::uint32_t>(column) * 2654435769U >> shift_;
    }

    // Returns a bit for each column. Those cannot be predicted, so they take no branch.
    [[nodiscard]] std::uint64_t marked(const std::int32_t* columns, Index count) const {
        std::uint64_t bits = 0;
        for (Index e = count - 1; e >= 0; --e) {
            const std::uint32_t fine = hash(columns[e]);
            bits = 2 * bits + ((marks_[fine >> finer_bits] >> (fine % 32)) & 1U);
        }
        return bits;
    }

    [[nodiscard]] Bucket& find(std::int32_t column) const {
        std::uint32_t place = hash(column) >> finer_bits;
        // The exclusive or is positive only for another column.
        while ((buckets_[place].column ^ column) > 0) {
            place = (place + 1) & ((1U << bits_) - 1);
        }
        return buckets_[place];
    }

    const simd::Microkernels<T>& kernels_ = microkernels<T>();
    Index width_;
    Index vectors_ = width_ / kernels_.lanes;
    Index most_lines_;
    Index bits_;
    Index shift_ = 32 - finer_bits - bits_;
    Buffer<Bucket> buckets_;
    Buffer<std::uint32_t> marks_;
    Buffer<T> lines_;
    Weights weights_;
};

// Stores the products of `few` with `many`, as a row for each of `few` if `by_few` and else as a
// row for each of `many`.
template <class T>
void store_products(const SparseTerm<T>& term, const Slice<T>& few, const Slice<T>& many,
                    bool by_few, Layout<T> out) {
    constexpr Index cached_lines = 8192;
    constexpr Index together = 32;  // So many of `many` are transposed at once.
    const Index tallest = std::min<Index>(simd::sparse_vectors * lanes<T>(), 256 / sizeof(T));
    Index longest = 0;
    for (Index j = 0; j < many.count; ++j) {
        longest = std::max(longest, entry_count(many, j));
    }
    const Buffer<std::int32_t> lines(longest);
    const Buffer<T> values(longest);
    const Buffer<T> sums(together * tallest);
    for (Index top = 0, rows = 0; top < few.count; top += rows) {
        // Long rows go a vector at a time, which bounds the table.
        Index entries = 0;
        for (rows = 0; rows < std::min(tallest, few.count - top); ++rows) {
            if (rows % lanes<T>() == 0 &&
                std::min(entries, few.sparse->dimension()) > cached_lines) {
                break;
            }
            entries += entry_count(few, top + rows);
        }
        const ScatteredRows<T> table(few.part(top, rows), entries, weights_of(term));
        for (Index left = 0; left < many.count; left += together) {
            const Index count = std::min(together, many.count - left);
            for (Index j = 0; j < count; ++j) {
                table.multiply(many.sparse->storage(), many.row(left + j),
                               term.metric == Metric::manhattan, lines.data(), values.data(),
                               by_few ? &sums[j * tallest] : from(out, left + j, top).data);
            }
            if (by_few) {
                microkernels<T>().transpose(count, rows, row_major<const T>(sums.data(), tallest),
                                            from(out, top, left));
            }
        }
    }
}

// The distance between a x_i and b z_j from their differences; squared, unless it is Manhattan's.
template <class T>
double distance_between(const SparseTerm<T>& term, const Slice<T>& x, Index i, double a,
                        const Slice<T>& z, Index j, double b) {
    const Weights weights = weights_of(term);
    double sum = 0;
    for_each_in_either(x.sparse->storage(), x.row(i), z.sparse->storage(), z.row(j),
                       [&](Index column, double left, double right) {
                           const double step = (a * left - b * right) * weights(column);
                           sum += term.metric == Metric::manhattan ? std::abs(step) : step * step;
                       });
    return sum;
}

template <class T>
double arc_cosine(const SparseTerm<T>& term, const Slice<T>& x, Index i, double x_norm,
                  const Slice<T>& z, Index j, double z_norm, double product) {
    if (x_norm == 0 || z_norm == 0) {
        return 0;
    }
    const double size = x_norm * z_norm;
    double cosine = product / size;
    double apart = 2 - 2 * cosine;
    double together = 2 + 2 * cosine;
    const bool accurate = std::abs(cosine) < 0.95 && size > 1e-30 && size < 1e30;
    if (!accurate) {
        apart = distance_between(term, x, i, 1 / x_norm, z, j, 1 / z_norm);
        together = distance_between(term, x, i, 1 / x_norm, z, j, -1 / z_norm);
        cosine = (together - apart) / 4;
    }
    const double rest = 2 * std::atan2(std::sqrt(together), std::sqrt(apart));  // pi less the angle
    return term.metric == Metric::arc_step
               ? rest / pi
               : std::max(rest * cosine + std::sqrt(apart * together) / 2, 0.0) / pi * size;
}

}  // namespace

template <class T>
void SparseTerm<T>::embed(const Points& points, Panels<T> out) const {
    const Weights weight = weights_of(*this);
    for_each_entry(from(out, 0, norm), points.size(), 1, [&](T& feature, Index i, Index) {
        const auto fold = [&](auto add) {
            double sum = 0;
            for_each_nonzero(points.storage(), points.number(i), [&](Index column, double value) {
                sum = add(sum, std::abs(value * weight(column)));
            });
            return sum;
        };
        if (is_angle(metric)) {
            feature = static_cast<T>(fold([](double sum, double v) { return std::hypot(sum, v); }));
            if (std::isinf(feature)) {  // Every angle would come out as a right one.
                throw_kernel_overflow();
            }
        } else {
            const bool plain = metric == Metric::manhattan;
            feature = static_cast<T>(
                fold([=](double sum, double v) { return sum + (plain ? v : v * v); }));
        }
    });
}

template <class T>
void SparseTerm<T>::measure(const Slice<T>& x, const Slice<T>& z, T* out, Index stride) const {
    if (x.count < z.count) {
        store_products(*this, x, z, true, row_major(out, stride));
    } else {
        store_products(*this, z, x, false, row_major(out, stride));
    }
    const Buffer<T> z_norms(z.count);
    for_each_entry(from(z.panels, 0, norm), z.count, 1,
                   [&](T value, Index j, Index) { z_norms[j] = value; });
    const auto rate = static_cast<T>(scale * simd::cancellation_rate);
    const auto fewest = static_cast<T>(simd::least_cancellation<T>);
    const auto most = static_cast<T>(simd::most_cancellation);
    for (Index i = 0; i < x.count; ++i, out += stride) {
        std::fill(out + z.count, out + stride, T(0));
        const T own = *from(x.panels, i, norm).data;
        for (Index j = 0; is_angle(metric) && j < z.count; ++j) {
            out[j] = static_cast<T>(arc_cosine(*this, x, i, own, z, j, z_norms[j], out[j]));
        }
        if (is_angle(metric) || metric == Metric::dot) {
            continue;
        }
        const T* const others = z_norms.data();
        for (Index j = 0, count = z.count; j < count; ++j) {
            const T norms = own + others[j];
            out[j] = norms - 2 * out[j];
            // The first test clears nearly every pair. Neither clears a NaN.
            if (!(out[j] > norms * most) &&
                !(out[j] - norms * std::min(std::max(norms * rate, fewest), most) >= 0)) {
                out[j] = static_cast<T>(distance_between(*this, x, i, 1, z, j, 1));
            }
        }
    }
}

template struct SparseTerm<float>;
template struct SparseTerm<double>;

}  // namespace mercer
