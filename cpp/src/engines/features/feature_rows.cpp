#include "engines/features/feature_rows.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.hpp"
#include "runtime/random.hpp"

namespace mercer {

// Sums the raw features' transpose times some columns, a block of rows at a time. Whitening
// magnifies the rounding of such a sum, so a sum in float takes only a few rows.
template <class T>
class FeatureRows<T>::Products {
  public:
    Products(Index features, Index targets)
        : recent_(MatrixOf<T>::Zero(features, targets)), total_(Matrix::Zero(features, targets)) {}

    void add(Index rows, Layout<const T> values, const MatrixOf<T>& v, simd::Upcoming* next) {
        microkernels<T>().multiply_transposed(rows, recent_.rows(), values, v.cols(), read(v),
                                              write(recent_), next);
        recent_rows_ += rows;
        if (std::is_same_v<T, float> && recent_rows_ >= most_recent_rows) {
            total_ += recent_.template cast<double>();
            recent_.setZero();
            recent_rows_ = 0;
        }
    }

    [[nodiscard]] Matrix total() const { return total_ + recent_.template cast<double>(); }

  private:
    static constexpr Index most_recent_rows = 64;

    MatrixOf<T> recent_;
    Matrix total_;
    Index recent_rows_ = 0;
};

template <class T>
void FeatureRows<T>::compute(FeatureBlock<T>& block, Index top, Index rows) const {
    source_.compute(team_, top, rows, block);
    for (Index i = 0; offsets_.size() != 0 && i < rows; ++i) {
        Eigen::Map<MatrixOf<T>>(block.row(i), features_.width, 1) -= offsets_;
    }
}

template <class T>
Matrix FeatureRows<T>::residual_product(const Matrix& v, const Matrix* targets) const {
    return round_trip(v, [&](Index top, Index rows, MatrixOf<T>& errors) {
        for (Index t = 0; t < errors.cols(); ++t) {
            for (Index i = 0; i < rows; ++i) {
                const double s = problem_.root_weight(top + i);
                const double y = targets == nullptr ? 0 : (*targets)(top + i, t);
                errors(i, t) = static_cast<T>(s * s * (y - errors(i, t)));
            }
        }
    });
}

template <class T>
Matrix FeatureRows<T>::round_trip(const Matrix& v, const Respond& respond) const {
    const auto& kernels = microkernels<T>();
    const Index count = v.cols();
    const bool zero = v.isZero(0);
    const MatrixOf<T>& coef = v.cast<T>();
    const Index height = source_.block_rows<T>(count);
    // Tasks are short enough to occupy many threads.
    const Index wanted = std::min((Index{1} << 20) / cols(), source_.size() / 128);
    const Index task_rows = round_up(std::clamp<Index>(wanted, 128, 2048), height);

    const auto sum_rows = [&](Index task) {
        FeatureBlock<T> block(features_, height, problem_.fit_intercept);
        MatrixOf<T> errors(height, count);
        Products sum(cols(), count);
        for (Index top = task * task_rows; top < std::min(source_.size(), (task + 1) * task_rows);
             top += height) {
            const Index rows = std::min(height, source_.size() - top);
            simd::Upcoming next{};
            Layout<const T> values{};
            if constexpr (std::is_same_v<T, float>) {
                values = offsets_.size() == 0 ? source_.in_place(top, rows, next) : values;
            }
            if (values.data == nullptr) {
                compute(block, top, rows);
                values = block.read();
            }
            errors.setZero();
            if (!zero) {
                kernels.multiply(rows, cols(), values, count, read(coef), write(errors), &next);
            }
            respond(top, rows, errors);
            sum.add(rows, values, errors, &next);
        }
        return sum.total();
    };
    Matrix total = Matrix::Zero(cols(), count);
    team_.reduce(source_.stage<T>("solving", times(8, count)), ceil_div(source_.size(), task_rows),
                 sum_rows, [&](Index, const Matrix& sum) { total += sum; });
    return total;
}

template <class T>
void FeatureRows<T>::add_products(const FeatureBlock<T>& block, Index top, Index rows,
                                  Products& sum) const {
    const Index targets = problem_.targets.cols();
    const MatrixOf<T> weighted = MatrixOf<T>::NullaryExpr(rows, targets, [&](Index i, Index t) {
        const double s = problem_.root_weight(top + i);
        return static_cast<T>(s * s * problem_.targets(top + i, t));
    });
    sum.add(rows, block.read(), weighted, nullptr);
}

template <class T>
PanelMatrix<T> FeatureRows<T>::sketch(Index buckets, Index first, Index count,
                                      Products* products) const {
    const auto& kernels = microkernels<T>();
    const Index height = source_.block_rows<T>();
    const Index chunks = ceil_div(buckets, normal_chunk_rows);
    PanelMatrix<T> panels(count, round_up(cols(), kernels.tile_rows));
    FeatureBlock<T> block(features_, height, problem_.fit_intercept);
    const bool plain = buckets == source_.size() && !problem_.weighted();
    MatrixOf<T> sums(plain ? 0 : block.stride(), height);  // a bucket in each column

    for (Index offset = 0; offset < count; offset += height) {
        const Index rows = std::min(height, count - offset);
        sums.setZero();
        // Each round deals the next rows out, one to a bucket. It starts at a random chunk, so that
        // data with a period does not put equal rows together.
        for (Index round = 0; round * buckets < source_.size(); ++round) {
            const Index turn =
                round == 0 ? 0 : Random(0, static_cast<std::uint64_t>(round)).below(chunks);
            const Index top =
                round * buckets + (first + turn * normal_chunk_rows) % buckets + offset;
            const Index present = std::min(rows, source_.size() - top);
            if (present <= 0) {
                continue;
            }
            compute(block, top, present);
            if (products != nullptr) {
                add_products(block, top, present, *products);
            }
            for (Index i = 0; !plain && i < present; ++i) {
                const double sign =
                    round == 0 ? 1 : Random(1, static_cast<std::uint64_t>(top + i)).sign();
                const auto scale = static_cast<T>(sign * problem_.root_weight(top + i));
                kernels.multiply_transposed(1, cols(), block.read(i), 1, {&scale, 0},
                                            {&sums(0, i), 0}, nullptr);
            }
        }
        kernels.transpose(rows, cols(),
                          plain ? block.read() : row_major<const T>(sums.data(), sums.rows()),
                          transpose_of(panels.write(offset)));
    }
    if (factor_ != nullptr) {
        // The factor is padded with the identity, so the intercept's column is unchanged.
        whiten_rows(team_, *factor_, count, panels);
    }
    return panels;
}

template <class T>
Stage FeatureRows<T>::sketching(Index buckets) const {
    const double whitening =
        factor_ == nullptr ? 0 : times(buckets, cols()) / as_double(source_.size());
    const char* const name = buckets == source_.size() ? "normal equations" : "preconditioner";
    return source_.stage<T>(name, whitening + 20);
}

template <class T>
Triangle<T> FeatureRows<T>::normal(Index buckets, Moments* moments) const {
    const auto chunk = [&](Index first, Index count) { return sketch(buckets, first, count); };
    return normal_matrix<T>(team_, {buckets, cols(), sketching(buckets), chunk}, moments);
}

template <class T>
Triangle<T> FeatureRows<T>::normal_and_products(Index buckets, Matrix& products) const {
    products.setZero(cols(), problem_.targets.cols());
    // Each chunk has a sum of its own, so that the total does not depend on the threads.
    std::vector<Matrix> parts(static_cast<std::size_t>(ceil_div(buckets, normal_chunk_rows)));
    const auto chunk = [&](Index first, Index count) {
        Products sum(products.rows(), products.cols());
        PanelMatrix<T> rows = sketch(buckets, first, count, &sum);
        at(parts, first / normal_chunk_rows) = sum.total();
        return rows;
    };
    Triangle<T> result = normal_matrix<T>(team_, {buckets, cols(), sketching(buckets), chunk});
    for (const Matrix& part : parts) {
        products += part;
    }
    return result;
}

Matrix weights_of_expansion(Team& team, const FeatureSource& source, const Matrix& c) {
    const RidgeProblem unweighted;
    const FeatureState& features = source.features();
    return whiten(team, features, Inverse::of_factor,
                  FeatureRows<double>(team, source, nullptr, unweighted, {})
                      .residual_product(Matrix::Zero(features.width, c.cols()), &c));
}

Matrix values_of_weights(Team& team, const FeatureSource& source, const Matrix& w) {
    const FeatureState& features = source.features();
    const Matrix raw = whiten(team, features, Inverse::of_transposed, w);
    Matrix values = Matrix::Zero(source.size(), w.cols());
    if (source.form() == FeatureSource::Form::computed) {
        multiply_features(team, features, source.points(), raw, {writable(values)});
        return values;
    }
    constexpr Index task_rows = 192;
    const Index height = std::min(task_rows, source.block_rows<double>(w.cols()));
    const Stage stage = source.stage<double>("predicting", times(4, w.cols()));
    team.for_each(stage, ceil_div(source.size(), task_rows), [&](Index task) {
        const Index end = std::min(source.size(), (task + 1) * task_rows);
        FeatureBlock<double> block(features, height, false);
        for (Index top = task * task_rows; top < end; top += height) {
            const Index rows = std::min(height, end - top);
            source.compute(team, top, rows, block);
            microkernels<double>().multiply(rows, features.width, block.read(), w.cols(), read(raw),
                                            write(values, top), nullptr);
        }
    });
    return values;
}

Vector mean_features(Team& team, const FeatureState& features, const Points& x,
                     const Vector& root_weights) {
    Matrix shares =
        root_weights.size() == 0 ? Vector(Vector::Ones(x.size())) : root_weights.cwiseAbs2();
    shares /= shares.sum();
    const RidgeProblem unweighted;
    return FeatureRows<double>(team, {features, x}, nullptr, unweighted, {})
        .residual_product(Matrix::Zero(features.width, 1), &shares);
}

Vector typical_features(Team& team, const FeatureState& features, const Points& x,
                        const RidgeProblem& problem) {
    Indices rows = Random(0, 0).subset(x.size(), 96);
    if (problem.weighted()) {
        // The heaviest row is added, so that the sample's weights are not all zero.
        problem.root_weights.maxCoeff(&rows.emplace_back());
    }
    const Vector s =
        problem.weighted() ? to_matrix(view(problem.root_weights), rows) : Matrix(0, 1);
    return mean_features(team, features, x.subset(rows).gathered(), s);
}

template class FeatureRows<float>;
template class FeatureRows<double>;

}  // namespace mercer
