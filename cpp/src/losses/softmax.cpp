#include "losses/softmax.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "losses/joint_curvature.hpp"

namespace mercer {
namespace {

// One row's softmax, relative to its highest score. The other classes are summed apart from that
// one, so that a probability near 1 keeps its distance from 1.
struct RowOdds {
    // Calls keep(k, exp(z_k - highest)) for each class.
    template <class Keep>
    RowOdds(const Matrix& z, Index row, Keep keep) : highest(z.row(row).maxCoeff(&best)) {
        for (Index k = 0; k < z.cols(); ++k) {
            const double odds = std::exp(z(row, k) - highest);
            others += k == best ? 0 : odds;
            keep(k, odds);
        }
    }

    Index best = 0;
    double highest;
    double others = 0;
};

// Returns factors of at most 1 on the rows of `flows`, after which as much flows into each class as
// out of it. They are a Markov chain's stationary distribution, found by eliminating one state at a
// time, which needs no subtraction. The diagonal is ignored.
Vector balancing_factors(Matrix flows) {
    const Index count = flows.rows();
    Vector factors = Vector::Zero(count);
    Index first = count - 1;
    for (; first > 0; --first) {
        const double out = flows.row(first).head(first).sum();
        if (!(out > 0)) {  // Nothing returns to the earlier classes, so nothing may leave them.
            break;
        }
        for (Index k = 0; k < first; ++k) {
            flows.col(k).head(first) += flows.col(first).head(first) * (flows(first, k) / out);
        }
        flows(first, first) = out;
    }
    factors[first] = 1;
    for (Index k = first + 1; k < count; ++k) {
        const double in = factors.head(k).dot(flows.col(k).head(k));
        factors.head(k) *= in > flows(k, k) ? flows(k, k) / in : 1;
        factors[k] = std::min(1.0, in / flows(k, k));
    }
    return factors;
}

class Softmax final : public JointProblem {
  public:
    Softmax(LossProblem first, Indices labels, Index classes)
        : JointProblem(std::move(first), classes, true), labels_(std::move(labels)) {}

    [[nodiscard]] JointResponses respond(Team& team, const Matrix& z) const override {
        JointResponses all{Matrix(z.rows(), functions), Matrix(z.rows(), functions)};
        sum_over_rows<0>(team, z.rows(), [&](Index i) {
            const RowOdds odds(z, i, [&](Index k, double value) { all.curvatures(i, k) = value; });
            all.curvatures.row(i) *= shared.weights[i] / (1 + odds.others);
            all.coefficients.row(i) = -all.curvatures.row(i);
            complete_row(all.coefficients, i);
            return std::array<double, 0>{};
        });
        return all;
    }

    [[nodiscard]] JointSums sums(Team& team, const Matrix& z, const Matrix& c) const override {
        const auto [loss, capped, gap] = sum_over_rows<3>(team, z.rows(), [&](Index i) {
            const RowOdds odds(z, i, [](Index, double) {});
            const double log_total = std::log1p(odds.others);
            const auto surprise = [&](Index k) { return (odds.highest - z(i, k)) + log_total; };
            const double weight = shared.weights[i];
            const Index label = at(labels_, i);
            double divergence = 0;
            for (Index k = 0; k < functions; ++k) {
                const double moved = -c(i, k) / weight;
                if (const double q = k == label ? 1 + moved : moved; q > 0) {
                    divergence +=
                        q * ((k == label ? std::log1p(moved) : std::log(q)) + surprise(k));
                }
            }
            return std::array{weight * surprise(label),
                              std::min(weight, shared.weight_cap) * surprise(label),
                              weight * std::max(divergence, 0.0)};
        });
        const RowVector share = RowVector::Constant(functions, 1 / as_double(functions));
        return {loss * share, capped * share, gap * share};
    }

    // Newton's method. Along a step that changes the logits by up to d against each other, the
    // curvature grows at most by exp(d), so log(1 + d) / d of the step surely descends.
    [[nodiscard]] RowVector best_intercept(Team& team, const Matrix& values,
                                           RowVector start) const override {
        constexpr int most_steps = 200;
        double last = std::numeric_limits<double>::infinity();
        for (int count = 0; shared.fit_intercept && count < most_steps; ++count) {
            JointResponses now = respond(team, values.rowwise() + start);
            const RowVector step = JointCurvature(team, std::move(now.curvatures), true, true)
                                       .intercept_step(now.coefficients.colwise().sum());
            const double range = step.maxCoeff() - step.minCoeff();
            const bool only_rounding = range < 1e-3 && range > last / 2;
            if (!std::isfinite(range) || range == 0 || only_rounding) {
                break;
            }
            start += step * (std::log1p(range) / range);
            if (range < 1e-7) {  // The error is now the square of that.
                break;
            }
            last = range;
        }
        return start.array() - start.mean();
    }

    [[nodiscard]] Matrix feasible(Team& /*team*/, Matrix c) const override {
        Matrix flows = Matrix::Zero(functions, functions);
        c = c.cwiseMin(0.0);
        for (Index i = 0; i < c.rows(); ++i) {
            complete_row(c, i);
            if (const double given = c(i, at(labels_, i)); given > shared.weights[i]) {
                c.row(i) *= shared.weights[i] / given;
            }
            flows.row(at(labels_, i)) -= c.row(i);
        }
        if (shared.fit_intercept) {
            c.array().colwise() *= balancing_factors(std::move(flows))(labels_).eval().array();
        }
        return c;
    }

  private:
    // Sets the coefficient of the row's own class, so that the row sums to zero.
    void complete_row(Matrix& c, Index row) const {
        double& own = c(row, at(labels_, row));
        own = 0;
        own = -c.row(row).sum();
    }

    Indices labels_;
};

}  // namespace

std::unique_ptr<const JointProblem> softmax_problem(LossProblem shared, Indices labels,
                                                    Index classes) {
    return std::make_unique<Softmax>(std::move(shared), std::move(labels), classes);
}

}  // namespace mercer
