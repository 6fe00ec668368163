#include "engines/vecchia/conditionals.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/passes.hpp"

namespace mercer {
namespace {

// The solved conditionals of a vector's lanes. A spare lane repeats the last, with no share.
struct Conditionals {
    [[nodiscard]] Index size() const { return near.size; }
    [[nodiscard]] const Member* members(Index lane) const {
        return near.members_of(std::min(first + lane, near.count - 1));
    }
    [[nodiscard]] Member site(Index lane) const { return members(lane)[size() - 1]; }
    [[nodiscard]] double share(Index lane) const {
        return first + lane < near.count ? near.share(first + lane) : 0;
    }

    void gather(const double* values, Scratch<>& out) const {
        for (Index lane = 0; lane < out.rows(); ++lane) {
            const Member* const sites = members(lane);
            for (Index j = 0; j < size(); ++j) {
                out(lane, j) = sites[j] < 0 ? 0 : values[sites[j]];
            }
        }
    }

    const Neighborhoods& near;
    Index first;
    LocalSystems& systems;
    const Scratch<>& u;
};

// Each lane's inner product.
void store_dots(const Scratch<>& a, const Scratch<>& b, double* out) {
    for (Index lane = 0; lane < a.rows(); ++lane) {
        out[lane] = a.row(lane).dot(b.row(lane));
    }
}

// out += factors * a, lane by lane.
void add_multiples(const double* factors, const Scratch<>& a, Scratch<>& out) {
    out += Eigen::Map<const Vector>(factors, a.rows()).asDiagonal() * a;
}

// Each task makes a Part, and calls its add() on its conditionals, then its finish(systems). The
// parts are then merged in order.
template <class Make, class Merge>
void for_each_conditional(Team& team, const char* name, const KernelGradient& kernel,
                          const Neighborhoods& near, const Vector& weights, double alpha,
                          LaneSets::Use use, Make make, Merge merge) {
    const Index width = lanes<double>();
    const Index step = near.size > 100 ? 16 : 256;
    const double task_bytes = LocalSystems::bytes(kernel, near.size, use);
    const auto reserved =
        team.budget().reserve(PointFeatures::bytes(kernel, weights.size()) + task_bytes,
                              "Vecchia's approximation", "Lower n_neighbors, or fit fewer rows");
    const PointFeatures features(team, kernel, near.sites->points);
    Stage stage{name, times(near.count, LocalSystems::flops(kernel, near.size))};
    stage = stage.serial_if(kernel.program().calls_back());
    stage.most_threads = team.budget().workers(team.threads_for(stage.flops), task_bytes);
    const auto compute = [&](Index task) {
        LocalSystems systems(kernel, near.size, use);
        Scratch<> u = systems.array();
        auto part = make(systems);
        for (Index first = task * step; first < std::min(near.count, (task + 1) * step);
             first += width) {
            team.checkpoint();
            const Conditionals some{near, first, systems, u};
            for (Index lane = 0; lane < width; ++lane) {
                systems.set(lane, some.members(lane), features, weights,
                            features.of(some.site(lane)), weights[some.site(lane)]);
            }
            systems.solve(alpha);
            for (Index lane = 0; lane < width; ++lane) {
                if (systems.is_singular(lane)) {
                    throw SingularError(
                        text("the matrix is singular or not positive definite (at row ",
                             at(near.sites->rows.firsts, some.site(lane)), ")"));
                }
                u.row(lane) = systems.errors.row(lane) * (1 / std::sqrt(systems.variance(lane)));
            }
            part.add(some);
        }
        return part.finish(systems);
    };
    team.reduce(stage, ceil_div(near.count, step), compute,
                [&](Index, const auto& sums) { merge(sums); });
}

class LikelihoodPart {
  public:
    LikelihoodPart(const LocalSystems& systems, const SiteTargets& targets,
                   const RidgeProblem& problem, bool with_gradient)
        : targets_(targets),
          alpha_(problem.alpha),
          with_gradient_(with_gradient),
          y_(systems.array()),
          w_(systems.array()),
          z_(y_.rows(), targets.means.cols()),
          factors_(y_.rows(), 1) {
        terms_.cross_products.setZero(problem.crossed_targets, z_.cols());
    }

    void add(const Conditionals& some) {
        const double count = as_double(z_.cols());
        w_.setZero();
        for (Index t = 0; t < z_.cols(); ++t) {
            some.gather(targets_.means.col(t).data(), y_);
            store_dots(some.u, y_, &z_(0, t));
            if (with_gradient_) {
                add_multiples(&z_(0, t), y_, w_);
            }
        }
        for (Index lane = 0; lane < z_.rows(); ++lane) {
            const double share = some.share(lane);
            const double squares = z_.row(lane).squaredNorm();
            terms_.log_determinant +=
                share * count *
                std::log(some.systems.variance(lane) * targets_.weights[some.site(lane)]);
            terms_.quadratic += share * squares;
            for (Index a = 0; a < terms_.cross_products.rows(); ++a) {
                terms_.cross_products.row(a) += share * z_(lane, a) * z_.row(lane);
            }
            factors_(lane, 0) = (squares - count) / 2;
        }
        if (with_gradient_) {
            add_gradient(some);
        }
    }

    LikelihoodTerms finish(const LocalSystems& systems) {
        terms_.by_kernel = with_gradient_ ? systems.sets.gradient() : Vector();
        return std::move(terms_);
    }

  private:
    void add_gradient(const Conditionals& some) {
        some.systems.apply_inverse(w_);
        w_.col(some.size() - 1).setZero();
        add_multiples(factors_.data(), some.u, w_);
        for (Index lane = 0; lane < w_.rows(); ++lane) {
            if (some.share(lane) != 1) {
                w_.row(lane) *= some.share(lane);
            }
        }
        terms_.by_noise +=
            alpha_ * (some.u.array() * w_.array() * some.systems.inverse_weights.array()).sum();
        some.systems.sets.add_gradient(some.u, w_);
    }

    const SiteTargets& targets_;
    double alpha_;
    bool with_gradient_;
    Scratch<> y_;
    Scratch<> w_;
    Scratch<> z_;
    Scratch<> factors_;
    LikelihoodTerms terms_;
};

// c' W^-1 c is minus the derivative of y'c by alpha, which is z^2 u' W^-1 u + 2 z y' C_N^-1 W^-1 u
// for each conditional.
class EnergyPart {
  public:
    EnergyPart(const LocalSystems& systems, const SiteTargets& targets)
        : targets_(targets),
          y_(systems.array()),
          pulled_(systems.array()),
          dots_(y_.rows(), 3),
          energies_{Matrix::Zero(2, targets.means.cols())} {}

    void add(const Conditionals& some) {
        pulled_.array() = some.u.array() * some.systems.inverse_weights.array();
        store_dots(some.u, pulled_, &dots_(0, 0));
        energies_.inverse_norm = std::max(energies_.inverse_norm, dots_.col(0).maxCoeff());
        some.systems.apply_inverse(pulled_);
        pulled_.col(some.size() - 1).setZero();
        Matrix& sums = energies_.sums;
        for (Index t = 0; t < sums.cols(); ++t) {
            some.gather(targets_.means.col(t).data(), y_);
            store_dots(some.u, y_, &dots_(0, 1));
            store_dots(pulled_, y_, &dots_(0, 2));
            for (Index lane = 0; lane < y_.rows(); ++lane) {
                const double z = dots_(lane, 1);
                sums(0, t) += some.share(lane) * z * z;
                sums(1, t) += some.share(lane) * z * (z * dots_(lane, 0) + 2 * dots_(lane, 2));
            }
        }
    }

    Energies finish(const LocalSystems& /*systems*/) { return std::move(energies_); }

  private:
    const SiteTargets& targets_;
    Scratch<> y_;
    Scratch<> pulled_;
    Scratch<> dots_;
    Energies energies_;
};

// Keeps each conditional's u.
struct FactorPart {
    void add(const Conditionals& some) {
        for (Index lane = 0; lane < std::min(some.u.rows(), factor.cols() - some.first); ++lane) {
            factor.col(some.first + lane) = some.u.row(lane).head(some.size());
        }
    }
    static bool finish(const LocalSystems& /*systems*/) { return true; }

    Matrix& factor;
};

// A site's rows differ from their mean by noise alone.
void add_within_sites(const Neighborhoods& near, const RidgeProblem& problem,
                      const SiteTargets& merged, LikelihoodTerms& terms) {
    const EqualRows& rows = near.sites->rows;
    if (problem.counted_rows() == count_of(rows.firsts)) {
        return;
    }
    if (!(problem.alpha > 0)) {
        throw SingularError("the matrix is singular, since some rows share their location");
    }
    Vector shares = Vector::Zero(merged.weights.size());
    for (Index c = 0; c < near.count; ++c) {
        shares[near.members_of(c)[near.size - 1]] = near.share(c);
    }
    double copies = -shares.sum();
    double quadratic = 0;
    RowVector apart(problem.targets.cols());
    for (Index i = 0; i < problem.targets.rows(); ++i) {
        if (const Index site = at(rows.groups, i); site >= 0) {
            apart = problem.root_weight(i) * (problem.targets.row(i) - merged.means.row(site));
            const double factor = shares[site] / problem.alpha;
            copies += shares[site];
            quadratic += factor * apart.squaredNorm();
            for (Index a = 0; a < problem.crossed_targets; ++a) {
                terms.cross_products.row(a) += factor * apart[a] * apart;
            }
        }
    }
    terms.log_determinant += times(apart.size(), copies, std::log(problem.alpha));
    terms.quadratic += quadratic;
    terms.by_noise += (quadratic - times(apart.size(), copies)) / 2;
}

}  // namespace

Vector site_weights(const Sites& sites, const Vector& root_weights) {
    Vector sums = Vector::Zero(sites.points.size());
    for (Index i = 0; i < count_of(sites.rows.groups); ++i) {
        if (const Index site = at(sites.rows.groups, i); site >= 0) {
            sums[site] += root_weights.size() == 0 ? 1 : root_weights[i] * root_weights[i];
        }
    }
    return sums.cwiseMax(1e-290);  // Its inverse must be finite.
}

SiteTargets::SiteTargets(Team& team, const Sites& sites, const RidgeProblem& problem)
    : weights(site_weights(sites, problem.root_weights)) {
    if (weights.size() == problem.targets.rows()) {
        means = to_matrix(team, view(problem.targets));
        return;
    }
    means.setZero(weights.size(), problem.targets.cols());
    for_each_column(team, problem.targets, [&](Index t) {
        for (Index i = 0; i < problem.targets.rows(); ++i) {
            if (const Index site = at(sites.rows.groups, i); site >= 0) {
                const double weight = problem.root_weight(i) * problem.root_weight(i);
                means(site, t) += weight / weights[site] * problem.targets(i, t);
            }
        }
    });
}

LikelihoodTerms vecchia_likelihood(Team& team, const Kernel& kernel, const Neighborhoods& near,
                                   const RidgeProblem& problem, bool with_gradient) {
    const Points& sites = near.sites->points;
    const auto reserved =
        team.budget().reserve(times(sites.size(), problem.targets.cols() + 2, sizeof(double)),
                              "Vecchia's approximation", "Fit fewer rows or targets");
    const KernelGradient compiled(node_of(kernel), sites.dimension());
    const SiteTargets merged(team, *near.sites, problem);
    LikelihoodTerms total;
    total.by_kernel.setZero(with_gradient ? compiled.size() : 0);
    total.cross_products.setZero(problem.crossed_targets, problem.targets.cols());
    add_within_sites(near, problem, merged, total);
    for_each_conditional(
        team, "likelihood", compiled, near, merged.weights, problem.alpha,
        with_gradient ? LaneSets::Use::gradient : LaneSets::Use::values,
        [&](const LocalSystems& systems) {
            return LikelihoodPart(systems, merged, problem, with_gradient);
        },
        [&](const LikelihoodTerms& part) {
            total.log_determinant += part.log_determinant;
            total.quadratic += part.quadratic;
            total.by_kernel += part.by_kernel;
            total.by_noise += part.by_noise;
            total.cross_products += part.cross_products;
        });
    return total;
}

Energies vecchia_energies(Team& team, const Kernel& kernel, const Neighborhoods& near,
                          const SiteTargets& targets, double alpha) {
    Energies total{Matrix::Zero(2, targets.means.cols())};
    for_each_conditional(
        team, "conditioning", KernelGradient(node_of(kernel), near.sites->points.dimension()), near,
        targets.weights, alpha, LaneSets::Use::values,
        [&](const LocalSystems& systems) { return EnergyPart(systems, targets); },
        [&](const Energies& part) {
            total.sums += part.sums;
            total.inverse_norm = std::max(total.inverse_norm, part.inverse_norm);
        });
    return total;
}

// Each site is drawn in its turn, so that its standardised error is its normal.
Matrix vecchia_draws(Team& team, const Kernel& kernel, const Neighborhoods& near, double noise,
                     Matrix normals) {
    constexpr Index draws_per_task = 8;
    const auto reserved =
        team.budget().reserve(times(near.count, near.size + 2 + draws_per_task, sizeof(double)),
                              "Drawing from the prior", "Lower n_neighbors");
    Matrix factor = large_matrix(near.size, near.count);
    for_each_conditional(
        team, "conditioning", KernelGradient(node_of(kernel), near.sites->points.dimension()), near,
        Vector::Ones(near.count), noise, LaneSets::Use::values,
        [&](const LocalSystems&) { return FactorPart{factor}; }, [](bool) {});
    Indices order(static_cast<std::size_t>(near.count));
    for (Index node = 0; node < near.count; ++node) {
        at(order, near.sites->search->tree().rank(node)) = node;
    }
    const Index last = near.size - 1;
    Stage stage{"sampling", times(normals.size(), near.size, 30)};
    stage.most_threads = team.budget().workers(team.threads_for(stage.flops),
                                               times(near.count, draws_per_task, sizeof(double)));
    team.for_each(stage, ceil_div(normals.cols(), draws_per_task), [&](Index task) {
        auto own =
            normals.middleCols(task * draws_per_task,
                               std::min(draws_per_task, normals.cols() - task * draws_per_task));
        Matrix values = own.transpose();
        for (const Index node : order) {
            const Member* const members = near.members_of(node);
            for (Index j = 0; j < last && members[j] >= 0; ++j) {
                values.col(members[last]) -= factor(j, node) * values.col(members[j]);
            }
            values.col(members[last]) /= factor(last, node);
        }
        own = values.transpose();
    });
    return normals;
}

}  // namespace mercer
