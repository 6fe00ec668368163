// How the kernel's values are obtained for points of a given dimension: from a compiled expression,
// from a precomputed ("given") matrix, or from the user's callback.
//
// A plan is made once for each fit. It knows no points; a KernelSource is a plan with its points.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "data/points.hpp"
#include "evaluate/point_set.hpp"
#include "linalg/pivoted_cholesky.hpp"

namespace mercer {

class KernelSource;

class KernelPlan : public std::enable_shared_from_this<KernelPlan> {
  public:
    KernelPlan() = default;
    KernelPlan(const KernelPlan&) = delete;
    KernelPlan& operator=(const KernelPlan&) = delete;
    virtual ~KernelPlan() = default;

    // Returns null unless the plan was compiled from an expression.
    [[nodiscard]] virtual const Kernel* kernel() const { return nullptr; }
    // Whether a point is itself a row of kernel values, against the training points.
    [[nodiscard]] virtual bool is_given() const { return false; }
    // Whether the values come from the user's code, and so belong in serial stages.
    [[nodiscard]] virtual bool calls_back() const { return false; }
    // The precision of its values.
    [[nodiscard]] virtual Precision precision() const { return Precision::float64; }
    // Whether it computes in single precision, because the caller has asked for that.
    [[nodiscard]] bool is_single() const {
        return kernel() != nullptr && precision() == Precision::float32;
    }
    [[nodiscard]] virtual PointShape shape() const = 0;
    [[nodiscard]] Index dimension() const { return shape().dimension; }
    [[nodiscard]] virtual double flops_per_entry() const = 0;
    // The numbers that a source keeps for each point, and the bytes of a source with `points`
    // points.
    [[nodiscard]] virtual Index packed_width() const { return 0; }
    [[nodiscard]] virtual double source_bytes(Index /*points*/) const { return 0; }

    // These throw std::invalid_argument unless the kernel is defined on the points.
    virtual void check(const Points& points, const char* name) const = 0;
    virtual void check_training(Team& /*team*/, const Points& x) const { check(x, "X"); }

    // Within one task: stores k(X, Z) for a few rows x.
    virtual void store(Team& team, const Points& x, const Points& z, Layout<double> out) const = 0;

    // k(x, x) for each point.
    [[nodiscard]] virtual Vector diagonal(Team& team, const Points& x) const = 0;

    // The entries of k(X, X), for pivoting among more points than a source could hold.
    [[nodiscard]] virtual MatrixEntries entries(Team& team, const Points& x) const;

    // With a team, many points are packed in parallel.
    [[nodiscard]] virtual std::shared_ptr<KernelSource> source(Team* team, Points points) const;

    // These return the same kernel in a precision, or compiled for the form of some points. A plan
    // that has no such choice returns itself.
    [[nodiscard]] std::shared_ptr<const KernelPlan> in(Precision wanted) const;
    [[nodiscard]] std::shared_ptr<const KernelPlan> suited_to(const Points& points) const;

    // A faster and less accurate copy of a source, for solvers that measure and correct its error.
    [[nodiscard]] virtual bool has_single_precision() const { return false; }
    [[nodiscard]] PointSet<float> in_single_precision(Team& team, const Points& points) const;

    // Returns the Stage for work on `pairs` pairs, with `more_flops` for each beyond the kernel's
    // own.
    [[nodiscard]] Stage stage(const char* name, double pairs, double more_flops) const {
        return Stage{name, pairs * (flops_per_entry() + more_flops)}.serial_if(calls_back());
    }
};

using Plan = std::shared_ptr<const KernelPlan>;

// Throws std::invalid_argument if the kernel does not suit that dimension.
Plan compiled_plan(const Kernel& kernel, const PointShape& shape);

// Returns the plan of a precomputed matrix with a column for each of `columns` training points.
Plan given_plan(Index columns, Precision precision = Precision::float64);

// A plan for the rows of the caller's tables, where function(x, z, deliver) hands k(X, Z) to
// `deliver`.
using PairFunction = std::function<void(const Points& x, const Points& z, const detail::Deliver&)>;
Plan called_back_plan(PairFunction function, Index dimension, Precision precision);

// Writes value(i, j) into a block.
template <class Value>
void store_entries(Index rows, Index cols, Layout<double> out, Value value) {
    const Index width = lanes<double>();
    for (Index i = 0; i < rows; ++i) {
        double* panel = out.data + i * out.row_stride;
        for (Index left = 0; left < cols; left += width, panel += out.panel_stride) {
            for (Index lane = 0; lane < std::min(width, cols - left); ++lane) {
                panel[lane] = value(i, left + lane);
            }
        }
    }
}

}  // namespace mercer
