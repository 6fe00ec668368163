#include "evaluate/expansion_gradient.hpp"

#include <algorithm>

#include "evaluate/gradient.hpp"

namespace mercer {

void add_expansion_gradient(Team& team, const Kernel& kernel, const Points& z, const Matrix& c,
                            Targets targets, const Points& x, double* out) {
    // The result is dense, so sparse rows are read as dense ones too, a few at a time.
    const KernelGradient gradient(node_of(kernel), x.dimension());
    gradient.require_derivative_by_points();
    const Index count = targets_per_point(c, targets);
    const Index width = gradient.program().width() + 1;
    const Index each = count * x.dimension();
    const Index step = round_up(std::min<Index>((Index{1} << 19) / width + 1, 4096), 16);
    // A task's sums stay in cache.
    const Index height = round_up(std::min<Index>((Index{1} << 13) / (count * width) + 1, 64), 16);
    const Index spare = simd::spare_panels * lanes<double>();
    const double task_bytes = times(height, 3 * (count * width + each) + step, sizeof(double)) +
                              times(spare, width, sizeof(double));
    const auto reserved = team.budget().reserve(
        PointSet<double>::bytes(gradient.program(), std::min(step, z.size())) + task_bytes,
        "The gradient", "Raise max_memory");

    Team::Span span(team, "differentiating");
    for (Index first = 0; first < z.size(); first += step) {
        const Points some = z.range(first, std::min(step, z.size() - first));
        const PointSet<double> packed(gradient.program().centered_on(some), some);
        Stage stage{
            "", times(x.size(), some.size(), gradient.flops_per_pair() + times(3, count, width))};
        stage.most_threads = team.budget().workers(team.threads_for(stage.flops), task_bytes);
        span.cover(as_double(first) / as_double(z.size()),
                   as_double(first + some.size()) / as_double(z.size()));
        team.for_each(stage, ceil_div(x.size(), height), [&](Index task) {
            const Index top = task * height;
            const Points rows = x.range(top, std::min(height, x.size() - top));
            const PackedPoints<double> points = packed.program().pack(rows, simd::spare_panels);
            Eigen::Map<Matrix> sums(out + top * each, each, rows.size());
            if (targets == Targets::all) {
                sums +=
                    gradient.by_points(packed.all(), points.all(), rows, {}, read(c, first), count);
                return;
            }
            PanelMatrix<double> weights(rows.size(), some.size());
            pack(subview(view(c), first, top, some.size(), rows.size()).transposed(),
                 weights.write());
            sums += gradient.by_points(packed.all(), points.all(), rows, weights.read(), {}, 1);
        });
    }
    span.finish();
}

}  // namespace mercer
