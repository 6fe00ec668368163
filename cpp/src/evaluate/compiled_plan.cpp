// The plan of a kernel expression.
#include <type_traits>
#include <utility>

#include "evaluate/linear_source.hpp"

namespace mercer {
namespace {

template <class T>
class CompiledPlan final : public KernelPlan {
  public:
    CompiledPlan(Kernel expression, const PointShape& points)
        : kernel_(std::move(expression)), program_(node_of(kernel_), points) {
        if (program_.reads_sparse_rows()) {
            linear_ = LinearForm::of(node_of(kernel_), points.dimension);
        }
    }

    const Kernel* kernel() const override { return &kernel_; }
    bool calls_back() const override { return program_.calls_back(); }
    Precision precision() const override { return detail::precision_of<T>; }
    bool has_single_precision() const override { return !calls_back() && !linear_; }
    PointShape shape() const override { return program_.shape(); }
    double flops_per_entry() const override {
        return program_.flops_per_pair() * sizeof(T) / sizeof(double);
    }
    Index packed_width() const override { return program_.width(); }
    double source_bytes(Index points) const override {
        return PointSet<T>::bytes(program_, points);
    }

    void check(const Points& points, const char* name) const override {
        program_.check(points, name);
    }

    void store(Team& team, const Points& x, const Points& z, Layout<double> out) const override {
        PointSet<T>(program_.centered_on(z), z).store_rows(team, x, out);
    }

    Vector diagonal(Team& team, const Points& x) const override {
        MatrixOf<T> values(x.size(), 1);
        kernel_diagonal(team, program_, x, values.data());
        return values.template cast<double>();
    }

    std::shared_ptr<KernelSource> source(Team* team, Points points) const override {
        if constexpr (std::is_same_v<T, double>) {
            if (linear_) {
                return std::make_shared<LinearSource>(team, shared_from_this(), program_, *linear_,
                                                      points);
            }
        }
        return std::make_shared<CompiledSource<T>>(team, shared_from_this(), program_, points);
    }

  private:
    Kernel kernel_;
    Program<T> program_;
    std::optional<LinearForm> linear_;
};

}  // namespace

Plan compiled_plan(const Kernel& kernel, const PointShape& shape) {
    return std::make_shared<const CompiledPlan<double>>(kernel, shape);
}

Plan KernelPlan::in(Precision wanted) const {
    if (!has_single_precision() || wanted == precision()) {
        return shared_from_this();
    }
    return wanted == Precision::float64
               ? compiled_plan(*kernel(), shape())
               : std::make_shared<const CompiledPlan<float>>(*kernel(), shape());
}

Plan KernelPlan::suited_to(const Points& points) const {
    if (kernel() == nullptr || points.is_sparse() == shape().nonzeros.has_value()) {
        return shared_from_this();
    }
    return compiled_plan(*kernel(), {dimension(), points.shape().nonzeros})->in(precision());
}

PointSet<float> KernelPlan::in_single_precision(Team& team, const Points& points) const {
    return {Program<float>(node_of(*kernel()), shape()).centered_on(points), points, &team};
}

}  // namespace mercer
