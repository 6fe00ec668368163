import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.spatial.distance import pdist

from mercer import bandit, rkhs
from mercer.bandit import Optimizer
from mercer.bandit._acquisitions import log_normal_excess
from mercer.kernels import RBF, Custom, Matern, Min
from oracles import central_differences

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


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_acquisitions_gradients_match_their_differences(acquisition, sign, rng):
    fixed = {"kernel": Matern([1, 70], nu=2.5), "noise": 0.01, "optimize": False}
    optimizer = Optimizer(BOX, acquisition, maximize=sign > 0, random_state=0, **fixed).run(bowl, 7)
    score = optimizer._score(optimizer._belief(tuple(optimizer.ask(2))))
    X = rng.uniform(*np.transpose(BOX), (9, 2))
    values, gradients = score.with_gradients(X)
    assert_array_equal(values, score.values(X))
    assert_allclose(gradients, central_differences(score.values, X, 1e-5), rtol=1e-5, atol=1e-7)


def test_a_kernel_with_no_derivative_is_climbed_by_differences():
    fixed = {"noise": 1e-6, "optimize": False, "random_state": 0}
    own, built_in = (
        bandit.minimize(waves, [(0, 1)], 6, kernel=kernel, **fixed).history.X
        for kernel in (Custom(lambda A, B: RBF(0.1)(A, B)), RBF(0.1))
    )
    assert_allclose(own, built_in, atol=1e-4)


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
def test_batches_are_spread_out_and_find_the_least_value(acquisition):
    optimizer = Optimizer(BOX, acquisition, maximize=False, random_state=0)
    for _ in range(7):
        batch = np.r_[optimizer.ask(3), optimizer.ask(1)]
        assert_array_equal(optimizer.pending, batch)
        assert pdist(batch / [3, 200]).min() > 1e-4
        optimizer.tell(batch, bowl(batch.T))
    assert optimizer.fun < 1e-4


def test_a_rounded_result_or_a_failure_settles_a_pending_point():
    optimizer = Optimizer(BOX, random_state=0)
    first, second, third = optimizer.ask(3)
    optimizer.ask()
    optimizer.tell(first.round(2), 1.0)
    optimizer.fail(third)
    twin = pickle.loads(pickle.dumps(optimizer))
    assert_array_equal(twin.pending, [second])
    assert_array_equal(twin.failures, [third])
    with pytest.raises(ValueError, match="n must be"):
        optimizer.ask(0)
    with pytest.raises(ValueError, match="within the bounds"):
        optimizer.fail([0, 0])


@pytest.mark.parametrize("fails", [lambda x: x[0] > 1.25, lambda x: x[0] < 0.2 and x[1] < 220])
def test_failures_steer_the_search_and_leave_the_model_alone(fails):
    def fragile(x):
        return 1 / 0 if fails(x) else bowl(x)

    runs = [bandit.minimize(fragile, BOX, 30, on_failure="avoid", random_state=s) for s in range(3)]
    assert np.median([run.fun for run in runs]) < 1e-5
    for run in runs:
        assert len(run.failures) + len(run.history.y) == 30
        assert 0 < len(run.failures) <= 8
        assert_array_equal(run.model.X_fit_, run.history.X)


def test_a_function_that_always_fails_is_an_error_with_its_cause():
    with pytest.raises(RuntimeError, match="every call") as failure:
        bandit.minimize(lambda _: 1 / 0, BOX, 3, on_failure="avoid")
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    with pytest.raises(ZeroDivisionError):
        bandit.minimize(lambda _: 1 / 0, BOX, 3)


@pytest.mark.parametrize("acquisition", ACQUISITIONS)
@pytest.mark.parametrize(
    "domain", [{"candidates": GRID}, {"bounds": [(0, 1)]}], ids=["grid", "box"]
)
def test_a_rough_function_without_noise_is_never_asked_twice(acquisition, domain):
    def rough(x):
        return 3 * x[0] + np.sin(1e4 * x[0] ** 2) / 4

    result = bandit.maximize(rough, n_calls=20, acquisition=acquisition, random_state=0, **domain)
    assert np.diff(np.sort(result.history.X[:, 0])).min() > 1e-6


def test_noisy_candidates_are_asked_again_once_the_noise_shows(rng):
    result = bandit.maximize(
        lambda x: x[0] + 0.05 * rng.normal(), None, 25, candidates=GRID[::25], random_state=0
    )
    assert (result.history.X[10:] == 1).mean() > 0.8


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
        ({"on_failure": "skip"}, "on_failure must be one of"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(settings, words):
    with pytest.raises(ValueError, match=words):
        Optimizer(**{"bounds": BOX, **settings})
