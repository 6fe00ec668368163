#include "engines/posterior.hpp"

#include <algorithm>
#include <cmath>

#include "engines/shortfall.hpp"
#include "functions/input_gradient.hpp"
#include "runtime/random.hpp"

namespace mercer {
namespace {

Matrix values_of(Team& team, const ModelState& model, const Points& z) {
    Matrix values(z.size(), model.intercept.size());
    model.evaluate(team, z, {writable(values)});
    return values;
}

}  // namespace

Fit Posterior::regress(Team& team, const Matrix& targets, std::optional<double> usual_tol) const {
    RidgeOptions options = given_.options;
    options.tol = options.tol ? options.tol : usual_tol;
    options.alpha = noise();
    const ConstView* const weights = given_.weights ? &*given_.weights : nullptr;
    Fit fit = solve(team, given_.engine->targets(team, view(targets), weights, options));
    accept_small_residual(given_.options.tol, fit.model.summary);
    return fit;
}

Fit Posterior::regress_accurately(Team& team, const Matrix& targets) const {
    // A variance is a small difference, so it takes a digit more than the mean. Single precision's
    // default tol would swamp it.
    Fit fit =
        regress(team, targets, plan()->is_single() ? exact_tol : given_.engine->default_tol() / 10);
    // A small miss of tol is accepted, since the process's own fit may have had one and only
    // warned.
    if (const Summary& summary = fit.model.summary; !summary.converged && summary.residual > 1e-3) {
        throw ConvergenceError(explain_residual(summary, given_.options, "noise"));
    }
    return fit;
}

Fit Posterior::explained_covariance(Team& team, const Points& z) const {
    return Posterior::explained_term(team, plan(), z);
}

Fit Posterior::explained_term(Team& team, const Plan& term, const Points& z) const {
    const auto reserved = team.budget().claim(times(points().size(), z.size(), sizeof(double)));
    return regress_accurately(team, term->source(&team, points())->against(team, z));
}

// Calls use(first row of z, the explained covariance of some rows from there on).
template <class Use>
void Posterior::for_each_explained(Team& team, std::optional<Index> term, const Points& z,
                                   Use use) const {
    const double bytes_each = explained_bytes();
    const double room = team.budget().available(std::min(256 * bytes_each, 2e9));
    const Index step = std::max<Index>(static_cast<Index>(room / bytes_each), 1);
    for (Index top = 0; top < z.size(); top += step) {
        const Points some = z.range(top, std::min(step, z.size() - top));
        use(top, term ? term_of(team, explained_term(team, term_plan(*term), some).model, *term)
                      : explained_covariance(team, some).model);
    }
}

// A covariance is symmetric, so the variance's gradient is twice that by one of its two arguments.
void Posterior::variance_gradient(Team& team, const Points& z, double* out) const {
    expect_explained(team, z.size());
    for_each_explained(team, std::nullopt, z, [&](Index top, const ModelState& explained) {
        const Points some = z.range(top, explained.intercept.size());
        Eigen::Map<Matrix> values(out + top * z.dimension(), z.dimension(), some.size());
        values.setZero();
        add_function_gradient(team, explained, Targets::own, some, values.data());
        values *= -2;
        if (subtracts_from_prior()) {
            add_expansion_gradient(team, *plan()->kernel(), some,
                                   2 * Matrix::Identity(some.size(), some.size()), Targets::own,
                                   some, values.data());
        }
    });
}

void Posterior::variance_by_fits(Team& team, std::optional<Index> term, const Points& z,
                                 Eigen::Map<Vector>& out) const {
    out = (term ? term_plan(*term) : plan())->diagonal(team, z);
    for_each_explained(team, term, z, [&](Index top, const ModelState& fit) {
        const Index count = fit.intercept.size();
        out.segment(top, count) -= values_of(team, fit, z.range(top, count)).diagonal();
    });
}

void Posterior::covariance_by_fits(Team& team, std::optional<Index> term, const Points& z,
                                   Eigen::Map<Matrix>& out) const {
    store_prior(team, term ? term_plan(*term) : plan(), z, out.data());
    for_each_explained(team, term, z, [&](Index top, const ModelState& fit) {
        out.middleCols(top, fit.intercept.size()) -= values_of(team, fit, z);
    });
}

void Posterior::variance(Team& team, const Points& z, Eigen::Map<Vector>& out) const {
    variance_by_fits(team, std::nullopt, z, out);
}

void Posterior::covariance(Team& team, const Points& z, Eigen::Map<Matrix>& out) const {
    covariance_by_fits(team, std::nullopt, z, out);
}

void Posterior::term_variance(Team& team, Index term, const Points& z,
                              Eigen::Map<Vector>& out) const {
    expect_explained(team, z.size());
    variance_by_fits(team, term, z, out);
}

void Posterior::term_covariance(Team& team, Index term, const Points& z,
                                Eigen::Map<Matrix>& out) const {
    expect_explained(team, z.size());
    covariance_by_fits(team, term, z, out);
}

Fit Posterior::pathwise_update(Team& team, const Matrix& prior, std::uint64_t seed) const {
    const Vector s = problem().scaled(Vector::Ones(prior.rows()));
    const Vector spread = (s.array() > 0).select(std::sqrt(noise()) / s.array(), 0.0);
    const Matrix targets =
        spread.asDiagonal() * normals(team, prior.rows(), prior.cols(), seed) - prior;
    return regress_accurately(team, targets);
}

void Posterior::store_prior(Team& team, const Plan& latent, const Points& z, double* out) {
    team.budget().require(latent->source_bytes(z.size()), "The covariance",
                          "Pass fewer rows at a time");
    latent->source(&team, z)->store_whole(team, out, z.size());
}

Matrix Posterior::normals(Team& team, Index rows, Index cols, std::uint64_t seed) {
    Matrix draws(rows, cols);
    for (Index j = 0; j < cols; ++j) {
        team.checkpoint();
        Random(seed, static_cast<std::uint64_t>(j)).normals(rows, draws.col(j).data());
    }
    return draws;
}

}  // namespace mercer
