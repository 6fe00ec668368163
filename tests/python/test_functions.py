"""Functions in a kernel's space: algebra, norms, bounds and interpolation."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError

import mercer
import oracles
from examples import EVERY_KERNEL, name, points
from mercer.kernels import RBF, Linear, Matern, Min, Periodic
from mercer.rkhs import Function, check_positive_definite, fourier_norm, interpolate


@pytest.mark.parametrize("kernel", EVERY_KERNEL, ids=name)
def test_algebra_and_bounds(kernel, rng):
    x, z, at, near = (points(rng, n) for n in (9, 6, 150, 150))
    a, b = rng.normal(size=9), rng.normal(size=6)
    f, g = Function(kernel, x, a), Function(kernel, z, b)
    assert_allclose(f(at), oracles.gram(kernel, at, x) @ a, atol=1e-11)
    assert f.inner(g) == pytest.approx(a @ oracles.gram(kernel, x, z) @ b, abs=1e-11)
    assert f.norm() ** 2 == pytest.approx(a @ oracles.gram(kernel, x, x) @ a)
    assert f.inner(Function(kernel, at[:1], [1])) == pytest.approx(f(at[:1])[0], abs=1e-11)
    h = sum([np.float64(2) * f, g / 4]) - f * 0.5
    assert_allclose(h(at), 1.5 * f(at) + g(at) / 4, atol=1e-11)
    assert (f - f).norm() == 0
    assert np.all(abs(f(at)) <= f.value_bound(at) * (1 + 1e-12))
    for other in (near, at + 1e-9):
        assert np.all(abs(f(at) - f(other)) <= f.difference_bound(at, other) * (1 + 1e-12))
    assert not f.difference_bound(at, at).any()


def test_the_figures_for_differences():
    f = Function(RBF(0.1), [[0.0]], [1])
    bounds = f.difference_bound(np.zeros((3, 1)), [[0.01], [0.1], [0.3]])
    assert (round(bounds[0], 4), *np.round(bounds[1:] ** 2, 3)) == (0.0999, 0.787, 1.978)
    assert f.value_bound([[0.0]]) == pytest.approx(f([[0.0]]))


def test_cancelling_coefficients_leave_the_bounds_true_and_a_model_its_digits(data):
    slope = Function(RBF(), [[0], [1e-9]], [1e9, -1e9])
    assert slope.value_bound([[1]]) >= abs(slope([[1]])) > 0.6
    X, y, Z = data
    for kernel, x in ((Linear(), X), (Min(columns=[0]), np.ceil(abs(X)))):
        model = mercer.KernelRidge(1e-10, kernel=kernel).fit(x, y)
        f = 3 * Function.from_model(model) - Function.from_model(model)
        assert_allclose(f(abs(Z)), 2 * model.predict(abs(Z)), atol=1e-12)
        assert f.norm() == pytest.approx(2 * model.rkhs_norm_, rel=1e-3)


def test_functions_of_a_callable_object_combine(data):
    X, y, _ = data
    for kernel in (partial(box), mercer.rkhs.spectrum(RBF(), X).to_kernel(5)):
        f, g = Function(kernel, X[:5], y[:5]), Function(kernel, X[5:9], y[5:9])
        assert_allclose((f + g)(X), f(X) + g(X), atol=1e-12)


def test_the_figures_for_the_min_kernel():
    X = [[0.25], [0.75]]
    f = Function.from_model(mercer.KernelRidge(0.25, kernel=Min()).fit(X, [1, 0]))
    assert f.norm() ** 2 == pytest.approx(44 / 49)
    slopes = np.diff(f([[0], [0.25], [0.75], [1]])) / [0.25, 0.5, 0.25]
    assert_allclose(slopes, [12 / 7, -4 / 7, 0], atol=1e-14)


@pytest.mark.parametrize(
    "model",
    [
        mercer.KernelRidge(kernel="rbf", fit_intercept=True),
        mercer.KernelRidge(kernel="cosine"),
        mercer.KernelRidge(kernel=Linear()),
        mercer.KernelRidge(kernel=RBF(), approximation="nystrom", n_components=9),
        mercer.KernelRidgeCV(alphas=[0.1], length_scales=[1]),
        mercer.GaussianProcess(optimize=False),
        mercer.KernelRegressor(loss="epsilon_insensitive"),
    ],
    ids=name,
)
@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
def test_a_fitted_model_gives_its_function(model, hold, data):
    X, y, Z = data
    f = Function.from_model(model.fit(hold(X), np.c_[-y, y]), target=1)
    assert_allclose(f(Z) + model.intercept_[1], model.predict(Z)[:, 1], atol=1e-9)
    assert f.norm() == pytest.approx(model.rkhs_norm_[1])
    assert np.all(abs(f(Z)) <= f.value_bound(Z))
    assert_array_equal(pickle.loads(pickle.dumps(f))(Z), f(Z))
    with pytest.raises(ValueError, match="has 2 functions"):
        Function.from_model(model)


def test_a_vote_gives_the_function_of_each_pair(data):
    X, y, Z = data
    labels = np.digitize(y, [-0.5, 0.5])
    model = mercer.KernelClassifier(loss="hinge", kernel=RBF())
    f = Function.from_model(model.fit(X, labels), target=1)
    model.fit(X[labels != 1], labels[labels != 1])
    assert_allclose(f(Z) + model.intercept_, model.decision_function(Z), atol=1e-9)


def test_a_function_owns_its_parts_and_checks_its_columns(data):
    X, y, _ = data
    frame, kernel = pd.DataFrame(X, columns=list("abc")), RBF()
    f = Function(kernel, frame, y)
    before = f(frame)
    y[:], kernel.length_scale, f.kernel.length_scale = 0, 5, 5
    assert_array_equal(f(X), before)
    assert not f.points.flags.writeable
    assert (1e200 * f).norm() == pytest.approx(1e200 * f.norm())
    for use in (f, f.value_bound, lambda other: f + Function(RBF(), other, y)):
        with pytest.raises(ValueError, match="same columns"):
            use(frame[["c", "b", "a"]])


def test_what_makes_no_function_is_refused(data):
    X, y, _ = data
    f = Function(RBF(), X, y)
    features = mercer.KernelRidge(kernel=RBF(), approximation="random_features", n_components=4)
    given = mercer.KernelRidge(kernel="precomputed").fit(RBF()(X), y)
    for error, words, call in [
        (ValueError, "same kernel", lambda: f + Function(RBF(2), X, y)),
        (TypeError, "another Function", lambda: f + 1),
        (TypeError, "a factor", lambda: f * f),
        (ValueError, r"coefficients must have shape \(60,\)", lambda: Function(RBF(), X, y[1:])),
        (ValueError, "coefficients contains NaN", lambda: Function(RBF(), X, y * np.nan)),
        (ValueError, "negative", lambda: Function(Min(columns=[0]), X, y)),
        (ValueError, "features", lambda: f(X[:, :2])),
        (NotFittedError, "not fitted", lambda: Function.from_model(features)),
        (ValueError, "random features", lambda: Function.from_model(features.fit(X, y))),
        (ValueError, "precomputed", lambda: Function.from_model(given)),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_the_interpolant_has_the_least_norm(rng):
    X, kernel = points(rng, 30), Matern(nu=1.5)
    other = Function(kernel, points(rng, 50), rng.normal(size=50))
    f = interpolate(kernel, X, other(X))
    assert_allclose(f(X), other(X), atol=1e-10)
    assert f.norm() ** 2 == pytest.approx(other(X) @ np.linalg.solve(kernel(X), other(X)))
    assert f.norm() ** 2 + (other - f).norm() ** 2 == pytest.approx(other.norm() ** 2)


def test_interpolation_where_the_matrix_is_singular(rng):
    X = np.linspace(0, 1, 200)[:, None]
    between = X[1:] - 0.002
    assert_allclose(
        interpolate(RBF(0.3), X, np.sin(X[:, 0]))(between), np.sin(between[:, 0]), atol=1e-6
    )
    assert interpolate(Linear(), X, 3 * X[:, 0]).norm() == pytest.approx(3)
    assert interpolate(RBF(), [[0], [0]], [2, 2]).norm() == pytest.approx(2)
    for x, y in (([[0], [0]], [1, 2]), (X, rng.normal(size=200))):
        with pytest.raises(ArithmeticError, match="misses by"):
            interpolate(RBF(), x, y)


def test_prior_samples_have_a_chi_squared_norm(rng):
    X, kernel = np.linspace(0, 1, 12)[:, None], Matern(0.3, nu=1.5)
    draws = rng.multivariate_normal(np.zeros(12), oracles.gram(kernel, X, X), 200)
    squares = [interpolate(kernel, X, draw).norm() ** 2 for draw in draws]
    assert stats.kstest(squares, stats.chi2(12).cdf).pvalue > 0.05


GRID = np.linspace(-12, 12, 4001)


def bump(width):
    return np.exp(-(GRID**2) / (2 * width**2))


def test_the_fourier_norm_for_matern_one_half_is_a_sobolev_norm():
    scale, w = 0.1, 0.5
    integrals = w * np.sqrt(np.pi) / (2 * scale) + scale / 2 * np.sqrt(np.pi) / (2 * w)
    assert fourier_norm(Matern(scale, nu=0.5), GRID, bump(w)) ** 2 == pytest.approx(integrals)


@pytest.mark.parametrize(
    ("kernel", "error"),
    [(RBF(0.5), 1e-8), (2 * Matern(0.5, nu=2.5), 1e-5), (Matern(0.5, nu=0.5), 1e-2)],
)
def test_the_fourier_norm_is_the_expansions_norm(kernel, error, rng):
    f = Function(kernel, rng.uniform(-2, 2, (5, 1)), rng.normal(size=5))
    assert fourier_norm(kernel, GRID[:, None], f(GRID[:, None])) == pytest.approx(
        f.norm(), rel=error
    )


def test_a_bump_has_a_finite_rbf_norm_only_if_it_is_wide_enough():
    for w in (0.85, 1.0, 1.5):
        exact = w * w / np.sqrt(2 * w * w - 1)
        assert fourier_norm(RBF(1), GRID, bump(w)) ** 2 == pytest.approx(exact, rel=1e-5)
    assert fourier_norm(RBF(1), GRID, bump(1).astype(np.float32)) == pytest.approx(1, rel=1e-3)
    assert fourier_norm(RBF(1), GRID, bump(1).round(6)) == pytest.approx(1, rel=1e-3)
    wave = (np.cos(300 * GRID) * bump(1)).astype(np.float32)
    assert fourier_norm(Matern(nu=0.5), GRID, wave) ** 2 == pytest.approx(
        300**2 * np.pi**0.5 / 4, rel=1e-3
    )
    assert fourier_norm(RBF(1), GRID, bump(0.7)) == fourier_norm(RBF(1), GRID, bump(0.1)) == np.inf
    assert fourier_norm(Matern(nu=1.5), GRID, np.exp(-2 * abs(GRID))) == np.inf
    with pytest.warns(UserWarning, match="too low"):
        fourier_norm(RBF(1), GRID, bump(0.72))


def test_samples_that_cannot_give_a_fourier_norm_are_refused():
    for kernel, x, values, words in [
        (RBF(), GRID**3, bump(1), "evenly spaced"),
        (RBF(), GRID, np.cos(GRID), "die away"),
        (Periodic(), GRID, bump(1), "spectral density"),
    ]:
        with pytest.raises(ValueError, match=words):
            fourier_norm(kernel, x, values)


@pytest.mark.parametrize("kernel", EVERY_KERNEL, ids=name)
def test_every_kernel_is_positive_definite(kernel, rng):
    X = points(rng, 120)
    assert check_positive_definite(kernel, X)
    assert check_positive_definite(kernel(X.astype(np.float32)))


def box(x, z):
    return float(np.abs(x - z).max() < 1)


def test_a_failure_has_a_witness(rng):
    X = points(rng, 40)
    hidden = np.diag([1e20, 1, 1]) + np.array([[0, 0, 0], [0, 0, 2], [0, 2, 0]])
    for arguments, K in [
        ((box, X), np.array([[box(x, z) for z in X] for x in X])),
        (("sigmoid", X), np.tanh(X @ X.T / 3 + 1)),
        ((hidden,), hidden),
        (([[0, 1], [1, 0]],), np.array([[0, 1], [1, 0]])),
    ]:
        result = check_positive_definite(*arguments)
        assert not result
        assert result.witness @ K @ result.witness == pytest.approx(result.value)
        assert result.value < -1e-3


def test_asymmetry_is_a_failure_too():
    result = check_positive_definite(
        lambda x, z: np.exp(-((x - z) ** 2) + 0.1 * x).item(), [[0], [3]]
    )
    assert (bool(result), result.witness, result.asymmetry) == (False, None, (0, 1))
    with pytest.raises(ValueError, match="pass X"):
        check_positive_definite(RBF())
    with pytest.raises(MemoryError, match="Check a sample"):
        check_positive_definite(RBF(), np.zeros((10**6, 1)))
