"""Kernels and points that several test files share."""

import numpy as np
from scipy import sparse

from mercer.kernels import (
    RBF,
    ArcCosine,
    Constant,
    FourierSeries,
    Laplacian,
    Linear,
    Matern,
    Min,
    Periodic,
    Polynomial,
    RationalQuadratic,
    Series,
)


def three_functions(X):
    return np.c_[np.ones(len(X)), np.tanh(X[:, 0]), np.sin(X.sum(axis=1))]


SERIES = Series([0.5, 2.0, 1.0], three_functions)

# For the points below.
EVERY_KERNEL = [
    RBF([0.7, 1.5, 3.0]),
    Matern(1.3, nu=0.5),
    Matern(2.0, nu=2.5),
    Laplacian(2.0),
    RationalQuadratic(1.2, shape=0.7),
    Periodic(2.0, period=2.5),
    Linear(),
    Polynomial(3, gamma=0.2),
    Min(columns=[2]),
    ArcCosine(0),
    ArcCosine(1),
    FourierSeries([1, 2, 5, 10], columns=[1]),
    SERIES,
    Constant(2.5),
    2.0 * Matern(nu=1.5) * Periodic(period=3, columns=[0]) + Linear(),
    RBF(2) * SERIES + 0.5,
]


def points(rng, n, dtype=np.float64):
    X = rng.normal(size=(n, 3))
    X[:, 2] = np.abs(X[:, 2])
    return X.astype(dtype)


def documents(rng, n, width=150, terms=12):
    """Sparse rows with a few common columns and many rare ones. The second row is empty."""
    rows = np.delete(np.arange(n), 1).repeat(terms)
    columns = (width ** rng.random(len(rows))).astype(int) - 1
    X = sparse.csr_array((rng.uniform(0.2, 1, len(rows)), (rows, columns)), shape=(n, width))
    X.sum_duplicates()  # SciPy 1.13.0 leaves them, and scikit-learn then computes wrong norms.
    return X


def name(value):
    """A test id without the address of a function."""
    return " ".join(repr(value).split(" at 0x")[0].split())


def problem(rng, n, targets=None, weighted=False):
    """Points, targets and perhaps weights, a few of them zero."""
    X = points(rng, n)
    y = (
        2
        + np.sin(X @ rng.normal(size=(3, targets or 1)))
        + 0.2 * rng.normal(size=(n, targets or 1))
    )
    weights = rng.uniform(0.2, 3, n) * (np.arange(n) % 7 != 3) if weighted else None
    return X, y if targets else y.ravel(), weights
