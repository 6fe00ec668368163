#include "features/drawn_features.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "evaluate/program.hpp"
#include "kernels/callbacks.hpp"

namespace mercer {
namespace {

template <class T>
PanelMatrix<T> pack_columns(Team& team, const Matrix& columns) {
    return {team, columns.cols(), columns.rows(), simd::spare_panels,
            [&](Index first, Index count, Panels<T> out) {
                pack(rows_of(view(columns).transposed(), first, count), out);
            }};
}

template <class T>
void activate(Activation activation, Eigen::Map<MatrixOf<T>> values) {
    if (activation == Activation::step) {
        values = (values.array() > 0).template cast<T>();
    } else if (activation == Activation::relu) {
        values = values.cwiseMax(T(0));
    }
}

// The products of some rows, each followed by a 1, with directions.
template <class T>
class Projections {
  public:
    explicit Projections(const ConstView& x)
        : x_(x), points_(x.rows, x.is_sparse() ? 0 : x.cols + 1) {
        if (!x.is_sparse()) {
            pack(x, points_.write());
            for_each_entry(points_.write(0, x.cols), x.rows, 1,
                           [](T& one, Index, Index) { one = 1; });
            return;
        }
        starts_ = Buffer<Index>(x.rows + 1);
        columns_ = Buffer<std::int32_t>(x.starts[x.rows] - x.starts[0] + x.rows);
        values_ = Buffer<T>(x.starts[x.rows] - x.starts[0] + x.rows);
        Index next = starts_[0] = 0;
        const auto append = [&](Index column, double value) {
            columns_[next] = static_cast<std::int32_t>(column);
            values_[next++] = static_cast<T>(value);
        };
        for (Index i = 0; i < x.rows; ++i) {
            for_each_nonzero(x, i, append);
            append(x.cols, 1);
            starts_[i + 1] = next;
        }
    }

    // Calls store(block, its first direction) on blocks that cover `count` directions. Returns
    // whether every call did.
    template <class Store>
    bool for_each_block(const PanelMatrix<T>& directions, Index count, Store store) const {
        simd::Step<T> dot{};
        dot.metric = simd::Metric::dot;
        dot.features = x_.cols + 1;
        simd::KernelBlock<T> block{&dot, 1, points_.read(), x_.rows, directions.read(), count};
        if (!x_.is_sparse() && x_.cols < least_wide_features) {
            return store(block, Index{0});
        }
        // Sparse rows read few directions at a time, so that their common columns stay in cache.
        const Index width = x_.is_sparse() ? simd::tile_vectors * lanes<T>() : 384;
        const Buffer<T> products(x_.rows * width);
        bool stored = true;
        for (Index first = 0; first < count; first += width) {
            block.z = directions.read(first);
            block.cols = std::min(width, count - first);
            dot.values = products.data();
            dot.values_stride = Program<T>::stride_for(block.cols);
            multiply(block, products.data());
            stored &= store(block, first);
        }
        return stored;
    }

  private:
    void multiply(const simd::KernelBlock<T>& block, T* out) const {
        const auto& kernels = microkernels<T>();
        const Index stride = block.steps->values_stride;
        if (!x_.is_sparse()) {
            kernels.wide_metric(*block.steps, {0, -1, -1}, block, out, stride);
            return;
        }
        for (Index i = 0; i < x_.rows; ++i) {
            const Index start = starts_[i];
            kernels.sparse_product({starts_[i + 1] - start, &columns_[start], &values_[start]},
                                   transpose_of(block.z), stride / kernels.lanes, false,
                                   out + i * stride);
        }
    }

    ConstView x_;
    PanelMatrix<T> points_;  // Dense rows are kept here, and sparse ones in the rest.
    Buffer<Index> starts_;
    Buffer<std::int32_t> columns_;
    Buffer<T> values_;
};

Matrix slopes_of(Activation activation, const Matrix& projections) {
    if (activation == Activation::relu) {
        return (1 + projections.array().sign()) / 2;
    }
    return Matrix::Constant(projections.rows(), projections.cols(),
                            activation == Activation::step ? 0 : 1);
}

// Returns each draw's waves times their weights, and the derivative of that by its angle. Both have
// a row for each draw, and a column for each target of each point. `waves` has a column for each
// point, and `per_draw` rows for each draw: a cosine and a sine, or else a constant.
std::pair<Matrix, Matrix> weigh_waves(const Matrix& waves, Index per_draw, const Matrix& weights,
                                      Targets targets) {
    const Index count = targets_per_point(weights, targets);
    Matrix sums = Matrix::Zero(waves.rows() / per_draw, waves.cols() * count);
    Matrix slopes = sums;
    for (Index c = 0; c < sums.cols(); ++c) {
        const auto own = weights.col(targets == Targets::own ? c : c % count);
        const auto values = waves.col(c / count);
        for (Index j = 0; j < own.size(); ++j) {
            sums(j / per_draw, c) += own[j] * values[j];
            if (per_draw == 2) {
                slopes(j / 2, c) += own[j] * (j % 2 == 0 ? -values[j + 1] : values[j - 1]);
            }
        }
    }
    return {sums, slopes / sampler::quarter_turns_per_radian};
}

}  // namespace

template <class T>
DrawnFeatures<T>::DrawnFeatures(Team& team, const Draws& draws)
    : width_(draws.width),
      columns_per_draw_(draws.frequencies.size() == 0 ? 1 : 2),
      count_(ceil_div(width_, columns_per_draw_)),
      amplitude_(static_cast<T>(draws.amplitude)),
      frequencies_(pack_columns<T>(team, draws.frequencies)),
      bases_(draws.bases) {
    for (const Neurons& neurons : draws.neurons) {
        neurons_.emplace_back(neurons.activation, pack_columns<T>(team, neurons.directions));
    }
}

template <class T>
void DrawnFeatures<T>::store(Team& team, const ConstView& x, T* out, Index stride) const {
    // The rows are sliced so that the call can be cancelled. With many directions of many
    // coordinates, one block of rows would take seconds.
    constexpr Index products_per_slice = Index{1} << 28;
    const auto depth = static_cast<Index>(Points(x).numbers_per_row());
    const Index height = round_up(products_per_slice / (count_ * depth + 1) + 1, 16);
    for (Index top = 0; top < x.rows; top += height) {
        if (top > 0) {
            team.checkpoint();
        }
        store_slice(rows_of(x, top, std::min(height, x.rows - top)), out + top * stride, stride);
    }
}

template <class T>
void DrawnFeatures<T>::store_slice(const ConstView& x, T* out, Index stride) const {
    const auto& kernels = microkernels<T>();
    const Projections<T> points(x);

    // Each column of `result` is a row of the row-major output.
    Eigen::Map<MatrixOf<T>, 0, Eigen::OuterStride<>> result(out, width_, x.rows,
                                                            Eigen::OuterStride<>(stride));
    bool finite = std::isfinite(amplitude_);
    if (columns_per_draw_ == 2) {
        finite &= points.for_each_block(frequencies_, count_, [&](const auto& block, Index first) {
            return kernels.fourier_store(block, amplitude_,
                                         std::min(width_ - 2 * first, 2 * block.cols),
                                         row_major(out + 2 * first, stride));
        });
    } else {
        result.setConstant(amplitude_);
    }
    Scratch<T> storage(neurons_.empty() && bases_.empty() ? 0 : count_, x.rows);
    Eigen::Map<MatrixOf<T>>& factors = storage;
    const auto apply_factors = [&] {
        if (columns_per_draw_ == 1) {
            result.array() *= factors.array();
        } else {
            result.array() *= MatrixOf<T>::NullaryExpr(width_, x.rows, [&](Index j, Index i) {
                                  return factors(j / 2, i);
                              }).array();
        }
    };
    for (const auto& [activation, directions] : neurons_) {
        finite &= points.for_each_block(directions, count_, [&](const auto& block, Index first) {
            return kernels.kernel_store(block, row_major(factors.data() + first, count_));
        });
        activate(activation, factors);
        apply_factors();
    }
    for (const BasisChoice& choice : bases_) {
        const Matrix basis =
            evaluate_basis(*choice.series.code.basis, count_of(choice.series.values(0)), x,
                           choice.series.columns_among(x.cols));
        factors = MatrixOf<T>::NullaryExpr(count_, x.rows, [&](Index j, Index i) {
            const Index function = at(choice.chosen, j);
            return function < 0 ? 1 : static_cast<T>(basis(i, function));
        });
        apply_factors();
    }
    if (!finite || (factors.size() != 0 && std::isnan((result * 0).sum()))) {
        throw_kernel_overflow();
    }
}

// A feature is a wave times some factors, and by the product rule each of those adds a multiple of
// its own direction.
template <class T>
void DrawnFeatures<T>::add_gradient(const ConstView& x, const Matrix& weights, Targets targets,
                                    double* out) const {
    require(bases_.empty(),
            "a Series kernel has no derivative by its input, since your own code computes it");
    if constexpr (std::is_same_v<T, double>) {
        const auto& kernels = microkernels<T>();
        const Projections<T> points(x);
        const Index count = targets_per_point(weights, targets);
        Matrix waves = Matrix::Constant(columns_per_draw_ * count_, x.rows, amplitude_);
        if (columns_per_draw_ == 2) {
            points.for_each_block(frequencies_, count_, [&](const auto& block, Index first) {
                return kernels.fourier_store(block, amplitude_, 2 * block.cols,
                                             row_major(waves.data() + 2 * first, waves.rows()));
            });
        }
        const auto [sums, slopes] = weigh_waves(waves, columns_per_draw_, weights, targets);

        std::vector<Matrix> factors;
        std::vector<Matrix> factor_slopes;
        for (const auto& [activation, directions] : neurons_) {
            Matrix& values = factors.emplace_back(count_, x.rows);
            points.for_each_block(directions, count_, [&](const auto& block, Index first) {
                return kernels.kernel_store(block, row_major(values.data() + first, count_));
            });
            factor_slopes.push_back(slopes_of(activation, values));
            activate<T>(activation, {values.data(), count_, x.rows});
        }
        // `skipped` is the neuron whose slope stands in for its value, or -1 for the waves.
        const auto add = [&](const PanelMatrix<T>& directions, Matrix shares, Index skipped) {
            for (Index k = 0; k < count_of(factors); ++k) {
                const Matrix& factor = at(k == skipped ? factor_slopes : factors, k);
                for (Index j = 0; j < shares.cols(); ++j) {
                    shares.col(j).array() *= factor.col(j / count).array();
                }
            }
            kernels.multiply(x.cols, count_, transpose_of(directions.read()), shares.cols(),
                             read(shares), {out, x.cols}, nullptr);
        };
        if (columns_per_draw_ == 2) {
            add(frequencies_, slopes, -1);
        }
        for (Index k = 0; k < count_of(neurons_); ++k) {
            add(at(neurons_, k).second, sums, k);
        }
    }
}

template class DrawnFeatures<float>;
template class DrawnFeatures<double>;

}  // namespace mercer
