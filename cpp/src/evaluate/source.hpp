// The one way that kernel values reach a solver: a kernel together with the points Z.
//
// As a GramMatrix it is k(Z, Z). It also pairs other points X with Z. This base class does
// everything through KernelPlan::store, and a compiled or a given kernel overrides what it can do
// faster.
#pragma once

#include <memory>
#include <utility>

#include "evaluate/gram_matrix.hpp"
#include "evaluate/plan.hpp"

namespace mercer {

class KernelSource : public GramMatrix {
  public:
    KernelSource(Plan plan, Points points) : plan_(std::move(plan)), points_(std::move(points)) {}

    [[nodiscard]] const Plan& plan() const { return plan_; }
    [[nodiscard]] const Points& points() const { return points_; }

    // Copies the points, so that this can outlive the caller's data.
    void own_points(Team& team) { points_ = points_.owned(team); }

    [[nodiscard]] std::shared_ptr<KernelSource> subset(const Indices& positions,
                                                       Team* team = nullptr) const {
        return plan_->source(team, points_.subset(positions));
    }

    [[nodiscard]] Index size() const final { return points_.size(); }
    [[nodiscard]] double flops_per_entry() const final { return plan_->flops_per_entry(); }
    [[nodiscard]] bool calls_back() const final { return plan_->calls_back(); }
    [[nodiscard]] bool is_single() const final { return plan_->is_single(); }
    [[nodiscard]] Vector diagonal(Team& team) const { return plan_->diagonal(team, points_); }
    [[nodiscard]] MatrixEntries entries(Team& team) const final {
        return plan_->entries(team, points_);
    }
    using GramMatrix::store_block;
    void store_block(Team& team, Index row, Index rows, Index col, Index cols,
                     Panels<double> out) const override;

    // Within one task: these store k(X, Z) for a few rows, in either layout.
    virtual void store_rows(Team& team, const Points& x, Layout<double> out) const;
    virtual void store_rows(Team& team, const Points& x, Layout<float> out) const;
    virtual void store_rows(Team& team, const Points& x, Panels<double> out) const;

    // These store k(X, Z) and k(Z, Z), row-major.
    virtual void store_cross(Team& team, const Points& x, double* out, Index stride) const;
    virtual void store_cross(Team& team, const Points& x, float* out, Index stride) const;
    virtual void store_whole(Team& team, double* out, Index stride) const;

    // k(Z, X)
    [[nodiscard]] Matrix against(Team& team, const Points& x) const;

    [[nodiscard]] virtual Coefficients packed_columns(const Matrix& v) const {
        return PackedColumns<double>(view(v));
    }

    // Hands k(X, Z) V to `sink`, for a V from packed_columns. No row depends on the other rows.
    virtual void multiply_rows(Team& team, const char* stage, const Points& x,
                               const Coefficients& v, const RowSink& sink) const;

    // k(Z, X) v, where X is some of the training points.
    [[nodiscard]] virtual Vector multiply_columns(Team& team, const Points& x,
                                                  const Vector& v) const;

  private:
    Plan plan_;
    Points points_;
};

using Source = std::shared_ptr<const KernelSource>;

}  // namespace mercer
