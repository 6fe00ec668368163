#include "io/pipeline_steps.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "features/maps.hpp"

namespace mercer {
namespace {

// Calls fill(a row-major matrix in X's precision), and then use() on that.
template <class Fill>
void with_new_rows(Team& team, const ConstView& x, Index width, Fill fill, const UseRows& use) {
    const auto reserved =
        team.budget().reserve(times(x.rows, width, sizeof(double)), "A step of the pipeline",
                              "Pass fewer rows at a time");
    const Buffer<double> memory(x.rows * width);
    fill(View{memory.data(), x.precision, x.rows, width, width, 1});
    use({memory.data(), x.precision, x.rows, width, width, 1});
}

Indices columns_below(const Field& list, Index end) {
    Indices columns;
    for (const Field& item : list.items()) {
        const Index column = columns.emplace_back(item.whole());
        require(column >= 0 && column < end, "the imputer has no column ", column);
    }
    return columns;
}

}  // namespace

Scaler::Scaler(Index width) : numbers_(Eigen::Vector4d(0, 1, 1, 0).replicate(1, width)) {}

Scaler::Scaler(const Field& record, Index width) : Scaler(width) {
    read(record["offsets"], offset);
    read(record["divisors"], divisor);
    read(record["factors"], factor);
    read(record["shifts"], shift);
    in_input_precision_ = record["in_input_precision"].flag();
    limits_ = record["limits"].reals();
    require(limits_.empty() || (limits_.size() == 2 && limits_[0] <= limits_[1]),
            "a scaler's limits are not a range");
}

Scaler Scaler::of_model(const Field& root, Index width) {
    Scaler scaler(width);
    scaler.read(root["offsets"], offset);
    scaler.read(root["scales"], divisor);
    return scaler;
}

// A column that had only gaps may have NaN here, which an imputer then drops or fills.
void Scaler::read(const Field& field, Index which) {
    if (field.present()) {
        const ConstView values = field.matrix();
        require(values.rows == inputs() && values.cols == 1, "the scaler does not match the model");
        numbers_.row(which) = to_matrix(values).transpose();
    }
}

// Each operation rounds to T, as NumPy's do in place.
template <class T>
T Scaler::unclipped(T value, Index j) const {
    const auto number = [&](Index which) -> double {
        return in_input_precision_ ? static_cast<T>(numbers_(which, j)) : numbers_(which, j);
    };
    value = static_cast<T>(value - number(offset));
    value = static_cast<T>(value / number(divisor));
    value = static_cast<T>(value * number(factor));
    return static_cast<T>(value + number(shift));
}

void Scaler::apply_in_place(const View& values) const {
    with_entries(values, [&](auto entries) {
        using T = std::decay_t<decltype(entries(0, 0))>;
        for (Index i = 0; i < values.rows; ++i) {
            for (Index j = 0; j < values.cols; ++j) {
                const T scaled = unclipped(entries(i, j), j);
                entries(i, j) = limits_.empty() || std::isinf(entries(i, j))
                                    ? scaled
                                    : std::clamp(scaled, static_cast<T>(limits_[0]),
                                                 static_cast<T>(limits_[1]));
            }
        }
    });
}

void Scaler::apply(Team& team, const ConstView& x, const UseRows& use) const {
    if (x.is_sparse()) {
        apply_to_sparse(team, x, use);
        return;
    }
    const auto fill = [&](const View& out) {
        with_entries(x, [&](auto raw) {
            using T = std::decay_t<decltype(raw(0, 0))>;
            for (Index i = 0; i < x.rows; ++i) {
                for (Index j = 0; j < x.cols; ++j) {
                    static_cast<T*>(out.data)[i * x.cols + j] = raw(i, j);
                }
            }
        });
        apply_in_place(out);
    };
    with_new_rows(team, x, x.cols, fill, use);
}

// The scalers multiply sparse entries by the reciprocal of their divisor.
void Scaler::apply_to_sparse(Team& team, ConstView x, const UseRows& use) const {
    require(numbers_.row(offset).isZero(0) && numbers_.row(shift).isZero(0),
            "this model's scaler subtracts a mean or another offset, which would make sparse rows "
            "dense; pass dense "
            "rows, or fit the scaler with with_mean=False");
    const Index end = x.starts[x.rows];
    const auto reserved =
        team.budget().reserve(times(end, sizeof(double)), "Scaling X", "Pass fewer rows at a time");
    with_values(x, [&](const auto* raw) {
        using T = std::decay_t<decltype(*raw)>;
        const Buffer<T> scaled(end);
        for (Index e = x.starts[0]; e < end; ++e) {
            const double value = raw[e] * slope(x.columns[e]);
            scaled[e] =
                static_cast<T>(limits_.empty() ? value : std::clamp(value, limits_[0], limits_[1]));
        }
        x.data = scaled.data();
        use(x);
    });
}

Matrix Scaler::pull_back(Team& /*team*/, const ConstView& x, Matrix by_outputs) const {
    for (Index i = 0; i < x.rows; ++i) {
        for (Index k = 0; k < by_outputs.rows(); ++k) {
            const Index j = k % x.cols;
            const double value = limits_.empty() ? 0 : unclipped(entry(x, i, j), j);
            const bool clipped = !limits_.empty() && (value < limits_[0] || value > limits_[1]);
            // A gap has no derivative, and its column's slope may be NaN.
            by_outputs(k, i) *= clipped || by_outputs(k, i) == 0 ? 0 : slope(j);
        }
    }
    return by_outputs;
}

Imputer::Imputer(const Field& record)
    : inputs_(record["dimension"].whole()),
      gap_(record["gap"].real()),
      kept_(columns_below(record["kept"], inputs_)),
      fills_(record["fills"].reals()),
      marked_(columns_below(record["marked"], inputs_)) {
    require(fills_.size() == kept_.size() && outputs() > 0,
            "the imputer needs a value for each column that it keeps");
}

bool Imputer::is_gap(double value, Precision precision) const {
    return std::isnan(gap_)
               ? std::isnan(value)
               : value == (precision == Precision::float32 ? static_cast<float>(gap_) : gap_);
}

void Imputer::apply(Team& team, const ConstView& x, const UseRows& use) const {
    require(!x.is_sparse(), "this model's imputer takes dense rows");
    const auto fill = [&](const View& out) {
        with_entries(x, [&](auto raw) {
            using T = std::decay_t<decltype(raw(0, 0))>;
            auto store = [next = static_cast<T*>(out.data)](T value) mutable { *next++ = value; };
            for (Index i = 0; i < x.rows; ++i) {
                for (std::size_t k = 0; k < kept_.size(); ++k) {
                    const T value = raw(i, kept_[k]);
                    store(is_gap(value, x.precision) ? static_cast<T>(fills_[k]) : value);
                }
                for (const Index j : marked_) {
                    store(is_gap(raw(i, j), x.precision) ? 1 : 0);
                }
            }
        });
    };
    with_new_rows(team, x, outputs(), fill, use);
}

Matrix Imputer::pull_back(Team& /*team*/, const ConstView& x, const Matrix& by_outputs) const {
    const Index targets = by_outputs.rows() / outputs();
    Matrix by_inputs = Matrix::Zero(targets * inputs_, x.rows);
    for (Index i = 0; i < x.rows; ++i) {
        for (Index k = 0; k < count_of(kept_); ++k) {
            const Index j = at(kept_, k);
            for (Index t = 0; t < targets && !is_gap(entry(x, i, j), x.precision); ++t) {
                by_inputs(t * inputs_ + j, i) = by_outputs(t * outputs() + k, i);
            }
        }
    }
    return by_inputs;
}

void FeatureStep::apply(Team& team, const ConstView& x, const UseRows& use) const {
    with_new_rows(
        team, x, outputs(),
        [&](const View& out) { transform(team, state_of(features), Points(x), out); }, use);
}

// At each point, the derivatives by its features are the weights of a function to differentiate.
Matrix FeatureStep::pull_back(Team& team, const ConstView& x, const Matrix& by_outputs) const {
    const FeatureState& state = state_of(features);
    const Index targets = by_outputs.rows() / outputs();
    Matrix by_inputs(targets * x.cols, x.rows);
    for (Index t = 0; t < targets; ++t) {
        const Matrix weights = whiten(team, state, Inverse::of_transposed,
                                      by_outputs.middleRows(t * outputs(), state.width));
        Matrix own = Matrix::Zero(x.cols, x.rows);
        add_feature_gradient(team, state, weights, Targets::own, Points(x), own.data());
        by_inputs.middleRows(t * x.cols, x.cols) = own;
    }
    return by_inputs;
}

void PipelineSteps::add(Step step) {
    require(empty() || outputs() == std::visit([](const auto& own) { return own.inputs(); }, step),
            "a step of the pipeline does not take the columns that the one before it gives");
    steps_.push_back(std::move(step));
}

Index PipelineSteps::inputs() const {
    return std::visit([](const auto& step) { return step.inputs(); }, steps_.front());
}
Index PipelineSteps::outputs() const {
    return std::visit([](const auto& step) { return step.outputs(); }, steps_.back());
}

Index PipelineSteps::widest() const {
    Index width = 0;
    for (const Step& each : steps_) {
        width = std::max(width, std::visit([](const auto& step) { return step.outputs(); }, each));
    }
    return width;
}

void PipelineSteps::apply(Team& team, const ConstView& x, const UseRows& use,
                          std::size_t first) const {
    if (first == steps_.size()) {
        use(x);
        return;
    }
    const auto rest = [&](const ConstView& rows) { apply(team, rows, use, first + 1); };
    std::visit([&](const auto& step) { step.apply(team, x, std::cref(rest)); }, steps_[first]);
}

Matrix PipelineSteps::gradient(Team& team, const ConstView& x,
                               const std::function<Matrix(const ConstView&)>& of_model,
                               std::size_t first) const {
    if (first == steps_.size()) {
        return of_model(x);
    }
    return std::visit(
        [&](const auto& step) {
            Matrix by_outputs;
            step.apply(team, x, [&](const ConstView& rows) {
                by_outputs = gradient(team, rows, of_model, first + 1);
            });
            return step.pull_back(team, x, std::move(by_outputs));
        },
        steps_[first]);
}

}  // namespace mercer
