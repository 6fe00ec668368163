// The Cholesky factor of S K S + alpha I for a semiseparable K, in O(n), and sweeps with it.
//
// It is the Kalman filter in the form of celerite (Foreman-Mackey et al. 2017; see
// https://github.com/exoplanet-dev/celerite2), taken a chunk of points at a time. P is the part of
// the state's covariance that the earlier points explain. With a chunk's generators U and V, its
// transition A and its own block B of the matrix:
//
//   L L' = B - U' P U,    W = (V - A P U) L'^-1,    P <- A P A' + W W'.
//
// The backward sweep is the smoother's. N sums the later rows and columns of the inverse, each
// weighted by its u. It gives the inverse's own blocks, and with them the likelihood's gradient.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "engines/state_space/chunk_shapes.hpp"
#include "evaluate/gradient.hpp"
#include "functions/semiseparable_sums.hpp"
#include "mercer/errors.hpp"

namespace mercer {

// Sorted points, with what their factor needs. The form and the arrays must outlive this.
struct Series {
    [[nodiscard]] Index size() const { return times.size(); }
    [[nodiscard]] double root_weight(Index i) const {
        if (i >= size()) {
            return 0;
        }
        return root_weights.size() == 0 ? 1 : root_weights(i);
    }

    const Semiseparable& form;
    const Matrix& times;
    const Matrix& root_weights;  // It is empty for all ones.
    double alpha;
};

// What a factorisation keeps for later sweeps: L and W, or also P and the filter's sums.
enum class Keep : std::uint8_t { nothing, factor, states };

template <class Shape>
class SemiseparableFactor {
  public:
    using Square = typename Shape::Square;
    using Tall = typename Shape::Tall;
    using Block = typename Shape::Block;
    using Rows = typename Shape::Rows;
    using Sums = typename Shape::Sums;

    static Index numbers_per_chunk(const Shape& shape, Keep keep, Index targets) {
        const Index factor = (shape.states() + shape.length()) * shape.length();
        const Index states = keep == Keep::states ? shape.states() * (shape.states() + targets) : 0;
        return keep == Keep::nothing ? 0 : factor + states;
    }
    static double bytes(const Shape& shape, const Semiseparable& form, Index points, Keep keep,
                        Index targets) {
        const Index working =
            shape.states() * (5 * shape.states() + 16 * shape.length() + 6 * targets);
        const Index packed = Shape::is_blocked ? 4 * count_of(form.terms) : 0;
        return times(ceil_div(points, shape.length()), numbers_per_chunk(shape, keep, targets),
                     sizeof(double)) +
               times(working + points * packed, sizeof(double)) +
               Generators::bytes(shape.batch(), shape.states());
    }

    // Factors the matrix, and replaces y by L^-1 y on the way. Throws SingularError.
    SemiseparableFactor(Team& team, Shape shape, const Series& series, Keep keep, Matrix& y)
        : shape_(shape),
          series_(series),
          cuts_{series.times.data(), series.size(), shape.length()},
          keep_(keep),
          stride_(numbers_per_chunk(shape, keep, y.cols())),
          kept_(cuts_.chunks() * stride_) {
        if constexpr (Shape::is_blocked) {
            kernel_.emplace(node_of(series.form.kernel), 1);
            packed_.emplace(kernel_->program(), Points(view(series.times)), &team);
        }
        factor(team, y);
    }

    [[nodiscard]] const Shape& shape() const { return shape_; }
    [[nodiscard]] const Cuts& cuts() const { return cuts_; }
    // It is over the rows of positive weight.
    [[nodiscard]] double log_determinant() const { return log_determinant_; }

    struct Chunk {
        Index number;
        Index row;  // Its points start here among the generators'.
        Tall u;
        typename Shape::Transition a;
    };

    struct Step {
        Tall w;
        Block l;
    };

    // Within one task: computes the generators of a batch of chunks, from the point `first` on.
    void load(Generators& generators, Index first) const {
        for (Index i = 0; i < shape_.batch(); ++i) {
            const Index point = std::min(first + i, cuts_.count - 1);
            const Index chunk = point / shape_.length();
            generators.set(i, cuts_.times[point],
                           cuts_.times[std::max<Index>(chunk * shape_.length() - 1, 0)],
                           Shape::is_blocked ? cuts_.after(chunk) : cuts_.times[point],
                           series_.root_weight(first + i));
        }
        generators.compute(!Shape::is_blocked);
    }

    [[nodiscard]] Step step(Index chunk) const {
        Step own{zeros<Tall>(shape_.states(), shape_.length()),
                 zeros<Block>(shape_.length(), shape_.length())};
        restore(restore(&kept_[chunk * stride_], own.w), own.l);
        return own;
    }
    // Reads P, as it is before a chunk.
    void read_explained(Index chunk, Square& p) const { restore(states_of(chunk), p); }

    // y becomes L^-1 y.
    void whiten(Team& team, Matrix& y) const {
        std::vector<Sums> sums = zero_sums(y);
        sweep(team, true, [&](const Chunk& chunk, const Generators&) {
            whiten_chunk(&team, chunk, step(chunk.number), sums, y);
        });
    }

    // y becomes L'^-1 y.
    void finish_solve(Team& team, Matrix& y) const {
        std::vector<Sums> sums = zero_sums(y);
        sweep(team, false, [&](const Chunk& chunk, const Generators&) {
            const Step own = step(chunk.number);
            for (Index group = 0; group < count_of(sums); ++group) {
                const Rows c =
                    coefficients(&team, own, read_rows(y, chunk, group), at(sums, group));
                pass_back(&team, chunk, c, at(sums, group));
                write_rows(c, y, chunk, group);
            }
        });
    }

    // y becomes L y, which turns standard normals into draws.
    void color(Team& team, Matrix& y) const {
        Sums sums = zero_sums(y).front();
        sweep(team, true, [&](const Chunk& chunk, const Generators&) {
            Step own = step(chunk.number);
            own.l.diagonal() = own.l.diagonal().cwiseInverse();
            const Rows z = read_rows(y, chunk, 0);
            write_rows(inner(&team, sums, chunk.u) + product(&team, z, transposed(own.l)), y, chunk,
                       0);
            sums = chunk.a.times(std::move(sums));
            add_product(&team, sums, own.w, transposed(z));
        });
    }

    // A chunk's part of the inverse C^-1, with the later points' u carried back to its cuts.
    struct Inverse {
        Block own;
        Tall from_later;  // It is minus the sum over the later points i of u_i C^-1(i, chunk).
        Tall from_here;   // It is the sum of the same over this chunk and the later points.
        const Square& n;  // N, with this chunk in it
    };

    // Calls visit(chunk, step, inverse, generators) from the last chunk back, and
    // after_batch(generators) once they are done with.
    template <class Visit, class AfterBatch>
    void invert(Team& team, Visit visit, AfterBatch after_batch) const {
        auto n = zeros<Square>(shape_.states(), shape_.states());
        const auto take = [&](const Chunk& chunk, const Generators& generators) {
            const Step own = step(chunk.number);
            Tall x = product(&team, n, own.w);
            Block block = inner(&team, own.w, x);
            for (Index i = 0; i < shape_.length(); ++i) {
                block(i, i) += 1;
            }
            divide_by_factor(&team, block, own.l);
            block = transposed(block);
            divide_by_factor(&team, block, own.l);
            divide_by_factor(&team, x, own.l);
            const Tall carried = chunk.a.transposed_times(x);
            Tall y = product(&team, chunk.u, block) - carried;
            // The symmetric part of this product is what N gains.
            chunk.a.carry_back(&team, n);
            add_product(&team, n, Tall(y - carried), transposed(chunk.u));
            symmetrize(&team, n);
            visit(chunk, own, Inverse{std::move(block), std::move(x), std::move(y), n}, generators);
        };
        sweep(team, false, take, after_batch);
    }

    // The log likelihood's derivatives by the kernel's hyperparameters, and last by the noise's
    // logarithm. `z` is L^-1 y, from a factorisation that kept its states.
    [[nodiscard]] Vector gradient(Team& team, const Matrix& z) const;

  private:
    template <class M>
    static M zeros(Index rows, Index cols) {
        return Shape::template zeros<M>(rows, cols);
    }

    template <class M>
    static double* save(const M& values, double* to) {
        for (Index i = 0; i < values.size(); ++i) {
            to[i] = values.data()[i];
        }
        return to + values.size();
    }
    template <class M>
    static const double* restore(const double* from, M& values) {
        for (Index i = 0; i < values.size(); ++i) {
            values.data()[i] = from[i];
        }
        return from + values.size();
    }

    // A large square takes long to copy, most of all into new pages.
    static void copy_square(Team& team, const double* from, Index size, double* to) {
        if constexpr (Shape::is_blocked) {
            team.for_each_range(size, 1, [&](Index first, Index count) {
                std::copy_n(from + first, count, to + first);
            });
        } else {
            for (Index i = 0; i < size; ++i) {
                to[i] = from[i];
            }
        }
    }

    [[nodiscard]] double* states_of(Index chunk) const {
        return &kept_[chunk * stride_ + (shape_.states() + shape_.length()) * shape_.length()];
    }

    [[nodiscard]] std::vector<Sums> zero_sums(const Matrix& y) const {
        const Index each = shape_.targets_at_once(y.cols());
        return std::vector<Sums>(static_cast<std::size_t>(y.cols() == 0 ? 0 : y.cols() / each),
                                 zeros<Sums>(shape_.states(), each));
    }

    [[nodiscard]] Index points_in(const Chunk& chunk) const {
        return Shape::is_blocked
                   ? std::min(shape_.length(), cuts_.count - chunk.number * shape_.length())
                   : 1;
    }

    [[nodiscard]] Rows read_rows(const Matrix& y, const Chunk& chunk, Index group) const {
        Rows rows = zeros<Rows>(y.cols(), shape_.length());
        for (Index t = 0; t < rows.rows(); ++t) {
            for (Index i = 0; i < points_in(chunk); ++i) {
                rows(t, i) = y(chunk.number * shape_.length() + i, group + t);
            }
        }
        return rows;
    }

    void write_rows(const Rows& rows, Matrix& y, const Chunk& chunk, Index group) const {
        for (Index t = 0; t < rows.rows(); ++t) {
            for (Index i = 0; i < points_in(chunk); ++i) {
                y(chunk.number * shape_.length() + i, group + t) = rows(t, i);
            }
        }
    }

    template <class Visit, class AfterBatch>
    [[gnu::always_inline]] void sweep(Team& team, bool forward, Visit visit,
                                      AfterBatch after_batch) const {
        Team::Span span(team, forward ? "filtering" : "smoothing");
        Generators generators(series_.form, shape_.batch(), shape_.states());
        Shape shape = shape_;
        shape.attach(generators);
        const Index batches = ceil_div(cuts_.count, shape.batch());
        for (Index done = 0; done < batches; ++done) {
            span.cover(as_double(done) / as_double(batches), as_double(done) / as_double(batches));
            team.checkpoint();
            const Index first = (forward ? done : batches - 1 - done) * shape.batch();
            load(generators, first);
            const Index chunks =
                ceil_div(std::min(shape.batch(), cuts_.count - first), shape.length());
            for (Index k = 0; k < chunks; ++k) {
                const Index row = (forward ? k : chunks - 1 - k) * shape.length();
                visit(Chunk{(first + row) / shape.length(), row, shape.read(generators.u, row),
                            shape.transition(generators, row)},
                      generators);
            }
            after_batch(generators);
        }
        span.finish();
    }

    template <class Visit>
    [[gnu::always_inline]] void sweep(Team& team, bool forward, Visit visit) const {
        sweep(team, forward, visit, [](const Generators&) {});
    }

    [[nodiscard]] Slice<double> points_of(const Chunk& chunk) const {
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a blocked shape has them
        return packed_->slice(chunk.number * shape_.length(), points_in(chunk));
    }

    // A row of no weight drops out, with a pivot of 1.
    [[nodiscard]] Block own_block(const Chunk& chunk, const Generators& generators) const {
        auto block = zeros<Block>(shape_.length(), shape_.length());
        if constexpr (Shape::is_blocked) {
            // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a blocked shape has them
            packed_->program().store(points_of(chunk), points_of(chunk),
                                     row_major(block.data(), block.rows()));
            weigh(block, generators);
        } else {
            block(0, 0) = generators.diagonal(chunk.row, 0);
        }
        for (Index i = 0; i < shape_.length(); ++i) {
            block(i, i) += generators.root_weight(chunk.row + i) > 0 ? series_.alpha : 1;
        }
        return block;
    }

    void weigh(Block& block, const Generators& generators) const {
        for (Index j = 0; series_.root_weights.size() > 0 && j < block.cols(); ++j) {
            for (Index i = 0; i < block.rows(); ++i) {
                block(i, j) *= generators.root_weight(i) * generators.root_weight(j);
            }
        }
    }

    void whiten_chunk(Team* team, const Chunk& chunk, const Step& own, std::vector<Sums>& sums,
                      Matrix& y) const {
        for (Index group = 0; group < count_of(sums); ++group) {
            Sums& m = at(sums, group);
            Rows z = read_rows(y, chunk, group) - inner(team, m, chunk.u);
            divide_by_transposed(team, z, own.l);
            m = chunk.a.times(m);
            add_product(team, m, own.w, transposed(z));
            write_rows(z, y, chunk, group);
        }
    }

    // A chunk's rows of the solution, from its whitened ones and the later chunks' sums of u c.
    static Rows coefficients(Team* team, const Step& own, const Rows& z, const Sums& later) {
        Rows c = z - inner(team, later, own.w);
        divide_by_factor(team, c, own.l);
        return c;
    }

    static void pass_back(Team* team, const Chunk& chunk, const Rows& c, Sums& later) {
        later = chunk.a.transposed_times(later);
        add_product(team, later, chunk.u, transposed(c));
    }

    void factor(Team& team, Matrix& y);

    Shape shape_;
    Series series_;
    Cuts cuts_;
    Keep keep_;
    Index stride_;
    Buffer<double> kept_;
    std::optional<KernelGradient> kernel_;
    std::optional<PointSet<double>> packed_;
    double log_determinant_ = 0;
};

template <class Shape>
void SemiseparableFactor<Shape>::factor(Team& team, Matrix& y) {
    auto p = zeros<Square>(shape_.states(), shape_.states());
    std::vector<Sums> sums = zero_sums(y);
    double inverse_pivots = 1;  // A running product saves most of the logarithms.
    sweep(team, true, [&](const Chunk& chunk, const Generators& generators) {
        if (keep_ == Keep::states) {
            copy_square(team, p.data(), p.size(), states_of(chunk.number));
            double* next = states_of(chunk.number) + p.size();
            for (const Sums& m : sums) {
                next = save(m, next);
            }
        }
        const Tall g = product(&team, p, chunk.u);
        Step own{shape_.read(generators.v, chunk.row) - chunk.a.times(g),
                 own_block(chunk, generators)};
        auto least = zeros<Block>(shape_.length(), 1);
        for (Index i = 0; i < shape_.length(); ++i) {
            least(i, 0) = 16 * machine_epsilon * own.l(i, i);
        }
        own.l = own.l - inner(&team, chunk.u, g);
        if (!factor_block(own.l, least)) {
            if (!std::isfinite(least(0, 0))) {
                throw_kernel_overflow();
            }
            throw SingularError("the matrix is singular or not positive definite");
        }
        divide_by_transposed(&team, own.w, own.l);
        chunk.a.carry(&team, p);
        add_product(&team, p, own.w, transposed(own.w));
        whiten_chunk(&team, chunk, own, sums, y);
        for (Index i = 0; i < shape_.length(); ++i) {
            inverse_pivots *= own.l(i, i);
            if (inverse_pivots > 1e100 || inverse_pivots < 1e-100) {
                log_determinant_ -= 2 * std::log(std::exchange(inverse_pivots, 1));
            }
        }
        if (keep_ != Keep::nothing) {
            save(own.l, save(own.w, &kept_[chunk.number * stride_]));
        }
    });
    log_determinant_ -= 2 * std::log(inverse_pivots);
}

// The derivative is the sum over the pairs of (c c' - C^-1) dC / 2. Pairs within a chunk go to the
// kernel's own gradient. The others are sums over the earlier points, which P and the filter's sums
// give, and over the later ones, which the smoother does.
template <class Shape>
Vector SemiseparableFactor<Shape>::gradient(Team& team, const Matrix& z) const {
    const Index count = count_of(series_.form.kernel.hyperparameters());
    const double targets = as_double(z.cols());
    Vector total = Vector::Zero(count + 1);
    Generators::Adjoints by(shape_.batch(), shape_.states());
    auto p = zeros<Square>(shape_.states(), shape_.states());
    std::vector<Sums> later = zero_sums(z);
    const bool has_waves = series_.form.states > series_.form.orders;
    double by_noise = 0;
    const auto visit = [&](const Chunk& chunk, const Step& own, const Inverse& inverse,
                           const Generators& generators) {
        // pairs(d, e) is the weighted sum over the separated pairs of u's state d times v's state
        // e.
        const auto add_crossing = [&, row = chunk.row + shape_.length() - 1](auto pairs) {
            for (Index d = 0; d < shape_.states(); ++d) {
                by.crossing(row, d) += pairs(d, d);
            }
            for (Index d = 0; has_waves && d < series_.form.states; ++d) {
                if (const Index sine = at(series_.form.partners, d); sine >= 0) {
                    by.turned(row, d) += pairs(d, sine) - pairs(sine, d);
                }
            }
        };
        copy_square(team, states_of(chunk.number), p.size(), p.data());
        const double* next = states_of(chunk.number) + p.size();
        Tall by_u = targets * product(&team, p, inverse.from_here);
        Tall by_v = targets * inverse.from_later;
        Block by_block = -targets / 2 * inverse.own;
        add_crossing([&](Index d, Index e) { return targets * column_dot(inverse.n, d, p, e); });
        for (Index group = 0; group < count_of(later); ++group) {
            Sums& r = at(later, group);
            const Rows c = coefficients(&team, own, read_rows(z, chunk, group), r);
            add_product(&team, by_v, r, c);
            pass_back(&team, chunk, c, r);
            Sums earlier = r;
            next = restore(next, earlier);
            earlier = earlier - product(&team, p, r);
            add_product(&team, by_u, earlier, c);
            add_product(&team, by_block, transposed(c), Rows(0.5 * c));
            for (Index t = 0; t < r.cols(); ++t) {
                add_crossing([&](Index d, Index e) { return r(d, t) * earlier(e, t); });
            }
        }
        shape_.write(by_u, by.u, chunk.row);
        shape_.write(by_v, by.v, chunk.row);
        for (Index i = 0; i < shape_.length(); ++i) {
            by_noise += generators.root_weight(chunk.row + i) > 0 ? by_block(i, i) : 0;
        }
        if constexpr (Shape::is_blocked) {
            weigh(by_block, generators);
            PanelMatrix<double> weights(by_block.rows(), by_block.cols());
            pack(view(by_block), weights.write());
            // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a blocked shape has it
            total.head(count) +=
                kernel_->of_block(points_of(chunk), points_of(chunk), weights.read());
        } else {
            by.diagonal(chunk.row, 0) = by_block(0, 0);
        }
    };
    invert(team, visit, [&](Generators& generators) {
        generators.pull_back(by, total);
        by.crossing.setZero();
        by.turned.setZero();
    });
    total[count] = series_.alpha * by_noise;
    return total;
}

}  // namespace mercer
