#include "kernels/program.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "mercer/errors.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

using detail::KernelKind;
using simd::Metric;
using simd::Operation;
using simd::Profile;

// Evaluating the larger operand first keeps the stack within log2(leaves) + 1.
static_assert(detail::most_leaves <= 1 << (simd::deepest_stack - 1));

std::vector<Index> columns_of(const KernelNode& node, Index features) {
    if (node.columns.empty()) {
        std::vector<Index> all(static_cast<std::size_t>(features));
        std::iota(all.begin(), all.end(), 0);
        return all;
    }
    for (const Index column : node.columns) {
        require(column < features, "columns names column ", column, ", but X has ", features,
                " features");
    }
    return node.columns;
}

Profile matern_profile(double nu) {
    if (nu == 0.5) {
        return Profile::matern12;
    }
    return nu == 1.5 ? Profile::matern32 : Profile::matern52;
}

// Measured times, as flops of the packed product.
template <class T>
double flops_of(const simd::Step<T>& step) {
    if (step.metric == Metric::arc_step || step.metric == Metric::arc_ramp) {
        return times(6, step.features) + 150;
    }
    if (step.profile == Profile::identity || step.profile == Profile::power) {
        return times(3, step.features) + 10;
    }
    return times(3, step.features) + (step.profile == Profile::exponential ? 45 : 90);
}

}  // namespace

template <class T>
Program<T>::Program(const KernelNode& kernel, Index features) : features_(features) {
    emit(kernel);
}

template <class T>
void Program<T>::emit(const KernelNode& node) {
    if (!node.left) {
        emit_term(node);
        return;
    }
    const KernelNode* first = node.left.get();
    const KernelNode* second = node.right.get();
    if (second->leaves > first->leaves || first->kind == KernelKind::constant) {
        std::swap(first, second);
    }
    emit(*first);
    simd::Step<T> step{};
    if (node.kind == KernelKind::product && second->kind == KernelKind::constant) {
        step.operation = Operation::scale;
        step.constant = static_cast<T>(second->parameter);
    } else {
        emit(*second);
        step.operation = node.kind == KernelKind::sum ? Operation::add : Operation::multiply;
    }
    steps_.push_back(step);
}

template <class T>
void Program<T>::emit_term(const KernelNode& node) {
    simd::Step<T> step{};
    step.operation = Operation::term;
    step.metric = Metric::squared_euclidean;
    step.profile = Profile::identity;
    Embedding embedding{Embedding::Kind::copy, columns_of(node, features_), 0};
    const std::size_t count = embedding.columns.size();
    require(node.length_scale.size() <= 1 || node.length_scale.size() == count, "length_scale has ",
            node.length_scale.size(), " values, but the kernel acts on ", count, " features");

    constexpr double epsilon = std::numeric_limits<T>::epsilon();
    double factor = 1;  // on the distance, besides the length scale
    switch (node.kind) {
        case KernelKind::periodic:
            embedding.kind = Embedding::Kind::circle;
            embedding.period = node.parameter;
            [[fallthrough]];
        case KernelKind::rbf:
            step.profile = Profile::exponential;
            factor = 0.5;
            break;
        case KernelKind::matern:
            step.profile = matern_profile(node.parameter);
            factor = 2 * node.parameter;
            break;
        case KernelKind::laplacian:
            step.metric = Metric::manhattan;
            step.profile = Profile::exponential;
            break;
        case KernelKind::rational_quadratic:
            // Past this shape it is an RBF kernel to the last digit, and 1 / shape may underflow.
            step.profile = Profile::rational_quadratic;
            step.constant = static_cast<T>(std::min(node.parameter, 1e4 / epsilon));
            factor = 0.5 / step.constant;
            break;
        case KernelKind::polynomial:
            step.profile = Profile::power;
            step.scale = static_cast<T>(node.parameter);
            step.constant = static_cast<T>(node.coef0);
            step.degree = node.degree;
            [[fallthrough]];
        case KernelKind::linear:
            step.metric = Metric::dot;
            break;
        case KernelKind::min:
            require(count == 1, "the Min kernel takes one feature, but got ", count,
                    "; choose one with columns");
            step.metric = Metric::minimum;
            nonnegative_columns_.push_back(embedding.columns.front());
            break;
        case KernelKind::arc_cosine:
            step.metric = node.degree == 0 ? Metric::arc_step : Metric::arc_ramp;
            embedding.kind =
                node.degree == 0 ? Embedding::Kind::direction : Embedding::Kind::direction_and_norm;
            break;
        default:
            step.metric = Metric::constant;
            step.constant = static_cast<T>(node.parameter);
            embedding.columns.clear();
    }
    use_embedding(step, std::move(embedding));
    if (!node.length_scale.empty()) {
        use_length_scales(step, node, factor);
    }
    flops_per_pair_ += flops_of(step);
    steps_.push_back(step);
}

template <class T>
void Program<T>::use_embedding(simd::Step<T>& step, Embedding embedding) {
    step.features = embedding.width();
    for (const Embedding& earlier : embeddings_) {
        if (earlier == embedding) {
            return;
        }
        step.first_feature += earlier.width();
    }
    width_ += step.features;
    embeddings_.push_back(std::move(embedding));
}

template <class T>
void Program<T>::use_length_scales(simd::Step<T>& step, const KernelNode& node, double factor) {
    const std::vector<double>& scales = node.length_scale;
    const double first = scales.front();
    // Scaling the summed distance is cheaper than scaling each difference, but in extreme units
    // the unscaled squares would overflow or vanish.
    const bool moderate = first > 0x1p-30 && first < 0x1p30;
    if (moderate &&
        std::all_of(scales.begin(), scales.end(), [=](double l) { return l == first; })) {
        step.scale =
            static_cast<T>(factor / (step.metric == Metric::manhattan ? first : first * first));
        return;
    }
    std::vector<T> weights(static_cast<std::size_t>(step.features));
    for (std::size_t j = 0; j < weights.size(); ++j) {
        weights[j] = static_cast<T>(std::clamp<double>(1 / scales[j % scales.size()],
                                                       std::numeric_limits<T>::denorm_min(),
                                                       std::numeric_limits<T>::max()));
    }
    step.scale = static_cast<T>(factor);
    step.weights = weights_.emplace_back(std::move(weights)).data();
}

template <class T>
void Program<T>::check(const ConstView& points, const char* name) const {
    require_data(points, name);
    require(points.cols == features_, name, " has ", points.cols, " features, but ", features_,
            " were expected");
    for (const Index column : nonnegative_columns_) {
        const ConstView values = subview(points, 0, column, points.rows, 1);
        if (const auto found = find_outside(values, 0, std::numeric_limits<double>::max())) {
            throw std::invalid_argument(text("the Min kernel takes no negative values, but ", name,
                                             " contains ", entry(values, found->first, 0),
                                             " in row ", found->first, ", column ", column));
        }
    }
}

template <class T>
void Program<T>::embed(const ConstView& points, Panels<T> out) const {
    for (const Embedding& embedding : embeddings_) {
        embedding.apply(points, out);
        out = from(out, 0, embedding.width());
    }
}

void throw_kernel_overflow() {
    throw NumericalError(
        "the kernel's values overflow; scale the data or the kernel down (or use float64)");
}

template class Program<float>;
template class Program<double>;

}  // namespace mercer
