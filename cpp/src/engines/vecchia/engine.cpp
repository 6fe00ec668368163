#include "engines/vecchia/engine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engines/vecchia/conditionals.hpp"

namespace mercer {

VecchiaEngine::VecchiaEngine(Plan of_kernel, Points x, const ConstView* weights, Index n_neighbors,
                             std::shared_ptr<const Neighborhoods> given)
    : Engine(std::move(of_kernel), std::move(x)),
      weights_(weights == nullptr ? std::nullopt : std::optional(*weights)),
      n_neighbors_(n_neighbors),
      given_(std::move(given)) {
    checked_neighbors(n_neighbors, 1);
}

std::shared_ptr<const Sites> VecchiaEngine::sites(Team& team) const {
    return given_ ? given_->sites : sites_.get(team, [&] {
        return Sites::of(team, kernel(), points(), weights_ ? &*weights_ : nullptr);
    });
}

std::shared_ptr<const Neighborhoods> VecchiaEngine::neighborhoods(Team& team) const {
    return given_ ? given_ : neighborhoods_.get(team, [&] {
        return Neighborhoods::of(team, sites(team), n_neighbors_);
    });
}

std::shared_ptr<const KrigingSites> VecchiaEngine::kriging_sites(Team& team) const {
    return kriging_sites_.get(team, [&] {
        const std::shared_ptr<const Sites> own = sites(team);
        const Vector roots = weights_ ? Vector(to_matrix(*weights_).cwiseSqrt()) : Vector();
        return std::make_shared<const KrigingSites>(
            team, kernel(), own->points, site_weights(*own, roots), n_neighbors_, own->search);
    });
}

// A kernel that reads other columns has other sites.
ModelBasis VecchiaEngine::basis_with(Team& team, const Plan& other) const {
    ModelBasis basis(other);
    if (columns_read(*other->kernel(), other->dimension()) ==
            columns_read(kernel(), other->dimension()) &&
        sites(team)->suit(team, *other->kernel())) {
        basis.neighborhoods = neighborhoods(team);
    }
    return basis;
}

double VecchiaEngine::bytes(Index targets, Solver /*solver*/) const {
    return times(points().size(), 5 * targets + 6, sizeof(double));
}

// Its `coef` is the sites' targets less the intercept.
RidgeSolution VecchiaEngine::solve_one(Team& team, const RidgeProblem& problem) const {
    const std::shared_ptr<const Neighborhoods> near = neighborhoods(team);
    const Index count = problem.targets.cols();
    if (!(problem.alpha > 0) && problem.counted_rows() > near->count) {
        throw SingularError("the matrix is singular, since some rows share their location");
    }
    RidgeSolution solution = RidgeSolution::zero(count);
    if (problem.fit_intercept) {
        const Matrix products =
            likelihood(team, problem.crossing(Vector::Ones(problem.targets.rows())), false)
                .cross_products;
        solution.intercept = products.rightCols(count) / products(0, 0);
    }
    SiteTargets merged(team, *near->sites, problem);
    merged.means.rowwise() -= solution.intercept;
    const auto [energies, inverse_norm] =
        vecchia_energies(team, kernel(), *near, merged, problem.alpha);
    solution.rkhs_norm =
        (energies.row(0) - problem.alpha * energies.row(1)).cwiseMax(0.0).cwiseSqrt();

    // Nothing is iterated, so the residual is what rounding leaves of the terms of each K c.
    const double largest =
        plan()->diagonal(team, near->sites->points).cwiseProduct(merged.weights).maxCoeff();
    const RowVector sizes = problem.squared_target_norms();
    const double growth =
        (sizes.array() > 0).select(energies.row(1).cwiseAbs().cwiseQuotient(sizes), 0.0).maxCoeff();
    const double residual = machine_epsilon * largest * std::sqrt(times(near->size, growth));
    const double condition = times(near->size, largest, inverse_norm);
    solution.rounding_error = std::max(residual, magnified_residual(residual, condition));
    solution.summary = {"vecchia", true, 1, residual, near->size - 1};
    solution.coef = std::move(merged.means);
    return solution;
}

Fit VecchiaEngine::solve(Team& team, const RidgeTargets& targets) const {
    const auto reserved =
        team.budget().reserve(bytes(targets.y.cols, targets.options.solver),
                              "Vecchia's approximation", "Fit fewer rows or targets");
    Fit fit(plan(), targets.solve(team, default_tol(), [&](const RidgeProblem& problem) {
        return solve_one(team, problem);
    }));
    const std::vector<double>& each = targets.options.alpha_per_target;
    RowVector alphas = RowVector::NullaryExpr(targets.y.cols, [&](Index t) {
        return each.empty() ? targets.options.alpha : at(each, t);
    });
    fit.model.points = sites(team)->points;
    fit.model.function =
        LocalKriging{kriging_sites(team), std::exchange(fit.coef, {}), std::move(alphas)};
    return fit;
}

LikelihoodTerms VecchiaEngine::likelihood(Team& team, const RidgeProblem& problem,
                                          bool with_gradient) const {
    return vecchia_likelihood(team, kernel(), *neighborhoods(team), problem, with_gradient);
}

}  // namespace mercer
