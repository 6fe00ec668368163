// Kernel values that the caller has computed: a precomputed matrix.
#include "evaluate/given_source.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/checks.hpp"

namespace mercer {
namespace {

// Copying an entry from memory takes as long as this many flops of the packed product.
constexpr double flops_per_given_entry = 70;

// The tolerance admits float32 rounding, but not a matrix that is really asymmetric.
template <class Entries>
void require_symmetric_rows(Entries k, Index top, Index bottom, double scale) {
    const Index side = bottom - top;
    for (Index left = 0; left < bottom; left += side) {
        for (Index i = top; i < bottom; ++i) {
            for (Index j = left; j < std::min(i, left + side); ++j) {
                if (std::abs(k(i, j) - k(j, i)) >
                    1e-4 * std::max<double>(scale, std::abs(k(i, j)))) {
                    throw std::invalid_argument(
                        text("the kernel matrix must be symmetric, but entry (", i, ", ", j,
                             ") is ", k(i, j), " and entry (", j, ", ", i, ") is ", k(j, i)));
                }
            }
        }
    }
}

// Where rounding has made the two triangles differ, the lower one is used.
class GivenSource final : public KernelSource {
  public:
    using KernelSource::KernelSource;

    void store_block(Team& /*team*/, Index row, Index rows, Index col, Index cols,
                     Panels<double> out) const override {
        const Points& z = points();
        if (!z.is_subset() && size() == z.storage().rows) {
            pack(subview(z.storage(), row, col, rows, cols), out);
        } else {
            with_entries(z.storage(), [&](auto matrix) {
                for_each_entry(out, rows, cols, [&](double& value, Index i, Index j) {
                    value = matrix(z.number(row + i), z.number(col + j));
                });
            });
        }
        if (row == col) {
            mirror_lower(out, rows);
        }
    }

    void store_whole(Team& team, double* out, Index stride) const override {
        const Points rows = Points(along_memory()).subset(points().numbers());
        store_cross(team, rows, out, stride);
    }

    Vector multiply_columns(Team& team, const Points& x, const Vector& v) const override {
        Vector product = Vector::Zero(size());
        add_rows(team, along_memory(), x.numbers(), v, points().numbers(), product);
        return product;
    }

  private:
    // The matrix is symmetric, so a column-major one can be read as its transpose.
    [[nodiscard]] ConstView along_memory() const {
        const ConstView& k = points().storage();
        return std::abs(k.col_stride) > std::abs(k.row_stride) ? k.transposed() : k;
    }
};

// A point is a row of the matrix. As a member of Z, it stands for the column with the same number.
class GivenPlan final : public KernelPlan {
  public:
    GivenPlan(Index columns, Precision digits) : columns_(columns), precision_(digits) {}

    bool is_given() const override { return true; }
    Precision precision() const override { return precision_; }
    PointShape shape() const override { return columns_; }
    double flops_per_entry() const override { return flops_per_given_entry; }

    void check(const Points& points, const char* name) const override {
        require_points(points.storage(), columns_, name);
    }

    void check_training(Team& team, const Points& x) const override {
        const ConstView& matrix = x.storage();
        const Index n = matrix.rows;
        require_data(matrix, "the kernel matrix");
        require(matrix.cols == n, "a precomputed kernel matrix must be square, but its shape is (",
                n, ", ", matrix.cols, ")");
        const double scale = diagonal(team, Points(matrix)).cwiseAbs().maxCoeff();
        constexpr Index side = 32;
        team.for_each(stage("checking", times(n, n), 0), ceil_div(n, side), [&](Index task) {
            with_entries(matrix, [&](auto values) {
                require_symmetric_rows(values, task * side, std::min(n, (task + 1) * side), scale);
            });
        });
    }

    void store(Team& /*team*/, const Points& x, const Points& z,
               Layout<double> out) const override {
        with_entries(x.storage(), [&](auto matrix) {
            store_entries(x.size(), z.size(), out,
                          [&](Index i, Index j) { return matrix(x.number(i), z.number(j)); });
        });
    }

    Vector diagonal(Team& /*team*/, const Points& x) const override {
        return Vector::NullaryExpr(
            x.size(), [&](Index i) { return entry(x.storage(), x.number(i), x.number(i)); });
    }

    MatrixEntries entries(Team& team, const Points& x) const override {
        MatrixEntries scattered = KernelPlan::entries(team, x);
        scattered.flops_per_entry *= 4;  // Each entry costs a cache line.
        return scattered;
    }

    std::shared_ptr<KernelSource> source(Team* /*team*/, Points points) const override {
        return std::make_shared<GivenSource>(shared_from_this(), std::move(points));
    }

  private:
    Index columns_;
    Precision precision_;
};

}  // namespace

Plan given_plan(Index columns, Precision precision) {
    return std::make_shared<const GivenPlan>(columns, precision);
}

void add_rows(Team& team, const ConstView& matrix, const Indices& lines, const Vector& coef,
              const Indices& positions, Vector& out) {
    constexpr Index task_rows = 1024;
    constexpr Index together = 4;
    const Index* const line = lines.data();
    const Index* const position = positions.data();
    const Index count = count_of(lines);
    const auto add = [&](auto entries, Index top, Index bottom) {
        Index j = 0;
        for (; j + together <= count; j += together) {
            const Eigen::Vector4d c = coef.segment<together>(j);
            for (Index r = top; r < bottom; ++r) {
                const auto at = [&](Index k) { return c[k] * entries(line[j + k], position[r]); };
                out[r] += (at(0) + at(1)) + (at(2) + at(3));
            }
        }
        for (; j < count; ++j) {
            for (Index r = top; r < bottom; ++r) {
                out[r] += coef[j] * entries(line[j], position[r]);
            }
        }
    };
    team.for_each({"kernel product", times(count, out.size(), StoredGram::flops_per_read)},
                  ceil_div(out.size(), task_rows), [&](Index task) {
                      const Index top = task * task_rows;
                      with_entries(matrix, [&](auto entries) {
                          add(entries, top, std::min(out.size(), top + task_rows));
                      });
                  });
}

void multiply_given(Team& team, const ConstView& k, const Matrix& v, const RowSink& sink) {
    if (k.rows == 0 || k.cols != v.rows()) {
        require_points(k, v.rows(), "X");
    }
    const bool as_it_lies = k.precision == Precision::float64 && k.col_stride == 1;
    // A block stays in cache, and more rows repay reading many columns of V.
    constexpr Index width = 1024;
    const Index height = std::clamp<Index>(round_up(v.cols(), 16), 16, 64);
    const Stage stage{"predicting",
                      times(k.rows, k.cols, flops_per_given_entry + times(3, v.cols()))};
    team.for_each(stage, ceil_div(k.rows, height), [&](Index task) {
        const Index top = task * height;
        const Index rows = std::min(height, k.rows - top);
        Scratch<> product(rows, v.cols());
        for (Index left = 0; left < k.cols; left += width) {
            const ConstView block = subview(k, top, left, rows, std::min(width, k.cols - left));
            if (!all_finite(block)) {
                // This reports the first bad entry, whichever task gets here.
                require_data(k, "X");
            }
            const Matrix copy = as_it_lies ? Matrix() : to_matrix(block.transposed());
            const Layout<const double> entries =
                as_it_lies ? row_major(static_cast<const double*>(block.data), block.row_stride)
                           : row_major(copy.data(), block.cols);
            microkernels<double>().multiply(rows, block.cols, entries, v.cols(), read(v, left),
                                            {product.data(), rows}, nullptr);
        }
        sink.write(top, view(product));
    });
}

}  // namespace mercer
