import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from mercer import bandit, rkhs
from mercer.bandit import Optimizer
from mercer.bandit._acquisitions import log_normal_excess
from mercer.kernels import RBF, Matern, Min

ACQUISITIONS = ["ucb", "thompson", "ei"]
BOX = [(-1, 2), (100, 300)]
GRID = np.linspace(0, 1, 101)[:, None]


def bowl(x):
    return (x[0] - 0.3) ** 2 + ((x[1] - 180) / 100) ** 2


def waves(x):
    return np.sin(13 * x[0]) * np.sin(27 * x[0])


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
def test_each_acquisition_finds_the_least_value(acquisition):
    result = bandit.minimize(bowl, BOX, 18, acquisition=acquisition, random_state=0)
    X, y = result.history
    assert (X.shape, result.fun, bowl(result.x)) == ((18, 2), y.min(), y.min())
    assert np.all((np.array([-1, 100]) <= X) & (np.array([2, 300]) >= X))
    assert result.fun < 1e-3
    assert result.model.noise_ <= 1e-6


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
def test_each_acquisition_finds_the_best_candidate(acquisition):
    result = bandit.maximize(
        waves, None, 25, candidates=GRID, acquisition=acquisition, random_state=0
    )
    assert result.fun == waves(GRID.T).max()
    assert np.isin(result.history.X, GRID).all()


def test_the_units_of_the_values_do_not_matter():
    result = bandit.maximize(lambda x: 1e9 - 1e6 * bowl(x), BOX, 18, random_state=0)
    assert bowl(result.x) < 1e-3


def test_noise_is_learned(rng):
    optimizer = Optimizer([(0, 1)], random_state=0)
    X = rng.random((80, 1))
    optimizer.tell(X, np.sin(3 * X[:, 0]) + 0.1 * rng.normal(size=80))
    assert optimizer.model.noise_ == pytest.approx(0.01, rel=0.4)
    assert optimizer.ask()[0] == pytest.approx(np.pi / 6, abs=0.1)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("acquisition", ["ucb", "ei"])
def test_it_asks_where_the_formula_is_largest(acquisition, sign, rng):
    fixed = {"kernel": RBF(0.1), "noise": 0.01, "optimize": False, "n_initial": 1}
    optimizer = Optimizer([(0, 1)], acquisition, maximize=sign > 0, width=1.5, **fixed)
    X, fine = rng.random((7, 1)), np.linspace(0, 1, 20_001)[:, None]
    optimizer.tell(X, waves(X.T))
    mean, std = optimizer.model.predict(fine, return_std=True)
    lead = sign * mean - (sign * optimizer.model.predict(X)).max()
    improvement = lead * stats.norm.cdf(lead / std) + std * stats.norm.pdf(lead / std)
    score = sign * mean + 1.5 * std if acquisition == "ucb" else improvement
    assert_allclose(optimizer.ask(), fine[score.argmax()], atol=2e-4)


def test_the_improvements_logarithm_holds_far_out():
    for level in (-30.0, -1.0, 0.0, 2.0, 50.0, 1e4):
        scale = max(level, 1)
        area = integrate.quad(
            lambda t, a=level, s=scale: (
                t / s**2 * np.exp(-t / s * (max(a, 0) + t / s / 2 + min(a, 0)) - min(a, 0) ** 2 / 2)
            ),
            0,
            80,
        )[0]
        expected = np.log(area) + stats.norm.logpdf(max(level, 0))
        assert log_normal_excess(np.array(level)) == pytest.approx(expected, rel=1e-8)


def test_the_guaranteed_width_follows_the_confidence_band(rng):
    kernel, limits = Matern(0.2, nu=2.5), {"norm_bound": 2, "noise_scale": 0.05}
    f = rkhs.Function(kernel, [[0.2], [0.7]], [1, 1.5])
    optimizer = Optimizer(candidates=GRID, width="guaranteed", kernel=kernel, noise=0.01, **limits)
    optimizer.run(lambda x: f([x])[0] + 0.05 * rng.normal(), 40)
    upper = rkhs.confidence_band(kernel, *optimizer.history, GRID, 0.01, **limits).upper
    assert optimizer.ask() == GRID[upper.argmax()]
    assert optimizer.model.kernel_ == kernel
    assert np.mean(f(GRID).max() - f(optimizer.history.X[20:])) < 0.2


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
@pytest.mark.parametrize("calls", [2, 7])
def test_a_pickle_goes_on_as_the_run_would_have(acquisition, calls):
    optimizer = Optimizer(BOX, acquisition, random_state=1).run(bowl, calls)
    twin = pickle.loads(pickle.dumps(optimizer))
    twin.model.set_params(noise=1).fit([[0, 100]], [1])
    assert_array_equal(twin.run(bowl, 2).history.X, optimizer.run(bowl, 2).history.X)


def test_a_bad_result_is_refused_and_the_history_survives():
    optimizer = Optimizer(BOX, random_state=0).run(bowl, 7)
    before, x = optimizer.history, optimizer.ask()
    for point, value, words in [
        (x, np.nan, "y contains NaN"),
        (x, np.inf, "y contains infinity"),
        (x, 1e200, "y is too large"),
        (x, None, "y"),
        (x, "1", "text"),
        (x, [1, 2], "y must have shape"),
        ([x, x], [1, np.nan], "y contains NaN"),
        ([0, 0], 1, "within the bounds"),
        ([0], 1, "x has 1 features"),
    ]:
        with pytest.raises(ValueError, match=words):
            optimizer.tell(point, value)
    assert_array_equal(optimizer.history.y, before.y)
    assert len(optimizer.run(bowl, 1).history.y) == 8

    values = iter([3.0, 2.0, np.nan])
    with pytest.raises(ValueError, match="NaN") as failure:
        bandit.minimize(lambda _: next(values), BOX, 10)
    assert list(failure.value.optimizer.history.y) == [3, 2]


def test_constant_values_and_repeated_points():
    result = bandit.maximize(lambda _: 5.0, BOX, 9, acquisition="ei", random_state=0)
    assert len(np.unique(result.history.X, axis=0)) == 9
    assert bandit.minimize(waves, None, 9, candidates=GRID[:2]).x == 0


def test_values_too_small_to_square_and_a_run_that_is_resumed():
    values = iter([0, 0, 1e-158, 0, 1e-120, 0, 0, 1e-90, 1e-3, 1])
    assert bandit.maximize(lambda _: next(values), BOX, 10, random_state=0).fun == 1
    resumed = Optimizer(BOX, random_state=0)
    resumed.tell(*Optimizer(BOX, random_state=0).run(bowl, 3).history)
    assert len(np.unique(resumed.run(bowl, 3).history.X, axis=0)) == 6


def test_columns_must_keep_their_order():
    table = pd.DataFrame({"rate": [0.1, 0.2], "depth": [3, 4]})
    optimizer = Optimizer(candidates=table)
    optimizer.tell(table.iloc[0], 1.0)
    for x in (table.iloc[:1, ::-1], table.iloc[0, ::-1]):
        with pytest.raises(ValueError, match="same columns"):
            optimizer.tell(x, 1.0)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"bounds": None}, "either bounds or candidates"),
        ({"bounds": (0, 1)}, "a pair"),
        ({"bounds": [(1, 1)]}, "low < high"),
        ({"bounds": [(0, np.inf)]}, "bounds contains infinity"),
        ({"acquisition": "best"}, "acquisition must be one of"),
        ({"width": -1}, "width must be"),
        ({"width": "guaranteed"}, "needs kernel, noise"),
        ({"optimize": False}, "noise must be a number"),
        ({"noise": "some"}, "noise must be"),
        ({"kernel": RBF([1, 2, 3])}, "length_scale"),
        ({"kernel": Min(columns=[1]), "acquisition": "thompson"}, "random features"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(settings, words):
    with pytest.raises(ValueError, match=words):
        Optimizer(**{"bounds": BOX, **settings})
