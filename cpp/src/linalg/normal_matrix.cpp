// Threads make a few chunks each, then share out the tiles of the result. Each tile adds the chunks
// in order, so it does not matter how many were made at a time.
#include "linalg/normal_matrix.hpp"

#include <algorithm>
#include <vector>

namespace mercer {
namespace {

Index chunks_per_thread(Index rows, Index cols, Index targets) {
    return std::min(ceil_div(rows, normal_chunk_rows),
                    std::clamp<Index>(2048 / (cols + targets), 3, 64));
}

// The factor allows for the chunk that the thread is making.
template <class T>
double bytes_per_thread(Index rows, Index cols, Index targets) {
    return times(1.4, chunks_per_thread(rows, cols, targets), normal_chunk_rows,
                 cols + simd::block_multiple + targets, sizeof(T));
}

template <class T>
Index chunks_at_once(Team& team, Index rows, Index cols, Index targets) {
    const Index threads = team.budget().workers(team.threads_for(times(rows, cols, cols + 100)),
                                                bytes_per_thread<T>(rows, cols, targets));
    return std::min(ceil_div(rows, normal_chunk_rows),
                    threads * chunks_per_thread(rows, cols, targets));
}

// Packs some rows of diag(s) Y, padded to whole register tiles of columns.
template <class T>
PanelMatrix<T> pack_targets(const Moments& moments, Index first, Index count) {
    PanelMatrix<T> packed(count, round_up(moments.y.cols(), microkernels<T>().tile_cols));
    for_each_entry(packed.write(), count, moments.y.cols(), [&](T& value, Index i, Index t) {
        const double s = moments.s.size() == 0 ? 1 : moments.s[first + i];
        value = static_cast<T>(s * moments.y(first + i, t));
    });
    return packed;
}

// Adds the products of a slab of `rows` rows, whose chunks are `transposed`, to a strip of one
// tile. The strip starts at the tile's row `first`.
template <class T>
void add_to_strip(const std::vector<PanelMatrix<T>>& transposed, Index rows, Triangle<T>& sum,
                  Index tile, Index first, Index strip_height) {
    const auto& kernels = microkernels<T>();
    const auto [i, j] = sum.tile_at(tile);
    const Index height = std::min(strip_height, sum.extent(i) - first);
    const auto add = [&, i = i, j = j](simd::Product kind, Index left, Index cols) {
        for (Index top = 0; top < rows && cols > 0; top += normal_chunk_rows) {
            const PanelMatrix<T>& part = at(transposed, top / normal_chunk_rows);
            const Index depth = std::min(normal_chunk_rows, rows - top);
            kernels.product(kind, height, cols, round_up(depth, kernels.tile_cols),
                            part.read(i * sum.edge() + first), part.read(j * sum.edge() + left),
                            from(sum.write(i, j), first, left));
        }
    };
    if (height > 0) {
        add(simd::Product::add_abt, 0, i == j ? first : sum.extent(j));
        add(simd::Product::add_abt_lower, first, i == j ? height : 0);
    }
}

}  // namespace

template <class T>
double normal_matrix_bytes(Index rows, Index cols, Index targets) {
    return Triangle<T>::bytes(cols) + bytes_per_thread<T>(rows, cols, targets) +
           times(2, cols + simd::block_multiple, targets, sizeof(T));
}

template <class T>
Triangle<T> normal_matrix(Team& team, const TallMatrix<T>& b, Moments* moments) {
    const auto& kernels = microkernels<T>();
    Team::Span span(team, b.making.name);
    Triangle<T> sum(b.cols);
    sum.set_zero(team);
    const Index target_count = moments == nullptr ? 0 : moments->y.cols();
    std::vector<PanelMatrix<T>> transposed;
    const Index at_once = chunks_at_once<T>(team, b.rows, b.cols, target_count);
    while (count_of(transposed) < at_once) {
        transposed.emplace_back(sum.padded_size(), normal_chunk_rows);
    }
    std::vector<PanelMatrix<T>> targets(transposed.size());
    const Index width = round_up(target_count, kernels.tile_cols);
    PanelMatrix<T> products(team, sum.padded_size(), width, 0, [](Index, Index, Panels<T>) {});

    // A small result has too few tiles to occupy the threads, so its tasks take strips of them.
    const Index strip_height = sum.tiles() < 8 ? simd::block_multiple : sum.edge();
    const Index slab_rows = count_of(transposed) * normal_chunk_rows;
    for (Index top = 0; top < b.rows; top += slab_rows) {
        const Index rows = std::min(slab_rows, b.rows - top);
        const Index chunks = ceil_div(rows, normal_chunk_rows);
        const auto depth = [&](Index k) {
            return std::min(normal_chunk_rows, rows - k * normal_chunk_rows);
        };
        const auto cover = [&](double from, double to) {
            span.cover((as_double(top) + times(from, rows)) / as_double(b.rows),
                       (as_double(top) + times(to, rows)) / as_double(b.rows));
        };
        cover(0, 0.5);
        team.for_each(
            {"", b.making.flops * as_double(rows) / as_double(b.rows)}, chunks, [&](Index k) {
                PanelMatrix<T>& target = at(transposed, k);
                if (depth(k) < normal_chunk_rows) {
                    target.clear();
                }
                const PanelMatrix<T> chunk = b.chunk(top + k * normal_chunk_rows, depth(k));
                kernels.transpose(b.cols, depth(k), transpose_of(chunk.read()),
                                  transpose_of(target.write()));
                if (moments != nullptr) {
                    at(targets, k) =
                        pack_targets<T>(*moments, top + k * normal_chunk_rows, depth(k));
                }
            });
        cover(0.5, 1);
        const auto add_to_products = [&](Index i, Index left) {
            for (Index k = 0; k < chunks; ++k) {
                kernels.product(
                    simd::Product::add_ab, sum.extent(i), std::min(sum.edge(), width - left),
                    round_up(depth(k), kernels.lanes), at(transposed, k).read(i * sum.edge()),
                    at(targets, k).read(0, left), products.write(i * sum.edge(), left));
            }
        };
        const Index strips = sum.edge() / strip_height;
        const Index tasks = strips * sum.tile_count() + sum.tiles() * ceil_div(width, sum.edge());
        team.for_each({"", times(rows, b.cols, b.cols + 2 * width)}, tasks, [&](Index task) {
            if (const Index extra = task - strips * sum.tile_count(); extra >= 0) {
                add_to_products(extra % sum.tiles(), extra / sum.tiles() * sum.edge());
            } else {
                const Index first = (strips - 1 - task % strips) * strip_height;
                add_to_strip(transposed, rows, sum, task / strips, first, strip_height);
            }
        });
    }
    for (Index i = 0; i < sum.tiles(); ++i) {
        mirror_lower(sum.write(i, i), sum.extent(i));
    }
    if (moments != nullptr) {
        moments->sum = unpack(products.read(), b.cols, target_count);
    }
    return sum;
}

template double normal_matrix_bytes<float>(Index, Index, Index);
template double normal_matrix_bytes<double>(Index, Index, Index);
template Triangle<float> normal_matrix(Team&, const TallMatrix<float>&, Moments*);
template Triangle<double> normal_matrix(Team&, const TallMatrix<double>&, Moments*);

}  // namespace mercer
