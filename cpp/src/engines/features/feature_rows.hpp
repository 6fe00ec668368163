// The two sweeps over a problem's features Phi. With an intercept, Phi ends with a column of ones.
#pragma once

#include "engines/features/feature_source.hpp"
#include "engines/ridge_problem.hpp"
#include "linalg/normal_matrix.hpp"

namespace mercer {

// The features are computed in precision T.
template <class T>
class FeatureRows {
    class Products;

  public:
    // `factor` is the features' own, in this precision, or null. `offsets`, unless empty, are
    // subtracted from each row of raw features. The other references must outlive this.
    FeatureRows(Team& team, FeatureSource source, const Triangle<T>* factor,
                const RidgeProblem& problem, const Vector& offsets)
        : team_(team),
          source_(std::move(source)),
          features_(source_.features()),
          factor_(factor),
          problem_(problem),
          offsets_(offsets.cast<T>()) {}

    [[nodiscard]] Index cols() const { return features_.width + (problem_.fit_intercept ? 1 : 0); }

    // Phi' g(Phi V) for the raw features, in one pass. respond(top, rows, values) applies g in
    // place to the first `rows` rows of `values`, which are those of Phi V from `top` on.
    using Respond = std::function<void(Index, Index, MatrixOf<T>&)>;
    [[nodiscard]] Matrix round_trip(const Matrix& v, const Respond& respond) const;

    // Phi' W (Y - Phi V) for the raw features. Without targets, Y is zero.
    [[nodiscard]] Matrix residual_product(const Matrix& v, const Matrix* targets) const;

    // Within one task: returns `count` rows, from `first` on, of a CountSketch of the whitened
    // S Phi. The sketch sums the rows with random signs into `buckets` rows. Unlike a hashed
    // CountSketch, it fills the buckets evenly. With a bucket for each row it is S Phi itself.
    // Unless `products` is null, the raw Phi' W Y of the rows that were summed is added to it.
    [[nodiscard]] PanelMatrix<T> sketch(Index buckets, Index first, Index count,
                                        Products* products = nullptr) const;

    // Returns the sketch's transpose times itself, whose expectation is Phi' W Phi. `moments` needs
    // a bucket for each row.
    [[nodiscard]] Triangle<T> normal(Index buckets, Moments* moments = nullptr) const;

    // The same pass, which also sets `products` to Phi' W Y for the raw features.
    [[nodiscard]] Triangle<T> normal_and_products(Index buckets, Matrix& products) const;

  private:
    void compute(FeatureBlock<T>& block, Index top, Index rows) const;
    void add_products(const FeatureBlock<T>& block, Index top, Index rows, Products& sum) const;
    [[nodiscard]] Stage sketching(Index buckets) const;

    Team& team_;
    FeatureSource source_;
    const FeatureState& features_;
    const Triangle<T>* factor_;
    const RidgeProblem& problem_;
    MatrixOf<T> offsets_;
};

// The whitened features' transpose, times c.
Matrix weights_of_expansion(Team& team, const FeatureSource& source, const Matrix& c);

// The whitened features, times w.
Matrix values_of_weights(Team& team, const FeatureSource& source, const Matrix& w);

// The weighted mean of the raw features. `root_weights` is empty for all ones.
Vector mean_features(Team& team, const FeatureState& features, const Points& x,
                     const Vector& root_weights);

// Estimates mean_features from a sample of the rows.
Vector typical_features(Team& team, const FeatureState& features, const Points& x,
                        const RidgeProblem& problem);

}  // namespace mercer
