#include "linalg/pivoted_cholesky.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "linalg/cholesky.hpp"
#include "mercer/errors.hpp"
#include "runtime/checks.hpp"

namespace mercer {
namespace {

constexpr Index task_rows = 48;
constexpr Index block_rows = 96;  // the most that are eliminated together
constexpr Index most_draws = 16 * task_rows;

std::vector<double> first_bounds(const Vector& diagonal, const Vector& importance) {
    std::vector<double> bounds(static_cast<std::size_t>(diagonal.size()));
    Eigen::Map<Vector>(bounds.data(), diagonal.size()) =
        diagonal.cwiseMax(0.0).cwiseProduct(importance);
    return bounds;
}

// A zero diagonal gives no pivots that could show the matrix to be indefinite, so a sample of the
// other entries is checked.
double largest_sampled_entry(const MatrixEntries& entries) {
    const Indices rows = Random(0, 0).subset(entries.diagonal.size(), block_rows);
    PanelMatrix<double> corner(count_of(rows), count_of(rows));
    entries.gather(rows, rows, corner.write());
    return unpack(corner.read(), count_of(rows), count_of(rows)).cwiseAbs().maxCoeff();
}

}  // namespace

struct PivotedCholesky::Proposal {
    Index row;
    double bound;
    double residual = 0;
    const double* factor_row = nullptr;  // its entries are lanes() apart
};

struct PivotedCholesky::Batch {
    struct Draw {
        std::size_t proposal;
        double bar;  // the residual must exceed this uniform random fraction of its bound
    };

    std::vector<Proposal> proposals;  // each row once
    std::vector<Draw> draws;
    std::vector<PanelMatrix<double>> factor_rows;
    double trace = 0;
};

double least_pivot_share(Precision precision, Index rank) {
    return precision == Precision::float64 ? times(rank, std::numeric_limits<double>::epsilon())
                                           : 10 * std::sqrt(as_double(rank)) * single_epsilon;
}

double PivotedCholesky::bytes(Index size, Index most_pivots) {
    const Index rows = 5 * size + std::min(size, most_draws + block_rows) * most_pivots;
    return Triangle<double>::bytes(most_pivots) + times(rows, sizeof(double));
}

PivotedCholesky::PivotedCholesky(const MatrixEntries& entries, Vector importance, Index most_pivots,
                                 std::uint64_t seed)
    : entries_(entries),
      importance_(importance.size() == 0 ? Vector::Ones(entries.diagonal.size())
                                         : std::move(importance)),
      least_share_(least_pivot_share(entries.precision, most_pivots)),
      negative_limit_(-1e-3 * entries.diagonal.cwiseAbs().maxCoeff()),
      random_(seed, 0),
      bounds_(first_bounds(entries.diagonal, importance_)),
      factor_(Triangle<double>::with_capacity(most_pivots)) {
    Index lowest = 0;
    if (entries.diagonal.minCoeff(&lowest) < 0) {
        set_residual(lowest, entries.diagonal[lowest]);
    } else if (entries.diagonal.isZero(0)) {
        set_residual(lowest, -largest_sampled_entry(entries));
    }
}

double PivotedCholesky::floor(Index row) const {
    return least_share_ * std::abs(entries_.diagonal[row]);
}

void PivotedCholesky::set_residual(Index row, double residual) {
    if (!(residual >= negative_limit_)) {
        throw SingularError(
            "the kernel is not positive semidefinite on these points, as Nystrom needs it to be; "
            "choose another kernel or other parameters");
    }
    bounds_.set(row, residual > floor(row) ? residual * importance_[row] : 0);
}

PanelMatrix<double> PivotedCholesky::factor_rows(Team& team, const Indices& rows) const {
    PanelMatrix<double> block(count_of(rows), factor_.padded_size());
    if (!pivots_.empty()) {
        entries_.gather(rows, pivots_, block.write());
        whiten_rows(team, factor_, count_of(rows), block);
    }
    return block;
}

PivotedCholesky::Batch PivotedCholesky::propose(Team& team, Index draws) {
    Batch batch;
    std::unordered_map<Index, std::size_t> positions;
    for (Index i = 0; i < draws; ++i) {
        const Index row = bounds_.draw(random_);
        const auto [found, is_new] = positions.try_emplace(row, batch.proposals.size());
        const double bound = bounds_.weight(row) / importance_[row];
        if (is_new) {
            batch.proposals.push_back({row, bound});
        }
        batch.draws.push_back({found->second, std::max(bound * random_.uniform(), floor(row))});
    }

    const Index count = count_of(batch.proposals);
    const Index rank = count_of(pivots_);
    const Stage stage{"pivoting", times(count, rank, as_double(rank) + entries_.flops_per_entry)};
    flops_ += 1.5 * stage.flops + times(count, 400 * rank + 30'000);  // most of it on one thread
    batch.factor_rows.resize(static_cast<std::size_t>(ceil_div(count, task_rows)));
    team.for_each(
        stage.serial_if(entries_.calls_back), count_of(batch.factor_rows), [&](Index task) {
            Proposal* const own = batch.proposals.data() + task * task_rows;
            Indices rows;
            for (Index i = 0; i < std::min(task_rows, count - task * task_rows); ++i) {
                rows.push_back(own[i].row);
            }
            PanelMatrix<double>& block = at(batch.factor_rows, task);
            block = factor_rows(team, rows);
            for_each_entry(block.read(), count_of(rows), rank, [own](double value, Index i, Index) {
                own[i].residual += value * value;
            });
            for (Index i = 0; i < count_of(rows); ++i) {
                own[i].residual = entries_.diagonal[own[i].row] - own[i].residual;
                own[i].factor_row = block.read(i).data;
            }
        });

    const double per_draw = bounds_.total() / static_cast<double>(draws);
    for (const Batch::Draw& draw : batch.draws) {
        const Proposal& proposal = batch.proposals[draw.proposal];
        batch.trace += per_draw * std::max(proposal.residual, 0.0) / proposal.bound;
        set_residual(proposal.row, proposal.residual);
    }
    acceptance_ = std::max(batch.trace / times(per_draw, draws), 1e-6);
    return batch;
}

// Returns the lower triangle of the Schur complement of the earlier pivots, at these rows.
Matrix PivotedCholesky::remainder(const std::vector<const Proposal*>& block) const {
    const auto& kernels = microkernels<double>();
    const Index count = count_of(block);
    const Index side = round_up(count, kernels.tile_rows);
    const Index step = kernels.lanes;
    PanelMatrix<double> earlier(side, factor_.padded_size());
    for_each_entry(earlier.write(), count, count_of(pivots_), [&](double& value, Index i, Index j) {
        value = at(block, i)->factor_row[j * step];
    });
    Indices rows(block.size());
    std::transform(block.begin(), block.end(), rows.begin(), std::mem_fn(&Proposal::row));
    PanelMatrix<double> packed(side, side);
    entries_.gather(rows, rows, packed.write());
    for (Index k = 0; k < factor_.tiles(); ++k) {
        const Panels<const double> part = earlier.read(0, k * factor_.edge());
        kernels.product(simd::Product::subtract_abt_lower, side, side, factor_.extent(k), part,
                        part, packed.write());
    }
    return unpack(packed.read(), count, count);
}

// Adds a pivot, whose row of the factor is the proposal's factor_row followed by `rest`.
void PivotedCholesky::append(const Proposal& proposal, const RowVector& rest) {
    const Index row = count_of(pivots_);
    const Index held = row + 1 - rest.size();
    const Index step = lanes<double>();
    factor_.grow(row + 1);
    for (Index first = 0; first <= row; first += factor_.edge()) {
        double* const target = &factor_.at(row, first);
        for (Index j = first; j < std::min(row + 1, first + factor_.edge()); ++j) {
            target[(j - first) * step] = j < held ? proposal.factor_row[j * step] : rest[j - held];
        }
    }
    pivots_.push_back(proposal.row);
    set_residual(proposal.row, 0);
}

void PivotedCholesky::accept(const Batch& batch, Index most) {
    std::vector<const Proposal*> block;
    std::vector<std::pair<Index, double>> candidates;  // each draw's index in `block`, and its bar
    for (const Batch::Draw& draw : batch.draws) {
        const Proposal* const proposal = &batch.proposals[draw.proposal];
        if (proposal->residual > draw.bar && count_of(block) < block_rows) {
            candidates.emplace_back(std::find(block.begin(), block.end(), proposal) - block.begin(),
                                    draw.bar);
            if (candidates.back().first == count_of(block)) {
                block.push_back(proposal);
            }
        }
    }
    if (block.empty()) {
        return;
    }

    const Matrix left = remainder(block).selfadjointView<Eigen::Lower>();
    Matrix taken(left.rows(), left.rows());  // the factor's new columns
    Index count = 0;
    for (const auto& [i, bar] : candidates) {
        const Proposal& proposal = *at(block, i);
        if (bounds_.weight(proposal.row) == 0) {
            continue;
        }
        const double residual = left(i, i) - taken.row(i).head(count).squaredNorm();
        if (count == most || !(residual > bar)) {
            set_residual(proposal.row, residual);
            continue;
        }
        taken.col(count) =
            (left.col(i) - taken.leftCols(count) * taken.row(i).head(count).transpose()) /
            std::sqrt(residual);
        taken(i, count) = std::sqrt(residual);
        append(proposal, taken.row(i).head(++count));
    }
}

void PivotedCholesky::extend(Team& team, Index rank) {
    Team::Span span(team, "pivoting");
    while (count_of(pivots_) < rank && bounds_.total() > 0) {
        const double done = std::pow(as_double(pivots_.size()) / as_double(rank), 3);
        span.cover(done, done);
        const Index wanted = rank - count_of(pivots_);
        const double draws = as_double(std::min(wanted + 8, block_rows)) / acceptance_;
        accept(propose(team, static_cast<Index>(std::min<double>(draws, most_draws))), wanted);
    }
    span.finish();
}

double PivotedCholesky::residual_trace(Team& team) {
    // This sample costs a few per cent of what computing every row's residual would.
    const Index draws = std::clamp(entries_.diagonal.size() / 48, 2 * task_rows, most_draws);
    return bounds_.total() > 0 ? propose(team, draws).trace : 0;
}

}  // namespace mercer
