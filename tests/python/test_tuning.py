"""Tuning finds the highest maximum of the likelihood, or says why a better model is at hand."""

import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from mercer import GaussianProcess
from mercer.kernels import RBF, Constant, Linear, Matern, Periodic, Series

PROBLEMS = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "tuning_problems.py"))


def line(low, high, count):
    return np.linspace(low, high, count)[:, None]


def likelihood(model, X, y, weights=None):
    model.fit(X, np.ravel(y), weights)
    assert model.summary_.tuning_converged
    return model.log_marginal_likelihood()


def borehole(rng, rows):
    low = [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855]
    high = [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045]
    X = rng.uniform(low, high, (rows, 8))
    rw, r, Tu, Hu, Tl, Hl, L, Kw = X.T
    log = np.log(r / rw)
    return X, 2 * np.pi * Tu * (Hu - Hl) / (log * (1 + 2 * L * Tu / (log * rw**2 * Kw) + Tu / Tl))


@pytest.mark.parametrize("seed", range(28))
def test_seeded_problems_reach_the_best_of_many_starts_in_any_units(seed):
    case = PROBLEMS["problem"](seed)
    (first, fitted), (second, again) = (PROBLEMS["tuned"](case, seed + k) for k in (0, 1000))
    assert first > PROBLEMS["best_likelihood"](case, starts=6) - 1
    assert second == pytest.approx(first, abs=1e-2)
    assert_allclose(again, fitted, atol=1e-4)


def test_a_wiggle_on_a_trend_is_not_noise():
    t = line(0, 10, 30)
    assert likelihood(GaussianProcess(), t, 3 * t + np.sin(3 * t)) > 31.57


def test_a_short_scale_is_found():
    x = line(0, 1, 150)
    assert likelihood(GaussianProcess(), x, np.sin(50 * np.pi * x)) > 387


def test_a_short_scale_is_found_among_many_rows(rng):
    x = rng.random((1500, 1))
    y = np.sin(900 * x[:, 0]) + 0.1 * rng.normal(size=1500)
    assert GaussianProcess().fit(x, y).noise_ == pytest.approx(0.01, rel=0.2)


def test_a_heavy_row_does_not_decide_the_start():
    x = line(0, 7, 8)
    model = GaussianProcess(noise=1, noise_bounds="fixed")
    mean, std = model.fit(x, np.sin(x[:, 0]), [1e8] + [100] * 7).predict([[2]], return_std=True)
    assert mean == pytest.approx(np.sin(2), abs=0.03)
    assert 0.03 < std < 0.1


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 100), (1e-6, 1e9), (1e9, 1e-6)])
def test_units_change_nothing(x_unit, y_unit, rng):
    X = rng.random((200, 2))
    y = np.sin(5 * X[:, 0]) * X[:, 1]
    plain, scaled = GaussianProcess(1.0 * Matern()), GaussianProcess(1.0 * Matern())
    expected = likelihood(plain, X, y) - 200 * np.log(y_unit)
    assert likelihood(scaled, x_unit * X, y_unit * y) == pytest.approx(expected, abs=0.01)
    assert np.abs(scaled.log_marginal_likelihood(eval_gradient=True)[1][:2]).max() < 0.1


@pytest.mark.parametrize("seed", range(20))
def test_a_line_against_calendar_years(seed):
    rng = np.random.default_rng(seed)
    years = rng.uniform(2000, 2020, (200, 1))
    y = 0.3 * (years[:, 0] - 2010) + 0.1 * rng.normal(size=200)
    model = GaussianProcess(1.0 * Linear() + Constant(1.0))
    value = likelihood(model, years, y)
    assert model.noise_ == pytest.approx(0.01, rel=0.35)
    assert model.log_marginal_likelihood(eval_gradient=True)[0] == value


def test_equal_terms_part(rng):
    x = rng.uniform(0, 10, (200, 1))
    y = 3 * np.sin(0.5 * x) + 0.3 * np.sin(8 * x) + 0.02 * rng.normal(size=x.shape)
    tuned = GaussianProcess(1.0 * RBF() + 1.0 * RBF()).fit(x, y).kernel_
    short, long = sorted([tuned.k1.k2.length_scale, tuned.k2.k2.length_scale])
    assert short < 0.6
    assert long > 3


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize("unit", [1, 86400])
def test_a_period_is_found(even, unit, rng):
    x = line(0, 40, 90) if even else rng.uniform(0, 40, (90, 1))
    y = np.sin(x[:, 0]) + 0.1 * rng.normal(size=90)
    period = GaussianProcess(1.0 * Periodic()).fit(unit * x, y).kernel_.k2.period
    assert period == pytest.approx(2 * np.pi * unit, rel=0.01)


def test_a_kernel_without_an_amplitude_warns_and_both_cures_work():
    x = line(0, 7, 8)
    y = 1000 * np.sin(x[:, 0])
    with pytest.warns(UserWarning, match=r"1\.0 \*.*normalize_y") as caught:
        GaussianProcess("rbf").fit(x, y)
    assert caught[0].filename == __file__
    for cured in (GaussianProcess(1.0 * RBF()), GaussianProcess("rbf", normalize_y=True)):
        assert cured.fit(x, y).predict([[2]]) == pytest.approx(909.3, abs=1)


def test_targets_in_unlike_units_warn_and_the_cure_works(rng):
    X = rng.random((300, 2))
    Y = np.c_[1e3 * np.sin(3 * X[:, 0]), 1e-3 * np.sin(9 * X[:, 1])]
    with pytest.warns(UserWarning, match="normalize_y"):
        GaussianProcess().fit(X[:150], Y[:150])
    mean, std = GaussianProcess(normalize_y=True).fit(X[:150], Y[:150]).predict(X[150:], True)
    assert np.all(np.std(mean - Y[150:], axis=0) < [1, 1e-5])
    assert_allclose(std[:, 0] / std[:, 1], Y[:150, 0].std() / Y[:150, 1].std())


def test_columns_in_unlike_units_warn_and_the_cure_works(rng):
    X, y = borehole(rng, 400)
    with pytest.warns(UserWarning, match='kernel="auto"'):
        GaussianProcess().fit(X[:100], y[:100])
    model = GaussianProcess("auto").fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0.9999
    assert (model.kernel_.k2.nu, len(model.kernel_.k2.length_scale)) == (2.5, 8)


@pytest.mark.parametrize("seed", range(3))
def test_too_few_random_features_warn(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, (1500, 1))
    y = np.sin(12 * x[:, 0]) + 0.4 * np.sin(40 * x[:, 0]) + 0.1 * rng.normal(size=1500)
    model = GaussianProcess(approximation="random_features", n_components=200, random_state=seed)
    with pytest.warns(UserWarning, match="too few.*n_components.*nystrom"):
        model.fit(x, y)
    model.fit(x, np.sin(x[:, 0]) + 0.1 * rng.normal(size=1500))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kernel", ["auto", 1.0 * RBF([1.0] * 100)], ids=["auto", "rbf"])
def test_many_length_scales_do_not_overfit_few_rows(kernel, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((620, 100))
    y = np.sin(4 * X[:, 7]) + 2 * X[:, 30] * X[:, 61] + 0.1 * rng.normal(size=620)
    model = GaussianProcess(kernel).fit(X[:120], y[:120])
    mean, std = model.predict(X[120:], return_std=True, include_noise=True)
    assert np.mean(np.abs(mean - y[120:]) < 1.96 * std) > 0.88
    assert np.std(mean - y[120:]) < 0.13
    assert set(np.argsort(model.kernel_.k2.length_scale)[:3]) == {7, 30, 61}


@pytest.mark.parametrize("seed", range(5))
def test_copies_of_rows_are_no_evidence_against_noise(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((60, 2))
    y = np.sin(5 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=60)
    model = GaussianProcess().fit(np.r_[X, X[:6]], np.r_[y, y[:6]])
    assert model.noise_ == pytest.approx(GaussianProcess().fit(X, y).noise_, rel=0.02)
    assert model.summary_.tuning_samples == 60


def test_equal_rows_of_whole_numbers_are_separate_observations(rng):
    x = rng.integers(5, size=(150, 1))
    model = GaussianProcess().fit(x, x[:, 0] + rng.integers(2, size=150))
    assert (model.summary_.tuning_samples, model.noise_) == (150, pytest.approx(0.25, rel=0.1))


def test_constant_targets_do_not_shrink_the_noise(data):
    X, y, _ = data
    model = GaussianProcess().fit(X, np.c_[np.ones((60, 3)), y])
    assert model.noise_ == pytest.approx(GaussianProcess().fit(X, y).noise_)


@pytest.mark.parametrize("seed", [2, 4, 6])
def test_a_faint_ripple_that_only_many_rows_show_is_found(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((1200, 4))
    y = 2 * X[:, 0] + 0.25 * np.sin(25 * X[:, 1]) + 0.5 * rng.normal(size=1200)
    model = GaussianProcess("auto").fit(X, y)
    known = 13 * Matern([4.7, 0.34, 1e3, 1e3], nu=2.5)
    assert model.log_marginal_likelihood() > model.log_marginal_likelihood(known, 0.25) - 1


def test_a_large_mean_that_is_not_subtracted_warns(data):
    X, y, _ = data
    with pytest.warns(UserWarning, match="center_y=True|ill-conditioned") as caught:
        GaussianProcess(center_y=False).fit(X, y + 1e8)
    assert "center_y=True" in str(caught[0].message)
    cured = GaussianProcess(Constant() + 1.0 * RBF(), center_y=False).fit(X, y + 1e4)
    assert cured.noise_ == pytest.approx(GaussianProcess().fit(X, y).noise_, rel=0.2)


def test_length_scales_that_fit_the_noise_of_very_few_rows_warn():
    coverage = {True: [], False: []}
    for rng in map(np.random.default_rng, range(20)):
        X = rng.random((330, 8))
        y = np.sin(5 * X[:, 0]) + X[:, 7] + 0.4 * rng.normal(size=330)
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "8 length scales may be fitting the noise")
            model = GaussianProcess("auto").fit(X[:30], y[:30])
        mean, std = model.predict(X[30:], return_std=True, include_noise=True)
        coverage[bool(caught)].append(np.mean(np.abs(mean - y[30:]) < 2 * std))
    assert np.mean(coverage[True]) < 0.8 < np.mean(coverage[False])


def test_nystrom_on_data_without_noise_converges_to_its_rounding_or_says_so():
    """Rounding can move this likelihood by tens of nats. Which seeds it hits depends on the CPU."""
    converged = 0
    for seed in range(20):
        X = np.random.default_rng(seed).random((400, 2))
        y = np.sin(5 * X[:, 0]) + X[:, 1]
        model = GaussianProcess(approximation="nystrom", n_components=40, random_state=seed)
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", ".*rounding hides the way up", ConvergenceWarning)
            assert model.fit(X[:300], y[:300]).score(X[300:], y[300:]) > 1 - 1e-5
        assert model.summary_.tuning_converged == (not caught)
        converged += not caught
    assert converged > 10


def test_a_constant_column_is_ignored(data):
    X, y, Z = data
    model = GaussianProcess("auto").fit(np.c_[X, np.ones(len(X))], y)
    expected = GaussianProcess("auto").fit(X, y).predict(Z)
    assert_allclose(model.predict(np.c_[Z, np.full(len(Z), 7)]), expected, atol=1e-4)


def test_tuning_that_cannot_reach_a_maximum_says_so(data, rng):
    X = data[0]

    # Its values change from call to call, so the likelihood disagrees with its own gradient.
    def restless(points):
        return np.sin(points) * (1 + 0.2 * rng.normal(size=points.shape))

    model = GaussianProcess(Series([1.0] * 3, restless))
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(X, np.sin(X).sum(axis=1))
    assert "short of a maximum" in str(caught[0].message)
    assert caught[0].filename == __file__
    assert model.summary_.tuning_converged is False
