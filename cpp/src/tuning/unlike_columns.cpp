#include "tuning/unlike_columns.hpp"

#include <cmath>
#include <utility>

#include "tuning/data_scales.hpp"

namespace mercer {

double range_of(const Vector& sizes) {
    return sizes.maxCoeff() / (sizes.array() > 0).select(sizes, sizes.maxCoeff()).minCoeff();
}

std::optional<UnlikeColumns> find_unlike_columns(const TunableKernel& kernel, const ConstView& x) {
    if (shares_one_scale(x)) {
        return std::nullopt;
    }
    const Vector all_spreads = column_spreads(x);
    for (Index k = 0; k < kernel.size(); ++k) {
        const Hyperparameter& shared = at(kernel.hyperparameters, k);
        if (shared.parameter->role != Role::length_scale || shared.leaf->length_scale_count() > 1 ||
            !shared.transforms.empty() || !kernel.is_free(k)) {
            continue;
        }
        const Vector spreads = all_spreads(shared.leaf->columns_among(x.cols));
        if (!(range_of(spreads) >= unlike_factor)) {
            continue;
        }
        const Vector lengths = typical_lengths(spreads);
        Index position = 0;
        const Kernel mended = with_leaves_changed(*kernel.plan->kernel(), [&](KernelNode& leaf) {
            const Index first =
                std::exchange(position, position + count_of(hyperparameters_of(leaf)));
            if (first == k && leaf.length_scale_count() == 1) {
                leaf.parameters.front().assign(lengths.begin(), lengths.end());
            }
        });
        KernelBounds bounds = kernel.bounds;
        at(bounds, k) = std::nullopt;
        bounds.insert(bounds.begin() + k, static_cast<std::size_t>(lengths.size() - 1),
                      std::nullopt);
        return UnlikeColumns{range_of(spreads),
                             {compiled_plan(mended, kernel.plan->shape()), bounds},
                             k,
                             lengths.size()};
    }
    return std::nullopt;
}

}  // namespace mercer
