// The arguments that models share.
#pragma once

#include <optional>
#include <tuple>
#include <utility>

#include "mercer/detail/eigen.hpp"
#include "mercer/features.hpp"
#include "mercer/kernel.hpp"

namespace mercer::detail {

// A Kernel or a FeatureMap converts to this. With neither, X is the Gram matrix.
struct Basis {
    Basis() = default;
    // NOLINTBEGIN(misc-explicit-constructor)
    Basis(const Kernel& source) : kernel(&source) {}
    Basis(const FeatureMap& source) : features(&source) {}
    // NOLINTEND(misc-explicit-constructor)

    const Kernel* kernel = nullptr;
    const FeatureMap* features = nullptr;
};

struct Data {
    ConstView x;
    ConstView y;
    std::optional<ConstView> weights = std::nullopt;

    [[nodiscard]] const ConstView* weights_or_null() const { return weights ? &*weights : nullptr; }
};

// X, y and perhaps the weights, with a copy of any that is an expression. It converts to Data.
template <class... Inputs>
class Held {
  public:
    explicit Held(const Eigen::DenseBase<Inputs>&... inputs) : matrices_(stored(inputs)...) {}

    operator Data() const {  // NOLINT(misc-explicit-constructor)
        return std::apply([](const auto&... each) { return Data{view(each)...}; }, matrices_);
    }

  private:
    std::tuple<decltype(stored(std::declval<const Eigen::DenseBase<Inputs>&>()))...> matrices_;
};

}  // namespace mercer::detail
