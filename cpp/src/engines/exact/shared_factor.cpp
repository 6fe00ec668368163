#include "engines/exact/shared_factor.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <utility>

#include "linalg/normal_matrix.hpp"
#include "losses/dual_block.hpp"
#include "mercer/errors.hpp"

namespace mercer {

SharedFactor::SharedFactor(Team& team, const GramMatrix& gram, const JointProblem& problem)
    : team_(team),
      problem_(problem),
      entries_(gram.entries(team)),
      size_(gram.size()),
      blocks_(problem.coupled ? Blocks::coupled : Blocks::separate),
      normal_rows_(as_double(size_)) {}

double SharedFactor::bytes(Index rank) const {
    return times(size_, rank + 16, sizeof(double)) + PivotedCholesky::bytes(size_, rank) +
           normal_matrix_bytes<double>(size_, rank + 1) +
           BlockInverse::bytes(blocks_, rank + 1, problem_.functions);
}

Index SharedFactor::next_rank(Index rank) const {
    const Index next = std::min(size_, rank == 0 ? 23 : 2 * rank + 1);
    const double held = rank_ == 0 ? 0 : bytes(rank_);
    return !complete_ && next > rank && team_.budget().allows(bytes(next) - held) ? next : 0;
}

double SharedFactor::normal_flops(Index rank) const {
    return times(normal_rows_, rank, 1.3 * as_double(rank) + 150) + times(200, size_);
}

double SharedFactor::flops(Index rank) const {
    const double pivoting = times(size_, rank, 2 * as_double(rank) + entries_.flops_per_entry);
    return (rank == rank_ ? 0 : pivoting / 4) +  // several steps share it
           BlockInverse::flops(blocks_, rank + 1, problem_.functions, normal_flops(rank));
}

double SharedFactor::flops_to_apply() const {
    return times(size_, rank_, 50 + 8 * problem_.functions) +
           BlockInverse::flops_to_apply(blocks_, rank_, problem_.functions);
}

void SharedFactor::pivot(Index rank, const JointCurvature& curvature) {
    inverse_.reset();
    f_.resize(0, 0);
    reserved_.reset();
    reserved_.emplace(team_.budget(), bytes(rank));
    Vector importance = Vector::Zero(size_);
    for (Index k = 0; k < problem_.functions; ++k) {
        importance += curvature.diagonal(k);
    }
    importance.array() += 0.01 * importance.mean() + 1e-200;
    PivotedCholesky pivoted(entries_, importance / importance.maxCoeff(), rank, 0);
    try {
        pivoted.extend(team_, rank);
    } catch (const SingularError&) {
        throw_indefinite_kernel();
    }
    rank_ = count_of(pivoted.pivots());
    complete_ = rank_ < rank;
    f_ = Matrix::Ones(round_up(cols(), 16), size_);
    const Stage stage{"preconditioner",
                      times(size_, rank_, as_double(rank_) + entries_.flops_per_entry)};
    team_.for_each(
        stage.serial_if(entries_.calls_back), ceil_div(size_, normal_chunk_rows), [&](Index task) {
            const Index top = task * normal_chunk_rows;
            const Index count = std::min(normal_chunk_rows, size_ - top);
            Indices rows(static_cast<std::size_t>(count));
            std::iota(rows.begin(), rows.end(), top);
            f_.block(0, top, rank_, count) =
                unpack(pivoted.factor_rows(team_, rows).read(), count, rank_).transpose();
        });
}

Triangle<double> SharedFactor::normal(Team& team, const Indices& rows,
                                      const Vector& weights) const {
    const auto chunk = [&](Index first, Index count) {
        Matrix scaled(f_.rows(), count);
        for (Index i = 0; i < count; ++i) {
            const Index row = at(rows, first + i);
            scaled.col(i) = std::sqrt(weights[row]) * f_.col(row);
        }
        PanelMatrix<double> panels(count, round_up(cols(), microkernels<double>().tile_rows));
        microkernels<double>().transpose(count, cols(),
                                         row_major<const double>(scaled.data(), scaled.rows()),
                                         transpose_of(panels.write()));
        return panels;
    };
    const Stage making{"preconditioner", times(rows.size(), cols(), 100)};
    return normal_matrix<double>(team, {count_of(rows), cols(), making, chunk});
}

void SharedFactor::prepare(const JointCurvature& curvature) {
    inverse_.reset();
    if (rank_ == 0) {
        return;
    }
    std::atomic<Index> rows{0};
    std::atomic<Index> calls{0};
    // Together, the rows that are left out add far less to the matrix than its identity does.
    const double negligible =
        0.05 / times(diagonal().maxCoeff(), size_, problem_.coupled ? problem_.functions : 1);
    const auto compute = [&](Team& team, const Vector& weights) {
        const double least = std::min(negligible, weights.maxCoeff());
        const Indices kept = indices_where(size_, [&](Index i) { return !(weights[i] < least); });
        rows += count_of(kept);
        ++calls;
        return normal(team, kept, weights);
    };
    const double bytes_each =
        normal_matrix_bytes<double>(size_, cols()) + times(cols(), cols(), sizeof(double));
    try {
        inverse_.emplace(team_, curvature, blocks_, rank_,
                         BlockInverse::Normal{compute, cols(), normal_flops(rank_), bytes_each});
        normal_rows_ = as_double(rows.load()) / as_double(calls.load());
    } catch (const SingularError&) {  // Rounding has spoilt it, and would spoil a larger one.
        complete_ = true;
    }
}

Matrix SharedFactor::explain(const Matrix& m) const {
    Matrix explained = Matrix::Zero(m.rows(), m.cols());
    if (!inverse_) {
        return explained;
    }
    constexpr Index task_rows = 256;
    const auto& kernels = microkernels<double>();
    const Stage stage{"preconditioning", times(size_, cols(), 25 + 4 * m.cols())};
    const auto height = [&](Index task) { return std::min(task_rows, size_ - task * task_rows); };
    const auto rows = [&](Index task) {
        return row_major(f_.col(task * task_rows).data(), f_.rows());
    };
    Matrix weights = Matrix::Zero(cols(), m.cols());
    team_.reduce(
        stage, ceil_div(size_, task_rows),
        [&](Index task) {
            Matrix sum = Matrix::Zero(cols(), m.cols());
            kernels.multiply_transposed(height(task), cols(), rows(task), m.cols(),
                                        read(m, task * task_rows), write(sum), nullptr);
            return sum;
        },
        [&](Index, const Matrix& sum) { weights += sum; });
    weights = inverse_->solve(team_, std::move(weights));
    team_.for_each(stage, ceil_div(size_, task_rows), [&](Index task) {
        kernels.multiply(height(task), cols(), rows(task), m.cols(), read(weights),
                         write(explained, task * task_rows), nullptr);
    });
    return explained;
}

}  // namespace mercer
