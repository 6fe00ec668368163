#include "losses/block_inverse.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "linalg/cholesky.hpp"
#include "runtime/side_by_side.hpp"

namespace mercer {
namespace {

// Calls visit(entry, j) for the `count` entries of a row that start in column `left`.
template <class Visit>
void along_row(Triangle<double>& whole, Index row, Index left, Index count, Visit visit) {
    const Index step = lanes<double>();
    for (Index first = left; first < left + count;) {
        const Index last = std::min(left + count, round_up(first + 1, whole.edge()));
        // NOLINTNEXTLINE(misc-const-correctness): some visitors write to the entries.
        double* const entries = &whole.at(row, first);
        for (Index j = first; j < last; ++j) {
            visit(entries[(j - first) * step], j - left);
        }
        first = last;
    }
}

// Each pair of classes adds a positive semidefinite term, so the sum is that too, however roughly
// each is estimated. Every block is symmetric, and each row of blocks sums to zero.
Triangle<double> coupled_normal(Team& team, const JointCurvature& curvature,
                                const BlockInverse::Normal& normal) {
    const Index count = curvature.entries().cols();
    const Index cols = normal.cols;
    Triangle<double> whole(count * cols);
    whole.set_zero(team);
    std::vector<std::pair<Index, Index>> pairs;
    for (Index k = 1; k < count; ++k) {
        for (Index l = 0; l < k; ++l) {
            pairs.emplace_back(k, l);
        }
    }
    side_by_side(team, count_of(pairs), normal.flops, normal.bytes, [&](Team& own, Index pair) {
        const auto [k, l] = at(pairs, pair);
        const Matrix block = normal.compute(own, curvature.between(k, l)).symmetric();
        for (Index i = 0; i < cols; ++i) {
            along_row(whole, k * cols + i, l * cols, cols,
                      [&](double& entry, Index j) { entry = -block(j, i); });
        }
    });
    team.for_each({"", times(100, pairs.size(), cols, cols)}, count, [&](Index k) {
        for (Index i = 0; i < cols; ++i) {
            Vector sum = Vector::Zero(i + 1);
            for (Index l = 0; l < count; ++l) {
                along_row(whole, std::max(k, l) * cols + i, std::min(k, l) * cols,
                          l == k ? 0 : i + 1, [&](double entry, Index j) { sum[j] -= entry; });
            }
            along_row(whole, k * cols + i, k * cols, i + 1,
                      [&](double& entry, Index j) { entry = sum[j]; });
        }
    });
    return whole;
}

}  // namespace

double BlockInverse::bytes(Blocks blocks, Index cols, Index functions) {
    if (blocks == Blocks::coupled) {
        return Triangle<double>::bytes(cols * functions) + times(cols, cols, sizeof(double));
    }
    return times(blocks == Blocks::shared ? 1 : functions, Triangle<double>::bytes(cols));
}

double BlockInverse::flops(Blocks blocks, Index cols, Index functions, double normal_flops) {
    const double each = normal_flops + times(300, cols, cols) + 3e6;
    if (blocks == Blocks::coupled) {
        const Index size = cols * functions;
        return times(functions, functions - 1, each) / 2 + times(0.4, size, size, size);
    }
    return times(blocks == Blocks::shared ? 1 : functions, each + times(0.4, cols, cols, cols));
}

double BlockInverse::flops_to_apply(Blocks blocks, Index cols, Index functions) {
    const double entries = times(cols, cols, functions);
    return blocks == Blocks::shared ? times(40, cols, cols) + 2 * entries
                                    : times(40, entries, blocks == Blocks::coupled ? functions : 1);
}

BlockInverse::BlockInverse(Team& team, const JointCurvature& curvature, Blocks blocks, Index width,
                           const Normal& normal)
    : coupled_(curvature.coupled()) {
    const Index count = curvature.entries().cols();
    // The diagonal is raised above its rounding error. That also mends the singular direction in
    // which the intercepts of all the classes move together.
    const auto factored = [&](Team& own, Triangle<double> matrix) {
        for (Index i = 0; i < matrix.size(); ++i) {
            double& diagonal = matrix.at(i, i);
            if (i % normal.cols < width) {
                diagonal += 1 + 1e-12 * diagonal;
            } else {
                diagonal = diagonal > 1e-200 ? (1 + 1e-9) * diagonal : 1;
            }
        }
        cholesky(own, matrix);
        return matrix;
    };
    if (blocks == Blocks::coupled) {
        factors_.push_back(factored(team, coupled_normal(team, curvature, normal)));
    } else if (blocks == Blocks::separate) {
        std::generate_n(std::back_inserter(factors_), count, [] { return Triangle<double>(1); });
        side_by_side(team, count, normal.flops, normal.bytes, [&](Team& own, Index k) {
            at(factors_, k) = factored(own, normal.compute(own, curvature.diagonal(k)));
        });
    } else {
        Vector mean = Vector::Zero(curvature.entries().rows());
        for (Index k = 0; k < count; ++k) {
            mean += curvature.diagonal(k) / as_double(count);
        }
        factors_.push_back(factored(team, normal.compute(team, mean)));
    }
}

Matrix BlockInverse::solve(Team& team, Matrix m) const {
    // Coupled functions sum to zero, and stay so only if each step does.
    const auto center = [&] {
        if (coupled_) {
            m.colwise() -= Vector(m.rowwise().mean());
        }
    };
    center();
    const Index share = m.size() / count_of(factors_);
    for (Index k = 0; k < count_of(factors_); ++k) {
        const Triangle<double>& factor = at(factors_, k);
        Eigen::Map<Matrix> part(m.data() + k * share, factor.size(), share / factor.size());
        part = mercer::solve(team, factor, Inverse::of_matrix, part);
    }
    center();
    return m;
}

}  // namespace mercer
