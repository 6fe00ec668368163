"""The least-squares answer for a ridge system that has no Cholesky factor."""

from typing import Any, NamedTuple

import numpy as np

from mercer import _core
from mercer._arrays import Array

_EPSILON = np.finfo(np.float64).eps


class Solution(NamedTuple):
    coef: Array  # a column for each target
    intercept: Array
    rkhs_norm: Array
    summary: dict[str, Any]
    primal: Array | None = None  # the weights of the kernel's exact features


def solve(
    kernel: _core.Kernel | None,
    x: Array,
    y: Array,
    weights: Array | None,
    options: _core.RidgeOptions,
    resources: _core.Resources,
) -> Solution:
    """Solve (S K S + alpha I) u + b s = S y with the least |u|, where S^2 = W and c = S u.

    Without a kernel, x is K.
    """
    n = len(x)
    width = np.inf if kernel is None else _core.exact_feature_count(kernel, x.shape[1])
    arrays = 6  # K or the features, the system, its vectors, and LAPACK's copy and workspace
    task = "The system is singular or indefinite, and its least-squares solution"
    _core.check_memory(arrays * 8 * n * min(n, width), task, "Raise alpha", resources)
    x = x.astype(np.float64, copy=False)

    s = np.ones((n, 1)) if weights is None else np.sqrt(weights, dtype=np.float64)[:, None]
    # The intercept takes whatever lies along s, so u is sought in the rest of the space.
    along = s / np.linalg.norm(s) if options.fit_intercept else np.zeros((n, 1))
    y = y.reshape(n, -1).astype(np.float64)
    offset = y[np.argmax(s)] * options.fit_intercept
    unit = np.abs(y - offset).max(axis=0).clip(np.finfo(np.float64).tiny)
    y = (y - offset) / unit
    rhs = s * y - along @ (along.T @ (s * y))
    if kernel is not None and width < n:
        features = _core.exact_features(kernel, x.shape[1], resources).transform(x, resources)
        found = _from_features(features, s, along, rhs, options.alpha)
    else:
        gram = x if kernel is None else kernel.gram(x, None, resources)
        found = _from_gram(gram, s, along, rhs, options.alpha)

    intercept = (along**2).T @ (y - found.fitted)
    residuals = np.linalg.norm(s * (y - found.fitted - intercept) - options.alpha * found.u, axis=0)
    residual = float(np.max(residuals / np.linalg.norm(rhs, axis=0).clip(np.finfo(float).tiny)))
    with np.errstate(over="ignore"):
        coef, norm = s * found.u * unit, found.norm * unit
        primal = None if found.primal is None else found.primal * unit
    if not np.isfinite(coef).all():
        raise ArithmeticError("the coefficients overflow; scale y down or raise alpha")
    summary = {
        "solver": "least_squares",
        "converged": residual <= (options.tol or 1e-8),
        "iterations": 1,
        "residual": residual,
        "rank": found.rank,
        "jitter": 0.0,
    }
    return Solution(coef, unit * intercept.ravel() + offset, norm, summary, primal)


class _Found(NamedTuple):
    u: Array
    fitted: Array
    norm: Array
    rank: int
    primal: Array | None = None


def _from_gram(gram: Array, s: Array, along: Array, rhs: Array, alpha: float) -> _Found:
    system = s * gram
    system *= s.T
    noise = len(s) * _EPSILON * np.abs(system).max()
    system -= along @ (along.T @ system)
    system -= (system @ along) @ along.T

    eigenvalues, vectors = np.linalg.eigh(system)
    shifted = eigenvalues[:, None] + alpha
    resolution = _EPSILON * np.abs(eigenvalues).max()
    noise = max(noise, np.sqrt(len(s)) * resolution)
    # An alpha that the eigensolver can resolve gives the small directions a meaning.
    kept = np.abs(shifted) > (resolution if alpha > resolution else noise)
    u = vectors @ (vectors.T @ rhs * np.divide(1, shifted, out=np.zeros_like(shifted), where=kept))
    u -= along @ (along.T @ u)

    fitted = gram @ (s * u)
    squared_norm = np.sum(s * u * fitted, axis=0)
    indefinite = squared_norm < -noise * np.sum(u * u, axis=0)  # and then there is no norm
    return _Found(
        u, fitted, np.where(indefinite, np.nan, np.sqrt(squared_norm.clip(0))), int(kept.sum())
    )


def _from_features(features: Array, s: Array, along: Array, rhs: Array, alpha: float) -> _Found:
    design = s * (features - along.any() * features[np.argmax(s)])
    design -= along @ (along.T @ design)
    left, values, right = np.linalg.svd(design, full_matrices=False)
    rank = int(np.sum(values > np.sqrt(design.size) * _EPSILON * values[0]))
    left, values, right = left[:, :rank], values[:rank, None], right[:rank]
    spectrum = left.T @ rhs / (values**2 + alpha)
    primal = right.T @ (values * spectrum)
    u = left @ spectrum + ((rhs - left @ (left.T @ rhs)) / alpha if alpha else 0)
    return _Found(u, features @ primal, np.linalg.norm(primal, axis=0), rank, primal)


def join(parts: list[Solution], targets: list[Array]) -> Solution:
    """One solution from those of groups of targets. Its summary is that of the worst."""
    order = np.argsort(np.concatenate(targets))
    *arrays, summaries, primals = zip(*parts, strict=True)
    coef, intercept, norm = (np.hstack(pieces)[..., order] for pieces in arrays)
    primal = None if any(part is None for part in primals) else np.hstack(primals)[:, order]
    worst = max(summaries, key=lambda summary: summary["residual"])
    return Solution(coef, intercept, norm, {**worst, "solver": "least_squares"}, primal)
