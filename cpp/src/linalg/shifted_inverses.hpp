// r' (A + s I)^-1 r and r' (A + s I)^-1 Y, for many rows r and many shifts s.
//
// With A = Q B Q' and B + s I = L L', both come from z = L^-1 Q' r, by a recurrence along the
// band's blocks that takes O(n) flops for each row and shift.
#pragma once

#include <vector>

#include "linalg/band_reduction.hpp"

namespace mercer {

class ShiftedInverses {
  public:
    static double bytes(Index size, Index shifts, Index targets);

    // `band` outlives this.
    ShiftedInverses(Team& team, const BandReduction& band, const Vector& shifts, const Matrix& y);

    // False where A + s I is singular to working precision. Nothing is summed for that shift.
    [[nodiscard]] bool regular(Index shift) const { return at(shift).regular; }

    // The sums for a few rows r. It works within one task at a time.
    class Rows {
      public:
        // Every shift passes over this many columns, while they are in the cache.
        static constexpr Index cached_cols = 4 * simd::block_multiple;

        static double bytes(Index rows, Index shifts, Index targets);

        Rows(const ShiftedInverses& inverses, Index count);

        // The next columns of r' Q, in whole blocks.
        void take(Team& team, Panels<const double> columns, Index count);

        Matrix squares;   // rows x shifts
        Matrix products;  // for each shift, a column for each of Y's

      private:
        const ShiftedInverses& inverses_;
        Index taken_ = 0;
        std::vector<PanelMatrix<double>> last_;  // z's last block, for each shift
    };

  private:
    struct Factor {
        PanelMatrix<double> l;  // laid out as the band is
        Matrix targets;         // L^-1 Q' Y
        bool regular = true;
    };

    [[nodiscard]] const Factor& at(Index shift) const {
        return factors_[static_cast<std::size_t>(shift)];
    }
    void factor(double shift, Factor& out) const;

    const BandReduction& band_;
    Index targets_;
    std::vector<Factor> factors_;
};

}  // namespace mercer
