// The lower triangle of a symmetric matrix, in square tiles.
#pragma once

#include <algorithm>
#include <utility>

#include "linalg/dense.hpp"
#include "runtime/threads.hpp"

namespace mercer {

// Each tile is a panel matrix, which is what the packed product reads and writes: a factorisation
// never packs or copies. The matrix is extended by the identity to whole register tiles.
template <class T>
class Triangle {
  public:
    // With tiles of this size, one strip of the packed product about fills a first-level cache.
    static constexpr Index largest_edge = 288;

    // Small matrices get small tiles, so that there are enough to share out.
    static Index edge_for(Index n) {
        if (n > 1536) {
            return n > 6144 ? largest_edge : 192;
        }
        return std::min<Index>(96, round_up(n, simd::block_multiple));
    }

    static double bytes(Index n) {
        const Index edge = edge_for(n);
        const Index count = ceil_div(n, edge);
        return times(count, count + 1, edge, edge, sizeof(T)) / 2;
    }

    explicit Triangle(Index n) : Triangle(n, edge_for(n)) {}

    // A copy, perhaps in another precision.
    template <class From>
    Triangle(Team& team, const Triangle<From>& source) : Triangle(source.size(), source.edge()) {
        fill(team, {"copying", times(size_, size_, 20)},
             [&](Index row, Index rows, Index col, Index cols, Panels<T> tile) {
                 convert(rows, cols, source.read(row / edge_, col / edge_), tile);
             });
    }

    // Returns a triangle of size 0 that can grow to size n.
    static Triangle with_capacity(Index n) {
        Triangle empty(n);
        empty.size_ = empty.padded_ = empty.tiles_ = 0;
        return empty;
    }

    // The new rows are the identity's.
    void grow(Index n) {
        size_ = n;
        padded_ = round_up(n, microkernels<T>().tile_rows);
        for (; tiles_ * edge_ < n; ++tiles_) {
            std::fill_n(write(tiles_, 0).data, (tiles_ + 1) * edge_ * edge_, T(0));
            for (Index i = tiles_ * edge_; i < (tiles_ + 1) * edge_; ++i) {
                at(i, i) = 1;
            }
        }
    }

    [[nodiscard]] Index size() const { return size_; }
    [[nodiscard]] Index padded_size() const { return padded_; }
    [[nodiscard]] Index edge() const { return edge_; }
    [[nodiscard]] Index tiles() const { return tiles_; }  // along one side
    [[nodiscard]] Index tile_count() const { return tiles_ * (tiles_ + 1) / 2; }

    // The rows of tile row i, padding included.
    [[nodiscard]] Index extent(Index i) const { return std::min(edge_, padded_ - i * edge_); }

    // These return tile (i, j), for j <= i. The tiles of a row are adjacent in memory.
    [[nodiscard]] Panels<T> write(Index i, Index j) {
        return {buffer_.data() + offset(i, j), edge_ * lanes<T>()};
    }
    [[nodiscard]] Panels<const T> read(Index i, Index j) const {
        return {buffer_.data() + offset(i, j), edge_ * lanes<T>()};
    }

    // Returns one entry. The later entries of its row within the tile follow it, lanes() apart.
    [[nodiscard]] T& at(Index row, Index col) { return *write_from(row, col).data; }

    // These return the part of a tile from entry (row, col) on. `row` must start a panel.
    [[nodiscard]] Panels<const T> read_from(Index row, Index col) const {
        return from(read(row / edge_, col / edge_), row % edge_, col % edge_);
    }
    [[nodiscard]] Panels<T> write_from(Index row, Index col) {
        return from(write(row / edge_, col / edge_), row % edge_, col % edge_);
    }

    [[nodiscard]] Vector diagonal() const {
        return Vector::NullaryExpr(size_,
                                   [this](Index i) { return double{*read_from(i, i).data}; });
    }

    // Calls visit(entry, row, col), on the diagonal tiles' upper halves too.
    template <class Visit>
    void for_each_stored(Visit visit) const {
        for (Index row = 0; row < size_; row += edge_) {
            for (Index col = 0; col <= row; col += edge_) {
                const Panels<T> tile{buffer_.data() + offset(row / edge_, col / edge_),
                                     edge_ * lanes<T>()};
                for_each_entry(tile, std::min(edge_, size_ - row), std::min(edge_, size_ - col),
                               [&](T& value, Index i, Index j) { visit(value, row + i, col + j); });
            }
        }
    }

    // For a Cholesky factor, these are the diagonal of the matrix that was factored.
    [[nodiscard]] Vector squared_row_norms() const {
        Vector sums = Vector::Zero(size_);
        for_each_stored(
            [&](double value, Index i, Index j) { sums[i] += j <= i ? value * value : 0; });
        return sums;
    }

    // Returns the full symmetric matrix. The diagonal tiles must hold both their halves.
    [[nodiscard]] Matrix symmetric() const {
        Matrix whole(size_, size_);
        for_each_stored([&](T value, Index i, Index j) { whole(i, j) = whole(j, i) = value; });
        return whole;
    }

    void scale(T factor) {
        for_each_stored([factor](T& value, Index, Index) { value *= factor; });
    }

    void add_to_diagonal(T value) {
        for (Index i = 0; i < size_; ++i) {
            at(i, i) += value;
        }
    }

    // The tile row and column of a number below tile_count(), counting down each column in turn.
    [[nodiscard]] std::pair<Index, Index> tile_at(Index number) const {
        Index j = 0;
        for (; number >= tiles_ - j; ++j) {
            number -= tiles_ - j;
        }
        return {j + number, j};
    }

    // Calls store(row, rows, col, cols, tile) to set each tile, including both halves of a diagonal
    // one.
    template <class Store>
    void fill(Team& team, const Stage& stage, Store store) {
        // A task is a row of tiles, so that threads do not fault the same pages. Longest first.
        team.for_each(stage, tiles_, [&](Index task) {
            const Index i = tiles_ - 1 - task;
            const Index rows = std::min(edge_, size_ - i * edge_);
            for (Index j = 0; j <= i; ++j) {
                team.checkpoint();
                if (rows < extent(i)) {
                    pad(i, j, rows);
                }
                store(i * edge_, rows, j * edge_, j == i ? rows : edge_, write(i, j));
            }
        });
    }

    void set_zero(Team& team) {
        fill(team, {"", times(size_, size_, 20)},
             [](Index, Index rows, Index, Index cols, Panels<T> tile) {
                 for_each_entry(tile, rows, cols, [](T& value, Index, Index) { value = 0; });
             });
    }

  private:
    Triangle(Index n, Index edge)
        : size_(n),
          padded_(round_up(n, microkernels<T>().tile_rows)),
          edge_(edge),
          tiles_(ceil_div(n, edge_)),
          buffer_(tile_count() * edge_ * edge_) {}

    [[nodiscard]] Index offset(Index i, Index j) const {
        return (i * (i + 1) / 2 + j) * edge_ * edge_;
    }

    void pad(Index i, Index j, Index rows) {
        const Panels<T> tile = write(i, j);
        std::fill_n(tile.data, extent(i) * edge_, T(0));
        for (Index r = rows; j == i && r < extent(i); ++r) {
            *from(tile, r, r).data = 1;
        }
    }

    Index size_;
    Index padded_;
    Index edge_;
    Index tiles_;
    Buffer<T> buffer_;
};

}  // namespace mercer
