"""The exact model by whichever solver is chosen, with RBF(2) unless said."""

import time
import warnings
from functools import partial
from itertools import product
from typing import Any

import celerite2
import numpy as np
import pytest
from sklearn import kernel_ridge
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import datasets
import mercer
import test_cholesky
from comparison import Comparison
from datasets import Array
from harness import Outcome, Work

KERNEL, GAMMA = mercer.kernels.RBF(2), 1 / 8
FLIGHTS = "flights_airline"


def fit(model: Any, name: str, rows: int) -> Work:
    data = datasets.regression(name)
    return Work(lambda: model.fit(data.X[:rows], data.y[:rows]), lambda fitted: fitted)


def check(ours: Outcome, name: str, compare: Comparison) -> None:
    """The residual, from scikit-learn's kernel."""
    model, data = ours.answer, datasets.regression(name)
    X, coef, summary = model.X_fit_, model.dual_coef_, model.summary_
    blocks = np.array_split(X, len(X) // 250)
    fitted = np.concatenate([rbf_kernel(block, X, gamma=GAMMA) @ coef for block in blocks])
    y = data.y[: len(X)]
    residual = np.linalg.norm(y - fitted - model.alpha * coef) / np.linalg.norm(y)
    error = data.rmse(model.predict(data.X_test))
    compare.accuracy(f"residual {residual:.0e} by `{summary.solver}`; RMSE {error:.4f}")
    assert residual <= 1e-8


@pytest.mark.parametrize(
    ("name", "alpha", "floor", "goal"), [("kin40k", 0.01, 4, 6), (FLIGHTS, 1, 12, 20)]
)
def test_beside_scikit_learn(
    name: str, alpha: float, floor: float, goal: float, compare: Comparison
) -> None:
    models = (
        mercer.KernelRidge(alpha, kernel=KERNEL),
        kernel_ridge.KernelRidge(alpha, kernel="rbf", gamma=GAMMA),
    )
    job = f"ridge, {name.partition('_')[0]}, 10,000"
    sides = (partial(fit, model, name, 10_000) for model in models)
    ours, peer = compare(job, *sides, floor=floor, goal=goal, tolerance=None)
    check(ours, name, compare)
    Z = datasets.regression(name).X_test[:4000]
    gap = np.abs(ours.answer.predict(Z) - peer.answer.predict(Z)).max()
    compare.accuracy(f"differ by {gap:.0e}")
    assert gap < 1e-6


LARGE = {
    "ridge, kin40k, 36,000": ("kin40k", 36_000, 0.01, 4, 8, 1500),
    "ridge, flights, 100,000": (FLIGHTS, 100_000, 1, 60, 120, 2000),
}


@pytest.mark.parametrize("job", LARGE)
def test_beside_a_factorisation_at_lapacks_rate(job: str, compare: Comparison) -> None:
    name, rows, alpha, floor, goal, megabytes = LARGE[job]
    ours, _ = compare(
        job,
        partial(fit, mercer.KernelRidge(alpha, kernel=KERNEL), name, rows),
        test_cholesky.lapack,
        against="`dpotrf`*",
        floor=floor,
        goal=goal,
        tolerance=None,
        peer_factor=(rows / test_cholesky.ROWS) ** 3,
    )
    check(ours, name, compare)
    assert ours.megabytes < megabytes


def slowdowns(name: str) -> dict[tuple[int, float], float]:
    data, ratios = datasets.regression(name), {}
    warnings.simplefilter("ignore", ConvergenceWarning)  # both solvers can miss tol at 1e-6
    sizes = [200, 500, 1000, 1500, 2000, 3000, 5000, min(10_000, len(data.X))]
    for rows, alpha in product(sizes, [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1]):
        times: dict[str, list[float]] = {"auto": [], "cholesky": []}
        for solver in [*times] * max(3, 20_000 // rows):  # short fits need more tries to settle
            start = time.perf_counter()
            mercer.KernelRidge(alpha, kernel=KERNEL, solver=solver).fit(
                data.X[:rows], data.y[:rows]
            )
            times[solver].append(time.perf_counter() - start)
        ratios[rows, alpha] = min(times["auto"]) / min(times["cholesky"])
    return ratios


def sweep(name: str) -> Work:
    return Work(partial(slowdowns, name), dict)


@pytest.mark.parametrize("name", ["kin40k", "california", "usps"])
def test_auto_is_never_much_slower_than_cholesky(name: str, compare: Comparison) -> None:
    ratios = compare.measure(partial(sweep, name)).answer
    rows, alpha = worst = max(ratios, key=ratios.get)
    compare.note(
        f"On {name}, `auto` takes from {min(ratios.values()):.2f} to {ratios[worst]:.2f} times as "
        f"long as Cholesky (limit: 1.3); the worst is {rows} rows with alpha {alpha}."
    )
    assert ratios[worst] <= 1.3


def series() -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 10_000, 1_000_000))
    return x, np.sin(x) + 0.1 * rng.normal(size=len(x))


def state_space() -> Work:
    x, y = series()
    kernel = mercer.kernels.Matern(1, nu=1.5)

    def coefficients(model: Any) -> Array:
        rows = slice(0, None, 5000)
        fitted = kernel.matvec(x[rows, None], x[:, None], model.dual_coef_)
        errors = y[rows] - fitted - 0.01 * model.dual_coef_[rows]
        return np.append(model.dual_coef_[rows], np.linalg.norm(errors) / np.linalg.norm(y[rows]))

    return Work(lambda: mercer.KernelRidge(0.01, kernel=kernel).fit(x[:, None], y), coefficients)


def celerite() -> Work:
    x, y = series()

    def solve() -> Any:
        process = celerite2.GaussianProcess(celerite2.terms.Matern32Term(sigma=1, rho=1))
        process.compute(x, diag=0.01)
        return process.apply_inverse(y)

    return Work(solve, lambda coef: np.append(coef[::5000], 0))


def test_a_million_sorted_points(compare: Comparison) -> None:
    job = "Matern 3/2, 1 million sorted points"
    sides = state_space, celerite
    ours, _ = compare(job, *sides, against="celerite2", floor=1, goal=2, tolerance=1e-2)
    compare.accuracy(f"residual {ours.answer[-1]:.0e}, while the peer approximates")
    assert ours.answer[-1] <= 1e-8
