"""Nystrom and random features with RBF(2), beside scikit-learn's transformers and Ridge."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytest
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import datasets
import mercer
from comparison import Comparison
from datasets import Array
from harness import Work

KERNEL, GAMMA = mercer.kernels.RBF(2), 1 / 8
FLIGHTS = "flights_airline"

Maker = Callable[[Array, float, int], Any]


def our_nystrom(X: Array, alpha: float, m: int) -> Any:
    centers = X[np.random.RandomState(0).permutation(len(X))[:m]]  # as Nystroem draws them
    return mercer.KernelRidge(
        alpha, kernel=KERNEL, fit_intercept=True, approximation="nystrom", centers=centers
    )


def their_nystrom(X: Array, alpha: float, m: int) -> Any:
    return make_pipeline(Nystroem(gamma=GAMMA, n_components=m, random_state=0), Ridge(alpha))


def our_random(X: Array, alpha: float, m: int) -> Any:
    model = mercer.KernelRidge(alpha, kernel=KERNEL, fit_intercept=True, random_state=0)
    return model.set_params(approximation="random_features", n_components=m)


def their_random(X: Array, alpha: float, m: int) -> Any:
    return make_pipeline(RBFSampler(gamma=GAMMA, n_components=m, random_state=0), Ridge(alpha))


def fit(make: Maker, name: str, alpha: float, m: int) -> Work:
    data = datasets.regression(name)
    model = make(data.X, alpha, m)
    return Work(lambda: model.fit(data.X, data.y), lambda _: model.predict(data.X_test))


NYSTROM, RANDOM = (our_nystrom, their_nystrom), (our_random, their_random)
JOBS = {
    "Nystrom, all flights, 2,000 centres": (NYSTROM, FLIGHTS, 1, 2000, 7, 12, 0.836),
    "Nystrom, all kin40k, 4,000 centres": (NYSTROM, "kin40k", 0.01, 4000, 6, 12, 0.134),
    "2,000 random features, all flights": (RANDOM, FLIGHTS, 1, 2000, 5, 10, 0.842),
}


@pytest.mark.parametrize("job", JOBS)
def test_fit(job: str, compare: Comparison) -> None:
    makers, name, alpha, m, floor, goal, worst_rmse = JOBS[job]
    sides = (partial(fit, make, name, alpha, m) for make in makers)
    tolerance = 1e-4 if makers == NYSTROM else None
    ours, peer = compare(job, *sides, floor=floor, goal=goal, tolerance=tolerance)
    rmse = datasets.regression(name).rmse
    compare.accuracy(f"RMSE {rmse(ours.answer):.4f}, {rmse(peer.answer):.4f}")
    assert rmse(ours.answer) <= worst_rmse
    assert name != FLIGHTS or ours.megabytes < 300


def transform(model: Any) -> Work:
    X = datasets.regression(FLIGHTS).X[:100_000]
    model.fit(X)
    return Work(
        lambda: model.transform(X), lambda F: (F[::200] @ F[::200].T - KERNEL(X[::200])).std()
    )


def test_transform(compare: Comparison) -> None:
    models = (
        mercer.RandomFeatures(KERNEL, n_components=2048, random_state=0),
        RBFSampler(gamma=GAMMA, n_components=2048, random_state=0),
    )
    job, sides = "100,000 rows to 2,048 Fourier features", (partial(transform, m) for m in models)
    ours, peer = compare(job, *sides, floor=15, goal=30, tolerance=None)
    compare.accuracy(f"the kernel's RMS error {ours.answer:.4f}, {peer.answer:.4f}")
    assert ours.answer < 1.2 / np.sqrt(2048)


def fit_synthetic(rows: int) -> Work:
    rng = np.random.default_rng(0)
    Z, X = rng.normal(size=(10_000, 8)), rng.normal(size=(rows, 8))
    y = np.sin(X[:, 0]) * X[:, 1] + 0.1 * rng.normal(size=rows)
    model = mercer.KernelRidge(kernel=KERNEL, approximation="nystrom", random_state=0)
    return Work(lambda: model.fit(X, y), lambda m: (m.predict(Z) - np.sin(Z[:, 0]) * Z[:, 1]).std())


def test_ten_times_the_rows(compare: Comparison) -> None:
    job = "Nystrom, 10 million synthetic rows, 1,000 centres"
    sides = partial(fit_synthetic, 10_000_000), partial(fit_synthetic, 1_000_000)
    large, small = compare(job, *sides, against="mercer on 1 million", floor=1 / 11, tolerance=None)
    compare.accuracy(f"RMSE {large.answer:.4f}, {small.answer:.4f}")
    assert large.megabytes - small.megabytes < 3 * 8 * 9  # three more vectors of length n
