"""Mercer spectra, against dense algebra and known figures."""

import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import mercer
import oracles
from examples import EVERY_KERNEL, name, points
from mercer import rkhs
from mercer.kernels import RBF, Linear, Matern, Min, Periodic


def midpoints(n):
    return (np.arange(n)[:, None] + 0.5) / n


def smooth(nu, scale):
    return RBF(scale) if nu is None else Matern(scale, nu=nu)


@functools.cache
def fine_spectrum(nu):
    return rkhs.spectrum(smooth(nu, 0.1), midpoints(3000), n_components=150)


@pytest.mark.parametrize("count", [12, None])
@pytest.mark.parametrize("kernel", EVERY_KERNEL, ids=name)
def test_pairs_match_dense_algebra(kernel, count, rng):
    X, q = points(rng, 250), rng.uniform(0, 2, 250) * (np.arange(250) % 9 > 0)
    K = oracles.gram(kernel, X, X)
    expected = np.linalg.eigvalsh(np.sqrt(np.outer(q, q)) * K)[::-1]
    spectrum = rkhs.spectrum(kernel, X, q, count)
    values = spectrum.eigenvalues
    assert_allclose(values, expected[: count or 250], rtol=1e-9, atol=2e-13 * expected[0])
    assert spectrum.trace == pytest.approx(q @ K.diagonal())
    assert spectrum.tail_sum(3) == pytest.approx(expected[3:].sum(), abs=1e-11 * expected[0])
    m = min(spectrum.rank, 12)
    phi = spectrum.eigenfunctions(X)[:, :m]
    assert_allclose(phi.T * q @ phi, np.eye(m), atol=1e-6)
    assert_allclose(K * q @ phi / values[:m], phi, atol=1e-4 * abs(phi).max())
    assert not spectrum.eigenfunctions(X)[:, spectrum.rank :].any()


@pytest.mark.parametrize(
    ("kernel", "X"),
    [
        (RBF(1e-6), midpoints(700)),  # one eigenvalue, 700 times
        (Periodic(0.3), midpoints(700)),  # pairs
        (RBF(0.01), np.r_[np.arange(660.0), 0.0 + np.arange(40)][:, None]),  # 40 times, then 620
        (RBF(0.6), np.random.default_rng(0).normal(size=(700, 8))),  # almost flat
        (1e-200 * RBF(0.1), midpoints(700)),
        (Linear(), np.zeros((700, 2))),
    ],
    ids=range(6),
)
def test_repeated_crowded_and_absent_eigenvalues(kernel, X):
    expected = np.linalg.eigvalsh(kernel(X))[::-1][:50] / 700
    found = rkhs.spectrum(kernel, X, n_components=50).eigenvalues
    assert_allclose(found, expected, rtol=1e-6, atol=2e-13 * expected[0])


def test_both_methods_and_any_threads_give_the_same_functions(rng):
    X, Z = points(rng, 1000), points(rng, 20)
    few, more, alone = (
        rkhs.spectrum(RBF([1, 2, 3]), X, n_components=m, n_jobs=threads).eigenfunctions(Z)
        for m, threads in ((100, 2), (101, 2), (100, 1))
    )
    assert_allclose(few, more[:, :100], atol=1e-3)
    assert_array_equal(few, alone)


def test_the_figures_for_rbf():
    spectrum = rkhs.spectrum(RBF(0.1), midpoints(100))
    assert list(spectrum.eigenvalues[:3].round(3)) == [0.241, 0.214, 0.176]
    signs = np.sign(spectrum.eigenfunctions(midpoints(400))[:, :4])
    assert list((np.diff(signs, axis=0) != 0).sum(axis=0)) == [0, 1, 2, 3]
    assert round(spectrum.variance_share(10), 3) == 0.995
    with_ends = rkhs.spectrum(RBF(0.1), np.linspace(0, 1, 100)[:, None], n_components=3)
    assert list(with_ends.eigenvalues.round(3)) == [0.239, 0.212, 0.175]
    wider = rkhs.spectrum(RBF(0.3), midpoints(100))
    assert (round(wider.eigenvalues[0], 3), round(wider.variance_share(4), 3)) == (0.590, 0.996)


def test_the_figures_for_rough_kernels():
    shares = rkhs.spectrum(Matern(0.1, nu=0.5), midpoints(100)).variance_share([10, 20])
    assert list(shares.round(2)) == [0.80, 0.90]
    assert round(fine_spectrum(0.5).eigenvalues[79], 6) == 3.24e-4
    wrapped = 2 * np.pi * Matern(0.1, nu=0.5).spectral_density([[2 * np.pi * 40]])
    assert round(wrapped[0], 6) == 3.16e-4
    exact = 1 / ((np.arange(10) + 0.5) * np.pi) ** 2
    assert_allclose(rkhs.spectrum(Min(), midpoints(2000), None, 10).eigenvalues, exact, rtol=1e-4)


@pytest.mark.parametrize(
    ("nu", "directions", "slope", "gain", "excess"),
    [
        (None, 14, None, 36.5, (0, 0.0025)),
        (2.5, 26, -5.89, 53.4, (0, 0.0025)),
        (1.5, 39, -4.00, 70.2, (0, 0.0025)),
        (0.5, 143, -2.03, 150.4, (0.455, 0.465)),
    ],
)
def test_the_figures_for_each_smoothness(nu, directions, slope, gain, excess):
    spectrum = fine_spectrum(nu)
    values = spectrum.eigenvalues
    assert np.sum(100 * values > 0.01) == directions
    assert slope is None or round(np.log(values[59] / values[19]) / np.log(3), 2) == slope
    exact = rkhs.information_gain(smooth(nu, 0.1), midpoints(100), 0.01)
    assert round(exact, 1) == gain
    whole = rkhs.spectrum(smooth(nu, 0.1), midpoints(3000)) if nu == 0.5 else spectrum
    assert excess[0] <= rkhs.information_gain_estimate(whole, 100, 0.01) / exact - 1 < excess[1]
    assert rkhs.information_gain_bound(spectrum, 100, 0.01) > exact


def test_coordinates_give_the_norm_and_the_function(rng):
    X, kernel = points(rng, 60), Matern(nu=1.5)
    spectrum = rkhs.spectrum(kernel, X, rng.uniform(1, 2, 60))
    f = rkhs.Function(kernel, X, rng.normal(size=60))
    c = spectrum.coordinates(f)
    assert spectrum.norm(c) == pytest.approx(f.norm())
    assert (spectrum.function(c) - f).norm() < 1e-8
    assert spectrum.function([0, 1]).norm() == pytest.approx(spectrum.eigenvalues[1] ** -0.5)
    assert rkhs.spectrum(Linear(), X).norm([1, 1, 1, 1]) == np.inf


def test_samples_have_the_kernels_covariance_and_lose_the_tail():
    X, kernel = midpoints(50), Matern(0.2, nu=0.5)
    spectrum = rkhs.spectrum(kernel, X)
    whole, cut = (spectrum.sample(X, 20_000, 0, n_terms) for n_terms in (None, 5))
    assert_allclose(np.cov(whole), kernel(X), atol=0.04)
    assert np.mean((whole - cut) ** 2) == pytest.approx(spectrum.tail_sum(5), rel=0.02)
    assert_allclose(spectrum.sample(X[7:9], 20_000, 0), whole[7:9], atol=1e-12)


def test_the_series_kernel_stands_in_for_the_kernel(rng):
    X, Z = midpoints(200), rng.random((30, 1))
    spectrum = pickle.loads(pickle.dumps(rkhs.spectrum(RBF(0.2), X)))
    series = pickle.loads(pickle.dumps(spectrum.to_kernel()))
    assert_allclose(series(Z), RBF(0.2)(Z), atol=1e-9)
    assert np.linalg.matrix_rank(spectrum.to_kernel(3)(Z)) == 3
    fits = (clone(mercer.KernelRidge(kernel=k)).fit(X, X[:, 0] ** 2) for k in (series, RBF(0.2)))
    assert_allclose(*(model.predict(Z) for model in fits), atol=1e-8)


def test_the_effective_dimension_is_the_hat_matrixs_trace_and_enough_centres(rng):
    X = points(rng, 800)
    K, y = RBF(2)(X), np.sin(X[:, 0])
    exact = np.trace(np.linalg.solve(K + 0.1 * np.eye(800), K))
    assert rkhs.spectrum(RBF(2), X, np.full(800, 3)).effective_dimension(0.1) == pytest.approx(
        exact
    )
    assert exact <= rkhs.spectrum(RBF(2), X, None, 70).effective_dimension(0.1) <= 1.01 * exact
    with pytest.warns(UserWarning, match="only an upper bound"):
        assert rkhs.spectrum(RBF(2), X, None, 8).effective_dimension(0.1) > exact
    model = mercer.KernelRidge(0.1, kernel=RBF(2), n_components=int(3 * exact), random_state=0)
    whole = model.fit(X, y).predict(X)
    assert np.std(model.set_params(approximation="nystrom").fit(X, y).predict(X) - whole) < 0.01


@pytest.mark.parametrize("count", [3, None])
def test_named_and_precomputed_kernels(count, rng):
    X, Z = points(rng, 80), points(rng, 5)
    unit = [a / np.linalg.norm(a, axis=1, keepdims=True) for a in (X, Z)]
    expected = rkhs.spectrum(Linear(), unit[0], None, count).eigenfunctions(unit[1])
    assert_allclose(rkhs.spectrum("cosine", X, None, count).eigenfunctions(Z), expected, atol=1e-9)
    given = rkhs.spectrum("precomputed", unit[0] @ unit[0].T, None, count)
    assert_allclose(given.eigenfunctions(unit[1] @ unit[0].T), expected, atol=1e-9)
    with pytest.raises(ArithmeticError, match="not positive semidefinite"):
        rkhs.spectrum("sigmoid", 3 * X, None, count)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"n_components": 0}, ValueError, "n_components must be at least 1"),
        ({"n_components": 31}, ValueError, "n_components must be at most 30"),
        ({"n_components": [2, 3]}, TypeError, "n_components"),
        ({"weights": -np.ones(30)}, ValueError, "weights must not be negative"),
        ({"weights": np.ones(3)}, ValueError, "weights must have shape"),
        ({"X": np.full((30, 1), np.nan)}, ValueError, "X contains NaN"),
        ({"X": np.zeros((10**6, 1))}, MemoryError, "Pass an n_components"),
        ({"n_components": 2, "max_memory": 100}, MemoryError, "needs"),
    ],
)
def test_bad_input_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        rkhs.spectrum(**{"kernel": RBF(), "X": midpoints(30), **arguments})
