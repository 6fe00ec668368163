"""Each route at two sizes, one ten times the other. Time and memory must grow as the job does."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pytest

import datasets
import mercer
from comparison import Comparison
from harness import Work
from mercer.kernels import RBF, Matern, Periodic
from test_cluster import cluster_with, rows
from test_sparse import KERNEL, documents

# Caches favour the smaller size, so the larger may take this many times its due.
ALLOWANCE = 1.5
NYSTROM: dict[str, Any] = {"approximation": "nystrom", "n_components": 1000, "random_state": 0}


def fit(model: Any, X: Any, y: Any) -> Work:
    return Work(partial(model.fit, X, y), lambda fitted: fitted.summary_.converged)


def series(kernel: Any, count: int) -> Work:
    random = np.random.default_rng(0)
    t = count / 48 * random.random((count, 1))
    y = np.sin(2 * np.pi * t[:, 0]) + np.sin(t[:, 0] / 9) + 0.3 * random.normal(size=count)
    process = mercer.GaussianProcess(kernel, noise=0.1, optimize=False)

    def run() -> bool:
        process.fit(t, y).log_marginal_likelihood(eval_gradient=True)
        process.predict(t, return_std=True)
        return bool(process.summary_.converged)

    return Work(run, bool)


def kriging(count: int) -> Work:
    random = np.random.default_rng(0)
    X = random.random((count, 2))
    y = X @ [3, 1] + np.sin(30 * X[:, 0]) + 0.3 * random.normal(size=count)
    options: dict[str, Any] = {"approximation": "vecchia", "trend": "linear", "optimize": False}
    return fit(mercer.GaussianProcess(Matern(0.1, 0.5), noise=0.1, **options), X, y)


def images(count: int) -> Work:
    data = datasets.fashion_mnist()
    model = mercer.KernelRidge(0.1, kernel=RBF(6), precision="single", **NYSTROM)
    return fit(model, data.X[:count], np.eye(10)[data.y[:count]])


def softmax(count: int) -> Work:
    X, y = rows(count, False)
    model = mercer.KernelClassifier(kernel=RBF(2), multiclass="softmax", **NYSTROM)
    return fit(model, X, np.digitize(y, [-0.5, -0.1, 0.1, 0.5]))


def sparse_ridge(count: int) -> Work:
    return fit(mercer.KernelRidge(kernel=KERNEL, **NYSTROM), *documents(count, 1))


def sparse_hinge(count: int) -> Work:
    X, y = documents(count, 1)
    return fit(mercer.KernelClassifier(loss="hinge", kernel=KERNEL), X, y > 0)


def table(count: int) -> Work:
    model = mercer.TabularRegressor(effort=0.25, random_state=0)
    X, y = rows(count, False)
    return Work(partial(model.fit, X, y), lambda fitted: fitted.score(*rows(2000, False, 1)) > 0.9)


def dask(count: int) -> Work:
    client, *held = cluster_with(*rows(count, False), 50_000)
    model = mercer.KernelRidge(kernel=RBF(2), **NYSTROM)
    run = partial(mercer.distributed.fit, model, *held)
    return Work(run, lambda fitted: fitted.summary_.converged, close=client.close)


# The work, the larger size, and the power of the size that the job needs.
ROUTES: dict[str, tuple[Callable[[int], Work], int, int]] = {
    "two Matern terms, with gradient and stds": (
        partial(series, Matern(1.0, 0.5) + Matern(10.0, 1.5)),
        2_000_000,
        1,
    ),
    "a daily cycle, with gradient and stds": (
        partial(series, Matern(30.0, 1.5) + Periodic(1.0, 1.0) * Matern(10.0, 1.5)),
        200_000,
        1,
    ),
    "Vecchia with a linear trend": (kriging, 1_000_000, 1),
    "Nystrom on images, single": (images, 60_000, 1),
    "Nystrom with softmax": (softmax, 200_000, 1),
    "Nystrom on documents": (sparse_ridge, 200_000, 1),
    "hinge on documents": (sparse_hinge, 20_000, 2),
    "`TabularRegressor`": (table, 200_000, 1),
    "Nystrom on Dask": (dask, 2_000_000, 1),
}


@pytest.mark.parametrize("route", ROUTES)
def test_ten_times_the_rows(compare: Comparison, route: str) -> None:
    work, count, power = ROUTES[route]
    if work is images and not datasets.FASHION.exists():
        pytest.skip("install Debian's package dataset-fashion-mnist")
    limit = ALLOWANCE * 10**power
    large, small = compare(
        f"{route}, {count:,} rows",
        partial(work, count),
        partial(work, count // 10),
        against="mercer on a tenth",
        floor=1 / limit,
        tolerance=None,
    )
    if work is dask:
        compare.record.rows[-1].serial = None  # The work is in other processes.
    compare.accuracy(f"{large.seconds / small.seconds:.3g} times the time")
    assert large.answer
    assert small.answer
    assert large.megabytes <= limit * max(small.megabytes, 10)
