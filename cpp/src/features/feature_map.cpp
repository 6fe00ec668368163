// Using a feature map, whatever its kind.
#include <algorithm>
#include <utility>

#include "features/maps.hpp"
#include "linalg/cholesky.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

constexpr Index task_rows = 96;

// Within one task: stores the features row-major, with zeros in any columns past `width`.
void store_features(Team& team, const FeatureState& features, const Points& x, double* out,
                    Index stride) {
    std::get<StoreFeatures<double>>(features.store)(team, x, out, stride);
    if (features.factor) {
        const auto& kernels = microkernels<double>();
        PanelMatrix<double> panels(x.size(), features.factor->padded_size());
        kernels.transpose(x.size(), features.width, row_major<const double>(out, stride),
                          transpose_of(panels.write()));
        whiten_rows(team, *features.factor, x.size(), panels);
        kernels.transpose(features.width, x.size(), transpose_of(panels.read()),
                          row_major(out, stride));
    }
    for (Index i = 0; i < x.size(); ++i) {
        std::fill(out + i * stride + features.width, out + i * stride + features.n_components, 0.0);
    }
}

// Calls use(block, first row, rows) on the raw features of X, to be multiplied by `targets`
// columns.
template <class Use>
void for_each_block(Team& team, const FeatureState& features, const Points& x, Index targets,
                    Use use) {
    const Index height = std::min(x.size(), FeatureBlock<double>::most_rows(features, targets));
    const Index rows_per_task = round_up(task_rows, height);
    const Stage stage = features.stage("predicting", x.size(), times(4, targets));
    team.for_each(stage, ceil_div(x.size(), rows_per_task), [&](Index task) {
        const Index end = std::min(x.size(), (task + 1) * rows_per_task);
        FeatureBlock<double> block(features, height, false);
        for (Index top = task * rows_per_task; top < end; top += height) {
            const Index rows = std::min(height, end - top);
            block.compute(team, x.range(top, rows));
            use(block, top, rows);
        }
    });
}

}  // namespace

const FeatureState& state_of(const FeatureMap& features) {
    const auto& state = detail::Access::state(features);
    require(state != nullptr,
            "this FeatureMap is not fitted yet; get one from nystrom or random_features");
    return *state;
}

FeatureMap share(FeatureState features) {
    if (features.plan->is_single()) {
        auto& [in_double, in_float] = features.store;
        const auto widened = [store = in_float, width = features.width](Team& team, const Points& x,
                                                                        double* out, Index stride) {
            store_as<float>(x.size(), width, row_major(out, stride), [&](Layout<float> block) {
                store(team, x, block.data, block.row_stride);
            });
        };
        features.reference = std::exchange(in_double, widened);
    }
    return detail::Access::make<FeatureMap>(std::make_shared<FeatureState>(std::move(features)));
}

void transform(Team& team, const FeatureState& features, const Points& x, const View& out) {
    features.plan->check(x, "X");
    const bool in_place = out.precision == Precision::float64;
    advise_huge_pages(out.data, static_cast<std::size_t>(out.rows * out.cols) * (in_place ? 8 : 4));
    // A task fills about one huge page of the result, unless the factor needs more rows to repay
    // reading it.
    const Index page_rows = (Index{1} << 18) / out.cols;
    const Index height =
        features.factor ? task_rows : round_up(std::clamp<Index>(page_rows, 1, 192), 4);
    const Stage stage =
        features.stage("features", x.size(), features.factor ? as_double(features.width) : 20);
    team.for_each(stage, ceil_div(x.size(), height), [&](Index task) {
        const Index top = task * height;
        const Points rows = x.range(top, std::min(height, x.size() - top));
        if (in_place) {
            store_features(team, features, rows, static_cast<double*>(out.data) + top * out.cols,
                           out.cols);
        } else {
            const Buffer<double> block(rows.size() * out.cols);
            store_features(team, features, rows, block.data(), out.cols);
            RowSink{out}.write(
                top, {block.data(), Precision::float64, rows.size(), out.cols, out.cols, 1});
        }
    });
}

Matrix whiten(Team& team, const FeatureState& features, Inverse inverse, Matrix columns) {
    return features.factor ? solve(team, *features.factor, inverse, std::move(columns)) : columns;
}

void multiply_features(Team& team, const FeatureState& features, const Points& x,
                       const Matrix& coef, const RowSink& sink) {
    const Index targets = coef.cols();
    for_each_block(team, features, x, targets,
                   [&](const FeatureBlock<double>& block, Index top, Index rows) {
                       Scratch<> values(rows, targets);
                       microkernels<double>().multiply(rows, block.cols(), block.read(), targets,
                                                       read(coef), {values.data(), rows}, nullptr);
                       sink.write(top, view(values));
                   });
}

void add_feature_gradient(Team& team, const FeatureState& features, const Matrix& coef,
                          Targets targets, const Points& x, double* out) {
    if (features.factor) {
        add_expansion_gradient(team, *features.plan->kernel(), features.kept_centers(), coef,
                               targets, x, out);
        return;
    }
    const Index count = targets_per_point(coef, targets);
    const Index height = std::max<Index>(16 / count, 1);
    const Stage stage =
        features.stage("differentiating", x.size(), times(count, 40 + x.dimension()));
    team.for_each(stage, ceil_div(x.size(), height), [&](Index task) {
        const Index top = task * height;
        const Points rows = x.range(top, std::min(height, x.size() - top)).gathered();
        double* const sums = out + top * count * x.dimension();
        if (targets == Targets::all) {
            features.add_gradient(rows.coordinates(), coef, targets, sums);
        } else {
            features.add_gradient(rows.coordinates(), coef.middleCols(top, rows.size()), targets,
                                  sums);
        }
    });
}

void multiply_features(Team& team, const FeatureState& features, const Points& x,
                       const PackedColumns<double>& coef, const RowSink& sink) {
    const Index targets = coef.count();
    for_each_block(
        team, features, x, targets, [&](const FeatureBlock<double>& block, Index top, Index rows) {
            const auto store = [&](Index col, Index cols, Layout<double> out) {
                pack({block.row(0) + col, Precision::float64, cols, rows, 1, block.stride()},
                     Panels<double>{out.data, out.panel_stride});
            };
            const Buffer<double> sums(rows * targets);
            coef.multiply(team, rows, std::cref(store), sums.data());
            sink.write(top, {sums.data(), Precision::float64, rows, targets, targets, 1});
        });
}

}  // namespace mercer
