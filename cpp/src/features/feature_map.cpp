// Using a feature map, whatever its kind.
#include <algorithm>
#include <utility>

#include "features/feature_state.hpp"
#include "linalg/cholesky.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

constexpr Index task_rows = 96;

// Within one task: the first `width` columns of the features, row-major.
void store_features(Team& team, const FeatureState& features, const ConstView& x, double* out,
                    Index stride) {
    std::get<StoreFeatures<double>>(features.store)(team, x, out, stride);
    if (features.factor) {
        const auto& kernels = microkernels<double>();
        PanelMatrix<double> panels(x.rows, features.factor->padded_size());
        kernels.transpose(x.rows, features.width, row_major<const double>(out, stride),
                          transpose_of(panels.write()));
        whiten_rows(team, *features.factor, x.rows, panels);
        kernels.transpose(features.width, x.rows, transpose_of(panels.read()),
                          row_major(out, stride));
    }
    for (Index i = 0; i < x.rows; ++i) {
        std::fill(out + i * stride + features.width, out + i * stride + features.n_components, 0.0);
    }
}

}  // namespace

const FeatureState& FeatureMap::state() const {
    require(state_ != nullptr,
            "this FeatureMap is not fitted yet; get one from nystrom or random_features");
    return *state_;
}

Index FeatureMap::n_features() const { return state().program.features(); }
Index FeatureMap::n_components() const { return state().n_components; }
Index FeatureMap::rank() const { return state().rank; }
const Indices& FeatureMap::center_indices() const { return state().center_indices; }
ConstView detail::centers(const FeatureState& features) { return view(features.centers); }

void detail::transform(const FeatureState& features, const ConstView& x, const View& out,
                       const Execution& execution) {
    features.program.check(x, "X");
    const bool in_place = out.precision == Precision::float64;
    advise_huge_pages(out.data, static_cast<std::size_t>(out.rows * out.cols) * (in_place ? 8 : 4));
    // About a huge page of the result, unless the factor needs more rows to repay reading it.
    const Index page_rows = (Index{1} << 18) / out.cols;
    const Index height =
        features.factor ? task_rows : round_up(std::clamp<Index>(page_rows, 1, 192), 4);
    const Stage stage =
        features.stage("features", x.rows, features.factor ? times(features.width) : 20);
    Team team(execution);
    team.for_each(stage, ceil_div(x.rows, height), [&](Index task) {
        const Index top = task * height;
        const ConstView rows = rows_of(x, top, std::min(height, x.rows - top));
        if (in_place) {
            store_features(team, features, rows, static_cast<double*>(out.data) + top * out.cols,
                           out.cols);
        } else {
            const Buffer<double> block(rows.rows * out.cols);
            store_features(team, features, rows, block.data(), out.cols);
            RowSink{out}.write(
                top, {block.data(), Precision::float64, rows.rows, out.cols, out.cols, 1});
        }
    });
}

Matrix whiten(Team& team, const FeatureState& features, Inverse inverse, Matrix columns) {
    return features.factor ? solve(team, *features.factor, inverse, std::move(columns)) : columns;
}

void multiply_features(Team& team, const FeatureState& features, const ConstView& x,
                       const Matrix& coef, const RowSink& sink) {
    const Index targets = coef.cols();
    const Index height = std::min(x.rows, FeatureBlock<double>::most_rows(features, targets));
    const Index rows_per_task = round_up(task_rows, height);
    const Stage stage = features.stage("predicting", x.rows, times(4, targets));
    team.for_each(stage, ceil_div(x.rows, rows_per_task), [&](Index task) {
        const Index first = task * rows_per_task;
        Scratch<> values(std::min(rows_per_task, x.rows - first), targets);
        FeatureBlock<double> block(features, height, false);
        for (Index top = 0; top < values.rows(); top += height) {
            const Index rows = std::min(height, values.rows() - top);
            block.compute(team, rows_of(x, first + top, rows));
            microkernels<double>().multiply(rows, block.cols(), block.read(), targets, read(coef),
                                            {&values(top, 0), values.rows()});
        }
        sink.write(first, view(values));
    });
}

}  // namespace mercer
