// Threads make a few chunks each, then share out the tiles of the result. Each tile adds the chunks
// in order, so it does not matter how many were made at a time.
#include "linalg/normal_matrix.hpp"

#include <algorithm>
#include <vector>

namespace mercer {
namespace {

Index chunks_at_once(const Team& team, Index rows, Index cols) {
    const Index threads = team.threads_for(times(rows, cols, cols + 100));
    const Index each = std::clamp<Index>(2048 / cols, 3, 64);
    return std::min(ceil_div(rows, normal_chunk_rows), threads * each);
}

}  // namespace

template <class T>
double normal_matrix_bytes(const Team& team, Index rows, Index cols) {
    return Triangle<T>::bytes(cols) + times(1.4, chunks_at_once(team, rows, cols),
                                            normal_chunk_rows, cols + simd::block_multiple,
                                            sizeof(T));
}

template <class T>
Triangle<T> normal_matrix(Team& team, const TallMatrix<T>& b, Moments<T>* moments) {
    const auto& kernels = microkernels<T>();
    Team::Span span(team, b.making.name);
    Triangle<T> sum(b.cols);
    sum.fill(team, {"", times(b.cols, b.cols, 20)},
             [&](Index, Index rows, Index, Index cols, Panels<T> tile) {
                 for_each_entry(tile, rows, cols, [](T& value, Index, Index) { value = 0; });
             });
    std::vector<PanelMatrix<T>> transposed;
    while (count_of(transposed) < chunks_at_once(team, b.rows, b.cols)) {
        transposed.emplace_back(sum.padded_size(), normal_chunk_rows);
    }

    const Index slab_rows = count_of(transposed) * normal_chunk_rows;
    for (Index top = 0; top < b.rows; top += slab_rows) {
        const Index rows = std::min(slab_rows, b.rows - top);
        const Index chunks = ceil_div(rows, normal_chunk_rows);
        const auto depth = [&](Index k) {
            return std::min(normal_chunk_rows, rows - k * normal_chunk_rows);
        };
        const auto cover = [&](double from, double to) {
            span.cover((times(top) + times(from, rows)) / times(b.rows),
                       (times(top) + times(to, rows)) / times(b.rows));
        };
        cover(0, 0.5);
        team.for_each({"", b.making.flops * times(rows) / times(b.rows)}, chunks, [&](Index k) {
            PanelMatrix<T>& target = at(transposed, k);
            if (depth(k) < normal_chunk_rows) {
                target.clear();
            }
            const PanelMatrix<T> chunk = b.chunk(top + k * normal_chunk_rows, depth(k));
            kernels.transpose(b.cols, depth(k), transpose_of(chunk.read()),
                              transpose_of(target.write()));
        });
        cover(0.5, 1);
        const MatrixOf<T> y = moments == nullptr ? MatrixOf<T>() : moments->y(top, rows);
        team.for_each({"", times(rows, b.cols, b.cols)}, sum.tile_count(), [&](Index task) {
            const auto [i, j] = sum.tile_at(task);
            for (Index k = 0; k < chunks; ++k) {
                const PanelMatrix<T>& part = at(transposed, k);
                kernels.product(i == j ? simd::Product::add_abt_lower : simd::Product::add_abt,
                                sum.extent(i), sum.extent(j), round_up(depth(k), kernels.tile_cols),
                                part.read(i * sum.edge()), part.read(j * sum.edge()),
                                sum.write(i, j));
                if (i == j && moments != nullptr) {
                    const Index first = i * sum.edge();
                    kernels.multiply_transposed(depth(k), std::min(sum.edge(), b.cols - first),
                                                transpose_of(part.read(first)), y.cols(),
                                                read(y, k * normal_chunk_rows),
                                                write(moments->sum, first));
                }
            }
        });
    }
    for (Index i = 0; i < sum.tiles(); ++i) {
        mirror_lower(sum.write(i, i), sum.extent(i));
    }
    return sum;
}

template double normal_matrix_bytes<float>(const Team&, Index, Index);
template double normal_matrix_bytes<double>(const Team&, Index, Index);
template Triangle<float> normal_matrix(Team&, const TallMatrix<float>&, Moments<float>*);
template Triangle<double> normal_matrix(Team&, const TallMatrix<double>&, Moments<double>*);

}  // namespace mercer
