// Evaluating random features, once they are drawn.
#pragma once

#include <utility>
#include <vector>

#include "features/draws.hpp"
#include "linalg/panels.hpp"

namespace mercer {

template <class T>
class DrawnFeatures {
  public:
    explicit DrawnFeatures(const Draws& draws);

    [[nodiscard]] Index width() const { return width_; }

    // Row-major. Throws NumericalError if a value overflows.
    void store(const ConstView& x, T* out, Index stride) const;

  private:
    Index width_;
    Index columns_per_draw_;
    Index count_;
    T amplitude_;
    PanelMatrix<T> frequencies_;
    std::vector<std::pair<Activation, PanelMatrix<T>>> neurons_;
    std::vector<BasisChoice> bases_;
};

}  // namespace mercer
