// The inverse of a factored matrix, a tile at a time.
#pragma once

#include "linalg/triangle.hpp"

namespace mercer {

// Holds U = L'^-1, from n^3 / 3 flops. All the tiles of (L L')^-1 = U U' take as many again.
class InverseFactor {
  public:
    InverseFactor(Team& team, const Triangle<double>& l);

    // Within one task: adds tile (i, j) of the inverse to `out`, for j <= i. A diagonal tile gets
    // both its halves.
    void add_tile(Team& team, Index i, Index j, Panels<double> out) const;

  private:
    // Tile (i, j) of U, which is upper triangular, lies in place (j, i).
    Triangle<double> upper_;
};

// Returns the diagonal of (L L')^-1 from row `first` on. That depends on L's trailing block alone,
// so h rows take h^3 / 3 flops.
Vector inverse_diagonal(Team& team, const Triangle<double>& l, Index first);

}  // namespace mercer
