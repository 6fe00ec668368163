"""The least-squares answer for a ridge system that has no Cholesky factor."""

from typing import Any, NamedTuple

import numpy as np

from mercer import _core
from mercer._arrays import Array


class Solution(NamedTuple):
    coef: Array  # a column for each target
    intercept: Array
    rkhs_norm: Array
    summary: dict[str, Any]


def reserve_memory(rows: int, resources: _core.Resources) -> None:
    square_arrays = 6  # K, the system, its eigenvectors, and LAPACK's copy and workspace
    _core.check_memory(
        square_arrays * 8 * rows * rows,
        "The system is singular or indefinite, and its least-squares solution",
        "Raise alpha",
        resources,
    )


def solve(gram: Array, y: Array, weights: Array | None, options: _core.RidgeOptions) -> Solution:
    """Solve (S K S + alpha I) u + b s = S y with the least |u|, where S^2 = W and c = S u."""
    n, alpha, eps = len(gram), options.alpha, np.finfo(np.float64).eps
    s = np.ones((n, 1)) if weights is None else np.sqrt(weights, dtype=np.float64)[:, None]
    system = s * gram
    system *= s.T
    noise = n * eps * np.abs(system).max()

    # The intercept takes whatever lies along s, so u is sought in the rest of the space.
    along = s / np.linalg.norm(s) if options.fit_intercept else np.zeros((n, 1))
    system -= along @ (along.T @ system)
    system -= (system @ along) @ along.T
    y = y.reshape(n, -1).astype(np.float64)
    offset = y[np.argmax(s)] * options.fit_intercept
    unit = np.abs(y - offset).max(axis=0).clip(np.finfo(np.float64).tiny)
    y = (y - offset) / unit
    rhs = s * y - along @ (along.T @ (s * y))

    eigenvalues, vectors = np.linalg.eigh(system)
    shifted = eigenvalues[:, None] + alpha
    resolution = eps * np.abs(eigenvalues).max()
    noise = max(noise, np.sqrt(n) * resolution)
    # An alpha that the eigensolver can resolve gives the small directions a meaning.
    kept = np.abs(shifted) > (resolution if alpha > resolution else noise)
    u = vectors @ (vectors.T @ rhs * np.divide(1, shifted, out=np.zeros_like(shifted), where=kept))
    u -= along @ (along.T @ u)

    coef = s * u
    fitted = gram @ coef
    intercept = (along**2).T @ (y - fitted)
    residuals = np.linalg.norm(s * (y - fitted - intercept) - alpha * u, axis=0)
    residual = float(np.max(residuals / np.linalg.norm(rhs, axis=0).clip(np.finfo(float).tiny)))
    # An indefinite kernel has no norm.
    squared_norm = np.sum(coef * fitted, axis=0)
    indefinite = squared_norm < -noise * np.sum(u * u, axis=0)
    with np.errstate(over="ignore"):
        coef *= unit
        norm = unit * np.where(indefinite, np.nan, np.sqrt(squared_norm.clip(0)))
    if not np.isfinite(coef).all():
        raise ArithmeticError("the coefficients overflow; scale y down or raise alpha")
    summary = {
        "solver": "least_squares",
        "converged": residual <= (options.tol or 1e-8),
        "iterations": 1,
        "residual": residual,
        "rank": int(kept.sum()),
        "jitter": 0.0,
    }
    return Solution(coef, unit * intercept.ravel() + offset, norm, summary)


def join(parts: list[Solution], targets: list[Array]) -> Solution:
    """One solution from those of groups of targets. Its summary is that of the worst."""
    order = np.argsort(np.concatenate(targets))
    *arrays, summaries = zip(*parts, strict=True)
    coef, intercept, norm = (np.hstack(pieces)[..., order] for pieces in arrays)
    worst = max(summaries, key=lambda summary: summary["residual"])
    return Solution(coef, intercept, norm, {**worst, "solver": "least_squares"})
