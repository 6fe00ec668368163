// A symmetric matrix times a few vectors, from each tile of its lower triangle once.
#pragma once

#include <functional>

#include "linalg/dense.hpp"
#include "linalg/triangle.hpp"

namespace mercer {

// Gives a tile of a Triangle of the matrix's size, where it lies or else made in `scratch`.
// Diagonal tiles are whole.
using TileSource = std::function<Panels<const double>(Index row, Index rows, Index col, Index cols,
                                                      PanelMatrix<double>& scratch)>;

Matrix multiply_by_tiles(Team& team, const Stage& stage, const TileSource& tile, const Matrix& v);

}  // namespace mercer
