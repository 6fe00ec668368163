// A function of one column as the states of a Markov chain at the sorted training points, which are
// its knots. A value takes O(log n), from the knots on either side.
#pragma once

#include "data/points.hpp"
#include "evaluate/expansion_gradient.hpp"
#include "evaluate/point_set.hpp"
#include "kernels/chain.hpp"

namespace mercer {

// Each knot stores its state, followed by its adjoint: the coefficients from that knot on,
// propagated back through the transitions and summed. Plain sums of the coefficients would cancel.
constexpr Index numbers_per_knot(const Chain& chain) { return 2 * Index{chain.states}; }

struct ChainStates {
    Chain chain;
    Matrix knots;    // one column, in increasing order
    Matrix numbers;  // numbers_per_knot rows for each knot, and a column for each target

    void evaluate(Team& team, const Points& x, const RowSink& sink) const;
    // As add_expansion_gradient, where `columns` is `numbers` or some combinations of its columns.
    void add_gradient(Team& team, const Matrix& columns, Targets targets, const Points& x,
                      double* out) const;
};

}  // namespace mercer
