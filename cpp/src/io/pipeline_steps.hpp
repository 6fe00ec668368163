// The steps of a saved pipeline, which take raw rows to those that its model was fitted on.
//
// Each gives the bits of its scikit-learn class, in the precision of X. A dense row takes its
// working space from Buffers.
#pragma once

#include <functional>
#include <variant>

#include "features/feature_state.hpp"
#include "io/fields.hpp"

namespace mercer {

using UseRows = std::function<void(const ConstView&)>;

// Derivatives have a column for each point, in which the targets follow one another. Each step's
// pull_back takes those by its result to those by its input x.

// An affine scaler: (x - offset) / divisor * factor + shift, and then perhaps clipped.
class Scaler {
  public:
    Scaler(const Field& record, Index width);
    // The `offsets` and `scales` that a model's own record may have.
    static Scaler of_model(const Field& root, Index width);

    [[nodiscard]] Index inputs() const { return numbers_.cols(); }
    [[nodiscard]] Index outputs() const { return inputs(); }
    [[nodiscard]] double slope(Index j) const { return numbers_(factor, j) / numbers_(divisor, j); }

    void apply(Team& team, const ConstView& x, const UseRows& use) const;
    void apply_in_place(const View& values) const;
    [[nodiscard]] Matrix pull_back(Team& team, const ConstView& x, Matrix by_outputs) const;

  private:
    static constexpr Index offset = 0;
    static constexpr Index divisor = 1;
    static constexpr Index factor = 2;
    static constexpr Index shift = 3;

    explicit Scaler(Index width);
    void read(const Field& field, Index which);
    template <class T>
    [[nodiscard]] T unclipped(T value, Index j) const;
    void apply_to_sparse(Team& team, ConstView x, const UseRows& use) const;

    Matrix numbers_;
    std::vector<double> limits_;      // There are none, or the least value and the greatest.
    bool in_input_precision_ = true;  // Whether float rows meet these numbers rounded to float.
};

// SimpleImputer: it fills the gaps of the columns that it keeps, and then marks those of some
// columns.
class Imputer {
  public:
    explicit Imputer(const Field& record);

    [[nodiscard]] Index inputs() const { return inputs_; }
    [[nodiscard]] Index outputs() const { return count_of(kept_) + count_of(marked_); }

    void apply(Team& team, const ConstView& x, const UseRows& use) const;
    [[nodiscard]] Matrix pull_back(Team& team, const ConstView& x, const Matrix& by_outputs) const;

  private:
    [[nodiscard]] bool is_gap(double value, Precision precision) const;

    Index inputs_;
    double gap_;
    Indices kept_;
    std::vector<double> fills_;  // Each kept column has one.
    Indices marked_;
};

// One of mercer's transformers.
struct FeatureStep {
    [[nodiscard]] Index inputs() const { return features.n_features(); }
    [[nodiscard]] Index outputs() const { return features.n_components(); }

    void apply(Team& team, const ConstView& x, const UseRows& use) const;
    [[nodiscard]] Matrix pull_back(Team& team, const ConstView& x, const Matrix& by_outputs) const;

    FeatureMap features;
};

class PipelineSteps {
  public:
    using Step = std::variant<Scaler, Imputer, FeatureStep>;

    // Throws std::invalid_argument unless the step takes what the one before it gives.
    void add(Step step);

    [[nodiscard]] bool empty() const { return steps_.empty(); }
    // These two need a step.
    [[nodiscard]] Index inputs() const;
    [[nodiscard]] Index outputs() const;
    [[nodiscard]] Index widest() const;

    // Calls use(the rows after every step).
    void apply(Team& team, const ConstView& x, const UseRows& use, std::size_t first = 0) const;

    // The chain rule, where of_model(rows after every step) gives the derivatives by those.
    [[nodiscard]] Matrix gradient(Team& team, const ConstView& x,
                                  const std::function<Matrix(const ConstView&)>& of_model,
                                  std::size_t first = 0) const;

  private:
    std::vector<Step> steps_;
};

}  // namespace mercer
