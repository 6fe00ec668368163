// The symmetric matrix of a fit, as solvers see it: from a kernel, or given by the caller.
#pragma once

#include "kernels/point_set.hpp"

namespace mercer {

class GramMatrix {
  public:
    GramMatrix() = default;
    GramMatrix(const GramMatrix&) = delete;
    GramMatrix& operator=(const GramMatrix&) = delete;
    virtual ~GramMatrix() = default;

    [[nodiscard]] virtual Index size() const = 0;
    [[nodiscard]] virtual double flops_per_entry() const = 0;

    // `row` and `col` start panels. Many threads call this at once.
    virtual void store_block(Index row, Index rows, Index col, Index cols,
                             Panels<double> out) const = 0;

    // out = K v
    virtual void multiply(Team& team, const char* stage, const ConstView& v,
                          const View& out) const = 0;
};

// `points` holds x, packed. Both outlive this.
class KernelGram final : public GramMatrix {
  public:
    KernelGram(const PointSet<double>& points, const ConstView& x) : points_(points), x_(x) {}

    [[nodiscard]] Index size() const override { return x_.rows; }
    [[nodiscard]] double flops_per_entry() const override;
    void store_block(Index row, Index rows, Index col, Index cols,
                     Panels<double> out) const override;
    void multiply(Team& team, const char* stage, const ConstView& v,
                  const View& out) const override;

  private:
    const PointSet<double>& points_;
    ConstView x_;
};

class GivenGram final : public GramMatrix {
  public:
    // Throws std::invalid_argument unless the matrix is finite, square and symmetric.
    GivenGram(Team& team, const ConstView& matrix);

    [[nodiscard]] Index size() const override { return matrix_.rows; }
    [[nodiscard]] double flops_per_entry() const override;
    void store_block(Index row, Index rows, Index col, Index cols,
                     Panels<double> out) const override;
    void multiply(Team& team, const char* stage, const ConstView& v,
                  const View& out) const override;

  private:
    ConstView matrix_;
};

// K V for given kernel values K is the linear kernel between the rows of K and the columns of V.
PointSet<double> columns_as_points(const ConstView& v);
void multiply_given(Team& team, const ConstView& k, const PointSet<double>& columns,
                    const RowSink& sink);

}  // namespace mercer
