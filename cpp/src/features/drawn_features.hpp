// Evaluating random features, once they are drawn.
#pragma once

#include <utility>
#include <vector>

#include "evaluate/expansion_gradient.hpp"
#include "features/draws.hpp"
#include "linalg/panels.hpp"

namespace mercer {

template <class T>
class DrawnFeatures {
  public:
    DrawnFeatures(Team& team, const Draws& draws);

    [[nodiscard]] Index width() const { return width_; }

    // Writes the features of x, row-major. Throws NumericalError if a value overflows.
    void store(Team& team, const ConstView& x, T* out, Index stride) const;

    // Within one task: as add_expansion_gradient, for these features times `weights`. T is double.
    void add_gradient(const ConstView& x, const Matrix& weights, Targets targets,
                      double* out) const;

  private:
    void store_slice(const ConstView& x, T* out, Index stride) const;

    Index width_;
    Index columns_per_draw_;
    Index count_;
    T amplitude_;
    PanelMatrix<T> frequencies_;
    std::vector<std::pair<Activation, PanelMatrix<T>>> neurons_;
    std::vector<BasisChoice> bases_;
};

}  // namespace mercer
