// What a FeatureMap holds, and the blocks of features that every user of one streams.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include "evaluate/expansion_gradient.hpp"
#include "evaluate/source.hpp"
#include "linalg/cholesky.hpp"
#include "mercer/features.hpp"

namespace mercer {

// Writes the raw features of a few rows, row-major. It runs within one task.
template <class T>
using StoreFeatures = std::function<void(Team&, const Points& x, T* out, Index stride)>;

// Where there is a factor L, the features are "whitened": they are L^-1 times the raw ones.
struct detail::FeatureState {
    enum class Kind : std::uint8_t { nystrom, random, exact };

    FeatureState(Kind of_kind, Plan of_kernel) : kind(of_kind), plan(std::move(of_kernel)) {}

    Kind kind;
    Plan plan;
    FeatureOptions options;  // the options that it was made with
    Index width = 0;         // of the raw features
    Index n_components = 0;  // any further columns are zero
    Index rank = 0;
    double flops_per_entry = 0;  // in double
    double bytes = 0;            // apart from the factor

    // Unless the plan is single, the single-precision function is used only by solvers that test
    // its error and correct it. If the plan is single, both give the same values, and `reference`
    // computes in double.
    std::tuple<StoreFeatures<double>, StoreFeatures<float>> store;
    StoreFeatures<double> reference;

    // Within one task: as add_expansion_gradient, for the features times some weights. It is set
    // for random and exact maps only.
    std::function<void(const ConstView& x, const Matrix& weights, Targets, double* out)>
        add_gradient;

    // These are set for Nystrom maps only.
    std::optional<Triangle<double>> factor;
    Points centers;
    Indices center_indices;
    Indices kept;          // positions in `centers`, in the order of the raw features
    Vector kept_diagonal;  // k(c, c) for each kept centre

    // The kept centres span all of the kernel's features, so the approximation is exact.
    bool spans_kernel = false;

    // A centre is dropped if the kept ones reproduce it to within this fraction of k(c, c). It is
    // zero if dropping centres lost nothing.
    double dropped_share = 0;

    // Raw Nystrom features whose centres are a sample of the dropped ones. It is null unless
    // dropped_share is positive and the dropped centres are known.
    std::shared_ptr<const FeatureState> dropped;

    // Whether k(x, x) can exceed its Nystrom approximation. Where it cannot, computing the
    // difference would give nothing but rounding error.
    [[nodiscard]] bool leaves_unexplained() const { return factor && !spans_kernel; }

    [[nodiscard]] Points kept_centers() const { return centers.subset(kept).gathered(); }
    // Where each kept centre came from: its row in X, or among the centres that were given.
    [[nodiscard]] Indices kept_rows() const {
        return center_indices.empty() ? kept : picked(center_indices, kept);
    }

    [[nodiscard]] const Triangle<double>* factor_or_null() const {
        return factor ? &*factor : nullptr;
    }

    [[nodiscard]] Stage stage(const char* name, Index rows, double more_flops_per_entry) const {
        const Stage parallel{name, times(rows, width, flops_per_entry + more_flops_per_entry)};
        return parallel.serial_if(plan->calls_back());
    }
};

using detail::FeatureState;

const FeatureState& state_of(const FeatureMap& features);
FeatureMap share(FeatureState features);

// An odd multiple of a cache line spreads the rows over the cache.
constexpr Index feature_stride(Index cols) { return (ceil_div(cols, 16) | 1) * 16; }

// Raw features for a few rows at a time: so few that they stay in cache while they are used.
template <class T>
class FeatureBlock {
  public:
    static Index most_rows(const FeatureState& features, Index targets = 1) {
        if (features.plan->calls_back()) {
            return 192;
        }
        // Wide or sparse points and many targets need more rows, to repay reading the centres or
        // coefficients.
        const Index cached = (Index{1} << 17) / (features.width * Index{sizeof(T)});
        const Index wanted = std::max({cached, features.plan->packed_width() / 2, targets});
        return std::clamp<Index>(round_up(wanted, 16), features.plan->shape().nonzeros ? 64 : 16,
                                 192);
    }

    // With `constant`, each row ends with one more feature, which is 1.
    FeatureBlock(const FeatureState& features, Index rows, bool constant)
        : features_(features),
          cols_(features.width + (constant ? 1 : 0)),
          stride_(feature_stride(cols_)),
          buffer_(rows * stride_) {
        for (Index i = 0; constant && i < rows; ++i) {
            row(i)[features.width] = 1;
        }
    }

    void compute(Team& team, const Points& x) {
        team.checkpoint();
        std::get<StoreFeatures<T>>(features_.store)(team, x, buffer_.data(), stride_);
    }

    [[nodiscard]] Index cols() const { return cols_; }
    [[nodiscard]] Index stride() const { return stride_; }
    [[nodiscard]] T* row(Index i) const { return buffer_.data() + i * stride_; }
    [[nodiscard]] Layout<const T> read(Index i = 0) const {
        return row_major<const T>(row(i), stride_);
    }

  private:
    const FeatureState& features_;
    Index cols_;
    Index stride_;
    Buffer<T> buffer_;
};

// The bytes of all the copies of the centres that a Nystrom map, and a model made from it, hold at
// once.
inline double nystrom_bytes(const KernelPlan& plan, Index centers) {
    return 3 * plan.source_bytes(centers) +
           (plan.kernel() == nullptr
                ? 0
                : times(3, centers, plan.shape().numbers_per_row(), sizeof(double)));
}

// Solves with the features' factor, if they have one.
Matrix whiten(Team& team, const FeatureState& features, Inverse inverse, Matrix columns);

// Hands the raw features of X, times `coef`, to `sink`. No row depends on the other rows.
void multiply_features(Team& team, const FeatureState& features, const Points& x,
                       const Matrix& coef, const RowSink& sink);

// As add_expansion_gradient, for the raw features of X times `coef`.
void add_feature_gradient(Team& team, const FeatureState& features, const Matrix& coef,
                          Targets targets, const Points& x, double* out);

// This overload is faster, and is for more than simd::most_fused_targets columns.
void multiply_features(Team& team, const FeatureState& features, const Points& x,
                       const PackedColumns<double>& coef, const RowSink& sink);

}  // namespace mercer
