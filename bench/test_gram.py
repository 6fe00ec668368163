"""Gram matrices beside scikit-learn's, and products with them beside KeOps's."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

import datasets
from comparison import Comparison
from datasets import Array
from harness import Work
from mercer import kernels

Gram = Callable[[Array], Array]


def gram(function: Gram, data: str, rows: int) -> Work:
    X = (datasets.raw_points(data) if data == "usps" else datasets.regression(data).X)[:rows]
    return Work(lambda: function(X), lambda K: K[::97, ::89].copy())


USPS_RBF = kernels.RBF((2 * 0.0066) ** -0.5), partial(rbf_kernel, gamma=0.0066)
JOBS = {
    "RBF Gram, 10,000": (kernels.RBF(2), partial(rbf_kernel, gamma=1 / 8), "kin40k", 10_000, 7, 9),
    "Matern 5/2 Gram, 10,000": (kernels.Matern(2, 2.5), Matern(2, nu=2.5), "kin40k", 10_000, 5, 8),
    "RBF Gram, usps, 9,298": (*USPS_RBF, "usps", 9298, 1.5, 2.5),
    "Laplacian Gram, usps, 4,000": (kernels.Laplacian(256), laplacian_kernel, "usps", 4000, 8, 15),
}


@pytest.mark.parametrize("job", JOBS)
def test_gram(job: str, compare: Comparison) -> None:
    ours, peer, data, rows, floor, goal = JOBS[job]
    sides = partial(gram, ours, data, rows), partial(gram, peer, data, rows)
    compare(job, *sides, floor=floor, goal=goal, tolerance=1e-13)


def product(ours: bool) -> Work:
    X, y = datasets.regression("kin40k")[:2]
    X, Z, v = np.ascontiguousarray(X[10_000:30_000]), X[:10_000].copy(), y[:10_000, None].copy()
    if ours:
        return Work(partial(kernels.RBF(2).matvec, X, Z, v), np.ravel)
    from pykeops.numpy import LazyTensor

    K = (LazyTensor(X[:, None]).sqdist(LazyTensor(Z[None])) * -0.125).exp()
    K @ v  # compiles it
    return Work(lambda: K @ v, np.ravel)


def test_product(compare: Comparison) -> None:
    sides = partial(product, True), partial(product, False)
    compare("RBF product, 20,000 by 10,000", *sides, against="pykeops", tolerance=1e-10)


def gram_of_28_features(length_scale: float | list[float]) -> Work:
    X = np.random.default_rng(0).normal(size=(8000, 28))
    return Work(lambda: kernels.RBF(length_scale)(X), lambda K: K[::97, ::89].copy())


def test_equal_length_scales_as_a_vector(compare: Comparison) -> None:
    sides = partial(gram_of_28_features, [5.0] * 28), partial(gram_of_28_features, 5.0)
    job = "RBF Gram, 28 equal length scales"
    compare(job, *sides, against="mercer with one", floor=0.8, tolerance=0)
