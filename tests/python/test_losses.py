"""Each loss reaches its optimum, by each solver, and says truly how near it is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.svm import SVC, SVR

import oracles
from examples import EVERY_KERNEL, name, points, problem
from mercer import (
    KernelClassifier,
    KernelRegressor,
    KernelRidge,
    Nystrom,
    PolynomialMap,
    RandomFeatures,
)
from mercer.kernels import RBF, Linear, Matern, Polynomial

FOR_LABELS = ["hinge", "squared_hinge", "logistic"]
LOSSES = ["squared", "huber", "epsilon_insensitive", "quantile", *FOR_LABELS]
KERNEL = RBF(1.0)
ROUTES = [
    {},
    {"solver": "dual"},
    {"solver": "newton"},
    {"approximation": "nystrom"},
    {"approximation": "random_features", "n_components": 20},
]
every_route = pytest.mark.parametrize("route", ROUTES, ids=name)


def model_for(loss, alpha=0.1, **parameters):
    parameters = {"kernel": KERNEL, "loss": loss, "random_state": 0, **parameters}
    if loss in FOR_LABELS:
        return KernelClassifier(alpha, **parameters)
    return KernelRegressor(alpha, **{"delta": 0.2, "quantile": 0.8, **parameters})


def problem_for(loss, rng, n, weighted=False):
    X, y, w = problem(rng, n, weighted=weighted)
    return X, np.where(y > np.quantile(y, 0.6), 1.0, -1.0) if loss in FOR_LABELS else y, w


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_certified(model, K, y, w=None, tol=1e-6):
    primal, dual = oracles.objectives(model, K, y, w)
    assert model.summary_.converged
    assert model.summary_.objective == pytest.approx(primal, rel=1e-8)
    assert model.summary_.duality_gap == pytest.approx(primal - dual, abs=1e-8 * primal)
    assert primal - dual <= (tol + 1e-8) * primal


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("solver", ["auto", "dual", "newton"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.simd
def test_the_gap_is_that_of_the_definitions(loss, solver, intercept, rng):
    X, y, w = problem_for(loss, rng, 700, weighted=True)  # more than one working set
    model = model_for(loss, solver=solver, fit_intercept=intercept).fit(X, y, w)
    K = KERNEL(X)
    assert_certified(model, K, y, w)
    assert solver in ("auto", model.summary_.solver)
    assert intercept or model.intercept_ == 0
    assert model.dual_coef_.all()
    assert_array_equal(model.X_fit_, X[model.support_])
    fitted = K[:, model.support_] @ model.dual_coef_
    assert_allclose(values(model, X), fitted + model.intercept_, atol=1e-9)
    assert model.rkhs_norm_**2 == pytest.approx(fitted[model.support_] @ model.dual_coef_)


@pytest.mark.parametrize("seed", range(80))
def test_random_problems_are_certified(seed):
    rng = np.random.default_rng(seed)
    loss, kernel = LOSSES[seed % 7], EVERY_KERNEL[seed % 16]
    X, y, w = problem_for(loss, rng, rng.choice([5, 31, 32, 33, 130]), weighted=rng.random() < 0.5)
    X = np.round(X) if rng.random() < 0.3 else X
    model = model_for(loss, 10 ** rng.uniform(-3, 2), kernel=kernel, fit_intercept=seed % 3 > 0)
    model.set_params(solver=rng.choice(["auto", "newton"]).item()).fit(X, y, w)
    primal, dual = oracles.objectives(model, oracles.gram(kernel, X, X), y, w)
    assert primal - dual <= 2e-6 * primal + 1e-20


@pytest.mark.parametrize("rows", [510, 511, 512, 513])
@pytest.mark.simd
def test_either_side_of_one_working_set(rows, rng):
    X, y, _ = problem_for("hinge", rng, rows)
    assert_certified(model_for("hinge", fit_intercept=False).fit(X, y), KERNEL(X), y)


@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize(("loss", "peer"), [("hinge", SVC), ("epsilon_insensitive", SVR)])
@pytest.mark.simd
def test_support_vector_machines_match_libsvm(loss, peer, solver, rng):
    X, y, w = problem_for(loss, rng, 600, weighted=True)
    Z = points(rng, 50)
    ours = model_for(loss, 1 / 5, solver=solver, tol=1e-10).fit(X, y, w)
    theirs = peer(C=5, gamma=0.5, tol=1e-9).fit(X[w > 0], y[w > 0], w[w > 0])
    c = theirs.dual_coef_[0]
    penalty = c @ KERNEL(theirs.support_vectors_) @ c / 10
    objective = w @ oracles.losses(ours, y, values(theirs, X)) + penalty
    # libsvm keeps its kernel in float32.
    assert objective * (1 - 1e-5) < ours.summary_.objective <= objective
    assert_allclose(values(ours, Z), values(theirs, Z), atol=2e-4)
    assert set(ours.support_) == set(np.flatnonzero(w)[theirs.support_])
    assert len(ours.support_) < 450


def test_where_many_intercepts_are_best_it_takes_the_middle_one_as_libsvm_does(rng):
    X, y = points(rng, 40), np.arange(40) % 2
    ours, theirs = model_for("hinge", 100).fit(X, y), SVC(C=0.01, gamma=0.5).fit(X, y)
    assert ours.intercept_ == pytest.approx(theirs.intercept_[0], abs=1e-7)


@pytest.mark.parametrize("solver", ["auto", "dual"])
def test_logistic_matches_a_linear_model_on_exact_features(solver, rng):
    X, y, w = problem_for("logistic", rng, 300, weighted=True)
    kernel = Polynomial(2, gamma=0.3)
    features = PolynomialMap(2, gamma=0.3).fit_transform(X)
    ours = model_for("logistic", 0.5, kernel=kernel, solver=solver, tol=1e-12).fit(X, y, w)
    # Twice the weights halve the penalty, whose parameter scikit-learn 1.10 renamed.
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(features, y, 2 * w)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(features), atol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("solver", ["auto", "dual", "newton"])
def test_the_squared_loss_reproduces_kernel_ridge(solver, intercept, rng):
    X, y, w = problem(rng, 700, targets=2, weighted=True)
    ours = model_for("squared", solver=solver, fit_intercept=intercept, tol=1e-15).fit(X, y, w)
    ridge = KernelRidge(0.1, kernel=KERNEL, fit_intercept=intercept).fit(X, y, w)
    assert ours.summary_.solver == (ridge.summary_.solver if solver == "auto" else solver)
    assert_allclose(ours.predict(X), ridge.predict(X), atol=1e-6)
    assert_allclose(ours.dual_coef_, ridge.dual_coef_[w > 0], atol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("transformer", [Nystrom, RandomFeatures])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.simd
def test_an_approximation_is_the_exact_model_of_its_features(loss, transformer, intercept, rng):
    X, y, w = problem_for(loss, rng, 400, weighted=True)
    features = transformer(KERNEL, n_components=40, random_state=0).fit(X)
    model = model_for(loss, n_components=40, fit_intercept=intercept, tol=1e-7)
    if transformer is Nystrom:
        model.set_params(approximation="nystrom", centers=features.centers_)
    else:
        model.set_params(approximation="random_features")
    F = features.transform(X)
    model.fit(X, y, w)
    reference = model_for(loss, kernel="precomputed", fit_intercept=intercept, tol=1e-9)
    primal, dual = oracles.objectives(reference.fit(F @ F.T, y, w), F @ F.T, y, w)
    reached = w @ oracles.losses(model, y, values(model, X)) + 0.05 * model.rkhs_norm_**2
    assert model.summary_.objective == pytest.approx(reached, rel=1e-9)
    assert dual * (1 - 1e-9) <= reached <= (primal + model.summary_.duality_gap) * (1 + 1e-9)
    assert model.summary_.duality_gap <= 1e-7 * reached
    assert not hasattr(model, "support_")


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
@pytest.mark.slow
def test_many_rows_on_features_take_sketched_steps_to_the_same_optimum(loss, rng):
    X, y, _ = problem_for(loss, rng, 20_000)
    model = model_for(loss, 1, approximation="random_features", n_components=400).fit(X, y)
    F = RandomFeatures(KERNEL, n_components=400, random_state=0).fit_transform(X)
    direct = model_for(loss, 1, kernel=Linear(), tol=1e-8).fit(F, y)
    excess = model.summary_.objective - direct.summary_.objective
    assert -direct.summary_.duality_gap - 1e-9 <= excess <= model.summary_.duality_gap + 1e-9


@pytest.mark.parametrize("approximation", [None, "nystrom"])
@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantiles_cover_their_share(quantile, approximation, rng):
    def crash(n):  # ties in time, a quiet start, and noise that swells
        t = np.round(rng.uniform(0, 60, n), 1)
        swing = -120 * np.exp(-(((t - 21) / 4) ** 2)) + 40 * np.exp(-(((t - 31) / 4) ** 2))
        return t[:, None], swing + rng.normal(size=n) * (2 + 25 * np.exp(-(((t - 28) / 10) ** 2)))

    (X, y), (Z, held_out) = crash(1500), crash(5000)
    model = model_for("quantile", 2e-3, kernel=RBF(4), quantile=quantile, n_components=60)
    errors = y - model.set_params(approximation=approximation).fit(X, y).predict(X)
    assert np.mean(errors < -1e-2) <= quantile <= np.mean(errors <= 1e-2)
    below = held_out < model.predict(Z)
    for part in (Z[:, 0] < 15, abs(Z[:, 0] - 28) < 10):
        assert below[part].mean() == pytest.approx(quantile, abs=0.06)


def test_a_linear_quantile_matches_the_linear_program(rng):
    X, y, _ = problem(rng, 101)
    ours = model_for("quantile", 1e-5, kernel=Linear(), tol=1e-9).fit(X, y)
    theirs = QuantileRegressor(quantile=0.8, alpha=0).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)


@pytest.mark.parametrize("approximation", [None, "nystrom"])
@pytest.mark.parametrize("loss", ["huber", "epsilon_insensitive", "quantile"])
def test_the_size_of_an_outlier_changes_nothing(loss, approximation, rng):
    X, y, _ = problem(rng, 900)
    model = model_for(loss, approximation=approximation, n_components=60)
    mild, gross = (model.fit(X, np.r_[size, -size, y[2:]]).predict(X) for size in (50, 1e14))
    assert_allclose(gross, mild, atol=3e-3)


def test_very_heavy_and_very_light_rows_leave_the_others_fitted(rng):
    X, y, _ = problem_for("logistic", rng, 700)
    X[1], y[:2] = X[0], (1, -1)
    # The default tol would bound each function's error only by 0.13.
    model = model_for("logistic", tol=1e-9)
    heavy, heavier = (values(model.fit(X, y, np.r_[w, w, np.ones(698)]), X) for w in (1e5, 1e8))
    assert_allclose(heavier, heavy, atol=1e-2)
    fading = np.exp(-1.1 * np.arange(700))
    model = model_for("huber", 10)
    expected = model.fit(X[:60], y[:60], fading[:60]).predict(X)
    assert_allclose(model.fit(X, y, fading).predict(X), expected, atol=1e-3)


@pytest.mark.parametrize("unit", [1e-120, 1e120])
@pytest.mark.parametrize("loss", ["huber", "epsilon_insensitive", "quantile"])
def test_the_units_and_origin_of_y_do_not_matter(loss, unit, rng):
    X, y, _ = problem(rng, 80)
    alpha = 0.1 if loss == "huber" else 0.1 / unit
    scaled = model_for(loss, alpha, delta=0.2 * unit, epsilon=0.1 * unit).fit(X, (y + 1e4) * unit)
    assert_allclose(scaled.predict(X) / unit - 1e4, model_for(loss).fit(X, y).predict(X), atol=1e-6)


@every_route
@pytest.mark.parametrize("loss", LOSSES)
def test_weights_are_repeats(loss, route, rng):
    X, y, _ = problem_for(loss, rng, 40)
    w = np.tile([0, 2, 1, 1], 10)
    model = model_for(loss, centers=X[:9], tol=1e-12, **route)
    weighted = values(model.fit(X, y, w), X)
    assert_allclose(values(model.fit(X.repeat(w, 0), y.repeat(w)), X), weighted, atol=1e-5)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X, y, 0 * w)


@pytest.mark.parametrize("loss", LOSSES[:4])
def test_constant_targets_and_one_row(loss, rng):
    X = points(rng, 30)
    for rows in (1, 30):
        model = model_for(loss).fit(X[:rows], np.full(rows, 100.0))
        assert_allclose(model.predict(X), 100, atol=1e-12)
        assert model.summary_.duality_gap == 0


@pytest.mark.parametrize("loss", LOSSES[:4])
def test_each_target_is_its_own_fit(loss, rng):
    X, y, _ = problem(rng, 60, targets=3)
    together = model_for(loss).fit(X, y).predict(X)
    for t in range(3):
        assert_allclose(model_for(loss).fit(X, y[:, [t]]).predict(X), together[:, [t]], atol=1e-9)


@every_route
@pytest.mark.parametrize("loss", LOSSES[:4])
def test_the_intercept_is_not_penalised(loss, route):
    model = model_for(loss, 1, **route).fit([[0], [1]], [100, 100])
    assert_allclose(model.predict([[0], [1], [0.5], [50]]), 100, rtol=1e-14)


@every_route
@pytest.mark.parametrize("loss", LOSSES[:4])
def test_fewer_or_more_targets_than_rows(loss, route, rng):
    (X, Y, _), model = problem(rng, 3, targets=5), model_for(loss, **route)
    alone = np.stack([model.fit(X, y).predict(X) for y in Y.T], axis=1)
    for count in (1, 3, 5):
        together = model.fit(X, Y[:, :count]).predict(X)
        assert_allclose(together, alone[:, :count], atol=1e-9, strict=True)


@pytest.mark.parametrize("approximation", [None, "nystrom", "random_features"])
@pytest.mark.parametrize("loss", ["huber", "hinge", "logistic"])
def test_the_default_kernel_follows_the_units(loss, approximation, rng):
    X, y, _ = problem_for(loss, rng, 40)
    model = model_for(loss, kernel=None, approximation=approximation, n_components=20, tol=1e-12)
    expected = values(model.fit(X, y), X)
    assert_allclose(values(model.fit(10 * X, y), 10 * X), expected, atol=1e-5)


@every_route
@pytest.mark.parametrize("loss", ["huber", "hinge"])
@pytest.mark.simd
def test_a_prediction_does_not_depend_on_its_batch(loss, route, rng):
    X, y, _ = problem_for(loss, rng, 40)
    model = model_for(loss, **route).fit(X[:, :1], y)
    assert_array_equal(values(model, [[0.5], [1e8]])[:1], values(model, [[0.5]]))


@pytest.mark.parametrize("loss", LOSSES)
def test_singular_centres_reach_the_exact_optimum(loss, rng):
    X, y = np.repeat([[0.0], [1], [2.5]], 10, axis=0), problem_for(loss, rng, 30)[1]
    exact = model_for(loss).fit(X, y)
    model = model_for(loss, approximation="nystrom", centers=X).fit(X, y)
    assert model.summary_.objective == pytest.approx(exact.summary_.objective, rel=2e-6)
    assert np.isfinite(values(model, X)).all()


@pytest.mark.parametrize("alpha", [1e-4, 1e-7])
@pytest.mark.parametrize("loss", FOR_LABELS)
def test_separable_data(loss, alpha, rng):
    X = points(rng, 800)
    X = X[abs(X[:, 0]) > 0.1]
    y = np.sign(X[:, 0])
    model = model_for(loss, alpha).fit(X, y)
    assert model.summary_.converged
    assert (y * model.decision_function(X)).min() > 0.99


@pytest.mark.parametrize("loss", FOR_LABELS)
def test_contradictory_duplicates_cancel(loss, rng):
    X, y = np.tile(points(rng, 300), (2, 1)), np.repeat([-1.0, 1.0], 300)
    model = model_for(loss, 1e-3).fit(X, y)
    assert_certified(model, KERNEL(X), y)
    assert model.rkhs_norm_**2 * 1e-3 / 2 <= 1e-6 * model.summary_.objective


@pytest.mark.parametrize(
    "parameters",
    [
        {"kernel": Polynomial(2)},
        {"kernel": Linear(), "solver": "dual"},
        {"kernel": Linear() + RBF()},
        {"kernel": Polynomial(2), "approximation": "nystrom"},
    ],
    ids=name,
)
@pytest.mark.parametrize("loss", FOR_LABELS)
def test_a_hopeless_problem_stops_and_reports_its_gap(loss, parameters, rng):
    X, y = np.tile(1e6 + points(rng, 30), (2, 1)), np.arange(60) % 45 < 30
    with pytest.warns(ConvergenceWarning, match="relative duality gap is .* ill-conditioned"):
        model = model_for(loss, 1e-10, **parameters).fit(X, y)
    assert not model.summary_.converged
    assert 1e-6 < model.summary_.residual <= 1
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("loss", LOSSES[:4])
def test_a_hopeless_regression_stops_and_reports_its_gap(loss, solver, rng):
    X, y = np.tile(1e6 + points(rng, 30), (2, 1)), np.where(np.arange(60) % 45 < 30, 1.0, -1.0)
    with pytest.warns(ConvergenceWarning, match="relative duality gap is"):
        model = model_for(loss, 1e-10, kernel=Polynomial(2), solver=solver).fit(X, y)
    assert not model.summary_.converged
    assert 1e-6 < model.summary_.residual <= 1
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize("solver", ["auto", "dual", "newton"])
def test_a_fit_that_is_cut_short_has_an_honest_gap(solver, rng):
    X, y, _ = problem_for("hinge", rng, 700)
    with pytest.warns(ConvergenceWarning, match="after iteration 2. Raise max_iter"):
        model = model_for("hinge", solver=solver, max_iter=2).fit(X, y)
    primal, dual = oracles.objectives(model, KERNEL(X), y)
    assert model.n_iter_ == 2
    assert model.summary_.duality_gap == pytest.approx(primal - max(dual, 0))


def test_auto_changes_to_newton_where_the_dual_crawls(rng):
    X, y, _ = problem(rng, 1000)
    model = model_for("quantile", 1e-5, kernel=Matern(2.0, nu=2.5)).fit(X, y)
    assert model.summary_.solver == "newton"
    assert_certified(model, Matern(2.0, nu=2.5)(X), y)


@pytest.mark.parametrize(("shift", "unit"), [(2**30, 1), (0, 2.0**200)])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_many_rows_are_solved_as_soon_where_float32_cannot_hold_them(loss, shift, unit, rng):
    X, y, _ = problem_for(loss, rng, 3000)
    X = np.round(X * 1024) / 1024  # so that the shift is exact
    plain = model_for(loss, 1.0, solver="dual").fit(X, y)
    model = model_for(loss, 1.0, solver="dual", kernel=RBF(unit)).fit(X * unit + shift, y)
    assert_certified(model, KERNEL(X), y)
    assert model.n_iter_ < 1.3 * plain.n_iter_


@pytest.mark.parametrize("budget", [None, 6e6, 9e6])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_costly_kernel_is_cached_within_any_budget(loss, budget, rng):
    X = rng.normal(size=(900, 64))
    y = np.sign(X[:, 0] + X[:, 1] ** 2 - 1)
    model = model_for(loss, kernel=RBF(10), max_memory=budget).fit(X, y)
    assert_certified(model, RBF(10)(X), y)


def test_an_intercept_makes_up_for_a_constant_taken_from_the_kernel(rng):
    X, y, _ = problem_for("hinge", rng, 100)
    model, K = model_for("hinge", kernel="precomputed"), KERNEL(X)
    expected = values(model.fit(K, y), K)
    for less in (K - 5, K - 1):
        assert_allclose(values(model.fit(less, y), less), expected, atol=1e-6)


def test_an_indefinite_kernel_is_refused(rng):
    X, y, _ = problem_for("hinge", rng, 100)
    for kernel, x in (("sigmoid", 3 * X), ("precomputed", -KERNEL(X))):
        with pytest.raises(ArithmeticError, match="not positive semidefinite"):
            model_for("hinge", kernel=kernel).fit(x, y)
